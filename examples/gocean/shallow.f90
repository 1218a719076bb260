! A mound of water spreads through a closed basin, around an island.
program shallow
  use kind_params_mod, only: go_wp
  use ranks_mod, only: rank, start_ranks, stop_ranks
  use grid_mod, only: basin, grid_type
  use field_mod
  use flux_mod, only: flux_east, flux_north
  use continuity_mod, only: continuity
  use momentum_mod, only: momentum_east, momentum_north
  implicit none
  integer, parameter :: columns = 120, rows = 90, steps = 200
  real(go_wp), parameter :: spacing = 1000, dt = 10
  type(grid_type), target :: grid
  type(r2d_field) :: depth, u, v, east, north
  integer :: i, j, step

  call start_ranks()
  grid = basin(columns, rows, spacing)
  depth = new_field(grid, GO_T_POINTS)
  u = new_field(grid, GO_U_POINTS)
  v = new_field(grid, GO_V_POINTS)
  east = new_field(grid, GO_U_POINTS)
  north = new_field(grid, GO_V_POINTS)
  do j = 1, grid%ny
    do i = 1, grid%nx
      depth%data(i,j) = 100 + exp(-((i - 40)**2 + (j + grid%rows_below - 35)**2)/50.0_go_wp)
      if ((i - 70)**2 + (j + grid%rows_below - 50)**2 < 80) grid%tmask(i,j) = 0
    end do
  end do

  do step = 1, steps
    call invoke(flux_east(east, u, depth), flux_north(north, v, depth), &
                continuity(depth, east, north, dt), name="mass")
    call invoke(momentum_east(u, depth, dt), momentum_north(v, depth, dt), name="momentum")
  end do

  call report("depth", depth)
  call report("u", u)
  call report("v", v)
  call stop_ranks()

contains

  subroutine report(name, field)
    character(*), intent(in) :: name
    type(r2d_field), intent(in) :: field
    real(go_wp) :: checksum

    checksum = field_checksum(field)
    if (rank == 0) print '(a5, es17.9)', name, checksum
  end subroutine report
end program shallow
