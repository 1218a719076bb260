! Grey two-stream radiation and dry convective mixing, one column at a time. Levels come first.
module grey_radiation
  implicit none
  private
  public :: run
  integer, parameter :: jprb = selected_real_kind(13, 300)
  real(jprb), parameter :: sigma = 5.67e-8_jprb, g_over_cp = 9.81_jprb/1004, kappa = 2.0_jprb/7
contains
  subroutine run(klev, klon, nsteps, dt, phalf, q, tsfc, t, olr)
    integer, intent(in) :: klev, klon, nsteps
    real(jprb), intent(in) :: dt, phalf(klev+1,klon), q(klev,klon), tsfc(klon)
    real(jprb), intent(inout) :: t(klev,klon)
    real(jprb), intent(out) :: olr(klon)
    real(jprb), allocatable :: heating(:,:)
    integer :: jl, jstep
    allocate(heating(klev,klon))
    do jstep = 1, nsteps
      do jl = 1, klon
        call longwave(klev, phalf(:,jl), q(:,jl), t(:,jl), tsfc(jl), heating(:,jl), olr(jl))
      end do
      t = t + dt*heating
      do jl = 1, klon
        call adjust(klev, phalf(:,jl), t(:,jl))
      end do
    end do
  end subroutine run

  subroutine longwave(klev, ph, q, t, ts, heating, olr)
    integer, intent(in) :: klev
    real(jprb), intent(in) :: ph(klev+1), q(klev), t(klev), ts
    real(jprb), intent(out) :: heating(klev), olr
    real(jprb) :: trans(klev), source(klev), up(klev+1), down(klev+1)
    integer :: jk
    do jk = 1, klev
      trans(jk) = exp(-(0.87e-5_jprb + 0.02_jprb*q(jk))*(ph(jk+1) - ph(jk)))
      source(jk) = sigma*t(jk)**4*(1 - trans(jk))
    end do
    down(1) = 0
    do jk = 1, klev
      down(jk+1) = down(jk)*trans(jk) + source(jk)
    end do
    up(klev+1) = sigma*ts**4
    do jk = klev, 1, -1
      up(jk) = up(jk+1)*trans(jk) + source(jk)
    end do
    heating = g_over_cp*((up(2:) - down(2:)) - (up(:klev) - down(:klev)))/(ph(2:) - ph(:klev))
    olr = up(1)
  end subroutine longwave

  subroutine adjust(klev, ph, t)
    integer, intent(in) :: klev
    real(jprb), intent(in) :: ph(klev+1)
    real(jprb), intent(inout) :: t(klev)
    real(jprb) :: exner(klev), excess
    integer :: jk
    exner = (0.5e-5_jprb*(ph(1:klev) + ph(2:klev+1)))**kappa
    do jk = klev, 2, -1
      excess = t(jk)/exner(jk) - t(jk-1)/exner(jk-1)
      if (excess > 0) then
        t(jk) = t(jk) - 0.25_jprb*excess*exner(jk)
        t(jk-1) = t(jk-1) + 0.25_jprb*excess*exner(jk-1)
      end if
    end do
  end subroutine adjust
end module grey_radiation
