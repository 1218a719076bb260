"""Fusion and fission, and the shifting and peeling that line loops up."""

import pytest

from psytrans.psyir import Loop
from psytrans.transformations import (
    IncreaseRankLoopArraysTrans,
    LoopFissionTrans,
    LoopFuseTrans,
    LoopPeelTrans,
    LoopShiftTrans,
)

DATA = {
    "real": "a(0:n+2), b(0:n+2), c(0:n+2, 3), x",
    "integer": "m, s",
    "local": "real(8) :: t, w(3)",
}


def outer_loops(case):
    return case.routine().walk(Loop, stop_type=Loop)


FUSIBLE = {
    "reads behind": "do i = 1, n; a(i) = i; end do\ndo j = 1, n; b(j) = a(j - 1); end do\ns = j",
    "downwards": "do i = n, 1, -2; a(i) = i; end do\ndo i = n, 1, -2; b(i) = a(i + 2); end do",
    "live temporary": """t = 0
        do i = 1, n; t = a(i); a(i) = t*t; end do
        do i = 1, n; t = b(i); b(i) = t + a(i); end do
        x = t""",
    "work array": """
        do i = 1, n; do k = 1, 3; w(k) = c(i, k); end do; a(i) = sum(w); end do
        do i = 1, n; w = a(i); do k = 1, 3; c(i, k) = w(4 - k); end do; end do""",
    "integer sum": "do i = 1, n; s = s + i; end do\ndo i = 1, n; s = s - 2*i; end do",
    "cycles": """
        one: do i = 1, n
          if (a(i) > 4) cycle
          do k = 1, 3
            if (c(i, k) < 0) cycle one
            a(i) = a(i) + 1
          end do
        end do one
        two: do i = 1, n
          if (b(i) < 0) cycle two
          b(i) = a(i)
        end do two""",
    "labels": """
        do 10 i = 1, n
          if (a(i) > 2) goto 10
          a(i) = 9
        10 continue
        do 20 j = 1, n
        20 b(j) = a(j)""",
    "concurrent": """
        do concurrent (i = 1:n); a(i) = i; end do
        do concurrent (j = 1:n); b(j) = a(j); end do""",
}


@pytest.mark.parametrize("body", FUSIBLE.values(), ids=FUSIBLE)
def test_fusion_keeps_the_results(program, runs_alike, body):
    case = program(body, **DATA)
    first, second = outer_loops(case)
    assert LoopFuseTrans().apply(first, second) is first
    assert len(outer_loops(case)) == 1
    runs_alike(case)


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        ("i = 1, n; a(i) = i", "i = 1, n; b(i) = a(i + 1)", "reversed-dependence"),
        ("i = n, 1, -1; a(i) = i", "i = n, 1, -1; b(i) = a(i - 1)", "reversed-dependence"),
        ("i = 1, n; x = x + a(i)", "i = 1, n; x = x + b(i)", "reversed-dependence"),
        ("i = 1, n; s = s + i", "i = 1, n; s = s*i", "reversed-dependence"),
        ("i = 1, n; t = a(i)", "i = 1, n; b(i) = t", "reversed-dependence"),
        ("i = 1, n; x = a(i)", "i = 1, n; if (b(i) > 0) x = 1", "reversed-dependence"),
        ("i = 1, n; print *, i", "i = 1, n; print *, -i", "reversed-dependence"),
        (
            "concurrent (i=1:n); a(i) = 1",
            "concurrent (i=1:n); b(i) = a(i-1)",
            "reversed-dependence",
        ),
        ("i = 1, m; m = 1", "i = 1, m; b(i) = 0", "not-invariant"),
        ("i = 1, n; a(i) = 0", "i = 2, n; b(i) = 0", "different-iterations"),
        ("i = 1, n; a(i) = 0", "i = n, 1, -1; b(i) = 0", "different-iterations"),
        ("i = 1, n; a(i) = 0", "j = 1, n; b(j) = i", "counter-conflict"),
        ("i = 1, n; if (a(i) > 0) exit", "i = 1, n; b(i) = 0", "jump-out"),
        ("i = 1, n; a(i) = 0", "concurrent (i = 1:n); b(i) = 0", "concurrent-loop"),
    ],
)
def test_fusion_refuses(program, refusal, first, second, code):
    case = program(f"do {first}; end do\ndo {second}; end do", **DATA)
    assert refusal(case, LoopFuseTrans, *outer_loops(case)) == code


def test_fusion_looks_into_every_branch_of_an_if_group(source, refusal):
    text = """\
        subroutine work(a, b)
          real :: a(9), b(9)
          do i = 1, 8; a(i) = i; end do
          do i = 1, 8
        #ifdef AHEAD
            b(i) = a(i + 1)
        #endif
          end do
        end
        """
    case = source(text, name="case.F90")
    assert refusal(case, LoopFuseTrans, *outer_loops(case)) == "reversed-dependence"


def test_a_counter_that_is_private_only_as_a_counter_is_kept(program, refusal):
    body = """
        !$omp parallel do
        do k = 1, 3
          do i = 1, n; end do
          do j = 1, n; end do
          c(1, k) = j
        end do"""
    case = program(body, **DATA)
    assert refusal(case, LoopFuseTrans, *case.tree.walk(Loop)[1:]) == "user-directive"


def test_fusion_keeps_the_comments_of_both_loops(program):
    body = "! one\ndo i = 1, n\n  a(i) = 0\nend do\n! two\ndo i = 1, n ! three\n  b(i) = 0\nend do"
    case = program(body, **DATA)
    LoopFuseTrans().apply(*outer_loops(case))
    assert [case.output().count(f"! {word}") for word in ("one", "two", "three")] == [1, 1, 1]


@pytest.mark.parametrize("option", [{"force": True}, {"node_type_check": False}])
def test_the_log_records_what_was_overruled(program, option):
    case = program("do i = 1, n; print *, i; end do\ndo i = 1, n; print *, n; end do")
    LoopFuseTrans().apply(*outer_loops(case), **option)
    assert set(case.tree.log[-1].overruled) == {"reversed-dependence"}


def test_a_verbose_refusal_is_written_above_the_loop(program):
    case = program("do i = 1, n; a(i) = 0; end do\ndo i = 2, n; b(i) = 0; end do", **DATA)
    with pytest.raises(Exception, match="different-iterations"):
        LoopFuseTrans().apply(*outer_loops(case), verbose=True)
    assert "! LoopFuseTrans cannot fuse the loops" in case.output()


def test_a_loop_that_reads_ahead_fuses_once_shifted_and_peeled(program, runs_alike):
    case = program("do i = 1, n; a(i) = i; end do\ndo i = 1, n; b(i) = a(i + 1); end do", **DATA)
    first, second = outer_loops(case)
    LoopShiftTrans().apply(second, 1)
    LoopPeelTrans().apply(first)
    LoopPeelTrans().apply(second, position="last")
    LoopFuseTrans().apply(first, second)
    assert len(outer_loops(case)) == 1
    runs_alike(case)


def test_fission_splits_wherever_it_can(program, runs_alike):
    body = """
        m = n
        rows: do i = 1, m
          m = 1
          t = a(i)
          a(i) = t*t
          t = b(i - 1)
          if (t > 3) cycle rows
          b(i) = t + a(i - 1)
        end do rows
        s = i"""
    case = program(body, **DATA)
    loops = LoopFissionTrans().apply(outer_loops(case)[0])
    assert [len(loop.loop_body.children) for loop in loops] == [1, 2, 3]
    runs_alike(case)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("a(i) = b(i - 1); b(i) = i", "reversed-dependence"),
        ("t = a(i); b(i) = t", "reversed-dependence"),
        ("if (a(i) > 0) cycle; b(i) = 0", "jump-out"),
        ("a(i) = 0", "nothing-to-split"),
    ],
)
def test_fission_refuses(program, refusal, body, code):
    case = program(f"do i = 1, n; {body}; end do", **DATA)
    assert refusal(case, LoopFissionTrans, *outer_loops(case)) == code


def test_a_scalar_with_a_new_dimension_can_cross_a_split(program, runs_alike):
    case = program("do i = n, 1, -1; t = a(i); b(i) = t; end do", **DATA)
    IncreaseRankLoopArraysTrans().apply(outer_loops(case)[0], arrays=["t"])
    assert len(LoopFissionTrans().apply(outer_loops(case)[0], at=1)) == 2
    runs_alike(case)
