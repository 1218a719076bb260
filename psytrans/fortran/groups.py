"""The preprocessor's view of a file: its directive lines, nested in #if groups."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from psytrans.errors import SourceError
from psytrans.fortran.conditions import Macros
from psytrans.psyir.source import SourceFile

MAX_GROUP_DEPTH = 200
OPENING_WORDS = ("if", "ifdef", "ifndef")
DIVIDING_WORDS = ("elif", "elifdef", "elifndef", "else")

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_DIRECTIVE = re.compile(r"\ufeff?[ \t]*#[ \t]*(\w*)")
_INCLUDE = re.compile(r"""\ufeff?[ \t]*include[ \t]*(['"].*?['"])""", re.I)
_NOT_CODE = re.compile(r"\\[ \t]*\r?\n|/\*.*?(?:\*/|$)", re.S)


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only a newline ends one."""
    return _LINE.findall(text)


@dataclass(eq=False)
class Excerpt:
    """Consecutive lines of a file. Everything here counts lines as the file does, from 1."""

    file: SourceFile
    lines: list[str]
    first: int = 1
    #: For an include file, what it has been read as in each kind of place.
    readings: dict[str, Any] = field(default_factory=dict, init=False)

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + len(self.lines))

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def cut(self, numbers: range) -> Self:
        """A copy of some of the lines."""
        lines = self.lines[numbers.start - self.first : numbers.stop - self.first]
        return replace(self, lines=lines, first=numbers.start)

    def prefix(self, number: int, mark: str) -> None:
        self.lines[number - self.first] = mark + self.lines[number - self.first]


class CppLine(NamedTuple):
    """`#word rest`. An INCLUDE line has the word "INCLUDE"."""

    lines: range
    word: str
    rest: str


@dataclass(eq=False)
class IfGroup:
    """`#if` to `#endif`. Each directive but the last is followed by a body."""

    directives: list[CppLine] = field(default_factory=list)
    bodies: list[list["CppLine | IfGroup"]] = field(default_factory=list)

    @property
    def lines(self) -> range:
        return range(self.directives[0].lines.start, self.directives[-1].lines.stop)

    def body_lines(self, branch: int) -> range:
        return range(self.directives[branch].lines.stop, self.directives[branch + 1].lines.start)

    def outcomes(self, macros: Macros, *, whole: bool = False) -> dict[int, Macros]:
        """The branches that may be compiled, each with what is then known of the macros.

        The number after the last branch stands for none being compiled.
        """
        found: dict[int, Macros] = {}
        remaining = macros.branch()
        for branch, directive in enumerate(self.directives[:-1]):
            condition = remaining.condition(directive.word, directive.rest)
            truth = remaining.truth(condition)
            if truth:
                return found | {branch: remaining}
            if truth is None:
                found[branch], remaining = remaining.branch(), remaining.branch()
                found[branch].assume(condition, True, whole=whole)
                remaining.assume(condition, False, whole=whole)
        return found | {len(self.bodies): remaining}


def cpp_lines(excerpt: Excerpt) -> Iterator[CppLine]:
    numbered = enumerate(excerpt.lines, excerpt.first)
    for number, line in numbered:
        match = _DIRECTIVE.match(line) if "#" in line else None
        if match and not (excerpt.file.fixed_form and line.startswith("     #")):
            pieces = [line[match.end() :]]
            while pieces[-1].rstrip().endswith("\\") and (following := next(numbered, None)):
                pieces.append(following[1])
            rest = _NOT_CODE.sub("", "".join(pieces)).strip()
            yield CppLine(range(number, number + len(pieces)), match[1], rest)
        elif match := _INCLUDE.match(line):
            yield CppLine(range(number, number + 1), "INCLUDE", match[1])


def nest_cpp_lines(excerpt: Excerpt) -> list[CppLine | IfGroup]:
    """The directives of an excerpt, in their groups."""
    stack = [IfGroup(bodies=[[]])]
    for directive in cpp_lines(excerpt):
        word = directive.word
        if word in OPENING_WORDS:
            group = IfGroup([directive], [[]])
            stack[-1].bodies[-1].append(group)
            stack.append(group)
            if len(stack) > MAX_GROUP_DEPTH:
                raise _fault(excerpt, directive, f"nests more than {MAX_GROUP_DEPTH} deep")
        elif word not in (*DIVIDING_WORDS, "endif"):
            stack[-1].bodies[-1].append(directive)
        elif len(stack) == 1:
            raise _fault(excerpt, directive, "belongs to no #if")
        elif word == "endif":
            stack.pop().directives.append(directive)
        else:
            stack[-1].directives.append(directive)
            stack[-1].bodies.append([])
    if len(stack) > 1:
        raise _fault(excerpt, stack[-1].directives[0], "has no #endif")
    return stack[0].bodies[0]


def flattened(items: list[CppLine | IfGroup]) -> Iterator[CppLine | IfGroup]:
    """The items in order, each group before what it holds."""
    for item in items:
        yield item
        for body in item.bodies if isinstance(item, IfGroup) else ():
            yield from flattened(body)


def _fault(excerpt: Excerpt, directive: CppLine, reason: str) -> SourceError:
    place = excerpt.file.location(directive.lines.start)
    return SourceError(place, f"this #{directive.word} {reason}")
