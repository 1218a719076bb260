"""Strip-mining."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, early_exits
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.bodies import jumps_of, name_construct
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.iterations import Iterations, fits
from psytrans.transformations.loops.legality import is_counter_live, loop_obstacles
from psytrans.transformations.loops.surroundings import assign, enclose, settled, site_of
from psytrans.transformations.primitives import declare, insert_before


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
        if is_counter_live(node) and not iterations.count:
            insert_before(site_of(node), [assign(node.variable, iterations.start.copy())])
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
    chunk = declare(loop, f"{counter.name}_out_var", counter.datatype)
    if stride and fits(size * stride, counter):
        bounds = build("start"), build("stop"), build("width", width=size * stride)
        first = build("chunk", chunk=chunk)
        # `min(chunk + reach, stop)` would overflow where the stop is near HUGE.
        last = build("chunk + nearer(reach, stop - chunk)", chunk=chunk, reach=(size - 1) * stride)
    else:
        # The step of the chunks could overflow, so this counts trips instead.
        span = build("(stop - start)/step")
        trips = build("merge(span, none, runs)", span=span, none=-1, runs=iterations.has_trips())
        bounds = build("zero", zero=0), trips, build("width", width=size)
        first = build("start + chunk*step", chunk=chunk)
        template = "start + (chunk + min(reach, span - chunk))*step"
        last = build(template, chunk=chunk, reach=size - 1, span=span)
    loop.start_expr.replace_with(first)
    loop.stop_expr.replace_with(last)
    if loop.continues_parent:
        loop.continues_parent = False
    return ir.Loop.create(chunk, *bounds, [])
