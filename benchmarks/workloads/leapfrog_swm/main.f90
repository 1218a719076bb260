! Driver for leapfrog_swm; the argument is small or large.
program main
  use leapfrog_swm, only: run
  implicit none
  integer, parameter :: dp = kind(1.0d0), wp = dp
  real(wp), allocatable :: u(:,:), v(:,:), p(:,:)
  integer :: m, n, ncycle, pass
  integer(8) :: tick0, tick1, tick_rate
  character(16) :: arg

  call get_command_argument(1, arg)
  m = 125; n = 111; ncycle = 1200
  if (arg == 'large') then
    m = 1701; n = 1503; ncycle = 14
  end if
  allocate(u(0:m+1,0:n+1), v(0:m+1,0:n+1), p(0:m+1,0:n+1))

  ! The first pass is a warm-up
  do pass = 1, 2
    call fill(u, size(u), 0.0, 1.0)
    call fill(v, size(v), 0.1, 0.8)
    call fill(p, size(p), 50000.0, 100.0)
    call system_clock(tick0, tick_rate)
    call run(m, n, ncycle, 60.0_wp, 1.0e5_wp, 1.0e5_wp, 0.001_wp, u, v, p)
    call system_clock(tick1)
  end do

  print '(a,f12.6)', 'seconds ', real(tick1 - tick0, dp)/tick_rate
  call check(u, size(u))
  call check(v, size(v))
  call check(p, size(p))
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
