"""The range of rows that a pipeline covers, and each piece cut down to a part of it."""

from collections.abc import Callable

from psytrans import psyir as ir
from psytrans.analysis import effects_of
from psytrans.analysis.empty_ranges import REACH, count_may_overflow, may_be_mark
from psytrans.analysis.linear import Form, extreme
from psytrans.transformations.fusion.axis import row_form
from psytrans.transformations.fusion.pieces import Piece
from psytrans.transformations.fusion.stages import Stage
from psytrans.transformations.primitives import expression, replace_statement

#: A value this near HUGE is no row, but a mark that there is none.
_FAR = 2_147_480_000


def unmarked(row: Form, named: Callable[[Form], Form] = lambda value: value) -> Form:
    """The same row, if it is one. With a mark in it nothing uses it, and a row near 0 stands in."""
    total = Form(row.constant)
    for atom, count in row.terms.items():
        term = Form(atom)
        if may_be_mark(atom):
            value = row_form(term.expression()).expression()
            term = named(row_form(expression(f"merge(v, 0, v/{_FAR} == 0)", v=value)))
        total += term * count
    return total


def covered_rows(stages: list[Stage]) -> tuple[Form, Form]:
    """The first and last row of any piece."""
    return _outermost(stages, "min"), _outermost(stages, "max")


def _outermost(stages: list[Stage], side: str) -> Form:
    """A mark in a loop's bound only makes it empty. Elsewhere it could stretch the range."""
    rows, harmless = [], set()
    for stage in stages:
        for piece in stage.pieces:
            rows.append(row := row_form(piece.first if side == "min" else piece.last))
            # An inner loop's `lo + 1` or `hi - 2` is worked out only if the outer one has trips.
            may_wrap = row.constant > 0 if side == "min" else row.constant < -1
            if piece.is_loop and (piece.node is stage.statement or not may_wrap):
                harmless.add(row - row.constant)
    return extreme(side, (r if r - r.constant in harmless else unmarked(r) for r in rows))


def countable(first: Form, last: Form) -> tuple[Form, Form]:
    """The same range, but that if it is empty its ends are close enough to be subtracted."""
    if not count_may_overflow(first, last, room=REACH):
        return first, last
    if first.value is not None:
        return first, extreme("max", [last, first - 1])
    beyond, before = extreme("max", [last, Form(0)]) + 1, extreme("min", [first, Form(1)]) - 1
    return extreme("min", [first, beyond]), extreme("max", [last, before])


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
