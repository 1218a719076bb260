"""OpenACC's compute regions."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.transformations.base import OptionError
from psytrans.transformations.device import DeviceRegionTrans


@dataclass(eq=False)
class ACCParallelTrans(DeviceRegionTrans):
    """Put `!$acc parallel` around statements.

    Gangs cannot wait for one another. So the region is split between dependent loops, and has one
    gang if that is not enough.
    """

    #: Add `default(present)`.
    default_present: bool = True
    #: False to wait for the region, True for the default queue, or a queue's number.
    async_queue: bool | int = False

    def directive(self) -> ir.RegionDirective:
        queue = _checked_queue(self.async_queue)
        return ir.ACCParallelDirective(default_present=self.default_present, async_queue=queue)


@dataclass(eq=False)
class ACCKernelsTrans(DeviceRegionTrans):
    """Put `!$acc kernels` around statements, and leave their schedule to the compiler."""

    #: Add `default(present)`.
    default_present: bool = False
    #: Accept a region that has no loop or array assignment.
    disable_loop_check: bool = False
    #: False to wait for the region, True for the default queue, or a queue's number.
    async_queue: bool | int = False

    def directive(self) -> ir.RegionDirective:
        queue = _checked_queue(self.async_queue)
        return ir.ACCKernelsDirective(default_present=self.default_present, async_queue=queue)

    def check(self, nodes: list[ir.Statement]) -> Iterator[Obstacle]:
        yield from super().check(nodes)
        work = (inner for node in nodes for inner in node.walk((ir.Loop, ir.Assignment)))
        has_loop = any(not isinstance(n, ir.Assignment) or n.is_array_assignment for n in work)
        if not has_loop and not self.disable_loop_check:
            reason = "the region has no loop or array assignment"
            yield Obstacle("no-loop", nodes[0], reason, "pass disable_loop_check=True")


def _checked_queue(queue: bool | int) -> bool | int:
    if not isinstance(queue, int) or queue < 0:
        raise OptionError(f"'async_queue' must be True, False or a queue's number, not {queue!r}")
    return queue
