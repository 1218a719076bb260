! A cell's depth falls by what flows out of it.
module continuity_mod
  use kind_params_mod
  use argument_mod
  use kernel_mod
  use grid_mod, only: GO_OFFSET_NE
  implicit none

  type, extends(kernel_type) :: continuity
    type(go_arg), dimension(6) :: meta_args = [ &
      go_arg(GO_READWRITE, GO_CT, GO_POINTWISE), &
      go_arg(GO_READ, GO_CU, go_stencil(000, 110, 000)), &
      go_arg(GO_READ, GO_CV, go_stencil(000, 010, 010)), &
      go_arg(GO_READ, GO_R_SCALAR, GO_POINTWISE), &
      go_arg(GO_READ, GO_GRID_DX_CONST), &
      go_arg(GO_READ, GO_GRID_DY_CONST)]
    integer :: iterates_over = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => continuity_code
  end type continuity

contains

  subroutine continuity_code(i, j, depth, east, north, dt, dx, dy)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: depth(:,:)
    real(go_wp), intent(in) :: east(:,:), north(:,:), dt, dx, dy

    depth(i,j) = depth(i,j) - dt*((east(i,j) - east(i-1,j))/dx + (north(i,j) - north(i,j-1))/dy)
  end subroutine continuity_code
end module continuity_mod
