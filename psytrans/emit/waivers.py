"""Which obstacles a user may overrule. None may that would stop the output from compiling."""

from collections.abc import Iterable

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.analysis.aliases import STAND_INS

_JUDGEMENTS = frozenset(
    {"carried-dependence", "shared-counter", "not-invariant", "side-effect", "opaque-statement"}
    | {"reduction", "regrouped-reduction", "private-array", "large-private", "last-value"}
    | {"overflow", "optional-argument", "deferred-length", "varying-size"}
    | {"threadprivate", "orphaned-directive", "callee-directive"}
    | {"host-only", "hidden-variable", "deep-copy"}
)


def only_stops(obstacle: Obstacle) -> bool:
    """Whether a way out is a STOP, which any region may hold."""
    node = obstacle.node
    is_stop = (
        node.kind.endswith("stop") if isinstance(node, ir.CodeBlock) else isinstance(node, ir.Call)
    )
    return obstacle.code == "jump-out" and is_stop


def is_waived(obstacle: Obstacle, waiver: ir.Waiver) -> bool:
    if obstacle.code not in _JUDGEMENTS and not only_stops(obstacle):
        return False
    if waiver.everything:
        return True
    nodes = [node for node in (obstacle.node, *obstacle.related) if node is not None]
    if obstacle.symbol is None or any(obstacle.symbol is v.symbol for v in STAND_INS):
        is_text = any(node.ancestor(ir.CodeBlock, include_self=True) for node in nodes)
        return waiver.opaque_code and is_text
    named = symbols_named(waiver.variables, nodes[0]) if nodes else []
    return any(symbol.definition is obstacle.symbol.definition for symbol in named)


def symbols_named(names: Iterable[str], near: ir.Node) -> list[ir.Symbol]:
    """The variables that a user's names mean at a node. A name that means nothing is left out."""
    table = near.scope.symbol_table
    found = (table.lookup(name.partition("%")[0], otherwise=None) for name in names)
    return [symbol for symbol in found if symbol is not None]
