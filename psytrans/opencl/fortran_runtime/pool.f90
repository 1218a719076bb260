! Device memory. Fresh pages are slow, so blocks that are given back are used again.
module psytrans_pool
  use psytrans_system
  use psytrans_device
  implicit none
  private
  public :: host_memory

  type, public :: memory_block
    integer(long) :: buffer = 0, bytes = 0
    ! Host memory of the same size, or 0. See `psytrans_copies`.
    integer(long) :: twin = 0
  end type

  type, public :: memory_pool
    ! The oldest comes first.
    type(memory_block), allocatable :: spare(:)
    integer :: count = 0
    integer(long) :: spare_bytes = 0, used_bytes = 0, peak_bytes = 0
  contains
    procedure :: take, give_back
  end type

  integer(long), parameter :: least_bytes = 256, slack_bytes = 2_long**24
  integer, parameter :: most_spare = 1024

contains

  type(memory_block) function take(pool, queue, wanted) result(taken)
    class(memory_pool), intent(inout) :: pool
    type(command_queue), intent(in) :: queue
    integer(long), intent(in) :: wanted
    integer(long) :: bytes
    integer :: at, best
    bytes = max(wanted, least_bytes)
    best = 0
    ! The newest is the likeliest to be in the cache.
    do at = pool%count, 1, -1
      if (pool%spare(at)%bytes < bytes .or. pool%spare(at)%bytes > 2*bytes) cycle
      if (best == 0) best = at
      if (pool%spare(at)%bytes < pool%spare(best)%bytes) best = at
    end do
    if (best > 0) then
      taken = removed(pool, best)
    else
      taken = new_block(pool, queue, bytes)
    end if
    pool%used_bytes = pool%used_bytes + taken%bytes
    pool%peak_bytes = max(pool%peak_bytes, pool%used_bytes)
  end function

  type(memory_block) function new_block(pool, queue, bytes) result(made)
    type(memory_pool), intent(inout) :: pool
    type(command_queue), intent(in) :: queue
    integer(long), intent(in) :: bytes
    integer(long) :: needed, limit
    integer(c_int) :: status
    needed = pool%used_bytes + bytes
    if (bytes > device%largest_buffer .or. needed > device%memory) then
      call queue%fail('the memory of the device is exhausted: '//trim(decimal(bytes))// &
        ' bytes are needed beside '//trim(decimal(pool%used_bytes))//' in use; it has '// &
        trim(decimal(device%memory))//', and takes at most '// &
        trim(decimal(device%largest_buffer))//' in one array')
    end if
    limit = min(2*max(pool%peak_bytes, needed) + slack_bytes, device%memory/4*3)
    do while (pool%count > 0 .and. needed + pool%spare_bytes > limit)
      call free_oldest(pool, queue)
    end do
    made%buffer = cl_buffer(device%context, cl_mem_read_write, bytes, 0_long, status)
    made%bytes = bytes
    call queue%check(status, 'allocating device memory')
  end function

  ! Kernels that use the block may still be queued; any that uses it next comes after them.
  subroutine give_back(pool, queue, given)
    class(memory_pool), intent(inout) :: pool
    type(command_queue), intent(in) :: queue
    type(memory_block), intent(inout) :: given
    if (given%buffer == 0) return
    if (.not. allocated(pool%spare)) allocate (pool%spare(most_spare))
    if (pool%count == most_spare) call free_oldest(pool, queue)
    pool%count = pool%count + 1
    pool%spare(pool%count) = given
    pool%spare_bytes = pool%spare_bytes + given%bytes
    pool%used_bytes = pool%used_bytes - given%bytes
    given = memory_block()
  end subroutine

  type(memory_block) function removed(pool, at)
    type(memory_pool), intent(inout) :: pool
    integer, intent(in) :: at
    removed = pool%spare(at)
    pool%spare(at:pool%count - 1) = pool%spare(at + 1:pool%count)
    pool%count = pool%count - 1
    pool%spare_bytes = pool%spare_bytes - removed%bytes
  end function

  subroutine free_oldest(pool, queue)
    type(memory_pool), intent(inout) :: pool
    type(command_queue), intent(in) :: queue
    type(memory_block) :: oldest
    oldest = removed(pool, 1)
    call queue%check(cl_release_buffer(oldest%buffer), 'freeing device memory')
    call free_bytes(oldest%twin)
  end subroutine

  ! Memory that starts at a page, for `free_bytes`.
  integer(long) function host_memory(queue, bytes) result(address)
    type(command_queue), intent(in) :: queue
    integer(long), intent(in) :: bytes
    if (c_allocate(address, int(c_page_size(), long), bytes) /= 0) then
      call queue%fail('the memory of the host is exhausted: '//trim(decimal(bytes))// &
                      ' bytes are needed')
    end if
  end function
end module psytrans_pool
