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

    omp_schedule: str = "auto"
    collapse: bool | int | None = False
    enable_reductions: bool = False
    privatise_arrays: bool = False
    reprod: bool | None = None
    nowait: bool = False
    verbose: bool = False

    action = "parallelise this routine"

    def rewrite(self, node: ir.Routine) -> None:
        share_out = OMPLoopTrans(**vars(self))
        for loop in (loop for statement in node.nodes for loop in statement.walk(ir.Loop)):
            if not loop.ancestor(ir.Directive):
                with suppress(TransformationError):
                    share_out.apply(loop)
        if node.nodes:
            MaximalOMPParallelRegionTrans().apply(node)
        if self.nowait:
            OMPMinimiseSyncTrans().apply(node)
