"""Settling PRESENT, once it is known which arguments a call gives."""

from typing import cast

from psytrans import psyir as ir
from psytrans.analysis import refuse, resolve_call
from psytrans.psyir import Operator
from psytrans.transformations.calls.values import replace_value

#: The arguments of intrinsics that may be left out, other than a first one.
_OPTIONAL = frozenset(
    {"dim", "mask", "back", "boundary", "pad", "order", "vector", "y", "size", "target", "status"}
)


def presence_test(use: ir.Node) -> ir.IntrinsicCall | None:
    """The `present(use)` around a reference, if there is one."""
    call = use.parent
    is_test = isinstance(call, ir.IntrinsicCall) and call.intrinsic is ir.Intrinsic.PRESENT
    return cast(ir.IntrinsicCall, call) if is_test else None


def settle(condition: ir.DataNode, value: bool) -> None:
    """Replace a condition by its value, and simplify what depends on that."""
    parent = condition.parent
    operator = parent.operator if isinstance(parent, ir.Operation) else None
    if isinstance(parent, ir.Operation) and operator in (Operator.NOT, Operator.PARENTHESES):
        settle(parent, value != (operator is Operator.NOT))
    elif isinstance(parent, ir.Operation) and operator in (Operator.AND, Operator.OR):
        other = parent.operands[1 - condition.position]
        has_call = any(not call.is_pure for call in other.walk(ir.Call))
        if other.datatype.rank != 0 or has_call:
            _set(condition, value)
        elif value == (operator is Operator.OR):
            settle(parent, value)
        elif isinstance(other, ir.Reference):
            replace_value(parent, other.detach())
        else:
            parent.replace_with(other.detach())
    elif isinstance(parent, ir.IfBlock) and _is_plain(parent):
        taken = parent.if_body if value else parent.else_body
        parent.replace_with_all(taken.pop_all_children() if taken else [])
    else:
        _set(condition, value)


def _set(condition: ir.DataNode, value: bool) -> None:
    condition.replace_with(ir.Literal(str(value).lower(), ir.BOOLEAN_TYPE))


def _is_plain(choice: ir.IfBlock) -> bool:
    """Whether nothing refers to the construct, or to a label in it."""
    is_labelled = any(statement.label for statement in choice.walk(ir.Statement))
    return not (is_labelled or choice.end_label or choice.construct_name or choice.directives)


def leave_out(use: ir.Reference) -> bool:
    """Remove an absent argument from a call that passes it on. False if it is used otherwise."""
    call = use.parent
    if not isinstance(call, ir.Call) or call.routine is use or type(use) is not ir.Reference:
        return False
    later = [argument for argument in call.arguments[use.position :] if not argument.keyword]
    if isinstance(call, ir.IntrinsicCall):
        names = {argument: name for name, argument in call.by_name.items()}
        required = 2 if call.intrinsic in (ir.Intrinsic.MAX, ir.Intrinsic.MIN) else 1
        is_optional = names[use] in _OPTIONAL or (required == 2 and use.position > required)
        is_optional &= use.position > required and call.intrinsic is not ir.Intrinsic.MERGE
        later = later if required == 1 else []
    else:
        routines = resolve_call(call, bodies=False) or []
        if len(routines) != 1:
            reason = f"the absent '{use.name}' is passed to a routine whose interface is not known"
            refuse("absent-argument", use, reason, proven=False)
        dummies = routines[0].symbol_table.argument_list
        names = {
            argument: argument.keyword or dummy.name
            for argument, dummy in zip(call.arguments, dummies, strict=False)
        }
        is_optional = routines[0].symbol_table.lookup(names[use]).has("optional")
    if is_optional:
        for argument in later:
            argument.named(names[argument])
        use.detach()
    return is_optional
