"""SplitIfTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, directive_obstacles, effects_of, invariance_obstacles
from psytrans.transformations.base import Transformation
from psytrans.transformations.primitives import expression, insert_after


@dataclass(eq=False, kw_only=True)
class SplitIfTrans(Transformation):
    """Give an ELSE an IF of its own, so that each branch can be moved or fused without the other.

    if (c) then; A; else; B; end if      ->      if (c) A
                                                 if (.not. c) B
    """

    action = "split this IF"

    def check(self, node: ir.IfBlock) -> Iterator[Obstacle]:
        if node.else_body is None or node.construct_name or node.end_label:
            yield Obstacle("wrong-target", node, "it must have an ELSE, and no name or end label")
        if effects_of(node).labels:
            yield Obstacle("jump-in", node, "something jumps to a label in it")
        yield from directive_obstacles([node])
        yield from invariance_obstacles(node.condition, list(node.if_body.nodes))

    def rewrite(self, node: ir.IfBlock) -> ir.IfBlock:
        otherwise = node.else_body
        assert otherwise is not None
        test = expression(".not. (c)", c=node.condition)
        second = ir.IfBlock.create(test, [statement.copy() for statement in otherwise.nodes])
        otherwise.detach()
        insert_after(node, [second])
        return second
