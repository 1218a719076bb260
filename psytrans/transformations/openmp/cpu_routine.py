"""OpenMP for a whole routine."""

from contextlib import suppress
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.transformations.base import Transformation, TransformationError
from psytrans.transformations.openmp.loop import OMPLoopTrans
from psytrans.transformations.openmp.maximal_region import MaximalOMPParallelRegionTrans
from psytrans.transformations.openmp.minimise_sync import OMPMinimiseSyncTrans


@dataclass(eq=False)
class OMPCPURoutineTrans(Transformation):
    """Share out the outermost loop that can be in each nest, in as few regions as possible.

    The options are those of OMPLoopTrans. `nowait` also applies OMPMinimiseSyncTrans.
    """

    #: auto, runtime, none, or static, dynamic or guided with an optional chunk, as in "static,4".
    omp_schedule: str = "auto"
    #: At most how many nested loops to cover; True for as many as can be.
    collapse: bool | int | None = False
    #: Let reductions be regrouped.
    enable_reductions: bool = False
    #: Let each thread have its own copy of a work array.
    privatise_arrays: bool = False
    #: Make sums the same on every run. By default, as configured.
    reprod: bool | None = None
    #: Keep only the barriers that are needed.
    nowait: bool = False
    #: Write each refusal as a comment above its loop.
    verbose: bool = False

    action = "parallelise this routine"

    def rewrite(self, node: ir.Routine) -> None:
        share_out = OMPLoopTrans(**vars(self))
        for loop in node.own_nodes(ir.Loop):
            if not loop.ancestor(ir.Directive):
                with suppress(TransformationError):
                    share_out.apply(loop)
        if node.nodes:
            MaximalOMPParallelRegionTrans().apply(node)
        if self.nowait:
            OMPMinimiseSyncTrans().apply(node)
