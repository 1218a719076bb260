"""Fortran's arithmetic on Python numbers. Constants and the Python host both compute with it."""

import math
import operator
from collections.abc import Callable
from ctypes import c_float
from typing import Any, NamedTuple

from psytrans.psyir import Category, Intrinsic, Operator
from psytrans.psyir.intrinsics import truncating_divide


class Numeric(NamedTuple):
    """An intrinsic type whose kind is known. Kinds count bytes, as in gfortran, flang and ifx."""

    category: Category
    kind: int

    def __str__(self) -> str:
        return f"{self.category.value}({self.kind})"

    @property
    def size(self) -> int:
        """In bytes."""
        return self.kind * (2 if self.is_complex else 1)

    @property
    def is_complex(self) -> bool:
        return self.category is Category.COMPLEX

    @property
    def is_integer(self) -> bool:
        return self.category is Category.INTEGER

    @property
    def is_real(self) -> bool:
        return self.category is Category.REAL

    @property
    def is_logical(self) -> bool:
        return self.category is Category.BOOLEAN


INTEGER, LONG = Numeric(Category.INTEGER, 4), Numeric(Category.INTEGER, 8)
REAL, DOUBLE = Numeric(Category.REAL, 4), Numeric(Category.REAL, 8)
LOGICAL = Numeric(Category.BOOLEAN, 4)

#: For each real kind: its binary digits, decimal precision and range, and greatest exponent.
_REAL_MODELS = {4: (24, 6, 37, 128), 8: (53, 15, 307, 1024), 10: (64, 18, 4931, 16384)}
_REAL_MODELS[16] = 113, 33, 4931, 16384
_INTEGER_RANGES = {1: 2, 2: 4, 4: 9, 8: 18, 16: 38}


def convert(value: Any, to: Numeric) -> Any:
    """A value as a variable of a type holds it."""
    if to.is_real:
        return c_float(value.real).value if to.kind == 4 else float(value.real)
    if to.is_integer:
        half = 1 << 8 * to.kind - 1
        return (int(value.real) + half) % (2 * half) - half
    if to.category is Category.COMPLEX:
        part = Numeric(Category.REAL, to.kind)
        return complex(convert(value.real, part), convert(value.imag, part))
    return bool(value) if to.is_logical else value


def divide(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return truncating_divide(a, b)
    return a / b if b else a * math.copysign(math.inf, b.real)


def power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        if exponent >= 0:
            return base**exponent if abs(base) < 2 or exponent < 128 else 0
        return truncating_divide(1, base) ** (exponent % 2 + 2)
    try:
        return base**exponent if isinstance(base + exponent, complex) else math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent != int(exponent):
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


OPERATIONS: dict[Operator, Callable[..., Any]] = {
    Operator.PARENTHESES: lambda value: value,
    Operator.PLUS: operator.pos,
    Operator.MINUS: operator.neg,
    Operator.NOT: operator.not_,
    Operator.POW: power,
    Operator.MUL: operator.mul,
    Operator.DIV: divide,
    Operator.ADD: operator.add,
    Operator.SUB: operator.sub,
    Operator.EQ: operator.eq,
    Operator.NE: operator.ne,
    Operator.LT: operator.lt,
    Operator.LE: operator.le,
    Operator.GT: operator.gt,
    Operator.GE: operator.ge,
    Operator.AND: operator.and_,
    Operator.OR: operator.or_,
    Operator.EQV: operator.eq,
    Operator.NEQV: operator.ne,
}


def call(intrinsic: Intrinsic, result: Numeric, first: Numeric, *arguments: Any) -> Any:
    """An elemental intrinsic's value. Outside its domain it gives what IEEE arithmetic does."""
    description = intrinsic.description
    assert description.evaluate is not None
    needs_width = any(word in (description.integer_c or "") for word in ("(U)", "BITS"))
    try:
        value = description.evaluate(*arguments, *[8 * first.kind] * needs_width)
    except (OverflowError, ValueError, ZeroDivisionError):
        if not result.is_real:
            raise ArithmeticError(f"{intrinsic.name}{arguments} has no value") from None
        value = _beyond_domain(intrinsic, arguments[0])
    return convert(value, result)


def _beyond_domain(intrinsic: Intrinsic, x: float) -> float:
    if intrinsic in (Intrinsic.LOG, Intrinsic.LOG10) and x == 0:
        return -math.inf
    if intrinsic in (Intrinsic.EXP, Intrinsic.COSH, Intrinsic.LOG_GAMMA, Intrinsic.HYPOT):
        return math.inf
    has_pole = (intrinsic is Intrinsic.ATANH and abs(x) == 1) or (
        intrinsic is Intrinsic.GAMMA and x >= 0
    )
    overflows = intrinsic in (Intrinsic.SINH, Intrinsic.SCALE)
    return math.copysign(math.inf, x) if has_pole or overflows else math.nan


def model_number(inquiry: Intrinsic, of: Numeric) -> Any:
    """What HUGE, EPSILON and their like say of a type; None if they say nothing Python can hold."""
    facts: dict[str, Any] = {"KIND": of.kind}
    if of.is_integer and of.kind in _INTEGER_RANGES:
        bits = 8 * of.kind
        facts |= {"BIT_SIZE": bits, "DIGITS": bits - 1, "HUGE": 2 ** (bits - 1) - 1, "RADIX": 2}
        facts["RANGE"] = _INTEGER_RANGES[of.kind]
    elif of.category in (Category.REAL, Category.COMPLEX) and of.kind in _REAL_MODELS:
        digits, precision, decimal_range, top = _REAL_MODELS[of.kind]
        facts |= {"DIGITS": digits, "PRECISION": precision, "RANGE": decimal_range, "RADIX": 2}
        facts |= {"MAXEXPONENT": top, "MINEXPONENT": 3 - top}
        if of.kind <= 8:
            facts |= {"EPSILON": 2.0 ** (1 - digits), "TINY": 2.0 ** (2 - top)}
            facts["HUGE"] = math.ldexp(1 - 2.0**-digits, top)
    return facts.get(inquiry.name)


def selected_int_kind(r: int) -> int:
    return next((kind for kind, reach in _INTEGER_RANGES.items() if reach >= r), -1)


def selected_real_kind(p: int = 0, r: int = 0, radix: int = 2) -> int:
    fits = (kind for kind, model in _REAL_MODELS.items() if model[1] >= p and model[2] >= r)
    return next(fits, -1) if radix == 2 else -5


def trip_count(start: int, stop: int, step: int) -> int:
    """How many times a DO loop runs."""
    return max(0, truncating_divide(stop - start + step, step))
