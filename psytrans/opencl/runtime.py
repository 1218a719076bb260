"""What generated Python calls while one routine runs."""

from collections.abc import Callable, Sequence
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np

from psytrans.opencl.memory import Array, Data, RunError, Span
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

    def allocate(
        self, array: Array, dtype: str, bounds: Sequence[tuple[int, int]], is_pointer: bool
    ) -> None:
        if array.data is not None and not is_pointer:
            raise RunError(f"'{array.name}' is already allocated")
        array.become(self.array(array.name, dtype, bounds))

    def deallocate(self, array: Array, is_pointer: bool) -> None:
        if not is_pointer:
            self.release(array.held)
        array.data = None

    def point(self, pointer: Array, target: Array, spans: Sequence[Span]) -> None:
        section = target.section(spans) if spans else target
        if section is None:
            raise RunError(f"'{pointer.name}' would point to a section that is not contiguous")
        pointer.become(section)

    def passed(
        self, array: Array, spans: Sequence[Span], afterwards: list[Callable[[], None]]
    ) -> Array:
        """A section as an actual argument. One with gaps is copied in, and out `afterwards`."""
        if section := array.section(spans):
            return section
        picker = array.picker(spans)
        picked = array.values()[picker]
        copy = self.array(
            array.name, picked.dtype, [(1, extent) for extent in picked.shape], picked.ravel("F")
        )
        copy.held.is_dirty = False

        def copy_out() -> None:
            if copy.held.is_dirty:
                values = array.values()
                values[picker] = copy.values()
                array.held.write(array.offset, values.ravel("F"))
            self.release(copy)

        afterwards.append(copy_out)
        return copy

    def call(
        self,
        routine: Callable[..., None],
        host: SimpleNamespace | None,
        arguments: dict[str, Any],
        returned: dict[str, Callable[[Any], object]],
        result: str | None,
    ) -> Any:
        """Call a routine of the plan. An argument is a value, or (array, spans) for a section."""
        afterwards: list[Callable[[], None]] = []
        frame = SimpleNamespace(host=host)
        for name, value in arguments.items():
            if isinstance(value, tuple):
                array, spans = value
                value = self.passed(array, spans, afterwards)
            setattr(frame, name, value)
        routine(self, frame)
        for name, store in returned.items():
            store(getattr(frame, name))
        for step in afterwards:
            step()
        return getattr(frame, result) if result else None
