"""SinkFillTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Access,
    Mode,
    Obstacle,
    Variable,
    directive_obstacles,
    effects_of,
    is_live_after,
    is_live_before,
    jump_obstacles,
    may_overlap,
)
from psytrans.analysis.aliases import is_indirect
from psytrans.analysis.footprints import Footprint, footprints_of
from psytrans.transformations.base import Transformation
from psytrans.transformations.fusion.axis import subscripts_of
from psytrans.transformations.fusion.ordering import conflict_between


@dataclass(eq=False, kw_only=True)
class SinkFillTrans(Transformation):
    """Repeat, in each trip of a loop, the fill that gives a work array its boundary values.

        t = 0                            do step = 1, n
        do step = 1, n             ->      t = 0
          t(2:m-1) = f(a)                  t(2:m-1) = f(a)
          a = g(t)                         a = g(t)

    No value of the array then passes from one trip to the next, so fusion can shrink it.
    """

    action = "move this statement into the loop"

    def check(self, fill: ir.Statement, loop: ir.Loop) -> Iterator[Obstacle]:
        effects = effects_of(fill)
        arrays = {write.variable for write in effects.writes if write.variable.symbol.is_array}
        is_before = fill.parent is loop.parent and fill.position < loop.position
        is_in_order = not isinstance(loop, ir.ConcurrentLoop)
        if not (is_before and is_in_order and len(arrays) == 1 and loop.loop_body.nodes):
            reason = "it must fill one array, before a sequential loop in the same block"
            yield Obstacle("wrong-target", fill, reason)
            return
        (array,) = arrays
        between = fill.siblings[fill.position : loop.position]
        yield from jump_obstacles([*between, loop])
        yield from directive_obstacles([fill, loop])
        for node in (*between[1:], *loop.nodes[:3]):
            if conflict := _conflict(fill, node):
                yield Obstacle("statements-between", node, f"{conflict[1]} must come after it")
        uses = effects_of([fill, loop]).touching(array.symbol)
        is_reshaped = any(access.mode is Mode.RESHAPE for access in uses)
        if is_reshaped or is_indirect(array) or is_live_after(loop, array.symbol):
            reason = f"'{array}' may be read after the loop, or is allocated here"
            yield Obstacle("live-out", fill, reason)
        for read in effects.exposed:
            if may_overlap(read.variable, array) or effects_of(loop).write_to(read.variable):
                yield Obstacle("not-invariant", read.node, f"the loop may change what {read} gives")
        for write in (write for write in effects.writes if write.variable != array):
            symbol = write.variable.symbol
            is_read = is_live_after(fill, symbol) or is_live_before(loop.loop_body[0], symbol)
            if is_read or symbol is loop.variable.definition:
                yield Obstacle("live-out", write.node, f"the value from {write} is read later")
        yield from _carried_values(array, loop)

    def rewrite(self, fill: ir.Statement, loop: ir.Loop) -> ir.Statement:
        loop.loop_body.addchild(fill.detach(), 0)
        return fill


def _conflict(fill: ir.Node, node: ir.Node) -> tuple[Access, Access] | None:
    if isinstance(node.parent, ir.Schedule):
        return conflict_between(fill, node)
    return effects_of(fill).conflict_with(effects_of(node))


def _carried_values(array: Variable, loop: ir.Loop) -> Iterator[Obstacle]:
    """Every trip must write the same elements, and write them all before it reads any."""
    is_read = False
    for statement in loop.loop_body.nodes:
        effects = effects_of(statement)
        is_read |= any(access.reads for access in effects.touching(array))
        for footprint in footprints_of([statement]) if effects.write_to(array) else ():
            write = footprint.access
            if write.writes and may_overlap(write.variable, array):
                if is_read or not _is_same_in_each_trip(footprint, loop):
                    reason = f"a value from {write} may be read in a later trip"
                    yield Obstacle("carried-dependence", write.node, reason, proven=False)


def _is_same_in_each_trip(footprint: Footprint, loop: ir.Loop) -> bool:
    """The subscripts, and the loops and IFs around a write, decide which elements it writes."""
    write, body = footprint.access, effects_of(loop.loop_body)
    if not footprint.is_exact or write.inner or body.jumps or body.labels:
        return False
    around = [node for node in write.node.ancestors() if node.is_descendant_of(loop)]
    parts = [part for node in around if isinstance(node, ir.Construct) for part in node.nodes]
    headers = [part for part in parts if not isinstance(part, ir.Schedule)]
    loops = [node for node in around if isinstance(node, ir.Loop)]
    for node in (*headers, *subscripts_of(write.node)):
        # Outside its own loop, a counter is a variable like any other.
        counters = [x.variable.definition for x in loops if node.is_descendant_of(x.loop_body)]
        if effects_of(node).without(counters).conflict_with(effects_of(loop)):
            return False
    return True
