"""The uses of a variable in some statements, and what may be put in their place."""

from collections.abc import Container, Iterator, Sequence

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, effects_of, simplified, value_of
from psytrans.analysis.calls import dummies_for
from psytrans.analysis.expression_effects import is_variable
from psytrans.psyir import Operator
from psytrans.transformations.constants import may_not_compile

_BINDERS: tuple[type[ir.ImpliedDo | ir.IndexRange | ir.Loop], ...] = (
    ir.ImpliedDo,
    ir.IndexRange,
    ir.Loop,
)
_INDEX_ARITHMETIC = (Operator.ADD, Operator.SUB, Operator.MUL, Operator.MINUS, Operator.PARENTHESES)


def uses_of(nodes: Sequence[ir.Node], symbol: ir.Symbol) -> list[ir.Reference]:
    """The references to a variable in some statements."""
    found = (use for node in nodes for use in node.walk(ir.Reference, declarations=True))
    return [use for use in found if use.symbol is symbol]


def symbols_in(*nodes: ir.Node) -> set[ir.Symbol]:
    return {use.symbol for node in nodes for use in node.walk(ir.Reference)}


def hiding_obstacles(nodes: Sequence[ir.Node], symbols: Container[ir.Symbol]) -> Iterator[Obstacle]:
    """Where in some statements a variable's name would mean a counter instead.

    The index of an implied DO, FORALL or DO CONCURRENT shares the symbol of the variable that it
    hides, and is not among the effects.
    """
    for binder in (binder for node in nodes for binder in node.walk(_BINDERS)):
        if (symbol := binder.variable) in symbols:
            reason = f"'{symbol.name}' is the name of another counter here"
            yield Obstacle("counter-conflict", binder, reason, symbol=symbol)


def renaming_obstacles(nodes: Sequence[ir.Node], symbol: ir.Symbol) -> Iterator[Obstacle]:
    """Why changing the references to a variable would not change all that uses it."""
    named = set(uses_of(nodes, symbol))
    for access in effects_of(nodes).touching(symbol):
        if access.node not in named:
            reason = f"{access} may reach '{symbol.name}' without naming it here"
            yield Obstacle("shared-counter", access.node, reason, proven=False, symbol=symbol)
    yield from hiding_obstacles(nodes, {symbol})


def can_be_expression(use: ir.Reference, value: ir.DataNode) -> bool:
    """Whether an equal expression may stand where a scalar is read."""
    parent = use.parent
    if isinstance(parent, ir.CodeBlock) or type(use) is not ir.Reference:
        return False
    if value_of(value) is not None:
        # Only in a subscript does a constant tell the analyses more than the variable did.
        return _subscript_around(use) is not None and not may_not_compile(use, value)
    if isinstance(parent, ir.IntrinsicCall):
        return parent.intrinsic.is_pure
    if isinstance(parent, ir.Call):
        wanted = dummies_for(use, parent)
        return all(dummy.intent in (ir.Intent.READ, ir.Intent.UNKNOWN) for dummy in wanted)
    return not (isinstance(parent, ir.Assignment) and parent.is_pointer)


def _subscript_around(node: ir.DataNode) -> ir.DataNode | None:
    """The subscript of a variable that an expression is a term or factor of."""
    parent = node.parent
    if isinstance(parent, ir.Operation) and parent.operator in _INDEX_ARITHMETIC:
        return _subscript_around(parent)
    is_subscript = isinstance(parent, ir.ArrayReference) and parent.symbol.is_array
    return node if is_subscript and parent and is_variable(parent) else None


def substitute(uses: Sequence[ir.Reference], value: ir.DataNode) -> list[ir.Reference]:
    """Put a value in place of references where it may stand, and return the other references."""
    chosen = {use for use in uses if can_be_expression(use, value)}
    copies = {use: value.copy() for use in uses if use in chosen}
    for use, copy in copies.items():
        use.replace_with(copy)
    subscripts = dict.fromkeys(filter(None, map(_subscript_around, copies.values())))
    for subscript in subscripts:
        if subscript.datatype == ir.INTEGER_TYPE and not effects_of(subscript).writes:
            if not any(outer in subscripts for outer in subscript.ancestors()):
                subscript.replace_with(simplified(subscript))
    return [use for use in uses if use not in chosen]


def takes_scalar(use: ir.Reference) -> bool:
    """An element that is passed for an array gives the callee those that follow it."""
    call = use.parent
    if isinstance(call, ir.IntrinsicCall) or not isinstance(call, ir.Call):
        return not isinstance(call, ir.CodeBlock)
    dummies = dummies_for(use, call)
    return bool(dummies) and all(dummy.is_scalar for dummy in dummies)
