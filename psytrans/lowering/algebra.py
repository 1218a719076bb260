"""Building and evaluating kernel IR expressions, with the arithmetic that constants use."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import reduce
from typing import Any

from psytrans.analysis import Numeric, arithmetic
from psytrans.analysis.arithmetic import LOGICAL, LONG
from psytrans.analysis.evaluation import promoted
from psytrans.lowering.code import (
    Array,
    Builtin,
    Constant,
    Convert,
    Element,
    Expr,
    Operation,
    Select,
    Statement,
)
from psytrans.psyir import Intrinsic, Operator

Operand = Expr | int


def evaluate(expr: Expr, value_of: Callable[[Expr], Any]) -> Any:
    """An expression's value, given those of its variables."""
    match expr:
        case Constant():
            return expr.value
        case Convert():
            return arithmetic.convert(evaluate(expr.operand, value_of), expr.type)
        case Select():
            is_chosen = evaluate(expr.condition, value_of)
            return evaluate(expr.chosen if is_chosen else expr.otherwise, value_of)
        case Operation() | Builtin():
            values = [evaluate(operand, value_of) for operand in expr.operands]
            if isinstance(expr, Builtin):
                return arithmetic.call(expr.intrinsic, expr.type, expr.operands[0].type, *values)
            return arithmetic.convert(arithmetic.OPERATIONS[expr.operator](*values), expr.type)
    return value_of(expr)


def constant(value: Any, numeric: Numeric = LONG) -> Constant:
    held = arithmetic.convert(value, numeric)
    return Constant(numeric, held, repr(held))


def _folded(expr: Expr, operands: Iterable[Expr]) -> Expr:
    is_computable = not isinstance(expr, Builtin) or expr.intrinsic.description.evaluate
    if is_computable and all(isinstance(operand, Constant) for operand in operands):
        with suppress(ArithmeticError):  # It may lie on a path that is never taken.
            return constant(evaluate(expr, lambda _: None), expr.type)
    return expr


def convert(operand: Operand, numeric: Numeric) -> Expr:
    if isinstance(operand, int):
        return constant(operand, numeric)
    if numeric.is_logical and operand.type.is_integer:
        operand = operation(Operator.NE, operand, 0)  # An extension of gfortran's.
    return operand if operand.type == numeric else _folded(Convert(numeric, operand), [operand])


def operation(operator: Operator, *operands: Operand) -> Expr:
    """An operator applied, with its operands converted as Fortran converts them."""
    common = promoted([operand.type for operand in operands if isinstance(operand, Expr)] or [LONG])
    converted = [convert(operand, common) for operand in operands]
    exponent = operands[-1]
    if operator is Operator.POW and isinstance(exponent, Expr) and exponent.type.is_integer:
        converted[-1] = converted[-1] if common.is_integer else exponent
    result = Operation(LOGICAL if operator.compares else common, operator, tuple(converted))
    return _folded(result, converted)


def builtin(intrinsic: Intrinsic, numeric: Numeric, *operands: Expr) -> Expr:
    return _folded(Builtin(numeric, intrinsic, operands), operands)


def select(condition: Expr, chosen: Operand, otherwise: Operand, numeric: Numeric = LONG) -> Expr:
    first, second = convert(chosen, numeric), convert(otherwise, numeric)
    if isinstance(condition, Constant):
        return first if condition.value else second
    return Select(numeric, condition, first, second)


# Index arithmetic. It is 64-bit, so that no offset or count overflows.


def is_constant(operand: Operand, value: int) -> bool:
    return operand == value or (isinstance(operand, Constant) and operand.value == value)


def _long(operator: Operator, *operands: Operand) -> Expr:
    return operation(operator, *(convert(operand, LONG) for operand in operands))


def add(*operands: Operand) -> Expr:
    terms = [convert(operand, LONG) for operand in operands if not is_constant(operand, 0)]
    return reduce(lambda a, b: _long(Operator.ADD, a, b), terms) if terms else constant(0)


def subtract(a: Operand, b: Operand) -> Expr:
    return add(a) if is_constant(b, 0) else _long(Operator.SUB, a, b)


def multiply(*operands: Operand) -> Expr:
    if any(is_constant(operand, 0) for operand in operands):
        return constant(0)
    factors = [convert(operand, LONG) for operand in operands if not is_constant(operand, 1)]
    return reduce(lambda a, b: _long(Operator.MUL, a, b), factors) if factors else constant(1)


def divide(a: Operand, b: Operand) -> Expr:
    return add(a) if is_constant(b, 1) else _long(Operator.DIV, a, b)


def remainder(a: Operand, b: Operand) -> Expr:
    return builtin(Intrinsic.MOD, LONG, add(a), add(b))


def least(a: Operand, b: Operand) -> Expr:
    return builtin(Intrinsic.MIN, LONG, add(a), add(b))


def greatest(a: Operand, b: Operand) -> Expr:
    return builtin(Intrinsic.MAX, LONG, add(a), add(b))


def below(a: Operand, b: Operand) -> Expr:
    return _long(Operator.LT, a, b)


def trip_count(start: Expr, stop: Expr, step: Operand) -> Expr:
    """How many times a DO loop runs; zero or negative if it does not."""
    if isinstance(start, Constant):
        return divide(add(stop, subtract(step, start)), step)
    return divide(add(subtract(stop, start), step), step)


def extent_of(start: Expr, stop: Expr, step: Operand = 1) -> Expr:
    """The same, but never negative."""
    return greatest(trip_count(start, stop, step), 0)


def element_of(array: Array, offset: Operand) -> Element:
    return Element(array.type, array, add(offset))


def walk(code: Any) -> Iterator[Any]:
    """Every expression and statement in some code. Called functions are not entered."""
    stack = [code]
    while stack:
        item = stack.pop()
        if isinstance(item, tuple):
            stack += reversed(item)
        elif isinstance(item, Expr | Statement) and is_dataclass(item):
            yield item
            stack += [getattr(item, field.name) for field in reversed(fields(item))]
