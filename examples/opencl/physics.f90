module physics
  implicit none
  private
  public :: wp, mixing

  integer, parameter :: wp = kind(1.0d0)
  real(wp), parameter :: background = 0.02_wp, ceiling = 0.2_wp

contains

  ! A diffusivity that grows with the local gradient, up to the limit of stability.
  pure real(wp) function mixing(dx, dy)
    real(wp), intent(in) :: dx, dy
    real(wp) :: slope
    slope = sqrt(dx*dx + dy*dy)
    if (slope > 0.01_wp) then
      mixing = background + (ceiling - background)*slope/(1 + slope)
    else
      mixing = background
    end if
  end function mixing

end module physics
