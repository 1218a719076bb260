"""RemoveCyclesTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, directive_obstacles, effects_of
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.bodies import fold_cycles, jumps_of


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
            test = jump.parent.parent if jump.parent else None
            is_last = jump.next_sibling is None
            if not isinstance(test, ir.IfBlock) or test.parent is not node.loop_body:
                yield Obstacle("jump-out", jump, "this is not under one IF in the loop's body")
            elif test.else_body or not is_last:
                yield Obstacle("jump-out", jump, "this does not end an IF that has no ELSE")

    def rewrite(self, node: ir.Loop) -> None:
        fold_cycles(node)
