"""Several time steps in one sweep."""

import pytest

from psytrans.psyir import Loop, TileLoop
from psytrans.scheduling import Choices, schedule_openmp
from psytrans.transformations import BlockStepsTrans, OMPParallelLoopTrans

GRID = {"integer": "a(n,0:n+1), s", "local": "integer :: t(n,n), step, steps"}
STEPS = """
steps = {count}
do step = 2, steps + 1
  {first}
  do j = 1, n; do i = 1, n; t(i,j) = a(i,j-1) - a(n+1-i,j+1) + step; end do; end do
  do j = 1, n; do i = 1, n; a(i,j) = mod(a(i,j) + t(i,j), 97); end do; end do
  {last}
end do
s = s + step
"""


def steps(program, count="mod(n, 8)", first="", last=""):
    return program(STEPS.format(count=count, first=first, last=last), **GRID)


@pytest.mark.parametrize("first", ["", "do i = 1, n; a(i,0) = a(i,n); end do"])
@pytest.mark.parametrize(("count", "parallel"), [(2, False), (3, True)])
def test_blocks_of_steps_keep_the_results(program, runs_alike, count, parallel, first):
    case = steps(program, first=first)
    loop = case.routine().walk(Loop)[0]
    along = next(inner for inner in loop.walk(Loop) if inner.variable.name == "j")
    rest = BlockStepsTrans(steps=count, parallel=parallel, tile_rows=4).apply(loop, along)
    assert rest.position > loop.position
    assert "t_rows" in case.output()
    for tiles in loop.walk(TileLoop):
        OMPParallelLoopTrans().apply(tiles)
    # No rows or steps; one step; fewer rows than a tile; whole blocks; a remainder.
    runs_alike(case, (0, 1, 7, 70, 101))


@pytest.mark.parametrize(
    ("last", "code"),
    [
        ("if (a(1,1) > 90) exit", "jump-out"),
        ("s = a(1,n/2); a(1,1) = s", "statements-between"),
        ("steps = 1", "not-invariant"),
        ("print *, a(1,1)", "statements-between"),
    ],
)
def test_steps_that_need_the_whole_grid_are_refused(program, refusal, last, code):
    case = steps(program, last=last)
    loop, along = case.routine().walk(Loop)[:2]
    assert refusal(case, BlockStepsTrans, loop, along) == code


@pytest.mark.parametrize(("time_steps", "is_blocked"), [(0, True), (1, False), (4, True)])
def test_the_scheduler_blocks_light_stencils(program, time_steps, is_blocked):
    case = steps(program)
    schedule_openmp(case.routine(), choices=Choices(time_steps=time_steps))
    assert any(step.transformation == "BlockStepsTrans" for step in case.tree.log) == is_blocked
    case.assert_runs_like_original(45)
