"""Tiling a nest of loops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.analysis.dependences import Instances
from psytrans.transformations.base import OptionError
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.chunk import loop_over_chunks, size_obstacles
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.iterations import Iterations
from psytrans.transformations.loops.legality import is_counter_live, perfect_nest, varying_bounds
from psytrans.transformations.loops.nests import final_values, reordering_obstacles, shape_obstacles
from psytrans.transformations.loops.surroundings import enclose, site_of
from psytrans.transformations.primitives import insert_after


@dataclass(eq=False, kw_only=True)
class _TilingTrans(LoopTrans):
    action = "tile the loops"

    def sizes(self) -> Sequence[int]:
        raise NotImplementedError

    def check(self, outer_loop: ir.Loop) -> Iterator[Obstacle]:
        sizes = self.sizes()
        yield from shape_obstacles(outer_loop, len(sizes))
        nest = perfect_nest(outer_loop)[: len(sizes)]
        for loop, size in zip(nest, sizes, strict=True):
            yield from size_obstacles(loop, size)
            yield from varying_bounds(loop, within=outer_loop)

        def when(pair: Instances) -> str:
            # Tiles keep the order of two iterations unless an inner loop runs against it.
            ways = [
                " and ".join(
                    [*map(pair.same, nest[:a]), pair.earlier(nest[a]), pair.later(nest[b])]
                )
                for a, b in combinations(range(len(nest)), 2)
            ]
            return " or ".join(f"({way})" for way in ways)

        if len(nest) > 1:
            yield from reordering_obstacles(nest, when, "in an order that tiling could reverse")

    @keeping_directives
    def rewrite(self, outer_loop: ir.Loop) -> ir.Loop:
        sizes = self.sizes()
        nest = perfect_nest(outer_loop)[: len(sizes)]
        iterations = [Iterations(loop) for loop in nest]
        live = [is_counter_live(loop, outer_loop) for loop in nest]
        if ending := final_values(iterations, live):
            insert_after(site_of(outer_loop), ending)
        tiles = list(map(loop_over_chunks, nest, iterations, sizes))
        for loop in tiles:
            enclose(outer_loop, loop)
        return tiles[0]


@dataclass(eq=False, kw_only=True)
class LoopTilingTrans(_TilingTrans):
    """Run a rectangular nest a tile at a time. Return the outermost loop over tiles.

    do j = 1, m            do j_out_var = 1, m, 8; do i_out_var = 1, n, 8
      do i = 1, n    ->      do j = j_out_var, ...; do i = i_out_var, ...
    """

    positional = ("tiledims",)

    #: The iterations of each loop in a tile, outermost first.
    tiledims: Sequence[int] = ()

    def sizes(self) -> Sequence[int]:
        if not isinstance(self.tiledims, list | tuple) or not self.tiledims:
            raise OptionError(f"{self.name}: 'tiledims' must list a size for each loop to tile")
        for size in self.tiledims:
            self.require_whole_number("tiledims", size)
        return self.tiledims


@dataclass(eq=False, kw_only=True)
class LoopTiling2DTrans(_TilingTrans):
    """Run a nest of two loops a square tile at a time."""

    #: The side of a tile.
    tilesize: int = 32

    def sizes(self) -> Sequence[int]:
        self.require_whole_number("tilesize", self.tilesize)
        return self.tilesize, self.tilesize
