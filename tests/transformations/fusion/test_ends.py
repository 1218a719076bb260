"""Fusion across periodic and reflecting boundaries, whose rows are used from afar."""

import re

import pytest

from psytrans.psyir import IfBlock, Loop, TileLoop
from psytrans.transformations import (
    FuseNestsTrans,
    OMPParallelLoopTrans,
    SplitIfTrans,
)

GRID = {"real": "a(3,-1:n+2), b(3,-1:n+2), s", "local": "real(8) :: t(3,-1:n+2)\ninteger :: p, q"}


def nest(bounds, statement, before=""):
    return f"do j = {bounds}\n{before}\ndo i = 1, 3; {statement}; end do\nend do\n"


def rows(*statements):
    return f"do i = 1, 3; {'; '.join(statements)}; end do\n"


PRODUCER = nest("1, n", "t(i,j) = 2*a(i,j) + a(i,j+1) + j")
CONSUMER = nest("1, n", "a(i,j) = t(i,j-1) - t(i,j+1)")


def reading(left, right, before=""):
    return PRODUCER + nest("1, n", f"a(i,j) = t(i,{left}) - 2*t(i,{right})", before)


FUSED = {
    "halo": PRODUCER + rows("t(i,0) = t(i,n)", "t(i,n+1) = t(i,1)") + CONSUMER,
    "mirror": PRODUCER + rows("t(i,0) = t(i,1)") + rows("t(i,n+1) = t(i,n)") + CONSUMER,
    "halo as a loop": PRODUCER
    + rows("t(i,n+1) = t(i,1)")
    + nest("0, 0", "t(i,j) = t(i,j+n)")
    + CONSUMER,
    "halo of the result": reading("j", "j")
    + rows("a(i,0) = a(i,n)")
    + nest("1, n", "b(i,j) = a(i,j-1); s = s + a(i,j)"),
    "modulo": reading("modulo(j-3, n) + 1", "modulo(j, n) + 1"),
    "mod": reading("mod(j-2+n, n) + 1", "mod(j+1, n) + 1"),
    "clamps": reading("max(j-2, 1)", "min(n, j+1)"),
    "constant first": reading("(-1 + max(2, j))", "1 + min(j, n-1)"),
    "merge": reading("merge(n, j-1, j == 1)", "merge(j+1, 1, n > j)"),
    "if": reading("p", "q", "p = j-1; if (p < 1) p = n; q = j+1; if (q > n) q = q - n"),
    "if and else": reading("j", "q", "if (j /= n) then; q = j+1; else; q = 1; end if"),
    "twice": reading("p", "q", "p = j+1; if (p > n) p = 1; q = p+1; if (q > n) q = 1"),
}


def fuse(case, **options):
    statements = list(case.routine().nodes)
    return FuseNestsTrans(**options).apply(statements, along=statements[0])


@pytest.mark.parametrize("name", FUSED)
def test_boundaries_do_not_end_a_sweep(program, runs_alike, name):
    has_halo = "t(i,n+1)" in FUSED[name]
    local = GRID["local"] if has_halo else GRID["local"].replace("-1:n+2", "n")
    case = program(FUSED[name], real=GRID["real"], local=local)
    for loop in fuse(case, parallel=True, regroup=True, tile_rows=16):
        OMPParallelLoopTrans().apply(loop, enable_reductions=True)
    assert len(case.routine().walk(TileLoop)) == 2
    assert "t_rows" in case.output()
    runs_alike(case, (0, 1, 12, 101))


def test_rows_may_go_through_in_blocks(program, runs_alike):
    case = program(FUSED["halo"], **GRID)
    fuse(case, block=4, tile_rows=3)
    runs_alike(case, (1, 30, 200))


@pytest.mark.parametrize("kind", [2, 8])
def test_bounds_may_be_of_any_kind(program, runs_alike, kind):
    body = re.sub(r"\bn\b", "m", FUSED["halo"])
    case = program(f"m = n\n{body}", **GRID, module=f"integer({kind}) :: m")
    _, *statements = case.routine().nodes
    FuseNestsTrans(parallel=True).apply(statements, along=statements[0])
    runs_alike(case, (1, 40), flags=["-std=f2008"])


REFUSED = {
    "reversed": (reading("j", "n+1-j"), "not-along-axis"),
    "half way round": (reading("j", "modulo(j + n/2, n) + 1"), "not-along-axis"),
    "from the middle": (PRODUCER + rows("t(i,0) = t(i,n/2)") + CONSUMER, "not-along-axis"),
    "by the data": (reading("j", "q", "q = j; if (b(1,j) > 0) q = 1"), "not-along-axis"),
    "set again in a loop": (
        PRODUCER + nest("1, n", "a(i,j) = t(i,q); q = 1", "q = min(j+1, n)"),
        "not-along-axis",
    ),
    "a sum that must stay in order": (FUSED["halo of the result"], "regrouping"),
    "a bound with no value": (
        PRODUCER + "if (n < 0) then\n" + nest("1, p", "a(i,j) = t(i,j)") + "end if",
        "not-invariant",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_rows_that_may_be_anywhere_are_refused(program, refusal, name):
    body, code = REFUSED[name]
    case = program(body, **GRID)
    statements = list(case.routine().nodes)
    assert refusal(case, FuseNestsTrans, statements, statements[0]) == code


def test_halos_from_an_earlier_step_are_kept(program):
    body = f"t = 1\ndo k = 1, 2\n{PRODUCER}{rows('t(i,0) = t(i,n+1)')}{CONSUMER}end do"
    case = program(body, **GRID)
    statements = list(case.routine().walk(Loop)[0].loop_body.nodes)
    FuseNestsTrans().apply(statements, along=statements[0])
    assert "t_rows" not in case.output()
    case.assert_runs_like_original(40)


BRANCHES = "if (s > 0) then\n{}else\ns = 5\nend if"


@pytest.mark.parametrize("start", [0, 1])
def test_an_else_gets_an_if_of_its_own(program, start):
    case = program(f"s = {start}\n" + BRANCHES.format(nest("1, n", "a(i,j) = s")), **GRID)
    SplitIfTrans().apply(case.routine().walk(IfBlock)[0])
    assert [branch.else_body for branch in case.routine().walk(IfBlock)] == [None, None]
    case.assert_runs_like_original()


def test_an_if_that_changes_its_own_test_is_not_split(program, refusal):
    case = program(BRANCHES.format("s = -1\n"), **GRID)
    assert refusal(case, SplitIfTrans, case.routine().walk(IfBlock)[0]) == "not-invariant"
