module stencils
  implicit none
  private
  public :: wp, smooth, tally

  integer, parameter :: wp = kind(1.0d0)
  real(wp), parameter :: weight = 0.25_wp

contains

  ! One explicit diffusion step. Its copy imports wp, and brings weight and curvature along.
  subroutine smooth(old, new)
    real(wp), intent(in) :: old(:)
    real(wp), intent(inout) :: new(:)
    integer :: i
    do i = 2, size(old) - 1
      new(i) = old(i) + weight*curvature(old(i-1), old(i), old(i+1))
    end do
  end subroutine smooth

  pure real(wp) function curvature(left, centre, right)
    real(wp), intent(in) :: left, centre, right
    curvature = left - 2*centre + right
  end function curvature

  ! A copy would keep a second count, so this routine is refused.
  subroutine tally(steps)
    integer, intent(out) :: steps
    integer :: count = 0
    count = count + 1
    steps = count
  end subroutine tally

end module stencils
