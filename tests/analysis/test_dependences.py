"""Dependences, coverage and liveness, where a careless answer would be unsound."""

import islpy
import pytest

from psytrans.analysis import carried_dependences, constraints, is_live_after, uncovered_read
from psytrans.psyir import Loop

CALLEES = """
subroutine put(y, at)
  real(8) :: y(:)
  integer :: at
  y(at) = 0
end subroutine
subroutine late(y, flag)
  real(8) :: y
  logical :: flag
  if (flag) y = 1
  print *, y
  y = 2
end subroutine
logical function sets(y)
  real(8) :: y
  y = 1
  sets = .true.
end function
"""
DATA = {
    "real": "a(9), c(9, 9), x",
    "integer": "m",
    "local": "real(8) :: t, w(3), twice, z\ncharacter(20) :: text\ntwice(z) = 2*z",
    "contains": CALLEES,
}


@pytest.mark.parametrize(
    ("body", "is_carried"),
    [
        ("call put(a(1:9), i); c(i, 1) = a(i)", False),
        ("call put(a(9:1:-1), i); c(i, 1) = a(i)", True),
        ("call put(a(1:9:m), i); c(i, 1) = a(i)", True),
        ("if (a(i) > 0) goto 5\na(i) = 1\n5 a(i) = a(i) + 1", False),
        ("k = i\n5 a(k) = 1\nk = k + 1\nif (k < 9) goto 5", True),
        ("block; k = i; a(k) = 1; end block", False),
        ("a(int(i, 8)) = 1", False),
        ("a(i/2) = 1", True),
        ("a(i) = twice(a(i))", False),
        ("a(i) = twice(a(i + 1))", True),
        ("text(i:i) = text(i:i)", False),
        ("text(i:i + 1) = 'ab'", True),
        ("text(i:) = 'ab'", True),
        ("text(i:i) = 'a'; a(i) = len_trim(text)", True),
    ],
)
def test_carried_dependences(program, body, is_carried):
    case = program(f"do i = 1, n\n{body}\nend do", **DATA)
    ignore = [case.routine().symbol_table.lookup("k")]
    assert any(carried_dependences(case.tree.walk(Loop)[0], ignore)) == is_carried


@pytest.mark.parametrize(
    ("body", "is_covered"),
    [
        ("w(1) = 1; w(2) = 2; w(3) = 3; x = w(m)", True),
        ("w(1) = 1; w(2) = 2; w(3) = 3; call elsewhere(w)", True),
        ("w(1) = 1; w(3) = 3; x = w(m)", False),
        ("w(1) = 1; w(2) = 2; call elsewhere(w(2))", False),
        ("call late(w(1), m > 0)", False),
        ("if (m > 0 .or. sets(w(1))) x = 0; x = w(1)", False),
        ("do i = 1, n; w(i) = 0; end do; x = w(1)", False),
    ],
)
def test_coverage(program, body, is_covered):
    work = program(body, **DATA).routine()
    assert (uncovered_read(work.children, work.symbol_table.lookup("w")) is None) == is_covered


@pytest.mark.parametrize(
    ("body", "is_live"),
    [
        ("do i = 1, n; t = i; end do; t = 0; x = t", False),
        ("do i = 1, n; t = i; end do; if (m > 0) t = 0; x = t", True),
        ("do i = 1, n; t = i; end do; do j = 1, m; t = 0; end do; x = t", True),
        ("do i = 1, n; t = i; end do; if (m > 0) goto 5; t = 0\n5 x = t", True),
        ("5 x = t\ndo i = 1, n; t = i; end do; if (x > 0) goto 5", True),
        ("do while (t > 0); do i = 1, n; t = i; end do; end do", True),
        ("do i = 1, n; t = i; end do; associate (y => t); x = y; end associate", True),
    ],
)
def test_liveness(program, body, is_live):
    work = program(body, **DATA).routine()
    assert is_live_after(work.walk(Loop)[0], work.symbol_table.lookup("t")) == is_live


def test_a_question_that_is_too_hard_is_answered_cautiously(program, monkeypatch):
    case = program("do i = 1, n; a(2*i) = a(2*i + 97); end do", **DATA)
    context = islpy.Context()
    context.set_max_operations(20)
    with monkeypatch.context() as patch:
        patch.setattr(constraints, "_context", lambda thread: context)
        patch.setattr(constraints, "is_empty", constraints.is_empty.__wrapped__)
        assert any(carried_dependences(case.tree.walk(Loop)[0]))
    assert not any(carried_dependences(case.tree.walk(Loop)[0]))


def test_a_callee_does_not_see_the_index_of_do_concurrent(program):
    """It sees the module's `q`, so every iteration reads the same element."""
    case = program(
        "do concurrent (q = 1:n)\n  table(q) = fixed()\nend do",
        module="integer :: q = 2\nreal :: table(99)",
        contains="pure real function fixed()\n  fixed = table(q)\nend function",
    )
    assert any(carried_dependences(case.routine().walk(Loop)[0]))
