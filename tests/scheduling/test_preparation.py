"""The steps that make plain loops over plain local arrays, before and after, and their refusals."""

import pytest
from support import run_fortran

from psytrans import transformations
from psytrans.analysis import parallelism_of
from psytrans.psyir import (
    ArrayReference,
    Assignment,
    IntrinsicCall,
    Loop,
    OMPParallelDoDirective,
    TileLoop,
)
from psytrans.scheduling import schedule_fused, schedule_openmp
from psytrans.transformations import TransformationError

SIZES = pytest.mark.parametrize("n", [0, 1, 9])
VECTORS = "a(0:n), b(0:n), s"
LOCAL = "real(8), allocatable :: t(:), u(:)"


def allocated_array(case):
    calls = case.routine().walk(IntrinsicCall)
    return next(call for call in calls if call.intrinsic.name == "ALLOCATE").arguments[0]


def assert_refuses(case, name, target, code):
    with pytest.raises(TransformationError) as refusal:
        getattr(transformations, name)().apply(target)
    assert refusal.value.code == code
    assert case.output() == case.source


ALLOCATED_ONCE = {
    "on assignment": "do k = 1, n; t = 2*a; b = b + t(1:); end do",
    "with the bounds of a whole array": "do k = 1, 2; t = a; b(0) = t(0); end do",
    "from a source": "allocate(t, u, source=a); t = 2*u; b(0) = t(0) + u(n)",
    "in every trip": "do k = 1, 2; allocate(t(0:n), source=s); b = b + t; deallocate(t); end do",
    "from each other": "t = a; u = 2*t; do k = 1, 3; t = u + 1; u = t*t; end do; s = t(0) + u(1)",
    "under tests": """do k = 1, 2
        if (.not. allocated(t)) allocate(t(0:n))
        t(:) = a + k; b = t
        if (allocated(t)) deallocate(t)
      end do""",
}


@SIZES
@pytest.mark.parametrize("name", ALLOCATED_ONCE)
def test_an_array_is_allocated_once(program, name, n):
    case = program(ALLOCATED_ONCE[name], real=VECTORS, local=LOCAL)
    transformations.AllocateOnceTrans().apply(case.routine())
    assert not [c for loop in case.routine().walk(Loop) for c in loop.walk(IntrinsicCall)]
    case.assert_runs_like_original(n)


@pytest.mark.parametrize(
    "body",
    [
        "do k = 0, n; t = a(0:k); s = s + size(t); end do",
        "t = a; s = t(0); deallocate(t); t = 2*a; s = s + t(1)",
        "do k = 1, 2; if (allocated(t)) s = s + 1; t = a; end do",
        "if (n > 3) then; k = n; t = a(1:k); end if",
        "do k = 1, 2; call look(s, t); t = a; end do",
        "t = a; t = [t, s]; s = size(t)",
    ],
)
def test_arrays_whose_allocation_matters_are_left(program, body):
    look = """subroutine look(s, t)
      real(8) :: s; real(8), optional :: t(:)
      if (present(t)) s = s + 1
    end subroutine"""
    case = program(body, real=VECTORS, local=LOCAL, contains=look)
    assert_refuses(case, "AllocateOnceTrans", case.routine(), "not-invariant")


MODULE = "type box\n real(8), allocatable :: t(:)\nend type\nreal(8), allocatable :: m(:)"
PEEK = """subroutine peek(s); real(8) :: s; s = m(0); end subroutine
subroutine open(w, s); type(box) :: w; real(8) :: s; s = w%t(0); end subroutine"""


@SIZES
@pytest.mark.parametrize(
    "body",
    [
        "allocate(m(0:n)); m = 2*a; b = m + m(0); deallocate(m)",
        "allocate(w%t(0:n)); w%t(:) = 2*a; b = w%t + size(w%t)",
    ],
)
def test_an_array_that_lasts_for_one_call_becomes_local(program, body, n):
    case = program(body, real=VECTORS, module=MODULE, local="type(box) :: w")
    transformations.LocaliseArrayTrans().apply(allocated_array(case))
    assert allocated_array(case).symbol.is_automatic
    assert not allocated_array(case).member
    case.assert_runs_like_original(n)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("allocate(m(0:n)); m = a", "live-out"),
        ("allocate(m(0:n)); m = a; if (n > 1) return; deallocate(m)", "live-out"),
        ("allocate(m(0:n)); m = a; call peek(s); deallocate(m)", "not-local"),
        ("allocate(w%t(0:n)); w%t = a; call open(w, s)", "not-local"),
        ("allocate(m(0:n), stat=k); deallocate(m)", "wrong-target"),
    ],
)
def test_an_array_that_others_can_see_stays(program, body, code):
    case = program(body, real=VECTORS, module=MODULE, local="type(box) :: w", contains=PEEK)
    assert_refuses(case, "LocaliseArrayTrans", allocated_array(case), code)


def test_a_module_size_is_substituted_and_still_set(program):
    contains = "subroutine look(s); real(8) :: s; s = m; end subroutine"
    body = "m = n; do i = 1, m; a(i) = m; end do; call look(s)"
    case = program(body, real=VECTORS, module="integer :: m", contains=contains)
    transformations.PropagateSizeTrans().apply(case.routine().walk(Assignment)[0])
    assert case.routine().walk(Loop)[0].stop_expr.name == "n"
    case.assert_runs_like_original()


def test_a_module_size_that_a_callee_changes_is_left(program):
    contains = "subroutine bump(); m = m - 1; end subroutine"
    body = "m = n; call bump(); do i = 1, m; a(i) = m; end do"
    case = program(body, real=VECTORS, module="integer :: m", contains=contains)
    assert_refuses(case, "PropagateSizeTrans", case.routine().walk(Assignment)[0], "other-value")


@pytest.mark.parametrize("rest", ["s = d(k)", "s = sum(d)", "call first(d(1), s)"])
def test_an_array_that_is_used_as_one_is_not_split(program, rest):
    contains = "subroutine first(d, s); real(8) :: d(2), s; s = d(2); end subroutine"
    body = f"d(1) = 1; d(2) = 2; k = 1; {rest}"
    case = program(body, real="s", local="real(8) :: d(2)", contains=contains)
    target = case.routine().walk(ArrayReference)[0]
    assert_refuses(case, "SplitArrayTrans", target, "variable-subscript")


def test_a_cycle_in_an_inner_construct_is_left(program):
    body = "do i = 1, n; if (i > 1) then; if (a(i) > 0) cycle; end if; a(i) = 0; end do"
    case = program(body, real=VECTORS)
    assert_refuses(case, "RemoveCyclesTrans", case.routine().walk(Loop)[0], "jump-out")


PAIRS = """
do i = 1, n
  f = 0
  do j = 1, n
    if (j == i) cycle
    d = x(:,i) - x(:,j)
    if (d(1) > 2) then
      s = s + 1
      cycle
    end if
    f = f + dot_product(d, d)*d
    s = s + d(2)
  end do
  y(:,i) = f
end do
"""


@pytest.mark.parametrize("n", [0, 1, 70])
def test_particles_with_small_vectors_go_through_in_blocks(program, n):
    case = program(PAIRS, real="x(3,n), y(3,n), s", local="real(8) :: d(3), f(3)")
    schedule_openmp(case.routine())
    (directive,) = case.routine().walk(OMPParallelDoDirective)
    assert isinstance(directive.walk(Loop)[0], TileLoop)
    assert "_lanes" in case.output()
    case.assert_runs_like_original(n)


@SIZES
def test_a_column_is_private_though_it_could_have_no_levels(program, n):
    body = """do j = 1, n
      up(n+1) = a(1,j)
      do k = n, 1, -1; up(k) = up(k+1) + a(k,j); end do
      b(j) = up(1)
    end do"""
    case = program(
        body.replace("do j = 1, n", "do j = 1, 20"),
        real="a(n+1,20), b(20)",
        local="real(8) :: up(n+1)",
    )
    assert not parallelism_of(case.routine().walk(Loop)[0]).obstacles
    schedule_openmp(case.routine())
    case.assert_runs_like_original(n)


def test_threads_keep_their_slabs_off_the_stack(program):
    body = """do k = 1, 12
      do j = 1, 1200; do i = 1, 1200*n; t(i,j) = i + j + k; end do; end do
      a(k) = t(k,1200) + t(1200,k)
    end do"""
    case = program(body, real="a(12)", local="real(8) :: t(1200*n,1200)")
    schedule_openmp(case.routine())
    assert case.routine().walk(OMPParallelDoDirective)
    case.assert_runs_like_original(1)


@pytest.mark.parametrize("rest", ["", "\ncontains\nsubroutine inner; a = 0; end subroutine"])
def test_threads_keep_their_long_rows_off_the_stack(program, monkeypatch, rest):
    monkeypatch.setenv("OMP_STACKSIZE", "1M")
    body = """do k = 1, 200
      do i = 1, size(t); t(i) = i + k; end do
      a(k) = t(size(t) + 1 - k)
    end do"""
    case = program(body + rest, real="a(200)", local="real(8) :: t(300000*n)")
    schedule_openmp(case.routine())
    assert case.routine().walk(OMPParallelDoDirective)
    case.assert_runs_like_original(1)


def test_an_inlined_work_array_of_constant_size_stays_off_the_stack(program, monkeypatch):
    monkeypatch.setenv("OMP_STACKSIZE", "1M")
    contains = """subroutine column(m, x)
      integer :: m, i
      real(8) :: t(m), x
      t(1) = x
      do i = 2, m; t(i) = t(i-1) + 1; end do
      x = t(m)
    end subroutine"""
    case = program("call column(400000, s)", real="s", contains=contains)
    schedule_openmp(case.routine())
    assert "call column" not in case.output()
    threaded = "!$omp parallel do\ndo n = 1, 3; call drive(n); end do"
    before, after = (
        run_fortran(case.folder, {"case.f90": text.replace("call drive(n)", threaded)}, stdin="1\n")
        for text in (case.source, case.output())
    )
    assert sorted(after.splitlines()) == sorted(before.splitlines())


ALLOCATED_IF = {
    "rows": """if (n > 0) allocate(t(n + 7/n,n))
      do j = 1, n; do i = 1, n; t(i,j) = 2*a(i,j); end do; end do
      do j = 2, n; do i = 1, n; a(i,j) = t(i,j) - t(i,j-1); end do; end do""",
    "inquiry": """if (n > 0) u = a(:,1)
      if (n > 0) allocate(t(size(u),n))
      do j = 1, n; do i = 1, n; t(i,j) = u(i)*a(i,j); end do; end do
      do j = 2, n; do i = 1, n; a(i,j) = t(i,j) - t(i,j-1); end do; end do""",
    "column": """k = merge(n, huge(n), n > 0)
      if (n > 0) allocate(u(k))
      do i = 1, n
        s = 0
        do j = 1, n; s = s + a(i,j); u(j) = s; end do
        do j = n, 1, -1; s = s + u(j); a(i,j) = s; end do
      end do""",
}


@pytest.mark.parametrize("n", [0, 9])
@pytest.mark.parametrize("name", ALLOCATED_IF)
def test_the_bounds_of_an_array_that_may_not_be_allocated_are_not_worked_out(program, name, n):
    local = "real(8), allocatable :: t(:,:), u(:)\nreal(8) :: s"
    case = program(ALLOCATED_IF[name], real="a(n,n)", local=local)
    schedule_fused(case.routine())
    case.assert_runs_like_original(n, flags=["-fcheck=all"])


FILL = "do j = 1, n; do i = 1, n; b(i,j) = 2*a(i,j); end do; end do\n"
NO_TRIPS = {
    "unset": "if (n > 5) m = n\n"
    + FILL
    + "do k = 6, n; do j = 2, m; do i = 1, n; a(i,j) = a(i,j) + b(i,j-1); end do; end do; end do",
    "unset size": "if (n > 5) m = n\n"
    + FILL
    + "do k = 6, n; allocate(t(m,m)); t(:,:) = b; a = a + t(1,1); deallocate(t); end do",
    "unallocated": "if (n > 5) allocate(z(n,n,n), source=1d0)\n"
    + FILL
    + """do k = 6, n; do j = 1, size(z, 2); do i = 1, n
        z(i,j,k) = z(i,j,k) + b(i,j)
      end do; end do; end do
      if (n > 5) a = z(:,:,n)""",
    "marked empty": """m = huge(m); last = -huge(last)
      do j = 6, n; m = min(m, j); last = max(last, j); end do
      do j = m, last; do i = 1, n; b(i,j) = 2*a(i,j); end do; end do
      do j = m, last; do i = 1, n; a(i,j) = b(i,j) + 1; end do; end do""",
}


@pytest.mark.parametrize("n", [3, 9])
@pytest.mark.parametrize("name", NO_TRIPS)
def test_a_loop_of_no_trips_may_hold_bounds_that_mean_nothing(program, name, n):
    module = "real(8), allocatable :: z(:,:,:)"
    local = "integer :: m, last\nreal(8), allocatable :: t(:,:)"
    case = program(NO_TRIPS[name], real="a(n,n), b(n,n)", module=module, local=local)
    schedule_openmp(case.routine())
    assert case.routine().walk(OMPParallelDoDirective)
    case.assert_runs_like_original(n, flags=["-fcheck=all", "-finit-integer=2147483647"])


SPECIES = """
do m = 1, n
  do k = 1, n; do j = 1, n; do i = 1, n; t(i,j,k) = 2*a(i,j,k,m); end do; end do; end do
  do k = 2, n; do j = 2, n; do i = 1, n
    a(i,j,k,m) = t(i,j-1,k) - t(i,j,k-1)
  end do; end do; end do
end do
"""


@SIZES
def test_grids_are_shared_out_rather_than_species(program, n):
    case = program(SPECIES, real="a(n,n,n,n)", local="real(8) :: t(n,n,n)\ninteger :: m")
    schedule_openmp(case.routine())
    assert all(
        isinstance(d.walk(Loop)[0], TileLoop) for d in case.routine().walk(OMPParallelDoDirective)
    )
    assert "t_rows" in case.output()
    case.assert_runs_like_original(n)


@SIZES
def test_functions_with_loops_are_fused_with_their_neighbours(program, n):
    contains = """real(8) function dot(x, y)
      real(8), intent(in) :: x(0:), y(0:)
      integer :: i
      dot = 0
      do i = 0, n_of(x); dot = dot + x(i)*y(i); end do
    end function""".replace("n_of(x)", "size(x) - 1")
    body = "t = a; t = t + b; s = dot(t, a) - dot(t, t)"
    case = program(body, real=VECTORS, local=LOCAL, contains=contains)
    schedule_fused(case.routine())
    assert len([node for node in case.routine().nodes if isinstance(node, Loop)]) == 1
    case.assert_runs_like_original(n)


@SIZES
def test_do_concurrent_is_fused_and_shared_out(program, n):
    body = """i = 5
    do concurrent (i = 1:n, j = 1:n, a(i,j) > 0)
      t(i,j) = a(i,j) + i
      do concurrent (k = 1:n); c(k,i,j) = t(i,j); end do
    end do
    do concurrent (j = 1:n, i = 1:n); b(i,j) = 2*a(i,j); end do
    s = i"""
    case = program(body, real="a(n,n), b(n,n), c(n,n,n), t(n,n), s")
    schedule_openmp(case.routine())
    assert "concurrent" not in case.output()
    assert len(case.routine().walk(OMPParallelDoDirective)) == 1
    case.assert_runs_like_original(n)


@pytest.mark.parametrize("n", [0, 1, 70])
def test_columns_with_work_arrays_go_through_as_vectors(program, n):
    body = """do j = 1, n; do i = 1, n
      g(1) = a(i,j,1)
      do k = 2, m; g(k) = g(k-1) + a(i,j,k); end do
      do k = m-1, 1, -1; a(i,j,k) = a(i,j,k+1) - g(k+1); end do
    end do; end do"""
    case = program(body, real="a(n,n,12)", local="real(8) :: g(m)", module="integer :: m = 12")
    schedule_openmp(case.routine())
    assert "g_lanes" in case.output()
    assert case.routine().walk(OMPParallelDoDirective)
    case.assert_runs_like_original(n)
