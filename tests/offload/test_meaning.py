"""What a kernel must know of its arguments and subscripts, beyond their values."""

import pytest

from psytrans.psyir import Loop
from psytrans.transformations import OpenCLTrans, TransformationError

CALLEES = """
pure real(8) function if_there(x)
  real(8), intent(in), optional :: x(:)
  if_there = -1
  if (present(x)) if_there = x(2)
end function
pure real(8) function handed_on(x)
  real(8), intent(in), optional, allocatable :: x(:)
  handed_on = merge(10, 20, present(x)) + if_there(x)
end function
pure real(8) function start_of(p)
  real(8), pointer, intent(in) :: p(:)
  start_of = 100*lbound(p, 1) + p(2)
end function
pure subroutine bump(y, x)
  real(8), intent(inout) :: y
  real(8), intent(inout), optional :: x
  if (present(x)) x = x + 1
  y = y + or_seven(x)
end subroutine
pure real(8) function bumped(y)
  real(8), intent(in) :: y
  bumped = y
  call bump(bumped)
end function
pure real(8) function or_seven(x)
  real(8), intent(in), optional :: x
  or_seven = 7
  if (present(x)) or_seven = x
end function
"""
MODULE = """
type tile
  real(8), allocatable :: u(:), v(:)
  real(8) :: x
end type
type face
  real(8) :: area
end type
type cell
  type(face) :: faces(2)
end type
"""
LOCAL = """
type(tile) :: t, tiles(3)
type(cell) :: cells(3)
real(8), allocatable :: w(:)
integer, allocatable :: next(:)
real(8), target :: z(n)
real(8) :: f
f(k) = tiles(k)%x
"""
LOOPS = {
    "a component that is not allocated is absent": "if_there(t%u) + 9*if_there(t%v)",
    "an allocatable dummy is present though not allocated": "handed_on(w)",
    "a pointer to a section starts at 1": "start_of(z(3:6))",
    "an absent scalar is passed on unread": "bumped(b(i))",
    "a statement function's dummy is no fixed subscript": "f(mod(i, 3) + 1)",
}


def test_calls_in_kernels(program, offload):
    loops = [
        f"do i = 1, n; a(i,{at}) = {text}; end do" for at, text in enumerate(LOOPS.values(), 1)
    ]
    body = "\n".join(["t%v = b; z = b; k = 1; tiles%x = [4, 5, 6]", *loops])
    case = program(body, real="a(n,5), b(n)", local=LOCAL, module=MODULE, contains=CALLEES)
    built = offload(case)
    built.checked()
    assert built.summary.count("offloaded as work_a") == len(LOOPS)


def test_the_host_reads_nothing_that_the_loop_would_not_reach(program, offload, kind):
    body = """
    cells%faces(2)%area = 4
    j = 2**29
    do i = 1, n
      if (j <= 3) a(i,1) = tiles(j)%u(i)
    end do
    do i = 1, n
      if (j <= 3) a(i,1) = tiles(next(j))%u(i) + tiles(next(next(1)))%x
    end do
    do j = 1, n - 7; do i = 1, int(w(1)); a(i,j) = 0; end do; end do
    w = [3d0]
    do j = 1, n; do i = 1, int(w(1)); a(i,j) = 9; end do; end do
    """
    built = offload(program(body, real="a(n,n)", local=LOCAL, module=MODULE), kind)
    built.checked()
    assert built.summary.count("offloaded as work_a") == 5


def test_a_pointer_that_the_loop_never_follows_may_be_undefined(program, offload):
    body = """
    allocate(whole(2**24)); whole(1) = 1
    part => whole; one => whole(9)
    allocate(many(2**19)); lost => many(9)
    deallocate(whole, many)
    do i = 1, n; if (n > 99) a(i) = lost%u(i) + lost%x; end do
    do i = 1, n; if (n > 99) a(i) = part(i); end do
    do i = 1, n; a(i) = a(i) + 1; if (n > 99) a(i) = one; end do
    """
    local = "real(8), pointer :: whole(:), part(:), one\ntype(tile), pointer :: many(:), lost"
    case = program(body, real="a(n)", local=local, module=MODULE)
    assert offload(case).checked().count("kernel")


def test_a_function_may_return_a_pointer_to_what_kernels_use(program, offload):
    routines = """
    function tail(k)
      integer :: k
      real(8), pointer :: tail(:)
      tail => kept(k:)
    end function
    subroutine double(x)
      real(8) :: x(:)
      x = 2*x
    end subroutine
    """
    body = "kept = 1\ncall double(tail(2))\nkept = kept + 1\na = kept(:n)"
    case = program(body, real="a(n)", module="real(8), target :: kept(9)", contains=routines)
    offload(case, fuse=True).checked()


def test_a_failed_allocation_keeps_the_values(program, offload):
    body = "allocate(w(n))\nw = a + 1\nw(2) = 77\nallocate(w(n), stat=k)\na = 2*w"
    offload(program(body, real="a(n)", local="real(8), allocatable :: w(:)")).checked()


def test_complex_arrays_need_only_the_alignment_of_their_parts(program, offload):
    module = "real(8) :: x, y\ncomplex(8) :: z(100), c(100)\ncommon /both/ x, z, y, c"
    body = """
    z = 1; c = 2
    do i = 1, 100; z(i) = z(i)*(1,2) + i; c(i) = c(i) + z(i); end do
    a = real(z(:n)) + aimag(c(:n))
    """
    assert offload(program(body, real="a(n)", module=module), "cpu").checked().count("kernel")


def test_a_gathered_selector_is_a_value_and_any_integer_but_zero_is_true(program, offload):
    body = """
    do i = 1, n; m(i) = i - 2; end do
    do k = 1, 3
      p = [(1 + mod(i + k, n), i = 1, n)]
      associate (x => b(p))
        do i = 1, n; a(i) = 2*a(i) + merge(x(i), 0d0, m(i) .eqv. .true.); end do
      end associate
    end do
    """
    offload(program(body, real="a(n), b(n)", integer="p(n)", logical="m(n)")).checked()


def test_the_results_of_external_functions(source, offload):
    text = """
    interface
      function twice(b); real :: b(3), twice(3); end
    end interface
    print *, total([1., 2., 3.]), twice([1., 2., 3.])
    end
    function total(b)
      real :: b(3)
      total = 1
      do i = 1, 3; total = total + b(i); end do
    end
    function twice(b)
      real :: b(3), twice(3)
      do i = 1, 3; twice(i) = 2*b(i); end do
    end
    """
    assert offload(source(text), routines=("total", "twice")).checked().count("kernel") == 2


def test_an_array_in_a_named_constant_stays_on_the_host(program):
    module = "type table\nreal(8) :: v(2)\nend type\ntype(table), parameter :: t = table([1, 2])"
    case = program("do i = 1, 2; a(i) = t%v(i); end do", real="a(2)", module=module)
    with pytest.raises(TransformationError, match="no lasting address"):
        OpenCLTrans().apply(case.routine().walk(Loop)[0])
    assert case.output() == case.source


def test_flags_and_scratch_that_is_set_piecemeal(program, offload, kind):
    body = """
    some = .false.; every = .true.
    do i = 1, n
      if (a(i) > 0) t = 2*a(i)
      if (a(i) > 5) some = .true.
      if (a(i) > 50) every = .false.
      if (a(i) > 0) b(i) = t
    end do
    """
    case = program(body, real="a(n), b(n)", logical="some, every", local="real(8) :: t")
    assert offload(case, kind).checked(n=37).count("kernel")
