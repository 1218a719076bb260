import pytest

from psytrans.analysis import parallelism_of
from psytrans.psyir import Assignment, Literal, Loop, TileLoop, integer
from psytrans.transformations import (
    FuseNestsTrans,
    LoopSinkTrans,
    PropagateSizeTrans,
    SinkFillTrans,
)

GRID = {"real": "a(3,0:n+1), b(3,0:n+1), s", "local": "real(8) :: t(3,0:n+1), x"}


def nest(bounds, statement):
    return f"do j = {bounds}\n  do i = 1, 3\n    {statement}\n  end do\nend do\n"


def loops_of(body):
    return [node for node in body if isinstance(node, Loop)]


def fuse(case, **options):
    nests = loops_of(case.routine())
    return FuseNestsTrans().apply(nests, nests[0], **options)


def names(case):
    return {symbol.name for symbol in case.routine().symbol_table.symbols}


STENCIL = nest("0, n+1", "t(i,j) = 2*a(i,j)") + nest("1, n", "a(i,j) = t(i,j-1) - t(i,j+1)")


@pytest.mark.parametrize("options", [{}, {"parallel": True}])
def test_a_stencil_updates_in_place_and_its_work_array_shrinks(program, runs_alike, options):
    case = program(STENCIL, **GRID)
    fuse(case, **options)
    assert "t" not in names(case)
    runs_alike(case, (0, 1, 90))


@pytest.mark.parametrize(
    ("allocation", "shrinks"),
    [
        ("if (.not. allocated(t)) {}", True),
        ("if (s > 0) then; {0}; else; {0}; end if", True),
        ("if (n > 0) {}", False),
    ],
)
def test_a_work_array_shrinks_only_if_it_has_been_allocated(
    program, runs_alike, allocation, shrinks
):
    body = allocation.format("allocate(t(3,n))") + "\n"
    body += nest("1, n", "t(i,j) = a(i,j)") + nest("2, n", "a(i,j) = t(i,j-1)")
    case = program(body, real=GRID["real"], local="real(8), allocatable :: t(:,:)")
    fuse(case)
    assert ("t_rows" in names(case)) == shrinks
    runs_alike(case)


@pytest.mark.parametrize("options", [{"block": 4}, {"block": 4, "parallel": True}])
def test_several_rows_can_go_together(program, options):
    case = program(STENCIL, **GRID)
    fuse(case, **options)
    case.assert_runs_like_original(n=90)


def test_tiles_can_run_in_any_order_until_they_are_edited(program):
    case = program(STENCIL, **GRID)
    tiles, seams = fuse(case, parallel=True)
    assert parallelism_of(tiles).obstacles == parallelism_of(seams).obstacles == []
    tiles.walk(Literal)[-1].replace_with(integer(5))
    assert parallelism_of(tiles).obstacles


def test_loops_in_step_keep_one_row_and_say_what_they_compute(program):
    body = (
        nest("1, n", "t(i,j) = a(i,j) + 1") + "x = 2\n" + nest("2, n", "b(i,j) = x*t(i,j)*t(i,j)")
    )
    case = program(body, **GRID)
    (loop,) = fuse(case)
    assert isinstance(loop, TileLoop)
    assert "allocate(t_rows(3))" in case.output()
    assert "! let t0 = add(a, 1) in b = mul(mul(x, t0), t0)" in case.output()
    case.assert_runs_like_original()


@pytest.mark.parametrize(
    "body",
    [
        "t = 5\n" + nest("1, n", "t(i,j) = a(i,j)") + nest("1, n", "b(i,j) = t(i,j+1)"),
        STENCIL + "s = t(1,1)",
    ],
)
def test_an_array_that_is_set_before_or_read_after_stays_whole(program, body):
    case = program(body, **GRID)
    fuse(case, parallel=True)
    assert "t" in names(case)
    case.assert_runs_like_original(n=40)


def test_a_boundary_row_and_a_reduction_join_in(program):
    body = nest("1, n", "t(i,j) = a(i,j)") + "do i = 1, 3; t(i,0) = b(i,1); end do\n"
    case = program(body + nest("1, n", "s = s + t(i,j)*t(i,j-1)"), **GRID)
    fuse(case, parallel=True, regroup=True)
    assert "t" not in names(case)
    case.assert_runs_like_original(n=40)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (
            nest("1, n", "t(i,j) = a(i,j)") + nest("1, n", "b(i,j) = t(i,j) + t(i,n+1-j)"),
            "not-along-axis",
        ),
        (
            nest("1, n", "t(i,j) = a(i,j)") + nest("1, n", "b(i,j) = t(i,j) + t(i,1)"),
            "not-along-axis",
        ),
        (nest("1, n", "s = s + a(i,j)") + nest("1, n", "a(i,j) = a(i,j)/s"), "shared-value"),
        (nest("1, n", "a(i,j) = a(i,j-1)") + nest("1, n", "b(i,j) = a(i,j)"), "carried-dependence"),
        (nest("1, n", "a(i,j) = 1") + nest("1, n", "b(i,j) = a(i,j)") + "s = j", "live-out"),
        (
            nest("1, n", "a(i,j) = 1") + "x = a(1,n)\n" + nest("1, n", "a(i,j) = x"),
            "statements-between",
        ),
    ],
)
def test_refusals(program, refusal, body, code):
    case = program(body, **GRID)
    nests = loops_of(case.routine())
    assert refusal(case, FuseNestsTrans, nests, nests[0]) == code


COLUMNS = """
do k = 2, 5
  do i = 1, n; a(i,k) = a(i,k) + a(i,k-1); end do
end do
do i = 2, n
  x = 0
  do k = 1, 5; x = x + a(i,k); end do
  b(i) = x
end do
"""


def test_a_block_of_columns_goes_through_sequential_loops(program, runs_alike):
    case = program(COLUMNS, real="a(n,5), b(n)", local="real(8) :: x")
    nests = loops_of(case.routine())
    FuseNestsTrans().apply(nests, nests[1], block=8)
    LoopSinkTrans().apply(nests[1])
    assert "x_lanes(i - block)" in case.output()
    runs_alike(case, (0, 19))


def test_only_a_short_loop_sinks(program, refusal):
    case = program(COLUMNS, real="a(n,5), b(n)", local="real(8) :: x")
    assert refusal(case, LoopSinkTrans, loops_of(case.routine())[1]) == "unknown-length"


def time_loop(write, read):
    steps = nest(write, "t(i,j) = a(i,j)"), nest("1, n", "a(i,j) = t(i,j-1) + t(i,j+1)")
    return nest("0, n+1", "t(i,j) = 1") + "do k = 1, 3\n" + "".join(steps[::read]) + "end do"


def sometimes(around):
    write = nest("1, n", "t(i,j) = a(i,j)")
    return time_loop("1, n", 1).replace(write, around.format(write))


def test_a_fill_sinks_into_the_time_loop(program):
    case = program(time_loop("1, n", 1), **GRID)
    SinkFillTrans().apply(*loops_of(case.routine()))
    assert len(loops_of(case.routine())) == 1
    case.assert_runs_like_original()


@pytest.mark.parametrize(
    "body",
    [
        time_loop("k, n", 1),
        time_loop("1, n", -1),
        sometimes("if (k > 1) goto 5\n{}5 continue\n"),
        sometimes("j = k\nif (j < 2) then\n{}end if\n"),
    ],
)
def test_a_fill_stays_if_values_pass_between_steps(program, refusal, body):
    case = program(body, **GRID)
    assert refusal(case, SinkFillTrans, *loops_of(case.routine())) == "carried-dependence"


def test_a_size_is_substituted_only_if_it_has_one_value(program, refusal):
    case = program("k = n - 1\n" + nest("1, 2*k", "s = s + k"), **GRID)
    PropagateSizeTrans().apply(case.routine().walk(Assignment)[0])
    assert "k" not in names(case)
    case.assert_runs_like_original()
    case = program("k = n - 1\n" + nest("1, k", "s = s + k") + "k = 2", **GRID)
    assert refusal(case, PropagateSizeTrans, case.routine().walk(Assignment)[0]) == "other-value"
