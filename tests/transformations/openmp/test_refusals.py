"""What no directive can express, and where none can stand."""

import pytest
from directive_support import directives, outer_loops, refusal

from psytrans.psyir import Assignment, Loop
from psytrans.transformations import (
    OMPLoopTrans,
    OMPParallelLoopTrans,
    OMPParallelTrans,
    OMPTargetTrans,
    OMPTaskloopTrans,
    TransformationError,
)

DATA = {"real": "a(n), c(n,n), s"}
EACH = "do i = 1, n; {}; end do"
SUM = EACH.format("s = s + a(i)")
REGROUP = {"enable_reductions": True}
FIXED = {"enable_reductions": True, "reprod": True}
SHARE = OMPParallelLoopTrans

LOOPS = [
    ("real(8) :: x", "do x = 1, 3; s = s + x; end do", SHARE, {}, "bad-counter"),
    (
        "integer :: m, l\nequivalence (m, l)",
        "do m = 1, n; a(m) = 0; end do",
        SHARE,
        {},
        "bad-counter",
    ),
    ("", "do concurrent (i = 1:n); a(i) = 0; end do", SHARE, {}, "do-concurrent"),
    (
        "",
        EACH.format("block; real, save :: t; t = i; a(i) = t; end block"),
        SHARE,
        {},
        "saved-in-block",
    ),
    (
        "real(8) :: t(300000)",
        EACH.format("t = i; a(i) = t(i)"),
        SHARE,
        {"privatise_arrays": True},
        "large-private",
    ),
    (
        "real(8) :: t(99)",
        EACH.format("t = i; a(i) = t(i)"),
        SHARE,
        {"privatise_arrays": True, "stack_bytes": 512},
        "large-private",
    ),
    ("integer :: max", EACH.format("if (a(i) > s) s = a(i)"), SHARE, REGROUP, "captured-name"),
    ("character(:), allocatable :: w(:)", EACH.format("w(i) = 'x'"), SHARE, {}, "deferred-length"),
    ("character(:), allocatable :: w", EACH.format("a(i) = len(w)"), SHARE, {}, "deferred-length"),
    (
        "logical :: raised",
        EACH.format("a(i) = 1/a(i)")
        + "\nblock; use ieee_exceptions; call ieee_get_flag(ieee_overflow, raised); end block",
        SHARE,
        {},
        "floating-point-state",
    ),
    ("", SUM, OMPTaskloopTrans, {**REGROUP, "nogroup": True}, "bad-clause"),
    ("", SUM, OMPLoopTrans, {**FIXED, "omp_directive": "loop"}, "irreproducible"),
    ("", SUM + "\nk = i; s = k", SHARE, FIXED, "irreproducible"),
    ("integer :: min", SUM, SHARE, FIXED, "irreproducible"),
    ("", EACH.format("s = a(i)"), OMPLoopTrans, {"omp_directive": "loop"}, "last-value"),
]


@pytest.mark.parametrize(("local", "body", "kind", "options", "code"), LOOPS)
def test_loops(program, local, body, kind, options, code):
    case = program(body, **DATA, local=local)
    assert refusal(case, kind(), outer_loops(case)[0], **options) == code


@pytest.mark.parametrize(
    ("local", "body", "code"),
    [
        ("real(8), allocatable :: t(:)", "t = a", "host-only"),
        ("type(bag) :: x, y", "call look(x)", "deep-copy"),
        ("", "associate (t => s); t = 1; end associate", "associate-name"),
    ],
)
def test_target_regions(program, local, body, code):
    module = "type bag; real(8), pointer :: w(:); end type"
    look = "subroutine look(x); type(bag) :: x; end subroutine"
    case = program(body, **DATA, local=local, module=module, contains=look)
    target = (case.routine().walk(Assignment) or case.routine().nodes)[0]
    assert refusal(case, OMPTargetTrans(), [target]) == code


@pytest.mark.parametrize(
    ("around", "code"),
    [
        ("associate (t => s)\n{}\nend associate", "bad-nesting"),
        ("do k = 1, 2\n{}\nend do", "repeated-statement"),
    ],
)
def test_a_team_cannot_go_through_every_construct(program, around, code):
    case = program(around.format(EACH.format("a(i) = 0")) + "\ns = k", **DATA)
    OMPLoopTrans().apply(case.routine().walk(Loop)[-1])
    with pytest.raises(TransformationError) as refused:
        OMPParallelTrans().apply(case.routine().nodes[:1])
    assert refused.value.code == code


@pytest.mark.parametrize(
    "inner",
    [
        "do i = 1, j; c(i,j) = 0; end do",
        "do i = 2, n; c(i,j) = c(i-1,j); end do",
        "do i = 1, n; c(i,j) = 0; if (i > j) exit; end do",
        "do i = 1, 9/n; c(i,j) = 0; end do",
        "do i = 1, 9, n; c(i,j) = 0; end do",
        "do i = 1, int(a(1)); c(i,j) = 0; end do",
    ],
)
def test_collapse_stops_at_a_loop_that_cannot_join(program, inner):
    case = program(f"do j = 1, n; {inner}; end do", **DATA)
    SHARE().apply(outer_loops(case)[0], collapse=True)
    assert "collapse" not in directives(case)[0]
