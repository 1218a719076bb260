"""The bounds and extents of array expressions, as forms that can be written as expressions.

An extent may come out negative, and the dimension is then empty. The forms hold wherever the
expression stands, and repeat its subscripts, so they are of use only if those have no side effects.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, TypeGuard

from psytrans import psyir as ir
from psytrans.analysis.array_bounds import (
    WITH_OWN_INDICES,
    Allocation,
    Bounds,
    allocation_of,
    declared_bounds,
    excess,
    index_form,
)
from psytrans.analysis.calls import resolve_call
from psytrans.analysis.datatypes import integer_value, value_of
from psytrans.analysis.linear import Form, as_written, extreme, product
from psytrans.analysis.obstacles import Obstacle, ObstacleError
from psytrans.psyir import Intrinsic, Operator


class Triplet(NamedTuple):
    """A subscript that runs through a dimension."""

    start: Form
    step: Form
    extent: Form


class UnknownShapeError(ObstacleError):
    """The shape cannot be told without computing the array."""

    def __init__(self) -> None:
        reason = "the shape of an array here cannot be worked out"
        super().__init__(Obstacle("unknown-shape", None, reason))


def shape_of(node: ir.DataNode) -> list[ir.DataNode] | None:
    """A new expression for each extent of an expression; None if they cannot be told."""
    try:
        return [extent.expression() for extent in Shapes().extents(node)]
    except UnknownShapeError:
        return None


def bounds_of(symbol: ir.Symbol, near: ir.Node) -> Bounds:
    """An array's bounds at a node: as declared or allocated if those hold, else by inquiry."""
    # The reference is looked at from the node's scope, without becoming one of its children.
    return Shapes().bounds(ir.Reference(symbol).preset(_parent=near), 0)


def element_count(extents: list[Form]) -> Form:
    return product(extreme("max", [extent, Form(0)]) for extent in extents)


def is_elemental(node: ir.Node) -> bool:
    """Whether a node is an operation or a call that works element by element."""
    if isinstance(node, ir.IntrinsicCall):
        return node.intrinsic.is_elemental
    if isinstance(node, ir.Call):
        routines = resolve_call(node, bodies=False)
        return bool(routines) and all(r.is_elemental for r in routines or ())
    return isinstance(node, ir.Operation)


def elemental_operands(node: ir.DataNode) -> tuple[ir.DataNode, ...]:
    """The operands of an operation, or the arguments of a call."""
    return node.arguments if isinstance(node, ir.Call) else node.operands


def dimension_of(call: ir.IntrinsicCall) -> int | None:
    """A call's DIM, counted from 0, or None if it has none. It has to be a constant."""
    dim = call.by_name.get("dim")
    if dim is None:
        return None
    if (value := integer_value(dim)) is None:
        raise UnknownShapeError
    return value - 1


def array_part(node: ir.Reference) -> int:
    """Which part of a designator's path gives it its rank."""
    for at, (part, symbol) in enumerate(zip(node.path, node.components(), strict=True)):
        rank = symbol.datatype.rank if symbol else None
        if rank != 0 and (any(i.datatype.rank for i in part.indices) if part.indices else rank):
            return at
    raise UnknownShapeError


def has_own_bounds(value: ir.DataNode) -> TypeGuard[ir.Reference]:
    """Whether an array passes its bounds on. Any other, such as `points%x`, starts at 1."""
    if not isinstance(value, ir.Reference) or value.path[-1].indices or not value.datatype.rank:
        return False
    return array_part(value) == len(value.path) - 1


def with_subscripts(node: ir.Reference, at: int, subscripts: list[ir.DataNode]) -> ir.Reference:
    """A new designator, in which one part has other subscripts."""
    parts = [
        (part.name, subscripts if position == at else [index.copy() for index in part.indices])
        for position, part in enumerate(node.path)
    ]
    return ir.designator(node.symbol, parts[0][1], parts[1:])


def triplet(start: Form, stop: Form, step_node: ir.DataNode) -> Triplet:
    if stride := integer_value(step_node):
        span = (stop - start + stride) * (1 if stride > 0 else -1)
        return Triplet(start, Form(stride), span.divided(abs(stride)))
    step = index_form(step_node)
    operands = (stop - start + step).expression(), step.expression()
    return Triplet(start, step, as_written(ir.BinaryOperation.create(Operator.DIV, *operands)))


class Shapes:
    """Answers questions about expressions that are in a tree, or raises UnknownShapeError.

    It remembers each array's bounds, so it outlasts only edits that leave those as they are.
    """

    def __init__(self, follows_allocations: bool = True) -> None:
        #: The bounds of arrays that the caller has just allocated.
        self.allocated: dict[ir.Symbol, Bounds] = {}
        self._follows_allocations = follows_allocations
        self._declared: dict[tuple[ir.Symbol, ir.Node | None], Bounds] = {}
        self._allocations: dict[ir.Node | None, dict[ir.Symbol, Allocation | None]] = defaultdict(
            dict
        )

    def bounds(self, node: ir.Reference, at: int | None = None) -> Bounds:
        """The bounds of one part of a designator; by default, of the one that gives its rank."""
        part = array_part(node) if at is None else at
        if part == 0 and node.symbol in self.allocated:
            return self.allocated[node.symbol]
        if part == 0 and (allocation := self.allocation(node)):
            return allocation.bounds
        if part or not node.symbol.is_array:
            return declared_bounds(node, part)
        key = node.symbol, _naming_context(node)
        if not self._declared.get(key):
            self._declared[key] = declared_bounds(node, part)
        return self._declared[key]

    def lower_bounds(self, value: ir.DataNode) -> list[Form]:
        """Those that an array takes if it is allocated by assigning a value to it."""
        if has_own_bounds(value):
            return [lower for lower, _ in self.bounds(value)]
        return [Form(1)] * (value.datatype.rank or 0)

    def allocation(self, node: ir.Reference) -> Allocation | None:
        """How a local array is allocated, if nothing can give it any other bounds."""
        if not self._follows_allocations or not node.symbol.has("allocatable"):
            return None
        known = self._allocations[_naming_context(node)]
        if node.symbol not in known:
            known |= _steady_allocations(node)
        return known[node.symbol]

    def keeps(self, value: ir.DataNode, bounds: Bounds) -> bool:
        """Whether assigning a value leaves these bounds, even to an array not yet allocated."""
        with suppress(UnknownShapeError):
            own = self.bounds(value) if has_own_bounds(value) else []
            return all(lower == 1 for lower, _ in (*bounds, *own)) and any(
                len(extents) == len(bounds)
                and all(excess(a, b) == 0 for a, (_, b) in zip(extents, bounds, strict=True))
                for extents in self.spellings(value)
            )
        return False

    def subscripts(self, node: ir.Reference) -> list[Triplet | ir.DataNode]:
        """For each dimension of that array, a triplet, or else a scalar or a vector."""
        bounds = self.bounds(node)
        indices = node.path[array_part(node)].indices or [ir.Range.create() for _ in bounds]
        if not bounds or len(indices) != len(bounds):
            raise UnknownShapeError
        return [
            _section(index, lower, upper) if isinstance(index, ir.Range) else index
            for index, (lower, upper) in zip(indices, bounds, strict=True)
        ]

    def extents(self, node: ir.DataNode) -> list[Form]:
        if node.datatype.rank is None:
            raise UnknownShapeError
        if node.datatype.rank == 0:
            return []
        if isinstance(node, ir.Reference):
            return [
                subscript.extent if isinstance(subscript, Triplet) else self.extents(subscript)[0]
                for subscript in self.subscripts(node)
                if isinstance(subscript, Triplet) or subscript.datatype.rank
            ]
        if isinstance(node, ir.ArrayConstructor):
            return [self.length(node.operands)]
        if isinstance(node, ir.ImpliedDo):
            return [self._implied_do(node)]
        if is_elemental(node):
            for extents in self.spellings(node):
                return extents
            raise UnknownShapeError
        if isinstance(node, ir.IntrinsicCall):
            return self._intrinsic(node)
        raise UnknownShapeError

    def length(self, items: tuple[ir.DataNode, ...]) -> Form:
        """How many elements some items of an array constructor give."""
        return sum((element_count(self.extents(item)) for item in items), Form(0))

    def trips(self, node: ir.ImpliedDo) -> Triplet:
        bounds = node.bounds
        return triplet(index_form(bounds.start), index_form(bounds.stop), bounds.step)

    def _implied_do(self, node: ir.ImpliedDo) -> Form:
        each, trips = self.length(node.values), self.trips(node).extent
        if any(used.symbol is node.variable for used in each.expression().walk(ir.Reference)):
            raise UnknownShapeError
        return trips * each

    def spellings(self, node: ir.DataNode) -> Iterator[list[Form]]:
        """Ways to write an expression's extents. Its operands conform, so each may give one."""
        if not is_elemental(node):
            with suppress(UnknownShapeError):
                yield self.extents(node)
            return
        arrays = [operand for operand in elemental_operands(node) if operand.datatype.rank]
        # An optional argument may be absent, and a variable's bounds are the plainest.
        arrays.sort(key=lambda a: 2 * a.symbol.has("optional") if type(a) is ir.Reference else 1)
        for array in arrays:
            yield from self.spellings(array)

    def _intrinsic(self, call: ir.IntrinsicCall) -> list[Form]:
        arguments, rule = call.by_name, call.intrinsic.description.shape
        first = next(iter(arguments.values()))
        if rule == "reshape":
            return self.vector(arguments["shape"])
        if rule == "unpack":
            return self.extents(arguments["mask"])
        if rule.endswith("per dimension") and "dim" not in arguments and first.datatype.rank:
            return [Form(first.datatype.rank)]
        extents = self.extents(first)
        if rule == "same":
            return extents[::-1] if call.intrinsic is Intrinsic.TRANSPOSE else extents
        if rule == "matmul":
            return extents[:-1] + self.extents(arguments["matrix_b"])[1:]
        if (dim := dimension_of(call)) is None:
            raise UnknownShapeError
        if rule == "spread":
            return [*extents[:dim], self._extent(arguments["ncopies"]), *extents[dim:]]
        return extents[:dim] + extents[dim + 1 :]

    def vector(self, node: ir.DataNode) -> list[Form]:
        """The extents that the SHAPE argument of RESHAPE lists."""
        if isinstance(node, ir.ArrayConstructor):
            return [extent for item in node.operands for extent in self.vector(item)]
        if node.datatype.rank == 0:
            return [self._extent(node)]
        if isinstance(node, ir.IntrinsicCall) and node.intrinsic is Intrinsic.SHAPE:
            return self.extents(node.by_name["source"])
        if isinstance(values := value_of(node), list):
            return [Form(value) for value in values]
        if type(node) is ir.Reference:
            ((lower, upper),) = self.bounds(node)
            if length := integer_value((upper - lower + 1).expression()):
                subscripts = [(lower + at).expression() for at in range(length)]
                return [as_written(with_subscripts(node, 0, [index])) for index in subscripts]
        raise UnknownShapeError

    def _extent(self, node: ir.DataNode) -> Form:
        """An expression that is used as an extent. `size(a, 1)` is the declared one, if it can."""
        if isinstance(node, ir.IntrinsicCall) and node.intrinsic is Intrinsic.SIZE:
            array, dim = node.by_name["array"], node.by_name.get("dim")
            position = integer_value(dim) if dim else array.datatype.rank == 1
            if position and type(array) is ir.Reference and array.datatype.rank:
                return self.extents(array)[position - 1]
        return index_form(node)


def _naming_context(node: ir.Node) -> ir.Node | None:
    """The nearest node within which a name may mean something else."""
    return node.ancestor((ir.Scope, *WITH_OWN_INDICES))


def _section(index: ir.Range, lower: Form, upper: Form) -> Triplet:
    start = lower if isinstance(index.start, ir.Placeholder) else index_form(index.start)
    stop = upper if isinstance(index.stop, ir.Placeholder) else index_form(index.stop)
    return triplet(start, stop, index.step)


def _steady_allocations(use: ir.Reference) -> dict[ir.Symbol, Allocation | None]:
    """The allocations of an array and of those that it is assigned from.

    All are taken to keep their bounds, and then each that an assignment may change is given up.
    """
    found: dict[ir.Symbol, Allocation | None] = {}
    waiting = [use.symbol]
    while waiting:
        if (symbol := waiting.pop()) not in found:
            allocation = found[symbol] = allocation_of(symbol, use)
            values = [statement.rhs for statement in allocation.assignments] if allocation else []
            named = (node.symbol for value in values for node in value.walk(ir.Reference))
            waiting += [s for s in named if isinstance(s, ir.Symbol) and s.has("allocatable")]
    while True:
        assuming = Shapes(follows_allocations=False)
        assuming.allocated = {symbol: each.bounds for symbol, each in found.items() if each}
        unsteady = [
            symbol
            for symbol, each in found.items()
            if each and not all(assuming.keeps(a.rhs, each.bounds) for a in each.assignments)
        ]
        if not unsteady:
            return found
        found |= dict.fromkeys(unsteady)
