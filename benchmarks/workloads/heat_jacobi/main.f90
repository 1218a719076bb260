! Driver for heat_jacobi; the argument is small or large.
program main
  use heat_jacobi, only: run
  implicit none
  integer, parameter :: dp = kind(1.0d0), wp = dp
  real(wp), allocatable :: source(:,:), t(:,:)
  integer :: nx, ny, nsteps, pass
  integer(8) :: tick0, tick1, tick_rate
  character(16) :: arg

  call get_command_argument(1, arg)
  nx = 141; ny = 113; nsteps = 6000
  if (arg == 'large') then
    nx = 2401; ny = 2003; nsteps = 60
  end if
  allocate(source(nx,ny), t(0:nx+1,0:ny+1))

  ! The first pass is a warm-up
  do pass = 1, 2
    call fill(source, size(source), 0.0, 0.001)
    call fill(t, size(t), 1.0, 0.5)
    call system_clock(tick0, tick_rate)
    call run(nx, ny, nsteps, 0.2_wp, source, t)
    call system_clock(tick1)
  end do

  print '(a,f12.6)', 'seconds ', real(tick1 - tick0, dp)/tick_rate
  call check(t, size(t))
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
