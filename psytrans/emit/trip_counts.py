"""Keeping an empty loop empty under a directive, for which a compiler subtracts its bounds.

do i = lo, hi      ->      do i = lo, max(hi, lo - 1)
"""

from collections.abc import Iterator

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, integer_value, linear, numeric_of, simplified
from psytrans.analysis.calls import is_hidden_intrinsic
from psytrans.analysis.empty_ranges import count_may_exceed, count_may_overflow
from psytrans.psyir import Intrinsic, Operator


def needs_limit(directive: ir.LoopDirective, loop: ir.Loop) -> bool:
    step, counter = integer_value(loop.step_expr), numeric_of(loop.variable.datatype)
    if isinstance(directive, ir.OMPSimdDirective) and step in (1, -1):
        return False  # It compares its counter with the bound, as a plain loop does.
    if isinstance(loop, ir.TileLoop) and step is None:
        return False  # Fusion has seen to the range of its tiles.
    start, stop = linear(loop.start_expr), linear(loop.stop_expr)
    ranges = [(start, stop)] * (step is None or step > 0) + [(stop, start)] * ((step or 0) <= 0)
    kinds = [numeric_of(part) for part in (loop.start_expr, loop.stop_expr)]
    if counter and all(numeric and numeric.kind < counter.kind for numeric in kinds):
        return False
    return any(count_may_overflow(*ends, counter.kind if counter else 4) for ends in ranges)


def limit_obstacles(directive: ir.LoopDirective, loop: ir.Loop) -> Iterator[Obstacle]:
    """Why a loop's count of trips may overflow, in a way that no limit on its stop prevents."""
    if _may_span_too_much(loop):
        reason = f"'{loop.variable.name}' may be of too narrow a kind to count the trips"
        yield Obstacle("overflow", loop, reason, "give the counter a wider kind", proven=False)
    if not needs_limit(directive, loop):
        return
    stop, reason = _limited_stop(loop), "counting its trips may overflow, if its range is empty"
    for call in stop.walk(ir.IntrinsicCall):
        if is_hidden_intrinsic(call.intrinsic, loop):
            advice = f"rename '{call.intrinsic.name.lower()}', which hides the intrinsic"
            yield Obstacle("overflow", loop, reason, advice, proven=False)
    if repeats_a_call(stop):
        advice = "apply HoistLoopBoundExprTrans first"
        yield Obstacle("overflow", loop, reason, advice, proven=False)


def _may_span_too_much(loop: ir.Loop) -> bool:
    """With variables for bounds, only a counter narrower than the default is suspected."""
    step, counter = integer_value(loop.step_expr), numeric_of(loop.variable.datatype)
    ends = linear(loop.start_expr), linear(loop.stop_expr)
    if counter is None or (counter.kind >= 4 and any(end.terms for end in ends)):
        return False
    low, high = ends if step is None or step > 0 else ends[::-1]
    return count_may_exceed(low, high, abs(step or 1), counter.kind)


def limit_stop(directive: ir.LoopDirective, loop: ir.Loop) -> None:
    """Stop an empty range just short of its start. That changes no trip, nor the counter's end."""
    if needs_limit(directive, loop) and not any(limit_obstacles(directive, loop)):
        loop.stop_expr = _limited_stop(loop)


def repeats_a_call(bound: ir.DataNode) -> bool:
    """When it optimises, gfortran 12 fails on a directive's loop with such a bound."""
    calls = [call.canonical(lambda symbol: symbol.name.lower()) for call in bound.walk(ir.Call)]
    return len(set(calls)) < len(calls)


def _limited_stop(loop: ir.Loop) -> ir.DataNode:
    def limited(intrinsic: Intrinsic, back: Operator) -> ir.DataNode:
        start, stop = (_in_kind(bound, loop) for bound in (loop.start_expr, loop.stop_expr))
        short = simplified(ir.BinaryOperation.create(back, start, ir.integer(1)))
        return ir.IntrinsicCall.create(intrinsic, [stop, short])

    rising, falling = limited(Intrinsic.MAX, Operator.SUB), limited(Intrinsic.MIN, Operator.ADD)
    if step := integer_value(loop.step_expr):
        return rising if step > 0 else falling
    rises = ir.BinaryOperation.create(Operator.GT, loop.step_expr.copy(), ir.integer(0))
    return ir.IntrinsicCall.create(Intrinsic.MERGE, [rising, falling, rises])


def _in_kind(bound: ir.DataNode, loop: ir.Loop) -> ir.DataNode:
    """A copy of a bound. MAX and MIN take integers of one kind."""
    own, counter = numeric_of(bound), numeric_of(loop.variable.datatype)
    if own is None or counter is None or own == counter:
        return bound.copy()
    if isinstance(bound, ir.Literal) and own.is_integer:
        return ir.Literal(bound.value, ir.ScalarType(own.category, counter.kind))
    return ir.IntrinsicCall.create(Intrinsic.INT, [bound.copy(), ir.integer(counter.kind)])
