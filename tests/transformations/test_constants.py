"""A constant takes the place of a variable only where the compiler will accept it."""

import pytest

from psytrans.psyir import Assignment, Call, IfBlock, Reference
from psytrans.transformations import InlineTrans, LoopUnrollTrans, PropagateSizeTrans

LOCAL = """real(8), parameter :: weights(3) = [1, 2, 4]
integer(1) :: tiny
character(4) :: text
real(8) :: three(3), square(2, 2)"""
TAKES_THREE = "subroutine g(v)\nreal(8) :: v(3)\nv(1) = 0\nend subroutine\n"

#: For a value of `k`, statements that are right only for others.
REJECTED = {
    0: [
        "s = 1d0/k",
        "s = log(real(k))",
        "s = weights(k)",
        "s = weights(k + 4)",
        "s = sum(weights(k:2))",
        "s = mod(n, k)",
        "s = size(weights)/k",
        "s = 1/(size(three) - 3 - k)",
        "s = sum(1/[1, k])",
        "a(1:k) = weights",
        "s = sum(three(1:k)*weights)",
        "s = dot_product(three(1:k), weights)",
        "where (weights > 1) three(1:k) = 0",
        "a(1:n:k) = 0",
        "do j = 1, n, k; s = s + 1; end do",
        "s = size(square, k)",
        "text = text(k:2)",
        "text = repeat('a', k - 1)",
        "call g(three(1:k))",
        "call g(three(k + 3))",
    ],
    1000: [
        "tiny = k",
        "tiny = int(k, 1)",
        "do tiny = 1, k; s = s + 1; end do",
        "s = ishft(n, k)",
        "s = k*k*k*k",
        "s = 1e37*k",
        "square = reshape(weights, [k, 2])",
    ],
}
ACCEPTED = """s = s + mod(n, k) + n/k + 2.5*k + weights(k) + size(square, k) + max(k, 1)**2
three(1:k + 1) = weights
square = reshape(a(1:4), [k, k]) + spread(a(1:k), k, k)
do j = 1, n, k; s = s + sum(square, square > k); end do"""


def never_run(k):
    return f"if (k /= {k}) then\n" + "\n".join(REJECTED[k]) + "\nend if"


def names(node, name):
    return any(reference.name == name for reference in node.walk(Reference))


@pytest.mark.parametrize("k", REJECTED)
def test_a_size_stays_a_variable_where_its_value_would_not_compile(program, k):
    body = f"k = {k}\na(1) = k\n{never_run(k)}"
    case = program(body, real="a(n), s", local=LOCAL, contains=TAKES_THREE)
    PropagateSizeTrans().apply(case.routine().walk(Assignment)[0])
    assert not names(case.routine().walk(Assignment)[1], "k")
    assert all(names(node, "k") for node in case.routine().walk(IfBlock)[0].if_body)
    case.assert_runs_like_original()


def test_a_constant_goes_wherever_it_is_in_range(program):
    case = program(f"k = 2\n{ACCEPTED}", real="a(n), s", local=LOCAL)
    PropagateSizeTrans().apply(case.routine().walk(Assignment)[0])
    assert not names(case.routine(), "k")
    case.assert_runs_like_original()


def test_constant_arguments_and_results_are_inlined_through_variables(program):
    routines = """
    subroutine narrow(x, y)
      real(8) :: x; real :: y
      if (x < 1d30) y = x
    end subroutine
    integer function same(k)
      integer :: k
      same = k
    end function"""
    body = "y = 1\ncall narrow(1d300, y)\ns = y\nif (same(0) /= 0) s = 4/same(0)"
    case = program(body, real="s", local="real :: y", contains=routines)
    for call in case.routine().walk(Call):
        InlineTrans().apply(call)
    case.assert_runs_like_original()


def test_an_unrolled_subscript_passes_no_fewer_elements_than_are_declared(program):
    body = "do i = 1, 3\nif (i == 1) call g(three(i))\nend do\ns = three(1)"
    case = program(body, real="s", local=LOCAL, contains=TAKES_THREE)
    LoopUnrollTrans().apply(case.routine().loops()[0])
    case.assert_runs_like_original()
