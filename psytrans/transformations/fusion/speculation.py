"""Which bounds may be evaluated earlier than they were, or on paths where they were not."""

from functools import partial

from psytrans import psyir as ir
from psytrans.analysis import is_live_before
from psytrans.analysis.failures import may_fail_given


def is_always_safe(bound: ir.DataNode, is_allocated: bool) -> bool:
    """Whether an integer expression can be evaluated on paths where it was not."""
    return not may_fail_given(bound, partial(_may_be_missing, is_allocated=is_allocated))


def _may_be_missing(node: ir.Reference, is_allocated: bool) -> bool:
    """Asking for an array's bounds follows no address, but reading an allocatable's value does."""
    if any(part.indices for part in node.path):
        return True
    for symbol in node.components():
        if symbol is None or symbol.has("optional", "pointer"):
            return True
        if symbol.has("allocatable") and not (is_allocated and symbol.is_array):
            return True
    return _may_be_unset(node.symbol)


def _may_be_unset(symbol: ir.Symbol) -> bool:
    """Whether a local scalar has a value only on some paths, as for an option that may be off."""
    routine = symbol.scope
    if not isinstance(routine, ir.Routine) or not (symbol.is_automatic and symbol.is_scalar):
        return False
    return routine.root.cached(("unset", symbol), lambda: is_live_before(routine.nodes[0], symbol))
