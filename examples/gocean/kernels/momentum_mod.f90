! Water speeds up down the slope of its surface, and friction slows it. None flows onto land.
module momentum_mod
  use kind_params_mod
  use argument_mod
  use kernel_mod
  use grid_mod, only: GO_OFFSET_NE
  implicit none
  real(go_wp), parameter :: gravity = 9.81_go_wp, drag = 1.0e-4_go_wp

  type, extends(kernel_type) :: momentum_east
    type(go_arg), dimension(5) :: meta_args = [ &
      go_arg(GO_READWRITE, GO_CU, GO_POINTWISE), &
      go_arg(GO_READ, GO_CT, go_stencil(000, 011, 000)), &
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &
      go_arg(GO_READ, GO_GRID_MASK_T), &
      go_arg(GO_READ, GO_GRID_DX_CONST)]
    integer :: iterates_over = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => momentum_east_code
  end type momentum_east

  type, extends(kernel_type) :: momentum_north
    type(go_arg), dimension(5) :: meta_args = [ &
      go_arg(GO_READWRITE, GO_CV, GO_POINTWISE), &
      go_arg(GO_READ, GO_CT, go_stencil(010, 010, 000)), &
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &
      go_arg(GO_READ, GO_GRID_MASK_T), &
      go_arg(GO_READ, GO_GRID_DY_CONST)]
    integer :: iterates_over = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => momentum_north_code
  end type momentum_north

contains

  subroutine momentum_east_code(i, j, u, depth, dt, is_water, dx)
    integer, intent(in) :: i, j, is_water(:,:)
    real(go_wp), intent(inout) :: u(:,:)
    real(go_wp), intent(in) :: depth(:,:), dt, dx

    if (is_water(i,j) == 0 .or. is_water(i+1,j) == 0) return
    u(i,j) = u(i,j) - dt*(gravity*(depth(i+1,j) - depth(i,j))/dx + drag*u(i,j))
  end subroutine momentum_east_code

  subroutine momentum_north_code(i, j, v, depth, dt, is_water, dy)
    integer, intent(in) :: i, j, is_water(:,:)
    real(go_wp), intent(inout) :: v(:,:)
    real(go_wp), intent(in) :: depth(:,:), dt, dy

    if (is_water(i,j) == 0 .or. is_water(i,j+1) == 0) return
    v(i,j) = v(i,j) - dt*(gravity*(depth(i,j+1) - depth(i,j))/dy + drag*v(i,j))
  end subroutine momentum_north_code
end module momentum_mod
