"""Time the mathematical functions of kernels for CPUs, beside the driver's own and gfortran's."""

import ctypes
import os
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from workload import FLAGS, call

import psytrans

EXPRESSIONS = (
    *("exp(x)", "log(x)", "log10(x)", "x**y", "sin(x)", "cos(x)", "tan(x)", "asin(x)", "acos(x)"),
    *("atan(x)", "atan2(x, y)", "sinh(x)", "cosh(x)", "tanh(x)", "hypot(x, y)"),
)
#: Three arrays of this many values stay in the second-level cache.
VALUES, CALLS = 2**14, 40
SOURCE = """subroutine apply(n, calls, x, y, z)
  integer :: n, calls, at
  real(8) :: x(n), y(n), z(n)
  do at = 1, calls
    x = x + 1d-6  ! So that no call can be hoisted out.
    z = z + {}
  end do
end subroutine"""


def nanoseconds(run):
    times = []
    for _ in range(4):
        began = time.perf_counter()
        run()
        times.append(time.perf_counter() - began)
    return min(times) / (VALUES * CALLS) * 1e9


def contenders(expression, folder, arrays):
    """The `gpu` form of a kernel calls the driver's function, whatever the device."""
    path = folder / "apply.f90"
    path.write_text(SOURCE.format(expression))
    for kind in ("cpu", "gpu"):
        model = psytrans.load(path, device_kind=kind, fuse=False)
        yield partial(model.apply, VALUES, CALLS, *map(model.to_device, arrays))
    call("gfortran", *FLAGS, "-shared", "-fPIC", path, "-o", "apply.so", cwd=folder)
    sizes = [ctypes.pointer(ctypes.c_int(size)) for size in (VALUES, CALLS)]
    yield partial(ctypes.CDLL(folder / "apply.so").apply_, *sizes, *(a.ctypes for a in arrays))


def main():
    os.environ["POCL_MAX_PTHREAD_COUNT"] = os.environ["POCL_CPU_MAX_CU_COUNT"] = "1"
    arrays = list(np.random.default_rng(1).uniform(0.05, 0.95, (3, VALUES)))
    print(
        "| On one core | ns a value | Beside the driver's | Beside gfortran's |\n"
        + "|---" * 4
        + "|"
    )
    for expression in EXPRESSIONS:
        with tempfile.TemporaryDirectory() as folder:
            ours, *peers = map(nanoseconds, contenders(expression, Path(folder), arrays))
        ratios = " | ".join(f"{peer / ours:.1f}x" for peer in peers)
        print(f"| `{expression}` | {ours:.1f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
