"""Writing a variable in place of another name for it, in the tree and in opaque text."""

from collections.abc import Callable
from contextlib import suppress
from typing import cast

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError, refuse
from psytrans.fortran.read_opaque import mentions
from psytrans.transformations.calls.array_views import (
    joined,
    parts_of,
)
from psytrans.transformations.primitives import expression

#: Gives the node to replace for a use of a dummy, and the node that replaces it.
Rewrite = Callable[[ir.Reference], tuple[ir.DataNode, ir.DataNode]]


def extended(variable: ir.Reference, use: ir.Reference) -> ir.Reference:
    """A variable, with the subscripts and components that a use adds to its other name."""
    parts, (own, *members) = parts_of(variable), parts_of(use)
    last = variable.components()[-1]
    is_assigned = isinstance(use.parent, ir.Assignment) and use.parent.lhs is use
    is_text = variable.datatype.category is ir.Category.CHARACTER
    # Assignment would give a whole allocatable string a new length.
    if is_assigned and is_text and last and last.has("allocatable"):
        if not (own[1] or parts[-1][1] or use.symbol.has("allocatable")):
            own = own[0], [ir.Range.create()]
    if own[1] and parts[-1][1]:
        reason = f"a substring of '{use.name}' cannot be taken from its actual argument"
        refuse("substring", use, reason)
    parts[-1] = parts[-1][0], parts[-1][1] + own[1]
    return joined(variable.symbol, parts + members)


def replace_in_text(use: ir.Reference, rewrite: Rewrite, name: str) -> None:
    """Opaque text holds only names, so a longer designator is spelt into it."""
    block, at = cast(ir.CodeBlock, use.parent), use.position
    end, after = at + 1, block.pieces[at + 1]
    is_subscripted = after.lstrip().startswith("(")
    _, new = rewrite(use)
    if is_subscripted and not _takes_same_subscripts(use, new, rewrite):
        designator, end, after = _designator_in_text(use, name)
        _, new = rewrite(designator)
    named = {s for node in new.walk(ir.Node) for s in node.symbols()}
    symbols = {symbol.name.lower(): symbol for symbol in named}
    if len(symbols) < len(named):
        raise opaque_use(use, name)
    pieces, nodes = mentions(
        new.debug_string(), 0, lambda word, *_: ir.Reference(symbols[word.lower()])
    )
    around = block.pieces[at] + pieces[0], *pieces[1:-1], pieces[-1] + after
    block.pieces = (*block.pieces[:at], *around, *block.pieces[end + 1 :])
    block.children[at:end] = nodes


def _designator_in_text(use: ir.Reference, name: str) -> tuple[ir.Reference, int, str]:
    """Parse `x(i, j)` in an I/O statement. Also give the piece in which it ends, and its rest."""
    block, text, depth = cast(ir.CodeBlock, use.parent), "", 0
    # A function might take an element for the array that starts there.
    calls = any(isinstance(mention.symbol, ir.RoutineSymbol) for mention in block.references)
    if block.kind not in ("print", "write", "read") or calls or not use.symbol.is_array:
        raise opaque_use(use, name)
    parts: dict[str, ir.Symbol] = {}
    for at in range(use.position, len(block.nodes)):
        mention, piece = block.nodes[at], block.pieces[at + 1]
        if not isinstance(mention, ir.Reference) or not isinstance(mention.symbol, ir.DataSymbol):
            break
        if parts and mention.symbol is use.symbol:
            break
        parts[f"name{at}"] = mention.symbol
        text += f"name{at}"
        for column, character in enumerate(piece, start=1):
            if character in "'\"%":
                raise opaque_use(use, name)
            text += character
            depth += (character == "(") - (character == ")")
            if character == ")" and not depth:
                return cast(ir.Reference, expression(text, **parts)), at + 1, piece[column:]
    raise opaque_use(use, name)


def _takes_same_subscripts(use: ir.Reference, whole: ir.DataNode, rewrite: Rewrite) -> bool:
    if not isinstance(whole, ir.Reference) or whole.path[-1].indices:
        return False
    probes = [ir.integer(7) for _ in use.symbol.shape]
    with suppress(ObstacleError):
        _, element = rewrite(ir.designator(use.symbol, probes))
        return list(cast(ir.Reference, element).path[-1].indices) == probes
    return False


def opaque_use(use: ir.Node, name: str) -> ObstacleError:
    reason = f"this statement is kept as text, and its use of '{name}' would have to change"
    return ObstacleError(Obstacle("opaque-argument", use, reason))
