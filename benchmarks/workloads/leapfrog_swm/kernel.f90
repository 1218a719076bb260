! Doubly periodic shallow water: Sadourny's scheme, leapfrog steps and a Robert-Asselin filter.
module leapfrog_swm
  implicit none
  private
  public :: run
  integer, parameter :: dp = kind(1.0d0)
  real(dp), dimension(:,:), allocatable :: unew, vnew, pnew, uold, vold, pold, cu, cv, z, h
contains
  subroutine run(m, n, ncycle, dt, dx, dy, alpha, u, v, p)
    integer, intent(in) :: m, n, ncycle
    real(dp), intent(in) :: dt, dx, dy, alpha
    real(dp), intent(inout), dimension(0:m+1,0:n+1) :: u, v, p
    real(dp) :: tdt, fsdx, fsdy, tdts8, tdtsdx, tdtsdy
    integer :: i, j, icycle

    allocate(unew, vnew, pnew, cu, cv, z, h, mold=u)
    call periodic(m, n, u)
    call periodic(m, n, v)
    call periodic(m, n, p)
    uold = u
    vold = v
    pold = p
    fsdx = 4/dx
    fsdy = 4/dy
    tdt = dt
    do icycle = 1, ncycle
      do j = 1, n
        do i = 1, m
          cu(i,j) = 0.5_dp*(p(i,j) + p(i-1,j))*u(i,j)
          cv(i,j) = 0.5_dp*(p(i,j) + p(i,j-1))*v(i,j)
          z(i,j) = (fsdx*(v(i,j) - v(i-1,j)) - fsdy*(u(i,j) - u(i,j-1))) &
                 / (p(i-1,j-1) + p(i,j-1) + p(i,j) + p(i-1,j))
          h(i,j) = p(i,j) + 0.25_dp*(u(i+1,j)**2 + u(i,j)**2 + v(i,j+1)**2 + v(i,j)**2)
        end do
      end do
      call periodic(m, n, cu)
      call periodic(m, n, cv)
      call periodic(m, n, z)
      call periodic(m, n, h)

      tdts8 = tdt/8
      tdtsdx = tdt/dx
      tdtsdy = tdt/dy
      do j = 1, n
        do i = 1, m
          unew(i,j) = uold(i,j) + tdts8*(z(i,j+1) + z(i,j))*(cv(i,j+1) + cv(i-1,j+1) + cv(i-1,j) + cv(i,j)) &
                    - tdtsdx*(h(i,j) - h(i-1,j))
          vnew(i,j) = vold(i,j) - tdts8*(z(i+1,j) + z(i,j))*(cu(i+1,j) + cu(i,j) + cu(i,j-1) + cu(i+1,j-1)) &
                    - tdtsdy*(h(i,j) - h(i,j-1))
          pnew(i,j) = pold(i,j) - tdtsdx*(cu(i+1,j) - cu(i,j)) - tdtsdy*(cv(i,j+1) - cv(i,j))
        end do
      end do
      call periodic(m, n, unew)
      call periodic(m, n, vnew)
      call periodic(m, n, pnew)

      if (icycle > 1) then
        do j = 0, n+1
          do i = 0, m+1
            uold(i,j) = u(i,j) + alpha*(unew(i,j) - 2*u(i,j) + uold(i,j))
            vold(i,j) = v(i,j) + alpha*(vnew(i,j) - 2*v(i,j) + vold(i,j))
            pold(i,j) = p(i,j) + alpha*(pnew(i,j) - 2*p(i,j) + pold(i,j))
          end do
        end do
      else
        tdt = 2*dt
      end if
      u = unew
      v = vnew
      p = pnew
    end do
    deallocate(unew, vnew, pnew, uold, vold, pold, cu, cv, z, h)
  end subroutine run

  subroutine periodic(m, n, f)
    integer, intent(in) :: m, n
    real(dp), intent(inout) :: f(0:m+1,0:n+1)
    integer :: i, j
    do j = 1, n
      f(0,j) = f(m,j)
      f(m+1,j) = f(1,j)
    end do
    do i = 0, m+1
      f(i,0) = f(i,n)
      f(i,n+1) = f(i,1)
    end do
  end subroutine periodic
end module leapfrog_swm
