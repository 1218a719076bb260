"""The lines of OpenMP, OpenACC and compiler directives."""

import re
from collections.abc import Mapping

from psytrans.errors import GenerationError
from psytrans.fortran.groups import split_lines
from psytrans.fortran.layout import FREE_WIDTH, WRAP_WIDTH
from psytrans.psyir.source import DIRECTIVE_LINE, WORD, SourceFile

_PIECE = re.compile(r"[^\s,(]+[,(]?\s*|.\s*")
_SENTINEL = re.compile(r"[ \t]*\S(?:\$[a-z]{3}|\w{3}[$*]|ocl)", re.I)
_TOKEN = re.compile(r"!.*|::|[\w$]+|\S")
#: In these clauses the first word is syntax.
_TAKES_KEYWORD = ("default", "schedule", "dist_schedule", "proc_bind", "order", "critical", "bind")
#: In these, variables come before a colon. In others, an operator or a modifier does.
_LISTS_FIRST = ("linear", "aligned")


def wrap_directive(text: str, indent: str, file: SourceFile) -> list[str]:
    """The lines for a text such as "omp parallel do", without their newlines."""
    sentinel, _, rest = " ".join(text.split()).partition(" ")
    margin = "" if file.fixed_form else indent[:40]
    return _wrapped(f"{margin}!${sentinel} ", f"{margin}!${sentinel}& ", rest, file)


def _wrapped(line: str, resume: str, rest: str, file: SourceFile) -> list[str]:
    room, mark = (file.fixed_width, "") if file.fixed_form else (WRAP_WIDTH - 2, " &")
    lines = []
    for piece in _PIECE.findall(rest):
        if len(line + piece.rstrip()) > room and len(line) > len(resume):
            lines.append(line.rstrip() + mark)
            line = resume
        line += piece
    return [*lines, line.rstrip()]


def _fitted(sentinel: str, rest: str, file: SourceFile) -> str:
    """One line of a directive, as several if it is too long."""
    code, bang, comment = rest.partition("!")
    pieces = _wrapped(sentinel + code[:1], f"{sentinel}& ", code[1:], file)
    return f"{file.newline.join(pieces)} {bang}{comment}".rstrip()


def in_other_form(text: str, old: SourceFile, new: SourceFile) -> str:
    """Comments and directives of one source form, as they are written in another."""
    lines: list[str] = []
    #: Where each line of a directive stands.
    directives: list[int] = []
    for line in split_lines(text):
        if not DIRECTIVE_LINE.match(line):
            lines.append(f"!{line.strip()[1:]}" if line.strip() else "")
            continue
        field = line[: old.fixed_width] if old.fixed_form else line
        code, bang, comment = field.strip()[1:].partition("!")
        lines += [f"! {comment.strip()}"] if bang else []
        sentinel, rest = f"!{code[:4]}", code[4:].rstrip()
        before = lines[directives[-1]] if directives else ""
        if before and (rest[:1] not in " 0\t" if old.fixed_form else before.endswith("&")):
            lines[directives[-1]] = before.rstrip(" &") + ("" if new.fixed_form else " &")
            rest = f"&{rest[1:]}" if old.fixed_form else f"& {rest.lstrip(' &')}"
        directives.append(len(lines))
        lines.append(sentinel + rest)
    for at in directives if new.fixed_form else ():
        lines[at] = _fitted(lines[at][:5], lines[at][5:], new)
    return "".join(line + new.newline for line in lines)


def with_new_names(
    text: str, new_names: Mapping[str, str], file: SourceFile, wrap: bool = False
) -> str:
    """Comment and directive lines, with the directives naming symbols as they are now called.

    A directive that this makes too long is wrapped; with `wrap`, so is any other.
    """
    for name in sorted(new_names.keys() & _broken_words(text.lower(), file)):
        reason = f"'{name}' cannot be renamed, because a directive spells it in pieces"
        raise GenerationError(f"{file.path}: {reason}")
    renamer, lines = _Renamer(new_names), split_lines(text)
    width = file.fixed_width if file.fixed_form else FREE_WIDTH
    for at, line in enumerate(lines):
        sentinel = _SENTINEL.match(line) if DIRECTIVE_LINE.match(line) else None
        if sentinel is None:
            continue
        head, body = sentinel[0], line.rstrip("\r\n")
        old = body[len(head) : width if file.fixed_form else None]
        new = renamer.line(old)
        if len(head + new.rstrip()) > width and (wrap or new != old):
            lines[at] = _fitted(head, new, file) + line[len(body) :]
        elif new != old:
            lines[at] = head + new.rstrip() + line[len(body) :]
    return "".join(lines)


def _broken_words(text: str, file: SourceFile) -> set[str]:
    """The words of directives that a line break cuts, or in fixed form a blank."""
    lines = DIRECTIVE_LINE.findall(text)
    if file.fixed_form:
        joined = "".join(line[6 : file.fixed_width] for line in lines).replace(" ", "")
    else:
        joined = re.sub(r"&\s*!\$\w+\s*&", "", "\n".join(lines))
    return set(WORD.findall(joined)) - set(WORD.findall(" ".join(lines)))


class _Renamer:
    """Goes through a directive a line at a time. Names stand in brackets or after `::`."""

    def __init__(self, new_names: Mapping[str, str]) -> None:
        self.new_names = new_names
        self.depth = 0
        #: The last two tokens.
        self.before = "", ""
        #: The word before the outermost open bracket.
        self.clause = ""

    def line(self, text: str) -> str:
        is_listing = False

        def token(match: re.Match[str]) -> str:
            nonlocal is_listing
            word, (clause, previous) = match[0].lower(), self.before
            following = text[match.end() :].lstrip()[:1]
            self.clause = previous if word == "(" and not self.depth else self.clause
            self.depth += (word == "(") - (word == ")")
            self.before = self.before if word == "&" else (previous, word)
            is_listing = is_listing or word == "::" or previous == "assume_aligned"
            is_syntax = previous == "(" and clause in _TAKES_KEYWORD
            is_syntax |= following == ":" and self.depth == 1 and self.clause not in _LISTS_FIRST
            is_syntax |= previous == "%"
            is_syntax |= previous == following == "/"
            is_name = (self.depth > 0 or is_listing) and not is_syntax
            return self.new_names.get(word, match[0]) if is_name else match[0]

        return _TOKEN.sub(token, text)
