"""OMPSimdTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, effects_of, parallelism_of
from psytrans.transformations.fusion.proofs import proven_around, renew
from psytrans.transformations.parallel_loop import ParallelLoopTrans


@dataclass(eq=False, kw_only=True)
class OMPSimdTrans(ParallelLoopTrans):
    """Tell the compiler that an innermost loop's iterations can share vector instructions.

    do i = 1, n; s = s + a(i); end do    ->    !$omp simd reduction(+:s)
                                               do i = 1, n; s = s + a(i); end do
    """

    action = "vectorise this loop"

    #: How many iterations to run at once. By default the compiler chooses.
    simdlen: int | None = None

    def directive(self) -> ir.LoopDirective:
        if self.simdlen is not None:
            self.require_whole_number("simdlen", self.simdlen)
        return ir.OMPSimdDirective(simdlen=self.simdlen)

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        yield from super().check(node)
        for symbol in parallelism_of(node).live_out:
            yield Obstacle("live-out", node, f"the last value of '{symbol.name}' is read later")
        for inner in ir.directives_in(node):
            yield Obstacle("bad-nesting", inner, "no directive can be inside 'omp simd'")
        for jump in effects_of(node).jumps:
            yield Obstacle("jump-out", jump.node, "this leaves the loop")

    def rewrite(self, node: ir.Loop) -> ir.LoopDirective:
        proven = proven_around(node)
        directive = super().rewrite(node)
        for tiles in proven:
            renew(tiles, [])
        return directive
