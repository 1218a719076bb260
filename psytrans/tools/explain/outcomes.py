"""What --openmp and --opencl do with each loop. Each is run on a copy, and its result is read."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.analysis.control import routines_reached
from psytrans.config import current_config
from psytrans.emit.offload import offloads_by_target
from psytrans.emit.offload_survey import is_offloaded, routine_obstacles, survey
from psytrans.lowering import Target
from psytrans.lowering.functions import Library
from psytrans.psyir.source import SourceText
from psytrans.scheduling.choices import Choices
from psytrans.scheduling.device import restructure
from psytrans.tools.explain.images import Images, Subject, is_loop
from psytrans.tools.explain.report import Outcome, Parallel, Reason
from psytrans.transformations import OMPParallelLoopTrans, TransformationError

Judged = Sequence[tuple[Subject, Parallel]]


class _Schedule:
    """A tree that has been scheduled. `shared` has the name, if any, of each parallel part."""

    def __init__(self, tree: ir.FileContainer, shared: dict[ir.Node, str]) -> None:
        self.tree, self.shared, self.images = tree, shared, Images(tree)
        self.holders = {outer for node in shared for outer in node.ancestors()}
        self.callers: dict[ir.Node, list[str]] = {}
        for node, name in shared.items():
            for _, routine in routines_reached([node]):
                self.callers.setdefault(routine, []).append(name)

    def obstacles(self, node: ir.Statement) -> Iterator[Obstacle]:
        """Why a statement, which has independent iterations, is not shared out."""
        raise NotImplementedError

    def outcomes(self, judged: Judged) -> list[Outcome]:
        found: dict[ir.Node, Outcome] = {}
        independent = {s.node.source for s, parallel in judged if parallel.is_independent} - {None}
        for subject, parallel in judged:
            is_nested = any(found[outer.node].verdict == "yes" for outer in subject.around())
            is_nested = is_nested or self._is_inlined_in(subject.node, independent)
            found[subject.node] = self._outcome(subject.node, parallel, is_nested)
        return list(found.values())

    def _is_inlined_in(self, node: ir.Statement, loops: set[SourceText | None]) -> bool:
        """Whether every copy of a loop that is in a shared part lies there within other loops."""
        copies = [image for image in self.images.of(node) if image.source is node.source]
        paths = [list(copy.ancestors(include_self=True)) for copy in copies if is_loop(copy)]
        within = [path[1 : at + 1] for path in paths for at, n in enumerate(path) if n in self.shared]
        return bool(within) and all(any(n.source in loops for n in outer) for outer in within)

    def _outcome(self, node: ir.Statement, parallel: Parallel, is_nested: bool) -> Outcome:
        images, is_parallel = self.images.of(node), parallel.is_independent
        around = [outer for image in images for outer in image.ancestors(include_self=True)]
        if parts := [outer for outer in around if outer in self.shared]:
            # Inlining may prove a loop independent that could not be shown to be as written.
            is_top = any(part.source and part.source is node.source for part in parts)
            is_own = not is_nested and (is_parallel or is_top)
            return Outcome(
                "yes" if is_own else "inside", _names(map(self.shared.__getitem__, parts))
            )
        if callers := [name for outer in around for name in self.callers.get(outer, ())]:
            return Outcome("inside", _names(callers))
        holds = is_loop(node) and not self.holders.isdisjoint(images)
        obstacle = next(self.obstacles(node), None) if is_parallel else None
        reason = Reason.of(obstacle, node) if obstacle else None
        if reason and any(reason.text == doubt.text for doubt in parallel.reasons):
            reason = None
        return Outcome("holds" if holds else "no", reason=reason)

    def loops_for(self, node: ir.Statement) -> Iterator[ir.Node]:
        """The loops that now do a statement's work, or else the statement itself."""
        for image in self.images.of(node):
            is_own = is_loop(image) and (is_loop(node) or not image.source)
            around = [outer for outer in image.ancestors() if is_loop(outer)]
            new = [outer for outer in around if not outer.source]
            yield from (
                [image] if is_own else new[::-1] or (around[:1] if is_loop(node) else [image])
            )


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(filter(None, names))))


class Threads(_Schedule):
    """A tree after --openmp."""

    def __init__(self, tree: ir.FileContainer) -> None:
        directives = tree.walk(ir.LoopDirective)
        super().__init__(tree, {loop: "" for node in directives for loop in node.dir_body.nodes})

    def obstacles(self, node: ir.Statement) -> Iterator[Obstacle]:
        may_regroup = not current_config().reproducible
        for loop in self.loops_for(node):
            try:
                if isinstance(loop, ir.Loop):
                    OMPParallelLoopTrans().validate(
                        loop, enable_reductions=may_regroup, privatise_arrays=True
                    )
            except TransformationError as refusal:
                yield from filter(None, [refusal.obstacle])


class Kernels(_Schedule):
    """A tree after --opencl."""

    def __init__(self, tree: ir.FileContainer) -> None:
        offloads = (each for found in offloads_by_target(tree).values() for each in found)
        super().__init__(tree, {each.node: each.launches[0].kernel.name for each in offloads})
        self._kept = cache(self._survey)

    def obstacles(self, node: ir.Statement) -> Iterator[Obstacle]:
        for image in self.images.of(node):
            if routine := image.ancestor(ir.Routine):
                yield from routine_obstacles(routine)
                yield from filter(None, map(self._kept(routine).get, self.loops_for(node)))

    def _survey(self, routine: ir.Routine) -> dict[ir.Node, Obstacle]:
        config = current_config()
        target = Target(config.device_kind, config.reproducible)
        if not is_offloaded(routine):
            # The schedule leaves a routine with no kernel as it was, array syntax and all.
            restructure(routine, target, Choices(fuse=False))
            self.images = Images(self.tree)
        return survey(routine, target, Library(), lambda _: True).kept
