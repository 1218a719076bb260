! One rank, or with -DWITH_MPI a column of them, each with a band of the grid's rows.
module ranks_mod
#ifdef WITH_MPI
  use mpi_f08
#endif
  use kind_params_mod, only: go_wp
  implicit none
  private
  public :: start_ranks, stop_ranks, shift_row, total
  integer, public, protected :: rank = 0, ranks = 1

contains

  subroutine start_ranks()
#ifdef WITH_MPI
    call mpi_init()
    call mpi_comm_rank(mpi_comm_world, rank)
    call mpi_comm_size(mpi_comm_world, ranks)
#endif
  end subroutine start_ranks

  subroutine stop_ranks()
#ifdef WITH_MPI
    call mpi_finalize()
#endif
  end subroutine stop_ranks

  ! Send a row to the rank that is `step` on, and take the one that comes from the other side.
  subroutine shift_row(sent, received, step)
    real(go_wp), intent(in) :: sent(:)
    real(go_wp), intent(inout) :: received(:)
    integer, intent(in) :: step
#ifdef WITH_MPI
    call mpi_sendrecv(sent, size(sent), mpi_double_precision, neighbour(step), 0, &
                      received, size(received), mpi_double_precision, neighbour(-step), 0, &
                      mpi_comm_world, mpi_status_ignore)
  contains
    integer function neighbour(offset)
      integer, intent(in) :: offset
      neighbour = rank + offset
      if (neighbour < 0 .or. neighbour >= ranks) neighbour = mpi_proc_null
    end function neighbour
#endif
  end subroutine shift_row

  real(go_wp) function total(part)
    real(go_wp), intent(in) :: part
    total = part
#ifdef WITH_MPI
    call mpi_allreduce(part, total, 1, mpi_double_precision, mpi_sum, mpi_comm_world)
#endif
  end function total
end module ranks_mod
