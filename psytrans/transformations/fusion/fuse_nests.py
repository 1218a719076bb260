"""FuseNestsTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, refuse
from psytrans.transformations.base import Transformation
from psytrans.transformations.fusion.axis import find_axis
from psytrans.transformations.fusion.ordering import clear_the_way
from psytrans.transformations.fusion.shrinking import work_arrays
from psytrans.transformations.fusion.stages import pipeline
from psytrans.transformations.fusion.sweep import InStep, Staggered
from psytrans.transformations.fusion.tiles import TilesAndEnds, TilesAndSeams


@dataclass(eq=False, kw_only=True)
class FuseNestsTrans(Transformation):
    """Run several nests a row at a time, and shrink the work arrays between them to those rows.

        do j = 1, n; t(:,j) = f(a(:,j)); end do       do row = 1, n
        do j = 2, n-1                            ->     t(:,mod(row,3)) = f(a(:,row))
          b(:,j) = t(:,j-1) + t(:,j+1)                  j = row - 1
        end do                                          if (j >= 2) b(:,j) = t(:,mod(j-1,3)) + ...

    `along` is one or more loops in the statements. They are fused with all that step through the
    same direction of the grid, however deep. Bounds may differ, and other statements may lie
    between. A statement that reads its neighbours' rows runs behind the one that writes them.
    """

    action = "fuse these statements"

    #: How many rows go through the statements together.
    block: int = 1
    #: Whether the result must have independent iterations. If the statements use neighbouring
    #: rows, it is then two loops: one over tiles, and one that finishes the seams between them.
    parallel: bool = False
    #: The most blocks of rows in such a tile.
    tile_rows: int = 64
    #: Whether work arrays shrink. On a GPU, whole arrays keep neighbouring accesses together.
    shrink: bool = True
    #: Whether a reduction's terms may be combined in another order.
    regroup: bool = False
    #: Why these statements were chosen. It changes nothing, and is there for the log.
    why: str = ""

    def check(self, statements: list[ir.Statement], along: list[ir.Loop]) -> Iterator[Obstacle]:
        self.require_whole_number("block", self.block)
        self.require_whole_number("tile_rows", self.tile_rows)
        positions = [statement.position for statement in statements]
        is_one_list = all(statement.parent is statements[0].parent for statement in statements)
        first = statements[0]
        if not is_one_list or positions != sorted(set(positions)):
            yield Obstacle("wrong-target", first, "the statements must be in one block, in order")
        elif any(set(statements).isdisjoint(loop.ancestors(include_self=True)) for loop in along):
            yield Obstacle("wrong-target", along[0], "the loops must be in the statements")
        elif not isinstance(first.scope, ir.Routine):
            yield Obstacle("not-fusable", first, "statements in an inner scope are not fused")
        elif first.ancestor((ir.ConcurrentLoop, ir.Directive)):
            reason = "threads could share the new variables, under a directive or DO CONCURRENT"
            yield Obstacle("not-fusable", first, reason)

    def rewrite(self, statements: list[ir.Statement], along: list[ir.Loop]) -> list[ir.Loop]:
        nodes: list[ir.Node] = list(statements)
        axis = find_axis(nodes, along)
        stages = pipeline(nodes, axis, self.regroup)
        between = clear_the_way(nodes)
        late = [stage for stage in stages if stage.is_late]
        has_ends = any(stage.ends for stage in stages)
        in_seams = stages if has_ends else late if self.parallel else []
        for stage in () if self.regroup else in_seams:
            if stage.reduced:
                refuse("regrouping", stage.statement, "the seams would reorder this reduction")
        # Rows that wrap round would stop a loop along them from being vectorised.
        shrinks = self.shrink and (self.block == 1 or not late)
        arrays = work_arrays(stages, axis) if shrinks else []
        if in_seams:
            tiles = TilesAndEnds if has_ends else TilesAndSeams
            return tiles(stages, arrays, self.block, between).build(self.tile_rows)
        return (Staggered if late else InStep)(stages, arrays, self.block, between).build()
