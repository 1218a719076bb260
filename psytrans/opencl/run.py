"""What generated Python calls while one routine runs."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np

from psytrans.analysis.arithmetic import Numeric, convert
from psytrans.opencl.memory import Array, Data, RunError
from psytrans.opencl.session import BuiltKernel, Session


class LeaveBlock(Exception):  # noqa: N818 - it is a jump, not an error.
    """Python has no jump out of a named block."""


class Run:
    """One call from Python. It owns the data that is on the device."""

    def __init__(
        self, session: Session, kernels: list[BuiltKernel], state: SimpleNamespace
    ) -> None:
        self.session, self.kernels, self.state = session, kernels, state
        self.launch, self.compute_units = session.launch, session.compute_units
        self.open: dict[Data, None] = {}

    def data(self, dtype: Any, size: int, host: Any = None) -> Data:
        data = Data(self.session, np.dtype(dtype), size, host)
        self.open[data] = None
        return data

    def release(self, *held: Array | Data) -> None:
        """Free work arrays and scratch memory, for the next that needs some."""
        for data in (thing.data if isinstance(thing, Array) else thing for thing in held):
            if data is not None and data.host is None:
                self.open.pop(data, None)
                data.close()

    def close(self) -> None:
        for data in self.open:
            data.close()
        self.session.queue.finish()

    def array(
        self, name: str, dtype: str, bounds: Sequence[tuple[int, int]], initial: Any = None
    ) -> Array:
        lowers, extents = zip(*bounds, strict=True)
        data = self.data(dtype, prod(extents))
        if initial is not None:
            data.write(0, np.full(data.size, initial, data.dtype))
        return Array(name, data, 0, lowers, extents)

    def table(self, dtype: str, bounds: Sequence[tuple[int, int]], values: list[Any]) -> Array:
        lowers, extents = zip(*bounds, strict=True)
        data = self.data(dtype, len(values), np.array(values, dtype))
        return Array("a constant", data, 0, lowers, extents)

    def allocate(
        self,
        array: Array,
        dtype: str,
        bounds: Sequence[tuple[int, int]],
        is_pointer: bool,
        source: Any,
    ) -> None:
        if array.data is not None and not is_pointer:
            raise RunError(f"'{array.name}' is already allocated")
        if isinstance(source, Array):
            if list(source.extents) != [extent for _, extent in bounds]:
                raise RunError(f"'{array.name}' does not have the shape of its SOURCE")
            source = source.values().ravel("F")
        array.become(self.array(array.name, dtype, bounds, source))

    def deallocate(self, array: Array, frees: bool) -> None:
        if frees:
            self.release(array.held)
        array.become(Array(array.name))

    def copy(self, array: Array) -> Array:
        bounds = list(zip(array.lowers, array.extents, strict=True))
        return self.array(array.name, array.held.dtype.str, bounds, array.values().ravel("F"))

    def contiguous(self, array: Array, afterwards: list[Callable[[], object]]) -> Array:
        """An array as kernels need it. One with gaps is copied in, and out `afterwards`."""
        data, picks = array.data, array.picks
        if data is None or picks is None:
            return array
        copy = self.copy(array)
        copy.held.is_dirty = False

        def copy_out() -> None:
            if copy.held.is_dirty:
                values = data.read(0, data.size)
                values[picks] = copy.values()
                data.write(0, values)
            self.release(copy)

        afterwards.append(copy_out)
        return copy

    def close_gaps(self, where: str, *uses: tuple[Array, bool]) -> list[Callable[[], object]]:
        """Make a kernel's arrays, some of them written, contiguous. Returns what undoes that."""
        afterwards: list[Callable[[], object]] = []
        gapped = [(array, writes) for array, writes in uses if array.picks is not None]
        for (array, writes), (other, also_writes) in product(gapped, uses):
            if array is not other and (writes or also_writes) and array.overlaps(other):
                problem = f"'{array.name}' has gaps and overlaps '{other.name}'"
                raise RunError(f"{where}: this cannot be run through pyopencl: {problem}")
        for array, _ in gapped:
            afterwards.append(partial(array.become, Array(array.name).become(array)))
            array.become(self.contiguous(array, afterwards))
        return afterwards

    def call(
        self,
        routine: Callable[..., None],
        host: SimpleNamespace | None,
        arguments: dict[str, Any],
        returned: dict[str, Callable[[Any], object]],
        result: str | None,
    ) -> Any:
        """Call a routine of the plan. An array in a list is one that must have no gaps."""
        afterwards: list[Callable[[], object]] = []
        frame = SimpleNamespace(host=host)
        for name, value in arguments.items():
            is_listed = isinstance(value, list)
            setattr(frame, name, self.contiguous(value[0], afterwards) if is_listed else value)
        routine(self, frame)
        for name, store in returned.items():
            store(getattr(frame, name))
        for step in afterwards:
            step()
        return getattr(frame, result) if result else None


def clock(reading: str, numeric: Numeric) -> Any:
    """An argument of CPU_TIME or SYSTEM_CLOCK."""
    rate, count_max = (10**9, 2**63 - 1) if numeric.kind == 8 else (1000, 2**31 - 1)
    count = time.monotonic_ns() // (10**9 // rate) % (count_max + 1)
    values = {"count": count, "count_rate": rate, "count_max": count_max}
    return convert(values.get(reading, time.process_time()), numeric)


def print_list(*items: Any) -> None:
    """List-directed output. Fortran leaves the spacing and the digits to the processor."""
    words: list[Any] = []
    for item in items:
        words += list(item.ravel("F")) if isinstance(item, np.ndarray) else [item]
    print("", *map(_word, words))


def _word(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "T" if value else "F"
    return f"({value.real},{value.imag})" if np.iscomplexobj(value) else str(value)
