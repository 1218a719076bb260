"""Unrolling."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.transformations.loops import bodies
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.iterations import Iterations, fits
from psytrans.transformations.loops.legality import is_counter_live
from psytrans.transformations.loops.surroundings import assign, enclose, set_bounds, settled
from psytrans.transformations.loops.uses import renaming_obstacles
from psytrans.transformations.primitives import insert_after, replace_statement

#: The most copies of a body that are written unless a factor asks for more.
MAX_COPIES = 64


@dataclass(eq=False, kw_only=True)
class LoopUnrollTrans(LoopTrans):
    """Write a loop's body several times over. Return the statements that stand for the loop.

    do i = 1, 5; a(i) = 0; end do     ->     do i = 1, 3, 2; a(i) = 0; a(i + 1) = 0; end do
                                             do i = 5, 5; a(i) = 0; end do
    """

    action = "unroll the loop"
    positional = ("factor",)

    #: The iterations in each new trip. By default all of them, so that no loop is left.
    factor: int | None = None

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        if self.factor is not None:
            self.require_copies("factor", self.factor, minimum=2)
        yield from bodies.copy_obstacles(node)
        iterations = Iterations(node)
        if self._is_whole(iterations):
            return
        if self.factor is None:
            reason = f"the number of trips is not a constant of at most {MAX_COPIES}"
            yield Obstacle("unknown-trips", node, reason, "give a factor")
        elif not iterations.stride:
            yield Obstacle("variable-step", node.step_expr, "the step is not a constant")
        elif not fits(self.factor * iterations.stride, node.variable):
            yield Obstacle("overflow", node, "the counter cannot hold the new step")
        yield from renaming_obstacles(node.loop_body.nodes, node.variable)

    def _is_whole(self, iterations: Iterations) -> bool:
        return iterations.count is not None and iterations.count <= (self.factor or MAX_COPIES)

    @keeping_directives
    def rewrite(self, node: ir.Loop) -> list[ir.Node]:
        count, iterations = Iterations(node).count, settled(node)
        iterations.count = count  # Bounds that were saved in variables no longer show it.
        bodies.release_body(node)
        bodies.remove_cycles(node)
        if self.factor is None or self._is_whole(iterations):
            return _unroll_wholly(node, iterations)
        return _unroll(node, iterations, self.factor)


def _unroll_wholly(loop: ir.Loop, iterations: Iterations) -> list[ir.Node]:
    assert loop.parent is not None
    is_live, created = is_counter_live(loop), list[ir.Node]()
    for trip in range(iterations.count or 0):
        value = iterations.moved(iterations.start, trip)
        created += bodies.add_trip(loop, value, loop.parent, loop.position + 1 + len(created))
    if is_live:
        created.append(assign(loop.variable, iterations.final()))
        loop.parent.addchild(created[-1], loop.position + len(created))
    # Statements elsewhere may name a FORMAT by its old label.
    formats = [block for block in loop.walk(ir.CodeBlock) if block.kind == "format"]
    insert_after(loop, [block.detach() for block in formats])
    replace_statement(loop, [])
    return created


def _unroll(loop: ir.Loop, iterations: Iterations, factor: int) -> list[ir.Node]:
    counter, build, count = loop.variable, iterations.build, iterations.count
    original, width = loop.loop_body.nodes, factor * (iterations.stride or 0)
    if count is not None:
        resume = iterations.moved(iterations.start, count - count % factor)
    else:
        # This leaves the second loop up to a whole group of trips, but cannot overflow.
        template = "start + (further(stop, start) - start)/width*width"
        resume = iterations.across(template, width=width)
    created: list[ir.Node] = [loop]
    if count is None or count % factor:
        body = bodies.copy_of(original, loop)
        created.append(ir.Loop.create(counter, resume, build("stop"), loop.step_expr.copy(), body))
        insert_after(loop, created[1:])
    copies = []
    for _ in range(1, factor):
        copies.append(bodies.copy_of(original, loop))
        loop.loop_body.children.extend(copies[-1])
    for trip, nodes in enumerate(copies, start=1):
        bodies.run_at(nodes, counter, iterations.moved(ir.Reference(counter), trip))
    set_bounds(loop, None, iterations.moved(resume, -1), build("width", width=width))
    first = iterations.first
    if count is None and (first is None or not fits(abs(first) + abs(width), counter)):
        # With no whole group, the new stop lies before the start, where it could overflow.
        created[0] = test = ir.IfBlock.create(build("resume /= start", resume=resume), [])
        enclose(loop, test)
    return created
