"""PartialSumsTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    directive_obstacles,
    effects_of,
    invariance_obstacles,
    numeric_of,
    parallelism_of,
)
from psytrans.analysis.array_bounds import index_form
from psytrans.analysis.functional import keep_originals
from psytrans.analysis.linear import extreme
from psytrans.transformations.fusion.proofs import proven_around, renew
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.bodies import copy_of
from psytrans.transformations.loops.legality import counting_obstacles
from psytrans.transformations.loops.uses import uses_of
from psytrans.transformations.primitives import declare, expression, insert_before, statements


@dataclass(eq=False, kw_only=True)
class PartialSumsTrans(LoopTrans):
    """Regroup a loop's sums into several, which a compiler can vectorise without fast-math.

    do i = 1, n                 s_parts(0:7) = 0
      s = s + a(i)      ->      do f = 1, n - 7, 8
    end do                        do i = f, f + 7; s_parts(i-f) = s_parts(i-f) + a(i)
                                s = s + sum(s_parts); then the loop for the last few elements
    """

    action = "split this loop's sums"

    #: The number of partial sums.
    parts: int = 8

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        self.require_copies("parts", self.parts, minimum=2)
        yield from directive_obstacles([node])
        if not summed_in(node):
            yield Obstacle("no-reduction", node, "the loop adds up no real scalar")
        yield from counting_obstacles(node)
        body = effects_of(node.loop_body)
        if body.jumps or body.labels or node.walk((ir.ExitOrCycle, ir.Scope, ir.Directive)):
            yield Obstacle("wrong-target", node, "it holds a jump, an inner scope or a directive")
        is_special = isinstance(node, ir.ConcurrentLoop | ir.TileLoop)
        if is_special or node.ancestor((ir.Directive, ir.ConcurrentLoop)):
            yield Obstacle("wrong-target", node, "threads may share the new variables")
        for bound in node.nodes[:2]:
            yield from invariance_obstacles(bound, [node])

    def rewrite(self, node: ir.Loop) -> None:
        proven, sums = proven_around(node), summed_in(node)
        keep_originals([node])
        first, part = (declare(node, name, ir.INTEGER_TYPE) for name in ("first", "part"))
        start, stop = index_form(node.start_expr), index_form(node.stop_expr)
        # The range may be marked empty, by bounds too far apart to subtract.
        trips = extreme("max", [stop, start - 1]) - start + 1
        resume = start + trips.divided(self.parts) * self.parts
        names = {"f": first, "p": part, "i": node.variable, "n": self.parts, "m": self.parts - 1}
        template = "do f = a, b, n; do i = f, f + m; end do; end do"
        (groups,) = statements(template, a=start.expression(), b=(resume - 1).expression(), **names)
        groups.walk(ir.Loop)[1].loop_body.children = copy_of(node.loop_body.nodes, node)
        before, after, created = [], [], list[ir.Symbol]()
        for total in sums:
            datatype = ir.ArrayType(total.datatype, [(0, self.parts - 1)])
            created.append(own := declare(node, f"{total.name}_parts", datatype))
            for use in uses_of([groups], total):
                use.replace_with(ir.ArrayReference(own, [expression("i - f", **names)]))
            before += statements("do p = 0, m; t(p) = 0; end do", t=own, **names)
            after += statements("do p = 0, m; s = s + t(p); end do", s=total, t=own, **names)
        insert_before(node, [*before, groups, *after])
        node.start_expr = resume.expression()
        for tiles in proven:
            renew(tiles, created)


def summed_in(loop: ir.Loop) -> list[ir.Symbol]:
    found = [r.symbol for r in parallelism_of(loop).reductions if r.operator is ir.Operator.ADD]
    return [s for s in found if s.is_scalar and (n := numeric_of(s.datatype)) and n.is_real]
