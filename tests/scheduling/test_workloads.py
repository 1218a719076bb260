"""The benchmarks' workloads, at their small size, through each automatic schedule."""

import os

import pytest
from workload import PSYTRANS, WORKLOADS, Program, captured_call, run_from_python

import psytrans
from psytrans.psyir import Routine
from psytrans.scheduling import schedule_fused

each_workload = pytest.mark.parametrize("workload", WORKLOADS, ids=lambda path: path.name)


@each_workload
def test_the_generator_keeps_the_check_sums(tmp_path, workload):
    expected = Program.build(tmp_path / "original", workload, flags=["-O1"]).run("small")
    environment = os.environ | {"PSYTRANS_OFFLOAD": "always"}
    for flag in ("--fuse", "--openmp", "--opencl"):
        program = Program.build(tmp_path / flag, workload, (*PSYTRANS, flag), ["-O1", "-fopenmp"])
        assert program.run("small", environment).agrees_with(expected), flag


@each_workload
def test_both_forms_of_kernel_run_through_pyopencl(tmp_path, workload):
    captured = captured_call(tmp_path / "original", workload, "small")
    for kind in ("cpu", "gpu"):
        model = psytrans.load(workload / "kernel.f90", device_kind=kind)
        run_from_python(model.run, *captured)
        assert model.counts["launches"]


@pytest.mark.parametrize("name", ["hyperdiffusion", "plankton", "tracer_muscl", "zonal_nudging"])
def test_fusion_leaves_no_full_size_work_array(name):
    (workload,) = [path for path in WORKLOADS if path.name == name]
    routine = psytrans.read(workload / "kernel.f90").walk(Routine)[0]
    rank = max(len(dummy.shape) for dummy in routine.symbol_table.argument_list)
    schedule_fused(routine)
    largest = [s.name for s in routine.symbol_table.automatic_datasymbols if len(s.shape) == rank]
    assert [name for name in largest if not name.endswith("_rows")] == []
