"""Ranges that a caller marks empty with HUGE, and work arrays too large for a thread's stack."""

import pytest

from psytrans.psyir import Loop, OMPParallelDoDirective
from psytrans.scheduling import schedule_fused, schedule_openmp
from psytrans.scheduling.choices import Choices
from psytrans.transformations import OMPParallelLoopTrans, TransformationError

BOX = "do j = jlo, jhi; do i = ilo, ihi; {}; end do; end do\n"
ROW = "do i = ilo, ihi; {}; end do\n"
FILL = BOX.format("t(i,j) = 2*a(i,j)")
BODIES = {
    "plain": "do j = jlo, jhi; s = s + 1; end do",
    "down": "do j = jhi, jlo, -1; s = s + 1; end do",
    "strided": "do j = jlo, jhi, 2; s = s + 1; end do",
    "any_step": "do j = jlo, jhi, step; s = s + 1; end do",
    "from_three": "do j = 3, jhi; s = s + 1; end do",
    "calls": "do j = max(jlo, 1), min(jhi, max(jlo, 1) + 0*step, 9); s = s + 1; end do",
    "counter": "do j = jlo, jhi, 2; a(1,j) = 1; end do; s = j",
    "inner": "do j = 1, 90; do i = ilo, ihi, 2; a(i,j) = a(i,j) + 1; end do; end do",
    "sums": "do j = 1, 90; do i = ilo, ihi; s = s + a(i,j); end do; end do",
    "in_step": FILL + BOX.format("b(i,j) = t(i,j) + 1"),
    "stencil": FILL + "do j = jlo, jhi - 1; " + ROW.format("a(i,j) = t(i,j+1) - t(i,j)") + "end do",
    "from_two": "do j = 2, jhi; do i = 1, 9; t(i,j) = a(i,j); end do; end do\n"
    "do j = 3, jhi; do i = 1, 9; a(i,j) = t(i,j-1); end do; end do",
    "edges": FILL + ROW.format("t(i,jlo) = 0") + ROW.format("t(i,jhi) = 1")
    + BOX.format("b(i,j) = t(i,j)"),
    "halos": FILL + ROW.format("t(i,jlo-1) = t(i,jhi); t(i,jhi+1) = t(i,jlo)")
    + BOX.format("a(i,j) = t(i,j-1) - t(i,j+1)"),
    "unreached": "".join(
        f"do k = ilo, ihi; do j = jlo + 2, jhi - 2; {assignment}; end do; end do\n"
        for assignment in ("t(k,j) = a(k,j)", "b(k,j) = t(k,j) + b(k-1,j)")
    ),
    "steps": "do k = jlo, jhi\n"
    "do j = 2, 89; do i = 1, 9; t(i,j) = a(i,j-1) - a(i,j+1); end do; end do\n"
    "do j = 2, 89; do i = 1, 9; a(i,j) = t(i,j); end do; end do\nend do",
    "sections": "a(ilo:ihi,jlo:jhi) = 2*b(ilo:ihi,jlo:jhi)\ns = sum(a(ilo:ihi,jlo:jhi))",
    "reversed": "a(1,jlo:jhi) = a(1,jhi:jlo:-1)",
    "counted": "s = size(a(1,jlo:jhi)) + sum(b(1,jlo:jhi)*a(jlo:jhi,2))",
    "shifted": "b(1,jlo:jhi) = cshift(a(1,jlo:jhi), 1)",
    "every_other": "a(1,jlo:jhi:2) = a(jlo:jhi:2,1) + 1",
    "masked": "where (a(1,jlo:jhi) > 2); a(1,jlo:jhi) = 0; b(1,jlo:jhi) = a(jlo:jhi,1); end where",
    "temporary": "u = 2*a(1,jlo:jhi); s = size(u) + sum(u)",
}  # fmt: skip
ROUTINE = """subroutine {0}(ilo, ihi, jlo, jhi, step, a, b, s)
  integer, intent(in) :: ilo, ihi, jlo, jhi, step
  real(8) :: a(0:91,0:91), b(0:91,0:91), s, t(0:91,0:91)
  real(8), allocatable :: u(:)
  integer :: i, j, k
  {1}
end subroutine
"""
CALL = """a = reshape([(mod(q*q, 7), q = 1, size(a))], shape(a)); b = a + 1; s = 0
  call {0}(lo(m), hi(m), lo(m), hi(m), 1, a, b, s)
  print *, '{0}', m, s, sum(a*b)
"""
MAIN = """integer, volatile :: lo(6) = [3, 9, huge(1), huge(1), 4, huge(1) - 1]
integer, volatile :: hi(6) = [20, 8, -huge(1), 0, -huge(1), 1 - huge(1)]
real(8) :: a(0:91,0:91), b(0:91,0:91), s
integer :: m, q
do m = 1, 6
  {}
end do
end
"""


@pytest.mark.parametrize("schedule", [schedule_fused, schedule_openmp])
def test_a_range_that_a_caller_marks_empty_stays_empty(source, schedule):
    main = MAIN.format("".join(map(CALL.format, BODIES)))
    case = source("".join(ROUTINE.format(*item) for item in BODIES.items()) + main)
    for name in BODIES:
        schedule(case.routine(name))
        if schedule is schedule_openmp and name in ("plain", "any_step", "calls", "halos"):
            assert case.routine(name).walk(OMPParallelDoDirective)
    assert "t_rows" in case.output()
    case.assert_runs_like_original(flags=["-O1"])


@pytest.mark.parametrize(
    ("local", "header"),
    [("integer :: max", "k, n"), ("", "size(a) - k, size(a) - n"), ("", "k, abs(n), k")],
)
def test_a_loop_whose_stop_cannot_be_limited_is_refused(program, local, header):
    case = program(f"k = 1; do i = {header}; a(i) = 0; end do", real="a(n)", local=local)
    with pytest.raises(TransformationError) as refusal:
        OMPParallelLoopTrans().apply(case.routine().walk(Loop)[0])
    assert refusal.value.code == "overflow"
    assert case.output() == case.source


@pytest.mark.parametrize(
    ("kind", "header"),
    [(1, "-100, 100"), (1, "m, 100"), (2, "30000, m, -9"), (4, "-2000000000, 2000000000, 10**8")],
)
def test_a_counter_must_be_able_to_count_its_trips(program, kind, header):
    body = f"m = -99; do c = {header}; s = s + 1; end do"
    case = program(body, real="s", local=f"integer({kind}) :: c, m")
    schedule_openmp(case.routine())
    assert case.output() == case.source


def test_the_limit_on_a_stop_is_standard_fortran_for_any_kinds(program):
    body = """m = n
      do i = 3, m; a(i) = 0; end do
      do m = 3, n; a(m) = a(m) + 1; end do"""
    case = program(body, real="a(n)", local="integer(8) :: m")
    for loop in case.routine().walk(Loop):
        OMPParallelLoopTrans().apply(loop)
    assert case.output().count("max(") == 1
    case.assert_runs_like_original(flags=["-std=f2008"])


COLUMNS = """module work_mod
  type big; real(8) :: w(400000); end type
contains
  subroutine work(n, a, s)
    integer, intent(in) :: n
    real(8) :: a(n,4), s(n)
    {local}
    do j = 1, size(a, 2)
      {fill}
      do i = 2, n; a(i,j) = a(i-1,j)/2 + {t}(n+1-i); end do
    end do
    {rest}
  end subroutine
  subroutine set(x, y)
    real(8) :: x(:), y(:)
    x = y
  end subroutine
  subroutine staged(x)
    real(8) :: x(:), w(400000)
    w(:size(x)) = x
    x = w(size(x):1:-1)
  end subroutine
end module
use work_mod
real(8), allocatable :: a(:,:), s(:)
allocate(a(400000,4), s(400000), source=1d0)
call work(size(s), a, s)
print *, a(size(s),:), s(1)
end
"""
LOOP = "do i = 1, n; {}(i) = a(i,j) + j; end do"
INNER = "contains\nsubroutine other; t = 0; end subroutine"
WORK_ARRAYS = {
    "local": ("real(8) :: t(n)", LOOP.format("t"), "t", ""),
    "set whole": ("real(8) :: t(n)", "t = unpack(s, s > 0, 0d0)", "t", ""),
    "used within": ("real(8) :: t(n)", LOOP.format("t"), "t", INNER),
    "argument": ("", "call set(s, a(:,j))", "s", ""),
    "structure": ("type(big) :: t", "t = big(1)", "t%w", ""),
    "in a callee": ("", "call staged(a(:,j))", "s", ""),
}


@pytest.mark.parametrize("name", WORK_ARRAYS)
def test_no_large_array_is_left_on_the_stack_of_a_thread(source, monkeypatch, name):
    local, fill, array, rest = WORK_ARRAYS[name]
    case = source(COLUMNS.format(local=local, fill=fill, t=array, rest=rest))
    columns = case.routine().walk(Loop)[0]
    schedule_openmp(case.routine(), choices=Choices(fuse=False))
    assert bool(columns.ancestor(OMPParallelDoDirective)) == (name in ("local", "set whole"))
    monkeypatch.setenv("OMP_STACKSIZE", "2M")
    case.assert_runs_like_original()


FIXED = """
subroutine work(s)
  real(8) :: w(1500,1500), few(4), s
  few = 1
  do j = 1, 1500; do i = 1, 1500; w(i,j) = i - 2*j; end do; end do
  do j = 1, 1500; do i = 1, 1500; s = s + w(j,i)*w(i,j) + few(mod(i, 4) + 1); end do; end do
end subroutine
real(8) :: s = 0
call work(s)
call work(s)
print *, s
end
"""


def test_a_large_local_array_of_fixed_size_does_not_move_to_the_stack(source):
    case = source(FIXED)
    schedule_openmp(case.routine())
    symbols = case.routine().symbol_table.datasymbols
    assert [symbol.name for symbol in symbols if symbol.has("allocatable")] == ["w"]
    case.assert_runs_like_original()
