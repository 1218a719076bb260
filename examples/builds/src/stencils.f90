module stencils
  implicit none

contains

  pure real(8) function smoothed(left, centre, right)
    real(8), intent(in) :: left, centre, right
    smoothed = centre + 0.25d0*(left - 2*centre + right)
  end function

end module
