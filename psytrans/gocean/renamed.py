"""General transformations, under GOcean's names and with those names' defaults."""

from dataclasses import dataclass

from psytrans.transformations.calls.inline import InlineTrans
from psytrans.transformations.openmp.loop import OMPLoopTrans, OMPParallelLoopTrans


@dataclass(eq=False)
class GOceanOMPLoopTrans(OMPLoopTrans):
    """Put `!$omp do schedule(static)` on a loop."""

    #: auto, runtime, none, or static, dynamic or guided with an optional chunk, as in "static,4".
    omp_schedule: str = "static"


@dataclass(eq=False)
class GOceanOMPParallelLoopTrans(OMPParallelLoopTrans):
    """Put `!$omp parallel do schedule(static)` on a loop."""

    #: auto, runtime, none, or static, dynamic or guided with an optional chunk, as in "static,4".
    omp_schedule: str = "static"


@dataclass(eq=False)
class KernelInlineTrans(InlineTrans):
    """Replace a kernel's call by its statements."""
