"""Which of the user's lines each written line stands for. The writer tells it as it goes."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, repeat, takewhile
from typing import Literal, NamedTuple

from psytrans import psyir as ir
from psytrans.errors import Location
from psytrans.fortran import inert
from psytrans.fortran.groups import split_lines
from psytrans.psyir.source import SourceText

Origins = tuple[Location, ...]
#: What a chunk of output is to a statement: the lines before it, it with any lines around it,
#: its own text, or the lines after it. "new" is laid out afresh, and "variants" is a merged region.
Portion = Literal["leading", "whole", "text", "trailing", "new", "variants"]


class MappedText(NamedTuple):
    """Fortran, and for each of its lines the user's lines that it stands for, the chief one first.

    A line that serves no statement, such as a kernel's source in a string, has none.
    """

    text: str
    origins: tuple[Origins, ...]

    def origin(self, line: int) -> Location | None:
        """The user's line to blame for a line of the text, counting from 1."""
        places = self.origins[line - 1] if 0 < line <= len(self.origins) else ()
        return places[0] if places else None


class Tracer:
    """Follows the chunks of a Page."""

    def __init__(self) -> None:
        self._marks: dict[int, tuple[SourceText | ir.Node | None, Portion]] = {}
        #: The origins of the lines that were last taken from the page.
        self._taken: list[Origins] = []
        #: The places at which each line stands in the variants that are waiting to be merged.
        self._variants: dict[str, dict[Origins, None]] = defaultdict(dict)

    def mark(self, chunk: int, subject: SourceText | ir.Node | None, part: Portion) -> None:
        self._marks[chunk] = subject, part

    def take(self, chunks: list[str], start: int) -> None:
        """Work out the origins of the chunks from `start` on, which are leaving the page."""
        self._taken, is_line_open = [], False
        for at, chunk in enumerate(chunks[start:], start):
            subject, part = self._marks.pop(at, (None, "new"))
            places = self._origins(chunk, subject, part)
            for line, origins in zip(split_lines(chunk), places, strict=False):
                if is_line_open:
                    origins = tuple(dict.fromkeys((*self._taken.pop(), *origins)))
                self._taken.append(origins)
                is_line_open = not line.endswith("\n")
        for line, origins in zip(split_lines("".join(chunks[start:])), self._taken, strict=True):
            self._variants[inert.unmarked(line)][origins] = None

    def finished(self, text: str) -> tuple[Origins, ...]:
        """The origins of what `inert.reveal` leaves of the text that was last taken."""
        return tuple(compress(self._taken, inert.surviving(text)))

    def _origins(
        self, chunk: str, subject: SourceText | ir.Node | None, part: Portion
    ) -> Iterator[Origins]:
        if part == "variants":
            yield from map(self._from_variants, split_lines(chunk))
        elif isinstance(subject, SourceText):
            yield from ((subject.file.location(n),) for n in _numbers(subject, part))
        else:
            yield from repeat(origins_of(subject) if subject else ())

    def _from_variants(self, line: str) -> Origins:
        """Lines that read the same take their places in order."""
        waiting = self._variants[inert.unmarked(line)]
        origins = min(waiting, default=())
        if len(waiting) > 1:
            del waiting[origins]
        return origins


def _numbers(source: SourceText, part: Portion) -> Iterator[int]:
    """The line numbers of a part of a statement. Lines that were added to it repeat the last."""
    own = source.lines
    before = range(own.start - source.leading.count("\n"), own.start)
    after = range(own.stop, own.stop + source.trailing.count("\n"))
    parts = {"leading": [before], "text": [own], "trailing": [after], "new": []}
    number = own.start
    for numbers in parts.get(part, [before, own, after]):
        for number in numbers:
            yield number
    yield from repeat(number)


def origins_of(node: ir.Node) -> Origins:
    """The user's lines that a statement stands for, though it may have no text of theirs."""
    if node.source or node.location is None:
        return _held_by(node)
    generated = takewhile(lambda outer: not outer.source, node.ancestors(include_self=True))
    around = [outer for outer in generated if isinstance(outer, ir.Statement)]
    # What is generated for a statement comes before it.
    later = [] if isinstance(node.parent, ir.Specification) else node.siblings[node.position :]
    return next(filter(None, map(_held_by, [*around, *later])), (node.location,))


def _held_by(node: ir.Node) -> Origins:
    """The lines of a statement, or of those that it was derived from; or else of those it holds."""
    if node.source:
        return (node.source.location,)
    derived_from = node.derived_from if isinstance(node, ir.Statement) else ()
    inner = derived_from or (() if node.is_simple else node.nodes)

    def find() -> Origins:
        return tuple(dict.fromkeys(place for part in inner for place in _held_by(part)))

    return node.cached("origins", find) if inner else ()
