"""Fuse the first two nests of each invoke, and share the rows of all among threads."""

from psytrans.gocean import GOceanOMPParallelLoopTrans, GOLoop, InvokeSchedule
from psytrans.transformations import KernelModuleInlineTrans, LoopFuseTrans


def trans(psyir):
    for kernel in psyir.kernels():
        KernelModuleInlineTrans().apply(kernel)
    for invoke in psyir.walk(InvokeSchedule):
        # The first two kernels of each invoke visit U and V points, whose bounds differ.
        first, second, *_ = invoke.walk(GOLoop, stop_type=GOLoop)
        LoopFuseTrans().apply(first, second)
        LoopFuseTrans().apply(*first.loop_body.children)
        for rows in invoke.walk(GOLoop, stop_type=GOLoop):
            GOceanOMPParallelLoopTrans().apply(rows)
