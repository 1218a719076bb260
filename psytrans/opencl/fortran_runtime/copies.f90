! One array's copy in separate device memory, and the transfers that keep it current.
!
! While a kernel changes some elements of an array, another thread or an MPI receive may change
! others on the host. So a twin of the copy holds what was last transferred, and a download stores
! only the elements that differ from the twin. An array that is expected only to be read has none.
module psytrans_copies
  use psytrans_system
  use psytrans_profile
  use psytrans_device
  use psytrans_views
  use psytrans_pool
  use psytrans_changes
  use psytrans_pages
  implicit none
  private
  public :: use_on_device, use_on_host, download, protect, seal, send_patches, send_rows, &
            move_rows, append

  ! After so many small transfers between two kernels, one large one is cheaper.
  integer, parameter :: most_patches = 32
  integer(long), parameter :: staging_bytes = 2_long**22

  type, public :: device_copy
    type(view) :: layout
    type(span) :: reach
    character(64) :: name = ''
    type(memory_block) :: memory
    ! Whether its buffer is the host's own memory, and whether it packs an array that has gaps.
    logical :: is_shared = .false., is_packed = .false.
    ! Whether it is a local array, which no other code can see.
    logical :: is_work = .false.
    ! Whether it came from `psytrans_allocate`, and what the host may do with it now.
    logical :: is_kept = .false.
    integer(c_int) :: access = prot_read_write
    logical :: was_sealed = .false.
    ! Whether its twin is kept up to date, and whether any kernel has been able to change it.
    logical :: has_twin = .true., was_written = .false.
    logical :: is_leaving = .false.
    ! Whether it may be parked. It is then all on the device, and needs no twin, as nothing else
    ! writes any of it meanwhile. Its margins are the other bytes in its pages.
    logical :: is_resident = .false.
    integer(c_int8_t), allocatable :: margins(:)
    ! As offsets in the buffer: what it holds, what kernels may have changed, and what they
    ! wrote in full with nothing uploaded first, so that the twin says nothing there.
    type(span) :: valid, dirty, filled
    ! What the host has changed since the last kernel, and how often it has fetched a part.
    type(rows), allocatable :: patches(:)
    integer :: patch_count = 0, fetch_count = 0
  end type

contains

  subroutine append(copies, count, copy)
    type(device_copy), allocatable, intent(inout) :: copies(:)
    integer, intent(inout) :: count
    type(device_copy), intent(in) :: copy
    type(device_copy), allocatable :: larger(:)
    if (.not. allocated(copies)) allocate (copies(0))
    if (count == size(copies)) then
      allocate (larger(2*count + 8))
      larger(:count) = copies
      call move_alloc(larger, copies)
    end if
    count = count + 1
    copies(count) = copy
  end subroutine

  ! Makes a span of the buffer current for a kernel.
  subroutine use_on_device(copy, queue, wanted, writes, fills)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    type(span), intent(in) :: wanted
    logical, intent(in) :: writes, fills
    type(span) :: grown
    call send_patches(copy, queue)
    if (writes .and. .not. (copy%has_twin .or. copy%is_resident)) call make_twin(copy, queue)
    copy%was_written = copy%was_written .or. writes
    if (.not. covers(copy%valid, wanted)) then
      grown = joined_with(copy%valid, wanted)
      if (fills .and. adjoins(copy%valid, wanted) .and. adjoins(copy%filled, wanted)) then
        copy%filled = joined_with(copy%filled, wanted)
      else if (copy%valid%high == 0) then
        call upload(copy, queue, wanted)
      else
        call upload(copy, queue, span(grown%low, copy%valid%low))
        call upload(copy, queue, span(copy%valid%high, grown%high))
      end if
      copy%valid = grown
    end if
    if (writes) copy%dirty = joined_with(copy%dirty, wanted)
    if (copy%is_resident) copy%filled = copy%dirty
  end subroutine

  ! The host's memory may have changed since the upload, so the twin comes from the device.
  subroutine make_twin(copy, queue)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    integer(long) :: started, bytes
    started = clock()
    copy%has_twin = .true.
    bytes = copy%valid%high - copy%valid%low
    if (bytes == 0) return
    call prepare(copy, queue)
    call move_rows(copy, queue, rows(copy%valid%low, bytes), copy%memory%twin + copy%valid%low, &
                   is_upload=.false.)
    call record('download', copy%name, started, bytes)
  end subroutine

  subroutine send_patches(copy, queue)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    integer :: at
    do at = 1, copy%patch_count
      call send_rows(copy, queue, copy%patches(at))
    end do
    copy%patch_count = 0
    copy%fetch_count = 0
  end subroutine

  ! Protects a kept array from code that knows nothing of the device. False means that such code,
  ! an MPI receive for one, has already changed it since it was uploaded.
  logical function seal(copy, queue) result(is_sealed)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    call send_patches(copy, queue)
    is_sealed = copy%was_sealed
    if (.not. is_sealed .and. copy%filled%high == 0) then
      is_sealed = is_unchanged(copy%valid%low, copy%valid%high)
    else if (.not. is_sealed) then
      is_sealed = is_unchanged(copy%valid%low, copy%filled%low)
      if (is_sealed) is_sealed = is_unchanged(copy%filled%high, copy%valid%high)
    end if
    if (is_sealed) call protect(copy, queue, merge(prot_none, prot_read, copy%dirty%high > 0))
    copy%was_sealed = is_sealed
  contains
    logical function is_unchanged(low, high)
      integer(long), intent(in) :: low, high
      is_unchanged = high <= low
      if (is_unchanged) return
      is_unchanged = same_bytes(copy%reach%low + low, copy%memory%twin + low, high - low)
    end function
  end function

  ! Makes some elements current on the host. False means that the copy is not worth keeping.
  logical function use_on_host(copy, queue, part, writes) result(is_handled)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    type(view), intent(in) :: part
    logical, intent(in) :: writes
    type(span) :: wanted
    type(rows) :: patch
    logical :: is_patch
    wanted = hull(part)
    wanted = span(wanted%low - copy%reach%low, wanted%high - copy%reach%low)
    if (copy%is_packed) wanted = copy%valid
    patch = rows_of(part)
    is_patch = patch%width > 0 .and. covers(copy%valid, wanted) .and. .not. copy%is_packed .and. &
               2*bytes_in(part) <= copy%valid%high - copy%valid%low .and. &
               max(copy%patch_count, copy%fetch_count) < most_patches
    is_handled = is_patch .or. .not. (writes .and. meet(copy%valid, wanted))
    if (.not. is_handled) return
    call protect(copy, queue, prot_read_write)
    if (meet(copy%dirty, wanted)) then
      if (is_patch) then
        call fetch_rows(copy, queue, patch)
      else
        call download(copy, queue, is_last=.false.)
      end if
    end if
    if (.not. (writes .and. is_patch)) return
    if (.not. allocated(copy%patches)) allocate (copy%patches(most_patches))
    copy%patch_count = copy%patch_count + 1
    copy%patches(copy%patch_count) = patch
  end function

  pure logical function adjoins(held, wanted)
    type(span), intent(in) :: held, wanted
    adjoins = held%high == 0 .or. max(held%low, wanted%low) <= min(held%high, wanted%high)
  end function

  subroutine protect(copy, queue, access)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(in) :: queue
    integer(c_int), intent(in) :: access
    type(span) :: pages
    if (copy%access == access) return
    pages = pages_of(copy%reach)
    if (c_protect(pages%low, pages%high - pages%low, access) /= 0) then
      call queue%fail('the memory of '//trim(copy%name)//' could not be protected')
    end if
    copy%access = access
  end subroutine

  subroutine prepare(copy, queue)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(in) :: queue
    call protect(copy, queue, prot_read_write)
    if (.not. copy%has_twin .or. copy%memory%twin /= 0) return
    copy%memory%twin = host_memory(queue, copy%memory%bytes)
  end subroutine

  subroutine upload(copy, queue, part)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    type(span), intent(in) :: part
    integer(long) :: started, bytes, index(max_rank), address, offset
    bytes = part%high - part%low
    if (bytes <= 0) return
    if (.not. copy%is_packed) then
      call send_rows(copy, queue, rows(copy%reach%low + part%low, bytes))
      return
    end if
    started = clock()
    call prepare(copy, queue)
    index = 0
    address = copy%layout%first
    do offset = 0, bytes - 1, copy%layout%element
      call copy_bytes(copy%memory%twin + offset, address, copy%layout%element)
      call next_index(copy%layout, index, address)
    end do
    call move_rows(copy, queue, rows(0, bytes), copy%memory%twin, is_upload=.true.)
    call record('upload', copy%name, started, bytes)
  end subroutine

  subroutine send_rows(copy, queue, part)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    type(rows), intent(in) :: part
    type(rows) :: within
    integer(long) :: started, row
    started = clock()
    call prepare(copy, queue)
    within = part
    within%first = part%first - copy%reach%low
    if (copy%has_twin) then
      do row = 0, product(part%count) - 1
        call copy_bytes(copy%memory%twin + row_address(within, row), row_address(part, row), &
                        part%width)
      end do
    end if
    call move_rows(copy, queue, within, merge(copy%memory%twin, copy%reach%low, copy%has_twin), &
                   is_upload=.true.)
    call record('upload', copy%name, started, part%width*product(part%count))
  end subroutine

  ! One transfer. `host` is laid out like the buffer for an upload, and has no gaps for a download.
  subroutine move_rows(copy, queue, part, host, is_upload)
    type(device_copy), intent(in) :: copy
    type(command_queue), intent(inout) :: queue
    type(rows), intent(in) :: part
    integer(long), intent(in) :: host
    logical, intent(in) :: is_upload
    integer(long) :: origin(3), region(3), buffer
    integer(c_int) :: status
    buffer = copy%memory%buffer
    if (part%count(1) == 1 .and. is_upload) then
      status = cl_write(queue%handle, buffer, cl_true, part%first, part%width, host + part%first, &
                        0_c_int, 0_long, 0_long)
    else if (part%count(1) == 1) then
      status = cl_read(queue%handle, buffer, cl_true, part%first, part%width, host, 0_c_int, &
                       0_long, 0_long)
    else
      origin = [mod(part%first, part%pitch(1)), part%first/part%pitch(1), 0_long]
      region = [part%width, part%count]
      if (is_upload) then
        status = cl_write_rows(queue%handle, buffer, cl_true, origin, origin, region, &
          part%pitch(1), part%pitch(2), part%pitch(1), part%pitch(2), host, 0_c_int, 0_long, 0_long)
      else
        status = cl_read_rows(queue%handle, buffer, cl_true, origin, [0_long, 0_long, 0_long], &
          region, part%pitch(1), part%pitch(2), 0_long, 0_long, host, 0_c_int, 0_long, 0_long)
      end if
    end if
    if (status /= 0) call queue%check(status, 'copying '//trim(copy%name))
    queue%unfinished = 0
  end subroutine

  ! Brings back all that kernels may have changed. After the last time, the twin is of no use.
  subroutine download(copy, queue, is_last)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    logical, intent(in) :: is_last
    integer(long) :: started, bytes
    if (copy%dirty%high == 0) return
    copy%is_leaving = is_last
    bytes = copy%filled%high - copy%filled%low
    if (copy%is_packed) then
      call fetch_packed(copy, queue)
    else if (is_last .and. bytes > 0 .and. copy%patch_count == 0) then
      started = clock()
      call move_rows(copy, queue, rows(copy%filled%low, bytes), copy%reach%low + copy%filled%low, &
                     is_upload=.false.)
      call record('download', copy%name, started, bytes)
      call fetch_span(copy%dirty%low, copy%filled%low)
      call fetch_span(copy%filled%high, copy%dirty%high)
    else
      call fetch_span(copy%dirty%low, copy%dirty%high)
    end if
    copy%dirty = span()
    copy%filled = span()
  contains
    subroutine fetch_span(first, high)
      integer(long), intent(in) :: first, high
      integer(long) :: low
      do low = first, high - 1, staging_bytes
        call fetch_rows(copy, queue, rows(copy%reach%low + low, min(staging_bytes, high - low)))
      end do
    end subroutine
  end subroutine

  subroutine fetch_packed(copy, queue)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    integer(long) :: started, staged, index(max_rank), address, offset
    started = clock()
    call prepare(copy, queue)
    staged = host_memory(queue, copy%valid%high)
    call move_rows(copy, queue, rows(0, copy%valid%high), staged, is_upload=.false.)
    index = 0
    address = copy%layout%first
    do offset = 0, copy%valid%high - 1, copy%layout%element
      call store(copy, address, offset, staged + offset, copy%layout%element)
      call next_index(copy%layout, index, address)
    end do
    call free_bytes(staged)
    call record('download', copy%name, started, copy%valid%high)
  end subroutine

  subroutine fetch_rows(copy, queue, part)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    type(rows), intent(in) :: part
    type(rows) :: within
    integer(long) :: started, staged, saved, row, bytes
    logical :: overwrites_patches
    started = clock()
    call prepare(copy, queue)
    within = part
    within%first = part%first - copy%reach%low
    bytes = part%width*product(part%count)
    if (queue%staging == 0) queue%staging = host_memory(queue, staging_bytes)
    staged = queue%staging
    if (bytes > staging_bytes) staged = host_memory(queue, bytes)
    call move_rows(copy, queue, within, staged, is_upload=.false.)
    overwrites_patches = copy%filled%high > 0 .and. copy%patch_count > 0
    saved = 0
    if (overwrites_patches) then
      associate (patches => copy%patches(:copy%patch_count))
        saved = host_memory(queue, sum(patches%width*patches%count(1)*patches%count(2)))
      end associate
      call stash_patches(copy, saved, restores=.false.)
    end if
    do row = 0, product(part%count) - 1
      call store(copy, row_address(part, row), row_address(within, row), &
                 staged + row*part%width, part%width)
    end do
    if (overwrites_patches) call stash_patches(copy, saved, restores=.true.)
    call free_bytes(saved)
    if (staged /= queue%staging) call free_bytes(staged)
    copy%fetch_count = copy%fetch_count + 1
    call record('download', copy%name, started, bytes)
  end subroutine

  subroutine stash_patches(copy, saved, restores)
    type(device_copy), intent(in) :: copy
    integer(long), intent(in) :: saved
    logical, intent(in) :: restores
    integer(long) :: row, next, own
    integer :: at
    next = saved
    do at = 1, copy%patch_count
      do row = 0, product(copy%patches(at)%count) - 1
        own = row_address(copy%patches(at), row)
        call copy_bytes(merge(own, next, restores), merge(next, own, restores), &
                        copy%patches(at)%width)
        next = next + copy%patches(at)%width
      end do
    end do
  end subroutine

  ! Stores downloaded bytes, which came from `offset` in the buffer, on the host and in the twin.
  subroutine store(copy, host, offset, staged, bytes)
    type(device_copy), intent(in) :: copy
    integer(long), intent(in) :: host, offset, staged, bytes
    integer(long) :: low, high, twin
    twin = copy%memory%twin + offset
    low = min(max(copy%filled%low - offset, 0_long), bytes)
    high = min(max(copy%filled%high - offset, low), bytes)
    call store_changes(host, twin, staged, low, copy%layout%element)
    call copy_bytes(host + low, staged + low, high - low)
    call store_changes(host + high, twin + high, staged + high, bytes - high, copy%layout%element)
    if (copy%has_twin .and. .not. copy%is_leaving) call copy_bytes(twin, staged, bytes)
  end subroutine
end module psytrans_copies
