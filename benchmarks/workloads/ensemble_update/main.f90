! Driver for ensemble_update; the argument is small or large.
program main
  use ensemble_update, only: run
  implicit none
  integer, parameter :: dp = kind(1.0d0), wp = dp
  real(wp), allocatable :: weights(:,:), obs(:), x(:,:), bias(:)
  real(wp) :: spread_max
  integer, allocatable :: station(:)
  integer :: npts, nens, ncycles, k, pass
  integer(8) :: tick0, tick1, tick_rate
  character(16) :: arg

  call get_command_argument(1, arg)
  npts = 1501; nens = 13; ncycles = 500
  if (arg == 'large') then
    npts = 400003; nens = 24; ncycles = 3
  end if
  allocate(weights(nens,nens), obs(npts), x(npts,nens), bias(nens))

  ! The first pass is a warm-up
  do pass = 1, 2
    call fill(weights, size(weights), 0.0, 0.2)
    call fill(obs, size(obs), 1.0, 1.0)
    call fill(x, size(x), 1.5, 1.0)
    station = [(1 + mod(7*k, npts), k = 1, npts)]
    call system_clock(tick0, tick_rate)
    call run(npts, nens, ncycles, station, weights, obs, x, spread_max, bias)
    call system_clock(tick1)
  end do

  print '(a,f12.6)', 'seconds ', real(tick1 - tick0, dp)/tick_rate
  call check(x, size(x))
  call check(bias, size(bias))
  print '(a,es24.16)', 'check ', real(spread_max, dp)
  print '(a)', 'tolerance 1e-8'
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
