"""The user's text, as the statements of a tree own it."""

import re
from dataclasses import dataclass, field
from typing import Any

from psytrans.errors import Location, SourceError

DIRECTIVE_LINE = re.compile(
    r"^(?:[ \t]*!|[c*])(?:\$[a-z]\w+|(?:dir|dec|gcc|nec|ibm|pgi)[$*]|ocl )[^\r\n]*", re.I | re.M
)
WORD = re.compile(r"[\w$]+")


def directive_lines(text: str) -> list[str]:
    return [line.strip() for line in DIRECTIVE_LINE.findall(text)]


@dataclass(frozen=True)
class SourceFile:
    """Where text came from, and the conventions that it follows."""

    path: str
    fixed_form: bool = False
    fixed_width: int = 72
    newline: str = "\n"
    #: The names that may be macros here, each with every text that it is known to be given.
    macros: dict[str, list[str]] = field(default_factory=dict, compare=False, repr=False)
    #: The lines of each include file that was found, by the line that includes it.
    includes: dict[int, Any] = field(default_factory=dict, compare=False, repr=False)
    #: If the text is the output of cpp, the place that each line came from.
    origins: tuple[Location, ...] = field(default=(), compare=False, repr=False)
    #: All of it, as it was read.
    text: str = field(default="", compare=False, repr=False)
    #: Why the file could not be read as Fortran, if it could not.
    fault: SourceError | None = field(default=None, compare=False)

    def has_form_of(self, other: "SourceFile") -> bool:
        """Whether lines mean the same in both files. In fixed form their width matters."""
        same_width = self.fixed_width == other.fixed_width
        return self.fixed_form == other.fixed_form and (same_width or not self.fixed_form)

    def location(self, line: int) -> Location:
        return self.origins[line - 1] if line <= len(self.origins) else Location(self.path, line)

    def macro_texts(self, name: str) -> list[str]:
        """The texts of a macro, and of the macros that those use."""
        texts, names, seen = [], [name], {name}
        while names:
            own = self.macros.get(names.pop(), [])
            texts += own
            used = sorted((self.macros.keys() & WORD.findall(" ".join(own))) - seen)
            names += used
            seen.update(used)
        return texts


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
    outer: "SourceText | None" = field(default=None, repr=False)
    #: Whether #if or `!$` lines cut through it, so that only its own text is known to be right.
    is_pinned: bool = False
    #: The next statement of the file, so that the comments of one that is removed can stay.
    successor: "SourceText | None" = field(default=None, repr=False)
    #: Not 0 for a directive of a group that holds the variants of a region; see `fortran.variants`.
    variant_layer: int = 0
    #: Directives that apply to it from beyond a `#` line, whose text that line owns.
    guarded_before: tuple[str, ...] = ()
    guarded_after: tuple[str, ...] = ()

    @property
    def location(self) -> Location:
        return self.file.location(self.line)

    @property
    def lines(self) -> range:
        return range(self.line, self.line + self.text.count("\n", 0, -1) + 1)

    @property
    def macros(self) -> list[str]:
        """The macros that its code uses."""
        if not self.file.macros:
            return []
        words = (word for span in self.spans for word in WORD.findall(self.text, *span))
        return [word for word in words if word in self.file.macros]

    @property
    def spellings(self) -> str:
        """Text in which to look for a name. In fixed form, one may have blanks inside it."""
        return f"{self.text} {self.code.replace(' ', '')}" if self.file.fixed_form else self.text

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
        return re.sub(r"[^\t]", " ", first.text[:stop]) if start else first.text[:stop]

    @property
    def directives(self) -> list[str]:
        """The OpenMP, OpenACC and compiler directives attached to the statement."""
        own = directive_lines(self.leading + self.trailing)
        return [*self.guarded_before, *own, *self.guarded_after]
