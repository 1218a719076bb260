subroutine smooth(nx, ny, u, v)
  implicit none
  integer, intent(in) :: nx, ny
  real(8), intent(in) :: u(nx, ny)
  real(8), intent(inout) :: v(nx, ny)
  real(8) :: flux(nx, ny)
  integer :: i, j

  do j = 1, ny
    do i = 1, nx - 1
      flux(i, j) = u(i + 1, j) - u(i, j)
    end do
  end do
  do j = 1, ny
    do i = 2, nx - 1
      v(i, j) = u(i, j) + 0.25d0*(flux(i, j) - flux(i - 1, j))
    end do
  end do
end subroutine smooth
