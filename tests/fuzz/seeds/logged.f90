module logged
  implicit none
contains
  subroutine work(n, a, b, s)
    integer, intent(in) :: n
    real :: a(n, n), b(n), s, t(n), x
    integer :: i, j
    t = 2*b
    do i = 1, n
      x = abs(s)
      b(i) = t(i) + x
    end do
    do j = 1, 4
      do i = 1, n
        a(i, j) = 0
      end do
    end do
    call halve(s)
    s = sum(b)
  end subroutine
  subroutine halve(x)
    real :: x
    if (x < 0) return
    x = x/2
  end subroutine
end module
