! Smagorinsky mixing of momentum on model levels, with free-slip side walls.
module smagorinsky
  implicit none
  private
  public :: run
  type :: stress_type
    real, allocatable :: tension(:,:,:), shear(:,:,:), visc(:,:,:)
  end type stress_type
  real, parameter :: cs2 = 0.04, visc_max = 0.1
contains
  subroutine run(ie, je, ke, nsteps, rdx, rdy, u, v)
    integer, intent(in) :: ie, je, ke, nsteps
    real, intent(in) :: rdx(je), rdy
    real, intent(inout) :: u(ie,je,ke), v(ie,je,ke)
    type(stress_type) :: w
    integer :: step
    allocate(w%tension(ie,je,ke), w%shear(ie,je,ke), w%visc(ie,je,ke))
    do step = 1, nsteps
      call deformation(ie, je, ke, rdx, rdy, u, v, w)
      call mix(ie, je, ke, rdx, rdy, w, u, v)
      call walls(u)
      call walls(v)
    end do
  end subroutine run

  subroutine deformation(ie, je, ke, rdx, rdy, u, v, w)
    integer, intent(in) :: ie, je, ke
    real, intent(in) :: rdx(je), rdy, u(ie,je,ke), v(ie,je,ke)
    type(stress_type), intent(inout) :: w
    real :: mean_shear
    integer :: i, j, k
    do k = 1, ke
      do j = 2, je
        do i = 2, ie
          w%tension(i,j,k) = (u(i,j,k) - u(i-1,j,k))*rdx(j) - (v(i,j,k) - v(i,j-1,k))*rdy
        end do
      end do
    end do
    do k = 1, ke
      do j = 1, je-1
        do i = 1, ie-1
          w%shear(i,j,k) = (u(i,j+1,k) - u(i,j,k))*rdy + (v(i+1,j,k) - v(i,j,k))*rdx(j)
        end do
      end do
    end do
    do k = 1, ke
      do j = 2, je-1
        do i = 2, ie-1
          mean_shear = 0.25*(w%shear(i,j,k) + w%shear(i-1,j,k) + w%shear(i,j-1,k) + w%shear(i-1,j-1,k))
          w%visc(i,j,k) = min(visc_max, cs2*sqrt(w%tension(i,j,k)**2 + mean_shear**2))
        end do
      end do
    end do
  end subroutine deformation

  subroutine mix(ie, je, ke, rdx, rdy, w, u, v)
    integer, intent(in) :: ie, je, ke
    real, intent(in) :: rdx(je), rdy
    type(stress_type), intent(in) :: w
    real, intent(inout) :: u(ie,je,ke), v(ie,je,ke)
    real, allocatable :: txx(:,:,:), txy(:,:,:)
    integer :: i, j, k
    allocate(txx(ie,je,ke), txy(ie,je,ke))
    txx(2:ie-1,2:je-1,:) = w%visc(2:ie-1,2:je-1,:)*w%tension(2:ie-1,2:je-1,:)
    do k = 1, ke
      do j = 2, je-2
        do i = 2, ie-2
          txy(i,j,k) = 0.25*(w%visc(i,j,k) + w%visc(i+1,j,k) + w%visc(i,j+1,k) + w%visc(i+1,j+1,k))*w%shear(i,j,k)
        end do
      end do
    end do
    do k = 1, ke
      do j = 3, je-2
        do i = 3, ie-2
          u(i,j,k) = u(i,j,k) + (txx(i+1,j,k) - txx(i,j,k))*rdx(j) + (txy(i,j,k) - txy(i,j-1,k))*rdy
          v(i,j,k) = v(i,j,k) + (txy(i,j,k) - txy(i-1,j,k))*rdx(j) - (txx(i,j+1,k) - txx(i,j,k))*rdy
        end do
      end do
    end do
    deallocate(txx, txy)
  end subroutine mix

  subroutine walls(f)
    real, intent(inout) :: f(:,:,:)
    integer :: m, n
    m = size(f, 1)
    n = size(f, 2)
    f(2,:,:) = f(3,:,:)
    f(m-1,:,:) = f(m-2,:,:)
    f(:,2,:) = f(:,3,:)
    f(:,n-1,:) = f(:,n-2,:)
  end subroutine walls
end module smagorinsky
