pure real(8) function g(a, n) result(r)
  implicit integer (i-n), real*8 (z)
  character(len=*), intent(in) :: a(n)*3
  real, allocatable :: p(:), c[:]
  h(x) = x + 1
  outer: do concurrent (i = 1:n, j = 1:2, i > j) local(x)
    if (a(i) == 'x''&
      &y') call t%u(1)%f(k=[integer :: (i, i = 1, 3)], *10)
    allocate (p(0:n), stat=i, source=(1.0, 2.0))
    select case (i)
    case (1:2, 4)
      where (p > 0) p = h(1.0_wp)
    case default
      exit outer
    end select
    associate (q => p(1:2)); forall (i = 1:2) q(i) = z'ff'; end associate
10 end do outer
  block
    integer :: k = 2**3
    do while (.not. .true.); cycle; end do
  end block
  where (p < 0)
    p = -p
  elsewhere
    p = 0
  end where
  write (*, '(a)', err=10) a(1)(1:2) // "b", (p(i), i = 1, 2)
  error stop 1
end function
