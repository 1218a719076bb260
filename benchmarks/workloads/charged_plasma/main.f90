! Driver for charged_plasma; the argument is small or large.
program main
  use charged_plasma, only: run
  implicit none
  integer, parameter :: dp = kind(1.0d0), wp = dp
  real(wp), allocatable :: charge(:), pos(:,:), vel(:,:)
  real(wp) :: epot
  integer :: n, nsteps, pass
  integer(8) :: tick0, tick1, tick_rate
  character(16) :: arg

  call get_command_argument(1, arg)
  n = 251; nsteps = 60
  if (arg == 'large') then
    n = 3301; nsteps = 2
  end if
  allocate(charge(n), pos(3,n), vel(3,n))

  ! The first pass is a warm-up
  do pass = 1, 2
    call fill(charge, size(charge), 1.0, 0.3)
    call fill(pos, size(pos), 5.0, 5.0)
    call fill(vel, size(vel), 0.0, 0.3)
    call system_clock(tick0, tick_rate)
    call run(n, nsteps, 1.0e-3_wp, 10.0_wp, charge, pos, vel, epot)
    call system_clock(tick1)
  end do

  print '(a,f12.6)', 'seconds ', real(tick1 - tick0, dp)/tick_rate
  call check(pos, size(pos))
  call check(vel, size(vel))
  print '(a,es24.16)', 'check ', real(epot, dp)
contains
  subroutine fill(a, length, mean, amplitude)
    integer :: length, at
    real(wp) :: a(length)
    real :: mean, amplitude
    do at = 1, length
      a(at) = mean + amplitude*(0.8_wp*sin(0.11_wp*mod(at, 1999) + mean + 9*amplitude) + mod(mod(at, 1009)**2, 101)/250.0_wp - 0.2_wp)
    end do
  end subroutine fill

  subroutine check(a, length)
    integer :: length, at
    real(wp) :: a(length)
    print '(a,es24.16)', 'check ', sum(abs(a)*[(1.0_dp + mod(at, 7), at = 1, length)])
    print '(a,es24.16)', 'check ', sum(abs(real(a(::length/41 + 1), dp)))
  end subroutine check
end program main
