"""The base of the transformations that put a directive on one loop."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.analysis.reductions import COMBINERS
from psytrans.emit.legality import region_obstacles
from psytrans.emit.sharing import sharing_of
from psytrans.emit.waivers import is_waived
from psytrans.transformations.base import OptionError
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.region import run_obstacles, variable_names


@dataclass(eq=False, kw_only=True)
class ParallelLoopTrans(LoopTrans):
    """The base of the transformations that share out a loop. A subclass supplies the directive."""

    #: At most how many nested loops to cover; True for as many as can be.
    collapse: bool | int | None = False
    #: Overrule the analysis.
    force: bool = False
    #: Variables that carry no dependence, whatever the analysis finds.
    ignore_dependencies_for: Iterable[Any] | None = None
    #: Variables of which each thread has its own, whatever the analysis finds.
    force_private: Iterable[Any] = ()
    #: Let each thread have its own copy of a work array.
    privatise_arrays: bool = False
    #: Let all reductions be regrouped.
    enable_reductions: bool = False
    #: Let the reductions of these operators and intrinsics be regrouped.
    reduction_ops: Iterable[Any] | None = None
    #: Mark an OpenACC loop `seq`.
    sequential: bool = False
    #: Drop the barrier at its end, unless the next statement needs it.
    nowait: bool = False

    action = "run this loop in parallel"
    foreign_options = ("device_string",)

    @property
    def waiver(self) -> ir.Waiver:
        ignored = variable_names("ignore_dependencies_for", self.ignore_dependencies_for)
        return ir.Waiver(self.force, not self.node_type_check, ignored)

    def directive(self) -> ir.LoopDirective:
        """A new directive, with the fields that only its own class has."""
        raise NotImplementedError

    def _directive_for(self, loop: ir.Loop) -> ir.LoopDirective:
        if not isinstance(self.collapse, int | None) or (self.collapse or 0) < 0:
            raise OptionError(f"{self.name}: 'collapse' must be True, False or a number of loops")
        if not all(isinstance(op, ir.Operator | ir.Intrinsic) for op in self.reduction_ops or ()):
            raise OptionError(f"{self.name}: 'reduction_ops' must list operators and intrinsics")
        return self.directive().preset(
            waiver=self.waiver,
            collapse=len(loop.loops()) if self.collapse is True else self.collapse or 1,
            reduction_ops=tuple(self.reduction_ops or COMBINERS * self.enable_reductions),
            privatise_arrays=self.privatise_arrays,
            force_private=variable_names("force_private", self.force_private),
        )

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        directive = self._directive_for(node)
        if self.sequential and isinstance(directive, ir.OMPDirective):
            raise OptionError(f"{self.name}: only OpenACC has 'sequential' loops")
        yield from run_obstacles([node])
        yield from region_obstacles(directive, [node])

    def overrules(self, obstacle: Obstacle) -> bool:
        return is_waived(obstacle, self.waiver)

    def rewrite(self, node: ir.Loop) -> ir.LoopDirective:
        directive = self._directive_for(node)
        if directive.collapse > 1:
            directive.preset(collapse=len(sharing_of(directive, node).nest))
        return directive.enclose([node])
