! Prints the same figures on any number of ranks that divides 120.
program main
  use mpi
  use diffusion, only: advance, wp
  implicit none
  integer, parameter :: nx = 300, columns = 120, steps = 50
  real(wp), allocatable :: u(:,:), whole(:,:)
  integer :: ranks, rank, ny, i, j, error

  call mpi_init(error)
  call mpi_comm_size(mpi_comm_world, ranks, error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  if (mod(columns, ranks) /= 0) error stop 'the number of ranks must divide 120'
  ny = columns/ranks
  allocate(u(nx,0:ny+1), whole(nx,columns))
  u = reshape([((mod(i*(j + rank*ny), 17), i = 1, nx), j = 0, ny + 1)], shape(u))

  call advance(nx, ny, steps, modulo(rank - 1, ranks), modulo(rank + 1, ranks), u)

  call mpi_gather(u(:,1:ny), nx*ny, mpi_double_precision, whole, nx*ny, mpi_double_precision, 0, &
                  mpi_comm_world, error)
  if (rank == 0) print '(a,*(es24.16))', 'sum, and edges:', sum(whole), whole(7,[1, 60, 61, 120])
  call mpi_finalize(error)
end program main
