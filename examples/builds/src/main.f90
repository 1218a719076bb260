program main
  use heat, only: advance
  use report, only: show
  implicit none
  real(8) :: old(5) = [0, 0, 1, 0, 0], new(5) = 0
  call advance(5, old, new)
  call show(new)
end program
