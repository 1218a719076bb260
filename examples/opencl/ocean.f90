module ocean
  use physics, only: wp, mixing
  implicit none

contains

  ! Nonlinear diffusion of a tracer, with its boundary values held fixed.
  subroutine diffuse(n, steps, tracer, total)
    integer, intent(in) :: n, steps
    real(wp), intent(inout) :: tracer(0:n+1,0:n+1)
    real(wp), intent(out) :: total
    real(wp), allocatable :: change(:,:)
    real(wp) :: kappa
    integer :: i, j, step

    allocate(change(n,n))
    do step = 1, steps
      do j = 1, n
        do i = 1, n
          kappa = mixing(tracer(i+1,j) - tracer(i-1,j), tracer(i,j+1) - tracer(i,j-1))
          change(i,j) = kappa*(tracer(i-1,j) + tracer(i+1,j) + tracer(i,j-1) + tracer(i,j+1) &
                               - 4*tracer(i,j))
        end do
      end do
      do j = 1, n
        do i = 1, n
          tracer(i,j) = tracer(i,j) + change(i,j)
        end do
      end do
    end do

    total = 0
    do j = 1, n
      do i = 1, n
        total = total + tracer(i,j)
      end do
    end do
  end subroutine diffuse

end module ocean
