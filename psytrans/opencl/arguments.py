"""Python's values as Fortran's variables: checked on the way in, and updated on the way out."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Complex, Integral, Real
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cl_array

from psytrans.analysis import Numeric
from psytrans.analysis.arithmetic import DOUBLE, INTEGER, convert
from psytrans.errors import PsytransError
from psytrans.lowering.plan import Declared
from psytrans.opencl.memory import Array, Data, dtype_of
from psytrans.opencl.python_expressions import attribute_of
from psytrans.opencl.run import Run


class ArgumentError(PsytransError, TypeError, ValueError):
    """A call from Python does not fit the routine. Nothing has run."""


class BoundedArray(np.ndarray[Any, Any]):
    """What Fortran allocated, or pointed at, with lower bounds other than 1. Views have none."""

    lowers: Sequence[int] | None = None


class _Unset(dict[str, Any]):
    """A structure that Python has not set. It gains each component when a routine first uses it."""


def initial_value(variable: Declared) -> Any:
    """What a variable starts as: zeros, unless it is initialised."""
    if variable.type is None:
        return _Unset()
    if variable.is_deferred:
        return None
    shape = [extent for _, extent in variable.constant_bounds]
    is_bool = variable.type.is_logical and not variable.is_shared
    values = np.zeros(shape, bool if is_bool else dtype_of(variable.type), order="F")
    if variable.initial is not None:
        values.reshape(-1, order="F")[:] = variable.initial
    return values if variable.bounds else values.item()


def checked_scalar(name: str, numeric: Numeric, value: Any) -> Any:
    if type(value) is float and numeric == DOUBLE:
        return value
    if type(value) is int and numeric == INTEGER and -(2**31) <= value < 2**31:
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    is_bool = isinstance(value, bool | np.bool_)
    kind = Integral if numeric.is_integer else Real if numeric.is_real else Complex
    if is_bool != numeric.is_logical or not (is_bool or isinstance(value, kind)):
        is_array = np.ndim(value) and hasattr(value, "shape")
        given = f"an array of shape {value.shape}" if is_array else repr(value)
        raise ArgumentError(f"'{name}' is a scalar of type {numeric}, but was given {given}")
    held = convert(value.item() if isinstance(value, np.generic) else value, numeric)
    if numeric.is_integer and held != value:
        raise ArgumentError(f"'{name}' is {numeric}, which cannot hold {value}")
    return held


class _Bound(NamedTuple):
    given: Any
    is_written: bool
    #: As it was on entry.
    array: Array


class Binder:
    """Binds the values of one call."""

    def __init__(self, run: Run, has_pointers: bool) -> None:
        self.run, self._has_pointers = run, has_pointers
        #: What brings the caller's objects up to date, once the queue has finished.
        self.afterwards: list[Callable[[], object]] = []
        #: What brings the caller's structures up to date, while the device still has the data.
        self.structures: list[Callable[[], object]] = []
        self._arrays: list[_Bound] = []
        #: The data behind pointers and targets, by the identity of the array that owns the memory.
        self._owners: dict[int, Data] = {}
        #: The host's copy of each run of elements that the routine made and hands back.
        self._made: dict[Data, Any] = {}

    def bind(
        self, name: str, variable: Declared, value: Any, is_written: Callable[..., bool]
    ) -> Any:
        """A value as the host holds it. `is_written(*components)` tells what may change."""
        if variable.type is None:
            return self._structure(name, variable, value, is_written)
        if not variable.bounds:
            return checked_scalar(name, variable.type, value)
        if value is None and variable.is_deferred:
            return Array(name)
        writes = is_written()
        if isinstance(value, np.ndarray):
            array = self._array(name, variable, value, writes)
        elif isinstance(value, cl_array.Array):
            array = self._device_array(name, variable, value, writes)
        else:
            given = type(value).__name__
            raise ArgumentError(f"'{name}' is an array, so it needs a NumPy array, not {given}")
        if not variable.is_deferred:
            self._arrays.append(_Bound(value, writes, array))
            return array
        array.lowers = getattr(value, "lowers", None) or array.lowers
        self._arrays.append(_Bound(value, writes, Array(name).become(array)))
        return array

    def _structure(
        self, name: str, variable: Declared, value: Any, is_written: Callable[..., bool]
    ) -> Any:
        given: Any = value if isinstance(value, Mapping) else getattr(value, "__dict__", None)
        if given is None:
            raise ArgumentError(
                f"'{name}' is a structure, so it needs a dict or an object with attributes"
            )
        keys, held = {key.lower(): key for key in given}, SimpleNamespace()
        for part in variable.components:
            lower = part.symbol.name.lower()
            if lower not in keys and (isinstance(given, _Unset) or variable.is_output):
                keys[lower], given[lower] = lower, initial_value(part)
            if lower not in keys:
                raise ArgumentError(f"'{name}' lacks the component '{lower}'")
            key = keys[lower]
            bound = self.bind(f"{name}%{lower}", part, given[key], partial(is_written, lower))
            if isinstance(bound, Array) and not part.is_deferred:
                bound = fitted(bound, part, part.constant_bounds)
            setattr(held, attribute_of(part.symbol), bound)
            if is_written(lower) and part.type is not None:
                self.structures.append(partial(self._update, given, key, part, held))
        return held

    def _update(self, given: Any, key: str, part: Declared, held: SimpleNamespace) -> None:
        given[key] = self.result(part, getattr(held, attribute_of(part.symbol)), given[key])

    def result(self, variable: Declared, held: Any, given: Any) -> Any:
        """What Python sees of a variable after the call."""
        if variable.type is None:
            return self._new_structure(variable, held) if given is None and held else given
        if not isinstance(held, Array):
            return held
        if held.data is None:
            return None
        for bound in self._arrays:
            if bound.given is given and (not variable.is_deferred or held.is_like(bound.array)):
                return given
        is_bool = variable.type.is_logical and not variable.is_shared
        values = held.values().astype(bool) if is_bool else self._view(held)
        if variable.is_deferred and any(lower != 1 for lower in held.lowers):
            values = values.view(BoundedArray)
            values.lowers = held.lowers
        return values

    def _new_structure(self, variable: Declared, held: SimpleNamespace) -> dict[str, Any]:
        parts = [(part, getattr(held, attribute_of(part.symbol))) for part in variable.components]
        return {part.symbol.name.lower(): self.result(part, value, None) for part, value in parts}

    def _view(self, array: Array) -> Any:
        """An array's elements in host memory. Those that shared memory go on sharing it."""
        data = array.held
        if data.host is None and data not in self._made:
            self._made[data] = data.read(0, data.size)
        return array.within(self._made.get(data, data.host))

    def _check_type(self, name: str, variable: Declared, value: Any) -> np.dtype[Any]:
        assert variable.type is not None
        dtype, rank = dtype_of(variable.type), len(variable.bounds)
        is_convertible = isinstance(value, np.ndarray) or dtype.itemsize == 1
        takes_bool = variable.type.is_logical and is_convertible
        if value.dtype.newbyteorder("=") != dtype and not (takes_bool and value.dtype == bool):
            wanted = "bool" if takes_bool else dtype.name
            raise ArgumentError(
                f"'{name}' is {variable.type}, so it needs dtype {wanted}, not {value.dtype}"
            )
        if value.ndim != rank:
            raise ArgumentError(f"'{name}' has rank {rank}, but was given shape {value.shape}")
        return dtype

    def _device_array(self, name: str, variable: Declared, value: Any, is_written: bool) -> Array:
        dtype, session = self._check_type(name, variable, value), self.run.session
        if value.context != session.context or not value.flags.f_contiguous:
            raise ArgumentError(
                f"'{name}' must be in Fortran order on this model's device: use to_device"
            )
        value.finish()
        if value.queue is not None and value.queue != session.queue:
            value.queue.finish()
        others = [b for b in self._arrays if getattr(b.given, "base_data", 0) is value.base_data]
        size = value.base_data.size // dtype.itemsize if value.size else 0
        data = others[0].array.held if others else Data(session, dtype, size)
        data.buffer = value.base_data
        array = Array(name, data, value.offset // dtype.itemsize, [1] * value.ndim, value.shape)
        for other in others:
            if (is_written or other.is_written) and array.overlaps(other.array):
                raise _overlap(name, other.array.name)
        return array

    def _array(self, name: str, variable: Declared, value: Any, is_written: bool) -> Array:
        dtype = self._check_type(name, variable, value)
        assert variable.type is not None
        flags = value.flags
        if is_written and not flags.writeable:
            raise ArgumentError(f"'{name}' is written, but its array is read-only")
        if is_written and not flags.f_contiguous and _is_broadcast(value):
            raise ArgumentError(f"'{name}' is written, but its array is broadcast")
        is_native = value.dtype == dtype and flags.aligned
        if variable.type.is_logical and is_native:
            is_native = value.view(f"u{value.itemsize}").max(initial=0) <= 1
        may_alias = is_native and variable.is_shared and self._has_pointers
        if may_alias and (array := self._part(name, variable, value)):
            self._check_overlaps(name, value, is_written, array.data)
            return array
        is_alone = self._check_overlaps(name, value, is_written)
        is_direct = is_alone and is_native and flags.f_contiguous
        packed = value
        if not is_direct:
            plain = value.astype(bool, copy=False) if variable.type.is_logical else value
            packed = np.array(plain, dtype, order="F")
            if is_written:
                self.afterwards.append(lambda: np.copyto(value, packed, casting="unsafe"))
        data = self.run.data(dtype, value.size, np.asarray(packed).ravel("F"))
        return Array(name, data, 0, [1] * value.ndim, value.shape)

    def _check_overlaps(
        self, name: str, value: Any, is_written: bool, data: Data | None = None
    ) -> bool:
        """Whether its memory is its own: OpenCL leaves two buffers over the same undefined."""
        is_alone, owner = True, _owner(value)
        for given, also_written, other in self._arrays:
            if other.data is data or not isinstance(given, np.ndarray):
                continue
            if given.base is None and owner.base is None and given is not owner:
                continue
            is_in_owner = id(owner) in self._owners and _owner(given) is owner
            if is_in_owner or np.may_share_memory(value, given):
                if (is_written or also_written) and np.shares_memory(value, given):
                    raise _overlap(name, other.name)
                is_alone = False
        return is_alone

    def _part(self, name: str, variable: Declared, value: Any) -> Array | None:
        """A pointer or target, as a part of all the memory that others could point into."""
        owner = _owner(value)
        if owner.dtype != value.dtype or not owner.flags.forc or not value.size:
            return None
        start = value.ctypes.data - owner.ctypes.data
        offset, picks = start // value.itemsize, None
        if not value.flags.f_contiguous:
            if not variable.symbol.has("pointer"):
                return None
            steps = zip(np.indices(value.shape, sparse=True), value.strides, strict=True)
            offset, picks = 0, sum((at * stride for at, stride in steps), start) // value.itemsize
        if id(owner) not in self._owners:
            others = (b for b in self._arrays if isinstance(b.given, np.ndarray))
            if any(np.may_share_memory(owner, other.given) for other in others):
                return None
            self._owners[id(owner)] = self.run.data(owner.dtype, owner.size, owner.ravel("K"))
        return Array(name, self._owners[id(owner)], offset, [1] * value.ndim, value.shape, picks)


def _owner(array: Any) -> Any:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _is_broadcast(array: Any) -> bool:
    return any(not step and size > 1 for step, size in zip(array.strides, array.shape, strict=True))


def _overlap(name: str, other: str) -> ArgumentError:
    return ArgumentError(
        f"'{name}' and '{other}' share memory, and one of them is written: pass a copy"
    )


def fitted(array: Array, variable: Declared, bounds: Sequence[tuple[Any, ...]]) -> Array:
    """An array with its declared lower bounds, once its extents are seen to be those declared."""
    if array.data is None or variable.is_deferred:
        return array
    for size, (_, extent) in zip(array.extents, bounds, strict=True):
        if extent is not None and extent != size:
            shape = ", ".join(":" if extent is None else str(extent) for _, extent in bounds)
            clause = variable.symbol.clause("dimension")
            declared = clause.debug_string().partition("(")[2][:-1] if clause else ""
            raise ArgumentError(
                f"'{array.name}' is declared ({declared}), which is ({shape}) here, "
                f"but was given shape {tuple(array.extents)}"
            )
    array.lowers = [lower for lower, _ in bounds]
    return array
