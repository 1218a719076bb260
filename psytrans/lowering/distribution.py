"""How the points of a nest are shared out among work-items, on each kind of device."""

from collections.abc import Sequence
from typing import NamedTuple

from psytrans.analysis.arithmetic import LONG
from psytrans.lowering import code
from psytrans.lowering.algebra import (
    add,
    below,
    constant,
    convert,
    divide,
    greatest,
    least,
    multiply,
    remainder,
    subtract,
)
from psytrans.lowering.code import Body, Expr, Query, Set
from psytrans.lowering.device_scope import DeviceScope
from psytrans.lowering.plan import Target

GPU_GROUP_SIZE = 128
#: How many work-groups each compute unit is given at most. Spare ones even out the load.
_GROUPS_PER_UNIT = {"cpu": 16, "gpu": 64}
#: A CPU work-item is given at least about this many operations, to pay for starting it.
_OPERATIONS_PER_ITEM = 40_000
#: The work-items' own copies of arrays may take this many bytes for each compute unit.
_SCRATCH_BYTES_PER_UNIT = 2**24

GLOBAL_ID, GLOBAL_SIZE = Query(LONG, "global_id"), Query(LONG, "global_size")


class Axis(NamedTuple):
    """One loop of a nest, in a kernel's terms."""

    counter: Expr
    start: Expr
    step: Expr
    trips: Expr

    def value(self, trip: Expr) -> Expr:
        return convert(add(self.start, multiply(trip, self.step)), self.counter.type)


def group_count(target: Target, points: Expr, cost: int, group_size: int, copy_bytes: Expr) -> Expr:
    """How many work-groups the host launches. It depends on nothing but sizes and the device."""
    units = Query(LONG, "compute_units")
    per_group = max(1, _OPERATIONS_PER_ITEM // cost) if target.kind == "cpu" else group_size
    wanted = divide(add(points, per_group - 1), per_group)
    limit = multiply(units, _GROUPS_PER_UNIT[target.kind])
    if copy_bytes != constant(0):
        affordable = divide(
            multiply(units, _SCRATCH_BYTES_PER_UNIT), greatest(multiply(copy_bytes, group_size), 1)
        )
        limit = least(limit, greatest(affordable, units if target.kind == "cpu" else 1))
    return least(wanted, limit)


def distribute(
    scope: DeviceScope,
    target: Target,
    axes: Sequence[Axis],
    prologue: Body,
    body: Body,
    is_vector: bool,
) -> Body:
    """A work-item's share of the points. The last axis varies fastest."""
    points = scope.computed("points", multiply(*(axis.trips for axis in axes)))
    point, inner = scope.temporary("point", LONG), axes[-1]
    column = remainder(point, inner.trips) if len(axes) > 1 else point
    outer, rest = [], divide(point, inner.trips)
    for axis in reversed(axes[:-1]):
        is_last = axis is axes[0]
        outer.append(
            Set(axis.counter, axis.value(rest if is_last else remainder(rest, axis.trips)))
        )
        rest = divide(rest, axis.trips)
    if target.kind == "gpu":
        one_point = (*outer, *prologue, Set(inner.counter, inner.value(column)), *body)
        trips = divide(add(subtract(points, GLOBAL_ID), subtract(GLOBAL_SIZE, 1)), GLOBAL_SIZE)
        return (code.For(point, GLOBAL_ID, GLOBAL_SIZE, trips, one_point),)
    # A run of rows, of which the first and last may be partial.
    share = scope.computed("share", divide(add(points, subtract(GLOBAL_SIZE, 1)), GLOBAL_SIZE))
    stop = scope.computed("stop", least(multiply(add(GLOBAL_ID, 1), share), points))
    length = scope.temporary("length", LONG)
    row = (
        *outer,
        *prologue,
        Set(length, least(subtract(inner.trips, column), subtract(stop, point))),
        code.For(inner.counter, inner.value(column), inner.step, length, body, is_vector),
        Set(point, add(point, length)),
    )
    return Set(point, multiply(GLOBAL_ID, share)), code.While(below(point, stop), row)
