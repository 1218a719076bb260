"""Lines that the reader sets aside, and the writer puts back.

Once an #if group is settled, its directives and its dead branches are *inert*: each line gets a
mark, and travels with a statement as a comment does. When the file is written, a group whose
lines still come once each and in order loses its marks. Any other is dropped, and only the code
of the chosen branch stays.

Layer 0 holds the groups that -D, -U or the file itself settles. Higher layers hold those that are
settled only within one reading of a region (see `variants`).
"""

import re
from collections import defaultdict
from itertools import compress
from typing import NamedTuple

from psytrans.fortran.groups import Excerpt, IfGroup, split_lines

#: Every mark starts with this, and no source file holds one.
INERT = "\0"
#: What a line is: dead code, or a directive before live or before dead code.
_DEAD, _OPENS, _SKIPS = "d", "+", "-"
_MARK = re.compile(r"\0(\d+) (\d+) (\d+) (\d+) (.)\0")
_ALWAYS_KEPT = f"\0{0} 0 0 0 {_DEAD}\0"
_INERT_LINE = re.compile(r"^\0.*\n?", re.M)
_NESTING = re.compile(r"\ufeff?[ \t]*#[ \t]*(?:(if)(?:n?def)?|else|elif(?:n?def)?|(endif))\b")


class _Line(NamedTuple):
    """A line without its mark. One that has none in this layer has no role."""

    text: str
    role: str = ""
    group: int = 0
    position: int = 0
    size: int = 0


def settle(excerpt: Excerpt, group: IfGroup, branch: int, layer: int = 0) -> None:
    """Set aside all of a group but the body of one branch."""
    roles: dict[int, str] = {}
    for at, directive in enumerate(group.directives):
        is_last = at == len(group.bodies)
        roles |= dict.fromkeys(directive.lines, _OPENS if at == branch or is_last else _SKIPS)
        if at != branch and not is_last:
            roles |= dict.fromkeys(group.body_lines(at), _DEAD)
    for position, (number, role) in enumerate(roles.items()):
        excerpt.prefix(number, f"\0{layer} {group.lines.start} {position} {len(roles)} {role}\0")


def set_aside(excerpt: Excerpt, numbers: range) -> None:
    """Make lines inert that are harmless wherever they come, such as a C comment."""
    for number in numbers:
        excerpt.prefix(number, _ALWAYS_KEPT)


def without_inert(text: str) -> str:
    return _INERT_LINE.sub("", text) if INERT in text else text


def without_layer(text: str, layer: int) -> str:
    return "".join(line.text for line in _lines(text, layer) if not line.role)


def reveal(text: str) -> str:
    """A finished file, with each inert group either whole or gone."""
    if INERT not in text:
        return text
    return unmarked("".join(compress(split_lines(text), surviving(text))))


def surviving(text: str) -> list[bool]:
    """For each line, whether the finished file keeps it."""
    lines = _lines(text, 0)
    is_outermost = [bool(line.role) or not line.text.startswith(INERT) for line in lines]
    broken = _broken_groups(list(compress(lines, is_outermost)))
    return [
        is_in and line.group not in broken for line, is_in in zip(lines, is_outermost, strict=True)
    ]


def unmarked(text: str) -> str:
    return _MARK.sub("", text)


def merge(variants: list[str], layer: int) -> str | None:
    """One text that reads as each variant under that variant's setting; None if there is none."""
    readings = [_lines(text, layer) for text in variants]
    if any(map(_broken_groups, readings)):
        return None
    cut = [_segments(lines) for lines in readings]
    if len({tuple(directive for directive, _ in segments) for segments in cut}) > 1:
        return None
    merged = []
    for segments in zip(*cut, strict=True):
        live = {body for _, (is_live, body) in segments if is_live}
        if len(live) > 1:
            return None
        directive, (_, dead) = segments[0]
        merged += [directive, *(live or [dead])]
    return "".join(merged)


def _segments(lines: list[_Line]) -> list[tuple[str, tuple[bool, str]]]:
    """Each inert directive, whether the text after it is live, and that text."""
    found: list[tuple[_Line, list[str]]] = [(_Line("", _OPENS), [])]
    for line in lines:
        if line.role in (_OPENS, _SKIPS):
            found.append((line, []))
        else:
            found[-1][1].append(line.text)
    return [(line.text, (line.role == _OPENS, "".join(body))) for line, body in found]


def _lines(text: str, layer: int) -> list[_Line]:
    lines = []
    for line in split_lines(text):
        mark = _MARK.match(line)
        if mark and int(mark[1]) == layer:
            lines.append(_Line(line[mark.end() :], mark[5], *map(int, mark.group(2, 3, 4))))
        else:
            lines.append(_Line(line))
    return lines


def _broken_groups(lines: list[_Line]) -> set[int]:
    """The inert groups that edits have left incomplete, repeated, reordered or badly nested."""
    groups = defaultdict(list)
    for line in lines:
        if line.group:
            groups[line.group].append(line)
    broken = {
        group
        for group, own in groups.items()
        if [line.position for line in own] != list(range(own[0].size))
    }
    return broken if _nest_well([n for n in lines if n.group not in broken]) else set(groups)


def _nest_well(lines: list[_Line]) -> bool:
    open_groups: list[int] = []
    is_spliced = False
    for line in lines:
        match = None if is_spliced or line.role == _DEAD else _NESTING.match(line.text)
        # What continues a directive is none itself, whatever it looks like.
        is_directive = is_spliced or line.text.lstrip().startswith("#")
        is_spliced = is_directive and line.text.rstrip().endswith("\\")
        if match is None:
            continue
        if match[1]:
            open_groups.append(line.group)
        elif open_groups[-1:] != [line.group]:
            return False
        elif match[2]:
            open_groups.pop()
    return True
