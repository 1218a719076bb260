"""Lifting an assignment out of a loop."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    Variable,
    dependences,
    directive_obstacles,
    early_exits,
    effects_of,
    invariance_obstacles,
    is_live_before,
    jump_obstacles,
    user_parallel_region,
)
from psytrans.analysis.failures import may_fail
from psytrans.transformations.base import Transformation
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.iterations import Iterations
from psytrans.transformations.loops.legality import loop_obstacles
from psytrans.transformations.loops.surroundings import (
    drop_unused_label,
    hoist_bounds,
    site_of,
    skip_if_empty,
    start_counter,
)
from psytrans.transformations.primitives import insert_before


@dataclass(eq=False)
class HoistTrans(Transformation):
    """Lift an assignment that does the same in every iteration out of its loop.

    do i = 1, n; t = 2*x; a(i) = t; end do     ->     t = 2*x; do i = 1, n; a(i) = t; end do

    Where a loop with no trips would tell the difference, both go under a test that it has some.
    """

    action = "hoist the assignment"

    def check(self, node: ir.Assignment) -> Iterator[Obstacle]:
        loop = node.parent.parent if node.parent else None
        if not isinstance(loop, ir.Loop):
            yield Obstacle("not-in-loop", node, "this is not directly in the body of a DO loop")
            return
        yield from loop_obstacles(loop)
        yield from directive_obstacles([node])
        if directive := user_parallel_region(node):
            yield Obstacle("user-directive", node, f"the threads of '{directive}' all run this")
        yield from (found for found in early_exits(loop) if found.code != "jump-out")
        yield from jump_obstacles([node])
        yield from _variation(node, loop)
        if not _is_harmless(node, loop):
            # It must be certain to run in the first iteration.
            yield from jump_obstacles(loop.loop_body.nodes[: node.position])

    @keeping_directives
    def rewrite(self, node: ir.Assignment) -> ir.Assignment:
        loop = node.ancestor(ir.Loop)
        assert loop is not None
        is_harmless = _is_harmless(node, loop)
        needs_guard = not is_harmless and not _is_sure_to_run(loop)
        hoist_bounds(
            loop,
            lambda bound: bool(
                invariance_obstacles(bound, [node])
                or (needs_guard and effects_of(bound).touching(loop.variable))
            ),
        )
        if needs_guard:
            iterations = Iterations(loop)
            start_counter(loop, iterations)
            skip_if_empty(loop, iterations)
        drop_unused_label(node)
        insert_before(site_of(loop), [node.detach()])
        return node


def _variation(node: ir.Assignment, loop: ir.Loop) -> Iterator[Obstacle]:
    """Why running an assignment once, first, may differ from running it in every iteration."""
    effects = effects_of(node)
    for access in effects.writes:
        if access.node is not node.lhs or node.is_pointer:
            yield Obstacle("side-effect", access.node, f"this includes {access}")
    for access in effects.touching(loop.variable):
        yield Obstacle("not-invariant", access.node, f"{access} differs in each iteration")
    body, position = loop.loop_body.nodes, node.position
    for others in ([node], body[:position], body[position + 1 :]):
        for found in dependences([loop], [node], others):
            is_itself = found.first.writes and found.second.writes and found.second.node is node.lhs
            is_later_use = not found.second.writes and others[0].position > position
            if not is_itself and not is_later_use:
                yield found.obstacle("not-invariant", "and so the iterations may differ")


def _is_harmless(node: ir.Assignment, loop: ir.Loop) -> bool:
    """Whether nothing can tell if an assignment runs where the program would have skipped it."""
    lhs = node.lhs
    if type(lhs) is not ir.Reference or lhs.symbol.is_array or may_fail(lhs):
        return False
    is_counter = Variable.of(lhs) == Variable.of(loop.variable)
    is_safe = not is_counter and not may_fail(node.rhs, loop.nodes[:3])
    return is_safe and not is_live_before(loop, lhs.symbol)


def _is_sure_to_run(loop: ir.Loop) -> bool:
    iterations, site = Iterations(loop), site_of(loop)
    if iterations.count:
        return True
    # An earlier hoist may have put the test there.
    test = site.parent.parent if site.parent else None
    if not isinstance(test, ir.IfBlock) or site.parent is not test.if_body:
        return False
    before = list(test.if_body.nodes[: site.position])
    is_same = test.condition == iterations.has_trips() and not effects_of(test.if_body).labels
    return is_same and not invariance_obstacles(test.condition, before)
