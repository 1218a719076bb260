"""Moving a statement among its neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, directive_obstacles, jump_obstacles
from psytrans.transformations.base import OptionError, Transformation
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.legality import order_free, reversed_dependences
from psytrans.transformations.loops.surroundings import drop_unused_label


@dataclass(eq=False)
class MoveTrans(Transformation):
    """Move a statement to just before or after another of the same list."""

    action = "move the statement"
    positional = ("position",)

    #: "before" or "after".
    position: str = "before"

    def check(self, node: ir.Statement, location: ir.Statement) -> Iterator[Obstacle]:
        if self.position not in ("before", "after"):
            raise OptionError(f"{self.name}: 'position' must be 'before' or 'after'")
        body = node.parent
        is_executable = isinstance(body, ir.Schedule) and not isinstance(body, ir.Specification)
        if not is_executable or location.parent is not body or isinstance(node, ir.Routine):
            reason = "the two are not executable statements of the same block"
            yield Obstacle("different-blocks", location, reason, related=(node,))
            return
        first, second = self._exchanged(node, location)
        if not first or not second:
            return
        yield from directive_obstacles([*first, *second])
        for statement in (*first, *second):
            for directive in statement.walk(ir.StandaloneDirective, stop_type=ir.RegionDirective):
                reason = f"'{directive.spelling}' orders the statements around it"
                yield Obstacle("under-directive", directive, reason)
        yield from jump_obstacles(first)
        yield from jump_obstacles(second)
        yield from reversed_dependences(
            [*first, *second],
            first,
            second,
            lambda _: "true",
            order_free([first, second], second[-1]),
            "in an order that the move would reverse",
        )

    @keeping_directives
    def rewrite(self, node: ir.Statement, location: ir.Statement) -> ir.Statement:
        first, second = self._exchanged(node, location)
        if first and second:
            assert node.parent is not None
            drop_unused_label(second[-1])
            node.parent.children[first[0].position : second[-1].position + 1] = [*second, *first]
        return node

    def _exchanged(self, node: ir.Node, location: ir.Node) -> tuple[list[ir.Node], list[ir.Node]]:
        """The two runs of statements that change places."""
        source, target = node.position, location.position + (self.position == "after")
        if target > source:
            return [node], node.siblings[source + 1 : target]
        return node.siblings[target:source], [node]
