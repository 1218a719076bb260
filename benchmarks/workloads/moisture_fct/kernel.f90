! Positive-definite advection of several water species: a donor-cell pass, then an antidiffusive one.
! Arrays are (i,k,j), as in many mesoscale models.
module moisture_fct
  implicit none
  private
  public :: run
  real, parameter :: tiny_q = 1.0e-10
contains
  subroutine run(nx, nz, ny, nspecies, nsteps, cx, cz, cy, q)
    integer, intent(in) :: nx, nz, ny, nspecies, nsteps
    real, intent(in), dimension(nx,nz,ny) :: cx, cz, cy
    real, intent(inout) :: q(nx,nz,ny,nspecies)
    integer :: step, is
    do step = 1, nsteps
      do is = 1, nspecies
        call advect(nx, nz, ny, cx, cz, cy, q(:,:,:,is))
      end do
    end do
  end subroutine run

  subroutine advect(nx, nz, ny, cx, cz, cy, f)
    integer, intent(in) :: nx, nz, ny
    real, intent(in), dimension(nx,nz,ny) :: cx, cz, cy
    real, intent(inout) :: f(nx,nz,ny)
    real, dimension(nx,nz,ny) :: ax, az, ay
    integer :: i, j, k
    call donor_cell(nx, nz, ny, cx, cz, cy, f)
    do j = 2, ny
      do k = 2, nz
        do i = 2, nx
          ax(i,k,j) = antidiffusive(cx(i,k,j), f(i-1,k,j), f(i,k,j))
          az(i,k,j) = antidiffusive(cz(i,k,j), f(i,k-1,j), f(i,k,j))
          ay(i,k,j) = antidiffusive(cy(i,k,j), f(i,k,j-1), f(i,k,j))
        end do
      end do
    end do
    call donor_cell(nx, nz, ny, ax, az, ay, f)
  end subroutine advect

  subroutine donor_cell(nx, nz, ny, u, w, v, f)
    integer, intent(in) :: nx, nz, ny
    real, intent(in), dimension(nx,nz,ny) :: u, w, v
    real, intent(inout) :: f(nx,nz,ny)
    real, dimension(nx,nz,ny) :: fx, fz, fy
    integer :: i, j, k
    do j = 2, ny-1
      do k = 2, nz-1
        do i = 2, nx
          fx(i,k,j) = upwind(u(i,k,j), f(i-1,k,j), f(i,k,j))
        end do
      end do
    end do
    do j = 2, ny-1
      do i = 2, nx-1
        fz(i,2,j) = 0.0
        fz(i,nz,j) = 0.0
      end do
      do k = 3, nz-1
        do i = 2, nx-1
          fz(i,k,j) = upwind(w(i,k,j), f(i,k-1,j), f(i,k,j))
        end do
      end do
    end do
    do j = 2, ny
      do k = 2, nz-1
        do i = 2, nx-1
          fy(i,k,j) = upwind(v(i,k,j), f(i,k,j-1), f(i,k,j))
        end do
      end do
    end do
    do j = 2, ny-1
      do k = 2, nz-1
        do i = 2, nx-1
          f(i,k,j) = f(i,k,j) - (fx(i+1,k,j) - fx(i,k,j)) - (fz(i,k+1,j) - fz(i,k,j)) - (fy(i,k,j+1) - fy(i,k,j))
        end do
      end do
    end do
  end subroutine donor_cell

  pure real function upwind(c, left, right)
    real, intent(in) :: c, left, right
    if (c > 0.0) then
      upwind = c*left
    else
      upwind = c*right
    end if
  end function upwind

  pure real function antidiffusive(c, left, right)
    real, intent(in) :: c, left, right
    antidiffusive = (abs(c) - c*c)*(right - left)/(right + left + tiny_q)
  end function antidiffusive
end module moisture_fct
