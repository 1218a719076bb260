"""Interchanging two nested loops."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, effects_of, integer_value, linear
from psytrans.analysis.array_bounds import index_form
from psytrans.analysis.dependences import Instances
from psytrans.analysis.failures import may_fail
from psytrans.analysis.linear import Form
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.bodies import release_body
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.iterations import Iterations
from psytrans.transformations.loops.legality import (
    counting_obstacles,
    is_counter_live,
    perfect_nest,
    variation_in,
    varying_bounds,
)
from psytrans.transformations.loops.nests import final_values, reordering_obstacles, shape_obstacles
from psytrans.transformations.loops.surroundings import set_bounds, site_of, skip_if_empty
from psytrans.transformations.primitives import expression, insert_after, insert_before


@dataclass(eq=False, kw_only=True)
class LoopSwapTrans(LoopTrans):
    """Interchange a loop with the one that is its body, and return the new outer loop.

    do i = 1, n; do j = 1, m     ->     do j = 1, m; do i = 1, n
    """

    action = "swap the loops"

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        yield from shape_obstacles(node, 2)
        outer, inner = perfect_nest(node)[:2]
        yield from varying_bounds(outer, within=outer)
        is_box = _triangle(outer, inner) is None
        if is_box:
            yield from varying_bounds(inner, within=outer)

        def when(pair: Instances) -> str:
            is_unordered = isinstance(inner, ir.ConcurrentLoop)
            backwards = pair.different(inner) if is_unordered else pair.later(inner)
            return f"{pair.earlier(outer)} and {backwards}"

        consequence = "in an order that swapping the loops would reverse"
        yield from reordering_obstacles([outer, inner], when, consequence, is_box)

    @keeping_directives
    def rewrite(self, node: ir.Loop) -> ir.Loop:
        outer, inner = perfect_nest(node)[:2]
        iterations, triangle = Iterations(outer), _triangle(outer, inner)
        is_outer_live, is_inner_live = (is_counter_live(loop, outer) for loop in (outer, inner))
        # If the outer loop had no trips, the inner one's header was never reached.
        is_unsafe = any(may_fail(bound, outer.nodes[:3]) for bound in inner.nodes[:3])
        is_unsafe = is_unsafe or not integer_value(inner.step_expr)
        if is_outer_live:
            insert_after(site_of(outer), final_values([iterations], [True]))
        if (is_inner_live or is_unsafe) and not iterations.count:
            skip_if_empty(outer, iterations)
        if triangle:
            _turn(outer, inner, *triangle)
        _interchange(outer, inner)
        return inner


def _interchange(outer: ir.Loop, inner: ir.Loop) -> None:
    release_body(inner)
    body = inner.loop_body.pop_all_children()
    inner.detach()
    if inner.continues_parent or outer.continues_parent:
        inner.continues_parent = outer.continues_parent = False
    if inner.label:
        inner.label = None
    insert_before(outer, [inner])
    inner.loop_body.addchild(outer.detach())
    outer.loop_body.children = body


def _triangle(outer: ir.Loop, inner: ir.Loop) -> tuple[int, Form] | None:
    """Which one inner bound is the outer counter plus something fixed, and by how much."""
    nest = outer, inner
    if any(any(counting_obstacles(loop)) for loop in nest):
        return None
    bounds = inner.start_expr, inner.stop_expr
    moving = [at for at, bound in enumerate(bounds) if effects_of(bound).touching(outer.variable)]
    if len(moving) != 1 or variation_in(outer, bounds[1 - moving[0]]):
        return None
    if any(is_counter_live(loop, outer) or isinstance(loop, ir.ConcurrentLoop) for loop in nest):
        return None
    offset = index_form(bounds[moving[0]]) - linear(ir.Reference(outer.variable))
    parts = [atom.node for atom in offset.atoms() if atom.node is not None]
    return None if any(variation_in(outer, part) for part in parts) else (moving[0], offset)


def _turn(outer: ir.Loop, inner: ir.Loop, side: int, offset: Form) -> None:
    """Give a triangle's loops the bounds that they need in the other order."""
    limit = (outer.start_expr, outer.stop_expr)[side]
    inner.nodes[side].replace_with((index_form(limit) + offset).expression())
    diagonal = (linear(ir.Reference(inner.variable)) - offset).expression()
    if side:
        set_bounds(outer, expression("max(a, b)", a=outer.start_expr, b=diagonal))
    else:
        set_bounds(outer, None, expression("min(a, b)", a=outer.stop_expr, b=diagonal))
