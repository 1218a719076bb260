"""Find the #if groups that cut through Fortran, and the least text around them that is whole."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from psytrans.errors import SourceError
from psytrans.fortran import inert
from psytrans.fortran.groups import Excerpt, IfGroup, flattened, nest_cpp_lines
from psytrans.fortran.keywords import classify, spans_both_parts
from psytrans.fortran.scanner import scan
from psytrans.fortran.structure import Builder, OpenBlock
from psytrans.psyir.source import SourceText

#: A statement with more distinct conditions inside it than this stays one pinned statement.
MAX_CONDITIONS_IN_STATEMENT = 3


class Region(NamedTuple):
    """Whole statements and blocks, and the first line of the first group that cuts them."""

    lines: range
    group: int


def cut_regions(excerpt: Excerpt, builder: Builder) -> list[Region]:
    """The regions of an excerpt, in order. `builder` stands where the excerpt starts."""
    groups = [item for item in flattened(nest_cpp_lines(excerpt)) if isinstance(item, IfGroup)]
    if not groups:
        return []
    cutting, spans = _cut_statements(scan(excerpt)[0], groups)
    # Blocks are followed through the first branch of each group that cuts a statement.
    skeleton = excerpt.cut(excerpt.numbers)
    for group in cutting:
        inert.settle(skeleton, group, 0)
    survey = _Survey(builder.fork(), [group.lines.start for group in cutting])
    is_whole = survey.run(scan(skeleton)[0], _merged(spans))
    cuts = sorted(survey.cuts)
    if not cuts:
        return []
    found = _merged(survey.spans()) if is_whole else [excerpt.numbers]
    return [Region(lines, cuts[bisect_left(cuts, lines.start)]) for lines in found]


def _cut_statements(
    statements: list[SourceText], groups: list[IfGroup]
) -> tuple[list[IfGroup], list[range]]:
    """The groups with a directive inside a statement, and the lines of both."""
    by_line = {line: group for group in groups for d in group.directives for line in d.lines}
    cutting: dict[IfGroup, None] = {}
    spans = []
    for statement in statements:
        if statement.is_pinned and not statement.keyword:
            lines = statement.lines
            inside = list(dict.fromkeys(by_line[line] for line in lines if line in by_line))
            is_enclosed = all(g.lines.start in lines and g.lines.stop in lines for g in inside)
            conditions = {group.directives[0].rest for group in inside}
            if inside and not (is_enclosed and len(conditions) > MAX_CONDITIONS_IN_STATEMENT):
                cutting |= dict.fromkeys(inside)
                spans += [lines, *(group.lines for group in inside)]
    return list(cutting), spans


def _merged(spans: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start < merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged


@dataclass
class _OpenGroup:
    line: int
    before: tuple[OpenBlock, ...]
    #: The blocks open at the end of each branch, where they differ from those before.
    changes: list[tuple[OpenBlock, ...]] = field(default_factory=list)
    is_cut: bool = False
    #: Whether it stands for statements that groups cut, and not for a group of its own.
    is_statement: bool = False
    #: The kinds of statement that stand directly in it.
    keywords: set[str] = field(default_factory=set)


class _Survey:
    """Follows the blocks through every branch, each from where its group began."""

    def __init__(self, builder: Builder, cuts: list[int]) -> None:
        self.builder = builder
        #: The first line of each group that cuts something.
        self.cuts = cuts
        self._open: list[_OpenGroup] = []
        self._spans: list[range] = []
        #: The first lines of the blocks that are cut, and where each block ends.
        self._cut_blocks: set[int] = set()
        self._ends: dict[int, int] = {}

    def spans(self) -> list[range]:
        blocks = (range(line, self._ends.get(line, line + 1)) for line in self._cut_blocks)
        return [*self._spans, *blocks]

    def run(self, statements: list[SourceText], cut_statements: list[range]) -> bool:
        """Return whether the blocks that were followed all came to a proper end."""
        is_whole, waiting = True, deque(statements)
        for lines in cut_statements:
            while waiting and waiting[0].line < lines.start:
                is_whole &= self._take(waiting.popleft())
            self._open.append(_OpenGroup(lines.start, self.builder.state, is_statement=True))
            while waiting and waiting[0].line < lines.stop:
                is_whole &= self._take(waiting.popleft())
            self._leave(lines.stop)
        for statement in waiting:
            is_whole &= self._take(statement)
        return is_whole and len(self.builder.stack) == 1 and not self._open

    def _take(self, statement: SourceText) -> bool:
        if statement.keyword == "#":
            classify(statement, "body")
        is_stray = not self._open or self._open[-1].is_statement
        if statement.keyword in ("#else", "#endif") and is_stray:
            return False  # Its #if is inside a statement under this setting alone.
        if statement.keyword == "#if":
            self._open.append(_OpenGroup(statement.line, self.builder.state))
        elif statement.keyword == "#else":
            self._end_branch()
        elif statement.keyword == "#endif":
            self._leave(statement.lines.stop)
        else:
            before, stop = list(self.builder.stack), statement.lines.stop
            try:
                self.builder.add(statement)
            except SourceError:
                if self._open:
                    self._open[-1].is_cut = True
                return False
            for group in self._open:
                if len(group.before) == len(before):
                    group.keywords.add(statement.keyword)
            for block in before[len(self.builder.stack) :]:
                self._ends[block.line] = stop
        return True

    def _end_branch(self) -> None:
        group, after = self._open[-1], self.builder.state
        if after != group.before:
            group.changes.append(after)
            self._cut_blocks |= {block.line for block in set(after) ^ set(group.before)}
            self.builder.state = group.before

    def _leave(self, stop: int) -> None:
        self._end_branch()
        group = self._open.pop()
        if len(group.before) > 1 and spans_both_parts(group.keywords):
            group.is_cut = True
            self._cut_blocks.add(group.before[-1].line)
        if group.changes:
            self.builder.state = group.changes[0]
        if group.changes or group.is_cut or group.is_statement:
            self._spans.append(range(group.line, stop))
            if not group.is_statement:
                self.cuts.append(group.line)
