"""OpenMP's regions on the host."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from psytrans import psyir as ir
from psytrans.transformations.region import ParallelRegionTrans, variable_names


@dataclass(eq=False)
class OMPParallelTrans(ParallelRegionTrans):
    """Put `!$omp parallel` around statements.

    Of those outside worksharing loops, every thread repeats the ones that set only private
    variables, and one thread runs the rest.
    """

    #: Variables of which each thread has its own, whatever the analysis finds.
    force_private: Iterable[Any] = ()

    def directive(self) -> ir.RegionDirective:
        names = variable_names("force_private", self.force_private)
        return ir.OMPParallelDirective(force_private=names)


@dataclass(eq=False)
class OMPSingleTrans(ParallelRegionTrans):
    """Put `!$omp single` around statements."""

    #: Drop the barrier at its end, unless the next statement needs it.
    nowait: bool = False

    def directive(self) -> ir.RegionDirective:
        return ir.OMPSingleDirective(nowait=self.nowait)


@dataclass(eq=False)
class OMPMasterTrans(ParallelRegionTrans):
    """Put `!$omp master` around statements."""

    def directive(self) -> ir.RegionDirective:
        return ir.OMPMasterDirective()


@dataclass(eq=False)
class OMPCriticalTrans(ParallelRegionTrans):
    """Put `!$omp critical` around statements. A reduction inside it then needs no clause."""

    def directive(self) -> ir.RegionDirective:
        return ir.OMPCriticalDirective()
