"""The values that inlining moves between a call and its routine."""

from psytrans import psyir as ir


def replace_value(old: ir.DataNode, new: ir.DataNode) -> ir.DataNode:
    """Put an expression where a value stood, in parentheses if they could be told apart."""
    may_regroup = isinstance(old.parent, ir.Operation) and isinstance(new, ir.Operation)
    # Unlike a value, a variable can change while it is passed, and an array has its own bounds.
    is_passed = isinstance(old.parent, ir.Call | ir.Association)
    is_exposed = isinstance(new, ir.Reference) and (is_passed or new.datatype.rank != 0)
    new = ir.parenthesise(new) if may_regroup or is_exposed else new
    old.replace_with(new)
    return new


def length_of(datatype: ir.DataType) -> ir.Node | None:
    """The declared length of a character type or of its elements, if one is given."""
    element = datatype.element
    return element.length if isinstance(element, ir.ScalarType) else None
