"""Ranges that a program marks as empty with huge bounds, as in `lo = huge(1); hi = -huge(1)`.

A DO loop makes no trip through one, but the difference of its bounds overflows.
"""

from collections.abc import Iterator

from psytrans import psyir as ir
from psytrans.analysis.datatypes import integer_value, numeric_of
from psytrans.analysis.effects import effects_of, effects_on
from psytrans.analysis.obstacles import Obstacle

#: How far an ordinary start, or the arithmetic that is done on a bound, is taken to reach.
REACH = 1 << 20


def overflow_obstacles(loop: ir.Loop, room: int = 0) -> Iterator[Obstacle]:
    """Why a loop's count of trips, less some room, may be too negative for its counter."""
    counter, step = numeric_of(loop.variable.datatype), integer_value(loop.step_expr) or 1
    low, high = loop.nodes[:2] if step > 0 else loop.nodes[1::-1]
    count = min([0, *_constants_given(high)]) - max([REACH, *_constants_given(low)]) + 1
    if counter and counter.size >= 4 and count - room < -(1 << (8 * counter.size - 1)):
        reason = "its bounds may be so far apart that counting its trips would overflow"
        advice = "mark an empty range with bounds that are just outside the grid"
        yield Obstacle("overflow", loop, reason, advice, proven=False)


def _constants_given(bound: ir.Node) -> Iterator[int]:
    """The constants that a routine, or its callees, may assign to the variables of a bound."""
    routine = bound.ancestor(ir.Routine)
    if routine is None:
        return
    for read in effects_of(bound).reads:
        symbol = read.variable.symbol
        if symbol.intent is ir.Intent.READ:
            continue
        for write in effects_on(symbol, routine.nodes).writes:
            statement = write.innermost.node.parent
            if write.variable == read.variable and isinstance(statement, ir.Assignment):
                if (value := integer_value(statement.rhs)) is not None:
                    yield value
