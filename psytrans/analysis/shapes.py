"""The bounds and extents of array expressions, as forms that can be written as expressions.

An extent may come out negative, and the dimension is then empty. The forms hold wherever the
expression stands, and repeat its subscripts, so they are of use only if those have no side effects.
"""

from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis.calls import resolve_call
from psytrans.analysis.datatypes import integer_value, value_of
from psytrans.analysis.linear import Form, as_written, extreme, linear, product
from psytrans.analysis.obstacles import Obstacle, ObstacleError
from psytrans.analysis.symbolic import keeps_its_value
from psytrans.errors import GenerationError
from psytrans.psyir import Intrinsic, Operator

Bounds = list[tuple[Form, Form]]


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


def index_form(node: ir.DataNode) -> Form:
    """An integer expression as a form that keeps the user's named constants."""
    return linear(node, fold=False)


def element_count(extents: list[Form]) -> Form:
    return product(extreme("max", [extent, Form(0)]) for extent in extents)


def is_elemental(node: ir.Node) -> bool:
    """Whether a node is an operation or a call that works element by element."""
    if isinstance(node, ir.IntrinsicCall):
        return node.intrinsic.is_elemental
    if isinstance(node, ir.Call):
        routines = resolve_call(node, bodies=False)
        return bool(routines) and all("elemental" in r.prefixes for r in routines or ())
    return isinstance(node, ir.Operation)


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


def with_subscripts(node: ir.Reference, at: int, subscripts: list[ir.DataNode]) -> ir.Reference:
    """A new designator, in which one part has other subscripts."""
    parts = [
        (part.name, subscripts if position == at else [index.copy() for index in part.indices])
        for position, part in enumerate(node.path)
    ]
    return ir.designator(node.symbol, parts[0][1], parts[1:])


def whole_array(node: ir.Reference) -> ir.Reference:
    """A new designator of the array that a section is cut from."""
    *parents, last = node.path[: array_part(node) + 1]
    parts = [(part.name, [index.copy() for index in part.indices]) for part in parents]
    parts.append((last.name, []))
    return ir.designator(node.symbol, parts[0][1], parts[1:])


def inquiry(intrinsic: Intrinsic, array: ir.DataNode, dimension: int) -> Form:
    arguments = [array.copy(), ir.integer(dimension + 1)]
    return as_written(ir.IntrinsicCall.create(intrinsic, arguments))


def triplet(start: Form, stop: Form, step_node: ir.DataNode) -> Triplet:
    if stride := integer_value(step_node):
        span = (stop - start + stride) * (1 if stride > 0 else -1)
        return Triplet(start, Form(stride), span.divided(abs(stride)))
    step = index_form(step_node)
    operands = (stop - start + step).expression(), step.expression()
    return Triplet(start, step, as_written(ir.BinaryOperation.create(Operator.DIV, *operands)))


class Shapes:
    """Answers questions about expressions that are in a tree, or raises UnknownShapeError."""

    def __init__(self) -> None:
        #: The bounds of arrays that the caller has just allocated.
        self.allocated: dict[ir.Symbol, Bounds] = {}

    def bounds(self, node: ir.Reference) -> Bounds:
        """The bounds of the array that a reference is all or part of."""
        if node.symbol in self.allocated:
            return self.allocated[node.symbol]
        return node.root.cached(("bounds", node), lambda: _bounds(node))

    def subscripts(self, node: ir.Reference) -> list[Triplet | ir.DataNode]:
        """For each dimension of that array, a triplet, or else a scalar or a vector."""
        bounds = self.bounds(node)
        indices = node.path[array_part(node)].indices or [ir.Range.create() for _ in bounds]
        if len(indices) != len(bounds):
            raise UnknownShapeError
        return [
            _section(index, *limits) if isinstance(index, ir.Range) else index
            for index, limits in zip(indices, bounds, strict=True)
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
            return self._conforming(node.arguments if isinstance(node, ir.Call) else node.operands)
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

    def _conforming(self, operands: tuple[ir.DataNode, ...]) -> list[Form]:
        arrays = [operand for operand in operands if operand.datatype.rank]
        # An optional argument may be absent, and a variable's bounds are the plainest.
        arrays.sort(key=lambda a: 2 * a.symbol.has("optional") if type(a) is ir.Reference else 1)
        for array in arrays:
            try:
                return self.extents(array)
            except UnknownShapeError:
                continue
        raise UnknownShapeError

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


def _section(index: ir.Range, lower: Form, upper: Form) -> Triplet:
    start = lower if isinstance(index.start, ir.Placeholder) else index_form(index.start)
    stop = upper if isinstance(index.stop, ir.Placeholder) else index_form(index.stop)
    return triplet(start, stop, index.step)


def _bounds(node: ir.Reference) -> Bounds:
    at, array = array_part(node), whole_array(node)
    symbol = node.components()[at]
    unknown = [(None, None)] * len(node.path[at].indices)
    bounds = []
    for dimension, declared in enumerate((symbol and symbol.shape) or unknown):
        lower, upper = (_declared(bound, node, is_component=at > 0) for bound in declared)
        if lower is None:
            lower = inquiry(Intrinsic.LBOUND, array, dimension)
            upper = inquiry(Intrinsic.UBOUND, array, dimension)
        elif upper is None:
            # UBOUND will not do: it is 0 for an empty dimension, wherever that starts.
            upper = lower + inquiry(Intrinsic.SIZE, array, dimension) - 1
        bounds.append((lower, upper))
    return bounds


def _declared(bound: object, use: ir.Node, is_component: bool) -> Form | None:
    """A declared bound, if writing it again at a use gives the same."""
    if not isinstance(bound, ir.DataNode):
        return None
    if isinstance(bound, ir.Literal):
        return index_form(bound)
    scope = use.nearest_scope()
    is_plain = all(isinstance(n, ir.IntrinsicCall) for n in bound.walk((ir.Call, ir.CodeBlock)))
    if scope and is_plain and not is_component and keeps_its_value(bound):
        try:
            return index_form(bound.copy(scope.symbol_table.bindings_for(bound)))
        except GenerationError:
            pass  # One of its names is private, or hidden here.
    value = integer_value(bound)
    return None if value is None else Form(value)
