! Explicit heat conduction with a source, in a plate with insulated top and bottom edges.
module heat_jacobi
  implicit none
  private
  public :: run
  integer, parameter :: dp = kind(1.0d0)
contains
  subroutine run(nx, ny, nsteps, fourier, source, t)
    integer, intent(in) :: nx, ny, nsteps
    real(dp), intent(in) :: fourier, source(nx,ny)
    real(dp), intent(inout) :: t(0:nx+1,0:ny+1)
    real(dp), allocatable :: tnew(:,:)
    integer :: i, j, step
    allocate(tnew(nx,ny))
    do step = 1, nsteps
      t(:,0) = t(:,1)
      t(:,ny+1) = t(:,ny)
      do concurrent (j = 1:ny, i = 1:nx)
        tnew(i,j) = t(i,j) + fourier*(t(i-1,j) + t(i+1,j) + t(i,j-1) + t(i,j+1) - 4*t(i,j)) + source(i,j)
      end do
      t(1:nx,1:ny) = tnew
    end do
  end subroutine run
end module heat_jacobi
