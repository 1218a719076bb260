"""Transform Fortran with a script, run it as OpenCL, and check it against gfortran."""

import ctypes
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import psytrans

FOLDER = Path(__file__).resolve().parent / "opencl"
STEPS, TOLERANCE = 20, 1e-12


def timed(routine, start):
    """The best of three runs from the same start, and the tracer that they end with."""
    times = []
    for _ in range(3):
        tracer = start.copy(order="F")
        began = time.perf_counter()
        routine(tracer)
        times.append(time.perf_counter() - began)
    return min(times), tracer


def main(size):
    with tempfile.TemporaryDirectory() as name:
        output, library = Path(name, "ocean.f90"), Path(name, "ocean.so")
        flags = ["-s", "inline_physics.py", "-I", ".", "-o", str(output), "ocean.f90"]
        print("1. psytrans", *flags)
        subprocess.run([sys.executable, "-m", "psytrans", *flags], cwd=FOLDER, check=True)

        print("2. Loading the result through pyopencl")
        model = psytrans.load(output, include_dirs=[FOLDER])
        for kernel in model.diffuse.kernels:
            print(f"     {kernel.name}")

        print("3. Building the original with gfortran -O3 -march=native")
        sources = [FOLDER / "physics.f90", FOLDER / "ocean.f90"]
        build = ["gfortran", "-O3", "-march=native", "-shared", "-fPIC", *sources, "-o", library]
        subprocess.run(build, cwd=name, check=True)
        compiled = ctypes.CDLL(str(library))["__ocean_MOD_diffuse"]

    def with_gfortran(tracer):
        n, steps, total = map(
            ctypes.byref, (ctypes.c_int(size), ctypes.c_int(STEPS), ctypes.c_double())
        )
        compiled(n, steps, ctypes.c_void_p(tracer.ctypes.data), total)

    print(f"4. Running {STEPS} steps on a {size} x {size} grid")
    start = np.random.default_rng(0).random((size + 2, size + 2))
    theirs, expected = timed(with_gfortran, start)
    ours, actual = timed(lambda tracer: model.diffuse(n=size, steps=STEPS, tracer=tracer), start)
    error = np.abs(actual - expected).max()
    print(f"     gfortran  {theirs:.3f} s")
    print(f"     OpenCL    {ours:.3f} s, {theirs / ours:.1f}x, on {model.device.name}")
    verdict = "right" if error < TOLERANCE else "WRONG"
    print(f"The answer is {verdict}: it differs by at most {error:.1e}")
    return int(verdict != "right")


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 2000))
