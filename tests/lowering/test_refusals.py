"""Independent loops that have no kernel, and statements that the Python host cannot run."""

import pytest

from psytrans.lowering import Planner, Target
from psytrans.lowering.algebra import walk
from psytrans.lowering.plan import Unlowered

MODULE = """
type cell
  real(8) :: x = 1, c(3)
  real(8), allocatable :: u(:)
end type
"""
LOCAL = """
type(cell) :: cells(n)
real(8), allocatable :: w(:), q
real(8), pointer :: p(:)
real(8), volatile :: seen
real(16) :: wide(n)
real(8) :: m(n,n)
character(9) :: why
"""
CALLEES = """
pure recursive real(8) function again(k) result(r)
  integer, intent(in) :: k
  r = 1
  if (k > 1) r = again(k - 1)
end function
pure real(8) function corner(x)
  real(8), intent(in) :: x(2,2)
  corner = x(2,2)
end function
pure real(8) function roomy(k)
  integer, intent(in) :: k
  real(8) :: x(k)
  x(1) = k
  roomy = x(1)
end function
pure real(8) function fresh(k)
  integer, intent(in) :: k
  type(cell) :: own
  fresh = own%x + k
end function
pure real(8) function x_of(one)
  type(cell), intent(in) :: one
  x_of = one%x
end function
"""


@pytest.fixture
def plan(program):
    def make(body):
        case = program(body, real="a(n), b(n)", local=LOCAL, module=MODULE, contains=CALLEES)
        return Planner(Target()).plan(case.routine())

    return make


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("again(i)", "is recursive"),
        ("corner(m(1:2,1:2))", "not contiguous"),
        ("corner(2*m)", "needs a temporary"),
        ("roomy(i)", "sized at run time"),
        ("fresh(i)", "default value"),
        ("x_of(cells(i))", "cannot be passed"),
        ("cells(i)%u(1)", "in each element"),
        ("cells(i)%c(1 + mod(i, 3))", "two parts"),
        ("wide(i)", "cannot hold"),
        ("size(m, 1 + mod(i, 2))", "DIM must be a constant"),
        ("sum(m(:,i))", "whole array"),
        ("bessel_j0(b(i))", "no OpenCL form"),
    ],
)
def test_a_loop_says_why_it_has_no_kernel(plan, value, words):
    (obstacle,) = plan(f"do i = 1, n; a(i) = {value}; end do").kept_loops.values()
    assert (obstacle.code, words in obstacle.reason) == ("not-lowerable", True), obstacle.reason


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("allocate(w(n), stat=k, errmsg=why)", "this option"),
        ("allocate(q)", "only an array"),
        ("p(0:) => a", "only a whole array"),
        ("a(1) = seen", "VOLATILE"),
        ("call random_number(a(1))", "no OpenCL form"),
        ("9 continue\nif (n < 0) go to 9", "jumps backwards"),
    ],
)
def test_the_python_host_names_what_it_cannot_run(plan, statement, words):
    (step,) = [step for step in walk(plan(statement).body) if isinstance(step, Unlowered)]
    assert (step.obstacle.code, words in step.obstacle.reason) == ("not-lowerable", True)
