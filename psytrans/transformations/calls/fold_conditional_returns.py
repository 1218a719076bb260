"""Replace early returns by the conditions under which the rest runs."""

from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.transformations.base import Transformation
from psytrans.transformations.calls.early_returns import fold_returns


@dataclass
class FoldConditionalReturnExpressionsTrans(Transformation):
    """Put the statements after a conditional RETURN under the opposite condition.

        if (i > n) return            if (.not. (i > n)) then
        a(i) = 0              ->       a(i) = 0
                                     end if

    A RETURN that no IF can stand for, such as one in a loop, stays.
    """

    action = "fold this routine's returns"

    def rewrite(self, node: ir.Routine) -> ir.Routine:
        fold_returns(node)
        return node
