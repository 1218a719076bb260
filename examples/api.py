"""The Python API: read, transform, write, and run. python examples/api.py"""

from pathlib import Path

import numpy as np

import psytrans
from psytrans.psyir import Call
from psytrans.transformations import KernelModuleInlineTrans

FOLDER = Path(__file__).parent / "opencl"

tree = psytrans.read(FOLDER / "ocean.f90", include_dirs=[FOLDER])
(call,) = [call for call in tree.walk(Call) if call.routine.name == "mixing"]
KernelModuleInlineTrans().apply(call)
print(psytrans.write(tree))

model = psytrans.load(tree)
tracer = np.zeros((66, 66))
tracer[32, 32] = 1
result = model.diffuse(n=64, steps=20, tracer=tracer)
print(f"peak {tracer.max():.4f}, total {result.total:.4f}")
for kernel in model.diffuse.kernels:
    print(kernel.name, "from lines {} to {}".format(*kernel.lines))
