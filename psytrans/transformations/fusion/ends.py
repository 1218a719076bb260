"""Rows at the ends of the grid that are used from afar, as periodic and reflecting boundaries do.

Tiles keep clear of these rows. What touches them runs afterwards, in its original order.
"""

from dataclasses import dataclass, field
from functools import cached_property

from psytrans import psyir as ir
from psytrans.analysis import Access, effects_of, linear, refuse
from psytrans.analysis.linear import Form
from psytrans.psyir import Intrinsic

#: A row is at an end if it is known to be no further from it than this.
_NEAR = 8
LOW, HIGH = -1, 1


@dataclass
class Ends:
    """Any row may be counted to either end: a wrong guess only leaves less for the tiles."""

    #: The loops along the axis.
    loops: list[ir.Loop]
    rows: dict[int, list[Form]] = field(default_factory=lambda: {LOW: [], HIGH: []})

    def __bool__(self) -> bool:
        return bool(self.everything)

    @property
    def everything(self) -> list[Form]:
        return [*self.rows[LOW], *self.rows[HIGH]]

    def add(self, node: ir.Node, *rows: Form) -> int:
        """Count the rows from one of these to another, which a node uses, to an end."""
        sides = {side for row in rows if (side := self._side(row))}
        if len(sides) != 1:
            refuse("not-along-axis", node, "this is not known to be at one end of the grid")
        (side,) = sides
        self.rows[side] += rows
        return side

    @cached_property
    def _limits(self) -> set[tuple[int, Form]]:
        return {limit for loop in self.loops for limit in _limits_of(loop)}

    def _side(self, row: Form) -> int | None:
        value = linear(row.expression())
        gaps = [
            (abs(gap), side)
            for side, end in self._limits
            if (gap := (value - end).value) is not None
        ]
        if gaps and min(gaps)[0] <= _NEAR:
            return min(gaps)[1]
        if value.value is not None and abs(value.constant) <= _NEAR:
            return LOW
        asked = [getattr(atom.node, "intrinsic", None) for atom in value.terms]
        return HIGH if asked in ([Intrinsic.SIZE], [Intrinsic.UBOUND]) else None


def _limits_of(loop: ir.Loop) -> list[tuple[int, Form]]:
    def find() -> list[tuple[int, Form]]:
        return [(LOW, linear(loop.start_expr)), (HIGH, linear(loop.stop_expr))]

    return loop.root.cached(("limits", loop), find)


def subscript_of(access: Access, dimension: int | None) -> ir.DataNode:
    """The subscript that gives the one row of an access."""
    node = access.node
    parts = node.path if isinstance(node, ir.Reference) else ()
    indices = [index for part in parts for index in part.indices]
    is_scalar = not access.inner.variable.symbol.is_array if access.inner else access.is_exact
    if dimension is None or dimension >= len(indices) or indices[dimension].datatype.rank != 0:
        refuse("not-along-axis", node, f"{access} does not follow the loops being fused")
    if not is_scalar or (type(node.parent) is ir.Call and not access.inner):
        refuse("not-along-axis", node, f"{access} may reach other rows")
    return indices[dimension]


def rows_reached(index: ir.DataNode, statement: ir.Node) -> list[Form]:
    """The least and greatest values of a subscript, in either order, as its loops run."""
    rows = [linear(index, fold=False)]
    for loop in index.ancestors():
        if isinstance(loop, ir.Loop) and (loop is statement or loop.is_descendant_of(statement)):
            (counter,) = linear(ir.Reference(loop.variable), fold=False).terms
            if any(counter in row.terms for row in rows):
                limits = [linear(limit, fold=False) for limit in (loop.start_expr, loop.stop_expr)]
                rows = [_with(row, Form(counter), limit) for row in rows for limit in limits]
    for row in rows:
        if effects_of(row.expression()).conflict_with(effects_of(statement)):
            refuse("not-invariant", index, "this row changes as the statement runs")
    return rows


def _with(row: Form, counter: Form, value: Form) -> Form:
    (atom,) = counter.terms
    return row + (value - counter) * row.terms.get(atom, 0)
