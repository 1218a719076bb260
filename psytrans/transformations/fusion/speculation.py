"""Which bounds may be evaluated earlier than they were, or on paths where they were not."""

from psytrans import psyir as ir
from psytrans.analysis import integer_value, is_live_before


def is_always_safe(bound: ir.DataNode, is_allocated: bool) -> bool:
    """Whether an integer expression can be evaluated on paths where it was not."""
    return not any(_may_fail(node, is_allocated) for node in bound.walk(ir.DataNode))


def _may_fail(node: ir.DataNode, is_allocated: bool) -> bool:
    if isinstance(node, ir.Reference):
        return isinstance(node.symbol, ir.Symbol) and _may_be_missing(node, is_allocated)
    if isinstance(node, ir.IntrinsicCall):
        is_remainder = node.intrinsic in (ir.Intrinsic.MOD, ir.Intrinsic.MODULO)
        return is_remainder and not integer_value(node.by_name["p"])
    if isinstance(node, ir.Operation) and node.operator in (ir.Operator.DIV, ir.Operator.POW):
        return not integer_value(node.operands[-1])
    return isinstance(node, ir.Call | ir.CodeBlock)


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
