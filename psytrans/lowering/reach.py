"""Which elements of an array a statement can reach, as bounds that the host works out first."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import Access, Mode, effects_of, integer_value, numeric_of
from psytrans.analysis.aliases import Variable, is_indirect
from psytrans.lowering.algebra import add, constant, greatest, least, multiply, subtract, trip_count
from psytrans.lowering.code import Constant, Expr
from psytrans.lowering.host_scope import HostScope
from psytrans.psyir import Intrinsic, Operator

#: Each dimension's least and greatest subscript; None where nothing is known.
Box = tuple[tuple[Expr, Expr] | None, ...]
#: Beyond this many different bounds in one dimension, comparing them is not worth the text.
_MOST_BOUNDS = 3


class Bound(NamedTuple):
    """`base + shift`. The shift is kept apart, so that the bounds of a stencil merge."""

    base: Expr
    shift: int = 0

    @classmethod
    def of(cls, value: Expr) -> "Bound":
        return cls(constant(0), value.value) if isinstance(value, Constant) else cls(value)

    @property
    def value(self) -> Expr:
        return subtract(self.base, -self.shift) if self.shift < 0 else add(self.base, self.shift)

    def plus(self, other: "Bound") -> "Bound":
        return Bound(add(self.base, other.base), self.shift + other.shift)

    def minus(self, other: "Bound") -> "Bound":
        return Bound(subtract(self.base, other.base), self.shift - other.shift)


class Interval(NamedTuple):
    low: Bound
    high: Bound
    #: The loops whose counters it varies with.
    loops: tuple[ir.Loop, ...] = ()
    #: Whether both ends are certain to be reached.
    is_tight: bool = True


class Reach:
    """Bounds for one statement. They can be evaluated before it, whatever path it then takes."""

    def __init__(self, statement: ir.Node) -> None:
        self.statement, self.effects = statement, effects_of(statement)

    def fixed(self, node: ir.DataNode) -> Expr | None:
        """An expression's value, if that is the same throughout the statement."""
        found = self.interval(node)
        return found.low.value if found and found.low == found.high else None

    def box(self, subscripts: Sequence[Sequence[ir.DataNode]], rank: int) -> Box:
        """What holds all of several references, each given by its subscripts."""
        if any(len(each) != rank for each in subscripts):
            return (None,) * rank
        return tuple(self._union([each[at] for each in subscripts]) for at in range(rank))

    def _union(self, nodes: list[ir.DataNode]) -> tuple[Expr, Expr] | None:
        lows: dict[Expr, int] = {}
        highs: dict[Expr, int] = {}
        for found in map(self.interval, nodes):
            if found is None:
                return None
            low, high = found.low, found.high
            lows[low.base] = min(low.shift, lows.get(low.base, low.shift))
            highs[high.base] = max(high.shift, highs.get(high.base, high.shift))
        if not 0 < max(len(lows), len(highs)) <= _MOST_BOUNDS:
            return None
        return (
            reduce(least, (Bound(*item).value for item in lows.items())),
            reduce(greatest, (Bound(*item).value for item in highs.items())),
        )

    def interval(self, node: ir.DataNode) -> Interval | None:
        if isinstance(node, ir.Range):
            return self._between(node.start, node.stop, node.step)
        if (value := integer_value(node)) is not None:
            return Interval(Bound.of(constant(value)), Bound.of(constant(value)))
        if isinstance(node, ir.Operation):
            operands = [self.interval(operand) for operand in node.operands]
            return None if None in operands else _applied(node.operator, *filter(None, operands))
        if type(node) is ir.Reference and (loop := self._loop_of(node)):
            return self._counted(loop)
        if not self._is_steady(node):
            return None
        bound = Bound.of(add(HostScope().written(node)))
        return Interval(bound, bound)

    def _loop_of(self, node: ir.Reference) -> ir.Loop | None:
        for outer in node.ancestors():
            if isinstance(outer, ir.Loop) and outer.variable is node.symbol:
                is_inside = outer is self.statement or outer.is_descendant_of(self.statement)
                return outer if is_inside and node.is_descendant_of(outer.loop_body) else None
        return None

    def _is_steady(self, node: ir.DataNode) -> bool:
        """Whether it is an integer that the statement leaves alone, and that is safe to read."""
        numeric = numeric_of(node.datatype)
        if numeric is None or not numeric.is_integer or numeric.kind > 8 or node.datatype.rank != 0:
            return False
        is_inquiry = isinstance(node, ir.IntrinsicCall)
        if isinstance(node, ir.IntrinsicCall):
            subject, *rest = node.by_name.values()
            is_bound = node.intrinsic in (Intrinsic.SIZE, Intrinsic.LBOUND, Intrinsic.UBOUND)
            if not is_bound or any(integer_value(other) is None for other in rest):
                return False
            node = subject
        if not isinstance(node, ir.Reference) or any(part.indices for part in node.path):
            return False
        variable, scope = Variable.of(node), node.symbol.scope
        is_doubtful = any(
            part is None
            or part.has("optional", "pointer", "volatile")
            or (part.has("allocatable") and not is_inquiry)
            for part in node.components()
        )
        is_inner = scope is not None and self.statement in set(scope.ancestors(include_self=True))
        if is_doubtful or is_inner or is_indirect(variable) or self._is_index(node):
            return False
        if is_inquiry:
            reshapes = (a.mode is Mode.RESHAPE for a in self.effects.touching(variable))
            return not variable.components and not any(reshapes)
        return self.effects.write_to(variable) is None

    def _is_index(self, node: ir.Reference) -> bool:
        """Whether a FORALL, DO CONCURRENT or implied DO has a variable of its own by this name."""
        owners = self.statement.walk((ir.IndexRange, ir.ImpliedDo, ir.ConcurrentLoop))
        return any(node.symbol in owner.symbols() for owner in owners)

    def _between(self, start: ir.DataNode, stop: ir.DataNode, step: ir.DataNode) -> Interval | None:
        if isinstance(start, ir.Placeholder) or isinstance(stop, ir.Placeholder):
            return None
        first, last, stride = self.interval(start), self.interval(stop), integer_value(step)
        if first is None or last is None:
            return None
        if not stride:
            low, high = (
                least(first.low.value, last.low.value),
                greatest(first.high.value, last.high.value),
            )
            return Interval(Bound.of(low), Bound.of(high), is_tight=False)
        is_tight = abs(stride) == 1 and first.low == first.high and last.low == last.high
        first, last = (first, last) if stride > 0 else (last, first)
        return Interval(first.low, last.high, (), is_tight)

    def _counted(self, loop: ir.Loop) -> Interval | None:
        found = self._between(loop.start_expr, loop.stop_expr, loop.step_expr)
        start, stop, step = (
            self.fixed(bound) for bound in (loop.start_expr, loop.stop_expr, loop.step_expr)
        )
        # Only the outermost loop is certain to start, and so to have a step that is not zero.
        if found and not found.is_tight and start and stop and step and loop is self.statement:
            last = add(start, multiply(subtract(trip_count(start, stop, step), 1), step))
            found = Interval(Bound.of(least(start, last)), Bound.of(greatest(start, last)))
        return found and found._replace(loops=(loop,))

    def is_certain(self, access: Access) -> bool:
        """Whether an access of a loop reaches both ends of each of its intervals."""
        node = access.node
        if not isinstance(node, ir.Reference) or access.inner or not access.is_exact:
            return False
        if self.statement.walk((ir.ExitOrCycle, ir.CodeBlock)):
            return False
        for outer in node.ancestors():
            is_choice = isinstance(outer, ir.Construct) and not isinstance(outer, ir.Loop)
            if _is_lazy(outer) or (is_choice and node.ancestor(ir.Schedule, limit=outer)):
                return False
            if outer is self.statement:
                break
        found = [self.interval(index) for index in node.path[-1].indices]
        return bool(found) and all(each and each.is_tight for each in found)

    def fills(self, accesses: list[Access]) -> bool:
        """Whether a loop's only use of an array is to write every element of one box."""
        used = [access for access in accesses if access.mode is not Mode.INQUIRE]
        if len(used) != 1 or used[0].mode is not Mode.WRITE or not self.is_certain(used[0]):
            return False
        node, varying = used[0].node, list[ir.Loop]()
        assert isinstance(node, ir.Reference)
        for index in node.path[-1].indices:
            found = self.interval(index)
            assert found is not None
            is_scaled = any(o.operator is Operator.MUL for o in index.walk(ir.Operation))
            if len(found.loops) > 1 or (found.loops and is_scaled):
                return False
            varying += found.loops
        around = [loop for loop in self.statement.walk(ir.Loop) if node.is_descendant_of(loop)]
        is_each_once = sorted(map(id, varying)) == sorted(map(id, around))
        return is_each_once and all(integer_value(loop.step_expr) in (1, -1) for loop in around)


def _is_lazy(node: ir.Node) -> bool:
    """Whether a kernel may leave some of its operands unevaluated."""
    if isinstance(node, ir.IntrinsicCall):
        return node.intrinsic is Intrinsic.MERGE
    return isinstance(node, ir.Operation) and node.operator in (Operator.AND, Operator.OR)


def _applied(operator: Operator, a: Interval, b: Interval | None = None) -> Interval | None:
    if operator in (Operator.PARENTHESES, Operator.PLUS):
        return a
    if b is None:
        zero = Bound(constant(0))
        return (
            _applied(Operator.SUB, Interval(zero, zero), a) if operator is Operator.MINUS else None
        )
    loops = a.loops + b.loops
    is_tight = a.is_tight and b.is_tight and len(set(loops)) == len(loops)
    if operator is Operator.ADD:
        return Interval(a.low.plus(b.low), a.high.plus(b.high), loops, is_tight)
    if operator is Operator.SUB:
        return Interval(a.low.minus(b.high), a.high.minus(b.low), loops, is_tight)
    if operator is not Operator.MUL:
        return None
    corners = dict.fromkeys(multiply(x.value, y.value) for x in a[:2] for y in b[:2])
    return Interval(
        Bound.of(reduce(least, corners)), Bound.of(reduce(greatest, corners)), loops, is_tight
    )
