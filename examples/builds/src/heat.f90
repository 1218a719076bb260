module heat
  use stencils, only: smoothed
  implicit none

contains

  subroutine advance(n, old, new)
    integer, intent(in) :: n
    real(8), intent(in) :: old(n)
    real(8), intent(inout) :: new(n)
    integer :: i
    do i = 2, n - 1
      new(i) = smoothed(old(i-1), old(i), old(i+1))
    end do
  end subroutine

end module
