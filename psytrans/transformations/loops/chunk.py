"""Strip-mining."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, early_exits
from psytrans.analysis.control import jumps_of
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.bodies import name_construct
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.iterations import WIDE, Iterations, fits, in_kind
from psytrans.transformations.loops.legality import loop_obstacles
from psytrans.transformations.loops.surroundings import enclose, settled, start_counter
from psytrans.transformations.primitives import declare


@dataclass(eq=False, kw_only=True)
class ChunkLoopTrans(LoopTrans):
    """Run a loop's iterations, in the same order, a chunk at a time. Return the loop over chunks.

    do i = 1, n     ->     do i_out_var = 1, n, 32
                             do i = i_out_var, i_out_var + min(31, n - i_out_var)
    """

    action = "split the loop into chunks"

    #: The number of iterations in a chunk.
    chunksize: int = 32

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        self.require_whole_number("chunksize", self.chunksize)
        yield from loop_obstacles(node)
        yield from size_obstacles(node, self.chunksize)
        yield from (found for found in early_exits(node) if found.code != "jump-out")

    @keeping_directives
    def rewrite(self, node: ir.Loop) -> ir.Loop:
        iterations, exits = settled(node), jumps_of(node, ir.Exit)
        start_counter(node, iterations)
        outer = loop_over_chunks(node, iterations, self.chunksize)
        enclose(node, outer)
        for jump in exits:
            jump.construct_name = name_construct(outer, f"{node.variable.name}_chunks")
        return outer


def size_obstacles(loop: ir.Loop, size: int) -> Iterator[Obstacle]:
    if not fits(size, loop.variable):
        reason = f"the counter '{loop.variable.name}' cannot hold {size}"
        yield Obstacle("overflow", loop, reason, "choose a smaller size")


def loop_over_chunks(loop: ir.Loop, iterations: Iterations, size: int) -> ir.Loop:
    """Limit a loop to one chunk, and return an empty loop that runs through the chunks."""
    counter, stride, build = loop.variable, iterations.stride, iterations.build
    name = f"{counter.name}_out_var"
    if stride and fits(size * stride, counter):
        chunk = declare(loop, name, counter.datatype)
        bounds = build("start"), build("stop"), build("width", width=size * stride)
        first, last = build("chunk", chunk=chunk), _end_of(chunk, iterations, (size - 1) * stride)
    else:
        # The step of the chunks could overflow, so this counts trips instead.
        chunk = declare(loop, name, counter.datatype if iterations.holds_span else WIDE)
        span = iterations.spanning("(stop - start)/step")
        none, runs = in_kind(-1, chunk), iterations.has_trips()
        trips = build("merge(span, none, runs)", span=span, none=none, runs=runs)
        bounds = in_kind(0, chunk), trips, in_kind(size, chunk)
        first = iterations.across("start + chunk*step", chunk=chunk)
        template = "start + (chunk + min(reach, (stop - start)/step - chunk))*step"
        last = iterations.across(template, chunk=chunk, reach=size - 1)
    loop.start_expr.replace_with(first)
    loop.stop_expr.replace_with(last)
    if loop.continues_parent:
        loop.continues_parent = False
    return ir.Loop.create(chunk, *bounds, [])


def _end_of(chunk: ir.Symbol, iterations: Iterations, reach: int) -> ir.DataNode:
    """`nearer(chunk + reach, stop)`, which as it stands would overflow near HUGE."""
    if not reach:
        template = "chunk"
    elif iterations.holds_span:
        template = "chunk + nearer(reach, stop - chunk)"
    elif chunk.scope.symbol_table.resolve("huge"):
        return iterations.across("chunk + nearer(reach, stop - chunk)", chunk=chunk, reach=reach)
    elif reach > 0:
        template = "min(min(chunk, huge(chunk) - far) + far, stop)"
    else:
        template = "max(max(chunk, far - huge(chunk)) - far, stop)"
    return iterations.build(template, chunk=chunk, reach=reach, far=abs(reach))
