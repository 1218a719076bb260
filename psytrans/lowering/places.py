"""Where the program keeps a scalar or an array, and the host's expressions about such places."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NoReturn

from psytrans import psyir as ir
from psytrans.analysis import Numeric, Obstacle, ObstacleError, Variable, numeric_of
from psytrans.analysis.calls import include_advice
from psytrans.lowering.code import Expr

_KINDS = {
    ir.Category.INTEGER: (1, 2, 4, 8),
    ir.Category.BOOLEAN: (1, 2, 4, 8),
    ir.Category.REAL: (4, 8),
    ir.Category.COMPLEX: (4, 8),
}


def unsupported(node: ir.Node | None, reason: str, advice: str = "") -> NoReturn:
    raise ObstacleError(Obstacle("not-lowerable", node, reason, advice))


def type_of(thing: ir.DataNode | ir.Symbol, near: ir.Node | None = None) -> Numeric:
    """The type of an expression's or a variable's elements, which OpenCL must be able to hold."""
    node = thing if isinstance(thing, ir.Node) else near
    numeric = numeric_of(thing if isinstance(thing, ir.Node) else thing.datatype)
    if numeric is not None and numeric.kind in _KINDS.get(numeric.category, ()):
        return numeric
    name = thing.debug_string().strip() if isinstance(thing, ir.Node) else thing.name
    if numeric is not None:
        unsupported(node, f"'{name}' is {numeric}, which OpenCL cannot hold")
    element = thing.datatype.element
    if isinstance(element, ir.DataTypeSymbol):
        unsupported(node, f"'{name}' is a whole structure", "use its components one by one")
    kind = element.precision if isinstance(element, ir.ScalarType) else None
    sources = [part for part in (thing, kind) if isinstance(part, ir.Node)]
    named = [s for part in sources for inner in part.walk(ir.Reference) for s in inner.symbols()]
    unknown = [s for s in (*named, thing, kind) if isinstance(s, ir.Symbol) and not s.is_known]
    advice = include_advice(unknown[0]) if unknown else ""
    unsupported(node, f"the type or kind of '{name}' is not known", advice)


@dataclass(frozen=True)
class Place:
    """A scalar or a whole array, such as `n`, `grid%dx`, `tiles(t)%u` or `particles%mass`."""

    variable: Variable
    #: For each part of the variable, the subscripts that pick one of its elements, if any do.
    subscripts: tuple[tuple[Expr, ...], ...] = ()

    @classmethod
    def of(cls, symbol: ir.Symbol) -> "Place":
        return cls(Variable.of(symbol), ((),))

    def __str__(self) -> str:
        return str(self.variable)

    @property
    def root(self) -> ir.Symbol:
        return self.variable.symbol

    @cached_property
    def symbols(self) -> list[ir.Symbol]:
        return [symbol for symbol in self.variable.path if symbol is not None]

    @property
    def array(self) -> ir.Symbol | None:
        """The part that gives it its shape; None for a scalar."""
        parts = zip(self.symbols, self.subscripts, strict=True)
        return next((symbol for symbol, picked in parts if symbol.is_array and not picked), None)

    @property
    def rank(self) -> int:
        return len(self.array.shape) if self.array else 0

    @property
    def is_assumed_size(self) -> bool:
        shape = self.array.shape if self.array else []
        return bool(shape) and shape[-1].upper is ir.Extent.ASSUMED_SIZE

    def type(self, near: ir.Node | None = None) -> Numeric:
        return type_of(self.symbols[-1], near)

    def within(self, outer: "Place") -> "Place":
        """The same component of an actual argument, for a place that starts at a dummy."""
        variable = outer.variable.extended(self.variable.components)
        return Place(variable, outer.subscripts + self.subscripts[1:])


@dataclass(frozen=True)
class Stored(Expr):
    """A scalar that the host holds, or one element of an array."""

    place: Place
    indices: tuple[Expr, ...] = ()


#: LBOUND and SIZE of a dimension, counted from 0; PRESENT; ALLOCATED or ASSOCIATED; and where
#: the array's first element lies in its buffer.
Fact = Literal["lower", "extent", "present", "allocated", "offset"]


@dataclass(frozen=True)
class Inquiry(Expr):
    """A fact about a place. For an array that is absent or not allocated, the numbers are 0."""

    place: Place
    fact: Fact
    dimension: int = 0


@dataclass(frozen=True)
class Written(Expr):
    """A host expression with its Fortran. The value is an obstacle if Python cannot have it."""

    value: Expr | Obstacle
    node: ir.DataNode = field(compare=False)
