"""Python's values as Fortran's variables: checked on the way in, and updated on the way out."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Complex, Integral, Real
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyopencl.array as cl_array

from psytrans import psyir as ir
from psytrans.analysis import Numeric
from psytrans.analysis.arithmetic import convert
from psytrans.errors import PsytransError
from psytrans.lowering.plan import Declared
from psytrans.opencl.memory import Array, Data, dtype_of
from psytrans.opencl.python_expressions import attribute_of
from psytrans.opencl.runtime import Run


class ArgumentError(PsytransError, TypeError, ValueError):
    """A call from Python does not fit the routine. Nothing has run."""


def checked_scalar(name: str, numeric: Numeric, value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    is_bool = isinstance(value, bool | np.bool_)
    kind = Integral if numeric.is_integer else Real if numeric.is_real else Complex
    if is_bool != numeric.is_logical or not (is_bool or isinstance(value, kind)):
        given = (
            f"an array of shape {value.shape}"
            if np.ndim(value) and hasattr(value, "shape")
            else repr(value)
        )
        raise ArgumentError(f"'{name}' is a scalar of type {numeric}, but was given {given}")
    held = convert(value.item() if isinstance(value, np.generic) else value, numeric)
    if numeric.is_integer and held != value:
        raise ArgumentError(f"'{name}' is {numeric}, which cannot hold {value}")
    return held


class Binder:
    """Binds the values of one call."""

    def __init__(self, run: Run) -> None:
        self.run = run
        #: What brings the caller's objects up to date, once the queue has finished.
        self.afterwards: list[Callable[[], object]] = []
        #: What brings the caller's structures up to date, while the device still has the data.
        self.structures: list[Callable[[], object]] = []
        self._arrays: list[tuple[str, Any, bool, Data]] = []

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
        if isinstance(value, cl_array.Array):
            return self._device_array(name, variable, value, is_written())
        if not isinstance(value, np.ndarray):
            given = type(value).__name__
            raise ArgumentError(f"'{name}' is an array, so it needs a NumPy array, not {given}")
        return self._array(name, variable, value, is_written())

    def _structure(
        self, name: str, variable: Declared, value: Any, is_written: Callable[..., bool]
    ) -> Any:
        given = value if isinstance(value, Mapping) else getattr(value, "__dict__", None)
        if given is None:
            raise ArgumentError(
                f"'{name}' is a structure, so it needs a dict or an object with attributes"
            )
        keys, held = {key.lower(): key for key in given}, SimpleNamespace()
        for part in variable.components:
            lower = part.symbol.name.lower()
            if lower not in keys:
                raise ArgumentError(f"'{name}' lacks the component '{lower}'")
            key = keys[lower]
            bound = self.bind(f"{name}%{lower}", part, given[key], partial(is_written, lower))
            setattr(held, attribute_of(part.symbol), bound)
            if is_written(lower) and part.type is not None:
                self.structures.append(partial(self._update, given, key, part, held))
        return held

    def _update(self, given: Any, key: str, part: Declared, held: SimpleNamespace) -> None:
        given[key] = self.result(part, getattr(held, attribute_of(part.symbol)), given[key])

    def result(self, variable: Declared, held: Any, given: Any) -> Any:
        """What Python sees of a variable after the call."""
        if not isinstance(held, Array):
            return given if variable.type is None else held
        if held.data is None:
            return None
        if any(array is given and data is held.data for _, array, _, data in self._arrays):
            return given
        assert variable.type is not None
        return held.values().astype(bool) if variable.type.is_logical else held.values()

    def _check_type(self, name: str, variable: Declared, value: Any) -> np.dtype[Any]:
        assert variable.type is not None
        dtype, rank = dtype_of(variable.type), len(variable.bounds)
        takes_bool = variable.type.is_logical and (
            isinstance(value, np.ndarray) or dtype.itemsize == 1
        )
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
        shared = (
            data
            for _, other, _, data in self._arrays
            if isinstance(other, cl_array.Array) and other.base_data is value.base_data
        )
        size = value.base_data.size // dtype.itemsize if value.size else 0
        data = next(shared, None) or Data(session, dtype, size)
        data.buffer = value.base_data
        array = Array(name, data, value.offset // dtype.itemsize, [1] * value.ndim, value.shape)
        for other_name, other, other_written, other_data in self._arrays:
            span = Array(
                other_name,
                other_data,
                getattr(other, "offset", 0) // dtype.itemsize,
                (),
                other.shape,
            )
            if (is_written or other_written) and array.overlaps(span):
                raise _overlap(name, other_name)
        self._arrays.append((name, value, is_written, data))
        return array

    def _array(self, name: str, variable: Declared, value: Any, is_written: bool) -> Array:
        dtype = self._check_type(name, variable, value)
        assert variable.type is not None
        if is_written and not value.flags.writeable:
            raise ArgumentError(f"'{name}' is written, but its array is read-only")
        if (
            is_written
            and value.size
            and any(
                step == 0 and size > 1
                for step, size in zip(value.strides, value.shape, strict=True)
            )
        ):
            raise ArgumentError(f"'{name}' is written, but its array is broadcast")
        is_direct = value.dtype == dtype and value.flags.f_contiguous and value.flags.aligned
        if variable.type.is_logical and value.dtype != bool:
            is_direct = is_direct and bool(((value == 0) | (value == 1)).all())
        for other_name, other, other_written, _ in self._arrays:
            if isinstance(other, np.ndarray) and np.may_share_memory(value, other):
                if (is_written or other_written) and np.shares_memory(value, other):
                    raise _overlap(name, other_name)
                is_direct = False  # OpenCL leaves two buffers over the same host memory undefined.
        source = value != 0 if variable.type.is_logical and not is_direct else value
        packed = value if is_direct else np.array(source, dtype, order="F")
        if is_written and not is_direct:
            self.afterwards.append(lambda: np.copyto(value, packed, casting="unsafe"))
        data = self.run.data(dtype, value.size, np.asarray(packed).reshape(-1, order="F"))
        self._arrays.append((name, value, is_written, data))
        return Array(name, data, 0, [1] * value.ndim, value.shape)


def _overlap(name: str, other: str) -> ArgumentError:
    return ArgumentError(
        f"'{name}' and '{other}' share memory, and one of them is written: pass a copy"
    )


def check_extents(
    name: str, symbol: ir.Symbol, given: tuple[int, ...], wanted: list[int | None]
) -> None:
    if any(extent not in (None, size) for size, extent in zip(given, wanted, strict=True)):
        shape = ", ".join(":" if extent is None else str(extent) for extent in wanted)
        clause = symbol.clause("dimension")
        declared = clause.debug_string().partition("(")[2][:-1] if clause else ""
        raise ArgumentError(
            f"'{name}' is declared ({declared}), which is ({shape}) here, "
            f"but was given shape {given}"
        )
