"""Renumbering a loop's iterations."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, effects_of, integer_value
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.bodies import run_at
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.iterations import Iterations, fits
from psytrans.transformations.loops.legality import (
    exits_past_its_end,
    is_counter_live,
    loop_obstacles,
)
from psytrans.transformations.loops.surroundings import assign, hoist_bounds, set_bounds, site_of
from psytrans.transformations.loops.uses import renaming_obstacles
from psytrans.transformations.primitives import insert_after


@dataclass(eq=False, kw_only=True)
class LoopShiftTrans(LoopTrans):
    """Add a constant to a loop's bounds, and take it from each use of the counter.

    do i = 1, n; b(i) = t(i + 1)     ->     do i = 2, n + 1; b(i - 1) = t(i)
    """

    action = "shift the loop"
    positional = ("offset",)

    #: What is added to both bounds.
    offset: int = 1

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        self.require_whole_number("offset", self.offset, minimum=None)
        yield from loop_obstacles(node)
        # The counter is put right after the loop, and an EXIT arrives there too.
        yield from exits_past_its_end(node)
        yield from renaming_obstacles(node.loop_body.nodes, node.variable)
        start, stop, step = (integer_value(bound) or 0 for bound in node.nodes[:3])
        if not all(fits(value + self.offset, node.variable) for value in (0, start, stop + step)):
            yield Obstacle("overflow", node, "the counter cannot hold the shifted bounds")

    @keeping_directives
    def rewrite(self, node: ir.Loop) -> ir.Loop:
        if not self.offset:
            return node
        hoist_bounds(node, lambda bound: bool(effects_of(bound).writes))
        iterations, counter = Iterations(node), node.variable
        unshifted = iterations.offset(ir.Reference(counter), -self.offset)
        if is_counter_live(node):
            insert_after(site_of(node), [assign(counter, unshifted.copy())])
        run_at(node.loop_body.nodes, counter, unshifted)
        bounds = iterations.start, iterations.stop
        set_bounds(node, *(iterations.offset(bound, self.offset) for bound in bounds))
        return node
