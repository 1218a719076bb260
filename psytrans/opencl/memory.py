"""Arrays as the Python host holds them during a call."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import pyopencl as cl

from psytrans.analysis import Numeric
from psytrans.analysis.arithmetic import trip_count
from psytrans.errors import PsytransError
from psytrans.opencl.session import Session

Span = tuple[int, int | None, int]


class RunError(PsytransError):
    """The Fortran stopped, or did something that has no meaning."""


def dtype_of(numeric: Numeric) -> np.dtype[Any]:
    """How the device holds a type. A logical is an integer that is 0 or 1."""
    return np.dtype(
        f"{'f' if numeric.is_real else 'c' if numeric.is_complex else 'i'}{numeric.size}"
    )


class Data:
    """A run of elements. From its first use by a kernel until `close`, the device has them."""

    def __init__(self, session: Session, dtype: np.dtype[Any], size: int, host: Any = None) -> None:
        self.session, self.dtype, self.size = session, dtype, size
        #: A flat NumPy array; None for a work array, which exists only on the device.
        self.host = host
        self.buffer: Any = None
        self.is_dirty = False
        #: Whether the buffer came from the session's pool, and goes back there.
        self._is_pooled = False

    def on_device(self, writes: bool) -> Any:
        self.is_dirty |= writes
        if self.buffer is None and self.size:
            session, host = self.session, self.host
            self._is_pooled = host is None or not session.shares_memory
            if not self._is_pooled:
                access = cl.mem_flags.READ_WRITE if host.flags.writeable else cl.mem_flags.READ_ONLY
                self.buffer = cl.Buffer(
                    session.context, access | cl.mem_flags.USE_HOST_PTR, hostbuf=host
                )
                return self.buffer
            self.buffer = session.take(self.size * self.dtype.itemsize)
            if host is not None:
                self.write(0, host, writes)
        return self.buffer

    def read(self, start: int, count: int) -> Any:
        if self.buffer is None and self.host is not None:
            return self.host[start : start + count].copy()
        values = np.empty(count, self.dtype)
        if count:
            self._download(values, start)
        return values

    def _download(self, values: Any, start: int) -> None:
        cl.enqueue_copy(
            self.session.queue,
            values,
            self.on_device(False),
            src_offset=start * self.dtype.itemsize,
        )
        self.session.note("download", values.nbytes)

    def write(self, start: int, values: Any, is_change: bool = True) -> None:
        if self.buffer is None and self.host is not None:
            self.host[start : start + len(values)] = values
        elif len(values):
            buffer = self.on_device(is_change)
            cl.enqueue_copy(
                self.session.queue, buffer, values, dst_offset=start * self.dtype.itemsize
            )
            self.session.note("upload", values.nbytes)

    def close(self) -> None:
        """Hand the elements back to the host. They are there once the queue has finished."""
        if self.buffer is not None and self.is_dirty and self.host is not None:
            if self._is_pooled:
                self._download(self.host, 0)
            else:
                # Only a mapping obliges the driver to bring host memory up to date.
                mapped, _ = cl.enqueue_map_buffer(
                    self.session.queue,
                    self.buffer,
                    cl.map_flags.READ,
                    0,
                    (self.size,),
                    self.dtype,
                    is_blocking=False,
                )
                mapped.base.release(self.session.queue)
        if self._is_pooled and self.buffer is not None:
            self.session.give_back(self.buffer)
        self.buffer, self.is_dirty = None, False


class Array:
    """A Fortran array: contiguous elements with bounds. With no data, it is not allocated."""

    __slots__ = ("data", "extents", "lowers", "name", "offset")

    def __init__(
        self,
        name: str,
        data: Data | None = None,
        offset: int = 0,
        lowers: Sequence[int] = (),
        extents: Sequence[int] = (),
    ) -> None:
        self.name, self.data, self.offset, self.lowers, self.extents = (
            name,
            data,
            offset,
            lowers,
            extents,
        )

    def become(self, other: "Array") -> None:
        self.data, self.offset = other.data, other.offset
        self.lowers, self.extents = other.lowers, other.extents

    @property
    def held(self) -> Data:
        if self.data is None:
            raise RunError(f"'{self.name}' is used, but is absent or not allocated")
        return self.data

    def lower(self, dimension: int) -> int:
        return self.lowers[dimension] if self.data else 0

    def extent(self, dimension: int) -> int:
        return self.extents[dimension] if self.data else 0

    def on_device(self, writes: bool) -> Any:
        return self.data.on_device(writes) if self.data else None

    def position(self, indices: Sequence[int]) -> int:
        position, stride, size = self.offset, 1, self.held.size
        for index, lower, extent in zip(indices, self.lowers, self.extents, strict=True):
            position, stride = position + (index - lower) * stride, stride * extent
        if not 0 <= position < size:
            raise RunError(f"{self.name}({', '.join(map(str, indices))}) is outside the array")
        return position

    def get(self, *indices: int) -> Any:
        return self.held.read(self.position(indices), 1).item()

    def set(self, value: Any, *indices: int) -> None:
        self.held.write(self.position(indices), np.array([value], self.held.dtype))

    def values(self) -> Any:
        """A copy of the elements, with their shape."""
        return self.held.read(self.offset, prod(self.extents)).reshape(self.extents, order="F")

    def overlaps(self, other: "Array") -> bool:
        ends = [array.offset + prod(array.extents) for array in (self, other)]
        return self.data is other.data and self.offset < ends[1] and other.offset < ends[0]

    def rebound(self, name: str, bounds: Sequence[tuple[int, int | None]]) -> "Array":
        """The same elements, as a dummy with these lower bounds and extents sees them."""
        if self.data is None:
            return Array(name)
        lowers, known = [lower for lower, _ in bounds], [e for _, e in bounds if e is not None]
        if not known and len(bounds) == len(self.extents):
            return Array(name, self.data, self.offset, lowers, self.extents)
        room = self.data.size - self.offset
        if len(known) < len(bounds):
            known.append(room // max(1, prod(known)))
        if prod(known) > room:
            raise RunError(
                f"'{name}' has {prod(known)} elements, but '{self.name}' gives it {room}"
            )
        return Array(name, self.data, self.offset, lowers, known)

    def section(self, spans: Sequence[Span]) -> "Array | None":
        """A section, or all that follows an element; None if the elements are not contiguous."""
        ranges = [(start, stop, step) for start, stop, step in spans if stop is not None]
        extents = [trip_count(*span) for span in ranges]
        if 0 in extents:
            return Array(self.name, self.held, 0, [1] * len(extents), extents)
        first = self.position([start for start, _, _ in spans])
        stride, expected = 1, 1
        for (start, stop, step), extent in zip(spans, self.extents, strict=True):
            count = 1 if stop is None else trip_count(start, stop, step)
            if count > 1 and stride * step != expected:
                return None
            stride, expected = stride * extent, expected * count
        extents = extents or [self.held.size - first]
        return Array(self.name, self.data, first, [1] * len(extents), extents)

    def picker(self, spans: Sequence[Span]) -> tuple[Any, ...]:
        """The NumPy index of a section, within `values()`."""
        picks: list[Any] = []
        for (start, stop, step), lower in zip(spans, self.lowers, strict=True):
            first = start - lower
            end = None if stop is None else first + trip_count(start, stop, step) * step
            picks.append(first if end is None else slice(first, end if end >= 0 else None, step))
        return tuple(picks)
