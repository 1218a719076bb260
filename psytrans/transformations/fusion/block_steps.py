"""BlockStepsTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, jump_obstacles
from psytrans.analysis.linear import extreme
from psytrans.transformations.base import Transformation
from psytrans.transformations.fusion.axis import row_form
from psytrans.transformations.fusion.fuse_nests import FuseNestsTrans
from psytrans.transformations.loops import bodies
from psytrans.transformations.loops.legality import counting_obstacles, varying_bounds
from psytrans.transformations.loops.uses import renaming_obstacles
from psytrans.transformations.primitives import expression, insert_after


@dataclass(eq=False, kw_only=True)
class BlockStepsTrans(Transformation):
    """Take several time steps in one sweep of the grid, each a few rows behind the one before.

        do step = 1, n           do step = 1, 2*(n/2), 2
          nests            ->      the nests of both steps, fused along `along`
        end do                   end do
                                 do step = 2*(n/2) + 1, n; nests; end do

    It returns the loop over the steps that are left, which is not yet fused.
    """

    action = "take several of these steps at once"

    #: The number of time steps in a sweep.
    steps: int = 2
    #: The most rows in a tile, for each of the steps.
    tile_rows: int = 64
    #: Whether the sweep must have independent iterations, as for FuseNestsTrans.
    parallel: bool = False
    #: Whether a reduction's terms may be combined in another order.
    regroup: bool = False
    #: Why this loop was chosen. It changes nothing, and is there for the log.
    why: str = ""

    def check(self, loop: ir.Loop, along: ir.Loop) -> Iterator[Obstacle]:
        self.require_whole_number("steps", self.steps, minimum=2)
        yield from counting_obstacles(loop)
        if not along.is_descendant_of(loop):
            yield Obstacle("wrong-target", along, "the loop to fuse along must be in its body")
        yield from bodies.copy_obstacles(loop)
        yield from jump_obstacles(loop.loop_body.nodes)
        yield from renaming_obstacles(loop.loop_body.nodes, loop.variable)
        yield from varying_bounds(loop, within=loop)

    def rewrite(self, loop: ir.Loop, along: ir.Loop) -> ir.Loop:
        bodies.release_body(loop)
        body, start = loop.loop_body, row_form(loop.start_expr)
        # The range may be marked empty, by bounds too far apart to subtract.
        stop = extreme("max", [row_form(loop.stop_expr), start - 1])
        resume = (start + (stop - start + 1).divided(self.steps) * self.steps).expression()
        original = body.nodes
        bounds = resume, loop.stop_expr.copy(), ir.integer(1)
        rest = ir.Loop.create(loop.variable, *bounds, bodies.copy_of(original, loop))
        insert_after(loop, [rest])
        loop.stop_expr = (stop - (self.steps - 1)).expression()
        loop.step_expr = ir.integer(self.steps)
        for step in range(1, self.steps):
            copies = bodies.copy_of(original, loop)
            body.children.extend(copies)
            bodies.run_at(copies, loop.variable, expression("i + k", i=loop.variable, k=step))
        fuse = FuseNestsTrans(parallel=self.parallel, regroup=self.regroup)
        nests = [statement for statement in body.nodes if statement.walk(ir.Loop)]
        fuse.apply(nests, along, tile_rows=self.tile_rows * self.steps)
        return rest
