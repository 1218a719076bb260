"""OpenMP on a device."""

from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.transformations.device import DeviceRegionTrans, DeviceRoutineTrans


@dataclass(eq=False)
class OMPTargetTrans(DeviceRegionTrans):
    """Put `!$omp target` around statements. With `nowait`, the wait comes as late as is safe."""

    #: Let the host go on until it needs the results.
    nowait: bool = False

    def directive(self) -> ir.RegionDirective:
        return ir.OMPTargetDirective(nowait=self.nowait)


@dataclass(eq=False)
class OMPDeclareTargetTrans(DeviceRoutineTrans):
    """Put `!$omp declare target` in a routine."""

    def directive(self) -> ir.Directive:
        return ir.OMPDeclareTargetDirective()
