"""What the Python host does between kernels, compared with gfortran."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import psytrans
from psytrans.analysis import RefusalError
from psytrans.opencl.memory import RunError

TYPES = """
type grid
  integer :: m = 2
  real(8) :: w(0:2) = 5
  real(8), allocatable :: v(:)
end type
"""
MANY_LABELS = "".join(f"if (n > {k}0) go to {k}\ns = s + {k}\n{k} continue\n" for k in range(1, 26))
MANY_CASES = "".join(f"case ({k}); s = {k}\n" for k in range(120))

#: For each name: the body of `work(n, a, b, s, m)`, and what it needs declared.
BODIES = {
    "a subscript that the callee changes": (
        "do i = 1, n; k = 1; call step(k, a(k,i)); t = 1; call step(k, (t)); b(i) = t; end do",
        {
            "local": "real(8) :: t",
            "contains": "subroutine step(k, x); integer k; real(8) x; k = k + 1; x = x + 1; end",
        },
    ),
    "inner bounds of a nest that makes no trip": (
        "k = n - 37\ndo j = 1, k; do i = 1, n/k; a(i,j) = 0; end do; end do",
        {},
    ),
    "statement functions that call each other": (
        "x = 3\ndo i = 1, n; b(i) = f(b(i)); end do",
        {"local": "real(8) :: x, y, f, g\ng(y) = y + x\nf(y) = y*g(1d0 + y)"},
    ),
    "integers that overflow": (
        "m = n\ndo k = 1, 5; m = mod(m*1103515245 + 12345, 1000003); end do",
        {},
    ),
    "absent arguments that are passed on": (
        "call outer(b)",
        {
            "module": TYPES,
            "contains": """
            subroutine outer(x, count, g, z)
              real(8) :: x(:)
              integer, optional :: count
              type(grid), optional :: g
              real(8), allocatable, optional :: z(:)
              integer :: i
              do i = 2, size(x)
                x(i) = x(i-1) + 1
                if (present(count)) count = i
                if (present(g)) x(i) = g%m + g%v(i)
              end do
              call inner(x, count, g, z)
            end subroutine
            recursive subroutine inner(x, count, g, z)
              real(8) :: x(:)
              integer, optional :: count
              type(grid), optional :: g
              real(8), allocatable, optional :: z(:)
              if (present(count) .or. present(g) .or. present(z)) x(1) = -99
            end subroutine
            """,
        },
    ),
    "structures are reset, and size work arrays": (
        """
        g%m = 9; g%w(1) = 0; allocate(g%v(3))
        call reset(g); call sized(h, s)
        m = g%m; b(1) = g%w(1); b(2) = merge(1, 0, allocated(g%v))
        """,
        {
            "module": TYPES,
            "local": "type(grid) :: g, h",
            "contains": """
            recursive subroutine reset(g); type(grid), intent(out) :: g; g%w(0) = 1; end
            recursive subroutine sized(g, s)
              type(grid) :: g
              real(8) :: s, t(g%m)
              t(2) = 1; s = size(t) + t(2)
            end
            """,
        },
    ),
    "bounds that use another dummy's": (
        "call sized(a(:,1), b, m)",
        {
            "contains": """
            recursive subroutine sized(x, y, m)
              real(8) :: y(-4:), x(ubound(y, 1))
              integer :: m
              m = size(x)
            end
            """
        },
    ),
    "a value argument of a routine that is not understood": (
        "m = 1; call bump(m)",
        {
            "contains": """
            recursive subroutine bump(k)
              integer, value :: k
              k = k + 1; if (k < 0) call abort
            end
            """
        },
    ),
    "allocations that fail softly": (
        """
        deallocate(t, stat=k); b(1) = min(k, 1)
        allocate(t(n), stat=k); b(2) = k
        allocate(t(2), stat=k); b(3) = min(k, 1); m = size(t)
        """,
        {"local": "real(8), allocatable :: t(:)"},
    ),
    "allocation from a source, and moving it": (
        """
        allocate(t(0:n), source=2d0); t(0) = 7
        allocate(u, source=t); call move_alloc(u, t); allocate(u, mold=t)
        b(1) = t(0); b(2) = t(n); m = lbound(u, 1) + size(u)
        """,
        {"local": "real(8), allocatable :: t(:), u(:)"},
    ),
    "constants and labels as arguments, clocks, and output that is not reached": (
        """
        call cpu_time(start); call system_clock(k, count_rate=j)
        call add('table', w, b); call add('list', [3d0, 4d0], b)
        m = merge(1, 0, start >= 0 .and. j > 0)
        if (n < 0) print *, (b(i), i = 1, 2), 'a'//'b', w, items(1)%m
        if (n < 0) print *, items(1)%m
        """,
        {
            "module": TYPES + "real(8), parameter :: w(2) = [1, 2]",
            "local": "real :: start\ntype(grid) :: items(2)",
            "contains": """
            recursive subroutine add(label, x, y)
              character(*) :: label
              real(8) :: x(:), y(2)
              if (size(x) /= 2) print *, label
              y = y + x
            end
            """,
        },
    ),
    "blocks": (
        """
        do k = 1, 2
          block
            real(8) :: s(0:n+k), t
            integer, save :: calls = 0
            t = k; calls = calls + 1
            do i = 0, n + k; s(i) = i*t; end do
            block
              integer :: t
              t = 7; m = m + t + calls
            end block
            do i = 1, n; b(i) = b(i) + s(n+k-i) + t; end do
          end block
        end do
        """,
        {},
    ),
    "a saved variable of an internal procedure": (
        """
        call count(); call count()
        contains
        subroutine count()
          integer :: calls = 0
          calls = calls + 1; m = m + calls
        end subroutine
        """,
        {},
    ),
    "associate": (
        """
        do i = 0, n; t(i) = i; end do
        allocate(g%v(-1:n)); g%v = 2
        associate (u => t, row => a(2,:), total => s, half => n/2, corner => a(n,n), h => g)
          do i = 1, half; row(i) = u(i-1) + total + lbound(u, 1) + h%v(i-2); end do
          do i = 1, n; total = total + row(i); end do
          corner = corner + total
          associate (v => h%v, w => h%w)
            do i = 1, 3; b(i) = v(i-2) + w(i-1) + corner; end do
          end associate
        end associate
        """,
        {"module": TYPES, "local": "real(8) :: t(0:n)\ntype(grid) :: g"},
    ),
    "data": (
        "do i = 1, 3; b(i) = x + y(i) + z(i,1) + z(i,2); end do\nif (flag) m = count",
        {
            "local": """
            real(8) :: x, y(3), z(3,2)
            integer :: count
            logical :: flag
            integer, parameter :: two = 2
            data x /0.1/, y /two*1d0, -3/ flag, count /.true., 2.9/
            data (z(i,1), i = 3, 1, -1), z(1,2) /1, 2, 3, 4/, (z(i,2), i = 2, 3) /2*7/
            """
        },
    ),
    "vector subscripts as arguments": (
        "pick(1) = 5; pick(2) = 2; pick(3) = 5\ncall total(a(pick,2:4), s)",
        {
            "local": "integer :: pick(3)",
            "contains": """
            recursive subroutine total(x, s)
              real(8), intent(in) :: x(:,:)
              real(8) :: s
              integer :: i, j
              do j = 1, 3; do i = 1, 3; s = s + x(i,j)*(i + 10*j); end do; end do
            end
            """,
        },
    ),
    "strided pointers": (
        """
        do i = 1, 20; t(i) = i; end do
        p => t(1:20:2); q => t(20:1:-2)
        do i = 1, 10; p(i) = p(i) + 3*q(i); end do
        q => p(2:6:2); q(2) = -1
        do i = 1, 20; b(i) = t(i); end do
        p => null(); nullify(q)
        m = merge(1, 0, associated(p) .or. associated(q))
        """,
        {"local": "real(8), target :: t(20)\nreal(8), pointer :: p(:), q(:)"},
    ),
    "many labels and cases": (f"select case (n)\n{MANY_CASES}end select\n{MANY_LABELS}", {}),
    "an element as the start of an array, in a device function": (
        "do i = 1, n; call tail(n, a(i,:)); end do",
        {
            "contains": """
            subroutine tail(m, x); integer m; real(8) x(m); call pair(x(m-1)); end
            subroutine pair(y); real(8) y(2); y(2) = y(1) + 1; end
            """
        },
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_the_host_agrees_with_gfortran(program, compare, name):
    body, declarations = BODIES[name]
    case = program(body, real="a(n,n), b(n), s", integer="m", **declarations)
    compare(case, parallel=False, options={"fuse": False})


def test_common_is_shared_by_position_and_set_by_block_data(source, compare):
    text = """
    subroutine work(n, a)
      real(8) a(n), t(3)
      common /c/ t, k
      do i = 1, 3; t(i) = t(i) + k; end do
      call other(a)
    end
    recursive subroutine other(a)
      real(8) a(3), u(3)
      common /C/ u, l
      do i = 1, 3; u(i) = 2*u(i); a(i) = u(i) + l; end do
    end
    block data
      real(8) v(3)
      common /c/ v, m
      data v, m /1, 2, 3, 10/
    end
    """
    compare(source(text))


SOURCE = """
module store
  implicit none
  type inner
    integer :: early = 1, late = 2
  end type
  type field
    real(8), allocatable :: v(:)
    real(8) :: w(0:1)
    type(inner) :: counts
  end type
  type, extends(inner) :: child
  end type
  type tracked
    integer :: k
  contains
    final :: forget
  end type
  type(field), target :: kept
  real(8), allocatable, target :: levels(:,:)
  real(8), pointer :: now(:) => null(), edge(:) => null(), inside(:) => null()
contains
  subroutine start(f)
    type(field) :: f
    allocate(f%v(-2:2), kept%v(0:4), levels(0:2,2))
    f%v = [1, 2, 3, 4, 5]; kept%v = 10*f%v; levels = 0
    now => levels(:,2); edge => levels(0,:); inside => kept%v(1:)
    kept%counts%early = 5
  end subroutine
  real(8) function middle(f)
    type(field) :: f
    middle = f%v(0) + f%w(0) + kept%v(0) + kept%counts%late
  end function
  subroutine advance()
    now = now + 1
    edge = edge + 10
    inside = inside + kept%v(0)
  end subroutine
  function ramp(n) result(r)
    integer :: n, i, r(0:n)
    do i = 0, n; r(i) = i; end do
  end function
  subroutine smooth(n, a, b)
    integer :: n, i
    real(8) :: a(:), b(n)
    do i = 1, n; b(i) = a(i+1); end do
  end subroutine
  subroutine unready(n)
    integer :: n, i
    do i = 1, n; levels(i,1) = 0; end do
  end subroutine
  subroutine old(n, a)
    integer :: n, i
    real(8) :: a(2,2)
    do i = 1, n; a(i,1) = i; end do
  end subroutine
  subroutine report(n, a)
    integer :: n
    real :: a(2)
    print *, 'it''s, n:', n + 1, a, n > 0
    write (*,*) a(1)/10
  end subroutine
  subroutine by_value(counts)
    type(inner), value :: counts
    counts%early = 0
  end subroutine
  subroutine finalised()
    type(tracked) :: t
    t%k = 1
  end subroutine
  subroutine forget(t)
    type(tracked) :: t
    kept%counts%late = 0
  end subroutine
  subroutine parent(c)
    type(child) :: c
    c%inner%early = c%early + 1
  end subroutine
  recursive subroutine any_rank(x)
    integer :: x(..)
  end subroutine
  subroutine ranked()
    call any_rank(kept%counts%late)
  end subroutine
  subroutine first(x)
    real(8), intent(out) :: x(2)
    integer :: k
    k = x(1)/x(1)
    x(2) = 1
  end subroutine
end module
"""


@pytest.fixture
def model(device_kind):
    return psytrans.load(psytrans.parse(SOURCE), device_kind=device_kind)


def test_lower_bounds_and_pointers_last_between_calls(model):
    field = {"v": None, "w": np.array([100.0, 200.0])}
    model.start(field)
    assert model.middle(field).middle == 3 + 100 + 10 + 2
    model.advance()
    model.advance()
    assert model.variables.levels.tolist() == [[20, 22], [0, 2], [0, 2]]
    assert model.variables.kept["v"].tolist() == [10, 40, 50, 60, 70]


def test_a_function_can_return_an_array(model):
    assert model.ramp(3).ramp.tolist() == [0, 1, 2, 3]


def test_a_kernel_that_would_leave_its_arrays_is_not_launched(model):
    b = np.zeros(4)
    with pytest.raises(RunError, match=r":\d+: the loop uses a\(2:5\), outside its bounds \(1:4\)"):
        model.smooth(4, np.ones(4), b)
    with pytest.raises(RunError, match="'levels' is used, but is absent or not allocated"):
        model.unready(2)
    with pytest.raises(RunError, match="outside its bounds"):
        model.old(5, np.zeros((2, 2)))
    assert not model.counts["launches"]
    model.unready(0)
    assert model.smooth(0, np.ones(0), np.ones(0)).b.size == 0
    assert model.old(4, np.zeros((2, 2))).a.tolist() == [[1, 3], [2, 4]]


def test_list_directed_output_is_printed(model, capsys):
    model.report(2, np.float32([1, 2.5]))
    assert capsys.readouterr().out == " it's, n: 3 1.0 2.5 T\n 0.1\n"


@pytest.mark.parametrize(
    ("routine", "words"),
    [("by_value", "VALUE"), ("finalised", "FINAL"), ("parent", "parent type"), ("ranked", "rank")],
)
def test_what_would_be_wrong_is_refused(model, routine, words):
    with pytest.raises(RefusalError, match=words):
        model[routine]


def test_many_calls_from_several_threads_are_right_and_keep_nothing(model):
    def calls(seed):
        a, b = np.full(5, float(seed)), np.zeros(4)
        return all((model.smooth(4, a, b).b == seed).all() for _ in range(250))

    def live_objects():
        gc.collect()
        return len(gc.get_objects())

    calls(0)
    before = live_objects()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(calls, range(4)))
    assert live_objects() < before + 200


def test_nan_as_an_integer_is_no_error(model):
    assert model.first().x[1] == 1


def test_inherited_components_are_reset_and_targets_keep_their_gaps(program, compare):
    module = f"{TYPES}type, extends(grid) :: mesh\ninteger :: q\nend type\nreal(8), pointer :: p(:)"
    body = """
    g%m = 9; z = a
    call start(g, z(1:n:2))
    p(2) = 99
    a = z + p(1) + g%m + g%q
    """
    contains = """
    subroutine start(g, x)
      type(mesh), intent(out) :: g
      real(8), target :: x(:)
      g%q = 1
      x = x + 1
      p => x
    end subroutine
    """
    local = "type(mesh) :: g\nreal(8), target :: z(n)"
    case = program(body, real="a(n)", module=module, local=local, contains=contains)
    compare(case, parallel=False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "real, target, save :: g\ncall both(g)\ncontains\n"
            "subroutine both(x)\nreal, target :: x\ng = 5\ny = x\nend subroutine",
            "another name",
        ),
        (
            "type t\nreal :: x\nend type\ntype(t), target, save :: g\nreal :: y(4)\n"
            "do i = 1, 4\ncall both(g, y(i))\nend do\ncontains\nsubroutine both(s, z)\n"
            "type(t), target :: s\ns%x = s%x + 1\nz = g%x\nend subroutine",
            "another name",
        ),
        ("use elsewhere, only: m\nreal :: w(4), y\ndata w /m*1.0/\ny = w(1)", "count"),
    ],
)
def test_what_cannot_be_known_is_refused(text, words):
    with pytest.raises(RefusalError, match=words):
        psytrans.load(psytrans.parse(f"subroutine work(y)\n{text}\nend"), fuse=False)["work"]


def test_complex_arrays_need_only_the_alignment_of_their_parts():
    text = "subroutine work(z)\ncomplex(8) :: z(:)\nz = z*z + 1\nend"
    work, parts = psytrans.load(psytrans.parse(text), device_kind="cpu").work, np.ones(201)
    for z in (parts[:-1].view(complex), parts[1:].view(complex)):
        z[:] = 1 + 1j
        work(z)
        assert (z == 1 + 2j).all()


def test_a_gathered_selector_is_a_value(program, compare):
    body = "p(1) = 3; p(2) = 1\nassociate (x => a(p))\na(3) = 77\ns = x(1) + x(2)\nend associate"
    compare(program(body, real="a(n), s", integer="p(2)"), parallel=False)


COUNTING = """
integer function next()
  calls = calls + 1
  next = calls
end function
pure integer function twice(m)
  integer, intent(in) :: m
  twice = 2*m
end function
pure integer function half(m)
  integer, intent(in) :: m
  half = m/2
end function
subroutine bump(x)
  real(8) :: x
  x = x + 1
end subroutine
"""


def test_functions_in_bounds_and_sections_and_long_sums_that_overflow(program, compare):
    body = """
    associate (x => a(half(n):)); x(1) = size(w); end associate
    h = huge(h) - 3
    s = mod(h + n, 1000_8)
    """
    local, module = "real :: w(twice(n))\ninteger(8) :: h", "integer :: calls = 0"
    case = program(body, real="a(n), s", local=local, module=module, contains=COUNTING)
    compare(case, parallel=False, options={"fuse": False})


@pytest.mark.parametrize("body", ["a(1) = f(next())", "call bump(a(next()))"])
def test_a_function_with_side_effects_is_not_called_twice(program, body):
    local, module = "integer :: f\nf(k) = k + k", "integer :: calls = 0"
    case = program(body, real="a(n)", local=local, module=module, contains=COUNTING)
    with pytest.raises(RefusalError, match="side effects"):
        psytrans.load(case.tree, fuse=False)["work"]
