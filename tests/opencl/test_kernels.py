"""Loops as kernels, against gfortran, in the forms for both kinds of device."""

import numpy as np
import pytest

GRID = "a(-2:n,0:3,2:4), b(-2:n,0:3,2:4)"


@pytest.mark.parametrize("n", [-5, 0, 1, 37, 40_000])
def test_a_nest_with_any_bounds_and_steps(program, compare, n):
    body = """
    do k = 4, 2, -1
      do j = 0, 3, 2
        do i = n, -1, -3
          t = b(i-1,j+1,k)
          a(i,j,k) = a(i,j,k) + t*i - j*k
        end do
      end do
    end do
    """
    model = compare(program(body, real=GRID, local="real(8) :: t"), n=n)
    assert len(model.work.kernels) == 1


@pytest.mark.parametrize("step", [3, -2])
def test_a_step_known_only_at_run_time(program, compare, step):
    body = "do i = merge(1, n, by > 0), merge(n, 1, by > 0), by; a(i) = i; end do"
    compare(program(body, real="a(n)", integer="by"), by=step)


@pytest.mark.parametrize("n", [0, 1, 37])
def test_counters_and_scalars_keep_their_last_values(program, compare, n):
    body = """
    i = -9
    do j = 1, n
      do i = 2, n, 3; a(i,j) = i*j; end do
    end do
    do k = 1, n; s = a(k,1) + k; a(k,1) = 2*s; end do
    ends(1) = i; ends(2) = j; ends(3) = k
    """
    compare(program(body, real="a(n,n), s", integer="ends(3)"), n=n)


def test_triangular_and_imperfect_nests(program, compare):
    body = """
    do j = 1, n
      do i = j+1, n; a(i,j) = a(j,i) + 1; end do
    end do
    do j = 1, n
      t = 2*b(j)
      do i = 1, n; a(i,j) = a(i,j)*t; end do
    end do
    do j = 1, n
      do i = 1, j; b(j) = b(j) + a(i,j); end do
    end do
    """
    compare(program(body, real="a(n,n), b(n)", local="real(8) :: t"))


def test_control_flow_inside_iterations(program, compare):
    body = """
    columns: do i = 1, n
      k = 0
      do j = 1, n
        if (p(j,i) == 0) cycle
        if (p(j,i) == 9) cycle columns
        if (p(j,i) == 7) exit
        k = k + abs(p(j,i))
      end do
      do while (k > 9); k = k/2; end do
      select case (k)
      case (:2, 4); r(i) = j
      case default; r(i) = -j
      case (6:8); r(i) = 100*k
      end select
      if (r(i) < 0) go to 10
      r(i) = r(i) + 1
    10 continue
    end do columns
    """
    compare(program(body, integer="p(n,n), r(n)"), n=13)


@pytest.mark.parametrize("n", [0, 1, 37, 100_000])
def test_reductions_count_the_old_value_once(program, compare, n):
    body = """
    do i = 1, n
      s = s + a(i)
      if (a(i) < 0) m = m - p(i) - 1
      top = max(top, a(i))
      if (p(i) < low) low = p(i)
      found = found .or. p(i) == 3
    end do
    """
    compare(program(body, real="a(n), s, top", integer="p(n), m, low", logical="found"), n=n)


def test_a_scatter_with_repeated_indices(program, compare):
    body = "do i = 1, n; h(p(i)) = h(p(i)) + a(i); end do"
    compare(program(body, real="a(n), h(-9:9)", integer="p(n)"), n=50_000)


@pytest.mark.parametrize("bound", ["5", "n"])
def test_private_work_arrays(program, compare, bound):
    body = f"""
    do i = 1, n
      w(0) = 0
      do k = 1, {bound}; w(k) = w(k-1) + a(i,k); end do
      do k = 1, {bound}; a(i,k) = w({bound}+1-k); end do
    end do
    """
    compare(program(body, real="a(n,n)", local=f"real(8) :: w(0:{bound})"), n=300)


def test_a_time_loop_keeps_its_data_on_the_device(program, compare):
    body = """
    do k = 1, 20
      do i = 2, n-1; w(i) = a(i-1) - a(i+1); end do
      do i = 2, n-1; a(i) = mod(w(i), 7d0) + k; end do
    end do
    """
    model = compare(program(body, real="a(n)", local="real(8) :: w(n)"), parallel=False)
    assert model.counts["launches"] == 40
    assert model.counts["uploads"] <= 1
    assert model.counts["downloads"] <= 1


def test_the_host_reads_and_writes_single_elements_between_kernels(program, compare):
    body = """
    do k = 1, 9
      do i = 1, n; a(i) = a(i) + k; end do
      a(k) = -a(n)
      if (a(1) > 20) exit
    end do
    s = k
    """
    compare(program(body, real="a(n), s"), parallel=False)


def test_a_recurrence_runs_in_order_and_says_why(program, compare):
    body = "do i = 2, n; if (a(i) > 0) s = a(i); a(i) = a(i-1) + s; end do"
    model = compare(program(body, real="a(n), s"), parallel=False)
    assert "carried-dependence" in model.work.sequential[0]


CALLEES = """
pure function clip(x, lo, hi) result(y)
  real(8), intent(in) :: x, lo
  real(8), intent(in), optional :: hi
  real(8) :: y
  y = lo
  if (x < lo) return
  y = x*weights(2)
  if (present(hi)) y = min(y, hi)
end function
subroutine swap(x, y)
  real(8) :: x, y, t
  t = x; x = y; y = t
end subroutine
subroutine scan(m, x)
  integer, value :: m
  real(8) :: x(0:m-1)
  do while (m > 1); m = m - 1; x(m-1) = x(m-1) + x(m); end do
end subroutine
subroutine mirror(x, y)
  real(8) :: x(:), y(2:)
  integer :: i
  do i = 1, size(x); x(i) = y(ubound(y, 1) + 1 - i); end do
end subroutine
"""


@pytest.mark.parametrize(
    "body",
    [
        "a(i,1) = clip(a(i,1), hi=4d0, lo=b(i,1)) + clip(b(i,2), 0d0)",
        "call swap(a(i,1), b(i,2))",
        "t = i; call swap(t, a(i,1)); b(i,1) = t",
        "call scan(n, a(i,:))",
        "call scan(n-1, a(2:,i))",
        "call mirror(a(i,1:n:2), b(n:1:-1,i))",
        "do k = 1, 3; w(k) = i*k; end do; call swap(w(1), w(3)); a(i,1) = w(1)",
    ],
)
def test_called_routines_become_device_functions(program, compare, body):
    case = program(
        f"do i = 1, n; {body}; end do",
        real="a(n,n), b(n,n)",
        local="real(8) :: t, w(3)",
        module="real(8), parameter :: weights(2) = [1, 3]",
        contains=CALLEES,
    )
    compare(case)


def test_a_routine_called_from_many_places_has_one_implementation(program, compare):
    body = (
        "do i = 1, n; call swap(a(i), b(i)); end do\ndo i = 2, n; call swap(b(i), a(i-1)); end do"
    )
    case = program(
        body, real="a(n), b(n)", module="real(8), parameter :: weights(2) = 1", contains=CALLEES
    )
    assert compare(case).work.source.count("void fn_swap") == 1


def test_the_host_calls_routines_that_hold_kernels(program, compare):
    contains = """
    subroutine total(m, x, s)
      integer :: m, i
      real(8) :: x(m), s
      do i = 1, m; x(i) = x(i) + 1; s = s + x(i); end do
    end subroutine
    """
    body = "call total(n, a(:,2), s); call total(n+2, a(3,3), a(1,1)); call total(n, a(2,:), s)"
    compare(program(body, real="a(n,n), s", contains=contains))


def test_module_data_and_constant_tables(program, compare):
    module = "integer, parameter :: w(-1:1) = [1, -2, 4]\ninteger :: gain = 2, seen(9) = 1"
    body = """
    gain = gain + w(0)*n
    do i = 1, 9; seen(i) = seen(i) + i; p(i) = gain*w(mod(i, 3) - 1) + seen(i); end do
    """
    compare(program(body, integer="p(9)", module=module))


def test_names_that_are_keywords_elsewhere(program, compare):
    body = "do int = 1, n; float = Kernel(INT)*half; GLOBAL(int) = float + lambda; end do"
    local = "integer :: int\nreal(8) :: float"
    compare(program(body, real="kernel(n), global(n), half, lambda", local=local))


def test_do_concurrent_leaves_the_outer_variable_alone(program, compare):
    body = "i = 5\ndo concurrent (i = 1:n, j = 2:n, i /= j); a(i,j) = i - j; end do\nm = i"
    compare(program(body, real="a(n,n)", integer="m"))


def test_reproducible_results_match_bit_for_bit(program, compare):
    body = """
    do i = 1, n; a(i) = a(i)*b(i) + sqrt(abs(b(i)))/3; end do
    do i = 1, n; s = s + a(i); end do
    """
    values = np.random.default_rng(2).normal(size=(2, 5000))
    case = program(body, real="a(n), b(n), s")
    compare(case, parallel=False, options={"reproducible": True}, n=5000, a=values[0], b=values[1])


def test_every_way_of_passing_an_array_to_a_device_function(program, compare):
    body = """
    do i = 1, n
      a(i) = ends(b) + ends(b(n:i:-2)) + corner(c(:,i:i+1), 3) + corner(c(2,i), 2) + ends(steps)
      a(i) = a(i) + third(c(2,i:)) + third(b) + steps(mod(i, 3)) + lbound(c, 2) + ubound(c, 2)
    end do
    s = steps(mod(n, 3)) + size(steps)
    """
    contains = """
    pure real(8) function ends(x)
      real(8), intent(in) :: x(-1:)
      ends = x(-1) + 2*x(ubound(x, 1))
    end function
    pure real(8) function corner(x, m)
      integer, intent(in) :: m
      real(8), intent(in) :: x(m,*)
      corner = x(m,2) + size(x, 1) + lbound(x, 2)
    end function
    pure real(8) function third(x)
      real(8), intent(in) :: x(0:2)
      third = x(2)
    end function
    """
    module = "real(8), parameter :: steps(0:2) = [4, 5, 7]"
    case = program(body, real="a(n), b(n), c(3,0:n+2), s", module=module, contains=contains)
    compare(case, options={"fuse": False})
