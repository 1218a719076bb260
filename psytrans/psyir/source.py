"""The user's text, as the statements of a tree own it."""

import re
from dataclasses import dataclass

from psytrans.errors import Location

DIRECTIVE_LINE = re.compile(
    r"^(?:[ \t]*!|[c*])(?:\$[a-z]\w+|(?:dir|dec|gcc|nec|ibm|pgi)[$*]|ocl )[^\r\n]*", re.I | re.M
)


@dataclass(frozen=True)
class SourceFile:
    """Where text came from, and the conventions that it follows."""

    path: str
    fixed_form: bool = False
    fixed_width: int = 72
    newline: str = "\n"


@dataclass(eq=False, slots=True)
class SourceText:
    """One statement as it was written. Joined in order, these give back the whole file."""

    file: SourceFile
    line: int
    #: The statement's own bytes, through its newline or semicolon.
    text: str
    #: The statement on one line, without its label, comments and continuation marks.
    code: str
    #: The (start, stop) ranges of `text` that `code` was taken from.
    spans: tuple[tuple[int, int], ...]
    label: int | None = None
    #: Whole lines before the statement: blanks, comments and directives.
    leading: str = ""
    #: Lines after it that close what it opened, such as `!$omp end do`.
    trailing: str = ""
    #: The statement that precedes it on the same line.
    follows: "SourceText | None" = None
    #: What kind of statement it is: "do", "end if", "=" for an assignment, "" if unknown.
    keyword: str = ""
    construct_name: str | None = None
    #: The statement that opens the block it was read in, so that moved text can be re-indented.
    outer: "SourceText | None" = None
    #: Whether #if or `!$` lines cut through it, so that only its own text is known to be right.
    is_pinned: bool = False

    @property
    def location(self) -> Location:
        return Location(self.file.path, self.line)

    @property
    def indent(self) -> str:
        """The blanks before the first statement on its line. A label counts as blanks."""
        first = self
        while first.follows:
            first = first.follows
        start = first.spans[0][0]
        stop = len(first.text) - len(first.text[start:].lstrip(" \t"))
        if self.file.fixed_form:
            return " " * (6 + stop - start)
        return re.sub(r"[^\t]", " ", first.text[:stop].rpartition("\n")[2])

    @property
    def directives(self) -> list[str]:
        """The OpenMP, OpenACC and compiler directives attached to the statement."""
        return [line.strip() for line in DIRECTIVE_LINE.findall(self.leading + self.trailing)]
