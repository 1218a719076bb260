"""Chunking, unrolling, peeling and shifting, which keep the iterations in their order."""

import pytest

from psytrans.psyir import Loop
from psytrans.transformations import (
    ChunkLoopTrans,
    LoopPeelTrans,
    LoopShiftTrans,
    LoopUnrollTrans,
    OMPParallelLoopTrans,
)

DATA = {
    "real": "a(0:9)",
    "integer": "m, s",
    "local": "integer(8) :: big\ninteger(2) :: small",
}
DIGEST = "s = mod(31*s + int(mod({0}, 97{1})), 10007)"
CHANGES = {
    "chunk": (ChunkLoopTrans, {"chunksize": 3}),
    "unroll": (LoopUnrollTrans, {"factor": 3}),
    "peel first": (LoopPeelTrans, {"count": 2}),
    "peel last": (LoopPeelTrans, {"position": "last"}),
    "shift": (LoopShiftTrans, {"offset": -2}),
}


def loop(bounds, counter="i", kind="", extra=""):
    body = DIGEST.format(counter, kind)
    return f"do {counter} = {bounds}\n  {body}\n  {extra}\nend do\nprint *, {counter}\n"


ORDINARY = [
    *map(loop, ["1, n", "n, -3, -1", "-n, n, 3", "20, n, -4", "1, 7", "1, 6", "1, 2", "3, 1"]),
    loop("n, 2*n", "big", "_8"),
    loop("1, n", "small", "_2"),
    "m = n\n" + loop("m - 5, m", extra="m = m + 1"),
    loop("1, n", extra="print '(i3)', i"),
    loop("1, 3", extra="if (i > 1) s = s + 8/(i - 1)"),
    loop("1, n", extra="if (s > 20000) stop 3"),
    """
rows: do i = 1, n
  if (i == 2) cycle
  inner: do j = 1, 3
    if (j > i) exit inner
    if (a(j) > i) cycle rows
    s = s + j
  end do inner
  s = 2*s
end do rows
do 30 i = 1, n
  if (a(i) > 2) goto 30
  do 10 j = 1, i
10 s = s + j
  if (i == 3) goto 20
  write (*, 15) i
15 format (i4)
20 s = s + 1
30 continue
""",
]


@pytest.mark.parametrize(("transformation", "options"), CHANGES.values(), ids=CHANGES)
def test_every_iteration_runs_in_order(program, runs_alike, transformation, options):
    case = program("".join(ORDINARY), **DATA)
    for node in case.routine().walk(Loop, stop_type=Loop):
        before = case.output()
        transformation().apply(node, **options)
        assert case.output() != before or "3, 1" in node.debug_string()
    runs_alike(case, sizes=(0, 1, 2, 3, 6, 7))


@pytest.mark.parametrize("name", ["chunk", "peel first", "peel last", "shift"])
def test_the_step_may_be_a_variable(program, runs_alike, name):
    case = program(loop("1, 20, n + 1") + loop("9, n, -n - 1") + loop("1, 9, -n - 1"), **DATA)
    transformation, options = CHANGES[name]
    for node in case.tree.walk(Loop):
        transformation().apply(node, **options)
    runs_alike(case)


@pytest.mark.parametrize("name", ["chunk", "unroll", "peel first", "peel last"])
def test_bounds_may_be_near_huge(program, runs_alike, name):
    ranges = ["m - n - 1, m - 1", "m, m - n, -1", "m, n", "1, -m", "n - m, 1 - m, -1"]
    case = program("m = huge(m)\n" + "".join(map(loop, ranges)), **DATA)
    transformation, options = CHANGES[name]
    for node in case.tree.walk(Loop):
        transformation().apply(node, **options)
    runs_alike(case, flags=["-O2"])


@pytest.mark.parametrize("name", ["chunk", "unroll", "peel last"])
def test_the_bounds_may_be_further_apart_than_the_counter_can_hold(program, runs_alike, name):
    ranges = ["-m, m, 70000000", "m, -m, -70000000"]
    short = ["-30000, 30000", "30000, n - 30000, -7"]
    if name != "unroll":
        ranges.append("-m, m, 70000000 + n")
        short.append("-30000, 20000, 12000")
    body = "m = 2000000000\n" + "".join(map(loop, ranges))
    body += "".join(loop(bounds, "small", "_2") for bounds in short)
    case = program(body, **DATA)
    transformation, options = CHANGES[name]
    for node in case.tree.walk(Loop):
        transformation().apply(node, **options)
    runs_alike(case)


def test_chunks_with_unknown_bounds_are_independent(program, runs_alike):
    case = program("do i = m, n; a(i) = i; end do", real="a(-9:n)", integer="m")
    OMPParallelLoopTrans().apply(ChunkLoopTrans().apply(case.tree.walk(Loop)[0], chunksize=2))
    runs_alike(case)


def test_chunks_do_without_huge_where_it_is_a_variable(program, runs_alike):
    case = program("do i = m, n; s = 2*s + i*huge; end do", integer="m, s, huge")
    ChunkLoopTrans().apply(case.tree.walk(Loop)[0], chunksize=2)
    runs_alike(case)


def test_an_exit_leaves_all_the_chunks(program, runs_alike):
    case = program(loop("1, n", extra="if (i == 4) exit"), **DATA)
    ChunkLoopTrans().apply(case.tree.walk(Loop)[0], {"chunksize": 2})
    runs_alike(case)


def test_whole_unrolling_leaves_no_loop(program, runs_alike):
    case = program("! three\ndo i = 5, 1, -2\n  a(i) = a(i + 2)\nend do", **DATA)
    created = LoopUnrollTrans().apply(case.tree.walk(Loop)[0])
    assert [node.lhs.debug_string() for node in created] == ["a(5)", "a(3)", "a(1)"]
    assert not case.tree.walk(Loop)
    assert "! three" in case.output()
    runs_alike(case)


@pytest.mark.parametrize(
    ("transformation", "options", "body", "code"),
    [
        (LoopUnrollTrans, {}, loop("1, n"), "unknown-trips"),
        (LoopUnrollTrans, {"factor": 2}, loop("1, n, m"), "variable-step"),
        (LoopUnrollTrans, {"factor": 2}, loop("1, n", extra="exit"), "jump-out"),
        (LoopPeelTrans, {}, "do concurrent (i = 1:n); a(i) = 0; end do", "concurrent-loop"),
        (
            LoopPeelTrans,
            {},
            loop("1, n", extra="block; integer :: c = 0; c = c + 1; end block"),
            "saved-variable",
        ),
        (LoopShiftTrans, {"offset": 2}, loop("1, huge(i) - 1"), "overflow"),
        (ChunkLoopTrans, {"chunksize": 40000}, loop("1, n", "small"), "overflow"),
        (ChunkLoopTrans, {}, "!$omp simd\n" + loop("1, n"), "user-directive"),
    ],
)
def test_refusals(program, refusal, transformation, options, body, code):
    case = program(body, **DATA)
    assert refusal(case, transformation, case.tree.walk(Loop)[0], **options) == code


def test_a_counter_that_a_callee_sees_is_not_shifted(program, refusal, runs_alike):
    case = program(
        "do level = 1, n; call show(); end do",
        module="integer :: level",
        contains="subroutine show()\n  print *, level\nend subroutine",
    )
    assert refusal(case, LoopShiftTrans, case.tree.walk(Loop)[0]) == "shared-counter"
    LoopPeelTrans().apply(case.tree.walk(Loop)[0])
    runs_alike(case)
