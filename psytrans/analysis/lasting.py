"""Facts about some code and its callees, which outlast edits to the rest of the file."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeVar

from psytrans import psyir as ir
from psytrans.analysis.calls import bodies_of, specifics_of

T = TypeVar("T")


def lasting(node: ir.Node, key: Hashable, compute: Callable[[], T]) -> T:
    """Remember a fact until the node, a routine that it reaches, or a module's names change."""
    basis = node.root.cached(("basis", node), partial(_basis_of, node))
    return node.cached((key, basis), compute)


def _basis_of(node: ir.Node) -> Hashable:
    reached, seen = [node], {node}
    for each in reached:
        named = each.cached(("routines named", each.outline_stamp), partial(_named_in, each))
        reached += [routine for routine in named if routine not in seen]
        seen |= set(named)
    return node.outline_stamp, *(each.stamp for each in reached)


def _named_in(node: ir.Node) -> list[ir.Routine]:
    """The routines that some code may call or pass on, and the host of an internal one."""
    if node.root.read_only:
        return []
    found: set[ir.Routine] = set()
    for use in node.walk(ir.Reference, declarations=True):
        if isinstance(use.symbol, ir.Symbol) and not isinstance(use.symbol, ir.DataSymbol):
            found.update(specifics_of(use.symbol, use.nearest_scope()) or ())
    found |= {body for routine in found for body in bodies_of(routine)}
    if isinstance(node, ir.Routine) and isinstance(node.host, ir.Routine):
        found.add(node.host)
    return list(found)
