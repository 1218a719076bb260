"""The variables of a kernel or a device function. What it does not own becomes a parameter."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Literal, NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import Effects, Numeric, constant_bounds
from psytrans.analysis.arithmetic import LOGICAL, LONG
from psytrans.lowering import code
from psytrans.lowering.algebra import add, constant, element_of, multiply, subtract
from psytrans.lowering.code import Array, Element, Expr, Scalar, Set
from psytrans.lowering.expressions import table_of
from psytrans.lowering.naming import Namer
from psytrans.lowering.places import Fact, Place, unsupported
from psytrans.lowering.statements import Statements

#: An array of more bytes than this is not put in a work-item's private memory.
MAX_PRIVATE_BYTES = 4096
#: Of the last dimension of an assumed-size array. No program may rely on it.
UNKNOWN_EXTENT = constant(2**31 - 1)


@dataclass(frozen=True)
class Layout:
    """Where an array's elements are: (i, j) is at `origin + i*strides[0] + j*strides[1]`."""

    array: Array
    origin: Expr
    strides: tuple[Expr, ...]
    lowers: tuple[Expr, ...]
    #: A dimension's extent. It is asked for only if needed, as it may cost a parameter.
    extent: Callable[[int], Expr]
    is_contiguous: bool = True

    def element(self, indices: Sequence[Expr]) -> Element:
        return element_of(self.array, add(self.origin, *map(multiply, indices, self.strides)))

    @property
    def first(self) -> Element:
        return self.element(self.lowers)


class Need(NamedTuple):
    """What a parameter stands for."""

    place: Place
    what: Fact | Literal["value", "elements", "stride"]
    dimension: int = 0

    @property
    def name(self) -> str:
        if self.what in ("lower", "extent", "stride"):
            return f"{self.place} {self.what}{self.dimension + 1}"
        return str(self.place) if self.what == "value" else f"{self.place} {self.what}"


class DeviceScope(Statements):
    """Collects the parameters and variables of one kernel or function as its body is lowered."""

    def __init__(self, tables: dict[ir.Symbol, Array], effects: Effects) -> None:
        super().__init__()
        self.names, self.effects = Namer(), effects
        self._written = {write.variable for write in effects.writes}
        #: The named constant arrays of the whole program.
        self.tables = tables
        self.parameters: dict[Need, Scalar | Array] = {}
        self.variables: list[Scalar | Array] = []
        #: What is computed once, before the body: strides and origins.
        self.preamble: list[code.Statement] = []
        self.scalars: dict[Place, Expr] = {}
        self.layouts: dict[Place, Layout] = {}
        #: The variables being reduced. An array's copies outlast the kernel, however small.
        self.reduced: set[ir.Symbol] = set()
        self._computed: dict[Hashable, Expr] = {}

    def owns(self, place: Place) -> bool:
        """Whether each run of this code has a copy of its own."""
        raise NotImplementedError

    def outer_scalar(self, place: Place, node: ir.Node) -> Expr:
        raise NotImplementedError

    def outer_layout(self, place: Place, node: ir.Node) -> Layout:
        raise NotImplementedError

    def sized_at_run_time(self, place: Place, node: ir.Node) -> Layout:
        """The layout of an own array that does not fit in private memory."""
        raise NotImplementedError

    def is_written(self, place: Place) -> bool:
        variable = place.variable
        return any(other.holds(variable) or variable.holds(other) for other in self._written)

    def temporary(self, stem: str, numeric: Numeric) -> Scalar:
        variable = Scalar(numeric, self.names.user(stem))
        self.variables.append(variable)
        return variable

    def parameter(self, need: Need, numeric: Numeric, is_reference: bool = False) -> Scalar:
        if need not in self.parameters:
            name = self.names.user(need.name)
            self.parameters[need] = Scalar(numeric, name, is_reference)
        found = self.parameters[need]
        assert isinstance(found, Scalar)
        return found

    def pointer(self, place: Place, space: code.Space, node: ir.Node) -> Array:
        array = Array(place.type(node), self.names.user(str(place)), space)
        self.parameters[Need(place, "elements")] = array
        return array

    def computed(self, stem: str, value: Expr) -> Expr:
        """A value that is worked out once, on entry."""
        if isinstance(value, code.Constant | Scalar):
            return value
        if value not in self._computed:
            self._computed[value] = self.temporary(stem, value.type)
            self.preamble.append(Set(self._computed[value], value))
        return self._computed[value]

    def scalar(self, place: Place, node: ir.Node) -> Expr:
        if place not in self.scalars:
            if self.owns(place):
                self._require_plain(place, node)
                self.scalars[place] = self.temporary(str(place), place.type(node))
            else:
                self.scalars[place] = self.outer_scalar(place, node)
        return self.scalars[place]

    def element(self, place: Place, indices: Sequence[Expr], node: ir.Node) -> Expr:
        return self.layout(place, node).element(indices)

    def fact(self, place: Place, fact: Fact, dimension: int, node: ir.Node) -> Expr:
        if fact in ("present", "allocated"):
            return self.parameter(Need(place, fact), LOGICAL)
        layout = self.layout(place, node)
        return layout.lowers[dimension] if fact == "lower" else layout.extent(dimension)

    def layout(self, place: Place, node: ir.Node) -> Layout:
        if place not in self.layouts:
            self.layouts[place] = self._new_layout(place, node)
        return self.layouts[place]

    def _new_layout(self, place: Place, node: ir.Node) -> Layout:
        symbol = place.array
        if symbol is None or not symbol.shape:
            unsupported(node, f"the shape of '{place}' is not known")
        bounds = constant_bounds(symbol)
        if symbol.is_constant:
            if symbol not in self.tables:
                name = Namer().fresh(f"table {len(self.tables) + 1} {symbol.name}")
                self.tables[symbol] = table_of(symbol, name, node)
            array = self.tables[symbol]
        elif not self.owns(place):
            return self.outer_layout(place, node)
        else:
            self._require_plain(place, node)
            size = max(1, prod(extent for _, extent in bounds)) if bounds else MAX_PRIVATE_BYTES + 1
            if size * place.type(node).size > MAX_PRIVATE_BYTES or symbol in self.reduced:
                return self.sized_at_run_time(place, node)
            array = Array(place.type(node), self.names.user(str(place)), "private", size)
            self.variables.append(array)
        assert bounds is not None
        lowers = [constant(lower) for lower, _ in bounds]
        return self.dense(array, constant(0), lowers, lambda at: constant(bounds[at][1]))

    def _require_plain(self, place: Place, node: ir.Node) -> None:
        if place.root.has("pointer") or any(place.subscripts):
            unsupported(node, f"a work-item cannot have its own '{place}'")
        if any(component.initial_value for component in place.symbols[1:]):
            unsupported(node, f"'{place}' has a default value, which a work-item's copy would lack")

    def dense(
        self,
        array: Array,
        first: Expr,
        lowers: Sequence[Expr],
        extent: Callable[[int], Expr],
        stride: Expr | None = None,
    ) -> Layout:
        """The layout of elements in Fortran's order, from the offset of the first."""
        strides = [stride or constant(1)]
        for at in range(len(lowers) - 1):
            strides.append(self.computed(f"stride{at + 2}", multiply(strides[-1], extent(at))))
        return self.strided(array, first, lowers, extent, strides, is_contiguous=stride is None)

    def strided(
        self,
        array: Array,
        first: Expr,
        lowers: Sequence[Expr],
        extent: Callable[[int], Expr],
        strides: Sequence[Expr],
        is_contiguous: bool,
    ) -> Layout:
        skipped = self.computed("skipped", add(*map(multiply, lowers, strides)))
        origin = self.computed(f"{array.name}origin", subtract(first, skipped))
        return Layout(array, origin, tuple(strides), tuple(lowers), extent, is_contiguous)

    def bound_parameter(
        self, place: Place, what: Literal["lower", "extent", "stride"], at: int
    ) -> Expr:
        return self.parameter(Need(place, what, at), LONG)
