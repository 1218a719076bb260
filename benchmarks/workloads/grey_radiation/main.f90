! Driver for grey_radiation; the argument is small or large.
program main
  use grey_radiation, only: run
  implicit none
  integer, parameter :: dp = kind(1.0d0), wp = dp
  real(wp), allocatable :: phalf(:,:), q(:,:), tsfc(:), t(:,:), olr(:)
  integer :: klev, klon, nsteps, k, pass
  integer(8) :: tick0, tick1, tick_rate
  character(16) :: arg

  call get_command_argument(1, arg)
  klev = 39; klon = 383; nsteps = 200
  if (arg == 'large') then
    klev = 63; klon = 90001; nsteps = 4
  end if
  allocate(phalf(klev+1,klon), q(klev,klon), tsfc(klon), t(klev,klon), olr(klon))

  ! The first pass is a warm-up
  do pass = 1, 2
    call fill(phalf, size(phalf), 0.0, 100.0)
    call fill(q, size(q), 0.003, 0.002)
    call fill(tsfc, size(tsfc), 290.0, 10.0)
    call fill(t, size(t), 260.0, 25.0)
    do k = 1, klev+1
      phalf(k,:) = phalf(k,:) + 1.0e5_wp*k/(klev + 1)
    end do
    call system_clock(tick0, tick_rate)
    call run(klev, klon, nsteps, 600.0_wp, phalf, q, tsfc, t, olr)
    call system_clock(tick1)
  end do

  print '(a,f12.6)', 'seconds ', real(tick1 - tick0, dp)/tick_rate
  call check(t, size(t))
  call check(olr, size(olr))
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
