"""Taking the first or last iterations out of a loop."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.transformations.base import OptionError
from psytrans.transformations.loops import bodies
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.iterations import Iterations, fits
from psytrans.transformations.loops.legality import is_counter_live
from psytrans.transformations.loops.surroundings import assign, set_bounds, settled
from psytrans.transformations.primitives import insert_after, insert_before


@dataclass(eq=False, kw_only=True)
class LoopPeelTrans(LoopTrans):
    """Run a loop's first or last iterations apart from it, and return their statements.

    do i = 1, n; a(i) = 0; end do     ->     if (1 <= n) a(1) = 0
                                             do i = 2, n; a(i) = 0; end do
    """

    action = "peel the loop"
    positional = ("count",)

    #: The number of iterations to take out.
    count: int = 1
    #: "first" or "last".
    position: str = "first"

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        self.require_copies("count", self.count)
        if self.position not in ("first", "last"):
            raise OptionError(f"{self.name}: 'position' must be 'first' or 'last'")
        yield from bodies.copy_obstacles(node)

    @keeping_directives
    def rewrite(self, node: ir.Loop) -> list[ir.Node]:
        iterations = settled(node)
        if is_counter_live(node):
            insert_after(node, [assign(node.variable, iterations.final())])
        bodies.release_body(node)
        bodies.remove_cycles(node)
        created: list[ir.Node] = []
        for _ in range(self.count):
            iterations = Iterations(node)
            if iterations.count == 0:
                break
            if self.position == "first":
                created += _peel_first(node, iterations)
            else:
                created[:0] = _peel_last(node, iterations)
        return created


def _peel_first(loop: ir.Loop, iterations: Iterations) -> list[ir.Node]:
    test = ir.IfBlock.create(iterations.has_trips(), [])
    insert_before(loop, [test])
    bodies.add_trip(loop, iterations.start, test.if_body, 0)
    first, stride = iterations.first, iterations.stride or 0
    is_small = first is not None and fits(first + stride, loop.variable)
    set_bounds(loop, _inwards(iterations, "start", "nearer(start, stop)", 1, is_small))
    return _unwrapped(test) if iterations.count else [test]


def _peel_last(loop: ir.Loop, iterations: Iterations) -> list[ir.Node]:
    test = ir.IfBlock.create(iterations.has_trips(), [])
    insert_after(loop, [test])
    bodies.add_trip(loop, iterations.last(), test.if_body, 0)
    set_bounds(loop, None, _inwards(iterations, "stop", "further(stop, start)", -1, False))
    return _unwrapped(test) if iterations.count else [test]


def _inwards(
    iterations: Iterations, bound: str, clamped: str, steps: int, is_small: bool
) -> ir.DataNode:
    """A bound, one step nearer the other. That of a loop with no trips could be HUGE."""
    if iterations.stride:
        template = bound if iterations.count or is_small else clamped
        return iterations.moved(iterations.build(template), steps)
    moved = iterations.moved(iterations.build(bound), steps)
    return iterations.build(
        f"merge(moved, {bound}, runs)", moved=moved, runs=iterations.has_trips()
    )


def _unwrapped(test: ir.IfBlock) -> list[ir.Node]:
    """Replace a test that always holds by its statements."""
    if test.label:
        return [test]
    nodes = test.if_body.pop_all_children()
    test.replace_with_all(nodes)
    return nodes
