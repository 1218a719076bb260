"""OpenMP's loop directives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.config import current_config
from psytrans.transformations.base import OptionError
from psytrans.transformations.openmp.stack import stack_obstacles
from psytrans.transformations.parallel_loop import ParallelLoopTrans

_DIRECTIVES: dict[str, type[ir.LoopDirective]] = {
    "do": ir.OMPDoDirective,
    "paralleldo": ir.OMPParallelDoDirective,
    "teamsdistributeparalleldo": ir.OMPTeamsDistributeParallelDoDirective,
    "teamsloop": ir.OMPTeamsLoopDirective,
    "loop": ir.OMPLoopDirective,
}
_SCHEDULE = re.compile(r"auto|runtime|none|(?:static|dynamic|guided)(?:,[1-9][0-9]*)?")


@dataclass(eq=False)
class OMPLoopTrans(ParallelLoopTrans):
    """Put a loop directive of any kind on a loop.

    do i = 1, n; a(i) = 0; end do   ->   !$omp do schedule(auto)
                                         do i = 1, n; a(i) = 0; end do
    """

    #: do, paralleldo, teamsdistributeparalleldo, teamsloop or loop.
    omp_directive: str = "do"
    #: auto, runtime, none, or static, dynamic or guided with an optional chunk, as in "static,4".
    omp_schedule: str = "auto"
    #: Make sums the same on every run. None takes `reproducible_reductions` from the configuration.
    reprod: bool | None = None
    #: Refuse if a thread may need more bytes of stack than this, or an amount that is not constant.
    stack_bytes: int | None = None

    def __post_init__(self) -> None:
        self.directive()

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        yield from super().check(node)
        if self.stack_bytes is not None:
            self.require_whole_number("stack_bytes", self.stack_bytes)
            yield from stack_obstacles(node, self.stack_bytes)

    def _kind(self) -> type[ir.LoopDirective]:
        if self.omp_directive not in _DIRECTIVES:
            raise OptionError(
                f"{self.name}: 'omp_directive' must be one of {', '.join(_DIRECTIVES)}, "
                f"not {self.omp_directive!r}"
            )
        return _DIRECTIVES[self.omp_directive]

    def directive(self) -> ir.LoopDirective:
        kind, schedule = self._kind(), str(self.omp_schedule).lower().replace(" ", "")
        if not _SCHEDULE.fullmatch(schedule):
            raise OptionError(
                f"{self.name}: 'omp_schedule' must be auto, runtime, none, or static, dynamic or "
                f"guided with an optional chunk size, as in 'static,4'; not {self.omp_schedule!r}"
            )
        reprod = current_config().reproducible_reductions if self.reprod is None else self.reprod
        if not issubclass(kind, ir.OMPDoDirective):
            return kind(reprod=reprod)
        nowait = self.nowait and kind is ir.OMPDoDirective
        return kind(omp_schedule=schedule, nowait=nowait, reprod=reprod)


@dataclass(eq=False)
class OMPParallelLoopTrans(OMPLoopTrans):
    """Put `!$omp parallel do` on a loop."""

    positional = ("force_private", "enable_reductions")

    def _kind(self) -> type[ir.LoopDirective]:
        return ir.OMPParallelDoDirective
