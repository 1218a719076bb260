"""The fewest barriers."""

from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.emit.nesting import is_collective
from psytrans.transformations.base import Transformation


@dataclass(eq=False)
class OMPMinimiseSyncTrans(Transformation):
    """Drop every barrier and taskwait of a routine, implicit ones too.

    Writing puts back those that the dependences need, each as late as it can be.
    """

    action = "remove barriers here"

    def rewrite(self, node: ir.Routine) -> None:
        for directive in ir.directives_in(node):
            if isinstance(directive, ir.OMPBarrierDirective | ir.OMPTaskwaitDirective):
                directive.detach()
            elif isinstance(directive, ir.OMPDoDirective | ir.OMPSingleDirective):
                directive.nowait = is_collective(directive)
