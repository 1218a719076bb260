"""Cut a file into statements, so that every byte has one owner."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from psytrans.errors import SourceError
from psytrans.fortran.groups import Excerpt
from psytrans.fortran.inert import INERT
from psytrans.fortran.tokens import HOLLERITH
from psytrans.psyir.source import DIRECTIVE_LINE, SourceText

BLANKS = " \t\r\n\f\v\ufeff\x1a"
_LABEL = re.compile(r"[ \t]*(\d{1,5})(?=[ \t&])")
_FREE_MARK = re.compile(r"""['"!;&]""")
_FREE_CONDITIONAL = re.compile(r"!\$(?:[ \t]+[^\s!]|&)")
_FIXED_MARK = re.compile(r"""['"!;]|(?<![\w$])\d[\d ]*[hH]|(?<=[xX])\d+[hH]""")
_FIXED_CONDITIONAL = re.compile(r"[!c*]\$(?:[ \d]{3}|[ \d]{0,2}\t).*\S", re.I)
_TAB_FORMAT = re.compile(r"([ \d]{0,5})\t([1-9]?)")
# These directives belong with what precedes them.
CLOSING_DIRECTIVE = re.compile(r"\S+\s+(?:end|threadprivate|declare|routine|attributes)", re.I)
_CONTINUES = re.compile(r"[!c*]\$\w{3}[^\s]", re.I)


class _WholeLine(NamedTuple):
    """A preprocessor or `!$` line of fixed form, whose code starts after `skip` columns."""

    number: int
    offset: int
    text: str
    skip: int
    keyword: str


def scan(excerpt: Excerpt) -> tuple[list[SourceText], str]:
    """The statements in some lines, and the text after the last one."""
    scanner = (_FixedScanner if excerpt.file.fixed_form else _FreeScanner)(excerpt)
    scanner.run()
    return scanner.statements, scanner.text[scanner.claimed :]


class _Scanner:
    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt, self.text, self.file = excerpt, excerpt.text, excerpt.file
        self.statements: list[SourceText] = []
        #: Where the text that has no owner yet begins.
        self.claimed = 0
        self.line = 0
        #: The statement being gathered: where and on which line it starts, and its code.
        self.start: int | None = None
        self.first_line = 0
        self.spans: list[tuple[int, int]] = []
        self.pieces: list[str] = []
        self.label: int | None = None
        self.is_pinned = False

    def run(self) -> None:
        raise NotImplementedError

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line with its offset. A preprocessor line comes with its continuations."""
        offset, held = 0, ""
        for self.line, line in enumerate(self.excerpt.lines, self.excerpt.first):  # noqa: B020
            if held or "#" in line:
                line = held + line
                held = line if self.is_preprocessor(line) and line.rstrip().endswith("\\") else ""
                if held:
                    continue
            yield offset, line
            offset += len(line)
        if held:
            yield offset, held

    def is_preprocessor(self, line: str) -> bool:
        return line.lstrip(BLANKS).startswith("#")

    def begin(self, offset: int, after_semicolon: bool = False) -> None:
        # A line may start with a semicolon, which then belongs to the statement after it.
        if after_semicolon and self.claimed < offset:
            offset = self.text.rfind("\n", 0, offset) + 1
        self.start = offset
        self.first_line = self.line

    def finish(self, stop: int, keyword: str = "") -> None:
        """End the statement being gathered, and give it the text before it."""
        start, code = self.start, "".join(self.pieces).strip(BLANKS)
        assert start is not None
        previous = self.statements[-1] if self.statements else None
        shares_line = start == self.claimed and start > 0 and self.text[start - 1] != "\n"
        if code or self.label is not None:
            spans = tuple([(first - start, last - start) for first, last in self.spans])
            statement = SourceText(
                self.file, self.first_line, self.text[start:stop], code, spans, self.label
            )
            statement.keyword, statement.is_pinned = keyword, self.is_pinned
            if shares_line:
                statement.follows = previous
            elif start > self.claimed:
                statement.leading = _share_lines(self.text[self.claimed : start], previous)
            if previous:
                previous.successor = statement
            self.statements.append(statement)
            self.claimed = stop
        elif shares_line and previous:
            previous.text += self.text[start:stop]
            self.claimed = stop
        self.start, self.spans, self.pieces, self.label, self.is_pinned = None, [], [], None, False

    def whole_line(self, offset: int, line: str, skip: int, keyword: str) -> None:
        """Take a preprocessor or `!$` line, which pins any statement that it interrupts."""
        if self.start is not None:
            self.is_pinned = True
            return
        if keyword == "!$" and self.continue_conditional(offset, line, skip):
            return
        self.begin(offset)
        self.first_line -= line.rstrip().count("\n")
        self.spans, self.pieces = [(offset + skip, offset + len(line))], [line[skip:]]
        self.is_pinned = True
        self.finish(offset + len(line), keyword)

    def continue_conditional(self, offset: int, line: str, skip: int) -> bool:
        """Add a `!$` line to the `!$` statement before it, if it continues that."""
        previous = self.statements[-1] if self.statements else None
        if previous is None or previous.keyword != "!$":
            return False
        if self.file.fixed_form:
            _, continues, skip = _margin(f"  {line[2:]}")
        else:
            continues = previous.code.partition("!")[0].rstrip().endswith("&")
        if continues:
            start = len(previous.text) + offset - self.claimed
            previous.text += self.text[self.claimed : offset + len(line)]
            previous.spans += ((start + skip, start + len(line)),)
            head = previous.code.partition("!")[0].rstrip("& ")
            previous.code = f"{head} {line[skip:].strip(BLANKS).lstrip('&')}"
            self.claimed = offset + len(line)
        return continues


def _margin(line: str) -> tuple[str, bool, int]:
    """A fixed-form line's label, whether it is a continuation, and where its code starts."""
    if tab := _TAB_FORMAT.match(line):
        return tab[1].replace(" ", ""), bool(tab[2]), tab.end()
    return line[:5].replace(" ", ""), line[5:6] not in ("", " ", "0"), 6


def _share_lines(between: str, previous: SourceText | None) -> str:
    """Give the previous statement the directives that belong with it; return the rest."""
    cut, continued = 0, False
    for match in DIRECTIVE_LINE.finditer(between) if previous else ():
        line = match[0].strip()
        if not (CLOSING_DIRECTIVE.match(line) or (cut and (continued or _CONTINUES.match(line)))):
            break
        cut, continued = between.find("\n", match.end()) + 1, line.endswith("&")
    if previous and cut:
        previous.trailing = between[:cut]
    return between[cut:]


class _FreeScanner(_Scanner):
    quote = ""

    def run(self) -> None:
        for offset, line in self.lines():
            stripped = line.lstrip(BLANKS)
            indent = len(line) - len(stripped)
            first = stripped[:1]
            if first in ("", "!", INERT):
                # Only on a statement's first line must a blank follow the sentinel.
                interrupts = self.start is not None and stripped.startswith("!$")
                if interrupts or _FREE_CONDITIONAL.match(stripped):
                    self.whole_line(offset, line, indent + 2, "!$")
            elif first == "#":
                self.whole_line(offset, line, indent, "#")
            elif self.start is None:
                self.read(offset, line, self.open(offset, line, line.startswith("\ufeff")))
            elif first == "&":
                self.read(offset, line, indent + 1)
            else:
                self.pieces.append("" if self.quote else " ")
                self.read(offset, line, indent)
        if self.start is not None:
            place = self.file.location(self.first_line)
            raise SourceError(place, "the file ends inside this continued statement")

    def open(self, offset: int, line: str, column: int) -> int:
        """Start a statement, and return the column after its label."""
        self.begin(offset + column, after_semicolon=line[column - 1 : column] == ";")
        label = _LABEL.match(line, column)
        self.label = int(label[1]) if label else None
        return label.end() if label else column

    def take(self, offset: int, line: str, start: int, stop: int) -> None:
        self.spans.append((offset + start, offset + stop))
        self.pieces.append(line[start:stop])

    def read(self, offset: int, line: str, start: int) -> None:
        stop = len(line.rstrip(BLANKS))
        for mark in _FREE_MARK.finditer(line, start):
            char, at = mark[0], mark.start()
            if char == "&":
                rest = line[at + 1 :].lstrip(BLANKS)
                if not rest or (rest[0] == "!" and not self.quote):
                    self.take(offset, line, start, at)
                    return
            elif self.quote:
                self.quote = "" if char == self.quote else self.quote
            elif char == "!":
                stop = at
                break
            elif char == ";":
                self.take(offset, line, start, at)
                self.finish(offset + at + 1)
                start = self.open(offset, line, at + 1)
            else:
                self.quote = char
        self.quote = ""
        self.take(offset, line, start, max(start, stop))
        self.finish(offset + len(line))


class _FixedScanner(_Scanner):
    """Blanks mean nothing here, so the code of a statement has none outside its strings."""

    quote = ""
    #: How many characters of a Hollerith constant are still to come.
    hollerith = 0
    #: Where the last line of the statement being gathered ends.
    stop = 0

    def is_preprocessor(self, line: str) -> bool:
        return super().is_preprocessor(line) and not line.startswith("     #")

    def run(self) -> None:
        # Only the next line of code tells whether these interrupt a statement or follow it.
        waiting: list[_WholeLine] = []
        for offset, line in self.lines():
            mark = line.startswith("\ufeff")
            body = line[mark:].rstrip("\r\n")
            stripped = body[: self.file.fixed_width].lstrip(BLANKS)
            if self.is_preprocessor(line):
                waiting.append(_WholeLine(self.line, offset, line, 0, "#"))
            elif _FIXED_CONDITIONAL.match(body):
                waiting.append(_WholeLine(self.line, offset, line, 2, "!$"))
            elif stripped and body[0] not in "cC*!dD\0":
                if stripped[0] != "!" or body.startswith("     !"):
                    self.read_line(offset + mark, line[mark:], body, waiting)
        self.flush(waiting)

    def flush(self, waiting: list[_WholeLine]) -> None:
        line = self.line
        if self.start is not None:
            self.finish(self.stop)
        for entry in waiting:
            self.line = entry.number
            self.whole_line(entry.offset, entry.text, entry.skip, entry.keyword)
        waiting.clear()
        self.line, self.quote, self.hollerith = line, "", 0

    def read_line(self, offset: int, line: str, body: str, waiting: list[_WholeLine]) -> None:
        label, continues, column = _margin(body)
        if label and not label.isdecimal():
            raise SourceError(
                self.file.location(self.line),
                f"'{body[:5]}' is not a label. If this file is in free form, use --free-form",
            )
        if continues and self.start is not None:
            self.is_pinned |= bool(waiting)
            waiting.clear()
        else:
            self.flush(waiting)
            self.begin(offset)
            self.label = int(label) if label else None
        width = self.file.fixed_width - 6
        if not body.isascii():  # Compilers count columns in bytes.
            field = body[column:].encode("utf-8", "surrogateescape")[:width]
            width -= len(field) - len(field.decode("utf-8", "surrogateescape"))
        self.read(offset + column, body[column : column + width], width)
        self.stop = offset + len(line)

    def read(self, offset: int, field: str, width: int) -> None:
        padded, start, at = field.ljust(width), 0, 0
        while at < width:
            if self.hollerith:
                stop = min(width, at + self.hollerith)
                self.hollerith -= stop - at
                self.pieces.append(padded[at:stop] + ("" if self.hollerith else HOLLERITH))
            elif self.quote:
                stop = padded.find(self.quote, at) + 1
                self.quote, stop = ("", stop) if stop else (self.quote, width)
                self.pieces.append(padded[at:stop])
            else:
                mark = _FIXED_MARK.search(padded, at)
                self.pieces.append("".join(padded[at : mark.start() if mark else width].split()))
                if mark is None or mark[0] == "!":
                    field = field[: mark.start()] if mark else field
                    break
                stop = mark.end()
                if mark[0] == ";":
                    self.spans.append((offset + start, offset + mark.start()))
                    self.finish(offset + stop)
                    self.begin(offset + stop, after_semicolon=True)
                    start = stop
                else:
                    self.open_constant(mark[0].replace(" ", ""))
            at = stop
        self.spans.append((offset + start, offset + max(start, len(field))))

    def open_constant(self, mark: str) -> None:
        """Start a string, or a Hollerith constant if one can stand here."""
        if mark in "'\"":
            self.quote = mark
        elif self.allows_hollerith() and int(mark[:-1]):
            self.hollerith = int(mark[:-1])
            mark = HOLLERITH + mark
        self.pieces.append(mark)

    def allows_hollerith(self) -> bool:
        start = "".join(self.pieces[:8]).lower()
        last = next((piece[-1] for piece in reversed(self.pieces) if piece), " ")
        is_format = start.startswith("format(") and self.label is not None
        return is_format or last in "(,/=." or (last == "*" and start.startswith("data"))


def code_offsets(statement: SourceText) -> list[int]:
    """Where in a statement's text each character of its code lies, blanks aside."""
    text = statement.text
    spans = (range(start, stop) for start, stop in statement.spans)
    return [at for span in spans for at in span if text[at] not in BLANKS]


def significant(code: str) -> int:
    """How many entries of `code_offsets` a piece of code covers."""
    return len(code) - sum(map(code.count, BLANKS + HOLLERITH))
