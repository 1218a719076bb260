"""Array syntax that has to stay as it is."""

import pytest

from psytrans.psyir import ArrayReference, Assignment, IntrinsicCall, Reference
from psytrans.transformations import (
    ArrayAccess2LoopTrans,
    ArrayAssignment2LoopsTrans,
    ArraySyntax2LoopsTrans,
    LocaliseArrayTrans,
    MakeAllocatableTrans,
    Max2CodeTrans,
    Reference2ArrayRangeTrans,
    SplitArrayTrans,
)

VARIABLES = {
    "real": "a(n), c(n,n), s",
    "integer": "p(n), m",
    "module": """
        type cell
          real(8) :: x
        end type
        interface assignment(=)
          module procedure set
        end interface
        integer :: calls = 0
    """,
    "local": """
        type(cell) :: cells(2)
        real(8), allocatable :: kept(:)
        real(8), target :: seen(3)
        real(8), pointer :: view(:)
        real(8) :: few(3)
        real(8), allocatable, target :: shown(:)
        character(:), allocatable :: words(:)
    """,
    "contains": """
        elemental subroutine set(to, from)
          type(cell), intent(out) :: to
          real(8), intent(in) :: from
          to%x = from
        end subroutine
        integer function next()
          calls = calls + 1
          next = calls
        end function
        impure elemental subroutine add_to(total, x)
          real(8), intent(inout) :: total
          real(8), intent(in) :: x
          total = total + x
          calls = calls + 1
        end subroutine
        subroutine grow(v)
          real(8), allocatable :: v(:)
        end subroutine
        subroutine any_rank(v)
          real(8) :: v(..)
        end subroutine
    """,
}


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("cells = a(1:2)", "defined-assignment"),
        ("forall (i = 1:n) c(i, :) = c(:, i)", "overlap"),
    ],
)
def test_assignments(program, refusal, body, code):
    case = program(body, **VARIABLES)
    assert refusal(case, ArrayAssignment2LoopsTrans, case.routine().walk(Assignment)[0]) == code


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("view => seen", "seen"),
        ("associate (other => a); end associate", "a"),
        ("kept = a", "a"),
        ("call grow(kept)", "kept"),
        ("call any_rank(a)", "a"),
        ("call unseen(a)", "a"),
        ("print *, a", "a"),
    ],
)
def test_whole_arrays_that_can_be_told_from_sections(program, refusal, body, name):
    case = program(body, **VARIABLES)
    (array,) = [each for each in case.routine().walk(Reference) if each.name == name]
    assert refusal(case, Reference2ArrayRangeTrans, array) == "whole-array-needed"


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("s = a(1)", "wrong-target"),
        ("a(p) = 0", "not-fixed"),
        ("do i = 1, n; a(i) = 0; end do", "not-fixed"),
        ("forall (i = 1:n) c(1, i) = 0", "no-evaluation-point"),
        ("a(next()) = 0", "side-effect"),
    ],
)
def test_subscripts(program, refusal, body, code):
    case = program(body, **VARIABLES)
    subscript = case.routine().walk(ArrayReference)[0].indices[0]
    assert refusal(case, ArrayAccess2LoopTrans, subscript) == code


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("s = real(m, kind=max(4, 8))", "no-evaluation-point"),
        ("m = kind(max(s, 1d0))", "no-evaluation-point"),
        ("if (max('a', 'b') == 'a') m = 0", "unknown-type"),
    ],
)
def test_intrinsics(program, refusal, body, code):
    case = program(body, **VARIABLES)
    assert refusal(case, Max2CodeTrans, case.routine().walk(IntrinsicCall)[-1]) == code


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("a(1) = 0", "not-local"),
        ("seen(1) = 0", "not-local"),
        ("few(1) = 0; s = few(m)", "variable-subscript"),
        ("few(1) = 0; s = sum(few)", "variable-subscript"),
    ],
)
def test_arrays_that_cannot_be_split(program, refusal, body, code):
    case = program(body, **VARIABLES)
    assert refusal(case, SplitArrayTrans, case.routine().walk(ArrayReference)[0]) == code


@pytest.mark.parametrize(
    "body",
    [
        "call add_to(a, c(:, calls + 1))",
        "call add_to(a, a(n:1:-1))",
        "words = ['a', 'b']",
        "s = sum([(a(1:i), i = 1, n)], 1 + m*0)",
        "associate (sums => sum(c, 1)); end associate",
    ],
)
def test_statements_that_are_passed_over(program, body):
    case = program(body, **VARIABLES)
    assert ArraySyntax2LoopsTrans().apply(case.routine()) == []
    assert case.output() == case.source


@pytest.mark.parametrize(
    ("transformation", "body", "code"),
    [
        (MakeAllocatableTrans, "a(1) = 0", "not-local"),
        (MakeAllocatableTrans, "few(1) = 0; block; real :: t(size(few)); end block", "not-local"),
        (LocaliseArrayTrans, "allocate(shown(n)); view => shown", "not-local"),
        (LocaliseArrayTrans, "allocate(kept(n)); print *, kept", "not-local"),
    ],
)
def test_arrays_that_cannot_be_declared_otherwise(program, refusal, transformation, body, code):
    case = program(body, **VARIABLES)
    assert refusal(case, transformation, case.routine().walk(ArrayReference)[0]) == code
