"""Moving statements and expressions."""

import pytest

from psytrans.psyir import Assignment, BinaryOperation, IfBlock, Loop, Reference
from psytrans.transformations import (
    DataNodeToTempTrans,
    HoistLoopBoundExprTrans,
    HoistTrans,
    MoveTrans,
    OptionError,
)

DATA = {"real": "a(0:n), b(n), x", "integer": "m, s", "local": "real(8) :: t, u"}


def assignment_to(case, text):
    return next(n for n in case.routine().walk(Assignment) if n.lhs.debug_string() == text)


@pytest.mark.parametrize(
    ("body", "target", "guards"),
    [
        ("do i = 1, n; t = 2*x; a(i) = t; end do", "t", 0),
        ("do i = 1, n; if (i == 1) cycle; t = 2*x; a(i) = t; end do", "t", 1),
        ("do i = 1, n; x = 4; a(i) = x; end do; s = i", "x", 1),
        ("do i = 1, n; k = 8/n; a(i) = k; end do", "k", 1),
        ("do i = 1, n; t = b(1); a(i) = t; end do", "t", 1),
        ("do i = 1, n; a(0) = x; a(i) = a(0); end do", "a(0)", 1),
        ("do i = 1, 3; x = 4; s = s + i; end do", "x", 0),
        ("k = n; do i = 1, k; m = 1; a(i) = m; end do", "m", 1),
        ("do i = 1, min(m, n); m = 1; a(i) = m; end do", "m", 1),
    ],
)
def test_hoisting_keeps_the_results(program, runs_alike, body, target, guards):
    case = program(body, **DATA)
    assert HoistTrans().apply(assignment_to(case, target)).ancestor(Loop) is None
    assert len(case.routine().walk(IfBlock)) == guards
    runs_alike(case)


def test_two_hoists_share_one_guard(program, runs_alike):
    case = program("do i = 1, n; t = b(1); u = t/x; a(i) = u; end do", **DATA)
    for name in "tu":
        HoistTrans().apply(assignment_to(case, name))
    assert len(case.routine().walk(IfBlock)) == 1
    runs_alike(case)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("do i = 1, n; x = i; end do", "not-invariant"),
        ("do concurrent (i = 1:n); x = i; end do", "not-invariant"),
        ("do i = 1, n; x = x + 1; end do", "not-invariant"),
        ("do i = 1, n; a(i) = x; x = 1; end do", "not-invariant"),
        ("do i = 1, n; x = 1; a(i) = x; x = 2; end do", "not-invariant"),
        ("do i = 1, n; x = a(1); a(i) = 5; end do", "not-invariant"),
        ("do i = 1, n; if (a(i) > 0) exit; x = 1; end do", "jump-out"),
        ("do i = 1, n; if (a(i) > 0) x = 1; end do", "not-in-loop"),
    ],
)
def test_hoisting_refuses(program, refusal, body, code):
    case = program(body, **DATA)
    assert refusal(case, HoistTrans, assignment_to(case, "x")) == code


def test_only_computed_bounds_are_hoisted(program, runs_alike):
    body = "10 do i = size(b), 1, -1; a(i) = s; end do\ns = s + 1\nif (s < 9) goto 10"
    case = program(body, **DATA)
    loop = case.tree.walk(Loop)[0]
    assert len(HoistLoopBoundExprTrans().apply(loop)) == 1
    assert type(loop.start_expr) is Reference
    assert HoistLoopBoundExprTrans().apply(loop) == []
    runs_alike(case)


def test_a_loop_moves_past_one_that_shares_its_temporaries(program, runs_alike):
    body = "do i = 1, n; t = i; a(i) = t; end do\na(0) = 3\ndo i = 1, n; t = x; b(i) = t; end do"
    case = program(body, **DATA)
    first, middle, last = case.routine().children
    MoveTrans().apply(first, last, position="after")
    assert [node.position for node in (middle, last, first)] == [0, 1, 2]
    runs_alike(case)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("x = 1; a(0) = x", "reversed-dependence"),
        ("x = 1; x = 2", "reversed-dependence"),
        ("print *, 1; print *, 2", "reversed-dependence"),
        ("if (n > 1) return; x = 2", "jump-out"),
    ],
)
def test_moving_refuses(program, refusal, body, code):
    case = program(body, **DATA)
    first, second = case.routine().children
    assert refusal(case, MoveTrans, second, first) == code
    with pytest.raises(OptionError):
        MoveTrans().apply(second, first, "beside")


def test_scalars_and_arrays_go_into_temporaries(program, runs_alike):
    case = program("do i = 1, 2; x = sum(a(i:n) + 1) + x/4; end do", **DATA)
    for node in case.routine().walk(BinaryOperation)[1:]:
        assert DataNodeToTempTrans().apply(node, storage_name="part").lhs.name.startswith("part")
    runs_alike(case)


@pytest.mark.parametrize(
    ("body", "text", "code"),
    [
        ("x = 1", "x", "not-a-value"),
        ("call random_number(x)", "x", "not-a-value"),
        ("call elsewhere(x)", "x", "not-a-value"),
        ("s = lbound(a, 1)", "a", "not-a-value"),
        ("if (n > 0 .and. b(1) > 0) s = 1", "b(1)", "may-fail"),
        ("do while (x > 0); x = x - 1; end do", "x", "no-evaluation-point"),
        ("s = next(m) + 2*m", "2*m", "not-invariant"),
    ],
)
def test_temporaries_are_refused(program, refusal, body, text, code):
    case = program(body, **DATA | {"local": "integer, external :: next"})
    nodes = case.routine().walk((Reference, BinaryOperation))
    node = next(n for n in nodes if n.debug_string().replace(" ", "") == text)
    assert refusal(case, DataNodeToTempTrans, node) == code
