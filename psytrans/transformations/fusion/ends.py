"""Rows at the ends of the grid that are used from afar, as periodic and reflecting boundaries do.

Tiles keep clear of these rows. What touches them runs afterwards, in its original order.
"""

from dataclasses import dataclass, field
from functools import cached_property

from psytrans import psyir as ir
from psytrans.analysis import effects_of, linear, refuse
from psytrans.analysis.array_bounds import index_form
from psytrans.analysis.linear import Form
from psytrans.psyir import Intrinsic
from psytrans.transformations.fusion.axis import row_form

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
        self.rows[side] += [row_form(row.expression()) for row in rows]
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
        match [atom.node for atom in value.terms]:
            case [ir.IntrinsicCall(intrinsic=Intrinsic.SIZE | Intrinsic.UBOUND)]:
                return HIGH
        return None


def _limits_of(loop: ir.Loop) -> list[tuple[int, Form]]:
    def find() -> list[tuple[int, Form]]:
        return [(LOW, linear(loop.start_expr)), (HIGH, linear(loop.stop_expr))]

    return loop.root.cached(("limits", loop), find)


def rows_reached(index: ir.DataNode, statement: ir.Node) -> list[Form]:
    """The least and greatest values of a subscript, in either order, as its loops run."""
    rows = [index_form(index)]
    for loop in index.ancestors():
        if isinstance(loop, ir.Loop) and (loop is statement or loop.is_descendant_of(statement)):
            limits = index_form(loop.start_expr), index_form(loop.stop_expr)
            rows = [*dict.fromkeys(in_trip(row, loop, limit) for row in rows for limit in limits)]
    for row in rows:
        if effects_of(row.expression()).conflict_with(effects_of(statement)):
            refuse("not-invariant", index, "this row changes as the statement runs")
    return rows


def in_trip(form: Form, loop: ir.Loop, value: Form) -> Form:
    """A form, with a value in place of each term that is a loop's counter."""
    (counter,) = index_form(ir.Reference(loop.variable)).terms
    return form + (value - Form(counter)) * form.terms.get(counter, 0)
