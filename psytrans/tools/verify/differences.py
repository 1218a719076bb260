"""Comparing the variables that two versions leave.

A real may be out by a small fraction of its own size, never of the array's, so that an error in a
small element is not lost among large ones. That is too strict where terms cancel, so an element may
also be out by as much as the original's own value moves when only its rounding changes.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from psytrans.psyir import Intent
from psytrans.tools.verify.variables import Item, Value, Values


@dataclass(frozen=True)
class Tolerance:
    """Two reals agree if they differ by at most `atol + rtol*abs(original)`."""

    rtol: float | None = None
    atol: float | None = None
    #: Whether they must agree bit for bit, unless either of those is given.
    is_exact: bool = False

    @property
    def is_default(self) -> bool:
        return self.rtol is None and self.atol is None

    @property
    def is_bitwise(self) -> bool:
        return self.is_exact and self.is_default

    def relative(self, dtype: Any) -> float:
        if self.rtol is not None or self.is_exact:
            return self.rtol or 0.0
        return 4e-6 if np.finfo(dtype).eps > 1e-10 else 1e-12


class Difference(NamedTuple):
    """How one output compares."""

    #: A variable, "standard output", or a file.
    name: str
    #: The elements or printed values that were compared, and those that do not agree.
    compared: int
    wrong: int
    #: The largest error among the wrong elements, or else among all: absolute, and relative.
    error: float = 0.0
    relative: float = 0.0
    #: The element with that error, such as "u(0,17)", and its two values.
    place: str = ""
    original: str = ""
    transformed: str = ""

    @classmethod
    def outright(cls, name: str, original: str, transformed: str, place: str = "") -> "Difference":
        """One that has no size."""
        return cls(name, 1, 1, np.inf, np.inf, place, original, transformed)


def difference(
    item: Item, expected: Value, found: Value, tolerance: Tolerance, noise: Any = 0.0
) -> Difference:
    """`noise` is a further allowance for each element."""
    if layout(expected) != layout(found):
        return Difference.outright(item.name, layout(expected), layout(found), item.name)
    if expected.data is None or item.type is None or not expected.data.size:
        return Difference(item.name, 0, 0)
    a, b = (comparable(item, value.data) for value in (expected, found))
    is_same = _are_same(a, b)
    error = np.where(is_same, 0, _distance(a, b))
    if a.dtype.kind not in "fc":
        is_wrong = ~is_same
    elif tolerance.is_bitwise:
        signs = [np.signbit(part(a)) != np.signbit(part(b)) for part in (np.real, np.imag)]
        is_wrong = ~is_same | (np.logical_or(*signs) & ~np.isnan(a))
    else:
        # Beneath the least normal number there is no relative accuracy.
        least = np.finfo(a.dtype).tiny if tolerance.atol is None else tolerance.atol
        with np.errstate(all="ignore"):
            allowed = least + tolerance.relative(a.dtype) * np.abs(a) + noise
        is_wrong = ~is_same & ((error > allowed) | np.isinf(error))
    wrong = int(is_wrong.sum())
    if not wrong and not error.any():
        return Difference(item.name, a.size, 0)
    at = int(np.argmax(np.where(is_wrong, error, -1) if wrong else error))
    offsets = np.unravel_index(at, expected.data.shape, order="F")
    index = tuple(int(n) + lower for n, lower in zip(offsets, expected.lowers, strict=True))
    size = float(abs(a[at])) if a.dtype.kind in "ifc" else 1.0
    relative = float(error[at]) / size if 0 < size < np.inf else np.inf
    shown = shown_value(a[at]), shown_value(b[at])
    return Difference(
        item.name, a.size, wrong, float(error[at]), relative, item.element(index), *shown
    )


def _are_same(a: Any, b: Any) -> Any:
    if a.dtype.kind == "c":
        return _are_same(a.real, b.real) & _are_same(a.imag, b.imag)
    return (a == b) | ((a != a) & (b != b))


def _distance(a: Any, b: Any) -> Any:
    """Infinite between NaN and a number."""
    if a.dtype.kind not in "ifc":
        return np.ones(a.shape)
    with np.errstate(all="ignore"):
        wide = np.result_type(a, np.float64)
        gap = np.abs(a.astype(wide) - b.astype(wide))
    return np.where(np.isnan(gap), np.inf, gap)


def changed(item: Item, before: Values, after: Values) -> Any:
    """The new values of the elements that a call changed; None if it changed nothing."""
    old, new = before.get(item.name), after.get(item.name, Value(None))
    if new.data is None or item.type is None:
        return None
    data = comparable(item, new.data)
    if old is None or layout(old) != layout(new):
        return data
    if item.type.is_logical and not item.rank and item.symbol.intent is Intent.WRITE:
        return data  # It has one chance in two of being set to what it was.
    kept = _are_same(comparable(item, old.data), data)
    return None if kept.all() else data[~kept]


def shown_value(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return ".true." if value else ".false."
    return repr(value.decode(errors="replace")) if isinstance(value, bytes) else str(value)


def comparable(item: Item, data: Any) -> Any:
    flat = np.asarray(data).ravel("F")
    return flat != 0 if item.type and item.type.is_logical else flat


def layout(value: Value) -> str:
    if value.data is None:
        return "unallocated"
    pairs = zip(value.lowers, value.data.shape, strict=True)
    bounds = ",".join(f"{lower}:{lower + n - 1}" if n else "1:0" for lower, n in pairs)
    return f"bounds ({bounds})" if bounds else "allocated"
