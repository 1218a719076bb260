"""ReadEarlyTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    Variable,
    difference,
    directive_obstacles,
    effects_of,
    integer_value,
    invariance_obstacles,
    linear,
    numeric_of,
    refuse,
)
from psytrans.analysis.functional import keep_originals
from psytrans.analysis.shapes import bounds_of
from psytrans.transformations.base import Transformation
from psytrans.transformations.primitives import declare, expression, insert_before


@dataclass(eq=False, kw_only=True)
class ReadEarlyTrans(Transformation):
    """Read, before a loop, the elements that it reads under an IF and that are alike in each trip.

        do i = 1, n                              dy_value = dy(j+1)
          if (a(i) > 0) a(i) = dy(j+1)    ->     do i = 1, n
                                                   if (a(i) > 0) a(i) = dy_value

    In a vector loop, each would be a gather. An element is moved only if it is certain to exist.
    """

    action = "read elements early"

    def check(self, loop: ir.Loop) -> Iterator[Obstacle]:
        yield from directive_obstacles([loop])
        if loop.ancestor((ir.ConcurrentLoop, ir.LoopDirective), include_self=True):
            yield Obstacle("wrong-target", loop, "it is under DO CONCURRENT or a loop directive")

    def rewrite(self, loop: ir.Loop) -> None:
        reads = early_reads(loop)
        if not reads:
            refuse("wrong-target", loop, "no element under an IF is certain to exist")
        keep_originals([loop])
        known: list[tuple[ir.Reference, ir.Symbol]] = []
        for node in reads:
            value = next((symbol for seen, symbol in known if seen == node), None)
            if value is None:
                value = declare(loop, f"{node.name}_value", node.datatype)
                insert_before(loop, [ir.Assignment.create(ir.Reference(value), node.copy())])
                known.append((node, value))
            node.replace_with(ir.Reference(value))


def early_reads(loop: ir.Loop) -> list[ir.ArrayReference]:
    assignments = [a for a in loop.walk(ir.Assignment) if _is_conditional(a, loop)]
    elements = [n for a in assignments for n in a.rhs.walk(ir.ArrayReference, ir.Reference)]
    return [node for node in elements if _is_input(node, loop) and _exists(node, loop)]


def _is_conditional(assignment: ir.Assignment, loop: ir.Loop) -> bool:
    around = [node for node in assignment.ancestors() if node.is_descendant_of(loop.loop_body)]
    is_plain = all(isinstance(node, ir.IfBlock | ir.Schedule) for node in around)
    return bool(around) and is_plain and not assignment.is_pointer


def _is_input(node: ir.ArrayReference, loop: ir.Loop) -> bool:
    """Local arrays are left alone: fusion can shrink them only if no unset element is read."""
    symbol = node.symbol
    if symbol.is_automatic or symbol.has("optional", "pointer", "allocatable", "volatile"):
        return False
    is_passed = any(type(outer) is ir.Call for outer in node.ancestors())
    if node.datatype.rank != 0 or not numeric_of(node) or is_passed:
        return False
    nest = [loop, *(outer for outer in loop.ancestors() if _steps(outer, node))][-1]
    return not effects_of(nest).write_to(Variable.of(node))


def _steps(loop: ir.Node, node: ir.Node) -> bool:
    counters = (reference.symbol for reference in node.walk(ir.Reference))
    return isinstance(loop, ir.Loop) and loop.variable in counters


def _exists(node: ir.ArrayReference, loop: ir.Loop) -> bool:
    bounds = bounds_of(node.symbol, node)
    if len(bounds) != len(node.indices):
        return False
    for index, (lower, upper) in zip(node.indices, bounds, strict=True):
        ends = _ends(index, loop)
        if ends is None:
            return False
        margins = difference(ends[0], lower.expression()), difference(upper.expression(), ends[1])
        if any(margin is None or margin < 0 for margin in margins):
            return False
    return True


def _ends(index: ir.DataNode, loop: ir.Loop) -> tuple[ir.DataNode, ir.DataNode] | None:
    """The least and the greatest value of a constant, or of an outer counter plus a constant."""
    if integer_value(index) is not None:
        return index, index
    for outer in loop.ancestors():
        if isinstance(outer, ir.Loop) and integer_value(outer.step_expr) == 1:
            shift = (linear(index) - linear(ir.Reference(outer.variable))).value
            ends = outer.start_expr, outer.stop_expr
            if shift is not None and not any(any(invariance_obstacles(e, [outer])) for e in ends):
                first, last = (expression("end + shift", end=end, shift=shift) for end in ends)
                return first, last
    return None
