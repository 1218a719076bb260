! Steady advection and diffusion in a box, by BiCGStab on a seven-point operator.
module pressure_bicgstab
  implicit none
  private
  public :: run
  integer, parameter :: dp = kind(1.0d0)
  integer :: im, jm, km
  real(dp), allocatable, dimension(:,:,:) :: r, r0, p, v, s, t
contains
  subroutine run(nx, ny, nz, nsolves, itmax, eps, peclet, b, x, its, rnorm)
    integer, intent(in) :: nx, ny, nz, nsolves, itmax
    real(dp), intent(in) :: eps, peclet(0:nx+1,0:ny+1,0:nz+1), b(0:nx+1,0:ny+1,0:nz+1)
    real(dp), intent(inout) :: x(0:nx+1,0:ny+1,0:nz+1)
    integer, intent(out) :: its
    real(dp), intent(out) :: rnorm
    real(dp) :: rho, rho_old, alpha, omega, beta
    integer :: solve, it

    im = nx; jm = ny; km = nz
    allocate(r(0:im+1,0:jm+1,0:km+1), source=0.0_dp)
    allocate(r0, p, v, s, t, source=r)
    its = 0
    do solve = 1, nsolves
      call matvec(peclet, x, v)
      r(1:im,1:jm,1:km) = (1 + mod(solve, 3))*b(1:im,1:jm,1:km) - v(1:im,1:jm,1:km)
      r0 = r
      p = r
      rho = dot(r0, r)
      rnorm = sqrt(rho)
      it = 0
      do while (rnorm > eps .and. it < itmax)
        it = it + 1
        call matvec(peclet, p, v)
        alpha = rho/dot(r0, v)
        s = r - alpha*v
        call matvec(peclet, s, t)
        omega = dot(t, s)/dot(t, t)
        call axpy(alpha, p, x)
        call axpy(omega, s, x)
        r = s - omega*t
        rho_old = rho
        rho = dot(r0, r)
        rnorm = sqrt(dot(r, r))
        beta = (rho/rho_old)*(alpha/omega)
        p = r + beta*(p - omega*v)
      end do
      its = its + it
    end do
    deallocate(r, r0, p, v, s, t)
  end subroutine run

  subroutine matvec(pe, f, af)
    real(dp), intent(in) :: pe(0:,0:,0:), f(0:,0:,0:)
    real(dp), intent(inout) :: af(0:,0:,0:)
    integer :: i, j, k
    do k = 1, km
      do j = 1, jm
        do i = 1, im
          af(i,j,k) = 7*f(i,j,k) - (1 + pe(i,j,k))*f(i-1,j,k) - (1 - pe(i,j,k))*f(i+1,j,k) &
                    - f(i,j-1,k) - f(i,j+1,k) - f(i,j,k-1) - f(i,j,k+1)
        end do
      end do
    end do
  end subroutine matvec

  subroutine axpy(a, f, g)
    real(dp), intent(in) :: a, f(0:,0:,0:)
    real(dp), intent(inout) :: g(0:,0:,0:)
    g(1:im,1:jm,1:km) = g(1:im,1:jm,1:km) + a*f(1:im,1:jm,1:km)
  end subroutine axpy

  function dot(f, g) result(total)
    real(dp), intent(in) :: f(0:,0:,0:), g(0:,0:,0:)
    real(dp) :: total
    integer :: i, j, k
    total = 0
    do k = 1, km
      do j = 1, jm
        do i = 1, im
          total = total + f(i,j,k)*g(i,j,k)
        end do
      end do
    end do
  end function dot
end module pressure_bicgstab
