"""Whether an expression could trap, if it is evaluated where the program did not evaluate it."""

from collections.abc import Callable, Iterable

from psytrans import psyir as ir
from psytrans.analysis.datatypes import integer_value, value_of
from psytrans.analysis.expression_effects import is_variable
from psytrans.psyir import Category, Intrinsic, Operator

_PROBES = (Intrinsic.PRESENT, Intrinsic.ALLOCATED, Intrinsic.ASSOCIATED)
_DEFINED_FOR_ALL_REALS = (Intrinsic.MAX, Intrinsic.MIN, Intrinsic.ABS, Intrinsic.REAL)


def may_fail(node: ir.Node, evaluated: Iterable[ir.Node] = ()) -> bool:
    """The expressions in `evaluated` are known to have been evaluated at the new place."""
    parts = (part for other in evaluated for part in other.walk(ir.Reference))
    known = [part for part in parts if not _is_probed(part)]
    return may_fail_given(node, lambda use: _may_be_missing(use) and use not in known)


def may_fail_given(node: ir.Node, is_risky: Callable[[ir.Reference], bool]) -> bool:
    """For a caller that knows more about which references can be followed."""
    if isinstance(node, ir.Literal) or value_of(node) is not None:
        return False
    if isinstance(node, ir.Reference):
        return is_risky(node)
    if isinstance(node, ir.IntrinsicCall):
        return not _is_defined(node) or any(may_fail_given(n, is_risky) for n in node.arguments)
    if not isinstance(node, ir.Operation) or _may_divide_by_zero(node):
        return True
    return any(may_fail_given(operand, is_risky) for operand in node.nodes)


def _is_defined(call: ir.IntrinsicCall) -> bool:
    """Whether an intrinsic has a result for any arguments."""
    if call.intrinsic in (Intrinsic.MOD, Intrinsic.MODULO):
        return bool(value_of(call.by_name["p"]))
    is_exact = call.datatype.category in (Category.INTEGER, Category.BOOLEAN)
    return is_exact or call.intrinsic.is_inquiry or call.intrinsic in _DEFINED_FOR_ALL_REALS


def _may_divide_by_zero(operation: ir.Operation) -> bool:
    first, last = operation.nodes[0], operation.nodes[-1]
    if operation.operator is Operator.POW:
        return (integer_value(last) or 0) <= 0 and (integer_value(first) or 0) <= 0
    return operation.operator is Operator.DIV and not value_of(last)


def _may_be_missing(use: ir.Reference) -> bool:
    if not is_variable(use) and not use.indices:
        return False
    return any(part.indices for part in use.path) or any(
        part is None or not part.is_known or part.has("optional", "pointer", "allocatable")
        for part in use.components()
    )


def _is_probed(node: ir.Node) -> bool:
    return isinstance(node.parent, ir.IntrinsicCall) and node.parent.intrinsic in _PROBES
