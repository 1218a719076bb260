"""FuseArrayExpressionsTrans."""

from dataclasses import dataclass
from functools import partial

from psytrans import psyir as ir
from psytrans.analysis import refuse
from psytrans.analysis.shapes import Shapes
from psytrans.transformations import primitives
from psytrans.transformations.arrays.allocation import remove_unused
from psytrans.transformations.arrays.array_syntax_to_loops import expand_all, expand_statement
from psytrans.transformations.arrays.elements import Definitions
from psytrans.transformations.arrays.expansion import Expansion, attempt, created_by
from psytrans.transformations.arrays.substitution import Substitution, substitutions_in
from psytrans.transformations.base import Transformation


@dataclass
class FuseArrayExpressionsTrans(Transformation):
    """Turn array syntax into loops, computing temporary arrays where they are read.

        t = transpose(a) + 1          do j = 1, m; do i = 1, n
        b = t*t                 ->      t_value = a(j,i) + 1; b(i,j) = t_value*t_value
                                      end do; end do

    A temporary that nothing names any more loses its declaration.
    """

    #: Split the innermost loop, so that CSHIFT and EOSHIFT leave a clean interior.
    split_edges: bool = True
    #: Expand the array syntax that has nothing to fuse with too, as ArraySyntax2LoopsTrans does.
    expand_rest: bool = True

    action = "fuse the array expressions"

    def rewrite(self, node: ir.Schedule | ir.Container) -> list[ir.Node]:
        before, temporaries = set(node.walk(ir.Statement, stop_type=ir.DataNode)), []
        for body in bodies_in(node):
            temporaries += self._fuse(body)
        if self.expand_rest:
            for body in [node] if isinstance(node, ir.Schedule) else node.walk(ir.Routine):
                expand_all(list(body.nodes), self.split_edges)
        remove_unused(temporaries)
        now = node.walk(ir.Statement, stop_type=ir.DataNode)
        new = {statement for statement in now if statement not in before}
        return [n for n in now if n in new and new.isdisjoint(n.ancestors())]

    def _fuse(self, body: ir.Node) -> list[ir.Symbol]:
        """Returns the temporaries. A reader that cannot be expanded is left out of another try."""
        kept: set[ir.Node] = set()
        while substitutions := substitutions_in(body, kept):
            progress: list[ir.Node] = []
            if attempt(self._substitute, substitutions, progress):
                return [use.symbol for each in substitutions for use in each.uses]
            kept.add(progress[-1])
        return []

    def _substitute(self, substitutions: list[Substitution], progress: list[ir.Node]) -> None:
        definitions: Definitions = {u: each.definition for each in substitutions for u in each.uses}
        roots = {evaluation.root for each in substitutions for evaluation in each.evaluations}
        gone, body = set(definitions.values()), substitutions[0].definition.parent
        assert body is not None
        originals = {each.definition: each.definition.copy() for each in reversed(substitutions)}
        shapes = Shapes()
        feeders: dict[ir.Node, set[ir.Node]] = {}
        for statement in sorted([*roots, *gone], key=lambda node: node.position):
            progress.append(statement)
            uses = [use for use in statement.walk(ir.Reference) if use in definitions]
            direct = {definitions[use] for use in uses}
            feeders[statement] = set[ir.Node](direct).union(*(feeders[each] for each in direct))
            fused = [copy for each, copy in originals.items() if each in feeders[statement]]
            expansion = Expansion(statement, self.split_edges, definitions, shapes)
            if isinstance(statement, ir.Assignment) and statement in gone:
                settle = partial(expansion.settle_operand, statement.rhs, statement, [])
                created_by(settle, statement, fused)
                uses = [use for use in uses if not use.is_descendant_of(statement)]
            else:
                created_by(partial(expand_statement, expansion, statement), statement, fused)
            if any(use.is_descendant_of(body) for use in uses):
                refuse("not-elementwise", statement, "this needs its operand stored")
        for each in substitutions:
            primitives.replace_statement(each.definition, [])


def bodies_in(node: ir.Node) -> list[ir.Schedule]:
    """The lists of statements that run in order, at or beneath a node."""
    bodies = node.walk(ir.Schedule, stop_type=(ir.Where, ir.Forall, ir.DataNode))
    if routine := node.ancestor(ir.Routine, include_self=True):
        bodies = [b for b in bodies if b.ancestor(ir.Routine, include_self=True) is routine]
    return [body for body in bodies if not body.ancestor((ir.Where, ir.Forall))]
