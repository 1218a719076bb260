module model
  implicit none
contains
  ! Diffuse heat over a plate whose edges are held fixed.
  subroutine step(nx, ny, nsteps, dt, u, total)
    integer, intent(in) :: nx, ny, nsteps
    real(8), intent(in) :: dt
    real(8), intent(inout) :: u(nx, ny)
    real(8), intent(out) :: total
    real(8) :: east(nx, ny), north(nx, ny)
    integer :: i, j, n

    do n = 1, nsteps
      east(:nx-1, :) = u(2:, :) - u(:nx-1, :)
      north(:, :ny-1) = u(:, 2:) - u(:, :ny-1)
      do j = 2, ny - 1
        do i = 2, nx - 1
          u(i, j) = u(i, j) + dt*(east(i, j) - east(i-1, j) + north(i, j) - north(i, j-1))
        end do
      end do
    end do
    total = sum(u)
  end subroutine step
end module model
