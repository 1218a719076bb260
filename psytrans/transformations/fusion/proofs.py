"""Recording that a tile loop is independent, and keeping that across edits that respect it."""

from collections.abc import Iterable

from psytrans import psyir as ir
from psytrans.analysis import effects_of
from psytrans.analysis.control import routines_reached
from psytrans.transformations.loops.uses import symbols_in


def proven_around(node: ir.Node) -> list[ir.TileLoop]:
    return [loop for loop in node.ancestors() if isinstance(loop, ir.TileLoop) and loop.is_proven]


def renew(loop: ir.TileLoop, created: list[ir.Symbol]) -> None:
    """Prove a loop again after its body was reordered, with some new work arrays."""
    allocations = [call for call in loop.walk(ir.IntrinsicCall) if call.intrinsic.is_statement]
    if symbols_in(*allocations).isdisjoint(created):
        prove(loop, created, loop.private)


def prove(loop: ir.TileLoop, private: list[ir.Symbol], named: Iterable[str] = ()) -> None:
    """Record that a loop is independent, given copies of `private` and of the arrays `named`."""
    effects = effects_of(loop)
    written = {write.variable for write in effects.writes if write.variable.holds_array}
    passed = [a.node for a in effects.accesses if a.inner and a.variable in written]
    calls = [node.ancestor(ir.Call, include_self=True) for node in passed if not _is_bounded(node)]
    callees = [routine for _, routine in routines_reached(c for c in calls if c is not None)]
    loop.prove([*named, *(symbol.name for symbol in private if symbol.is_array)], callees)


def _is_bounded(actual: ir.Node) -> bool:
    """Whether it is a section, beyond which a callee cannot reach whatever its body says."""
    return isinstance(actual, ir.Reference) and bool(actual.walk(ir.Range))
