"""The recipe for GPUs, judged by launches and by results."""

import numpy as np
import pytest

import psytrans

CHAIN = """
subroutine run(n, m, a, c)
  integer :: n, m, i, j
  real(8) :: a(n, m), c(n, m), t(n, m)
  do j = 1, m; do i = 1, n; t(i, j) = 2*a(i, j); end do; end do
  do j = 1, m; do i = 1, n; c(i, j) = t({row}, j) + 1; end do; end do
end subroutine
"""
SIDE_BY_SIDE = """
subroutine run(n, m, a, c)
  integer :: n, m, i, j
  real(8) :: a(n, m), c(n, m), t(n, m)
  do j = 1, m
    do i = 1, n; t(i, j) = 2*a(i, j); end do
    do i = 1, n; c(i, j) = t(n + 1 - i, j) + 1; end do
  end do
end subroutine
"""
COLUMNS = """
subroutine run(n, m, a, c)
  integer :: n, m, i, k
  real(8) :: a(n, m), c(n, m)
  do i = 1, n; c(i, 1) = a(i, 1); end do
  do k = 2, m
    do i = 1, n; c(i, k) = c(i, k - 1) + a(i, k); end do
  end do
  do k = m - 1, 1, -1
    do i = 1, n; c(i, k) = c(i, k) + c(i, k + 1); end do
  end do
end subroutine
"""


@pytest.mark.parametrize(
    ("source", "launches", "expected"),
    [
        (CHAIN.format(row="i"), 1, lambda a: 2 * a + 1),
        (CHAIN.format(row="n + 1 - i"), 2, lambda a: 2 * a[::-1] + 1),
        (SIDE_BY_SIDE, 2, lambda a: 2 * a[::-1] + 1),
        (COLUMNS, 1, lambda a: a.cumsum(1)[:, ::-1].cumsum(1)[:, ::-1]),
    ],
    ids=["pointwise", "other points", "side by side", "columns"],
)
def test_nests_fuse_only_while_every_point_stays_independent(source, launches, expected):
    model = psytrans.load(psytrans.parse(source), device_kind="gpu")
    a, c = np.arange(35.0).reshape(7, 5), np.zeros((7, 5))
    model.run(7, 5, a, c)
    np.testing.assert_array_equal(c, expected(a))
    assert model.counts["launches"] == launches
