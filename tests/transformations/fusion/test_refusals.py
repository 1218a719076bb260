"""What fusion and its steps refuse, one reason at a time."""

import pytest

from psytrans import transformations
from psytrans.transformations import FuseNestsTrans

VARIABLES = {
    "real": "a(n,0:n+1), b(n,0:n+1), s",
    "module": "type box; real(8), pointer :: p(:); end type",
    "local": """real(8) :: t(n,0:n+1), x
        real(8), allocatable :: u(:,:)
        real(8), pointer :: p(:,:), q(:,:)
        type(box) :: d(2)""",
    "contains": """subroutine six(v); real(8) :: v(6); v = 0; end subroutine
        subroutine peek(k); integer, intent(inout) :: k; print *, k; end subroutine
        pure integer function twice(k); integer, intent(in) :: k; twice = 2*k; end function""",
}
FIRST = "do j = 1, n; t(:,j) = a(:,j); end do"


def rows(statement, header="j = 1, n"):
    return f"do {header}; {statement}; end do"


def reading(index, before="x = 0"):
    return rows(f"{before}; b(:,j) = t(:,{index})")


@pytest.mark.parametrize(
    ("second", "code"),
    [
        (rows("b(:,j) = t(:,j)", "j = 1, n, 2"), "not-fusable"),
        (rows("b(:,j) = t(:,j)", "concurrent (j = 1:n)"), "not-fusable"),
        (f"do while (n < 0)\n{reading('j')}\nend do", "not-fusable"),
        (rows("p(:,j) = t(:,j) + q(:,j)"), "may-alias"),
        (rows("d(1)%p(j) = t(1,j)"), "may-alias"),
        (f"if (t(1,1) > 0) then\n{reading('j')}\nend if", "not-along-axis"),
        (f"do k = 1, 2\n{reading('j')}\n{rows('t(:,j+1) = 0')}\nend do", "not-along-axis"),
        ("call six(t(1,n))", "not-along-axis"),
        ("x = 1", "not-along-axis"),
        (rows("b(:,j) = t(:,j); if (j == 2) cycle; a(:,j) = t(:,min(j+1, n))"), "not-along-axis"),
        (reading("2*j"), "not-along-axis"),
        (reading("abs(j)"), "not-along-axis"),
        (reading("mod(min(j, 5), n)"), "not-along-axis"),
        (reading("k", "k = j; if (j > 1 .and. j < n) k = 1"), "not-along-axis"),
        (reading("k", "k = j; if (j > k) k = 1"), "not-along-axis"),
        (f"do k = 1, n\n{rows('b(k,j) = t(k,j)', 'j = 1, size(u, 2)')}\nend do", "not-invariant"),
        (f"do k = 1, n\n{rows('b(k,j) = t(k,j)', 'j = 1, n/i')}\nend do", "not-invariant"),
        (f"do k = 1, n\n{rows('b(k,j) = t(k,j)', 'j = 1, mod(n, n)')}\nend do", "not-invariant"),
    ],
)
def test_a_statement_that_cannot_join(program, refusal, second, code):
    case = program(f"{FIRST}\n{second}", **VARIABLES)
    statements = list(case.routine().nodes)
    assert refusal(case, FuseNestsTrans, statements, statements[0]) == code


def test_the_statements_must_be_in_order_and_hold_the_loops(program, refusal):
    case = program(f"{FIRST}\n{reading('j')}", **VARIABLES)
    first, second = case.routine().nodes
    assert refusal(case, FuseNestsTrans, [second, first], first) == "wrong-target"
    assert refusal(case, FuseNestsTrans, [second], first) == "wrong-target"


@pytest.mark.parametrize("around", ["block\n{}\nend block", "do concurrent (k = 1:1)\n{}\nend do"])
def test_new_variables_need_a_plain_place(program, refusal, around):
    case = program(around.format(f"{FIRST}\n{reading('j')}"), **VARIABLES)
    statements = list(case.routine()[0].nodes[-1].nodes)
    assert refusal(case, FuseNestsTrans, statements, statements[0]) == "not-fusable"


COLUMNS = "do i = 1, 3; {}; do j = 1, n; {}; end do; end do"
STEPS = "do k = 1, 3; t(:,1) = a(:,1); a(:,1) = t(:,0); {}; end do"


@pytest.mark.parametrize(
    ("name", "body", "code"),
    [
        ("PropagateSize", "k = 1.5; s = k", "wrong-target"),
        ("PropagateSize", "k = twice(n); s = k", "side-effect"),
        ("PropagateSize", "k = n; call peek(k)", "other-value"),
        ("RenameScalar", "x = 1; block; s = x; end block", "other-value"),
        ("ChooseElements", "if (s > 0) then; k = 1; else; i = 1; end if", "wrong-target"),
        (
            "ChooseElements",
            "if (s > 0) then; k = 1; else; k = 2; end if\nif (n > 1) goto 5\n5 s = a(k,1)",
            "not-invariant",
        ),
        ("ReadEarly", rows("if (s > 0) b(j,1) = a(1,1)", "concurrent (j = 1:n)"), "wrong-target"),
        ("SplitIf", "if (s > 0) x = 1", "wrong-target"),
        ("SplitIf", "if (s > 0) then; goto 5; 5 x = 1; else; x = 2; end if; goto 5", "jump-in"),
        ("LoopSink", COLUMNS.format("x = 0", "s = s + a(i,j)"), "not-distributable"),
        ("LoopSink", COLUMNS.format("t(:,1) = i", "a(i,j) = sum(t(:,1))"), "not-distributable"),
        ("LoopSink", "do i = 1, 3; do j = 1, i; a(i,j) = 0; end do; end do", "no-inner-loop"),
        ("PartialSums", rows("s = s + a(1,j); if (j > 2) cycle; x = 0"), "wrong-target"),
        ("SinkFill", "x = 0\n" + STEPS.format("s = 1"), "wrong-target"),
        ("SinkFill", "t = s\n" + STEPS.format("s = 1"), "not-invariant"),
        ("SinkFill", rows("t(:,j) = 0", "j = 0, n") + "\n" + STEPS.format("s = j"), "live-out"),
        ("SinkFill", "t = 0; s = t(1,1)\n" + STEPS.format("x = 1"), "statements-between"),
    ],
)
def test_a_step_that_cannot_be_taken(program, refusal, name, body, code):
    case = program(body, **VARIABLES)
    first, last = case.routine()[0], case.routine().nodes[-1]
    targets = (first, last) if name == "SinkFill" else (first,)
    assert refusal(case, getattr(transformations, f"{name}Trans"), *targets) == code
