"""A small module for the tests of the tree."""

import pytest

import psytrans
from psytrans.psyir import Routine

TEXT = """\
module grid
  implicit none
  integer, parameter :: wp = kind(1d0)
  real(wp) :: scale = 2
contains
  subroutine work(n, a, b)
    integer, intent(in) :: n
    real(wp) :: a(0:n), b(:, :)
    integer :: i, j
    real :: t
    t = 1   ! one
    do j = 1, n
      do i = 1, n
        b(i, j) = scale*max(a(i), 0.5_wp)
      end do
    end do
    if (n > 1) call other(t, count=n)
    print *, t
  end subroutine work
  subroutine other(t, count)
    real :: t, scale
    integer :: count
    scale = t
  end subroutine other
end module grid
"""


@pytest.fixture
def text():
    return TEXT


@pytest.fixture
def tree():
    return psytrans.parse(TEXT)


@pytest.fixture
def work(tree):
    return tree.walk(Routine)[0]


@pytest.fixture
def other(tree):
    return tree.walk(Routine)[1]
