"""Keeping data on an OpenACC device."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, effects_of
from psytrans.emit.acc_updates import add_updates, compute_regions, update_obstacles
from psytrans.emit.device import data_of
from psytrans.emit.legality import region_obstacles
from psytrans.emit.waivers import is_waived
from psytrans.transformations.base import Transformation
from psytrans.transformations.region import ParallelRegionTrans


@dataclass(eq=False)
class ACCDataTrans(ParallelRegionTrans):
    """Put `!$acc data` around statements. Those that the host runs get the updates they need."""

    def directive(self) -> ir.RegionDirective:
        return ir.ACCDataDirective()


@dataclass(eq=False)
class ACCEnterDataTrans(Transformation):
    """Put `!$acc enter data` before a schedule's first compute region.

    An `exit data` follows its last, so that callers find their arrays up to date.
    """

    #: Overrule the analysis, and leave the data on the device.
    force: bool = False

    action = "keep this data on the device"
    foreign_options = ("async_queue",)

    def check(self, node: ir.Schedule) -> Iterator[Obstacle]:
        span = _span(node)
        if not span:
            advice = "apply ACCParallelTrans or ACCKernelsTrans first"
            yield Obstacle("no-compute-region", node, "nothing here runs on a device", advice)
        elif earlier := node.walk(ir.ACCEnterDataDirective):
            yield Obstacle("already-applied", earlier[0], "there is already an 'enter data'")
        else:
            yield from region_obstacles(ir.ACCEnterDataDirective(), span)

    def overrules(self, obstacle: Obstacle) -> bool:
        return is_waived(obstacle, ir.Waiver(self.force))

    def rewrite(self, node: ir.Schedule) -> ir.Directive:
        directive = ir.ACCEnterDataDirective(waiver=ir.Waiver(self.force))
        node.addchild(directive, _span(node)[0].position)
        return directive


@dataclass(eq=False)
class ACCUpdateTrans(Transformation):
    """Put `!$acc update` around a schedule's host statements, for arrays that are on the device."""

    action = "add updates here"

    def check(self, node: ir.Schedule) -> Iterator[Obstacle]:
        routine = node.ancestor(ir.Routine, include_self=True)
        if routine is None or routine.may_be_pure:
            yield Obstacle("pure-routine", node, "this is not in a routine that can have updates")
        elif node.ancestor((ir.ACCComputeDirective, ir.ACCLoopDirective)) or any(
            isinstance(statement, ir.ACCRoutineDirective) for statement in routine.nodes
        ):
            yield Obstacle("bad-nesting", node, "these statements run on the device")
        arrays = [datum for datum in data_of(effects_of(node.nodes)) if not datum.is_scalar]
        yield from update_obstacles(node.nodes, arrays)

    def rewrite(self, node: ir.Schedule) -> None:
        add_updates(node.nodes)


def _span(schedule: ir.Schedule) -> list[ir.Node]:
    """From the first statement that holds a compute region to the last."""
    places = [at for at, node in enumerate(schedule.nodes) if compute_regions([node])]
    return list(schedule.nodes[places[0] : places[-1] + 1]) if places else []
