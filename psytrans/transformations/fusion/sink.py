"""LoopSinkTrans."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    directive_obstacles,
    effects_of,
    integer_value,
    invariance_obstacles,
    is_live_after,
    parallelism_of,
    refuse,
    refuse_any,
)
from psytrans.analysis.array_bounds import index_form
from psytrans.analysis.functional import keep_originals
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import bounds_of
from psytrans.transformations.arrays.allocation import remove_unused
from psytrans.transformations.base import Transformation
from psytrans.transformations.fusion.proofs import proven_around, renew
from psytrans.transformations.fusion.speculation import is_always_safe
from psytrans.transformations.fusion.storage import declare_scratch, has_bounds_at, outermost_place
from psytrans.transformations.loops.uses import hiding_obstacles, symbols_in, takes_scalar
from psytrans.transformations.primitives import declare, replace_statement

#: The longest loop whose scalars are given an element for each iteration.
MAX_TRIPS = 256


@dataclass(eq=False, kw_only=True)
class LoopSinkTrans(Transformation):
    """Move a short independent loop inside the loops in its body, where it can be vectorised.

    do i = b, b+63                      do i = b, b+63; s(i-b) = 0; end do
      s = 0                             do j = 1, n
      do j = 1, n                 ->      do i = b, b+63; s(i-b) = s(i-b) + f(i,j); end do
        s = s + f(i,j)                  end do
      end do                            do i = b, b+63; a(i) = s(i-b); end do
      a(i) = s
    end do
    """

    action = "move this loop inwards"

    #: Whether a reduction's terms may be combined in another order.
    regroup: bool = False

    def check(self, loop: ir.Loop) -> Iterator[Obstacle]:
        found, body = parallelism_of(loop), effects_of(loop.loop_body)
        yield from found.obstacles
        yield from directive_obstacles([loop])
        if not _is_counted(loop) or integer_value(loop.step_expr) != 1 or _span(loop) is None:
            reason = f"the loop is not known to have step 1 and at most {MAX_TRIPS} trips"
            yield Obstacle("unknown-length", loop, reason, "apply ChunkLoopTrans first")
        is_reordered = any(r.symbol.is_array or not self.regroup for r in found.reductions)
        if is_reordered or found.live_out or body.jumps or body.labels or loop.construct_name:
            reason = "it has a reduction, a jump, a name or a value that is read later"
            yield Obstacle("not-distributable", loop, reason)
        if loop.ancestor((ir.Directive, ir.ConcurrentLoop)):
            yield Obstacle("not-distributable", loop, "it is under a directive or DO CONCURRENT")
        if any(not isinstance(s.datatype.element, ir.ScalarType) for s in found.private):
            yield Obstacle("not-distributable", loop, "it has a private structure")
        for bound in loop.nodes[:2]:
            yield from invariance_obstacles(bound, [loop])
        if not any(_can_enclose(node, loop) for node in loop.loop_body):
            reason = "no loop in its body has the same bounds in every iteration"
            yield Obstacle("no-inner-loop", loop, reason)

    def rewrite(self, loop: ir.Loop) -> list[ir.Node]:
        proven, runs = proven_around(loop), _runs(loop.loop_body, loop)
        private = parallelism_of(loop).private
        crossing = [symbol for symbol in private if symbol.is_array or _crosses(symbol, runs)]
        keep_originals([loop])
        created = [_give_lanes(symbol, loop) for symbol in crossing]
        for run in runs:
            parent, start = run[0].parent, run[0].position
            assert parent is not None
            bounds = loop.start_expr.copy(), loop.stop_expr.copy(), ir.integer(1)
            piece = ir.Loop.create(loop.variable, *bounds, [])
            parent.children[start : start + len(run)] = [piece]
            piece.loop_body.children = run
        nodes = loop.loop_body.pop_all_children()
        replace_statement(loop, nodes)
        remove_unused([symbol for symbol in crossing if symbol.is_automatic])
        for outer in proven:
            renew(outer, created)
        return nodes


def _limits(bound: ir.DataNode, intrinsic: ir.Intrinsic) -> list[Form]:
    if isinstance(bound, ir.IntrinsicCall) and bound.intrinsic is intrinsic:
        return [index_form(argument) for argument in bound.arguments]
    return [index_form(bound)]


def _span(loop: ir.Loop) -> tuple[Form, int] | None:
    """A value that the counter is never below, and how far above it the counter can go."""
    starts = _limits(loop.start_expr, ir.Intrinsic.MAX)
    stops = _limits(loop.stop_expr, ir.Intrinsic.MIN)
    gaps = [(start, (stop - start).value) for start in starts for stop in stops]
    short = ((start, gap) for start, gap in gaps if gap is not None and 0 <= gap < MAX_TRIPS)
    return next(short, None)


def _is_counted(loop: ir.Loop) -> bool:
    return not isinstance(loop, ir.ConcurrentLoop | ir.TileLoop)


def _give_lanes(symbol: ir.Symbol, loop: ir.Loop) -> ir.Symbol:
    """Give a variable, where a loop uses it, a first dimension for the loop's iterations."""
    span = _span(loop)
    assert span is not None
    lane = (index_form(ir.Reference(loop.variable)) - span[0]).expression()
    refuse_any(hiding_obstacles(loop.loop_body.nodes, symbols_in(lane)))
    lanes = _declare_lanes(symbol, loop, span[1])
    for node in reversed(loop.loop_body.walk(ir.Node)):
        if any(named is symbol for named in node.symbols()):
            if not isinstance(node, ir.Reference) or not _is_one_value(node):
                reason = f"'{symbol.name}' passes between loops, and an element cannot stand here"
                refuse("not-distributable", node, reason)
            node.replace_with(ir.ArrayReference(lanes, [i.copy() for i in (lane, *node.indices)]))
    return lanes


def _declare_lanes(symbol: ir.Symbol, loop: ir.Loop, last: int) -> ir.Symbol:
    name, element = f"{symbol.name}_lanes", symbol.datatype.element
    if not symbol.is_array:
        return declare(loop, name, ir.ArrayType(element, [(0, last)]))
    own = bounds_of(symbol, loop)
    place = outermost_place([loop], [bound for pair in own for bound in pair])
    is_in_tile = any(place[0].is_descendant_of(tiles) for tiles in proven_around(loop))
    if is_in_tile or not has_bounds_at(symbol, loop):
        refuse("not-distributable", loop, f"copies of '{symbol.name}' cannot be made beforehand")
    return declare_scratch(place, name, element, [(Form(0), Form(last)), *own])


def _is_one_value(use: ir.Reference) -> bool:
    if use.symbol.is_array:
        return type(use) is ir.ArrayReference and not use.datatype.rank and takes_scalar(use)
    return type(use) is ir.Reference and not use.symbol.has("allocatable")


def _can_enclose(node: ir.Node, loop: ir.Loop) -> bool:
    """Whether a statement is a loop that all iterations of `loop` can go through together."""
    if not isinstance(node, ir.Loop) or not _is_counted(node) or effects_of(node.loop_body).jumps:
        return False
    if is_live_after(node, node.variable) or not integer_value(node.step_expr):
        return False
    outers = [outer for outer in node.ancestors() if outer.is_descendant_of(loop)]
    around = [outer.variable for outer in outers if isinstance(outer, ir.Loop)]
    fixed = effects_of(node.nodes[:3]).without(symbol.definition for symbol in around)
    bounds = node.start_expr, node.stop_expr
    is_safe = all(is_always_safe(bound, is_allocated=True) for bound in bounds)
    return is_safe and not fixed.writes and fixed.conflict_with(effects_of(loop)) is None


def _runs(body: ir.Node, loop: ir.Loop) -> list[list[ir.Node]]:
    """The runs of statements that each get a copy of the loop."""
    runs = []
    for encloses, nodes in groupby(body.nodes, lambda node: _can_enclose(node, loop)):
        if encloses:
            runs += [run for node in nodes for run in _runs(node.nodes[-1], loop)]
        else:
            runs.append(list(nodes))
    return runs


def _crosses(symbol: ir.Symbol, runs: list[list[ir.Node]]) -> bool:
    """Whether a run reads a value of a scalar that differs between iterations, from another."""
    effects = [effects_of(run) for run in runs]
    is_read = any(read.variable.symbol is symbol.definition for e in effects for read in e.exposed)
    return is_read and any(each.write_to(symbol) for each in effects)
