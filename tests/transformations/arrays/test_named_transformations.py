"""The transformations that scripts apply to one assignment, reference or intrinsic."""

import pytest
from support import run_fortran

from psytrans import transformations
from psytrans.psyir import Assignment, IntrinsicCall, Loop, Reference
from psytrans.transformations import (
    AllArrayAccess2LoopTrans,
    ArrayAccess2LoopTrans,
    ArrayAssignment2LoopsTrans,
    Intrinsic2CodeTrans,
    Reference2ArrayRangeTrans,
    TransformationError,
)

VARIABLES = {
    "real": "a(n), b(0:n-1), c(n,3), s",
    "integer": "p(n), m",
    "local": "real(8), allocatable :: v(:)\ncharacter(2) :: words(2)",
    "module": "integer :: calls = 0",
    "contains": """
        integer function next()
          calls = calls + 1
          next = calls
        end function
        function ramp(n)
          integer :: n, i
          real(8) :: ramp(n)
          ramp = [(i, i = 1, n)]
        end function
        impure elemental real(8) function counted(x)
          real(8), intent(in) :: x
          counted = x + next()
        end function
    """,
}


def calls_of(case, name):
    return [call for call in case.routine().walk(IntrinsicCall) if call.intrinsic.name == name]


def refusal_of(case, transformation, node, **options):
    with pytest.raises(TransformationError) as refusal:
        transformation.apply(node, **options)
    assert case.output() == case.source
    return refusal.value.code


def expand_assignments(case):
    for assignment in case.routine().walk(Assignment):
        if assignment.is_array_assignment and assignment.is_descendant_of(case.tree):
            ArrayAssignment2LoopsTrans().apply(assignment)


def test_functions_are_called_once_and_in_their_turn(program):
    body = """
        a = b + next()
        c(:, next()) = a*ramp(n)
        a = a + counted(b)
        m = calls
    """
    case = program(body, **VARIABLES)
    expand_assignments(case)
    assert len(case.routine().walk(Loop)) == 3
    case.assert_runs_like_original()


def test_aliases_components_and_changed_bounds(source):
    case = source("""
        module shapes
          integer, parameter, private :: three = 3
          integer :: table(-1:three) = 4
          type cell
            integer :: x(0:2), y
          end type
        end module
        subroutine work(n, a, none)
          use shapes, only: cell, table
          integer :: n, a(0:), none(0:), own(n), first(4), second(4), three
          integer, target :: t(6)
          integer, pointer :: p(:)
          type(cell) :: cells(3)
          equivalence (first(2), second(1))
          n = 1; own = 3; none = 1; table = table + 1
          t = [1, 2, 3, 4, 5, 6]; p => t(1:5); t(2:) = p
          cells%y = a; cells(2)%x = cells%y; cells(1)%x = 0; cells(3)%x = 1
          cells(:)%x(1) = cells(3:1:-1)%x(1)
          first = t(:4); second = first
          associate (row => t(3:)); row = row(4:1:-1); end associate
          do 10 k = 1, 2
        10 own = cshift(own + [1, 2], k)
          print *, own, table, t, cells(1)%x, cells(2)%x, second
        end subroutine
        program main
          interface
            subroutine work(n, a, none)
              integer :: n, a(0:), none(0:)
            end subroutine
          end interface
          integer :: a(5) = [1, 2, 3, 4, 5]
          n = 2
          call work(n, a(::2), a(2:1))
          print *, a
        end program
    """)
    expand_assignments(case)
    assert not [node for node in case.routine().walk(Assignment) if node.is_array_assignment]
    case.assert_runs_like_original()


def test_the_pointers_of_two_elements_may_overlap(source):
    case = source("""
        type cell
          integer, pointer :: link(:)
        end type
        type(cell) :: cells(2)
        integer, target :: t(4) = [1, 2, 3, 4]
        cells(1)%link => t(:3); cells(2)%link => t(2:)
        cells(2)%link(:) = cells(1)%link(:)
        print *, t
        end
    """)
    ArrayAssignment2LoopsTrans().apply(case.tree.walk(Assignment)[-1])
    # gfortran overlooks this overlap in the original, so the answer is the standard's.
    assert run_fortran(case.folder, {case.name: case.output()}).split() == ["1", "1", "2", "3"]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("s = 1", "not-array-assignment"),
        ("a = ramp(n)", "not-elementwise"),
        ("words = 'ab'", "strings"),
        ("where (a > 0) a = next()", "side-effect"),
        ("!$omp parallel workshare\na = b\n!$omp end parallel workshare", "user-directive"),
    ],
)
def test_assignments_that_are_refused(program, body, code):
    case = program(body, **VARIABLES)
    (assignment,) = case.routine().walk(Assignment)
    assert refusal_of(case, ArrayAssignment2LoopsTrans(), assignment) == code


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("a = a*unknown", "unknown-rank"),
        ("a = a + max(a, 0., maybe)", None),
        ("a = sum(c, 2, may)", "not-elementwise"),
    ],
)
def test_operands_that_may_be_anything_or_absent_are_not_subscripted(source, statement, code):
    case = source(f"""
        subroutine work(a, c, maybe, may)
          use elsewhere
          real :: a(3), c(3,3)
          real, optional :: maybe(3)
          logical, optional :: may(3,3)
          intrinsic max, sum
          {statement}
        end subroutine
    """)
    (assignment,) = case.routine().walk(Assignment)
    if code:
        assert refusal_of(case, ArrayAssignment2LoopsTrans(), assignment) == code
    else:
        ArrayAssignment2LoopsTrans().apply(assignment)
        assert "max(a, 0., maybe)" in case.output()


def test_strings_are_expanded_on_request(program):
    case = program("words = ['ab', 'cd']; print *, words", **VARIABLES)
    ArrayAssignment2LoopsTrans().apply(case.routine()[0], allow_strings=True)
    assert "words(2) = 'cd'" in case.output()


@pytest.mark.parametrize(
    ("name", "intrinsic", "body"),
    [
        ("Sum2LoopTrans", "SUM", "s = 2*s + sum(a, a > s); a = a + sum(c, dim=2)"),
        (
            "Product2LoopTrans",
            "PRODUCT",
            "if (m > 99) then; else if (product(p) > 0) then; m = 0; end if",
        ),
        ("Minval2LoopTrans", "MINVAL", "s = minval(a - s, a > 99); m = minval(p + m)"),
        (
            "Maxval2LoopTrans",
            "MAXVAL",
            "do i = 1, maxval(p); s = s + 1; end do; m = maxval(p(2:1))",
        ),
        ("DotProduct2CodeTrans", "DOT_PRODUCT", "a(1) = dot_product(a, p)"),
        ("Matmul2CodeTrans", "MATMUL", "p = 2*matmul(c, c(1, :))"),
    ],
)
def test_reductions_become_loops(program, name, intrinsic, body):
    case = program(body, **VARIABLES)
    for call in calls_of(case, intrinsic):
        assert getattr(transformations, name)().apply(call)
    assert not calls_of(case, intrinsic)
    case.assert_runs_like_original()


def test_scalar_intrinsics_keep_kinds_and_signed_zeros(program):
    body = """
        s = 0
        a(1:6) = [abs(s), abs(-s), sign(2d0, -s), sign(-s, 1d0), sign(s, -3d0), abs(-2d0)]
        p(1:5) = [abs(m - 9)/2, sign(m, -1), sign(-4, 0), min(p(6), 2, p(7)), max(next(), next())]
        b(0) = min(b(1), 1d0/3, b(2)) + max(b(3), b(4))
    """
    case = program(body, **VARIABLES)
    for name in ("ABS", "SIGN", "MIN", "MAX"):
        for call in calls_of(case, name):
            Intrinsic2CodeTrans().apply(call)
        assert not calls_of(case, name)
    case.assert_runs_like_original()


@pytest.mark.parametrize(
    ("name", "body", "code"),
    [
        ("Abs2CodeTrans", "a = abs(a)", "array-valued"),
        ("Abs2CodeTrans", "s = min(s, 1d0)", "wrong-target"),
        ("Min2CodeTrans", "do while (min(m, 1) > 9); end do", "no-evaluation-point"),
        ("Sum2LoopTrans", "a = sum(c, m)", "unsupported-form"),
        ("Sum2LoopTrans", "forall (i = 1:n) a(i) = sum(c(i, :))", "no-evaluation-point"),
    ],
)
def test_intrinsics_that_are_refused(program, name, body, code):
    case = program(body, **VARIABLES)
    (call,) = case.routine().walk(IntrinsicCall)
    assert refusal_of(case, getattr(transformations, name)(), call) == code


def test_whole_arrays_become_sections_where_no_one_can_tell(program):
    body = "a = b + sum(c); v = b; m = lbound(b, 1) + lbound(v, 1); deallocate(v)"
    case = program(body, **VARIABLES)
    for reference in case.routine().walk(Reference):
        try:
            Reference2ArrayRangeTrans().apply(reference)
        except TransformationError:
            continue
    assert "".join("".join(node.debug_string().split()) for node in case.routine()) == (
        "a(:)=b(:)+sum(c(:,:))v=bm=lbound(b,1)+lbound(v,1)deallocate(v)"
    )


def test_fixed_subscripts_become_loops_in_their_order(program):
    case = program("do i = 1, n; c(i, 2) = c(i, 2) + c(i, 1); end do; c(1, 3) = 9", **VARIABLES)
    first, second = case.routine().walk(Assignment)
    with pytest.raises(TransformationError):
        ArrayAccess2LoopTrans().apply(first.lhs.indices[0])
    loop = ArrayAccess2LoopTrans().apply(first.lhs.indices[1])
    assert [inner.variable.name for inner in loop.walk(Loop)] == ["idx", "i"]
    assert len(AllArrayAccess2LoopTrans().apply(second)) == 2
    case.assert_runs_like_original()
