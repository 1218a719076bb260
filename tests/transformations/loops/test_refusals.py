"""Refusals that keep a loop transformation from a wrong result, one reason at a time."""

import pytest

from psytrans import transformations
from psytrans.psyir import Assignment, BinaryOperation, Loop, Reference
from psytrans.transformations import (
    DataNodeToTempTrans,
    HoistLocalArraysTrans,
    IncreaseRankLoopArraysTrans,
    MoveTrans,
)

VARIABLES = {
    "real": "a(n), s",
    "local": "real(8) :: t(0:n), x, y\ninteger(1) :: small\ninteger(8) :: wide",
}


@pytest.mark.parametrize(
    ("name", "body", "options", "code"),
    [
        ("LoopShift", "do x = 1, 3; s = s + x; end do", {}, "counter-type"),
        ("LoopShift", "do small = 1, 120; s = 1; end do", {"offset": 9}, "overflow"),
        ("LoopUnroll", "do small = 1, n, 50; s = 1; end do", {"factor": 3}, "overflow"),
        ("LoopUnroll", "do i = 1, 2; s = y; data y /1/; end do", {}, "saved-variable"),
        ("LoopFission", "do i = 1, n; a(i) = 0; end do", {}, "nothing-to-split"),
        ("RemoveCycles", "do i = 1, n; if (i > 1) goto 5; 5 s = 1; end do", {}, "jump-in"),
    ],
)
def test_one_loop(program, refusal, name, body, options, code):
    case = program(body, **VARIABLES)
    transformation = getattr(transformations, f"{name}Trans")
    assert refusal(case, transformation, case.routine()[0], **options) == code


@pytest.mark.parametrize(
    ("between", "counter", "code"),
    [("s = 1", "j", "not-adjacent"), ("", "wide", "counter-conflict")],
)
def test_two_loops(program, refusal, between, counter, code):
    body = f"do i = 1, n; a(i) = 0; end do\n{between}\ndo {counter} = 1, n; x = 1; end do"
    case = program(body, **VARIABLES)
    assert refusal(case, transformations.LoopFuseTrans, *case.routine().walk(Loop)) == code


def test_a_statement_moves_only_within_its_block(program, refusal):
    case = program("s = 1; do i = 1, n; a(i) = 0; end do", **VARIABLES)
    assert refusal(case, MoveTrans, *case.routine().walk(Assignment)) == "different-blocks"


@pytest.mark.parametrize(
    ("body", "name", "code"),
    [
        ("do i = 1, n, k; x = i; a(i) = x; end do", "x", "variable-step"),
        ("do i = 1, n; a(i) = 0; end do", "missing", "no-such-array"),
        ("do i = 1, n; t = i; a(i) = lbound(t, 1); end do", "t", "other-use"),
        ("do i = 1, n; x = i; block; a(i) = x; end block; end do", "x", "other-use"),
    ],
)
def test_a_new_dimension(program, refusal, body, name, code):
    case = program(body, **VARIABLES)
    assert refusal(case, IncreaseRankLoopArraysTrans, case.routine()[0], [name]) == code


def test_an_expression_must_stand_for_a_value(program, refusal):
    case = program("s = size(a + 1)", **VARIABLES)
    for node in (case.routine().walk(Reference)[0], case.routine().walk(BinaryOperation)[0]):
        assert refusal(case, DataNodeToTempTrans, node) == "not-a-value"


@pytest.mark.parametrize(
    ("line", "code"), [("entry other(n)", "jump-in"), ("!$acc routine seq", "device-routine")]
)
def test_arrays_stay_local_if_their_allocation_may_not_run(program, refusal, line, code):
    routine = f"subroutine inner(n)\ninteger :: n\nreal :: w(n)\n{line}\nw = 1\nend subroutine"
    case = program("call inner(n)", contains=routine)
    assert refusal(case, HoistLocalArraysTrans, case.routine("inner")) == code
