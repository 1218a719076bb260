"""The user's `!$` lines, which start to be compiled once a file needs OpenMP."""

import re

from psytrans import psyir as ir

_OPENS = re.compile(r"(?i).*\bthen$|(?:\w+\s*:\s*)?do\b(?!\s*=)")
_CLOSES = re.compile(r"(?i)end\s*(?:if|do)\b")


def disable_stray_ends(routine: ir.Routine) -> None:
    """Make a comment of a `!$ end if` or `!$ end do` that nothing opens.

    Code that was stripped of its OpenMP often has one. No compiler has ever accepted it.
    """
    statements = routine.walk(ir.Statement, stop_type=(ir.DataNode, ir.Assignment))
    lines = {
        node: node.source.code.strip()
        for node in statements
        if node.source and node.source.keyword == "!$"
    }
    if any(_OPENS.match(code) for code in lines.values()):
        return
    for node, code in lines.items():
        if _CLOSES.match(code):
            places = (node.previous_sibling, *node.ancestors())
            before = next(place for place in places if isinstance(place, ir.Statement))
            before.inline_comment = f"{before.inline_comment} (left out: a stray !$ {code})".strip()
            node.detach()
