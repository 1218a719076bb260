"""RemoveCyclesTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, directive_obstacles, effects_of
from psytrans.analysis.control import jumps_of
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.bodies import fold_cycles, if_ended_by


@dataclass(eq=False, kw_only=True)
class RemoveCyclesTrans(LoopTrans):
    """Put what a CYCLE passes over under an IF, so that the loop has no jumps.

    if (j == i) cycle                 if (.not. (j == i)) then
    s = s + f(j)               ->       s = s + f(j)
                                      end if
    """

    action = "remove this loop's CYCLE statements"

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        yield from directive_obstacles([node])
        if effects_of(node.loop_body).labels:
            yield Obstacle("jump-in", node, "a jump could lead into the new IF")
        for jump in jumps_of(node, ir.Cycle):
            if if_ended_by(jump, node) is None:
                reason = "this does not end an IF, with no ELSE or EXIT, in the loop's own body"
                yield Obstacle("jump-out", jump, reason)

    def rewrite(self, node: ir.Loop) -> None:
        fold_cycles(node)
