"""OpenCL C as rows of tokens."""

import re
from bisect import bisect_right
from typing import NamedTuple

_SPLICE = re.compile(r"\\\r?\n")
_TOKEN = re.compile(
    r"(?P<newline>\n)|(?P<blank>[^\S\n]+|\ufeff|//[^\n]*|/\*(?s:.*?)\*/)"
    r"""|[LuU]?(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
    r"|\.?\d(?:[eEpP][+-]|[\w.])*|[\w$]+"
    r"|\.\.\.|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||##|::|[-+*/%&|^<>=!]=|/\*(?s:.*)|."
)
_MACRO_WITH_ARGUMENTS = re.compile(r"# ?define [\w$]+\(")


class Row(NamedTuple):
    """A statement or a directive, which is the unit in which differences are shown."""

    tokens: tuple[str, ...]
    line: int
    text: str


def c_rows(text: str) -> list[Row]:
    """A row ends at a brace, at a semicolon outside brackets, or with a preprocessor line."""
    pieces = _SPLICE.split(text)
    line_starts = _line_starts(pieces)
    rows: list[Row] = []
    tokens: list[str] = []
    shown: list[str] = []
    start = depth = 0
    is_directive, starts_line = False, True

    def end_row() -> None:
        if tokens:
            words = "".join(shown).strip()
            # `#define f(x)` takes an argument, and `#define f (x)` does not.
            kind = ["#define("] if is_directive and _MACRO_WITH_ARGUMENTS.match(words) else []
            rows.append(Row((*kind, *tokens), bisect_right(line_starts, start), words))
        tokens.clear()
        shown.clear()

    for match in _TOKEN.finditer("".join(pieces)):
        token = match[0]
        if match.lastgroup == "newline":
            if is_directive:
                end_row()
            is_directive, starts_line = False, True
        if match.lastgroup:
            shown += [" "] * (shown[-1:] != [" "])
            continue
        if token == "#" and starts_line:
            end_row()
            is_directive = True
        start, starts_line = start if tokens else match.start(), False
        tokens.append(token)
        shown.append(token)
        if not is_directive:
            depth += (token == "(") - (token == ")")
            if token in ("{", "}") or (token == ";" and depth <= 0):
                end_row()
                depth = 0
    end_row()
    return rows


def _line_starts(pieces: list[str]) -> list[int]:
    """Where each line of the file starts, once continued lines have been joined."""
    starts, offset = [], 0
    for piece in pieces:
        starts += [offset, *(offset + end.end() for end in re.finditer("\n", piece))]
        offset += len(piece)
    return starts
