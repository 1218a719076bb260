"""Giving inlined statements labels and construct names that the caller does not use."""

import re
from itertools import count

from psytrans import psyir as ir
from psytrans.analysis import refuse
from psytrans.analysis.control import jumps_of
from psytrans.analysis.labels import labels_of, renumbered


def separate_labels(block: ir.Node, caller: ir.Routine) -> None:
    """Renumber the labels in a block that the rest of its routine has too."""
    inside = block.walk(ir.Statement, declarations=True)
    if not (own := labels_of(inside)):
        return
    excluded = set(inside)
    used = labels_of([n for n in caller.walk(ir.Statement, declarations=True) if n not in excluded])
    free = (label for label in count(10, 10) if label not in own | used)
    new = {label: next(free) for label in sorted(own & used)}
    for node in inside if new else ():
        for field in ("label", "end_label"):
            if getattr(node, field, None) in new:
                setattr(node, field, new[getattr(node, field)])
        if isinstance(node, ir.CodeBlock):
            _renumber(node, new)


def _renumber(block: ir.CodeBlock, new: dict[int, int]) -> None:
    text = "\0".join(block.fields()["pieces"])
    is_alternate_return = not block.is_statement and text.lstrip().startswith("*")
    is_unread = block.is_statement and not block.kind
    is_conditional = block.kind == "!$" and any(int(n) in new for n in re.findall(r"\d+", text))
    if block.kind == "assign" or is_alternate_return or is_unread or is_conditional:
        reason = "this may name a label that the caller has too, and it cannot be renumbered"
        refuse("label-clash", block, reason)
    if (pieces := renumbered(block, new)) != block.pieces:
        block.pieces = pieces


def separate_construct_names(block: ir.Node, caller: ir.Routine) -> None:
    """Rename the constructs in a block whose names the rest of its routine has too."""
    for construct in block.walk(ir.Construct):
        name, table = construct.construct_name, caller.symbol_table
        if not name:
            continue
        others = [node for node in caller.holding(name.lower()) if not node.is_descendant_of(block)]
        if others or table.resolve(name.lower()):
            jumps = jumps_of(construct, ir.ExitOrCycle)
            construct.construct_name = table.next_available_name(name)
            for jump in jumps:
                jump.construct_name = jump.construct_name and construct.construct_name
