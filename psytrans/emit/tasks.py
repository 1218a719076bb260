"""Waiting for taskloops, target regions and OpenACC queues that the program does not wait for."""

from collections.abc import Callable, Iterable

from psytrans import psyir as ir
from psytrans.analysis import Effects
from psytrans.emit.device import scratch_scalars
from psytrans.emit.sharing import sharing_of
from psytrans.emit.waits import FOLLOWED, Work, missing_waits


def _is_asynchronous(node: ir.Node) -> bool:
    if isinstance(node, ir.ACCComputeDirective):
        return node.async_queue is not False
    if isinstance(node, ir.OMPTaskloopDirective):
        return node.nogroup
    return isinstance(node, ir.OMPTargetDirective) and node.nowait


def _extent(node: ir.Node) -> ir.Node:
    """The statements by whose end a task must have finished."""
    bodies = (outer for outer in node.ancestors() if isinstance(outer, ir.Schedule))
    return next(
        b for b in bodies if isinstance(b, ir.Routine) or not isinstance(b.parent, FOLLOWED)
    )


def _work_of(node: ir.Node, effects: Effects) -> Work:
    if isinstance(node, ir.OMPTaskwaitDirective | ir.ACCWaitDirective):
        return Work(effects, synchronises=True)
    if isinstance(node, ir.OMPTaskloopDirective):
        effects = effects.without(sharing_of(node).unseen)
    elif isinstance(node, ir.OMPTargetDirective | ir.ACCParallelDirective):
        effects = effects.without(scratch_scalars(node))
    moves_data = isinstance(node, ir.ACCStandaloneDirective | ir.ACCDataDirective)
    return Work(effects, lingers=_is_asynchronous(node), is_fence=moves_data)


def add_task_waits(directives: Iterable[ir.Directive]) -> None:
    """Wait for each asynchronous directive as late as is safe."""
    tasks = [directive for directive in directives if _is_asynchronous(directive)]
    for body, is_acc in dict.fromkeys((_extent(t), isinstance(t, ir.ACCDirective)) for t in tasks):
        holders = {outer for task in tasks for outer in task.ancestors()}
        followed = {node for node in holders if isinstance(node, FOLLOWED)}
        # The barrier that ends a `single` also waits for its tasks.
        ends_in_barrier = isinstance(body.parent, ir.OMPSingleDirective) and not body.parent.nowait
        gaps = missing_waits(body, followed.__contains__, _family(is_acc), not ends_in_barrier)
        for gap in gaps:
            gap.fill(ir.ACCWaitDirective() if is_acc else ir.OMPTaskwaitDirective())


def _family(is_acc: bool) -> Callable[[ir.Node, Effects], Work]:
    """One family's wait does nothing for the tasks of the other."""

    def work_of(node: ir.Node, effects: Effects) -> Work:
        is_foreign = isinstance(node, ir.OMPDirective if is_acc else ir.ACCDirective)
        return Work(effects) if is_foreign else _work_of(node, effects)

    return work_of
