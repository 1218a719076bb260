module heat
  use stencils, only: wp, smooth, tally
  implicit none

contains

  subroutine advance(u, steps)
    real(wp), intent(inout) :: u(:)
    integer, intent(out) :: steps
    real(wp) :: half(size(u))
    half = u
    call smooth(u, half)
    call smooth(half, u)
    call tally(steps)
  end subroutine advance

end module heat

program main
  use heat
  implicit none
  real(wp) :: u(9) = 0
  integer :: steps = 0
  u(5) = 1
  do while (steps < 3)
    call advance(u, steps)
  end do
  print '(9f8.4)', u
end program main
