! Diffusion on a doubly periodic grid, whose columns are shared out among MPI ranks.
module diffusion
  use mpi
  implicit none
  private
  public :: advance, wp
  integer, parameter :: wp = kind(1.0d0)
contains
  ! Columns 0 and ny + 1 are copies of the neighbours' edges.
  subroutine advance(nx, ny, steps, west, east, u)
    integer, intent(in) :: nx, ny, steps, west, east
    real(wp), intent(inout) :: u(nx,0:ny+1)
    real(wp) :: change(nx,ny)
    integer :: i, j, step, requests(4), error
    integer, parameter :: world = mpi_comm_world

    do step = 1, steps
      call mpi_irecv(u(1,0), nx, mpi_double_precision, west, 0, world, requests(1), error)
      call mpi_irecv(u(1,ny+1), nx, mpi_double_precision, east, 1, world, requests(2), error)
      call mpi_isend(u(1,ny), nx, mpi_double_precision, east, 0, world, requests(3), error)
      call mpi_isend(u(1,1), nx, mpi_double_precision, west, 1, world, requests(4), error)

      ! This direction needs no halo, so it runs while the messages travel.
      do j = 1, ny
        do i = 1, nx
          change(i,j) = u(modulo(i - 2, nx) + 1,j) + u(modulo(i, nx) + 1,j) - 4*u(i,j)
        end do
      end do

      call mpi_waitall(4, requests, mpi_statuses_ignore, error)
      change = change + u(:,0:ny-1) + u(:,2:ny+1)
      u(:,1:ny) = u(:,1:ny) + 0.2_wp*change
    end do
  end subroutine advance
end module diffusion
