! Just enough of a grid and a field for a PSy layer, with the names that dl_esm_inf gives them.
module grid_mod
  use kind_params_mod, only: go_wp
  use ranks_mod, only: rank, ranks
  implicit none
  integer, parameter :: GO_OFFSET_SW = 0, GO_OFFSET_NE = 3, GO_OFFSET_ANY = 4

  type :: region_type
    integer :: xstart, xstop, ystart, ystop
  end type region_type

  type :: subdomain_type
    type(region_type) :: internal
  end type subdomain_type

  type :: grid_type
    ! The extents of this rank's arrays, and how many of the basin's rows lie below its own.
    integer :: nx, ny, rows_below
    real(go_wp) :: dx, dy
    ! 1 for water, 0 for land.
    integer, allocatable :: tmask(:,:)
    type(subdomain_type) :: subdomain
  end type grid_type

contains

  ! This rank's part of a basin that is all water. One ring of points surrounds it.
  function basin(columns, rows, spacing) result(grid)
    integer, intent(in) :: columns, rows
    real(go_wp), intent(in) :: spacing
    type(grid_type) :: grid

    grid%rows_below = rank*rows/ranks
    grid%nx = columns + 2
    grid%ny = (rank + 1)*rows/ranks - grid%rows_below + 2
    grid%dx = spacing
    grid%dy = spacing
    grid%subdomain%internal = region_type(2, grid%nx - 1, 2, grid%ny - 1)
    allocate(grid%tmask(grid%nx, grid%ny), source=1)
  end function basin
end module grid_mod

module field_mod
  use, intrinsic :: iso_c_binding, only: c_ptr, c_null_ptr
  use kind_params_mod, only: go_wp
  use grid_mod, only: grid_type, region_type
  use ranks_mod, only: rank, ranks, shift_row, total
  implicit none
  private
  public :: new_field, field_checksum
  integer, parameter, public :: GO_U_POINTS = 0, GO_V_POINTS = 1, GO_T_POINTS = 2, GO_F_POINTS = 3

  ! What is called before the host reads part of a field, and after it has written part.
  abstract interface
    subroutine reader(device, host, startx, starty, nx, ny, blocking)
      import
      type(c_ptr), intent(in) :: device
      real(go_wp), target, intent(inout) :: host(:,:)
      integer, intent(in) :: startx, starty, nx, ny
      logical, intent(in) :: blocking
    end subroutine reader

    subroutine writer(host, device, startx, starty, nx, ny, blocking)
      import
      type(c_ptr), intent(in) :: device
      real(go_wp), target, intent(in) :: host(:,:)
      integer, intent(in) :: startx, starty, nx, ny
      logical, intent(in) :: blocking
    end subroutine writer
  end interface

  type, public :: r2d_field
    type(grid_type), pointer :: grid
    type(region_type) :: internal, whole
    real(go_wp), allocatable :: data(:,:)
    logical :: data_on_device = .false.
    type(c_ptr) :: device_ptr = c_null_ptr
    procedure(reader), pointer, nopass :: read_from_device_f => null()
    procedure(writer), pointer, nopass :: write_to_device_f => null()
  contains
    procedure :: halo_exchange, get_data
  end type r2d_field

contains

  ! U and V points lie east and north of their T point, so the last ones are on the basin's wall.
  function new_field(grid, points) result(field)
    type(grid_type), intent(in), target :: grid
    integer, intent(in) :: points
    type(r2d_field) :: field
    type(region_type) :: own

    own = grid%subdomain%internal
    if (any(points == [GO_U_POINTS, GO_F_POINTS])) own%xstop = own%xstop - 1
    if (any(points == [GO_V_POINTS, GO_F_POINTS]) .and. rank == ranks - 1) own%ystop = own%ystop - 1
    field%grid => grid
    field%internal = own
    field%whole = region_type(own%xstart - 1, own%xstop + 1, own%ystart - 1, own%ystop + 1)
    allocate(field%data(grid%nx, grid%ny), source=0.0_go_wp)
  end function new_field

  ! The halo is one row deep.
  subroutine halo_exchange(field, depth)
    class(r2d_field), intent(inout) :: field
    integer, intent(in) :: depth

    associate (ny => field%grid%ny)
      if (rank > 0) call read_rows(field, 2, 1)
      if (rank < ranks - 1) call read_rows(field, ny - 1, 1)
      call shift_row(field%data(:, ny - 1), field%data(:, 1), +1)
      call shift_row(field%data(:, 2), field%data(:, ny), -1)
      if (rank > 0) call write_row(field, 1)
      if (rank < ranks - 1) call write_row(field, ny)
    end associate
  end subroutine halo_exchange

  function get_data(field) result(values)
    class(r2d_field), target, intent(inout) :: field
    real(go_wp), pointer :: values(:,:)

    call read_rows(field, 1, field%grid%ny)
    values => field%data
  end function get_data

  subroutine read_rows(field, first, count)
    class(r2d_field), intent(inout) :: field
    integer, intent(in) :: first, count

    if (.not. field%data_on_device) return
    call field%read_from_device_f(field%device_ptr, field%data, 1, first, field%grid%nx, count, &
                                  .true.)
  end subroutine read_rows

  subroutine write_row(field, row)
    class(r2d_field), intent(in) :: field
    integer, intent(in) :: row

    if (.not. field%data_on_device) return
    call field%write_to_device_f(field%data, field%device_ptr, 1, row, field%grid%nx, 1, .true.)
  end subroutine write_row

  real(go_wp) function field_checksum(field)
    type(r2d_field), intent(in) :: field

    associate (own => field%internal)
      field_checksum = total(sum(abs(field%data(own%xstart:own%xstop, own%ystart:own%ystop))))
    end associate
  end function field_checksum
end module field_mod
