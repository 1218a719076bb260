! Driver for moisture_fct; the argument is small or large.
program main
  use moisture_fct, only: run
  implicit none
  integer, parameter :: dp = kind(1.0d0), wp = kind(1.0)
  real(wp), allocatable :: cx(:,:,:), cz(:,:,:), cy(:,:,:), q(:,:,:,:)
  integer :: nx, nz, ny, nsteps, pass
  integer(8) :: tick0, tick1, tick_rate
  character(16) :: arg

  call get_command_argument(1, arg)
  nx = 45; nz = 15; ny = 33; nsteps = 80
  if (arg == 'large') then
    nx = 351; nz = 51; ny = 301; nsteps = 1
  end if
  allocate(cx(nx,nz,ny), cz(nx,nz,ny), cy(nx,nz,ny), q(nx,nz,ny,3))

  ! The first pass is a warm-up
  do pass = 1, 2
    call fill(cx, size(cx), 0.1, 0.002)
    call fill(cz, size(cz), 0.0, 0.001)
    call fill(cy, size(cy), -0.05, 0.002)
    call fill(q, size(q), 1.0, 0.6)
    call system_clock(tick0, tick_rate)
    call run(nx, nz, ny, 3, nsteps, cx, cz, cy, q)
    call system_clock(tick1)
  end do

  print '(a,f12.6)', 'seconds ', real(tick1 - tick0, dp)/tick_rate
  call check(q, size(q))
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
