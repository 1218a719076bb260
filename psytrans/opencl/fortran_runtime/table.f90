! Which of the host's memory is on the device. No two copies in a table share an element.
module psytrans_table
  use psytrans_system
  use psytrans_device
  use psytrans_views
  use psytrans_pool
  use psytrans_pages
  use psytrans_copies
  use psytrans_parked
  implicit none
  private

  ! What a kernel does with an array: only its bounds, read, write, or write all of its part.
  integer, parameter, public :: inquires = 0, reads = 1, writes = 2, fills = 3

  ! An array of the loop that is being offloaded.
  type, public :: operand
    type(view) :: whole = view(), part = view()
    character(64) :: name = ''
    integer :: mode = inquires
    ! The offset is in elements.
    integer(long) :: buffer = 0, offset = 0
    type(memory_block) :: scratch = memory_block()
  end type

  type, public :: data_table
    type(command_queue) :: queue
    type(memory_pool) :: pool
    type(device_copy), allocatable :: copies(:)
    integer :: count = 0
    ! The memory from `psytrans_allocate`.
    type(span), allocatable :: kept(:)
    ! The arrays that kernels only read, when they were last on the device.
    type(span), allocatable :: inputs(:)
    ! The buffers of MPI receives that may not have finished.
    type(view), allocatable :: lent(:)
    ! Whether the arrays of this launch overlap in such a way that their copies cannot stay.
    logical :: has_overlaps = .false.
    ! Whether the arrays that now go to the device are to stay there.
    logical :: is_keeping = .false.
  contains
    procedure :: place, can_place, prefers_device, on_host, add_work_array, release, release_all
    procedure :: lend, reclaim, adopt, host_wrote
  end type

  ! A work array of this size is worth keeping off the host, whose pages would be fresh.
  integer(long), parameter :: large_work_bytes = 2_long**18
  integer, parameter :: most_inputs = 256

contains

  logical function touches(copy, part, reach)
    type(device_copy), intent(in) :: copy
    type(view), intent(in) :: part
    type(span), intent(in) :: reach
    touches = meet(copy%reach, reach)
    if (touches .and. copy%is_packed) touches = may_share_elements(copy%layout, part)
  end function

  ! OpenCL aligns a complex number to its whole size, and the host only to that of a part.
  logical function is_aligned(array)
    type(view), intent(in) :: array
    is_aligned = mod(array%first, array%element) == 0
  end function

  ! The copy in which a kernel can address an array, or 0.
  integer function holder(table, whole)
    type(data_table), intent(in) :: table
    type(view), intent(in) :: whole
    type(span) :: reach
    reach = hull(whole)
    do holder = table%count, 1, -1
      associate (copy => table%copies(holder))
        if (.not. covers(copy%reach, reach)) cycle
        if (copy%is_packed) then
          if (same_elements(copy%layout, whole)) return
        else if (is_dense(whole) .and. (is_aligned(whole) .or. .not. copy%is_shared)) then
          if (mod(reach%low - copy%reach%low, whole%element) == 0) return
        end if
      end associate
    end do
  end function

  ! Whether running a loop on the host would cost a wait, a transfer or fresh pages.
  logical function prefers_device(table, operands)
    class(data_table), intent(in) :: table
    type(operand), intent(in) :: operands(:)
    type(span) :: reach
    integer :: k, at
    prefers_device = .true.
    do k = 1, size(operands)
      if (operands(k)%mode == inquires) cycle
      reach = hull(operands(k)%part)
      do at = 1, table%count
        associate (copy => table%copies(at))
          if (.not. meet(copy%reach, reach)) cycle
          if (copy%dirty%high > 0) return
          if (copy%memory%buffer /= 0 .and. operands(k)%mode /= reads) return
          if (copy%is_work .and. copy%valid%high >= large_work_bytes) return
        end associate
      end do
    end do
    prefers_device = .false.
  end function

  logical function can_place(table, operands)
    class(data_table), intent(in) :: table
    type(operand), intent(in) :: operands(:)
    integer :: k
    can_place = .true.
    do k = 1, size(operands)
      if (operands(k)%mode == inquires .or. operands(k)%whole%element == 0) cycle
      if (holder(table, operands(k)%whole) == 0) can_place = exists(operands(k)%whole)
      if (.not. can_place) return
    end do
  end function

  ! Gives each array of a launch a buffer with its current values.
  subroutine place(table, operands, shares_memory)
    class(data_table), intent(inout) :: table
    type(operand), intent(inout) :: operands(:)
    logical, intent(in) :: shares_memory
    integer :: k, at, mode
    do k = 1, size(operands)
      if (operands(k)%mode == inquires .or. operands(k)%whole%element == 0) cycle
      if (holder(table, operands(k)%whole) == 0) call add_copy(table, operands, k, shares_memory)
    end do
    ! Reads come first, in case one array is read under one name and filled under another.
    do mode = reads, fills
      do k = 1, size(operands)
        if (operands(k)%mode /= mode .or. operands(k)%whole%element == 0) cycle
        at = holder(table, operands(k)%whole)
        if (at == 0) then
          table%has_overlaps = .true.
          at = new_copy(table, operands(k)%whole, shares_memory=.false.)
        end if
        call bring(table%copies(at), table%queue, table%pool, operands(k))
      end do
    end do
  end subroutine

  ! Replaces the copies that an array overlaps by one that holds it and, if it can, them too.
  subroutine add_copy(table, operands, k, shares_memory)
    type(data_table), intent(inout) :: table
    type(operand), intent(in) :: operands(:)
    integer, intent(in) :: k
    logical, intent(in) :: shares_memory
    type(view) :: layout
    type(span) :: reach
    integer :: at
    layout = operands(k)%whole
    if (is_dense(layout)) then
      reach = hull(layout)
      do at = 1, table%count
        if (.not. table%copies(at)%is_packed) call widen(table%copies(at)%reach)
      end do
      do at = 1, size(table%kept)
        call widen(table%kept(at))
      end do
      layout = view(1, reach%low, layout%element)
      layout%extent(1) = (reach%high - reach%low)/layout%element
      layout%stride(1) = layout%element
    end if
    call table%release(layout)
    at = new_copy(table, layout, shares_memory)
  contains
    subroutine widen(other)
      type(span), intent(in) :: other
      if (.not. meet(reach, other)) return
      if (any(mod([other%low, other%high] - reach%low, layout%element) /= 0)) return
      reach = joined_with(reach, other)
    end subroutine
  end subroutine

  integer function new_copy(table, layout, shares_memory) result(at)
    type(data_table), intent(inout) :: table
    type(view), intent(in) :: layout
    logical, intent(in) :: shares_memory
    type(device_copy) :: blank
    call append(table%copies, table%count, blank)
    at = table%count
    associate (copy => table%copies(at))
      copy%layout = layout
      copy%reach = hull(layout)
      copy%is_packed = .not. is_dense(layout)
      copy%is_shared = shares_memory .and. is_aligned(layout) .and. .not. copy%is_packed
      if (.not. (shares_memory .or. copy%is_packed)) then
        copy%is_kept = any(table%kept%low == copy%reach%low .and. &
                           table%kept%high == copy%reach%high)
        copy%has_twin = copy%is_kept .or. .not. any(covers(table%inputs, copy%reach))
        if (table%is_keeping) copy%is_resident = has_own_pages(copy%reach)
        if (copy%is_resident) copy%has_twin = .false.
      end if
    end associate
  end function

  ! Takes back any parked copy of some elements.
  subroutine adopt(table, part)
    class(data_table), intent(inout) :: table
    type(view), intent(in) :: part
    type(device_copy) :: copy
    do while (unparked(hull(part), copy))
      if (copy%access == prot_read_write) then
        call table%pool%give_back(table%queue, copy%memory)
      else
        call append(table%copies, table%count, copy)
      end if
    end do
  end subroutine

  subroutine bring(copy, queue, pool, array)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    type(memory_pool), intent(inout) :: pool
    type(operand), intent(inout) :: array
    type(span) :: wanted
    logical :: is_filled
    if (copy%memory%buffer == 0) call give_buffer(copy, queue, pool, array%name)
    array%buffer = copy%memory%buffer
    wanted = hull(array%part)
    if (wanted%high == 0) then
      array%offset = merge(0_long, array%whole%first - copy%reach%low, copy%is_packed)
      array%offset = array%offset/array%whole%element
      return
    else if (copy%is_packed) then
      wanted = span(0, bytes_in(copy%layout))
      is_filled = bytes_in(array%part) == wanted%high
    else
      array%offset = (array%whole%first - copy%reach%low)/array%whole%element
      wanted = span(wanted%low - copy%reach%low, wanted%high - copy%reach%low)
      is_filled = is_dense(array%part)
    end if
    if (copy%is_resident) then
      is_filled = is_filled .and. wanted%high - wanted%low == bytes_in(copy%layout)
      wanted = span(0, bytes_in(copy%layout))
    end if
    is_filled = is_filled .and. array%mode == fills
    call use_on_device(copy, queue, wanted, array%mode /= reads, is_filled)
  end subroutine

  subroutine give_buffer(copy, queue, pool, name)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    type(memory_pool), intent(inout) :: pool
    character(*), intent(in) :: name
    integer(c_int) :: status
    integer(long) :: bytes
    copy%name = name
    bytes = bytes_in(copy%layout)
    if (copy%is_shared) then
      copy%memory%buffer = cl_buffer(device%context, cl_mem_read_write + cl_mem_use_host_ptr, &
                                     bytes, copy%reach%low, status)
      if (status /= 0) call queue%check(status, 'sharing '//trim(name))
      copy%valid = span(0, bytes)
      return
    end if
    copy%memory = pool%take(queue, bytes)
    if (copy%is_work) then
      copy%filled = copy%valid
      copy%dirty = copy%valid
    end if
  end subroutine

  ! Notes an array whose values are undefined, so that they need never be on the host.
  subroutine add_work_array(table, whole)
    class(data_table), intent(inout) :: table
    type(view), intent(in) :: whole
    integer :: at
    if (whole%element == 0) return
    call table%release(whole, discards=.true.)
    at = new_copy(table, whole, shares_memory=.false.)
    table%copies(at)%is_work = .true.
    table%copies(at)%has_twin = .true.
    table%copies(at)%is_resident = .false.
    table%copies(at)%valid = span(0, bytes_in(whole))
  end subroutine

  ! Makes some elements current for the host's next statement.
  subroutine on_host(table, part, is_written)
    class(data_table), intent(inout) :: table
    type(view), intent(in) :: part
    logical, intent(in) :: is_written
    type(span) :: reach
    integer :: at
    call table%adopt(part)
    reach = hull(part)
    do at = table%count, 1, -1
      if (.not. touches(table%copies(at), part, reach)) cycle
      if (table%copies(at)%is_shared) then
        if (is_written .or. table%copies(at)%dirty%high > 0) call drop(table, at, .false.)
      else if (.not. use_on_host(table%copies(at), table%queue, part, is_written)) then
        call drop(table, at, .false.)
      end if
    end do
  end subroutine

  ! The host has already changed some elements of an array, whose other elements may be stale.
  subroutine host_wrote(table, part)
    class(data_table), intent(inout) :: table
    type(view), intent(in) :: part
    integer :: at
    do at = 1, table%count
      associate (copy => table%copies(at))
        if (.not. copy%is_resident .or. .not. meet(copy%reach, hull(part))) cycle
        call send_rows(copy, table%queue, rows_of(part))
      end associate
    end do
  end subroutine

  ! Takes an array off the device. If it `discards`, the array's values are no longer needed.
  subroutine release(table, part, discards)
    class(data_table), intent(inout) :: table
    type(view), intent(in) :: part
    logical, intent(in), optional :: discards
    type(span) :: reach
    logical :: is_dead
    integer :: at
    call table%adopt(part)
    reach = hull(part)
    do at = table%count, 1, -1
      if (.not. touches(table%copies(at), part, reach)) cycle
      is_dead = .false.
      if (present(discards)) is_dead = discards .and. covers(reach, table%copies(at)%reach)
      call drop(table, at, is_dead)
    end do
  end subroutine

  ! Hands the host's memory over to code that knows nothing of the device.
  subroutine release_all(table, work_arrays_too)
    class(data_table), intent(inout) :: table
    logical, intent(in) :: work_arrays_too
    integer :: at
    ! One wait then serves them all.
    do at = 1, table%count
      if (table%copies(at)%is_shared) call unshare(table%copies(at), table%queue)
    end do
    do at = table%count, 1, -1
      associate (copy => table%copies(at))
        if (copy%is_resident .and. copy%valid%high > 0) then
          call park(copy, table%queue)
          call remove(table, at)
        else if (copy%is_kept .and. .not. work_arrays_too) then
          if (.not. seal(copy, table%queue)) call drop(table, at, .false.)
        else if (work_arrays_too .or. .not. copy%is_work) then
          call drop(table, at, .false.)
        end if
      end associate
    end do
    call finish_parking()
  end subroutine

  ! Mapping is what makes OpenCL promise that the host's memory is current.
  subroutine unshare(copy, queue)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    integer(long) :: mapped
    integer(c_int) :: status
    if (copy%dirty%high == 0) return
    mapped = cl_map(queue%handle, copy%memory%buffer, cl_false, cl_map_read, copy%dirty%low, &
                    copy%dirty%high - copy%dirty%low, 0_c_int, 0_long, 0_long, status)
    call queue%check(status, 'mapping an array')
    call queue%check(cl_unmap(queue%handle, copy%memory%buffer, mapped, 0_c_int, 0_long, 0_long), &
                     'unmapping an array')
    queue%unfinished = queue%unfinished + 2
    copy%dirty = span()
  end subroutine

  subroutine drop(table, at, is_dead)
    type(data_table), intent(inout) :: table
    integer, intent(in) :: at
    logical, intent(in) :: is_dead
    associate (copy => table%copies(at), queue => table%queue)
      if (.not. copy%is_shared) then
        call protect(copy, queue, prot_read_write)
        if (.not. is_dead) call download(copy, queue, is_last=.true.)
        if (copy%memory%buffer /= 0) call note_use(table, copy%reach, copy%was_written)
        call table%pool%give_back(queue, copy%memory)
      else if (copy%memory%buffer /= 0) then
        if (.not. is_dead) call unshare(copy, queue)
        call queue%finish()
        call queue%check(cl_release_buffer(copy%memory%buffer), 'freeing a buffer')
      end if
    end associate
    call remove(table, at)
  end subroutine

  subroutine remove(table, at)
    type(data_table), intent(inout) :: table
    integer, intent(in) :: at
    if (at < table%count) table%copies(at) = table%copies(table%count)
    table%count = table%count - 1
  end subroutine

  subroutine note_use(table, reach, was_written)
    type(data_table), intent(inout) :: table
    type(span), intent(in) :: reach
    logical, intent(in) :: was_written
    table%inputs = pack(table%inputs, .not. meet(table%inputs, reach))
    if (was_written) return
    table%inputs = [reach, table%inputs(:min(size(table%inputs), most_inputs))]
  end subroutine

  ! Readies elements that MPI may read or write at any time until a wait.
  subroutine lend(table, part, is_written)
    class(data_table), intent(inout) :: table
    type(view), intent(in) :: part
    logical, intent(in) :: is_written
    type(span) :: reach
    integer :: at
    call table%adopt(part)
    reach = hull(part)
    do at = table%count, 1, -1
      associate (copy => table%copies(at))
        if (.not. touches(copy, part, reach)) cycle
        if (copy%is_shared .or. copy%is_resident .or. copy%memory%buffer == 0) then
          call drop(table, at, .false.)
          cycle
        end if
        ! Without a twin, a download could undo what arrives.
        if (copy%filled%high > 0) call download(copy, table%queue, is_last=.false.)
        copy%is_work = .false.
        copy%is_kept = .false.
      end associate
    end do
    call table%on_host(part, is_written)
    if (.not. is_written) return
    do at = 1, size(table%lent)
      if (same_elements(table%lent(at), part)) return
    end do
    table%lent = [table%lent, part]
  end subroutine

  ! After a wait, any buffer that was lent may hold new values.
  subroutine reclaim(table)
    class(data_table), intent(inout) :: table
    integer :: at
    do at = 1, size(table%lent)
      call table%on_host(table%lent(at), is_written=.true.)
    end do
  end subroutine
end module psytrans_table
