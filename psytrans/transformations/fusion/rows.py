"""The range of rows that a pipeline covers, and each piece cut down to a part of it."""

from psytrans import psyir as ir
from psytrans.analysis import effects_of
from psytrans.analysis.linear import Form, extreme
from psytrans.transformations.fusion.axis import row_form
from psytrans.transformations.fusion.pieces import Piece
from psytrans.transformations.fusion.stages import Stage
from psytrans.transformations.primitives import expression, replace_statement


def covered_rows(stages: list[Stage]) -> tuple[Form, Form]:
    """The first and last row of any piece."""
    pieces = [piece for stage in stages for piece in stage.pieces]
    first = extreme("min", (row_form(piece.first) for piece in pieces))
    return first, extreme("max", (row_form(piece.last) for piece in pieces))


def _is_at_least(a: Form, b: Form) -> bool:
    gap = (a - b).value
    return gap is not None and gap >= 0


def restrict(
    node: ir.Statement,
    piece: Piece,
    starts: list[Form],
    stops: list[Form],
    known: tuple[Form, Form] | None = None,
) -> None:
    """Limit a piece, or a copy of it, to rows from the last start to the first stop.

    `known` are limits that the starts and stops never pass.
    """
    if not piece.is_loop:
        low, high = extreme("max", starts).expression(), extreme("min", stops).expression()
        test = "r == a" if starts == stops else "a <= r .and. r <= b"
        holds = expression(test, r=piece.first, a=low, b=high)
        guard = ir.IfBlock.create(holds, [])
        node.replace_with(guard)
        guard.if_body.addchild(node)
        return
    assert isinstance(node, ir.Loop)
    first, last = row_form(piece.first), row_form(piece.last)
    own_starts = [] if known and _is_at_least(known[0], first) else [first]
    own_stops = [] if known and _is_at_least(last, known[1]) else [last]
    start = extreme("max", own_starts + starts).expression()
    stop = extreme("min", own_stops + stops).expression()
    has_jumps = effects_of(node.loop_body).jumps or node.end_label
    if start == stop and type(start) is ir.Reference and not has_jumps:
        node.loop_body.substitute({node.variable: start.symbol})
        replace_statement(node, node.loop_body.pop_all_children())
    else:
        node.start_expr, node.stop_expr = start, stop
