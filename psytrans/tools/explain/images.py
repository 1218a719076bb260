"""Finding the user's statements again in a transformed copy of their tree."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.psyir.source import SourceText


class Subject(NamedTuple):
    """A loop or an array statement, as it was written."""

    node: ir.Statement
    #: The loop around it.
    outer: "Subject | None"

    def around(self) -> Iterator["Subject"]:
        if self.outer:
            yield self.outer
            yield from self.outer.around()


def statements_in(node: ir.Node) -> list[ir.Statement]:
    """The executable statements at or beneath a node, without those of internal procedures."""
    tops = node.nodes if isinstance(node, ir.Routine) else [node]
    return [inner for top in tops for inner in top.walk(ir.Statement) if inner.is_statement]


def is_loop(node: ir.Node) -> bool:
    return bool(getattr(node, "is_do_statement", False))


class Images:
    """The statements that stand for each of the user's, after inlining, expansion and fusion."""

    def __init__(self, tree: ir.Node) -> None:
        self._by_text: dict[SourceText, list[ir.Statement]] = defaultdict(list)
        for routine in tree.walk(ir.Routine):
            for statement in statements_in(routine):
                for text in dict.fromkeys(_texts(statement)):
                    self._by_text[text].append(statement)

    def of(self, node: ir.Statement) -> list[ir.Statement]:
        """A loop that has been fused into another is stood for by the statements of its body."""
        own = dict.fromkeys(self._of_statement(node))
        if not is_loop(node):
            return list(own)
        inner = (image for part in statements_in(node)[1:] for image in self._of_statement(part))
        loose = (image for image in inner if own.keys().isdisjoint(image.ancestors()))
        return list(own | dict.fromkeys(loose))

    def _of_statement(self, node: ir.Statement) -> list[ir.Statement]:
        return [image for text in _texts(node) for image in self._by_text.get(text, ())]


def _texts(statement: ir.Statement) -> Iterator[SourceText]:
    if statement.source:
        yield statement.source
    for original in statement.derived_from:
        yield from _texts(original)
