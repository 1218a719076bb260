! Arrays that stay on the device while code that knows nothing of it runs.
!
! Such an array's pages are protected. The first read of a stale one, or write to any, raises a
! signal whose handler makes them current; the program then goes on as if they always had been.
! Only one thread, the keeper, parks arrays and gets them back.
module psytrans_parked
  use psytrans_system
  use psytrans_profile
  use psytrans_device
  use psytrans_views
  use psytrans_pages
  use psytrans_copies
  implicit none
  private
  public :: is_keeper, park, finish_parking, unparked, visit

  type(device_copy), allocatable :: parked(:)
  integer :: parked_count = 0
  integer(long) :: keeper = 0
  type(command_queue), save :: keepers_queue
  ! The pages of the arrays that the keeper has got back, which may still be protected.
  type(span), allocatable :: taken(:)
  ! A fault outside any parked array may be one that another thread has just mended. If it comes
  ! again so many times, it is the program's own.
  integer, parameter :: most_strays = 1000
  integer :: strays = 0

contains

  ! The first thread to ask becomes the keeper.
  logical function is_keeper()
    call lock()
    if (keeper == 0) then
      allocate (taken(0))
      keeper = c_thread()
    end if
    is_keeper = keeper == c_thread()
    call unlock()
  end function

  subroutine park(copy, queue)
    type(device_copy), intent(inout) :: copy
    type(command_queue), intent(inout) :: queue
    type(c_funptr) :: handler
    handler = c_funloc(on_fault)
    call send_patches(copy, queue)
    if (copy%access /= prot_none) call save_margins(copy)
    if (copy%access == prot_read_write) call pin(pages_of(copy%reach))
    call lock()
    if (.not. catch_faults(handler)) call queue%fail('no signal handler could be set')
    call protect(copy, queue, merge(prot_none, prot_read, copy%dirty%high > 0))
    call append(parked, parked_count, copy)
    keepers_queue = queue
    strays = 0
    call unlock()
  end subroutine

  ! The keeper has parked, or else unprotected, every array that it took.
  subroutine finish_parking()
    call lock()
    if (keeper == c_thread()) taken = taken(:0)
    call unlock()
  end subroutine

  subroutine save_margins(copy)
    type(device_copy), intent(inout) :: copy
    integer(c_int8_t), pointer :: bytes(:)
    type(span) :: pages
    pages = pages_of(copy%reach)
    call c_f_pointer(transfer(pages%low, c_null_ptr), bytes, [pages%high - pages%low])
    copy%margins = [bytes(:copy%reach%low - pages%low), bytes(copy%reach%high - pages%low + 1:)]
  end subroutine

  ! Gives the keeper a copy that meets some memory, or one that the host has since changed, which
  ! is writable. Any other thread is given none, but finds that memory current.
  logical function unparked(reach, copy)
    type(span), intent(in) :: reach
    type(device_copy), intent(inout) :: copy
    integer :: at
    unparked = .false.
    if (keeper == 0) return
    if (keeper /= c_thread()) then
      if (is_taken(reach)) call read_byte(reach%low)
      if (visit(reach, prot_read_write)) continue
      return
    end if
    call lock()
    call note_freed(reach)
    do at = parked_count, 1, -1
      unparked = meet(parked(at)%reach, reach) .or. parked(at)%access == prot_read_write
      if (.not. unparked) cycle
      copy = parked(at)
      if (copy%access /= prot_read_write) taken = [taken, pages_of(copy%reach)]
      if (at < parked_count) parked(at) = parked(parked_count)
      parked_count = parked_count - 1
      exit
    end do
    call unlock()
  end function

  ! Freeing an array reads its pages and unmaps them. If it was readable, that raised no signal, and
  ! another array may be in its place now.
  subroutine note_freed(reach)
    type(span), intent(in) :: reach
    integer :: at
    do at = 1, parked_count
      associate (copy => parked(at))
        if (copy%access /= prot_read .or. .not. meet(copy%reach, reach)) cycle
        if (is_writable(max(reach%low, copy%reach%low))) copy%access = prot_read_write
      end associate
    end do
  end subroutine

  logical function is_taken(reach)
    type(span), intent(in) :: reach
    call lock()
    is_taken = any(meet(taken, reach))
    call unlock()
  end function

  ! The read waits, in the handler, for as long as the byte is protected.
  subroutine read_byte(address)
    integer(long), intent(in) :: address
    integer(c_int8_t), pointer, volatile :: byte
    integer(c_int8_t), volatile :: seen
    call c_f_pointer(transfer(address, c_null_ptr), byte)
    seen = byte
  end subroutine

  ! Lets the host read, or also write, the parked arrays in some memory; by default, it lets it do
  ! one more of the two than it could. False means that there are none.
  logical function visit(reach, access) result(is_found)
    type(span), intent(in) :: reach
    integer(c_int), intent(in), optional :: access
    integer(c_int) :: wanted
    integer :: at
    call lock()
    is_found = .false.
    if (present(access)) call note_freed(reach)
    do at = 1, parked_count
      associate (copy => parked(at))
        if (.not. meet(pages_of(copy%reach), reach)) cycle
        if (copy%access == prot_read_write) cycle
        is_found = .true.
        strays = 0
        wanted = merge(prot_read, prot_read_write, copy%access == prot_none)
        if (present(access)) wanted = access
        if (copy%access == prot_none) call refill(copy, wanted)
        if (wanted == prot_read_write) call unprotect(copy)
      end associate
    end do
    call unlock()
  end function

  ! It is no failure if realloc has cut off some pages: the others are changed all the same.
  subroutine unprotect(copy)
    type(device_copy), intent(inout) :: copy
    type(span) :: pages
    pages = pages_of(copy%reach)
    if (c_protect(pages%low, pages%high - pages%low, prot_read_write) /= 0) continue
    copy%access = prot_read_write
  end subroutine

  subroutine refill(copy, access)
    type(device_copy), intent(inout) :: copy
    integer(c_int), intent(in) :: access
    integer(c_int8_t), pointer :: bytes(:)
    integer(long) :: started, fresh, before, length
    type(span) :: pages
    started = clock()
    pages = pages_of(copy%reach)
    before = copy%reach%low - pages%low
    length = copy%reach%high - copy%reach%low
    fresh = new_pages(pages%high - pages%low)
    if (fresh == -1) call keepers_queue%fail('the memory of the host is exhausted')
    call c_f_pointer(transfer(fresh, c_null_ptr), bytes, [pages%high - pages%low])
    bytes(:before) = copy%margins(:before)
    bytes(before + length + 1:) = copy%margins(before + 1:)
    call move_rows(copy, keepers_queue, rows(0, length), fresh + before, is_upload=.false.)
    if (.not. move_pages(fresh, pages, access)) then
      call keepers_queue%fail('the memory of '//trim(copy%name)//' could not be replaced')
    end if
    call pin(pages)
    copy%access = access
    copy%dirty = span()
    copy%filled = span()
    call record('download', copy%name, started, length)
  end subroutine

  ! The third word of `facts` is the address.
  subroutine on_fault(signal, facts, context) bind(c, name='psytrans_on_fault')
    integer(c_int), value :: signal
    integer(long), intent(in) :: facts(3)
    type(c_ptr), value :: context
    if (signal == 0 .or. .not. c_associated(context)) return
    if (visit(span(facts(3), facts(3) + 1))) return
    if (keeper /= c_thread()) then
      if (is_taken(span(facts(3), facts(3) + 1))) then
        if (c_yield() == 0) return
      end if
    end if
    strays = strays + 1
    if (strays > most_strays) call pass_on_faults()
  end subroutine
end module psytrans_parked
