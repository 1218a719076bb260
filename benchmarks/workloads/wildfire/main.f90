! Driver for wildfire; the argument is small or large.
program main
  use wildfire, only: run
  implicit none
  integer, parameter :: dp = kind(1.0d0), wp = dp
  real(wp), allocatable :: wind(:,:), land(:,:), temp(:,:), fuel(:,:)
  real(wp) :: burnt
  integer :: m, n, nsteps, pass
  integer(8) :: tick0, tick1, tick_rate
  character(16) :: arg

  call get_command_argument(1, arg)
  m = 143; n = 117; nsteps = 300
  if (arg == 'large') then
    m = 2001; n = 1703; nsteps = 5
  end if
  allocate(wind(m,n), land(m,n), temp(m,n), fuel(m,n))

  ! The first pass is a warm-up
  do pass = 1, 2
    call fill(wind, size(wind), 0.05, 0.2)
    call fill(land, size(land), 0.5, 1.0)
    call fill(temp, size(temp), 0.6, 0.4)
    call fill(fuel, size(fuel), 0.7, 0.2)
    call system_clock(tick0, tick_rate)
    call run(nsteps, 0.1_wp, wind, land, temp, fuel, burnt)
    call system_clock(tick1)
  end do

  print '(a,f12.6)', 'seconds ', real(tick1 - tick0, dp)/tick_rate
  call check(temp, size(temp))
  call check(fuel, size(fuel))
  print '(a,es24.16)', 'check ', real(burnt, dp)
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
