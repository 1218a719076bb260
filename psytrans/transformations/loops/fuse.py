"""Merging two loops into one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    difference,
    early_exits,
    invariance_obstacles,
    iteration_effects,
    jump_obstacles,
    numeric_of,
    user_parallel_region,
)
from psytrans.analysis.dependences import Instances, same_iterations
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.bodies import release_body, remove_cycles
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.legality import (
    is_counter_live,
    loop_obstacles,
    order_free,
    reversed_dependences,
    set_last_by,
    varying_bounds,
)
from psytrans.transformations.loops.surroundings import assign
from psytrans.transformations.loops.uses import hiding_obstacles, renaming_obstacles, uses_of
from psytrans.transformations.primitives import insert_after, replace_statement


@dataclass(eq=False, kw_only=True)
class LoopFuseTrans(LoopTrans):
    """Merge two neighbouring loops that visit the same indices.

    do i = 1, n; t(i) = 2*a(i); end do        do i = 1, n
    do j = 1, n; b(j) = t(j); end do     ->     t(i) = 2*a(i); b(i) = t(i)
                                              end do
    """

    action = "fuse the loops"

    #: Fuse whatever the analysis of the loops' data finds.
    force: bool = False

    def _run(self, arguments: tuple[Any, ...], options: dict[str, Any], keep: bool) -> Any:
        # A DSL's loops name a subclass that can bring their ranges together.
        special = getattr(arguments[0], "fusion", None) if arguments else None
        if special and type(self) is LoopFuseTrans:
            return special(**vars(self))._run(arguments, options, keep)
        return super()._run(arguments, options, keep)

    def overrules(self, obstacle: Obstacle) -> bool:
        is_about_data = obstacle.code in ("reversed-dependence", "not-invariant", "shared-counter")
        return (self.force and is_about_data) or super().overrules(obstacle)

    def check(self, node1: ir.Loop, node2: ir.Loop) -> Iterator[Obstacle]:
        if node1.next_sibling is not node2:
            reason = "the second loop does not directly follow the first"
            yield Obstacle("not-adjacent", node2, reason, "bring them together with MoveTrans")
            return
        yield from _header_mismatches(node1, node2)
        for loop in (node1, node2):
            yield from loop_obstacles(loop)
            yield from early_exits(loop)
        yield from jump_obstacles([node2])
        yield from varying_bounds(node2, within=node1)
        for bound in node1.nodes[:3]:
            yield from invariance_obstacles(bound, [node1])
        yield from _counter_conflicts(node1, node2)
        yield from _reversed_by_fusion(node1, node2)

    @keeping_directives
    def rewrite(self, node1: ir.Loop, node2: ir.Loop) -> ir.Loop:
        kept, dropped = node1.variable, node2.variable
        if dropped is not kept and is_counter_live(node2):
            insert_after(node2, [assign(dropped, ir.Reference(kept))])
        release_body(node1)
        remove_cycles(node1)
        release_body(node2)
        node2.loop_body.substitute({dropped: kept} if dropped is not kept else {})
        moved = node2.loop_body.pop_all_children()
        node1.loop_body.children.extend(moved)
        _remove(node2, heir=moved[0] if moved else None)
        return node1


def _remove(loop: ir.Loop, heir: ir.Node | None) -> None:
    """Remove an emptied loop. Its comments go with the statements that it held."""
    if heir is not None and heir.parent is not None:
        heir.parent.addchild(loop.detach(), heir.position)
    replace_statement(loop, [])


def _header_mismatches(first: ir.Loop, second: ir.Loop) -> Iterator[Obstacle]:
    if isinstance(first, ir.ConcurrentLoop) != isinstance(second, ir.ConcurrentLoop):
        reason = "only one of the loops is a DO CONCURRENT"
        yield Obstacle("concurrent-loop", second, reason, related=(first,))
    bounds = [(loop.start_expr, loop.stop_expr, loop.step_expr) for loop in (first, second)]
    pairs = zip(*bounds, strict=True)
    if not all(a == b or difference(a, b) == 0 for a, b in pairs):
        # Two ranges that are both empty may start at different values.
        if not same_iterations(first, second) or is_counter_live(second):
            reason = "the loops run over different values"
            advice = "align them with LoopShiftTrans and LoopPeelTrans"
            yield Obstacle("different-iterations", second, reason, advice, (first,), proven=False)


def _counter_conflicts(first: ir.Loop, second: ir.Loop) -> Iterator[Obstacle]:
    """Only the first counter survives, so nothing may rely on there being two."""
    kept, dropped = first.variable, second.variable
    if kept is dropped:
        return
    kind = numeric_of(kept.datatype)
    if kept.datatype != dropped.datatype and (kind is None or kind != numeric_of(dropped.datatype)):
        reason = f"the counters '{kept.name}' and '{dropped.name}' are of different kinds"
        yield Obstacle("counter-conflict", second, reason, related=(first,))
    if (directive := user_parallel_region(second)) and is_counter_live(second):
        reason = f"'{dropped.name}' would be no counter, and so be shared under '{directive}'"
        yield Obstacle("user-directive", second, reason, "remove the directive")
    for access in iteration_effects(second).touching(kept):
        reason = f"{access} in the second loop would meet the first one's counter"
        yield Obstacle("counter-conflict", access.node, reason, "rename that variable")
    for use in uses_of(second.loop_body.nodes, dropped):
        if use.scope.symbol_table.resolve(kept.name) is not kept:
            yield Obstacle("counter-conflict", use, f"'{kept.name}' names another variable here")
    yield from hiding_obstacles(second.loop_body.nodes, {kept})
    yield from renaming_obstacles(second.loop_body.nodes, dropped)


def _reversed_by_fusion(first: ir.Loop, second: ir.Loop) -> Iterator[Obstacle]:
    def when(pair: Instances) -> str:
        if isinstance(first, ir.ConcurrentLoop):
            return pair.different(first, second)
        return pair.later(first, second)

    loops = [first, second]
    ignore = [first.variable, second.variable, *order_free(loops, second), *set_last_by(loops)]
    return reversed_dependences(
        loops,
        [first.loop_body],
        [second.loop_body],
        when,
        ignore,
        "in an order that fusion would reverse",
        "if the second loop reads ahead, delay it with LoopShiftTrans",
    )
