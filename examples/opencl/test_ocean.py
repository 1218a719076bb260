"""A Fortran routine tested from pytest, through pyopencl: pytest examples/opencl"""

from pathlib import Path

import numpy as np
import pytest

import psytrans

HERE = Path(__file__).parent


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def ocean(request):
    return psytrans.load(HERE / "ocean.f90", include_dirs=[HERE], device_kind=request.param)


def test_a_uniform_tracer_stays_uniform(ocean):
    tracer = np.full((34, 34), 3.0)
    result = ocean.diffuse(n=32, steps=5, tracer=tracer)
    assert (tracer == 3).all()
    assert result.total == 3 * 32 * 32


def test_a_spike_spreads_evenly(ocean):
    tracer = np.zeros((33, 33))
    tracer[16, 16] = 1
    ocean.diffuse(n=31, steps=10, tracer=tracer)
    assert 0 < tracer[16, 16] < 1
    np.testing.assert_allclose(tracer, tracer.T, atol=1e-15)
