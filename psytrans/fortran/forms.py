"""Whether a construct can still be written in the short or old form that the user chose."""

from collections.abc import Container as Holds
from dataclasses import replace
from itertools import pairwise

from psytrans import psyir as ir
from psytrans.fortran.keywords import ONE_LINE
from psytrans.fortran.structure import do_label
from psytrans.psyir.source import SourceText


def is_directive(node: ir.Node) -> bool:
    return bool(getattr(node, "is_directive", False))


def enclosed(node: ir.Node) -> tuple[ir.Node, ...] | None:
    """The statements in an #if group or a directive, neither of which is a block of Fortran."""
    if isinstance(node, ir.ConditionalGroup):
        return tuple(statement for branch in node.branches for statement in branch.nodes)
    if not is_directive(node):
        return None
    return node.nodes[0].nodes if node.nodes and isinstance(node.nodes[0], ir.Schedule) else ()


def first_source(node: ir.Node) -> SourceText | None:
    return node.nodes[0].source if isinstance(node, ir.OpaqueConstruct) else node.source


def continuation(body: ir.Node) -> ir.Node | None:
    """The construct that was written as part of its parent, if it is still alone in the body."""
    alone = body.nodes[0] if len(body.nodes) == 1 else None
    return alone if getattr(alone, "continues_parent", False) else None


def merged_into(loop: ir.Loop | ir.WhileLoop) -> tuple[list[ir.Node], ir.Node]:
    """The further indices and the mask that share a DO CONCURRENT statement, and the body."""
    merged: list[ir.Node] = []
    body: ir.Node = loop.loop_body
    while isinstance(loop, ir.ConcurrentLoop) and (inner := continuation(body)):
        if isinstance(inner, ir.IfBlock) and inner.else_body is None:
            return [*merged, inner], inner.if_body
        if not isinstance(inner, ir.ConcurrentLoop):
            break
        merged.append(inner)
        body = inner.loop_body
    return merged, body


def ending_label(loop: ir.Loop | ir.WhileLoop, taken: Holds[int]) -> int | None:
    """The label of a labelled DO, if the loop still ends where that label is."""
    label = do_label(loop.source)
    if label is None or label in taken:
        return None
    if loop.closing:
        return label if loop.end_label == label else None
    statements = merged_into(loop)[1].nodes
    last = statements[-1] if statements else None
    if isinstance(last, ir.Loop | ir.WhileLoop):
        return label if ending_label(last, taken) == label else None
    if not isinstance(last, ir.Statement) or last.label != label:
        return None
    return label if not isinstance(last, ir.Construct) or _action(last) else None


def one_line_chain(node: ir.Node) -> list[ir.Node]:
    """The parts of a one-line IF, WHERE or FORALL; none if it has outgrown that form."""
    chain = [node]
    while action := _action(chain[-1]):
        chain.append(action)
    return chain if len(chain) > 1 else []


def _action(node: ir.Node) -> ir.Node | None:
    if node.source is None or node.source.keyword not in ONE_LINE:
        return None
    bodies = [part for part in node.nodes if isinstance(part, ir.Schedule)]
    if len(bodies) != 1 or len(bodies[0].nodes) != 1:
        return None
    action = bodies[0].nodes[0]
    if not isinstance(action, ir.Statement) or action.label or action.preceding_comment:
        return None
    source = action.source
    is_moved = source is not None and source.follows is not node.source
    if is_directive(action) or (source and is_moved and (source.leading or source.is_pinned)):
        return None
    if isinstance(action, ir.Where | ir.Forall) and isinstance(node, ir.IfBlock):
        return action if _action(action) else None
    return action if action.is_simple else None


def rejoined(pieces: list[SourceText | None]) -> SourceText | None:
    """A one-line statement whole again; None unless these are the pieces it was cut into."""
    sources = [piece for piece in pieces if piece]
    if len(sources) < len(pieces) or any(b.follows is not a for a, b in pairwise(sources)):
        return None
    text, spans = "", []
    for source in sources:
        spans += [(start + len(text), stop + len(text)) for start, stop in source.spans]
        text += source.text
    code = " ".join(source.code for source in sources)
    return replace(sources[0], text=text, code=code, spans=tuple(spans), trailing=source.trailing)
