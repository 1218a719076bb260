"""What the OpenMP and OpenACC transformations for devices share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError, effects_of, resolve_call
from psytrans.analysis.calls import why_not_found
from psytrans.emit.legality import device_routine_obstacles
from psytrans.emit.waivers import is_waived
from psytrans.transformations.base import Transformation
from psytrans.transformations.region import ParallelRegionTrans


@dataclass(eq=False, kw_only=True)
class DeviceRegionTrans(ParallelRegionTrans):
    """The base of the transformations that run statements on a device."""

    #: Accept character variables, which many compilers cannot offload.
    allow_strings: bool = False

    action = "run these statements on a device"

    def check(self, nodes: list[ir.Statement]) -> Iterator[Obstacle]:
        yield from super().check(nodes)
        for access in () if self.allow_strings else effects_of(nodes).distinct():
            last = access.variable.path[-1]
            if last and last.datatype.category is ir.Category.CHARACTER:
                reason = f"'{access.variable}' is a character variable"
                yield Obstacle("string", access.node, reason, "pass allow_strings=True")


@dataclass(eq=False, kw_only=True)
class DeviceRoutineTrans(Transformation):
    """The base of the transformations that mark a routine, or a call's callees, for a device."""

    #: Overrule the analysis.
    force: bool = False

    action = "make this routine callable on a device"
    positional: ClassVar[tuple[str, ...]] = ("force",)
    foreign_options = ("device_string",)

    def directive(self) -> ir.Directive:
        raise NotImplementedError

    def check(self, node: ir.Routine | ir.Call) -> Iterator[Obstacle]:
        for routine in _routines(node):
            if routine.form not in ("subroutine", "function", "procedure"):
                yield Obstacle("wrong-target", routine, f"a {routine.form} cannot be called")
            yield from device_routine_obstacles(routine)

    def overrules(self, obstacle: Obstacle) -> bool:
        return is_waived(obstacle, ir.Waiver(self.force))

    def rewrite(self, node: ir.Routine | ir.Call) -> None:
        for routine in _routines(node):
            directive = self.directive().preset(waiver=ir.Waiver(self.force))
            if not any(type(other) is type(directive) for other in ir.directives_in(routine)):
                routine.addchild(directive, 0)


def _routines(node: ir.Routine | ir.Call) -> list[ir.Routine]:
    routines = [node] if isinstance(node, ir.Routine) else resolve_call(node)
    if not routines:
        assert isinstance(node, ir.Call)
        raise ObstacleError(Obstacle("callee-not-found", node, why_not_found(node), proven=False))
    return routines
