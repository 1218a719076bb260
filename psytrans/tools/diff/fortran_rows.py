"""Fortran as rows of tokens, with the kernels that its strings hold as rows of C."""

import re
from collections.abc import Iterator
from itertools import groupby

from psytrans.fortran.groups import Excerpt, cpp_lines, split_lines
from psytrans.fortran.scanner import BLANKS, code_offsets, scan, significant
from psytrans.fortran.tokens import HOLLERITH, STRING, TOKEN, comparable
from psytrans.psyir.source import DIRECTIVE_LINE, SourceFile, SourceText
from psytrans.tools.diff.c_rows import Row, c_rows

#: The standard lets these keywords be written with a blank or without.
_JOINED = re.compile(
    r"(end)(associate|block|blockdata|critical|do|enum|file|forall|function|if|interface|module"
    r"|procedure|program|select|submodule|subroutine|team|type|where)|(else)(if|where)|(go)(to)"
    r"|(in)(out)|(block)(data)|(double)(precision|complex)|(select)(case|type|rank)"
)
_BLANK_OR_STRING = re.compile(rf"({STRING})|\s+")
_CONSTANT = re.compile(rf"""(\w*)(['"].*)|({HOLLERITH}\d+[hH])(.*)""", re.S)
_FREE_SENTINEL = re.compile(r"[ \t]*(![$\w]+[$*]?)")
_FREE_CONDITIONAL = re.compile(r"[ \t]*!\$(?=[ \t&])")
_FIXED_CONDITIONAL = re.compile(r"[!c*]\$(?=[ \d]{3}|\t)", re.I)

#: How `--opencl` output hands over its kernels. The name holds a digest of their text.
_KERNEL_LINE = ("psy", "%", "line", "(")
_KERNEL_PLACE = ("psy", "%", "kernel", "(")
_PROGRAM = re.compile(r"psy_kernels_[0-9a-f]{12}")


def fortran_rows(file: SourceFile, text: str, keeps_blanks: bool) -> list[Row]:
    """Statements, directives and preprocessor lines, in order."""
    rows = _Reader(file, text, keeps_blanks).rows()
    merged: list[Row] = []
    for is_kernel, run in groupby(rows, lambda row: _is_call(row, _KERNEL_LINE)):
        own = list(run)
        merged += _kernel_rows(own) if is_kernel else map(_without_place, own)
    return merged


class _Reader:
    """The scanner takes directives for comments, so each kind is given to it apart, as code."""

    def __init__(self, file: SourceFile, text: str, keeps_blanks: bool) -> None:
        self.file, self.keeps_blanks = file, keeps_blanks
        self.lines = split_lines(text.removeprefix("\ufeff"))
        #: The rows of the preprocessor's lines, and the names that they define.
        self.preprocessor: list[Row] = []
        self.macros: set[str] = set()
        #: By sentinel, the lines of directives, by their numbers.
        self.directives: dict[str, dict[int, str]] = {}
        #: The numbers of the lines that only OpenMP compiles.
        self.conditional: set[int] = set()
        self.programs: dict[str, str] = {}
        self._take_preprocessor_lines()
        self._take_directives()

    def _take_preprocessor_lines(self) -> None:
        for directive in list(cpp_lines(Excerpt(self.file, self.lines))):
            if directive.word != "INCLUDE":
                where = slice(directive.lines.start - 1, directive.lines.stop - 1)
                for row in c_rows("".join(self.lines[where])):
                    self.preprocessor.append(row._replace(line=directive.lines.start))
                self.lines[where] = ["\n"] * len(directive.lines)
                if directive.word == "define":
                    self.macros.update(TOKEN.findall(directive.rest)[:1])

    def _take_directives(self) -> None:
        is_fixed = self.file.fixed_form
        for number, line in enumerate(self.lines, 1):
            if mark := (_FIXED_CONDITIONAL if is_fixed else _FREE_CONDITIONAL).match(line):
                self.conditional.add(number)
                self.lines[number - 1] = " " * mark.end() + line[mark.end() :]
            elif DIRECTIVE_LINE.match(line):
                mark = _FREE_SENTINEL.match(line)
                if is_fixed and line[0] not in " \t":
                    sentinel, rest = "!" + line[1:5].strip(), " " * 5 + line[5:]
                elif mark:
                    sentinel, rest = mark[1], " " * max(mark.end(), 6) + line[mark.end() :]
                else:
                    continue  # In free form, only `!` starts one.
                self.directives.setdefault(sentinel.lower(), {})[number] = rest

    def rows(self) -> list[Row]:
        breaks = {row.line for row in self.preprocessor}.union(*self.directives.values())
        rows = list(self.preprocessor)
        for statement in scan(Excerpt(self.file, self.lines))[0]:
            rows += self._statement_rows(statement, breaks)
        for sentinel, own in self.directives.items():
            lines = [own.get(number, "\n") for number in range(1, max(own) + 1)]
            for statement in scan(Excerpt(self.file, lines))[0]:
                rows += [_marked(row, sentinel) for row in self._statement_rows(statement, set())]
        return sorted(rows, key=lambda row: row.line)

    def _statement_rows(self, statement: SourceText, breaks: set[int]) -> Iterator[Row]:
        """One row, unless it is cut by directives or is in part for OpenMP alone."""
        label = "" if statement.label is None else f"{statement.label} "
        lines = statement.lines
        if breaks.isdisjoint(lines) and self.conditional.isdisjoint(lines):
            tokens = (*label.split(), *self._tokens(statement.code))
            yield Row(tokens, statement.line, label + _as_written(statement))
            return

        def part_of(placed: tuple[int, str]) -> tuple[int, bool]:
            return sum(n in breaks for n in lines if n < placed[0]), placed[0] in self.conditional

        placed = [*((statement.line, word) for word in label.split()), *_placed(statement)]
        for at, ((_, is_conditional), run) in enumerate(groupby(placed, part_of)):
            numbers, words = zip(*run, strict=True)
            code = " ".join(words)
            row = Row(self._tokens(code), numbers[0], code)
            row = _marked(row, "&") if at else row
            yield _marked(row, "!$") if is_conditional else row

    def _tokens(self, code: str) -> tuple[str, ...]:
        if not self.keeps_blanks:
            code = _BLANK_OR_STRING.sub(r"\1", code)
        return tuple(part for token in TOKEN.findall(code) for part in self._spelt(token))

    def _spelt(self, token: str) -> list[str]:
        """The same for any two spellings of a token."""
        if token in self.macros:
            return [token]
        if constant := _CONSTANT.fullmatch(token):
            prefix, string, count, characters = constant.groups()
            if count:
                return [count.lower() + characters]
            is_number = prefix.lower() in ("b", "o", "z", "x")
            return [prefix.lower() + comparable(string.lower() if is_number else string)]
        word = comparable(token)
        if _PROGRAM.fullmatch(word):
            return [self.programs.setdefault(word, f"psy_kernels {len(self.programs)}")]
        if self.keeps_blanks and (joined := _JOINED.fullmatch(word)):
            return [part for half in filter(None, joined.groups()) for part in self._spelt(half)]
        return [word]


def _marked(row: Row, mark: str) -> Row:
    return Row((mark, *row.tokens), row.line, f"{mark} {row.text}")


def _as_written(statement: SourceText) -> str:
    if not statement.file.fixed_form:
        return statement.code
    return " ".join(statement.text[start:stop].strip(BLANKS) for start, stop in statement.spans)


def _placed(statement: SourceText) -> Iterator[tuple[int, str]]:
    """Each token of a statement, after the number of its line."""
    offsets, count = code_offsets(statement), 0
    for token in TOKEN.findall(statement.code):
        offset = offsets[min(count, len(offsets) - 1)]
        yield statement.line + statement.text.count("\n", 0, offset), token
        count += significant(token)


def _is_call(row: Row, name: tuple[str, ...]) -> bool:
    return row.tokens[: len(name) + 1] == ("call", *name)


def _without_place(row: Row) -> Row:
    """A kernel is announced with its number, its name and its line, which is a matter of layout."""
    commas = [at for at, token in enumerate(row.tokens) if token == ","]
    is_announcement = _is_call(row, _KERNEL_PLACE) and len(commas) == 2
    return row._replace(tokens=row.tokens[: commas[1]]) if is_announcement else row


def _kernel_rows(calls: list[Row]) -> list[Row]:
    text, numbers = [], [calls[0].line]
    for call, following in zip(calls, [*calls[1:], calls[-1]], strict=True):
        text += [token[1:] for token in call.tokens if token[0] == "'"]
        if ".true." not in call.tokens:
            text.append("\n")
            numbers.append(following.line)
    return [row._replace(line=numbers[row.line - 1]) for row in c_rows("".join(text))]
