"""Reductions. Work-items make partial results, which a second kernel combines in a fixed order."""

from math import inf

from psytrans.analysis import Numeric
from psytrans.analysis.arithmetic import LONG
from psytrans.analysis.reductions import Combiner
from psytrans.lowering import code
from psytrans.lowering.algebra import (
    add,
    below,
    builtin,
    constant,
    divide,
    element_of,
    multiply,
    operation,
)
from psytrans.lowering.code import Array, Body, Expr, Query, Set
from psytrans.lowering.device_scope import DeviceScope
from psytrans.psyir import Intrinsic, Operator


def identity(combiner: Combiner, numeric: Numeric) -> Expr:
    """The value that leaves any other unchanged."""
    largest = 2 ** (8 * numeric.kind - 1) - 1 if numeric.is_integer else inf
    values = {
        Operator.ADD: complex(-0.0, -0.0),
        Operator.MUL: 1,
        Operator.AND: True,
        Operator.EQV: True,
        Intrinsic.IAND: -1,
        Intrinsic.MIN: largest,
        Intrinsic.MAX: -largest - 1,
    }
    return constant(values.get(combiner, 0), numeric)


def combine(combiner: Combiner, a: Expr, b: Expr) -> Expr:
    if isinstance(combiner, Operator):
        return operation(combiner, a, b)
    return builtin(combiner, a.type, a, b)


def store_partial(
    scope: DeviceScope, combiner: Combiner, value: Expr, partials: Array, group_size: int
) -> Body:
    """Combine a work-group's values in a tree, and store the one result."""
    result = element_of(partials, Query(LONG, "group_id"))
    if group_size == 1:
        return (Set(result, value),)
    shared = Array(value.type, scope.names.user("shared"), "local", group_size)
    scope.variables.append(shared)
    lane, half = Query(LONG, "local_id"), scope.temporary("half", LONG)
    own, other = element_of(shared, lane), element_of(shared, add(lane, half))
    has_partner = operation(Operator.AND, below(lane, half), below(add(lane, half), group_size))
    level = (
        code.Barrier(),
        code.If(has_partner, (Set(own, combine(combiner, own, other)),)),
        Set(half, divide(half, 2)),
    )
    return (
        Set(own, value),
        Set(half, constant(1 << (group_size - 1).bit_length() - 1)),
        code.While(below(0, half), level),
        code.If(below(lane, 1), (Set(result, own),)),
    )


def gather(
    scope: DeviceScope,
    combiner: Combiner,
    total: Expr,
    partials: Array,
    first: Expr | int,
    stride: Expr | int,
    count: Expr,
) -> code.For:
    """Combine evenly spaced partial results into `total`."""
    part = scope.temporary("part", LONG)
    step = Set(
        total, combine(combiner, total, element_of(partials, add(first, multiply(part, stride))))
    )
    return code.For(part, constant(0), constant(1), count, (step,))
