"""Rough counts of operations, to decide whether a launch pays and how finely to share it out."""

from collections import Counter
from collections.abc import Callable, Iterable

from psytrans import psyir as ir
from psytrans.analysis import difference, effects_of, integer_value, resolve_call
from psytrans.lowering.algebra import add, multiply, trip_count
from psytrans.lowering.code import Expr
from psytrans.psyir import Intrinsic, Operator
from psytrans.psyir.intrinsics import FUNCTION_COST

#: The trips that a loop of unknown length is taken to make.
ASSUMED_TRIPS = 64
#: More than any launch needs, and small enough to be multiplied by sizes.
_PLENTY = 2**24

_CANNOT_FAIL = (Intrinsic.SIZE, Intrinsic.MAX, Intrinsic.MIN)

#: The loops around an operation whose trips only the run can tell.
_Loops = tuple[ir.Loop, ...]


class Cost:
    """The operations at one point of a nest: a polynomial in the trips of the loops inside it."""

    def __init__(self, loops: tuple[ir.Loop, ...]) -> None:
        self._effects = effects_of(loops[0])
        self._tiles = loops[-1] if isinstance(loops[-1], ir.TileLoop) else None
        self._outer = loops[0]
        self._terms = self._count(loops[-1].loop_body.nodes, ())

    def assumed(self) -> int:
        total = sum(times * ASSUMED_TRIPS ** len(loops) for loops, times in self._terms.items())
        return max(1, total * (ASSUMED_TRIPS if self._tiles else 1))

    def on_host(self, written: Callable[[ir.DataNode], Expr]) -> Expr:
        """The count from the sizes that the program has when it runs."""
        by_trips: Counter[tuple[str, ...]] = Counter()
        trips: dict[str, Expr] = {}
        for loops, times in self._terms.items():
            # Loops over one direction differ by a few trips, so one stands for all.
            keys = [_direction(loop) for loop in loops]
            for key, loop in zip(keys, loops, strict=True):
                if key not in trips:
                    start, stop = written(loop.start_expr), written(loop.stop_expr)
                    trips[key] = trip_count(start, stop, integer_value(loop.step_expr) or 1)
            by_trips[tuple(sorted(keys))] += times
        terms = [
            multiply(min(n, _PLENTY), *map(trips.__getitem__, keys)) for keys, n in by_trips.items()
        ]
        return multiply(add(*terms), written(self._tiles.step_expr) if self._tiles else 1)

    def _count(self, nodes: Iterable[ir.Node], callers: tuple[ir.Routine, ...]) -> Counter[_Loops]:
        total: Counter[_Loops] = Counter()
        for node in nodes:
            if isinstance(node, ir.Loop | ir.WhileLoop):
                known, times = self._trips(node, is_own=not callers)
                inner = self._count(node.loop_body.nodes, callers)
                total.update({(*known, *loops): times * n for loops, n in inner.items()})
            elif isinstance(node, ir.Reference):
                total[()] += isinstance(node, ir.ArrayReference | ir.StructureReference)
            else:
                total[()] += _own_cost(node)
                total.update(self._count(node.nodes, callers))
                for callee in (resolve_call(node) or ())[:1] if type(node) is ir.Call else ():
                    total[()] += 0 if callee in set(callers) else self._of_callee(callee, callers)
        return total

    def _of_callee(self, callee: ir.Routine, callers: tuple[ir.Routine, ...]) -> int:
        return callee.root.cached(
            ("cost", callee), lambda: self._count(callee.nodes, (*callers, callee))[()]
        )

    def _trips(self, loop: ir.Loop | ir.WhileLoop, is_own: bool) -> tuple[_Loops, int]:
        if not isinstance(loop, ir.Loop):
            return (), ASSUMED_TRIPS
        span, step = difference(loop.stop_expr, loop.start_expr), integer_value(loop.step_expr)
        if span is not None and step:
            return (), max(0, (span + step) // step)
        if is_own and step and all(map(self._is_known_before, loop.nodes[:2])):
            return (loop,), 1
        # A tile's rows are counted once, through its step.
        is_one_row = is_own and self._tiles and self._follows_tile(loop)
        return (), 1 if is_one_row else ASSUMED_TRIPS

    def _follows_tile(self, loop: ir.Loop) -> bool:
        used = {reference.symbol for reference in loop.stop_expr.walk(ir.Reference)}
        around = [outer for outer in loop.ancestors() if isinstance(outer, ir.Loop)]
        return any(
            outer is self._tiles or self._follows_tile(outer) or _is_one_row(loop, outer)
            for outer in around
            if outer.variable in used
        )

    def _is_known_before(self, node: ir.Node) -> bool:
        """Whether the host can evaluate part of a bound ahead of the nest, and nothing can fail."""
        if type(node) is ir.Reference:
            symbol = node.symbol
            is_plain = symbol.is_known and not symbol.has("optional", "pointer", "allocatable")
            is_local = symbol.scope is not None and symbol.scope.is_descendant_of(self._outer)
            is_fixed = symbol.is_array or not self._effects.write_to(symbol)
            return is_plain and is_fixed and not is_local
        if isinstance(node, ir.IntrinsicCall) and node.intrinsic in _CANNOT_FAIL:
            return all(map(self._is_known_before, node.arguments))
        if isinstance(node, ir.Operation) and _cannot_fail(node):
            return all(map(self._is_known_before, node.nodes))
        return isinstance(node, ir.Literal)


def _cannot_fail(operation: ir.Operation) -> bool:
    if operation.operator is Operator.DIV:
        return bool(integer_value(operation.operands[1]))
    return operation.operator in (Operator.ADD, Operator.SUB, Operator.MUL, Operator.PARENTHESES)


def _is_one_row(loop: ir.Loop, outer: ir.Loop) -> bool:
    """Whether a loop both starts and stops at the row of an outer one, as a fused stage does."""
    starts = {reference.symbol for reference in loop.start_expr.walk(ir.Reference)}
    return outer.variable in starts and ir.is_one(outer.step_expr)


def _direction(loop: ir.Loop) -> str:
    """A loop's bounds, without the constants that are added to them."""
    parts = (part for bound in loop.nodes[:2] for part in _variable_parts(bound))
    return " ".join([*parts, loop.step_expr.debug_string()])


def _variable_parts(node: ir.Node) -> list[str]:
    if isinstance(node, ir.Operation):
        return [part for operand in node.nodes for part in _variable_parts(operand)]
    return [] if isinstance(node, ir.Literal) else [node.debug_string().lower()]


def operations_in(statement: ir.Node) -> int:
    """The arithmetic at one point of a nest, without its subscripts and bounds."""
    values = (assignment.rhs for assignment in statement.walk(ir.Assignment))
    nodes = (node for value in values for node in value.walk(ir.DataNode, stop_type=ir.Reference))
    return sum(map(_own_cost, nodes))


def _own_cost(node: ir.Node) -> int:
    if isinstance(node, ir.IntrinsicCall):
        return node.intrinsic.description.cost
    if isinstance(node, ir.Operation) and node.operator is Operator.POW:
        return 1 if integer_value(node.nodes[1]) is not None else FUNCTION_COST
    return isinstance(node, ir.Operation)
