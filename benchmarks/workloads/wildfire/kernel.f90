! A burning fuel bed: heat spreads and drifts, and fuel burns where it is hot. Array syntax only.
module wildfire
  implicit none
  private
  public :: run
  integer, parameter :: rk = kind(1.0d0)
  real(rk), parameter :: ignition = 0.45_rk, heat = 0.8_rk, cooling = 0.01_rk, regrowth = 0.002_rk
contains
  subroutine run(nsteps, kappa, wind, land, temp, fuel, burnt)
    integer, intent(in) :: nsteps
    real(rk), intent(in) :: kappa, wind(:,:), land(:,:)
    real(rk), intent(inout) :: temp(:,:), fuel(:,:)
    real(rk), intent(out) :: burnt
    real(rk), allocatable :: rate(:,:), drift(:,:), tnew(:,:)
    logical, allocatable :: burning(:,:)
    integer :: m, n, step
    m = size(temp, 1)
    n = size(temp, 2)
    allocate(rate(m,n), drift(m,n))
    burnt = 0
    do step = 1, nsteps
      burning = temp > ignition .and. land > 0
      rate = 0
      where (burning) rate = fuel*arrhenius(temp)
      drift = 0
      drift(2:m-1,:) = max(wind(2:m-1,:), 0.0_rk)*(temp(2:m-1,:) - temp(1:m-2,:)) &
                     + min(wind(2:m-1,:), 0.0_rk)*(temp(3:m,:) - temp(2:m-1,:))
      tnew = temp + kappa*laplacian(temp) - drift + heat*rate - cooling*temp
      fuel = fuel - rate + regrowth*(1 - fuel)
      temp = tnew
      burnt = burnt + sum(rate, mask=burning)
    end do
  end subroutine run

  elemental real(rk) function arrhenius(t)
    real(rk), intent(in) :: t
    arrhenius = 0.2_rk*(t - ignition)*exp(-1/t)
  end function arrhenius

  pure function laplacian(f) result(lap)
    real(rk), intent(in) :: f(:,:)
    real(rk) :: lap(size(f,1),size(f,2))
    lap = cshift(f, 1, 1) + cshift(f, -1, 1) + cshift(f, 1, 2) + cshift(f, -1, 2) - 4*f
  end function laplacian
end module wildfire
