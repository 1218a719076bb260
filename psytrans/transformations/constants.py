"""Where a constant may take the place of a variable.

A compiler works out constant expressions and checks them, even on a path that is never taken. So
`if (n > 0) x = 1/n` no longer compiles once 0 stands for `n`.
"""

import math
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import Numeric, constant_size, numeric_of, user_calls, value_of
from psytrans.analysis.arithmetic import OPERATIONS, convert
from psytrans.analysis.calls import dummies_for
from psytrans.analysis.expression_effects import is_variable
from psytrans.analysis.shapes import Shapes, is_elemental
from psytrans.psyir import Intrinsic, Operator

_Given = dict[ir.Symbol, Any]
_FOLDED = (ir.Operation, ir.IntrinsicCall, ir.ArrayReference, ir.ArrayConstructor)
#: The arguments of elemental intrinsics that count bits.
_BIT_COUNTS = ("pos", "len", "shift", "size")


def may_not_compile(use: ir.DataNode, value: ir.DataNode) -> bool:
    """Whether a compiler may reject a value in place of a scalar, or where it stands already."""
    if value.datatype.category is ir.Category.CHARACTER or not _is_constant(value, {}):
        return False
    given = {use.symbol: value_of(value)} if type(use) is ir.Reference else {}
    node = use
    while not _is_out_of_range(node, value_of(node, given)):
        outer = node.parent
        if not isinstance(outer, _FOLDED) or not _is_constant(outer, given):
            return _may_not_conform(node, given)
        if not _is_exact(outer, given):
            return True
        node = outer
    return True


def _is_constant(node: ir.DataNode, given: _Given) -> bool:
    if value_of(node, given) is not None:
        return True
    variables = {used.symbol for used in node.walk(ir.Reference) if is_variable(used)}
    return variables <= given.keys() and not user_calls(node)


def _fits(value: Any, numeric: Numeric | None) -> bool:
    if numeric is None or numeric.is_logical:
        return True
    if not isinstance(value, int | float | complex) or not math.isfinite(abs(value)):
        return False
    held = convert(value, numeric)
    return held == int(value.real) if numeric.is_integer else math.isfinite(abs(held))


def _is_exact(node: ir.DataNode, given: _Given) -> bool:
    """Whether a constant expression surely has a value, and the one that the program gave it."""
    value, numeric = value_of(node, given), numeric_of(node)
    if value is None or numeric is None:
        return False
    if isinstance(node, ir.ArrayReference | ir.ArrayConstructor):
        return True
    if isinstance(value, list):
        return False
    is_whole_number = numeric.is_integer or numeric.is_logical
    if isinstance(node, ir.Operation):
        operands = [value_of(operand, given) for operand in node.operands]
        is_defined = is_whole_number or node.operator not in (Operator.DIV, Operator.POW)
        return is_defined and _fits(OPERATIONS[node.operator](*operands), numeric)
    assert isinstance(node, ir.IntrinsicCall)
    arguments = () if node.intrinsic.is_inquiry else node.arguments
    return is_whole_number and all(_fits(value_of(each, given), numeric) for each in arguments)


def _is_out_of_range(node: ir.DataNode, value: Any) -> bool:
    """Whether the place of a constant may not allow its value, which is None if not known."""
    place, is_nonzero = node.parent, bool(value) and not isinstance(value, list)
    match place:
        case ir.Loop() | ir.Range() if node.position == 2:
            return not is_nonzero
        case ir.Operation(operator=Operator.DIV) if node.position == 1:
            return not is_nonzero
        case ir.Loop():
            return not _fits(value, numeric_of(place.variable.datatype))
        case ir.Assignment():
            wanted = numeric_of(place.lhs)
            return wanted != numeric_of(node) and not _fits(value, wanted)
        case ir.IntrinsicCall():
            name = next((name for name, each in place.by_name.items() if each is node), "")
            return _is_bad_argument(place, name, value)
        case ir.Range(parent=ir.DesignatorPart()) | ir.DesignatorPart():
            return _is_checked_subscript(node)
    return False


def _is_bad_argument(call: ir.IntrinsicCall, name: str, value: Any) -> bool:
    if name == "dim":
        rank = next(iter(call.by_name.values())).datatype.rank or 0
        return value not in range(1, rank + 1 + (call.intrinsic is Intrinsic.SPREAD))
    if name == "ncopies":
        return value is None or value < 0
    if name in ("p", "s"):
        return not value
    return call.intrinsic.is_elemental and name in _BIT_COUNTS


def _is_checked_subscript(node: ir.DataNode) -> bool:
    """Compilers only warn of `a(0)`, but reject a bad substring, or too few elements passed."""
    designator, is_range = node.ancestor(ir.Reference), isinstance(node.parent, ir.Range)
    assert designator is not None
    if not is_variable(designator):
        return is_range or designator.member is not None
    if is_range and not designator.datatype.rank:
        return True
    call = designator.parent
    if type(call) is not ir.Call or (designator.datatype.rank and not is_range):
        return False
    return any(dummy.is_array and constant_size(dummy) for dummy in dummies_for(designator, call))


def _may_not_conform(node: ir.DataNode, given: _Given) -> bool:
    """Whether a constant that gives an array an extent may set it at odds with another."""
    is_listed = isinstance(node, ir.ArrayConstructor)
    if not is_listed and not isinstance(node.parent, ir.Range | ir.IntrinsicCall):
        return False
    for outer in node.ancestors():
        if isinstance(outer, ir.Assignment | ir.Where) or (
            isinstance(outer, ir.DataNode) and is_elemental(outer)
        ):
            if extents_differ(outer, given):
                return True
        elif isinstance(outer, ir.IntrinsicCall) and _is_under_test(outer, given):
            if sum(bool(argument.datatype.rank) for argument in outer.arguments) > 1:
                return True
    return False


def extents_differ(node: ir.Assignment | ir.Where | ir.DataNode, given: _Given) -> bool:
    """Whether two arrays that must conform have constant extents, and different ones."""
    if isinstance(node, ir.Where):
        operands = [node.condition, *(each.lhs for each in node.walk(ir.Assignment))]
    else:
        operands = [node.lhs, node.rhs] if isinstance(node, ir.Assignment) else [node]
    shapes = [extents for operand in operands for extents in Shapes().spellings(operand) if extents]
    for extents in zip(*shapes, strict=False):
        values = [value_of(extent.expression(), given) for extent in extents]
        if len({max(value, 0) for value in values if value is not None}) > 1:
            return True
    return False


def _is_under_test(node: ir.Node, given: _Given) -> bool:
    """There, the arrays that an intrinsic takes need not suit each other for every value."""
    choices = (outer for outer in node.ancestors() if isinstance(outer, ir.Choice | ir.SelectCase))
    return any(
        used.symbol in given for each in choices for used in each.nodes[0].walk(ir.Reference)
    )
