"""What --openmp and --opencl do with each loop. Each is run on a copy, and its result is read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.analysis.control import routines_reached
from psytrans.config import current_config
from psytrans.emit.offload import offloads_by_target
from psytrans.emit.offload_survey import is_offloaded, routine_obstacles, survey
from psytrans.lowering import DeviceCode, Target
from psytrans.scheduling.choices import Choices
from psytrans.scheduling.device import restructure
from psytrans.tools.explain.images import Images, Subject, is_loop
from psytrans.tools.explain.report import Outcome, Parallel, Reason
from psytrans.transformations import OMPParallelLoopTrans
from psytrans.transformations.openmp.stack import SAFE_STACK_BYTES

Judged = Sequence[tuple[Subject, Parallel]]
_BY_CHOICE = "nothing forbids it, but the schedule judges it too short to be worth sharing out"


class _Schedule:
    """A tree that has been scheduled. `shared` has the name, if any, of each parallel part."""

    def __init__(self, judged: Judged, tree: ir.FileContainer, shared: dict[ir.Node, str]) -> None:
        self.judged, self.tree, self.shared, self.images = judged, tree, shared, Images(tree)
        self.holders = {outer for node in shared for outer in node.ancestors()}
        #: The routine in which each independent loop was written, by the loop's text.
        self.independent = {
            subject.node.source: _routine_text(subject.node)
            for subject, parallel in judged
            if subject.node.source and parallel.is_independent
        }
        self.callers: dict[ir.Node, list[str]] = {}
        for node, name in shared.items():
            for _, routine in routines_reached([node]):
                self.callers.setdefault(routine, []).append(name)

    def obstacles(self, node: ir.Statement) -> Iterator[Obstacle]:
        """Why a statement, which has independent iterations, is not shared out."""
        raise NotImplementedError

    def outcomes(self) -> list[Outcome]:
        found: dict[ir.Node, Outcome] = {}
        for subject, parallel in self.judged:
            node = subject.node
            is_nested = any(found[outer.node].verdict == "yes" for outer in subject.around())
            found[node] = self._shared(node, parallel, is_nested) or self._left(node, parallel)
        return list(found.values())

    def _shared(self, node: ir.Statement, parallel: Parallel, is_nested: bool) -> Outcome | None:
        paths = [list(image.ancestors(include_self=True)) for image in self.images.of(node)]
        within = [path[: at + 1] for path in paths for at, n in enumerate(path) if n in self.shared]
        if not within:
            callers = [name for path in paths for n in path for name in self.callers.get(n, ())]
            return Outcome("inside", _names(callers)) if callers else None
        # Rewriting may free a loop that could not be shown to be independent as it was written.
        is_top = any(node.source and path[-1].source is node.source for path in within)
        is_inlined = all(self._has_callers_loop(path, node) for path in within)
        is_own = (parallel.is_independent or is_top) and not (is_nested or is_inlined)
        kernels = _names(self.shared[path[-1]] for path in within)
        return Outcome("yes" if is_own else "inside", kernels)

    def _has_callers_loop(self, path: list[ir.Node], node: ir.Statement) -> bool:
        own = _routine_text(node)
        return any(n.source and self.independent.get(n.source, own) is not own for n in path)

    def _left(self, node: ir.Statement, parallel: Parallel) -> Outcome:
        holds = is_loop(node) and not self.holders.isdisjoint(self.images.of(node))
        reason = None
        if parallel.is_independent:
            obstacle = next(self.obstacles(node), Obstacle("not-worthwhile", node, _BY_CHOICE))
            is_repeated = any(obstacle.reason == doubt.text for doubt in parallel.reasons)
            reason = None if is_repeated else Reason.of(obstacle, node)
        return Outcome("holds" if holds else "no", reason=reason)

    def loops_for(self, node: ir.Statement) -> Iterator[ir.Node]:
        """The statements that stand for one, and the new or fused loops that do its work."""
        for image in self.images.of(node):
            around = [outer for outer in image.ancestors() if is_loop(outer)]
            if is_loop(image) or not is_loop(node):
                yield image
            if not is_loop(image):
                yield from (outer for outer in reversed(around) if not outer.source)
                yield from (n for n in around[:1] if is_loop(node) and n.source in self.independent)


def _routine_text(node: ir.Node) -> object:
    routine = node.ancestor(ir.Routine)
    return routine.source if routine else None


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(filter(None, names))))


class Threads(_Schedule):
    """A tree after --openmp."""

    def __init__(self, judged: Judged, tree: ir.FileContainer) -> None:
        loops = (loop for node in tree.walk(ir.LoopDirective) for loop in node.dir_body.nodes)
        super().__init__(judged, tree, dict.fromkeys(loops, ""))

    def obstacles(self, node: ir.Statement) -> Iterator[Obstacle]:
        may_regroup = not current_config().reproducible
        share = OMPParallelLoopTrans(
            enable_reductions=may_regroup, privatise_arrays=True, stack_bytes=SAFE_STACK_BYTES
        )
        for loop in (each for each in self.loops_for(node) if isinstance(each, ir.Loop)):
            # Unlike `validate`, this edits nothing, so the analyses of a long routine are kept.
            for obstacle in share.check(loop):
                is_withheld = obstacle.code == "reduction"
                yield (
                    replace(obstacle, advice="leave out --reproducible")
                    if is_withheld
                    else obstacle
                )


class Kernels(_Schedule):
    """A tree after --opencl."""

    def __init__(self, judged: Judged, tree: ir.FileContainer) -> None:
        offloads = (each for found in offloads_by_target(tree).values() for each in found)
        names: dict[ir.Node, str] = {each.node: each.main.kernel.name for each in offloads}
        super().__init__(judged, tree, names)
        self._kept = cache(self._survey)

    def obstacles(self, node: ir.Statement) -> Iterator[Obstacle]:
        routines = dict.fromkeys(image.ancestor(ir.Routine) for image in self.images.of(node))
        for routine in filter(None, routines):
            yield from routine_obstacles(routine)
            kept = self._kept(routine)
            yield from (kept[loop] for loop in self.loops_for(node) if loop in kept)

    def _survey(self, routine: ir.Routine) -> dict[ir.Node, Obstacle]:
        config = current_config()
        target = Target(config.device_kind, config.reproducible)
        if not is_offloaded(routine):
            # The schedule leaves a routine with no kernel as it was, array syntax and all.
            restructure(routine, target, Choices(fuse=False))
            self.images = Images(self.tree)
        return survey(routine, DeviceCode(target)).kept
