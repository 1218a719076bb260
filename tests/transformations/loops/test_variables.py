"""Changes to how a routine's variables are stored and named."""

import pytest

from psytrans.psyir import Loop, Reference
from psytrans.transformations import (
    HoistLocalArraysTrans,
    IncreaseRankLoopArraysTrans,
    ReplaceInductionVariablesTrans,
    ReplaceReferenceByLiteralTrans,
    ScalarisationTrans,
)

DATA = {"real": "a(0:40), x", "integer": "m, s", "local": "real(8) :: t, w(0:n), v(n, 2)"}
TOTAL = "subroutine total(y, x)\n  real(8) :: y(2), x\n  x = y(1) + y(2)\nend subroutine"


def first_loop(case):
    return case.routine().walk(Loop)[0]


def names_in(node):
    return {reference.name for reference in node.walk(Reference)}


@pytest.mark.parametrize(
    ("body", "is_replaced"),
    [
        ("do i = 1, n; w(i) = a(i); a(i) = w(i)**2; end do", True),
        ("do i = 1, n; if (i > 2) then; w(i) = 1; else; w(i) = x; end if; x = w(i); end do", True),
        ("do i = 1, n; w(i) = i; x = w(i); end do; w = 0; x = x + sum(w)", True),
        ("w = 1; do i = 1, n; w(i) = i; x = w(i); end do; w(0) = 0; x = sum(w)", False),
        ("w = 1; do i = 1, n; if (i > 2) w(i) = i; a(i) = w(i); end do", False),
        ("w = 1; do i = 1, n; w(i) = i; a(i) = w(i - 1); end do", False),
        ("w = 1; do i = 1, n; k = i; w(k) = 5; k = 0; a(i) = w(k); end do", False),
        ("w = 1; do i = 1, n - 1; w(i) = i; call total(w(i), a(i)); end do", False),
        ("w = 1; do i = 1, n; w(i) = 7; if (i == 2) goto 9; end do; w = 0\n9 x = sum(w)", False),
    ],
)
def test_scalarisation(program, runs_alike, body, is_replaced):
    case = program(body, contains=TOTAL, **DATA)
    ScalarisationTrans().apply(first_loop(case))
    assert ("w" not in names_in(first_loop(case))) == is_replaced
    if is_replaced:
        runs_alike(case)
    else:
        assert case.output() == case.source


@pytest.mark.parametrize(
    ("body", "is_replaced"),
    [
        ("do i = 1, n, 2; m = i + 1; j = 2*m; a(j) = 9 - m; end do", True),
        ("m = 1; do i = n, 1, -2; a(m) = 1; m = m + 3; a(m) = i; end do", True),
        ("m = 0; do i = 1, n; a(m) = 1; m = i; end do", False),
        ("m = 0; do i = 1, n; if (i == 2) cycle; m = m + 1; a(m) = i; end do", False),
        ("do i = 1, n; m = i + 1; if (i == 2) exit; end do", False),
        ("do i = 1, n; m = s; s = i; a(i) = m; end do", False),
        ("do i = 1, n; m = 0.5*i; a(i) = m; end do", False),
        ("do i = 1, n; m = 0; if (m > 0) a(i) = 1/m; end do", False),
    ],
)
def test_induction_variables(program, runs_alike, body, is_replaced):
    case = program(body, **DATA)
    loop = first_loop(case)
    ReplaceInductionVariablesTrans().apply(loop)
    assert ("m =" not in loop.debug_string()) == is_replaced
    if is_replaced:
        runs_alike(case)


def test_constants_become_literals_of_the_same_type(program, runs_alike):
    module = """
        integer, parameter :: down = -2, rows = 3
        real(8), parameter :: tenth = 0.1, third = 0.333d0"""
    body = "w = 1; x = tenth + third*sum(w); s = down**2 - down"
    case = program(body, real="x", integer="s", local="real :: w(rows)", module=module)
    ReplaceReferenceByLiteralTrans().apply(case.routine())
    assert names_in(case.routine()) == {"w", "x", "s", "tenth", "SUM"}
    assert "w(3)" in case.output()
    runs_alike(case)


def test_hoisted_arrays_follow_the_size_of_each_call(program, runs_alike):
    body = "w = 2; v = 3; z = 1; s = size(w) + lbound(z, 1) + 100*size(v); x = sum(v)"
    case = program(body, **DATA | {"local": DATA["local"] + ", z(n:5)"}, module="real :: v")
    HoistLocalArraysTrans().apply(case.routine())
    assert [s.name for s in case.routine().symbol_table.datasymbols if s.is_array] == ["a"]
    assert HoistLocalArraysTrans().apply(case.routine()) == []
    runs_alike(case, sizes=(3, 8, 0, 2, 2, 7))


@pytest.mark.parametrize(
    ("use", "is_hoisted"),
    [
        ("p = 2; x = sum(p) + lbound(p, 1)", True),
        ("p = [1, 2]", False),
        ("s = merge(1, 2, allocated(p))", False),
    ],
)
def test_an_allocatable_array_is_hoisted_if_only_allocated_and_freed(
    program, runs_alike, use, is_hoisted
):
    body = f"allocate(p(n:2*n), q(2))\nq = [1, 2, 3]\n{use}\ndeallocate(q, p)"
    case = program(body, **DATA | {"local": "real, allocatable :: p(:), q(:)"})
    HoistLocalArraysTrans().apply(case.routine())
    assert ("p" not in case.routine().symbol_table) == is_hoisted
    runs_alike(case, sizes=(3, 3, 0, 5))


@pytest.mark.parametrize(
    ("prefix", "caller", "code"),
    [
        ("pure", "", "pure-routine"),
        ("recursive", "", "recursive"),
        ("", "!$omp parallel\ncall work(3)\n!$omp end parallel", "parallel-call"),
    ],
)
def test_arrays_that_calls_cannot_share_stay(source, refusal, prefix, caller, code):
    case = source(
        f"module m\ncontains\n{prefix} subroutine work(n)\nintent(in) n\nreal w(n)\nw = 0\nend\n"
        f"subroutine other\n{caller}\nend\nend\n"
    )
    assert refusal(case, HoistLocalArraysTrans, case.routine()) == code


def test_work_arrays_get_a_dimension(program, runs_alike):
    body = """
        w(0) = 4
        do j = 2, n
          do i = 1, n; w(i) = w(i - 1) + j; end do
          v = j
          a(j) = sum(w) + sum(v(:, 1))
        end do"""
    case = program(body, **DATA)
    IncreaseRankLoopArraysTrans().apply(first_loop(case), arrays=["v"])
    assert case.routine().symbol_table.lookup("v").datatype.rank == 3
    runs_alike(case)


def test_elements_that_are_set_before_the_loop_reach_every_part(program, runs_alike):
    body = "w(0) = 4\ndo j = 2, n\nw(j) = w(0) + j\na(j) = w(j)\nend do"
    case = program(body, **DATA)
    IncreaseRankLoopArraysTrans().apply(first_loop(case), arrays=["w"])
    runs_alike(case)


@pytest.mark.parametrize(
    ("body", "name", "code"),
    [
        ("w = 0; do j = 1, n; w(1) = w(1) + 1; a(j) = w(1); end do", "w", "carried-dependence"),
        ("do j = 1, n; w = j; end do; x = w(0)", "w", "other-use"),
        ("do j = 1, n; w = j; s = lbound(w, 1); end do", "w", "other-use"),
        ("m = n; do j = 1, m; w = j; end do", "w", "not-invariant"),
        ("do j = 1, n; a = j; end do", "a", "not-local"),
        ("do j = 1, n; w = j; end do", "missing", "no-such-array"),
    ],
)
def test_a_dimension_is_refused(program, refusal, body, name, code):
    case = program(body, **DATA)
    assert refusal(case, IncreaseRankLoopArraysTrans, first_loop(case), arrays=[name]) == code


@pytest.mark.parametrize(
    ("local", "use", "is_hoisted"),
    [
        ("character(3) :: w(n)", "w = 'abcd'; print *, w", True),
        ("character(n) :: w(n)", "w = 'abcd'; print *, w", False),
        ("type(plain) :: w(n)", "w%c = n; s = sum(w%c)", True),
        ("type(preset) :: w(n)", "w%c = w%c + 1; s = sum(w%c)", False),
        ("type(nested) :: w(n)", "w%inner%c = w%inner%c + 1; s = sum(w%inner%c)", False),
        ("type(growing) :: w(2)", "allocate(w(1)%c(n)); s = size(w(1)%c)", False),
        ("real, target :: w(n); real, pointer :: p(:)", "p => w; p = 2; s = sum(w)", True),
    ],
)
def test_arrays_are_hoisted_unless_a_call_resets_them(program, runs_alike, local, use, is_hoisted):
    module = """
        type plain; integer :: c; end type
        type preset; integer :: c = 5; end type
        type nested; type(preset) :: inner; end type
        type growing; integer, allocatable :: c(:); end type"""
    case = program(use, integer="s", local=local, module=module)
    HoistLocalArraysTrans().apply(case.routine())
    assert ("w" not in case.routine().symbol_table) == is_hoisted
    runs_alike(case, sizes=(3, 3, 5))


def test_asking_for_its_size_does_not_keep_an_array_from_being_scalarised(program, runs_alike):
    body = "do i = 1, n; w(i) = 2*a(i); a(i) = w(i) + size(w); end do"
    case = program(body, real="a(n)", local="real(8) :: w(n)")
    assert len(ScalarisationTrans().apply(first_loop(case))) == 2
    runs_alike(case)
