"""RenameScalarTrans."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    directive_obstacles,
    effects_of,
    is_live_after,
    jump_obstacles,
)
from psytrans.analysis.functional import keep_originals
from psytrans.transformations.base import Transformation
from psytrans.transformations.loops.variables import scalar_set_by
from psytrans.transformations.primitives import declare


@dataclass(eq=False, kw_only=True)
class RenameScalarTrans(Transformation):
    """Give a value a variable of its own, so that it can be set before the variable's other uses.

    do i = 1, n; c = b(i); a(i) = c*c; end do        do i = 1, n; c = b(i); a(i) = c*c; end do
    c = 2                                       ->   c_1 = 2
    do i = 1, n; d(i) = c*a(i); end do               do i = 1, n; d(i) = c_1*a(i); end do
    """

    action = "give this value its own variable"

    def check(self, assignment: ir.Assignment) -> Iterator[Obstacle]:
        symbol = scalar_set_by(assignment, may_convert=True)
        if symbol is None:
            yield Obstacle("wrong-target", assignment, "it must set a plain numeric scalar")
            return
        span = [assignment, *_readers(assignment, symbol)]
        yield from jump_obstacles(span)
        yield from directive_obstacles(span)
        effects = effects_of(span)
        if effects.labels or is_live_after(span[-1], symbol):
            yield Obstacle(
                "live-out", assignment, f"the value of '{symbol.name}' may be read later"
            )
        for access in effects.touching(symbol):
            node = access.node
            is_named = type(node) is ir.Reference and node.symbol is symbol
            if not is_named or access.inner or node.scope is not assignment.scope:
                yield Obstacle("other-value", node, f"{access} cannot be given another name")

    def rewrite(self, assignment: ir.Assignment) -> None:
        lhs = assignment.lhs
        assert isinstance(lhs, ir.Reference)
        old, readers = lhs.symbol, _readers(assignment, lhs.symbol)
        keep_originals([assignment, *readers])
        lhs.symbol = declare(assignment, old.name, lhs.datatype)
        for statement in readers:
            statement.substitute({old: lhs.symbol})


def _readers(assignment: ir.Assignment, symbol: ir.Symbol) -> list[ir.Node]:
    """The statements after an assignment, up to the next that may set the variable."""
    rest = assignment.siblings[assignment.position + 1 :]
    return list(takewhile(lambda node: not effects_of(node).write_to(symbol), rest))
