import ctypes
import subprocess

import numpy as np
import pytest

import psytrans
from psytrans.analysis import numeric_of, value_of
from psytrans.opencl.memory import dtype_of


@pytest.fixture(params=["cpu", "gpu"])
def device_kind(request):
    return request.param


def arguments_for(routine, sizes):
    """Seeded values for a routine's dummies: small whole numbers, so that sums are exact."""
    random = np.random.default_rng(1)
    known = {s: sizes[s.name] for s in routine.symbol_table.argument_list if s.name in sizes}
    values = {}
    for symbol in routine.symbol_table.argument_list:
        numeric = numeric_of(symbol.datatype)
        shape = [max(0, value_of(b, known) - value_of(a, known) + 1) for a, b in symbol.shape]
        drawn = (
            random.integers(0, 2, shape) if numeric.is_logical else random.integers(-9, 10, shape)
        )
        if numeric.is_complex:
            drawn = drawn + 1j * random.integers(-9, 10, shape)
        values[symbol.name] = np.array(sizes.get(symbol.name, drawn), dtype_of(numeric), order="F")
    return values


@pytest.fixture
def compare(device_kind):
    """Run a Case's `work` with gfortran and through pyopencl, and require the same results."""

    def run(case, *, parallel=True, rtol=0, options=None, **given):
        library = case.folder / f"{len(list(case.folder.iterdir()))}.so"
        sources = [*(next(case.folder.glob(f"*/{name}")) for name in case.files), case.path]
        flags = ["-shared", "-fPIC", "-std=legacy", "-w", "-ffp-contract=off"]
        subprocess.run(["gfortran", *flags, *sources, "-o", library], cwd=case.folder, check=True)
        routine = case.routine()
        expected, actual = (arguments_for(routine, {"n": 37} | given) for _ in range(2))
        name = f"__{routine.host.name}_MOD_work" if routine.host else "work_"
        ctypes.CDLL(library)[name](*(ctypes.c_void_p(v.ctypes.data) for v in expected.values()))
        for symbol in routine.symbol_table.argument_list:
            if numeric_of(symbol.datatype).is_logical:
                actual[symbol.name] = actual[symbol.name].astype(bool)
        model = psytrans.load(case.tree, device_kind=device_kind, **(options or {}))
        result = vars(model.work(**actual))
        for key, value in expected.items():
            check = np.testing.assert_allclose if rtol else np.testing.assert_array_equal
            tolerance = {"rtol": rtol} if rtol else {}
            check(result.get(key, actual[key]), value, err_msg=key, **tolerance)
        if parallel:
            assert model.work.kernels
            assert model.work.sequential == []
        return model

    return run
