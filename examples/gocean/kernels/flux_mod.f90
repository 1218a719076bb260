! The volume that flows through each face of a cell, per metre and second.
module flux_mod
  use kind_params_mod
  use argument_mod
  use kernel_mod
  use grid_mod, only: GO_OFFSET_NE
  implicit none

  type, extends(kernel_type) :: flux_east
    type(go_arg), dimension(3) :: meta_args = [ &
      go_arg(GO_WRITE, GO_CU, GO_POINTWISE), &
      go_arg(GO_READ, GO_CU, GO_POINTWISE), &
      go_arg(GO_READ, GO_CT, go_stencil(000, 011, 000))]
    integer :: iterates_over = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => flux_east_code
  end type flux_east

  type, extends(kernel_type) :: flux_north
    type(go_arg), dimension(3) :: meta_args = [ &
      go_arg(GO_WRITE, GO_CV, GO_POINTWISE), &
      go_arg(GO_READ, GO_CV, GO_POINTWISE), &
      go_arg(GO_READ, GO_CT, go_stencil(010, 010, 000))]
    integer :: iterates_over = GO_INTERNAL_PTS
    integer :: index_offset = GO_OFFSET_NE
  contains
    procedure, nopass :: code => flux_north_code
  end type flux_north

contains

  subroutine flux_east_code(i, j, flux, u, depth)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: flux(:,:)
    real(go_wp), intent(in) :: u(:,:), depth(:,:)

    flux(i,j) = 0.5_go_wp*(depth(i,j) + depth(i+1,j))*u(i,j)
  end subroutine flux_east_code

  subroutine flux_north_code(i, j, flux, v, depth)
    integer, intent(in) :: i, j
    real(go_wp), intent(inout) :: flux(:,:)
    real(go_wp), intent(in) :: v(:,:), depth(:,:)

    flux(i,j) = 0.5_go_wp*(depth(i,j) + depth(i,j+1))*v(i,j)
  end subroutine flux_north_code
end module flux_mod
