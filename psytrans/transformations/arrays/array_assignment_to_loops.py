"""ArrayAssignment2LoopsTrans."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.transformations.arrays.array_syntax_to_loops import (
    expand,
    expand_all,
    outermost_masked,
)
from psytrans.transformations.arrays.expansion import Expansion, created_by
from psytrans.transformations.base import Transformation


@dataclass
class ArrayAssignment2LoopsTrans(Transformation):
    """Turn an array assignment, or the whole WHERE or FORALL around one, into loops.

        a(2:n) = b(1:n-1) + c      ->      do i = 2, n; a(i) = b(i-1) + c; end do

    If the two sides overlap, the value goes through a temporary, so that both nests are parallel.
    """

    #: Accept an assignment of characters.
    allow_strings: bool = False
    #: Accepted for scripts. The log holds every refusal, and the text is left alone.
    verbose: bool = False
    #: Split the innermost loop, so that CSHIFT and EOSHIFT leave a clean interior.
    split_edges: bool = False

    action = "turn this assignment into loops"

    def check(self, node: ir.Assignment | ir.Where | ir.Forall) -> Iterator[Obstacle]:
        if node.ancestor(ir.Routine) is None:
            yield Obstacle("not-executable", node, "it is no longer in a routine")
        for assignment in outermost_masked(node).walk(ir.Assignment):
            if assignment.lhs.datatype.category is ir.Category.CHARACTER and not self.allow_strings:
                yield Obstacle("strings", assignment, "it assigns text", "pass allow_strings=True")

    def rewrite(self, node: ir.Assignment | ir.Where | ir.Forall) -> list[ir.Node]:
        statement = outermost_masked(node)
        expansion = Expansion(statement, self.split_edges)
        created = created_by(partial(expand, expansion, statement), statement)
        if isinstance(statement, ir.Forall):
            expand_all([new for new in created if isinstance(new, ir.Loop)], self.split_edges)
        return created
