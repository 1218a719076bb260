"""Inner loops that a Fortran compiler is helped to vectorise."""

import pytest

from psytrans.analysis import parallelism_of
from psytrans.psyir import Loop, OMPSimdDirective
from psytrans.scheduling import schedule_openmp
from psytrans.transformations import OMPSimdTrans, PartialSumsTrans

SUMS = """
do step = 1, 3
  do j = 1, n
    do i = 2, n
      a(i,j) = a(i,j) + 1; s = s + a(i,j); t = t - i
    end do
  end do
  if (s > 500) exit
end do
"""
VARIABLES = {"real": "a(n,n), s, t", "local": "integer :: step"}


def test_partial_sums_keep_the_total_and_the_rows_independent(program, runs_alike):
    case = program(SUMS, **VARIABLES)
    _, rows, row = case.routine().walk(Loop)
    PartialSumsTrans().apply(row)
    assert "t_parts" in case.output()
    assert not parallelism_of(rows).obstacles
    runs_alike(case, (0, 1, 8, 9, 30))


def test_partial_sums_leave_the_counter_as_it_was(program, runs_alike):
    case = program("do i = 3, n; s = s + i; end do; t = i", **VARIABLES)
    PartialSumsTrans(parts=4).apply(case.routine().walk(Loop)[0])
    runs_alike(case, (0, 6, 7))


@pytest.mark.parametrize(
    ("transformation", "body", "code"),
    [
        (PartialSumsTrans, "do i = 1, n; s = s + i; a(i,1) = s; end do", "no-reduction"),
        (PartialSumsTrans, "do i = n, 1, -1; s = s + i; end do", "wrong-target"),
        (OMPSimdTrans, "do i = 2, n; a(i,1) = a(i-1,1); end do", "carried-dependence"),
        (OMPSimdTrans, "do i = 1, n; s = s + i; end do", "reduction"),
    ],
)
def test_refusals(program, refusal, transformation, body, code):
    case = program(body, **VARIABLES)
    assert refusal(case, transformation, case.routine().walk(Loop)[0]) == code


@pytest.mark.parametrize("reproducible", [False, True])
def test_openmp_vectorises_sums_only_if_they_may_be_regrouped(program, runs_alike, reproducible):
    case = program(SUMS, **VARIABLES)
    schedule_openmp(case.routine(), reproducible)
    assert bool(case.routine().walk(OMPSimdDirective)) != reproducible
    runs_alike(case, (0, 30), flags=["-O2"])


def test_a_shared_loop_with_a_repeated_call_in_its_bound_compiles(program):
    body = "do j = 1, max(size(a, 2)/2, size(a, 2) - 1); a(:,j) = j; end do"
    case = program(body, **VARIABLES)
    schedule_openmp(case.routine())
    assert "!$omp parallel do" in case.output()
    case.assert_runs_like_original(flags=["-O2"])


@pytest.mark.parametrize("value", ["exp(a(i,j)/i)", "(i + 0.1d0*j)**1.3d0"])
def test_reproducible_loops_keep_their_scalar_functions(program, value):
    case = program(f"do j = 1, n; do i = 1, n; a(i,j) = {value}; end do; end do", **VARIABLES)
    schedule_openmp(case.routine(), reproducible=True)
    assert "!$omp parallel do" in case.output()
    assert not case.routine().walk(OMPSimdDirective)
    case.assert_runs_like_original(30, flags=["-O2"])
