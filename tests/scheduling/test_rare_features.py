"""Corners of the language that must come through the recipes with their meaning."""

import pytest
from directive_support import directives, outer_loops, refusal

from psytrans.psyir import Loop, StructureReference
from psytrans.tools.steps import schedule
from psytrans.transformations import (
    MakeAllocatableTrans,
    OMPParallelLoopTrans,
    ReplaceInductionVariablesTrans,
)

DATA = {"real": "a(n), b(n), s"}
SCRATCH = "do i = 1, n; {0} = a(i); b(i) = 2*{0}; end do"


def test_a_part_of_a_complex_array_is_not_the_array(program):
    body = """
    allocate(q(n))
    q = cmplx(a, b, 8)
    q%re = 2*b
    w = 2*q
    a = w%im + a
    b = real(q) - aimag(q)
    """
    case = program(body, local="complex(8), allocatable :: q(:)\ncomplex(8) :: w(n)", **DATA)
    schedule(case.tree, "openmp", ["work"])
    case.assert_runs_like_original()


def test_an_array_made_allocatable_keeps_its_parts(program):
    case = program("w = a\nw%im = b\na = aimag(w)", local="complex(8) :: w(n)", **DATA)
    MakeAllocatableTrans().apply(case.routine().walk(StructureReference)[0])
    case.assert_runs_like_original()


def test_a_callback_sees_the_variables_of_its_host(program):
    body = f"""
    call keep(last)
    {SCRATCH.format("t")}
    s = kept()
    contains
    real(8) function last()
      last = t
    end function
    """
    module = "abstract interface\nreal(8) function value()\nend function\nend interface"
    case = program(
        body,
        local="real(8) :: t",
        module=f"{module}\nprocedure(value), pointer :: kept",
        contains="subroutine keep(f)\nprocedure(value) :: f\nkept => f\nend subroutine",
        **DATA,
    )
    OMPParallelLoopTrans().apply(outer_loops(case)[0])
    assert "lastprivate(t)" in directives(case)[0]
    case.assert_runs_like_original()


def test_a_variable_with_a_final_routine_is_not_copied(program):
    case = program(
        SCRATCH.format("t%value"),
        local="type(box) :: t",
        module="type box\nreal(8) :: value\ncontains\nfinal :: show\nend type",
        contains="subroutine show(t)\ntype(box) :: t\nprint *, t%value\nend subroutine",
        **DATA,
    )
    assert refusal(case, OMPParallelLoopTrans(), outer_loops(case)[0]) == "carried-dependence"


PARENT = """
module parent
interface
  {} module subroutine work()
  end subroutine
end interface
end module
"""
CHILD = """
submodule (parent) child
contains
module procedure work
  real :: a(100)
  integer :: i
  do i = 1, 100; a(i) = i; end do
end procedure
end submodule
"""


@pytest.mark.parametrize(("prefix", "is_shared"), [("pure", False), ("", True), (None, False)])
def test_a_module_procedure_is_as_pure_as_its_interface(source, prefix, is_shared):
    case = source(CHILD, files={} if prefix is None else {"parent.f90": PARENT.format(prefix)})
    loop = case.tree.walk(Loop)[0]
    if is_shared:
        OMPParallelLoopTrans().apply(loop)
        assert directives(case)
    else:
        assert refusal(case, OMPParallelLoopTrans(), loop) == "pure-routine"


SCRATCH_TYPE = "type state; real(8) :: x = 1, v(2) = 2; end type"


@pytest.mark.parametrize(
    ("body", "clause"),
    [
        ("if (s > 0) t = a(i)\nb(i) = 0\nif (s > 0) b(i) = t", "private(t)"),
        ("do j = 1, 2; p%v(j) = j*a(i); end do\np%x = 3\nb(i) = p%v(2)*p%x", "private(j, p)"),
        ("if (a(i) > 5) found = .true.", "reduction(.or.:found)"),
        ("if (a(i) > 5) found = .false.", "reduction(.and.:found)"),
    ],
)
def test_scratch_and_flags_need_not_be_set_in_one_statement(program, body, clause):
    local = f"{SCRATCH_TYPE}\ntype(state) :: p\nreal(8) :: t"
    case = program(f"do i = 1, n\n{body}\nend do", local=local, logical="found", **DATA)
    OMPParallelLoopTrans().apply(outer_loops(case)[0], enable_reductions=True)
    assert clause in directives(case)[0]
    case.assert_runs_like_original()


@pytest.mark.parametrize(
    "body",
    [
        "if (a(i) > 0) t = a(i)\na(i) = a(i) + 3\nif (a(i) > 0) b(i) = t",
        "if (i > 2) t = a(i)\nif (i > 1) b(i) = t",
        "p%v(1) = p%x*a(i)\nb(i) = p%v(1)",
        "p%v(1) = a(i)\nb(i) = p%v(2)",
        "if (a(i) > 5) found = .true.\nif (a(i) < 0) found = .false.",
        "if (a(i) > 5) found = .true.\nif (found) b(i) = 0",
    ],
)
def test_scratch_and_flags_that_carry_a_value_are_refused(program, body):
    local = f"{SCRATCH_TYPE}\ntype(state) :: p\nreal(8) :: t"
    case = program(f"do i = 1, n\n{body}\nend do", local=local, logical="found", **DATA)
    code = refusal(case, OMPParallelLoopTrans(), outer_loops(case)[0], enable_reductions=True)
    assert code == "carried-dependence"


@pytest.mark.parametrize("attribute", ["", ", target"])
def test_writes_to_an_allocatable_structure_are_kept(program, attribute):
    body = "allocate(g); allocate(g%u(n))\ndo i = 1, n; g%u(i) = 2*a(i); end do\nprint *, g%u"
    grid = "type grid; real(8), allocatable :: u(:); end type"
    case = program(body, local=f"{grid}\ntype(grid), allocatable{attribute} :: g", **DATA)
    schedule(case.tree, "openmp", ["work"])
    assert bool(directives(case)) == bool(attribute)
    case.assert_runs_like_original()


def test_text_keeps_its_length_and_is_no_reduction(program):
    body = """
    names = ['abc', 'def']
    long = 'wxyz'
    do i = 1, n; short = long; a(i) = index(short, 'y'); end do
    best = 'aa'
    do i = 1, n; best = max(best, achar(97 + mod(i, 5))); end do
    print *, names, best
    """
    local = "character(:), allocatable :: names(:)\ncharacter :: short*2, best*2, long*4"
    case = program(body, local=local, **DATA)
    ReplaceInductionVariablesTrans().apply(outer_loops(case)[0])
    schedule(case.tree, "openmp", ["work"])
    case.assert_runs_like_original()
