program main
  use model, only: step
  implicit none
  integer, parameter :: n = 600
  real(8), allocatable :: u(:, :)
  real(8) :: total

  allocate (u(n, n), source=0d0)
  u(:, 1) = 100
  call step(n, n, 50, 0.2d0, u, total)
  print '(a, es20.12)', 'total heat', total
end program main
