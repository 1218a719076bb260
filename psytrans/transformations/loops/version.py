"""LoopVersionTrans."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    Variable,
    difference,
    effects_of,
    invariance_obstacles,
    numeric_of,
)
from psytrans.analysis.failures import may_fail
from psytrans.transformations.fusion.axis import subscripts_of
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.bodies import copy_obstacles, copy_of
from psytrans.transformations.loops.uses import hiding_obstacles, symbols_in
from psytrans.transformations.primitives import expression, insert_before


@dataclass(eq=False, kw_only=True)
class LoopVersionTrans(LoopTrans):
    """Test before a loop that the time levels which it reads and writes differ.

        do i = 2, n                            if (new /= old) then
          u(i,new) = u(i-1,old)       ->         do i = 2, n ...     ! Now independent
        end do                                 else
                                                 do i = 2, n ...     ! A copy

    A time level is any subscript that is the same throughout the loop.
    """

    action = "make two versions of this loop"

    def check(self, loop: ir.Loop) -> Iterator[Obstacle]:
        yield from copy_obstacles(loop)
        if loop.ancestor(ir.LoopDirective) or effects_of(loop).labels:
            yield Obstacle("wrong-target", loop, "a directive or a jump depends on where it stands")
        if not levels_in(loop):
            yield Obstacle("wrong-target", loop, "it has no two time levels that could be tested")

    def rewrite(self, loop: ir.Loop) -> ir.IfBlock:
        (first, second), *others = levels_in(loop)
        test = expression("a /= b", a=first, b=second)
        for first, second in others:
            test = expression("rest .and. a /= b", rest=test, a=first, b=second)
        branch = ir.IfBlock.create(test, [], copy_of([loop], loop))
        insert_before(loop, [branch])
        branch.if_body.addchild(loop.detach())
        return branch


def levels_in(loop: ir.Loop) -> list[tuple[ir.DataNode, ir.DataNode]]:
    """Pairs of subscripts that, if they differ, keep a write from another iteration's element."""
    uses: dict[Variable, dict[tuple[str, bool], list[ir.DataNode]]] = defaultdict(dict)
    effects = effects_of(loop)
    changed = {write.variable for write in effects.writes}
    for access in effects.accesses:
        indices = subscripts_of(access.node)
        if access.variable in changed and access.is_exact and len(indices) > 1:
            uses[access.variable][access.node.debug_string(), access.writes] = indices
    pairs: dict[frozenset[str], tuple[ir.DataNode, ir.DataNode]] = {}
    is_level = cache(partial(_is_level, loop=loop))
    for found in uses.values():
        written = [indices for (_, writes), indices in found.items() if writes]
        for one, other in product(written, found.values()):
            unlike = [(a, b) for a, b in zip(one, other, strict=False) if a != b]
            levels = [pair for pair in unlike if len(unlike) > 1 and all(map(is_level, pair))]
            # If nothing else differs, each iteration has its own element in any case.
            if 0 < len(levels) < len(unlike) and all(difference(*p) is None for p in levels):
                pairs.setdefault(
                    frozenset(n.debug_string().lower() for n in levels[-1]), levels[-1]
                )
    return list(pairs.values())


def _is_level(index: ir.DataNode, loop: ir.Loop) -> bool:
    if index.datatype.rank != 0 or not numeric_of(index) or may_fail(index):
        return False
    names = symbols_in(index)
    if loop.variable in names:
        return False
    is_inner = any(name.scope and name.scope.is_descendant_of(loop) for name in names)
    return not (
        is_inner or any(hiding_obstacles([loop], names)) or invariance_obstacles(index, [loop])
    )
