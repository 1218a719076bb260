"""A queue on one device: building programs, launching kernels, and reusing device memory."""

import struct
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

import pyopencl as cl

from psytrans.analysis import Numeric
from psytrans.lowering import code
from psytrans.opencl.c_source import needs_doubles
from psytrans.opencl.devices import DeviceError, describe

_FORMATS = {1: "b", 2: "h", 4: "i", 8: "q"}


@cache
def _context(device: Any) -> Any:
    """One for each device, so that models can share pyopencl arrays."""
    return cl.Context([device])


def _packer(numeric: Numeric) -> Any:
    if numeric.is_complex:
        pack = struct.Struct("2f" if numeric.kind == 4 else "2d").pack
        return lambda value: pack(value.real, value.imag)
    real = "f" if numeric.kind == 4 else "d"
    return struct.Struct(real if numeric.is_real else _FORMATS[numeric.kind]).pack


class BuiltKernel:
    def __init__(self, kernel: code.Kernel, program: Any) -> None:
        self.name, self.place = kernel.name, f"{kernel.path}:{kernel.lines[0]}"
        self.handle = cl.Kernel(program, kernel.name)
        self.packers = [
            _packer(p.type) if isinstance(p, code.Scalar) else None for p in kernel.parameters
        ]
        #: The bytes that each scalar parameter was last set to. Setting one is slow.
        self.scalars: list[bytes | None] = [None] * len(self.packers)


class Session:
    """What a model keeps between calls."""

    def __init__(self, device: Any, shares_memory: bool) -> None:
        self.device, self.shares_memory = device, shares_memory
        self.compute_units: int = device.max_compute_units
        self.context = _context(device)
        self.queue = cl.CommandQueue(self.context)
        #: How many "launches", "uploads" and "downloads" there have been, and the last two's bytes.
        self.counts: Counter[str] = Counter()
        self._spare: dict[int, list[Any]] = defaultdict(list)
        self._stale: dict[int, list[Any]] = {}

    def build(self, source: str, kernels: Sequence[code.Kernel]) -> list[BuiltKernel]:
        if not kernels:
            return []
        place = f"{kernels[0].path}:{kernels[0].lines[0]}"
        if needs_doubles(source) and not self.device.double_fp_config:
            raise DeviceError(f"{place}: {describe(self.device)} has no double precision")
        options = ["-w"]
        if self.device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", cl.CompilerWarning)
                program = cl.Program(self.context, source).build(options)
        except cl.Error as error:
            raise DeviceError(f"{place}: {kernels[0].name} did not build: {error}") from None
        return [BuiltKernel(kernel, program) for kernel in kernels]

    def launch(self, kernel: BuiltKernel, items: int, group_size: int, *arguments: Any) -> None:
        set_argument, scalars = kernel.handle.set_arg, kernel.scalars
        try:
            for position, (pack, value) in enumerate(zip(kernel.packers, arguments, strict=True)):
                if pack is None:
                    set_argument(position, value)
                    continue
                packed = pack(value)
                if packed != scalars[position]:
                    set_argument(position, packed)
                    scalars[position] = packed
            cl.enqueue_nd_range_kernel(self.queue, kernel.handle, (items,), (group_size,))
        except (cl.Error, struct.error) as error:
            raise DeviceError(
                f"{kernel.place}: {kernel.name} could not be launched: {error}"
            ) from None
        self.counts["launches"] += 1

    def take(self, size: int) -> Any:
        """Device memory of so many bytes. Fresh pages are slow, so old buffers are used again."""
        if spare := self._spare.get(size) or self._stale.get(size):
            return spare.pop()
        if size > self.device.max_mem_alloc_size:
            limit = self.device.max_mem_alloc_size
            raise DeviceError(
                f"an array of {size} bytes is more than this device's limit of {limit}"
            )
        self._stale = {}
        spare_bytes = sum(each * len(buffers) for each, buffers in self._spare.items())
        if spare_bytes > self.device.global_mem_size // 8:
            self._spare.clear()
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)

    def give_back(self, buffer: Any) -> None:
        self._spare[buffer.size].append(buffer)

    def age(self) -> None:
        """Start a call. Spare buffers go when it needs one of a size that none of them has."""
        for size, buffers in self._spare.items():
            self._stale.setdefault(size, []).extend(buffers)
        self._spare.clear()

    def note(self, direction: str, size: int) -> None:
        self.counts[f"{direction}s"] += 1
        self.counts[f"{direction} bytes"] += size
