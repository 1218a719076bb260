"""Computing a loop's bounds before it."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, integer_value
from psytrans.transformations.fusion.proofs import proven_around, renew
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.legality import loop_obstacles
from psytrans.transformations.loops.surroundings import hoist_bounds


@dataclass(eq=False, kw_only=True)
class HoistLoopBoundExprTrans(LoopTrans):
    """Put each bound that is not a constant or a plain name in a variable. Return the assignments.

    do i = 1, size(a)     ->     loop_stop = size(a); do i = 1, loop_stop
    """

    action = "hoist the loop's bounds"

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        return loop_obstacles(node)

    @keeping_directives
    def rewrite(self, node: ir.Loop) -> list[ir.Node]:
        proven = proven_around(node.loop_body)
        created = hoist_bounds(
            node, lambda bound: type(bound) is not ir.Reference and integer_value(bound) is None
        )
        for tiles in proven:
            renew(tiles, [])
        return created
