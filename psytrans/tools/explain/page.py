"""The page of `--html`. Every piece of the user's text goes through the template's escaping."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from pygments.lexers import CLexer, FortranLexer
from pygments.token import Comment, Keyword, Name, Number, String

from psytrans.fortran.groups import split_lines
from psytrans.fortran.line_map import MappedText
from psytrans.psyir.source import DIRECTIVE_LINE
from psytrans.tools.explain import text as words
from psytrans.tools.explain.picture import pictures_of
from psytrans.tools.explain.profile import Timing
from psytrans.tools.explain.report import Summary, as_unicode
from psytrans.tools.explain.sheet import Group, Sheet

#: Runs of a line, each with the name of its colour in the style sheet.
Runs = list[tuple[str, str]]
_COLOURS = {
    Comment.Preproc: "d",
    Comment: "c",
    Keyword: "k",
    Name.Builtin: "b",
    String: "s",
    Number: "n",
}


class Row(NamedTuple):
    """A line of a listing, and the lines of the source that it stands for."""

    number: int
    runs: Runs
    lines: list[int]
    #: The places in other files that it stands for.
    elsewhere: str
    is_new: bool


def render(sheets: Sequence[Sheet], times: Sequence[Timing]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        sheets=sheets,
        times=times,
        words=words,
        summary=lambda sheet: words.summary_rows(Summary.of([sheet.report])),
        listings=partial(_Listings, cache(partial(_runs, FortranLexer()))),
        pictures_of=pictures_of,
        time_of=partial(_time_of, times),
    )
    return as_unicode(page)


class _Listings:
    """The three texts of a sheet, in rows."""

    def __init__(self, free_form: Callable[[str], Runs], sheet: Sheet) -> None:
        self._path, lines = sheet.report.path, _lines(sheet.source)
        self._written = {number: line.strip() for number, line in enumerate(lines, 1)}

        def fortran(line: str) -> Runs:
            if DIRECTIVE_LINE.match(line) or line.lstrip().startswith("#"):
                return [("d", line)]
            is_comment = sheet.fixed_form and line.startswith(("c", "C", "*"))
            return [("c", line)] if is_comment else free_form(line)

        self.source = [Row(n, fortran(line), [], "", False) for n, line in enumerate(lines, 1)]
        self.opencl = list(self._rows(sheet.opencl, partial(_runs, CLexer())))
        self.fortran = list(self._rows(sheet.fortran, fortran))
        #: How many lines at the end only hold the kernels' source in strings.
        self.folded = 0
        while (
            self.opencl
            and not sheet.fortran.origins[-1 - self.folded]
            and self.folded < len(self.fortran) - 1
        ):
            self.folded += 1

    def _rows(self, mapped: MappedText, runs: Callable[[str], Runs]) -> Iterator[Row]:
        pairs = zip(_lines(mapped.text), mapped.origins, strict=True)
        for number, (line, places) in enumerate(pairs, 1):
            own = [place.line for place in places if place.path == self._path]
            others = ", ".join(str(place) for place in places if place.path != self._path)
            is_new = line.strip() not in ("", *map(self._written.get, own[:1]))
            yield Row(number, runs(line), own, others, is_new and bool(places))


def _lines(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in split_lines(text)]


def _runs(lexer: Any, line: str) -> Runs:
    """A line is coloured by itself, so that nothing in it can affect another."""
    tokens = lexer.get_tokens_unprocessed(f"{line}\n")
    runs = groupby(tokens, key=lambda token: _colour(token[1]))
    return [(colour, "".join(text for *_, text in run).rstrip("\n")) for colour, run in runs]


@cache
def _colour(token_type: Any) -> str:
    return next((colour for kind, colour in _COLOURS.items() if token_type in kind), "")


def _time_of(times: Sequence[Timing], group: Group) -> Timing | None:
    """A profile of other code, or of an earlier version, does not match."""
    found = (t for t in times if t.name == group.name and t.place.endswith(f":{group.line}"))
    return next(found, None)
