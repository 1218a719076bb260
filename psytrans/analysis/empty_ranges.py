"""Ranges that a program marks as empty with huge bounds, as in `lo = huge(1); hi = -huge(1)`.

A DO loop makes no trip through one, but the difference of its bounds overflows. Any variable may
hold such a mark. Constants, and the bounds of arrays, are taken to be ordinary.
"""

from psytrans import psyir as ir
from psytrans.analysis.datatypes import integer_value
from psytrans.analysis.linear import Atom, Form, extreme

#: How far from zero an ordinary bound, or the arithmetic that is done on one, is taken to reach.
REACH = 1 << 20
_INQUIRIES = (ir.Intrinsic.SIZE, ir.Intrinsic.LBOUND, ir.Intrinsic.UBOUND)


def may_be_mark(atom: Atom) -> bool:
    node = atom.node
    if node is None:
        return any(may_be_mark(inner) for operand in atom.operands for inner in operand.terms)
    is_inquiry = isinstance(node, ir.IntrinsicCall) and node.intrinsic in _INQUIRIES
    return not is_inquiry and integer_value(node) is None


def count_may_overflow(low: Form, high: Form, kind: int = 4, room: int = 0) -> bool:
    """Whether `high - low + 1`, less some room, may be too negative for an integer of a kind."""
    if (high - low).value is not None:
        return False
    huge = (1 << 8 * kind - 1) - 1
    return _least(high, huge) - _greatest(low, huge) + 1 - room < -huge - 1


def count_may_exceed(low: Form, high: Form, step: int, kind: int) -> bool:
    """Whether a range that starts below zero may span more than an integer of a kind can hold."""
    huge = (1 << 8 * kind - 1) - 1
    least = _least(low, huge)
    span = _greatest(high, huge) - least if (gap := (high - low).value) is None else gap
    return least < 0 and span + step > huge


def safe_upper(lower: Form, upper: Form) -> Form:
    """An upper bound for the same range, in which no extent such as `hi - lo + 1` overflows."""
    if lower.value is None:
        return upper
    floor, marks = lower.value - 1, {a: n for a, n in upper.terms.items() if may_be_mark(a)}
    if len(upper.terms) == 1 and 1 in marks.values():
        ((atom, _),), rest = marks.items(), floor - upper.constant
        if atom.kind in ("max", "min"):
            operands = (safe_upper(Form(rest + 1), operand) for operand in atom.operands)
            return extreme(atom.kind, operands) + upper.constant
        if atom.kind == "quotient":
            dividend, divisor = atom.operands[0], atom.operands[1].constant
            return safe_upper(Form(rest * divisor + 1), dividend).divided(divisor) + upper.constant
    taken = Form(0, {atom: -count for atom, count in marks.items() if count < 0})
    if not 0 < len(taken.terms) < len(marks):
        return upper
    limited = extreme("max", [upper + taken - upper.constant, taken + floor - upper.constant])
    return limited - taken + upper.constant


def _least(form: Form, huge: int) -> int:
    terms = (count * _limit(atom, -count, huge) for atom, count in form.terms.items())
    return max(form.constant + sum(terms), -huge - 1)


def _greatest(form: Form, huge: int) -> int:
    terms = (count * _limit(atom, count, huge) for atom, count in form.terms.items())
    return min(form.constant + sum(terms), huge)


def _limit(atom: Atom, side: int, huge: int) -> int:
    """The greatest value of an atom, for a positive side, or else the least."""
    if atom.kind in ("max", "min"):
        limits = ((_greatest if side > 0 else _least)(form, huge) for form in atom.operands)
        return max(limits) if atom.kind == "max" else min(limits)
    if atom.node is not None and (value := integer_value(atom.node)) is not None:
        return value
    if may_be_mark(atom):
        return huge if side > 0 else -huge - 1
    return REACH if side > 0 else -REACH
