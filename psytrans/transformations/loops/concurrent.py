"""DoConcurrent2LoopsTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    directive_obstacles,
    effects_of,
    invariance_obstacles,
    parallelism_of,
)
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.uses import uses_of
from psytrans.transformations.primitives import declare, replace_statement


@dataclass(eq=False, kw_only=True)
class DoConcurrent2LoopsTrans(LoopTrans):
    """Write a DO CONCURRENT as plain loops, with the first subscript's innermost. Return the nest.

    do concurrent (i = 1:n, j = 1:m)          do j_1 = 1, m; do i_1 = 1, n
      a(i,j) = 0                        ->      a(i_1,j_1) = 0
    """

    action = "write this as plain loops"

    def check(self, node: ir.ConcurrentLoop) -> Iterator[Obstacle]:
        if not node.is_do_statement or node.ancestor((ir.ConcurrentLoop, ir.Directive)):
            yield Obstacle("wrong-target", node, "it is inside DO CONCURRENT or a directive")
        if node.walk((ir.ExitOrCycle, ir.CodeBlock)) or effects_of(node).labels:
            yield Obstacle("jump-out", node, "it holds a jump, or a statement kept as text")
        yield from directive_obstacles([node])
        for loop in _indices(node):
            found = parallelism_of(loop)
            yield from found.obstacles
            if found.reductions or found.live_out:
                yield Obstacle("carried-dependence", loop, "its result depends on the order")
            for bound in loop.nodes[:3]:
                yield from invariance_obstacles(bound, [node.loop_body])

    def rewrite(self, node: ir.ConcurrentLoop) -> ir.Node:
        loops = _indices(node)
        counters = {x.variable: declare(node, x.variable.name, x.variable.datatype) for x in loops}
        body = [
            _unjoined(statement).copy(dict(counters)) for statement in loops[-1].loop_body.nodes
        ]
        for loop in sorted(loops, key=_dimension):
            bounds = loop.start_expr.copy(), loop.stop_expr.copy(), loop.step_expr.copy()
            body = [ir.Loop.create(counters[loop.variable], *bounds, body)]
        replace_statement(node, body)
        return body[0]


def _indices(first: ir.Loop) -> list[ir.Loop]:
    """The loop for each index of one header."""
    inner = [n for n in first.loop_body.nodes if isinstance(n, ir.Loop) and n.continues_parent]
    return [first, *(_indices(inner[0]) if inner else ())]


def _unjoined(node: ir.Node) -> ir.Node:
    """A header's mask as an IF of its own; any other statement as it is."""
    if isinstance(node, ir.IfBlock) and node.continues_parent:
        return ir.IfBlock.create(node.condition.copy(), [n.copy() for n in node.if_body.nodes])
    return node


def _dimension(loop: ir.Loop) -> int:
    """The first dimension that a loop steps through in what it writes."""
    targets = (write.node for write in effects_of(loop.loop_body).writes)
    arrays = (target for target in targets if isinstance(target, ir.Reference))
    indices = (pair for array in arrays for pair in enumerate(array.path[-1].indices))
    uses = (at for at, index in indices if uses_of([index], loop.variable))
    return min(uses, default=0)
