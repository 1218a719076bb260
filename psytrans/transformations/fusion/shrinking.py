"""Work arrays that live only inside a pipeline, cut down to the rows in use at one time."""

from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Variable, effects_of, is_live_after, uncovered_read
from psytrans.analysis.aliases import is_indirect
from psytrans.transformations.fusion.axis import Axis
from psytrans.transformations.fusion.stages import Piece, Stage


@dataclass(eq=False)
class WorkArray:
    symbol: ir.Symbol
    dimension: int
    #: Each reference to it, with its piece, its stage and its distance from the piece's row.
    uses: list[tuple[ir.ArrayReference, Piece, Stage, int]]

    @property
    def window(self) -> int:
        """How many rows are in use at once, when the pipeline advances one at a time."""
        times = [stage.lag - distance for _, _, stage, distance in self.uses]
        return max(times) - min(times) + 1

    @property
    def seam(self) -> tuple[int, int]:
        """How many rows before a tile's start, and from it, the work on that seam uses."""
        before = max(stage.lag - distance for _, _, stage, distance in self.uses)
        return before, max(stage.lead + distance for _, _, stage, distance in self.uses)


def work_arrays(stages: list[Stage], axis: Axis) -> list[WorkArray]:
    """The local arrays whose values neither come into the stages nor are needed after them."""
    statements = [stage.statement for stage in stages]
    uses: dict[Variable, list[tuple[ir.ArrayReference, Piece, Stage, int]]] = {}
    unfit = set()
    for stage in stages:
        for piece in stage.pieces:
            for access, distance in piece.uses:
                node, variable = access.node, access.variable
                is_argument = type(node.parent) is ir.Call and node.parent is not None
                if (
                    type(node) is ir.ArrayReference
                    and access.is_exact
                    and not is_argument
                    and not access.inner
                ) or (
                    type(node) is ir.ArrayReference
                    and access.inner
                    and not access.inner.variable.symbol.is_array
                ):
                    uses.setdefault(variable, []).append((node, piece, stage, distance))
                else:
                    unfit.add(variable)
    found = []
    for variable, listed in uses.items():
        symbol = variable.symbol
        is_local = symbol.is_automatic and symbol.scope is statements[0].ancestor(ir.Routine)
        is_plain = (
            isinstance(symbol.datatype.element, ir.ScalarType)
            and symbol.datatype.element.length is None
        )
        if variable in unfit or not is_local or not is_plain or is_indirect(variable):
            continue
        between = statements[0].siblings[statements[0].position : statements[-1].position + 1]
        if any(
            effects_of(node).touching(symbol)
            and node not in set(statements)
            and _has_values(node, symbol)
            for node in between
        ):
            continue
        if not is_live_after(statements[-1], symbol) and uncovered_read(statements, symbol) is None:
            distinct = list({id(use[0]): use for use in listed}.values())
            found.append(WorkArray(symbol, axis.dimensions[variable], distinct))
    return found


def _has_values(node: ir.Node, symbol: ir.Symbol) -> bool:
    return any(access.reads or access.writes for access in effects_of(node).touching(symbol))


def redirect(array: WorkArray, small: ir.Symbol, slots: list[ir.DataNode | None]) -> None:
    """Point each use at the small array, with its new subscript, or None to drop the dimension."""
    for (reference, _, _, _), slot in zip(array.uses, slots, strict=True):
        statement = reference.ancestor(ir.Statement, excluding=ir.DataNode)
        if statement is not None and statement.source and not statement.derived_from:
            statement.derived_from = (statement.copy(),)
        reference.children[array.dimension : array.dimension + 1] = [slot] if slot else []
        reference.symbol = small
        if not reference.indices:
            reference.replace_with(ir.Reference(small))
