"""SinkFillTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Mode,
    Obstacle,
    Variable,
    directive_obstacles,
    effects_of,
    is_live_after,
    is_live_before,
    jump_obstacles,
)
from psytrans.analysis.aliases import is_indirect
from psytrans.analysis.footprints import footprints_of
from psytrans.transformations.base import Transformation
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
        if (
            fill.parent is not loop.parent
            or fill.position >= loop.position
            or len(arrays) != 1
            or not loop.loop_body.nodes
        ):
            yield Obstacle(
                "wrong-target",
                fill,
                "it must fill one array, before the loop and in the same block",
            )
            return
        (array,) = arrays
        between = fill.siblings[fill.position : loop.position]
        yield from jump_obstacles([*between, loop])
        yield from directive_obstacles([fill, loop])
        for node in between[1:]:
            if conflict := conflict_between(fill, node):
                yield Obstacle("statements-between", node, f"{conflict[1]} must come after it")
        if (
            is_indirect(array)
            or is_live_after(loop, array.symbol)
            or any(a.mode is Mode.RESHAPE for a in effects.accesses)
        ):
            yield Obstacle(
                "live-out", fill, f"'{array}' may be read after the loop, or is allocated here"
            )
        for read in effects.exposed:
            if read.variable == array or effects_of(loop).write_to(read.variable):
                yield Obstacle("not-invariant", read.node, f"the loop may change what {read} gives")
        for write in (write for write in effects.writes if write.variable != array):
            symbol = write.variable.symbol
            if (
                symbol is loop.variable.definition
                or is_live_after(fill, symbol)
                or is_live_before(loop.loop_body[0], symbol)
            ):
                yield Obstacle("live-out", write.node, f"the value from {write} is read later")
        yield from _carried_values(array, loop)

    def rewrite(self, fill: ir.Statement, loop: ir.Loop) -> ir.Statement:
        loop.loop_body.addchild(fill.detach(), 0)
        return fill


def _carried_values(array: Variable, loop: ir.Loop) -> Iterator[Obstacle]:
    """Every trip must write the same elements, and write them all before it reads any."""
    body, changed = loop.loop_body.nodes, effects_of(loop)
    reading = [
        at for at, node in enumerate(body) if any(a.reads for a in effects_of(node).touching(array))
    ]
    for at, statement in enumerate(body):
        for footprint in (
            footprints_of([statement]) if effects_of(statement).write_to(array) else ()
        ):
            if footprint.access.variable != array or not footprint.access.writes:
                continue
            write = footprint.access.node
            # What decides the elements: the subscripts, and the loops and IFs around the write.
            around = [node for node in write.ancestors() if node.is_descendant_of(loop)]
            deciding = [
                part
                for node in around
                if isinstance(node, ir.Construct)
                for part in node.nodes
                if isinstance(part, ir.DataNode)
            ]
            counters = [node.variable.definition for node in around if isinstance(node, ir.Loop)]
            inputs = effects_of([*deciding, *write.nodes]).without(counters)
            is_fixed = (
                footprint.is_exact
                and not footprint.access.inner
                and inputs.conflict_with(changed) is None
            )
            if not is_fixed or (reading and at >= reading[0]) or effects_of(loop.loop_body).jumps:
                reason = f"a value from {footprint.access} may be read in a later trip"
                yield Obstacle("carried-dependence", write, reason, proven=False)
