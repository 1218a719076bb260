! The names that kernel metadata is written in. psytrans reads the names, not their values.
module kind_params_mod
  implicit none
  integer, parameter :: go_wp = selected_real_kind(12, 307)
end module kind_params_mod

module argument_mod
  implicit none
  integer, parameter :: GO_READ = 0, GO_WRITE = 1, GO_READWRITE = 2
  integer, parameter :: GO_CU = 1, GO_CV = 2, GO_CT = 3, GO_CF = 4, GO_EVERY = 5
  integer, parameter :: GO_R_SCALAR = 6, GO_I_SCALAR = 7
  integer, parameter :: GO_GRID_MASK_T = 8, GO_GRID_DX_CONST = 9, GO_GRID_DY_CONST = 10

  type :: go_stencil
    integer :: first_row, second_row, third_row
  end type go_stencil

  type :: go_arg
    integer :: arg_intent, element
    type(go_stencil) :: stencil_type = go_stencil(000, 010, 000)
  end type go_arg
end module argument_mod

module kernel_mod
  use argument_mod, only: go_stencil
  implicit none
  integer, parameter :: GO_INTERNAL_PTS = 0, GO_EXTERNAL_PTS = 1, GO_ALL_PTS = 2
  type(go_stencil), parameter :: GO_POINTWISE = go_stencil(000, 010, 000)

  type :: kernel_type
  end type kernel_type
end module kernel_mod
