"""Whether a construct can still be written in the short or old form that the user chose."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from psytrans import psyir as ir
from psytrans.fortran.arithmetic_if import as_arithmetic_if
from psytrans.fortran.keywords import ONE_LINE
from psytrans.fortran.structure import do_label
from psytrans.psyir.source import SourceText


def enclosed(node: ir.Node) -> tuple[ir.Node, ...] | None:
    """The statements in an #if group or a directive, neither of which is a block of Fortran."""
    if isinstance(node, ir.ConditionalGroup):
        return tuple(statement for branch in node.branches for statement in branch.nodes)
    if not node.is_directive:
        return None
    return node.nodes[0].nodes if node.nodes and isinstance(node.nodes[0], ir.Schedule) else ()


def first_source(node: ir.Node) -> SourceText | None:
    return node.header.source if isinstance(node, ir.OpaqueConstruct) else node.source


def opening(node: ir.Statement) -> ir.Statement:
    """The node that owns the first statement of a construct."""
    return node.header if isinstance(node, ir.OpaqueConstruct) else node


def continuation(body: ir.Node) -> ir.Node | None:
    """The construct that was written as part of its parent, if it is still alone in the body."""
    alone = body.nodes[0] if len(body.nodes) == 1 else None
    return alone if isinstance(alone, ir.Construct) and alone.continues_parent else None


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


def ending_label(loop: ir.Construct, is_taken: Callable[[int, SourceText], bool]) -> int | None:
    """The label of a labelled DO, if the loop still ends where that label is."""
    source = first_source(loop)
    label = do_label(source)
    if source is None or label is None or is_taken(label, source):
        return None
    if loop.closing:
        return label if loop.end_label == label else None
    statements = (merged_into(loop)[1] if isinstance(loop, ir.Loop) else loop.nodes[-1]).nodes
    last = statements[-1] if statements else None
    if isinstance(last, ir.Construct) and do_label(first_source(last)) == label:
        return ending_label(last, is_taken)
    if isinstance(last, ir.Construct) and last.closing and last.closing.label == label:
        return label
    if not isinstance(last, ir.Statement) or opening(last).label != label:
        return None
    return label if is_one_statement(last) or _action(last) else None


def is_one_statement(node: ir.Node) -> bool:
    """Whether a node is written as a single statement, with no body."""
    return not isinstance(node, ir.Construct) or as_arithmetic_if(node) is not None


def one_line_chain(node: ir.Statement) -> list[ir.Statement]:
    """The parts of a one-line IF, WHERE or FORALL; none if it has outgrown that form."""
    chain = [node]
    while action := _action(chain[-1]):
        chain.append(action)
    return list(map(opening, chain)) if len(chain) > 1 else []


def _action(node: ir.Node) -> ir.Statement | None:
    head = first_source(node)
    if head is None or head.keyword not in ONE_LINE:
        return None
    bodies = [part for part in node.nodes if isinstance(part, ir.Schedule)]
    if len(bodies) != 1 or len(bodies[0].nodes) != 1:
        return None
    action = bodies[0].nodes[0]
    if not isinstance(action, ir.Statement) or action.label or action.preceding_comment:
        return None
    source = first_source(action)
    is_moved = source is not None and source.follows is not head
    if action.is_directive or (source and is_moved and (source.leading or source.is_pinned)):
        return None
    is_original = source is not None and not is_moved
    if is_original and isinstance(action, ir.Construct):
        return action if is_one_statement(action) or _action(action) else None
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
