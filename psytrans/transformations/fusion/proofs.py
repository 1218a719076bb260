"""Recording that a tile loop is independent, and keeping that across edits that respect it."""

from collections.abc import Iterable

from psytrans import psyir as ir
from psytrans.analysis import effects_of, resolve_call, user_calls
from psytrans.transformations.fusion.pieces import is_array


def prove(loop: ir.TileLoop, private: Iterable[ir.Symbol]) -> None:
    _prove(loop, [symbol.name for symbol in private if symbol.is_array])


def proven_around(node: ir.Node) -> list[ir.TileLoop]:
    return [loop for loop in node.ancestors() if isinstance(loop, ir.TileLoop) and loop.is_proven]


def renew(loop: ir.TileLoop, created: list[ir.Symbol]) -> None:
    """Prove a loop again after its body was reordered, with some new work arrays."""
    allocations = [call for call in loop.walk(ir.IntrinsicCall) if call.intrinsic.is_statement]
    allocated = {node.symbol for call in allocations for node in call.walk(ir.Reference)}
    if allocated.isdisjoint(created):
        _prove(loop, [*loop.private, *(symbol.name for symbol in created if symbol.is_array)])


def _prove(loop: ir.TileLoop, private: list[str]) -> None:
    effects = effects_of(loop)
    written = {write.variable for write in effects.writes if is_array(write.variable)}
    waiting: list[ir.Call] = []
    for access in effects.accesses:
        if access.inner and access.variable in written and not _is_bounded(access.node):
            call = access.node.ancestor(ir.Call, include_self=True)
            waiting += [call] if call else []
    callees: dict[ir.Routine, None] = {}
    while waiting:
        for routine in resolve_call(waiting.pop()) or ():
            if routine not in callees:
                callees[routine] = None
                waiting += user_calls(routine)
    loop.prove(private, callees)


def _is_bounded(actual: ir.Node) -> bool:
    """Whether it is a section, beyond which a callee cannot reach whatever its body says."""
    return isinstance(actual, ir.Reference) and bool(actual.walk(ir.Range))
