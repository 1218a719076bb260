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
    linear,
    plain_type_of,
    refuse,
)
from psytrans.analysis.functional import keep_originals
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import bounds_of
from psytrans.transformations.base import Transformation
from psytrans.transformations.loops.legality import varying_bounds
from psytrans.transformations.loops.surroundings import assign
from psytrans.transformations.loops.uses import symbols_in
from psytrans.transformations.primitives import declare, insert_before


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
                insert_before(loop, [assign(value, node.copy())])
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
    # A callee may use more than the element, and an implied DO may hide a counter's name.
    is_tied = any(type(outer) in (ir.Call, ir.ImpliedDo) for outer in node.ancestors())
    if node.datatype.rank != 0 or not plain_type_of(node) or is_tied:
        return False
    names = symbols_in(node)
    stepping = [x for x in loop.ancestors() if isinstance(x, ir.Loop) and x.variable in names]
    return not effects_of([loop, *stepping][-1]).write_to(Variable.of(node))


def _exists(node: ir.ArrayReference, loop: ir.Loop) -> bool:
    bounds = bounds_of(node.symbol, node)
    if len(bounds) != len(node.indices):
        return False
    for index, (lower, upper) in zip(node.indices, bounds, strict=True):
        ends = _ends(index, loop)
        if ends is None:
            return False
        margins = ends[0] - linear(lower.expression()), linear(upper.expression()) - ends[1]
        if any(margin.value is None or margin.value < 0 for margin in margins):
            return False
    return True


def _ends(index: ir.DataNode, loop: ir.Loop) -> tuple[Form, Form] | None:
    """The least and the greatest value of a constant, or of an outer counter plus a constant."""
    if (value := integer_value(index)) is not None:
        return Form(value), Form(value)
    for outer in loop.ancestors():
        if isinstance(outer, ir.Loop) and integer_value(outer.step_expr) == 1:
            shift = difference(index, ir.Reference(outer.variable))
            if shift is not None and not any(varying_bounds(outer, within=outer)):
                return linear(outer.start_expr) + shift, linear(outer.stop_expr) + shift
    return None
