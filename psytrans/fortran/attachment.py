"""Directives that apply to a statement although preprocessor lines stand between the two.

    #ifdef _OPENMP
    !$omp parallel do
    #endif
    do i = 1, n

The text stays with the `#` line next to it. The statement only learns that it applies.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from psytrans.fortran.scanner import CLOSING_DIRECTIVE
from psytrans.fortran.structure import Part, statements_of
from psytrans.psyir.source import SourceText, directive_lines

#: A closing directive counts for this many statements. Past them, its region seems to stay open.
_MAX_CLOSED = 32


class _Point(NamedTuple):
    """Over all settings, the directives that await a statement and the statements just passed."""

    waiting: tuple[str, ...] = ()
    last: tuple[SourceText, ...] = ()

    def joined(self, other: "_Point") -> "_Point":
        return _Point(
            tuple(dict.fromkeys(self.waiting + other.waiting)),
            tuple(dict.fromkeys(self.last + other.last))[:_MAX_CLOSED],
        )


@dataclass
class _OpenGroup:
    #: Where each branch starts, and where those so far have ended.
    before: _Point
    after: _Point
    has_else: bool = False


def attach_guarded_directives(parts: list[Part]) -> None:
    """Fill in each statement's `guarded_before` and `guarded_after`."""
    point = _Point()
    groups: list[_OpenGroup] = []
    for text in (text for part in parts for text in statements_of(part)):
        if text.keyword not in ("#", "#if", "#else", "#endif"):
            text.guarded_before, point = point.waiting, _Point((), (text,))
            continue
        leading = directive_lines(text.leading)
        closing = tuple(filter(CLOSING_DIRECTIVE.match, leading))
        _close(point, closing)
        point = point.joined(_Point(tuple(line for line in leading if line not in closing)))
        if text.keyword == "#if":
            groups.append(_OpenGroup(point, _Point()))
        elif text.keyword == "#else":
            group = groups[-1]
            group.after, point = group.after.joined(point), group.before
            group.has_else = text.code.lstrip("# \t").startswith("else")
        elif text.keyword == "#endif":
            group = groups.pop()
            point = group.after.joined(point)
            point = point if group.has_else else point.joined(group.before)
        _close(point, directive_lines(text.trailing))


def _close(point: _Point, lines: Iterable[str]) -> None:
    for line in lines:
        for text in point.last:
            text.guarded_after += (line,)
