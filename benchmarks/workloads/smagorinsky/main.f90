! Driver for smagorinsky; the argument is small or large.
program main
  use smagorinsky, only: run
  implicit none
  integer, parameter :: dp = kind(1.0d0), wp = kind(1.0)
  real(wp), allocatable :: rdx(:), u(:,:,:), v(:,:,:)
  integer :: ie, je, ke, nsteps, pass
  integer(8) :: tick0, tick1, tick_rate
  character(16) :: arg

  call get_command_argument(1, arg)
  ie = 71; je = 49; ke = 11; nsteps = 500
  if (arg == 'large') then
    ie = 483; je = 411; ke = 57; nsteps = 6
  end if
  allocate(rdx(je), u(ie,je,ke), v(ie,je,ke))

  ! The first pass is a warm-up
  do pass = 1, 2
    call fill(rdx, size(rdx), 1.0, 0.1)
    call fill(u, size(u), 0.5, 1.0)
    call fill(v, size(v), 0.0, 0.8)
    call system_clock(tick0, tick_rate)
    call run(ie, je, ke, nsteps, rdx, 1.0, u, v)
    call system_clock(tick1)
  end do

  print '(a,f12.6)', 'seconds ', real(tick1 - tick0, dp)/tick_rate
  call check(u, size(u))
  call check(v, size(v))
  print '(a)', 'tolerance 1e-4'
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
