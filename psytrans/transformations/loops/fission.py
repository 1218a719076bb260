"""Splitting one loop into several."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError, early_exits, effects_of, jump_obstacles
from psytrans.transformations.base import OptionError
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.bodies import release_body
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.legality import (
    is_continue,
    loop_obstacles,
    order_free,
    reversed_dependences,
    set_last_by,
    undivided_obstacles,
)
from psytrans.transformations.loops.surroundings import settled
from psytrans.transformations.primitives import insert_after


@dataclass(eq=False, kw_only=True)
class LoopFissionTrans(LoopTrans):
    """Split a loop's body between loops that run one after another, and return them all.

    do i = 1, n                         do i = 1, n; a(i) = 0; end do
      a(i) = 0; b(i) = b(i-1)     ->    do i = 1, n; b(i) = b(i-1); end do
    end do
    """

    action = "split the loop"
    positional = ("at",)

    #: The position of the statement that starts the second loop. By default, every legal one.
    at: int | None = None
    #: Split whatever the analysis of the loop's data finds.
    force: bool = False

    def overrules(self, obstacle: Obstacle) -> bool:
        is_about_data = obstacle.code == "reversed-dependence"
        return (self.force and is_about_data) or super().overrules(obstacle)

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        if self.at is not None:
            self.require_whole_number("at", self.at)
        elif self.force:
            raise OptionError(f"{self.name}: 'force' needs 'at', to say where to split")
        if _length(node) <= (self.at or 1):
            yield Obstacle("nothing-to-split", node, "no statement would be left for a second loop")
            return
        yield from loop_obstacles(node)
        yield from undivided_obstacles(node)
        yield from early_exits(node)
        if self.at is not None:
            yield from _split_obstacles(node, self.at)

    @keeping_directives
    def rewrite(self, node: ir.Loop) -> list[ir.Loop]:
        if self.at is not None:
            return [node, _split(node, self.at)]
        later: list[ir.Loop] = []
        obstacle = None
        for position in reversed(range(1, _length(node))):
            obstacle = next(_split_obstacles(node, position), None)
            if obstacle is None:
                later.insert(0, _split(node, position))
        if obstacle and not later:
            raise ObstacleError(obstacle)
        return [node, *later]


def _length(loop: ir.Loop) -> int:
    """How many statements a body has, without a CONTINUE at its end."""
    nodes = loop.loop_body.nodes
    return len(nodes) - any(map(is_continue, nodes[-1:]))


def _split_obstacles(loop: ir.Loop, position: int) -> Iterator[Obstacle]:
    head, tail = loop.loop_body.nodes[:position], loop.loop_body.nodes[position:]
    yield from jump_obstacles(head)
    parts = [head, tail]
    # A CYCLE may pass over what the end of the body sets.
    last_values = [] if effects_of(tail).jumps else set_last_by(parts)
    yield from reversed_dependences(
        [loop],
        tail,
        head,
        lambda pair: pair.earlier(loop),
        [loop.variable, *order_free(parts, loop), *last_values],
        "in an order that splitting the loop would reverse",
        "give a temporary an element for each iteration with IncreaseRankLoopArraysTrans",
    )


def _split(loop: ir.Loop, position: int) -> ir.Loop:
    settled(loop)
    head, tail = loop.loop_body.nodes[:position], loop.loop_body.nodes[position:]
    start, stop, step = (b.copy() for b in (loop.start_expr, loop.stop_expr, loop.step_expr))
    second = type(loop).create(loop.variable, start, stop, step, [])
    insert_after(loop, [second])
    # Releasing the body may put all of it in one block.
    loop.loop_body.children = tail
    release_body(loop)
    second.loop_body.children = loop.loop_body.pop_all_children()
    loop.loop_body.children = head
    return second
