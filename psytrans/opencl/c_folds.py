"""Reductions that LLVM vectorises only as unconditional ones on integers, spelt as those.

for (...)                     best = rank(-INFINITY); first = s;
  if (x > s) s = x;     ->    for (...) { s = -INFINITY; if (x > s) s = x;
                                          best = max(best, rank(s)); }
                              s = max(first, unrank(best));
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from psytrans.analysis.reductions import Combiner
from psytrans.lowering import code
from psytrans.lowering.algebra import walk
from psytrans.opencl.c_helpers import Helpers, c_type
from psytrans.psyir import Intrinsic, Operator

_COMBINERS = (Intrinsic.MAX, Intrinsic.MIN, Operator.AND, Operator.OR)
_RISES = {Operator.GT: True, Operator.GE: True, Operator.LT: False, Operator.LE: False}


class Fold(NamedTuple):
    """The C that goes around a loop, and around its body."""

    before: str
    trip_start: str
    trip_end: str
    after: str


def folded_variables(body: code.Body) -> dict[code.Scalar, Combiner]:
    """The variables that a loop's body does nothing with but combine values into."""
    parts = list(walk(body))
    mentions = Counter(part for part in parts if isinstance(part, code.Scalar))
    updates = defaultdict(list)
    for part in parts:
        if update := _update(part):
            updates[update[0]].append(update[1])
    return {
        variable: combiners[0]
        for variable, combiners in updates.items()
        if len(set(combiners)) == 1
        and mentions[variable] == 2 * len(combiners)
        and not variable.is_reference
    }


def _update(statement: object) -> tuple[code.Scalar, Combiner] | None:
    match statement:
        case code.Set(code.Scalar() as variable, value):
            for combiner in _COMBINERS:
                if value != variable and _combines(value, combiner, variable):
                    return variable, combiner
        case code.If(
            code.Operation(_, operator, operands),
            (code.Set(code.Scalar() as variable, value),),
            (),
        ) if operator in _RISES and operands in ((value, variable), (variable, value)):
            rises = _RISES[operator] == (operands[0] == value)
            return variable, Intrinsic.MAX if rises else Intrinsic.MIN
    return None


def _combines(value: code.Expr, combiner: Combiner, variable: code.Scalar) -> bool:
    match value:
        case code.Builtin(_, own, operands) | code.Operation(_, own, operands) if own is combiner:
            return any(_combines(operand, combiner, variable) for operand in operands)
    return value == variable


def fold(variable: code.Scalar, combiner: Combiner, neutral: str, helpers: Helpers) -> Fold:
    """`neutral` is the combiner's identity. Of reals, a NaN that a trip yields is the result."""
    name, numeric = variable.name, variable.type
    # Lowering makes no name with a capital.
    first, best, found = (f"{name}{word}" for word in ("First", "Best", "Found"))
    own_type, beats = c_type(numeric), "<" if combiner is Intrinsic.MIN else ">"
    if isinstance(combiner, Operator):
        sign = "&" if combiner is Operator.AND else "|"
        return Fold(
            f"int {best} = {name} != 0;",
            f"{name} = {neutral};",
            f"{best} {sign}= {name} != 0;",
            f"{name} = {best};",
        )
    if numeric.is_integer:
        return Fold(
            f"{own_type} {best} = {name};",
            f"{name} = {neutral};",
            f"{best} = {name} {beats} {best} ? {name} : {best};",
            f"{name} = {best};",
        )
    sign, integer = "-" * (combiner is Intrinsic.MIN), "int" if numeric.kind == 4 else "long"
    rank = helpers.own_maths(f"rank({sign}{name})", numeric)
    least = helpers.own_maths("rank(-INFINITY)", numeric)
    value = helpers.own_maths(f"{sign}unrank({best})", numeric)
    return Fold(
        f"{own_type} {first} = {name}; {integer} {best} = {least};",
        f"{name} = {neutral};",
        f"{integer} {found} = {rank}; {best} = {found} > {best} ? {found} : {best};",
        f"{name} = {value}; {name} = {name} {beats} {first} || isnan({name}) ? {name} : {first};",
    )
