"""Loops as tasks, and the waits between them."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.config import current_config
from psytrans.emit.tasks import add_task_waits
from psytrans.transformations.base import OptionError, Transformation
from psytrans.transformations.parallel_loop import ParallelLoopTrans


@dataclass(eq=False)
class OMPTaskloopTrans(ParallelLoopTrans):
    """Put `!$omp taskloop` on a loop. With `nogroup`, the wait comes as late as is safe."""

    #: The least iterations in a task.
    grainsize: int | None = None
    #: The number of tasks, in place of `grainsize`.
    num_tasks: int | None = None
    #: Do not wait for the tasks at the end of the loop.
    nogroup: bool | None = False

    def __post_init__(self) -> None:
        self.directive()

    def directive(self) -> ir.LoopDirective:
        sizes = [size for size in (self.grainsize, self.num_tasks) if size is not None]
        if len(sizes) > 1 or not all(type(size) is int and size > 0 for size in sizes):
            raise OptionError(f"{self.name} takes one positive 'grainsize' or 'num_tasks'")
        return ir.OMPTaskloopDirective(
            grainsize=self.grainsize,
            num_tasks=self.num_tasks,
            nogroup=bool(self.nogroup or self.nowait),
            reprod=current_config().reproducible_reductions,
        )


@dataclass(eq=False)
class OMPTaskwaitTrans(Transformation):
    """Put the taskwaits of a parallel region in the tree. Writing would add them in any case."""

    #: Refuse a region that has no taskloop.
    fail_on_no_taskloop: bool = True

    action = "add taskwaits here"

    def check(self, node: ir.OMPParallelDirective) -> Iterator[Obstacle]:
        if self.fail_on_no_taskloop and not node.walk(ir.OMPTaskloopDirective):
            reason = "the region holds no taskloop"
            yield Obstacle("no-taskloop", node, reason, "pass fail_on_no_taskloop=False")

    def rewrite(self, node: ir.OMPParallelDirective) -> None:
        add_task_waits(ir.directives_in(node))
