"""Data types. They are values: the expressions in them belong to a declaration."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar, NamedTuple

from psytrans.psyir import services
from psytrans.psyir.fields import Named
from psytrans.psyir.node import Node
from psytrans.psyir.views import plain


class Category(Enum):
    """The intrinsic types, by their keywords."""

    INTEGER = "integer"
    REAL = "real"
    COMPLEX = "complex"
    BOOLEAN = "logical"
    CHARACTER = "character"


class Precision(Enum):
    """A kind that is given by no number."""

    UNDEFINED = "default"
    SINGLE = "single"
    DOUBLE = "double"


class Extent(Enum):
    """A bound that a declaration leaves open."""

    DEFERRED = "allocatable or pointer"
    ATTRIBUTE = "taken from the actual argument"
    ASSUMED_SIZE = "*"


class DataType:
    """The base of all types."""

    @property
    def rank(self) -> int | None:
        return 0

    @property
    def element(self) -> DataType:
        """The type of one element; a scalar's own type."""
        return self

    @property
    def category(self) -> Category | None:
        """The intrinsic type of its elements; None for a derived or unknown one."""
        element = self.element
        return element.intrinsic if isinstance(element, ScalarType) else None


class _Nameless(DataType):
    """A type that Fortran has no word for."""

    def __str__(self) -> str:
        return type(self).__name__


@dataclass(frozen=True)
class UnresolvedType(_Nameless):
    """A type about which nothing is known, not even its rank."""

    @property
    def rank(self) -> None:
        return None


@dataclass(frozen=True)
class UnsupportedType(_Nameless):
    """A scalar of unknown type, such as `class(*)` or one that differs between #if branches."""


@dataclass(frozen=True)
class NoType(_Nameless):
    """The type of a subroutine."""


def _usual(
    category: Category, kind: Precision | int = Precision.UNDEFINED
) -> staticmethod[[], ScalarType]:
    return staticmethod(lambda: ScalarType(category, kind))


@dataclass(frozen=True)
class ScalarType(DataType):
    """An intrinsic type. The precision is a kind number, an expression for one, or a default."""

    intrinsic: Category
    precision: Precision | int | Node | Named = Precision.UNDEFINED
    length: Node | None = None

    Intrinsic: ClassVar = Category
    Precision: ClassVar = Precision

    @property
    def kind(self) -> int | None:
        """The kind as a number, if it is known."""
        return services.provider.kind(self)

    def __str__(self) -> str:
        kind = self.precision
        if kind is Precision.UNDEFINED:
            return self.intrinsic.value
        return f"{self.intrinsic.value}({plain(kind)})"

    # The usual types, under the names that scripts call.
    integer_type = _usual(Category.INTEGER)
    integer_single_type = _usual(Category.INTEGER, Precision.SINGLE)
    integer_double_type = _usual(Category.INTEGER, Precision.DOUBLE)
    integer4_type = _usual(Category.INTEGER, 4)
    integer8_type = _usual(Category.INTEGER, 8)
    real_type = _usual(Category.REAL)
    real_single_type = _usual(Category.REAL, Precision.SINGLE)
    real_double_type = _usual(Category.REAL, Precision.DOUBLE)
    real4_type = _usual(Category.REAL, 4)
    real8_type = _usual(Category.REAL, 8)
    boolean_type = _usual(Category.BOOLEAN)
    character_type = _usual(Category.CHARACTER)


class ArrayBounds(NamedTuple):
    """One dimension. Where a script builds one, a bound may also be an int or a symbol."""

    lower: Any
    upper: Any

    def __str__(self) -> str:
        lower, upper = (_OPEN_BOUNDS[b] if isinstance(b, Extent) else str(plain(b)) for b in self)
        lower = "" if lower == "1" else lower
        return f"{lower}:{upper}" if lower or not upper else upper


_OPEN_BOUNDS = {Extent.DEFERRED: "", Extent.ATTRIBUTE: "", Extent.ASSUMED_SIZE: "*"}


@dataclass(frozen=True, init=False)
class ArrayType(DataType):
    """An array. Each item of `shape` is an upper bound, a (lower, upper) pair or an Extent."""

    elemental_type: DataType
    shape: tuple[ArrayBounds, ...]

    Extent: ClassVar = Extent
    ArrayBounds: ClassVar = ArrayBounds

    def __init__(self, elemental_type: DataType, shape: Iterable[Any]) -> None:
        bounds = tuple(
            ArrayBounds(*item)
            if isinstance(item, tuple)
            else ArrayBounds(item if item is Extent.DEFERRED else 1, item)
            for item in shape
        )
        self.__dict__.update(elemental_type=elemental_type, shape=bounds)

    def __str__(self) -> str:
        return f"{plain(self.elemental_type)}, dimension({', '.join(map(str, self.shape))})"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def element(self) -> DataType:
        return self.elemental_type

    @property
    def intrinsic(self) -> Any:
        return getattr(self.elemental_type, "intrinsic", self.elemental_type)

    @property
    def precision(self) -> Any:
        return getattr(self.elemental_type, "precision", None)


def with_rank(element: DataType, rank: int | None) -> DataType:
    """The type of a value whose bounds are not of interest."""
    if rank is None:
        return UnresolvedType()
    element = UnsupportedType() if element.rank is None else element
    return ArrayType(element, [Extent.DEFERRED] * rank) if rank else element


INTEGER_TYPE = ScalarType(Category.INTEGER)
REAL_TYPE = ScalarType(Category.REAL)
REAL_DOUBLE_TYPE = ScalarType(Category.REAL, Precision.DOUBLE)
BOOLEAN_TYPE = ScalarType(Category.BOOLEAN)
CHARACTER_TYPE = ScalarType(Category.CHARACTER)
