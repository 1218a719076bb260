"""Every alternative that a tuner may try changes the code, and keeps its results."""

from dataclasses import fields

import pytest

from psytrans.lowering import Planner, Target
from psytrans.lowering.algebra import walk
from psytrans.opencl.c_source import c_source
from psytrans.scheduling import Choices, schedule_for_device, schedule_openmp
from psytrans.scheduling.offload import offload_routines
from psytrans.transformations import OpenCLTrans, OptionError

BODY = """
do k = 1, 3
  do j = 2, n-1; do i = 1, n; u(i,j) = a(i,j-1) - a(i,j+1); end do; end do
  do j = 2, n-1; do i = 1, n; a(i,j) = u(i,j) + u(n+1-i,j); end do; end do
end do
do j = 1, n; do i = 1, n; t(i,j) = 2*a(i,j); end do; end do
do j = 2, n-1; do i = 1, n; b(i,j) = t(i,j-1) + t(i,j+1); end do; end do
s = sum(b)
do j = 2, n; do i = 1, n; c(i,j) = c(i,j-1) + s; end do; end do
do j = n-1, 1, -1; do i = 1, n; c(i,j) = c(i,j+1) - c(i,j); end do; end do
s = c(1,1)
do i = 1, n; w(i) = s*x(i); end do
do i = 1, n; y(i) = w(i) + 1; end do
"""
VARIABLES = {
    "real": "a(n,n), b(n,n), c(n,n), x(n), y(n), s",
    "local": "real :: t(n,n), u(n,n), w(n)",
}


def alternatives(target):
    return [
        pytest.param(Choices(**{field.name: field.metadata["alternatives"][0]}), id=field.name)
        for field in fields(Choices)
        if target in field.metadata["targets"]
    ]


@pytest.mark.parametrize("choices", alternatives("openmp"))
def test_a_choice_changes_the_openmp_code_but_not_its_results(program, choices):
    usual, case = program(BODY, **VARIABLES), program(BODY, **VARIABLES)
    schedule_openmp(usual.routine())
    schedule_openmp(case.routine(), choices=choices)
    assert case.output() != usual.output()
    case.assert_runs_like_original(n=40, flags=["-fopenmp"])


@pytest.mark.parametrize(
    ("kind", "choices", "expected"),
    [
        ("cpu", Choices(vector_bytes=16), "vectorize_width("),
        ("gpu", Choices(local_size=32), "[32]"),
    ],
)
def test_the_options_of_kernels_reach_both_hosts(program, kind, choices, expected):
    def kernels(schedule, choices):
        routine = program(BODY, **VARIABLES).routine()
        schedule(routine, choices)
        steps = walk(Planner(Target(kind)).plan(routine).body)
        launches = [launch for step in steps for launch in getattr(step, "launches", ())]
        return c_source([launch.kernel for launch in launches], Target(kind))

    def for_python(routine, choices):
        schedule_for_device(routine, Target(kind), choices=choices)

    def for_fortran(routine, choices):
        offload_routines([routine], Target(kind), choices=choices)

    assert kernels(for_python, choices) == kernels(for_fortran, choices)
    assert kernels(for_python, choices) != kernels(for_python, Choices())
    assert expected in kernels(for_python, choices)


def test_a_vector_is_a_power_of_two(program):
    with pytest.raises(OptionError, match="vector_bytes"):
        OpenCLTrans().apply(program(BODY, **VARIABLES).routine(), vector_bytes=24)
