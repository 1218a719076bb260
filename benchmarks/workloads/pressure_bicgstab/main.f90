! Driver for pressure_bicgstab; the argument is small or large.
program main
  use pressure_bicgstab, only: run
  implicit none
  integer, parameter :: dp = kind(1.0d0), wp = dp
  real(wp), allocatable :: peclet(:,:,:), b(:,:,:), x(:,:,:)
  real(wp) :: rnorm
  integer :: nx, ny, nz, nsolves, itmax, its, pass
  integer(8) :: tick0, tick1, tick_rate
  character(16) :: arg

  call get_command_argument(1, arg)
  nx = 29; ny = 25; nz = 19; nsolves = 100; itmax = 6
  if (arg == 'large') then
    nx = 161; ny = 141; nz = 111; nsolves = 2; itmax = 6
  end if
  allocate(peclet(0:nx+1,0:ny+1,0:nz+1), b(0:nx+1,0:ny+1,0:nz+1), x(0:nx+1,0:ny+1,0:nz+1))

  ! The first pass is a warm-up
  do pass = 1, 2
    call fill(peclet, size(peclet), 0.1, 0.3)
    call fill(b, size(b), 0.2, 1.0)
    call fill(x, size(x), 0.0, 0.5)
    call system_clock(tick0, tick_rate)
    call run(nx, ny, nz, nsolves, itmax, 1.0e-12_wp, peclet, b, x, its, rnorm)
    call system_clock(tick1)
  end do

  print '(a,f12.6)', 'seconds ', real(tick1 - tick0, dp)/tick_rate
  call check(x, size(x))
  print '(a,es24.16)', 'check ', real(its, dp)
  print '(a,es24.16)', 'check ', real(rnorm, dp)
  print '(a)', 'tolerance 1e-7'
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
