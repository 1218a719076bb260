"""Arrays as the Python host holds them during a call."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import compress
from math import prod
from typing import Any

import numpy as np
import pyopencl as cl

from psytrans.analysis import Numeric
from psytrans.analysis.arithmetic import trip_count
from psytrans.errors import PsytransError
from psytrans.opencl.session import Session

#: A start, stop and step, with no stop for a single subscript; or the values of a vector subscript.
Span = tuple[int, int | None, int] | list[int]


class RunError(PsytransError):
    """The Fortran stopped, or did something that has no meaning."""


@cache
def dtype_of(numeric: Numeric) -> np.dtype[Any]:
    """How the device holds a type. A logical is an integer that is 0 or 1."""
    return np.dtype(
        f"{'f' if numeric.is_real else 'c' if numeric.is_complex else 'i'}{numeric.size}"
    )


def _is_aligned(host: Any) -> bool:
    """OpenCL aligns a complex number to its whole size, and the host only to that of a part."""
    return host.dtype.kind != "c" or not host.ctypes.data % host.itemsize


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
            self._is_pooled = host is None or not (session.shares_memory and _is_aligned(host))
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
    """A Fortran array: elements with bounds. With no data, it is not allocated."""

    __slots__ = ("data", "extents", "lowers", "name", "offset", "picks")

    def __init__(
        self,
        name: str,
        data: Data | None = None,
        offset: int = 0,
        lowers: Sequence[int] = (),
        extents: Sequence[int] = (),
        picks: Any = None,
    ) -> None:
        self.name, self.data, self.offset = name, data, offset
        self.lowers, self.extents = lowers, extents
        #: If the elements are not contiguous, a NumPy array of their positions in the data.
        self.picks = picks

    def become(self, other: "Array") -> "Array":
        self.data, self.offset, self.picks = other.data, other.offset, other.picks
        self.lowers, self.extents = other.lowers, other.extents
        return self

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
        """Where an element is. A subscript may overrun into the next column, as in old codes."""
        position, stride, room = 0, 1, self.held.size - self.offset
        for index, lower, extent in zip(indices, self.lowers, self.extents, strict=True):
            position, stride = position + (index - lower) * stride, stride * extent
        if not 0 <= position < (room if self.picks is None else stride):
            raise RunError(f"{self.name}({', '.join(map(str, indices))}) is outside the array")
        if self.picks is None:
            return self.offset + position
        return int(self.picks[np.unravel_index(position, self.extents, order="F")])

    def require(self, where: str, is_sequence: bool, *box: tuple[int, int] | None) -> None:
        """Check the least and greatest subscripts that a kernel is about to use."""
        size = self.held.size
        for ends, lower, extent in zip(box, self.lowers, self.extents, strict=True):
            if ends and not lower <= ends[0] <= ends[1] < lower + extent:
                break
        else:
            return
        reach = [ends or (lower, lower) for ends, lower in zip(box, self.lowers, strict=True)]
        if is_sequence and size:
            with suppress(RunError):
                for corner in zip(*reach, strict=True):
                    self.position(corner)
                return
        used = ", ".join("{}:{}".format(*ends) if ends else ":" for ends in box)
        pairs = zip(self.lowers, self.extents, strict=True)
        bounds = ", ".join(f"{lower}:{lower + extent - 1}" for lower, extent in pairs)
        raise RunError(f"{where}: the loop uses {self.name}({used}), outside its bounds ({bounds})")

    def get(self, *indices: int) -> Any:
        return self.held.read(self.position(indices), 1).item()

    def set(self, value: Any, *indices: int) -> None:
        self.held.write(self.position(indices), np.array([value], self.held.dtype))

    def fill(self, values: Any) -> None:
        self.held.write(self.offset, np.full(prod(self.extents), values, self.held.dtype))

    def values(self) -> Any:
        """A copy of the elements, with their shape."""
        if self.picks is not None:
            return self.held.read(0, self.held.size)[self.picks]
        return self.held.read(self.offset, prod(self.extents)).reshape(self.extents, order="F")

    def within(self, memory: Any) -> Any:
        """The elements as a NumPy view of `memory`, which holds all the data."""
        if self.picks is None:
            return memory[self.offset :][: prod(self.extents)].reshape(self.extents, order="F")
        first = self.picks.flat[0]
        seconds = (
            self.picks.take(min(1, n - 1), axis).flat[0] for axis, n in enumerate(self.extents)
        )
        strides = [(second - first) * memory.itemsize for second in seconds]
        return np.ndarray(self.extents, memory.dtype, memory, first * memory.itemsize, strides)

    def is_like(self, other: "Array") -> bool:
        is_in_place = self.data is other.data and self.picks is other.picks
        shapes = [(a.offset, list(a.lowers), list(a.extents)) for a in (self, other)]
        return is_in_place and shapes[0] == shapes[1]

    def positions(self) -> Any:
        """Where each element is in the data, as a NumPy array of this shape."""
        if self.picks is not None:
            return self.picks
        return self.offset + np.arange(prod(self.extents)).reshape(self.extents, order="F")

    def overlaps(self, other: "Array") -> bool:
        if self.data is None or self.data is not other.data:
            return False
        if self.picks is not None or other.picks is not None:
            return bool(np.isin(self.positions(), other.positions()).any())
        ends = [array.offset + prod(array.extents) for array in (self, other)]
        return self.offset < ends[1] and other.offset < ends[0]

    def rebound(self, name: str, bounds: Sequence[tuple[int, int | None]]) -> "Array":
        """The same elements, as a dummy with these lower bounds and extents sees them."""
        if self.data is None:
            return Array(name)
        lowers, known = [lower for lower, _ in bounds], [e for _, e in bounds if e is not None]
        if not known and len(bounds) == len(self.extents):
            return Array(name, self.data, self.offset, lowers, self.extents, self.picks)
        room = self.data.size - self.offset
        if len(known) < len(bounds):
            known.append(room // max(1, prod(known)))
        if prod(known) > room:
            raise RunError(
                f"'{name}' has {prod(known)} elements, but '{self.name}' gives it {room}"
            )
        return Array(name, self.data, self.offset, lowers, known)

    def section(self, spans: Sequence[Span]) -> "Array":
        """A section, or all that follows an element."""
        listed = [_subscripts(span) for span in spans]
        is_kept = [isinstance(span, list) or span[1] is not None for span in spans]
        extents = [len(each) for each in compress(listed, is_kept)]
        if 0 in extents:
            return Array(self.name, self.held, 0, [1] * len(extents), extents)
        first = self.position([each[0] for each in listed])
        if not extents:
            return Array(self.name, self.data, first, [1], [self.held.size - first])
        if self.picks is None and self._is_run(listed):
            self.position([each[-1] for each in listed])
            return Array(self.name, self.data, first, [1] * len(extents), extents)
        picker = [np.array(each) - lower for each, lower in zip(listed, self.lowers, strict=True)]
        if any(p.min() < 0 or p.max() >= n for p, n in zip(picker, self.extents, strict=True)):
            raise RunError(f"a section of '{self.name}' is outside the array")
        picks = self.positions()[np.ix_(*picker)].reshape(extents)
        return Array(self.name, self.data, 0, [1] * len(extents), extents, picks)

    def _is_run(self, listed: list[Sequence[int]]) -> bool:
        """Whether subscripts pick neighbouring elements, in order."""
        stride, expected = 1, 1
        for each, extent in zip(listed, self.extents, strict=True):
            if len(each) > 1 and not (isinstance(each, range) and stride * each.step == expected):
                return False
            stride, expected = stride * extent, expected * len(each)
        return True


def _subscripts(span: Span) -> Sequence[int]:
    if isinstance(span, list):
        return span
    start, stop, step = span
    count = 1 if stop is None else trip_count(start, stop, step)
    return range(start, start + count * step, step)
