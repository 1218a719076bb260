! Pages of the host's memory, and the signal that a protected one raises. This is Linux's part.
module psytrans_pages
  use psytrans_system
  use psytrans_views
  implicit none
  private
  public :: pages_of, exists, has_own_pages, new_pages, move_pages, is_writable, pin, &
            catch_faults, pass_on_faults, c_yield

  type, bind(c) :: signal_action
    type(c_funptr) :: handler = c_null_funptr
    integer(long) :: mask(16) = 0
    integer(c_int) :: flags = 0
    integer(long) :: restorer = 0
  end type

  integer(c_int), parameter :: sigsegv = 11, sa_siginfo = 4, map_private_anonymous = 34, &
    mremap_to_fixed = 3, madv_dontdump = 16, o_cloexec = 524288, ms_async = 1
  ! glibc's malloc puts two words before each block. The second is its size, and has this bit set
  ! if the block has a mapping to itself.
  integer(long), parameter :: header_bytes = 16, is_mapped = 2

  type(signal_action), target, save :: earlier
  integer(c_int) :: pipe(2) = -1

  interface
    integer(c_int) function c_sigaction(signal, new, old) bind(c, name='sigaction')
      import
      integer(c_int), value :: signal
      type(c_ptr), value :: new, old
    end function

    integer(long) function c_map(address, bytes, access, flags, file, offset) bind(c, name='mmap')
      import
      integer(long), value :: address, bytes, offset
      integer(c_int), value :: access, flags, file
    end function

    integer(long) function c_remap(from, bytes, new_bytes, flags, to) bind(c, name='mremap')
      import
      integer(long), value :: from, bytes, new_bytes, to
      integer(c_int), value :: flags
    end function

    integer(c_int) function c_advise(address, bytes, advice) bind(c, name='madvise')
      import
      integer(long), value :: address, bytes
      integer(c_int), value :: advice
    end function

    integer(c_int) function c_sync(address, bytes, flags) bind(c, name='msync')
      import
      integer(long), value :: address, bytes
      integer(c_int), value :: flags
    end function

    integer(c_int) function c_pipe(ends, flags) bind(c, name='pipe2')
      import
      integer(c_int) :: ends(2)
      integer(c_int), value :: flags
    end function

    integer(long) function c_read(file, bytes, count) bind(c, name='read')
      import
      integer(c_int), value :: file
      character(kind=c_char) :: bytes(*)
      integer(long), value :: count
    end function

    integer(c_int) function c_yield() bind(c, name='sched_yield')
      import
    end function
  end interface

contains

  type(span) function pages_of(bytes)
    type(span), intent(in) :: bytes
    integer(long) :: page
    page = c_page_size()
    pages_of = span(bytes%low/page*page, (bytes%high + page - 1)/page*page)
  end function

  ! Whether an array lies in the program's memory. A loop may name one that it never reaches,
  ! such as the target of a pointer that is undefined.
  logical function exists(array)
    type(view), intent(in) :: array
    type(span) :: bytes, pages
    bytes = hull(array)
    pages = pages_of(bytes)
    exists = 0 < bytes_in(array) .and. bytes_in(array) <= bytes%high - bytes%low
    if (exists) exists = c_sync(pages%low, pages%high - pages%low, ms_async) == 0
  end function

  ! Whether nothing but an array, and malloc's note of it, lies in its pages.
  logical function has_own_pages(array)
    type(span), intent(in) :: array
    type(span) :: pages, padded
    integer(long), pointer :: header(:)
    pages = pages_of(array)
    has_own_pages = array%low - pages%low == header_bytes
    if (.not. has_own_pages) return
    call c_f_pointer(transfer(pages%low, c_null_ptr), header, [2])
    padded = pages_of(span(array%low, array%high + header_bytes))
    has_own_pages = header(1) == 0 .and. &
                    any(header(2) - is_mapped == [pages%high, padded%high] - pages%low)
  end function

  ! It is -1 if there is no memory.
  integer(long) function new_pages(bytes)
    integer(long), intent(in) :: bytes
    new_pages = c_map(0_long, bytes, prot_read_write, map_private_anonymous, -1_c_int, 0_long)
  end function

  ! Replaces some pages at one stroke, so that no thread sees them half filled.
  logical function move_pages(from, to, access) result(is_done)
    integer(long), intent(in) :: from
    type(span), intent(in) :: to
    integer(c_int), intent(in) :: access
    integer(long) :: bytes
    bytes = to%high - to%low
    is_done = c_protect(from, bytes, access) == 0
    if (is_done) is_done = c_remap(from, bytes, bytes, mremap_to_fixed, to%low) == to%low
  end function

  ! A byte goes through a pipe and back, since a system call fails where the program would fault.
  logical function is_writable(address)
    integer(long), intent(in) :: address
    character(kind=c_char), pointer, contiguous :: byte(:)
    character(kind=c_char) :: spare(1)
    if (pipe(1) == -1) then
      if (c_pipe(pipe, o_cloexec) /= 0) error stop 'psytrans: no pipe could be opened'
    end if
    call c_f_pointer(transfer(address, c_null_ptr), byte, [1])
    is_writable = c_write(pipe(2), byte, 1_long) == 1
    if (.not. is_writable) return
    is_writable = c_read(pipe(1), byte, 1_long) == 1
    if (is_writable) return
    if (c_read(pipe(1), spare, 1_long) /= 1) error stop 'psytrans: a pipe could not be read'
  end function

  ! Splits a mapping in two, so that realloc copies it, rather than moving it with its protection.
  subroutine pin(pages)
    type(span), intent(in) :: pages
    if (c_advise(pages%low, 1_long, madv_dontdump) /= 0) error stop 'psytrans: madvise failed'
  end subroutine

  ! Compilers, drivers and MPI all set handlers of their own, at any time.
  logical function catch_faults(handler) result(is_done)
    type(c_funptr), intent(in) :: handler
    type(signal_action), target :: own, current
    own = signal_action(handler, flags=sa_siginfo)
    is_done = c_sigaction(sigsegv, c_loc(own), c_loc(current)) == 0
    if (.not. c_associated(current%handler, handler)) earlier = current
  end function

  subroutine pass_on_faults()
    if (c_sigaction(sigsegv, c_loc(earlier), c_null_ptr) /= 0) error stop 1
  end subroutine
end module psytrans_pages
