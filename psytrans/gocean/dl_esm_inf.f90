! What psytrans takes the dl_esm_inf library to declare, where its source is not on the search
! paths. Procedures have no bodies, so a call to one is a call to unknown code.
module kind_params_mod
  use iso_c_binding
  implicit none
  integer, parameter :: go_wp = 8, go_dp = 8
end module

module global_parameters_mod
  implicit none
  integer, parameter :: name_len = 1024
  integer, parameter :: go_vertices = 0, go_edges = 1, go_cells = 2, go_fe = 0
end module

module argument_mod
  implicit none
  integer, parameter :: go_read = 0, go_write = 1, go_readwrite = 2, go_inc = 3
  integer, parameter :: go_min = 4, go_max = 5, go_sum = 6
  integer, parameter :: go_r_scalar = 0, go_i_scalar = 1
  integer, parameter :: go_every = 1, go_cu = 1, go_cv = 2, go_ct = 3, go_cf = 4
  integer, parameter :: go_time_step = 1, go_grid_mask_t = 5
  integer, parameter :: go_grid_area_t = 2, go_grid_area_u = 3, go_grid_area_v = 4
  integer, parameter :: go_grid_dx_t = 6, go_grid_dx_u = 7, go_grid_dx_v = 8
  integer, parameter :: go_grid_dy_t = 9, go_grid_dy_u = 10, go_grid_dy_v = 11
  integer, parameter :: go_grid_lat_u = 12, go_grid_lat_v = 13
  integer, parameter :: go_grid_dx_const = 14, go_grid_dy_const = 15
  integer, parameter :: go_grid_x_min_index = 16, go_grid_x_max_index = 17
  integer, parameter :: go_grid_y_min_index = 18, go_grid_y_max_index = 19
  type go_stencil
    integer :: first_row, second_row, third_row
  end type
  type go_arg
    integer :: arg_intent, element
    type(go_stencil) :: stencil_type = go_stencil(0, 0, 0)
  end type
end module

module kernel_mod
  use argument_mod, only: go_arg, go_stencil, go_read, go_write, go_readwrite, go_inc
  use argument_mod, only: go_min, go_max, go_sum
  use global_parameters_mod, only: go_vertices, go_edges, go_cells, go_fe
  implicit none
  private :: go_stencil
  integer, parameter :: go_internal_pts = 0, go_external_pts = 1, go_all_pts = 2, go_dofs = 5
  integer, parameter :: go_orthogonal_regular = 7, go_orthogonal_curvilinear = 8
  type(go_stencil), parameter :: go_pointwise = go_stencil(0, 10, 0)
  type kernel_type
  end type
end module

module region_mod
  implicit none
  type region_type
    integer :: nx, ny, xstart, xstop, ystart, ystop
  end type
end module

module halo_mod
  use region_mod, only: region_type
  implicit none
  private
  type, public :: halo_type
    integer :: needs_update
    type(region_type) :: source, dest
  end type
end module

module tile_mod
  use region_mod, only: region_type
  implicit none
  type tile_type
    type(region_type) :: internal, whole
  end type
end module

module decomposition_mod
  use region_mod, only: region_type
  implicit none
  type subdomain_type
    type(region_type) :: global, internal
  end type
  type decomposition_type
    integer :: global_nx, global_ny, nx, ny, ndomains, max_width, max_height
    type(subdomain_type), allocatable :: subdomains(:)
    integer, allocatable :: proc_subdomains(:,:)
  end type
end module

module parallel_mod
  use decomposition_mod, only: decomposition_type
  implicit none
  integer, external :: get_rank, get_num_ranks
  logical, external :: on_master
  type(decomposition_type), external :: go_decompose
  external :: parallel_init, parallel_finalise, parallel_abort, map_comms
end module

module gocean_mod
  implicit none
  external :: gocean_initialise, gocean_finalise, gocean_stop
  external :: model_write_log
end module

module grid_mod
  use iso_c_binding, only: c_ptr
  use kind_params_mod, only: go_wp
  use decomposition_mod, only: decomposition_type, subdomain_type
  implicit none
  private :: c_ptr, go_wp, decomposition_type, subdomain_type
  integer, parameter :: go_arakawa_c = 0, go_arakawa_b = 1
  integer, parameter :: go_offset_sw = 0, go_offset_se = 1, go_offset_nw = 2, go_offset_ne = 3
  integer, parameter :: go_offset_any = 4
  integer, parameter :: go_bc_periodic = 0, go_bc_external = 1, go_bc_none = 2
  integer, parameter :: halo_width_x = 1, halo_width_y = 1
  type grid_type
    integer :: name, offset, global_nx, global_ny, nx, ny, boundary_conditions(3)
    real(go_wp) :: dx, dy
    type(subdomain_type) :: subdomain
    type(decomposition_type) :: decomp
    integer, allocatable :: tmask(:,:)
    real(go_wp), allocatable, dimension(:,:) :: dx_t, dx_u, dx_v, dx_f, dy_t, dy_u, dy_v, dy_f
    real(go_wp), allocatable, dimension(:,:) :: area_t, area_u, area_v, gphiu, gphiv, gphif, xt, yt
    type(c_ptr) :: tmask_device, dx_t_device, dx_u_device, dx_v_device, dx_f_device
    type(c_ptr) :: dy_t_device, dy_u_device, dy_v_device, dy_f_device
    type(c_ptr) :: area_t_device, area_u_device, area_v_device
    type(c_ptr) :: gphiu_device, gphiv_device, gphif_device, xt_device, yt_device
  contains
    procedure :: get_tmask, decompose
  end type
  external :: grid_init
end module

module field_mod
  use iso_c_binding, only: c_ptr
  use kind_params_mod, only: go_wp
  use region_mod, only: region_type
  use halo_mod, only: halo_type
  use tile_mod, only: tile_type
  use grid_mod, only: grid_type
  implicit none
  private :: c_ptr, go_wp, region_type, halo_type, tile_type, grid_type
  integer, parameter :: go_u_points = 0, go_v_points = 1, go_t_points = 2, go_f_points = 3
  integer, parameter :: go_all_points = 4, nboundary = 1
  logical, parameter :: tiled_fields = .false.
  type field_type
    integer :: defined_on, num_halos
    type(grid_type), pointer :: grid
    type(region_type) :: internal, whole
    type(halo_type), allocatable :: halo(:)
    logical :: data_on_device
    procedure(), pointer, nopass :: read_from_device_c, read_from_device_f
    procedure(), pointer, nopass :: write_to_device_c, write_to_device_f
  end type
  type, extends(field_type) :: r2d_field
    integer :: ntiles
    type(tile_type), allocatable :: tile(:)
    real(go_wp), allocatable :: data(:,:)
    type(c_ptr) :: device_ptr
  contains
    procedure :: get_data, set_data, halo_exchange, gather_inner_data
    procedure :: read_from_device, write_to_device, read_halo_from_device, write_halo_to_device
  end type
  real(go_wp), external :: field_checksum
  external :: copy_field, set_field, free_field
end module
