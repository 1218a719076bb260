"""Statement labels: which a routine has, and which statements name them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from psytrans import psyir as ir

#: Stands for an ENTRY statement among the labels by which code can be entered.
ENTRY = 0
IO_STATEMENTS = frozenset(
    {"print", "read", "write", "open", "close", "inquire", "rewind", "backspace", "end file"}
    | {"flush", "wait", "pause"}
)
#: Where a statement's text holds labels that it may jump to. "\0" stands for a name.
_TARGETS = {
    "go to": r"^go\s*to\s*(?:[a-z\0]\w*\s*,?\s*)?(\d+|\([\d\s,]+\))",
    "arithmetic if": r"\)([\d\s,]+)$",
    "assign": r"^assign\s*(\d+)",
    **dict.fromkeys(IO_STATEMENTS, r"[(,]\s*(?:err|end|eor)\s*=\s*(\d+)"),
}
_FORMAT = r"[(,]\s*fmt\s*=\s*(\d+)|^(?:print|read)\s*(\d+)|^\w+\s*\([^,]*,\s*(\d+)"
_STRING = re.compile(r"'[^']*'|\"[^\"]*\"")


def labels_of(statements: Iterable[ir.Statement]) -> set[int]:
    """The labels that some statements, and their ENDs, have."""
    return {label for node in statements for label in (node.label, end_label_of(node)) if label}


def end_label_of(node: ir.Node) -> int | None:
    return node.end_label if isinstance(node, ir.Construct | ir.Routine) else None


def labels_named_by(block: ir.CodeBlock) -> frozenset[int]:
    """The labels that an opaque statement, or an alternate return, may jump to."""
    pattern = _TARGETS.get(block.kind)
    if not block.kind:
        pattern = r"\b(\d{1,5})\b" if block.is_statement else r"^[*&]\s*(\d+)$"
    return frozenset(int(label[0]) for label in _labels_in(block, pattern))


def renumbered(block: ir.CodeBlock, new: dict[int, int]) -> tuple[str, ...]:
    """A statement's pieces, with new numbers for the targets and the format that it names."""
    pattern = _TARGETS.get(block.kind)
    if block.kind in IO_STATEMENTS:
        pattern = f"{pattern}|{_FORMAT}"
    labels, text = list(_labels_in(block, pattern)), "\0".join(block.pieces)
    for label in reversed(labels):
        text = f"{text[: label.start()]}{new.get(int(label[0]), label[0])}{text[label.end() :]}"
    return tuple(text.split("\0"))


def _labels_in(block: ir.CodeBlock, pattern: str | None) -> Iterator[re.Match[str]]:
    if pattern is not None:
        block.expand()
        text = _masked("\0".join(block.pieces), block.kind)
        for match in re.finditer(pattern, text, re.I):
            yield from re.compile(r"\d{1,99}").finditer(text, *match.span(match.lastindex or 0))


def _masked(text: str, kind: str) -> str:
    """A statement with "x" for its strings, and without the operands of input or output."""
    text = _STRING.sub(lambda string: "x" * len(string[0]), text)
    if kind not in IO_STATEMENTS:
        return text
    if not re.match(r"[a-z\s]+\(", text, re.I):
        return text.partition(",")[0]  # It has no control list.
    masked, depth = "", 0
    for character in text:
        depth += character in "(["
        masked += character if depth < 2 else "x"
        depth -= character in ")]"
        if character == ")" and not depth:
            break
    return masked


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
