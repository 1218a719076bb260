"""Loops that combine values into a variable with one associative operation."""

from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis.accesses import Mode
from psytrans.analysis.aliases import Variable
from psytrans.analysis.datatypes import plain_type_of
from psytrans.analysis.effects import effects_of
from psytrans.psyir import Intrinsic, Operator

Combiner = Operator | Intrinsic
_OPERATORS = (Operator.ADD, Operator.MUL, Operator.AND, Operator.OR, Operator.EQV, Operator.NEQV)
_INTRINSICS = (Intrinsic.MAX, Intrinsic.MIN, Intrinsic.IAND, Intrinsic.IOR, Intrinsic.IEOR)
COMBINERS: tuple[Combiner, ...] = (*_OPERATORS, *_INTRINSICS)
_RISES = {Operator.GT: True, Operator.GE: True, Operator.LT: False, Operator.LE: False}


@dataclass(frozen=True, eq=False)
class Reduction:
    """A scalar or array whose every use in a loop only combines another value into it."""

    symbol: ir.Symbol
    #: A subtraction counts as ADD.
    operator: Combiner
    statements: tuple[ir.Assignment, ...]


def reduction_of(loop: ir.Loop, symbol: ir.Symbol) -> Reduction | None:
    """The reduction that a loop makes into a variable, if that is all it does with it."""
    # A private copy has the bounds of the original, so inquiries do no harm.
    touching = effects_of(loop.loop_body).touching(symbol)
    accesses = [access for access in touching if access.mode is not Mode.INQUIRE]
    statements = [access.node.parent for access in accesses if access.writes]
    operators, explained = set(), set[ir.Node]()
    for statement in statements:
        if not isinstance(statement, ir.Assignment) or statement.is_pointer:
            return None
        lhs = statement.lhs
        if not isinstance(lhs, ir.Reference) or Variable.of(lhs) != Variable.of(symbol):
            return None
        update = _update(statement) or _conditional_extreme(statement) or _flag(statement)
        if update is None or statement.ancestor((ir.Where, ir.Forall), limit=loop):
            return None
        operators.add(update[0])
        explained |= {lhs, update[1]}
    if len(operators) != 1 or any(access.node not in explained for access in accesses):
        return None
    return Reduction(
        symbol, operators.pop(), tuple(s for s in statements if isinstance(s, ir.Assignment))
    )


def _update(statement: ir.Assignment) -> tuple[Combiner, ir.Node] | None:
    """The operation of `s = s + x` and its like, and the `s` on the right."""
    lhs, numeric = statement.lhs, plain_type_of(statement.lhs)
    # `k = k + 0.5` truncates at every step, so it is not a sum.
    computed = plain_type_of(statement.rhs)
    if numeric is None or computed is None or computed.category is not numeric.category:
        return None
    old = next((node for node in statement.rhs.walk(type(lhs)) if node == lhs), None)
    if old is None or old is statement.rhs or effects_of(lhs).writes:
        return None
    steps: set[Combiner | None] = set()
    for node in old.ancestors(include_self=True):
        parent = node.parent
        if parent is statement:
            break
        if isinstance(parent, ir.IntrinsicCall):
            steps.add(parent.intrinsic)
        elif not isinstance(parent, ir.Operation):
            return None
        elif parent.operator is Operator.SUB:
            steps.add(Operator.ADD if node.position == 0 else None)
        elif parent.operator is not Operator.PARENTHESES:
            steps.add(parent.operator)
    operator = steps.pop() if len(steps) == 1 else None
    return (operator, old) if operator and operator in COMBINERS else None


def _conditional_extreme(statement: ir.Assignment) -> tuple[Combiner, ir.Node] | None:
    """The operation of `if (x > s) s = x` and its like, and the `s` in the condition."""
    block = statement.parent.parent if statement.parent else None
    if not isinstance(block, ir.IfBlock) or block.else_body or len(block.if_body.nodes) != 1:
        return None
    test = block.condition
    if (
        not isinstance(test, ir.BinaryOperation)
        or test.operator not in _RISES
        or effects_of(test).writes
    ):
        return None
    numeric = plain_type_of(statement.lhs)
    if numeric is None or numeric != plain_type_of(statement.rhs):
        return None
    for new, old, flipped in ((test.left, test.right, False), (test.right, test.left, True)):
        if new == statement.rhs and old == statement.lhs:
            return Intrinsic.MAX if _RISES[test.operator] != flipped else Intrinsic.MIN, old
    return None


def _flag(statement: ir.Assignment) -> tuple[Combiner, ir.Node] | None:
    """`found = .true.` is `found = found .or. .true.`."""
    lhs, value = statement.lhs, statement.rhs
    if not isinstance(lhs, ir.Reference) or not lhs.symbol.is_scalar:
        return None
    if not isinstance(value, ir.Literal) or plain_type_of(lhs) is None:
        return None
    if {lhs.datatype.category, value.category} != {ir.Category.BOOLEAN}:
        return None
    return Operator.OR if value.value == "true" else Operator.AND, lhs
