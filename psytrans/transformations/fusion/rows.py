"""The range of rows that a pipeline covers, and each piece cut down to a part of it."""

from collections.abc import Iterable

from psytrans import psyir as ir
from psytrans.analysis import effects_of, linear
from psytrans.analysis.linear import Form
from psytrans.psyir import Intrinsic
from psytrans.transformations.fusion.pieces import Piece
from psytrans.transformations.fusion.stages import Stage
from psytrans.transformations.primitives import expression, replace_statement


def form(node: ir.DataNode | ir.Symbol) -> Form:
    return linear(node if isinstance(node, ir.DataNode) else ir.Reference(node), fold=False)


def _undominated(forms: Iterable[Form], sign: int) -> list[Form]:
    """The forms that could be the greatest, for a sign of 1, or the least, for -1."""
    best: dict[Form, Form] = {}
    for candidate in forms:
        key = candidate - candidate.constant
        if key not in best or (candidate.constant - best[key].constant) * sign > 0:
            best[key] = candidate
    return list(best.values())


def extreme(forms: Iterable[Form], sign: int) -> ir.DataNode:
    """A new expression for the greatest of some forms, for a sign of 1, or the least, for -1."""
    first, *others = (candidate.expression() for candidate in _undominated(forms, sign))
    intrinsic = Intrinsic.MAX if sign > 0 else Intrinsic.MIN
    return ir.IntrinsicCall.create(intrinsic, [first, *others]) if others else first


def covered_rows(stages: list[Stage]) -> tuple[Form, Form]:
    """The first and last row of any piece."""
    pieces = [piece for stage in stages for piece in stage.pieces]
    firsts, lasts = ([form(getattr(piece, end)) for piece in pieces] for end in ("first", "last"))
    return form(extreme(firsts, -1)), form(extreme(lasts, 1))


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
    first, last = form(piece.first), form(piece.last)
    own_starts = [] if known and _is_at_least(known[0], first) else [first]
    own_stops = [] if known and _is_at_least(last, known[1]) else [last]
    start, stop = extreme([*own_starts, *starts], 1), extreme([*own_stops, *stops], -1)
    if not piece.is_loop:
        test = "r == a" if starts == stops else "a <= r .and. r <= b"
        holds = expression(test, r=piece.first, a=extreme(starts, 1), b=extreme(stops, -1))
        guard = ir.IfBlock.create(holds, [])
        node.replace_with(guard)
        guard.if_body.addchild(node)
        return
    assert isinstance(node, ir.Loop)
    makes_one_trip = start == stop and type(start) is ir.Reference
    if makes_one_trip and not effects_of(node.loop_body).jumps and not node.end_label:
        assert isinstance(start, ir.Reference)
        node.loop_body.substitute({node.variable: start.symbol})
        replace_statement(node, node.loop_body.pop_all_children())
    else:
        node.start_expr, node.stop_expr = start, stop
