"""Jumps to labels."""

import re
from collections import defaultdict

from psytrans import psyir as ir

#: Stands for an ENTRY statement among the labels by which code can be entered.
ENTRY = 0
IO_STATEMENTS = frozenset(
    {"print", "read", "write", "open", "close", "inquire", "rewind", "backspace", "end file"}
    | {"flush", "wait", "pause"}
)
_LABEL_PATTERNS = {
    "go to": r"(?i)^go\s*to\s*(?:[a-z]\w*\s*,?\s*)?(\d+|\([\d\s,]+\))",
    "arithmetic if": r"\)([\d\s,]+)$",
    "assign": r"(?i)^assign\s*(\d+)",
    **dict.fromkeys(IO_STATEMENTS, r"(?i)\b(?:err|end|eor)\s*=\s*(\d+)"),
}


def labels_named_by(block: ir.CodeBlock) -> frozenset[int]:
    """The labels that an opaque statement, or an alternate return, may jump to."""
    pattern = _LABEL_PATTERNS.get(block.kind)
    if not block.kind:
        pattern = r"\b(\d{1,5})\b" if block.is_statement else r"^[*&]\s*(\d+)$"
    if pattern is None:
        return frozenset()
    found = " ".join(re.findall(pattern, _text(block)))
    return frozenset(map(int, re.findall(r"\d+", found)))


def jumps_to(label: int, node: ir.Node) -> list[ir.CodeBlock]:
    """The statements of a node's routine that may jump to a label."""
    unit = node.ancestor(ir.Routine, include_self=True) or node.root

    def index() -> dict[int, list[ir.CodeBlock]]:
        found = defaultdict(list)
        for statement in unit.nodes:
            for block in statement.walk(ir.CodeBlock):
                for named in labels_named_by(block):
                    found[named].append(block)
        return dict(found)

    return unit.cached("jumps", index).get(label, [])


def _text(block: ir.CodeBlock) -> str:
    block.expand()
    return "name".join(block.pieces)
