"""SplitArrayTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, directive_obstacles, effects_of, integer_value, numeric_of
from psytrans.transformations.arrays.allocation import remove_unused
from psytrans.transformations.base import Transformation
from psytrans.transformations.loops.uses import takes_scalar, uses_of
from psytrans.transformations.loops.variables import is_plain_local
from psytrans.transformations.primitives import declare


@dataclass(eq=False, kw_only=True)
class SplitArrayTrans(Transformation):
    """Put a scalar in place of each element of a local array whose subscripts are all constants.

        d(1) = x - a; d(2) = y - b     ->     d_1 = x - a; d_2 = y - b

    Its target is any reference to the array.
    """

    action = "split this array into scalars"

    def check(self, array: ir.ArrayReference) -> Iterator[Obstacle]:
        routine, symbol = array.ancestor(ir.Routine), array.symbol
        if not routine or not is_plain_local(symbol, routine) or not numeric_of(symbol.datatype):
            yield Obstacle("not-local", array, f"'{symbol.name}' is not a plain local array")
            return
        uses = uses_of(routine.nodes, symbol)
        for use in uses:
            if not _element(use) or not takes_scalar(use) or use.scope is not routine:
                yield Obstacle("variable-subscript", use, "this is not one constant element")
        named = set(uses)
        for access in effects_of(routine.nodes).touching(symbol):
            if access.node not in named:
                yield Obstacle("not-local", access.node, f"{access} does not name the array")
        yield from directive_obstacles(routine.nodes)
        for directive in routine.own_nodes(ir.Directive):
            yield Obstacle("directive", directive, "its clauses may name the array")

    def rewrite(self, array: ir.ArrayReference) -> None:
        routine, symbol = array.scope, array.symbol
        scalars: dict[tuple[int, ...], ir.Symbol] = {}
        for use in uses_of(routine.nodes, symbol):
            element = _element(use)
            if element not in scalars:
                name = "_".join([symbol.name[:40], *map(str, element)]).replace("-", "m")
                scalars[element] = declare(use, name, symbol.datatype.element)
            use.replace_with(ir.Reference(scalars[element]))
        remove_unused([symbol])


def _element(use: ir.Reference) -> tuple[int, ...]:
    """A reference's subscripts, or none unless all are constants."""
    values = [None if index.datatype.rank else integer_value(index) for index in use.indices]
    constants = tuple(value for value in values if value is not None)
    return constants if len(constants) == len(values) and not use.member else ()
