! PSYTRANS_PROFILE: the time and bytes of each kernel and transfer, printed when the program ends.
module psytrans_profile
  use psytrans_system
  implicit none
  private
  public :: start_profile, clock, record

  logical, public, protected :: is_profiling = .false.

  type row
    character(:), allocatable :: label
    integer(long) :: count = 0, ticks = 0, bytes = 0
    type(row), pointer :: next => null()
  end type

  type(row), target, save :: head

contains

  subroutine start_profile(device)
    character(*), intent(in) :: device
    if (any(setting('PSYTRANS_PROFILE') == [' ', '0'])) return
    head%label = device
    is_profiling = c_at_exit(c_funloc(print_profile)) == 0
  end subroutine

  integer(long) function clock()
    clock = 0
    if (is_profiling) call system_clock(clock)
  end function

  subroutine record(action, subject, started, bytes)
    character(*), intent(in) :: action, subject
    integer(long), intent(in) :: started, bytes
    type(row), pointer :: found
    integer(long) :: ticks
    if (.not. is_profiling) return
    ticks = clock() - started
    call lock(inner=.true.)
    found => head
    do while (found%label /= action//' '//subject)
      if (.not. associated(found%next)) then
        allocate (found%next)
        found%next%label = action//' '//trim(subject)
      end if
      found => found%next
    end do
    found%count = found%count + 1
    found%ticks = found%ticks + ticks
    found%bytes = found%bytes + bytes
    call unlock(inner=.true.)
  end subroutine

  subroutine print_profile() bind(c, name='psytrans_print_profile')
    type(row), pointer :: each
    character(40) :: figures
    integer(long) :: rate
    call system_clock(count_rate=rate)
    call say('psytrans profile, on device '//head%label)
    call say('     count     seconds           bytes')
    each => head%next
    do while (associated(each))
      write (figures, '(i10,f12.6,i16)') each%count, real(each%ticks, c_double)/rate, each%bytes
      call say(figures//each%label)
      each => each%next
    end do
  end subroutine
end module psytrans_profile
