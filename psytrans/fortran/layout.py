"""Physical lines for one statement: its old text with few changes, or new text, wrapped."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from psytrans.errors import SourceError
from psytrans.fortran.groups import Excerpt, split_lines
from psytrans.fortran.inert import INERT
from psytrans.fortran.scanner import BLANKS, code_offsets, scan, significant
from psytrans.fortran.tokens import HOLLERITH, STRING, TOKEN, comparable
from psytrans.psyir.source import DIRECTIVE_LINE, SourceFile, SourceText

FREE_WIDTH = 132
#: New free-form text is wrapped here, to stay readable.
WRAP_WIDTH = 100
_MAX_SPLICED_TOKENS = 400
_FREE_INDENT = re.compile(r"^()([ \t]*)(?![ \t\r\n#\0\ufeff]|\Z)", re.M)
_FIXED_INDENT = re.compile(r"^([ \d]{5}.)( *)", re.M)
#: The bytes of a UTF-8 character after its first.
_LATER_BYTES = re.compile("[\\udc80-\\udcbf]+$")
_BREAKABLE = re.compile(rf"(?:{STRING}|[^\s,])+,?\s*|[\s,]+")


def wrap(code: str, indent: str, label: int | None, file: SourceFile) -> list[str]:
    """The lines of a new statement, without their newlines."""
    if file.fixed_form:
        width, indent = file.fixed_width, indent.expandtabs(6).ljust(6)[:40]
        line, restart, mark = str(label or "").rjust(5).ljust(len(indent)), "     &", ""
    else:
        width, indent, mark = WRAP_WIDTH, indent[:60], "&"
        line, restart = f"{label} ".ljust(len(indent)) if label else indent, indent + "  &"
    resume = restart.ljust(len(indent) + 4)
    lines = []
    for run in _BREAKABLE.findall(_recoded(code, "utf-8", "ascii")):
        piece = run.replace(HOLLERITH, "")
        room = width - 2 * len(mark)
        if len(line + piece.rstrip(" ")) > room and len(line) > len(resume):
            lines.append(f"{line.rstrip()} {mark}".rstrip())
            line = resume
        # Both forms let a token be cut anywhere, if it resumes right after the mark.
        while len(line + piece.rstrip(" ")) > room:
            fits = room - len(line)
            # Free form need not fill the line, so it can keep a character whole.
            if mark and (tail := _LATER_BYTES.search(piece, fits - 2, fits + 1)):
                fits -= len(tail[0])
            lines.append(line + piece[:fits] + mark)
            line, piece = restart, piece[fits:]
        line += piece
    return [_recoded(line, "ascii", "utf-8") for line in (*lines, line)]


def _recoded(text: str, old: str, new: str) -> str:
    """Compilers count columns in bytes, and text decoded as ASCII has one character for each."""
    return text.encode(old, "surrogateescape").decode(new, "surrogateescape")


def comments_in(source: SourceText) -> list[str]:
    """The comments inside a statement's text, which rewriting it must not lose."""
    text, comments = source.text, []
    for start, stop in source.spans:
        text = text[:start] + " " * (stop - start) + text[stop:]
    for number, line in enumerate(text.split("\n")):
        if line.startswith(INERT):
            continue
        if source.file.fixed_form and number and line[:1] in ("c", "C", "*"):
            comments.append("!" + line[1:].rstrip())
        elif comment := re.search(r"(?<!^     )!.*|^     !\s*\S.*", line):
            comments.append(comment[0].strip())
    # At the start of a line, some would no longer be comments.
    return [f"! {c[1:]}" if c.startswith("!$") or DIRECTIVE_LINE.match(c) else c for c in comments]


def splice(source: SourceText, code: str) -> str | None:
    """The statement's text with only the tokens that differ replaced; None if that fails."""
    old, new = list(TOKEN.finditer(source.code)), list(TOKEN.finditer(code))
    old_keys, new_keys = ([comparable(token[0]) for token in tokens] for tokens in (old, new))
    if old_keys == new_keys:
        return source.text
    if max(len(old), len(new)) > _MAX_SPLICED_TOKENS or not old:
        return None
    offsets, starts, stops, count = code_offsets(source), [], [], 0
    for token in old:
        starts.append(offsets[count])
        count += significant(token[0])
        stops.append(offsets[count - 1] + 1)
    text = source.text
    changes = SequenceMatcher(None, old_keys, new_keys, autojunk=False).get_opcodes()
    for tag, i, i_end, j, j_end in reversed(changes):
        if tag == "equal":
            continue
        # Tokens such as `max(` lean on the next one, so the blank before them is the one to keep.
        leans = _leans_right(new, j, j_end) or _leans_right(old, i, i_end)
        if tag == "replace":
            start, stop = starts[i], stops[i_end - 1]
            words = code[new[j].start() : new[j_end - 1].end()]
        elif i and j and not leans and "\n" not in text[stops[i - 1] : stops[i_end - 1]]:
            start, stop = stops[i - 1], stops[i_end - 1]
            words = code[new[j - 1].end() : new[j_end - 1].end()]
        elif i_end < len(old) and j_end < len(new):
            start, stop, words = starts[i], starts[i_end], code[new[j].start() : new[j_end].start()]
        else:
            return None
        if "\n" in text[start:stop]:
            return None
        text = _join(_join(text[:start], words.replace(HOLLERITH, "")), text[stop:])
    return text if reads_as(text, code, source) else None


def _leans_right(tokens: list[re.Match[str]], first: int, stop: int) -> bool:
    """Whether a run of tokens has a blank before it, and none after it."""
    if not 0 < first < stop < len(tokens) or tokens[stop][0] in (")", "]", ","):
        return False
    follows_blank = tokens[first - 1].end() < tokens[first].start()
    return follows_blank and tokens[stop - 1].end() == tokens[stop].start()


def _join(left: str, right: str) -> str:
    return f"{left} {right}" if re.fullmatch(r"\w\w", left[-1:] + right[:1]) else left + right


class Shift(NamedTuple):
    """A change of indentation."""

    old: str
    new: str


def shifted(text: str, shift: Shift, fixed_form: bool) -> str:
    """Move whole lines sideways, as far as their blanks allow."""
    columns = len(shift.new) - len(shift.old)

    def move(match: re.Match[str]) -> str:
        margin, blanks = str(match[1]), str(match[2])
        if blanks.startswith(shift.old) and not fixed_form:
            return shift.new + blanks.removeprefix(shift.old)
        return margin + (" " * columns + blanks if columns > 0 else blanks[-columns:])

    return (_FIXED_INDENT if fixed_form else _FREE_INDENT).sub(move, text)


def reads_as(text: str, code: str, like: SourceText) -> bool:
    """Whether changed text still holds this code, within the columns that a compiler reads."""
    margin = " " * 6 if like.follows else ""
    # The head of a one-line IF is no statement without its action.
    action = "" if text.rstrip(BLANKS).endswith(";") or text.endswith("\n") else " x"
    try:
        statements, _ = scan(Excerpt(like.file, split_lines(margin + text + action)))
    except SourceError:
        return False
    if len(statements) != 1 or is_too_long(statements[0]):
        return False
    return _letters(statements[0].code) == _letters(code + action)


def is_too_long(source: SourceText) -> bool:
    """Whether a line of free-form code passes the standard's last column."""
    for _, stop in () if source.file.fixed_form else source.spans:
        line = source.text[source.text.rfind("\n", 0, stop) + 1 : stop].rstrip(" ")
        mark = " &" if source.text[stop:].lstrip(" ").startswith("&") else ""
        if len(_recoded(line + mark, "utf-8", "ascii")) > FREE_WIDTH:
            return True
    return False


def _letters(code: str) -> str:
    return "".join(comparable(token) for token in TOKEN.findall(code))
