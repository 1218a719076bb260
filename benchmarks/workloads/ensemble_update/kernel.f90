! An ensemble filter: members are relaxed, inflated, and rotated by a small matrix of weights.
module ensemble_update
  implicit none
  private
  public :: run
  integer, parameter :: dp = kind(1.0d0)
contains
  subroutine run(npts, nens, ncycles, station, weights, obs, x, spread_max, bias)
    integer, intent(in) :: npts, nens, ncycles, station(npts)
    real(dp), intent(in) :: weights(nens,nens), obs(npts)
    real(dp), intent(inout) :: x(npts,nens)
    real(dp), intent(out) :: spread_max, bias(nens)
    real(dp), allocatable :: mean(:), sd(:), gain(:), pert(:,:), innov(:,:)
    integer :: icycle
    bias = 0
    do icycle = 1, ncycles
      mean = sum(x, dim=2)/nens
      pert = x - spread(mean, dim=2, ncopies=nens)
      sd = sqrt(sum(pert**2, dim=2)/(nens - 1))
      gain = sd**2/(sd**2 + 4)
      innov = spread(obs(station), 2, nens) - x
      bias = bias + sum(abs(innov), dim=1)/npts
      x = x + spread(gain, 2, nens)*innov + 0.01_dp*matmul(pert, transpose(weights))
      spread_max = maxval(sd)
    end do
  end subroutine run
end module ensemble_update
