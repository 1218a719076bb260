"""Work arrays that live only inside a pipeline, cut down to the rows in use at one time."""

from collections import defaultdict
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Access, Mode, Variable, effects_of, is_live_after, uncovered_read
from psytrans.analysis.aliases import is_indirect
from psytrans.transformations.fusion.axis import Axis, stays_in_row
from psytrans.transformations.fusion.pieces import Piece
from psytrans.transformations.fusion.stages import Stage
from psytrans.transformations.fusion.storage import has_bounds_at


@dataclass(eq=False)
class RowUse:
    node: ir.ArrayReference
    piece: Piece
    stage: Stage
    #: How far it is from the piece's row.
    distance: int


@dataclass(eq=False)
class WorkArray:
    symbol: ir.Symbol
    dimension: int
    uses: list[RowUse]
    #: Its references in the stages that work only at the grid's ends.
    at_ends: list[ir.ArrayReference]

    @property
    def window(self) -> int:
        """How many rows are in use at once, when the pipeline advances one at a time."""
        times = [use.stage.lag - use.distance for use in self.uses]
        return max(times) - min(times) + 1

    @property
    def seam(self) -> tuple[int, int]:
        """How many rows before a tile's start, and from it, the work on that seam uses."""
        before = max(use.stage.lag - use.distance for use in self.uses)
        return before, max(use.stage.lead + use.distance for use in self.uses)


def work_arrays(stages: list[Stage], axis: Axis) -> list[WorkArray]:
    """The local arrays whose values neither come into the stages nor are needed after them."""
    uses: dict[Variable, dict[ir.Node, RowUse]] = defaultdict(dict)
    at_ends: dict[Variable, dict[ir.ArrayReference, None]] = defaultdict(dict)
    unfit = set()
    for stage in stages:
        for access in stage.end_uses:
            if type(access.node) is ir.ArrayReference:
                at_ends[access.variable][access.node] = None
            else:
                unfit.add(access.variable)
        for piece in stage.pieces:
            for access, distance in piece.uses:
                node, variable = access.node, access.variable
                if type(node) is ir.ArrayReference and _is_one_row(node, access, axis):
                    uses[variable][node] = RowUse(node, piece, stage, distance)
                else:
                    unfit.add(variable)
    statements = [stage.statement for stage in stages]
    return [
        WorkArray(
            variable.symbol,
            axis.dimensions[variable],
            list(found.values()),
            list(at_ends[variable]),
        )
        for variable, found in uses.items()
        if variable not in unfit and _is_local_number(variable, statements[0])
        if has_bounds_at(variable.symbol, next(iter(found.values())).stage.statement)
        if _is_confined(variable.symbol, statements)
    ]


def _is_one_row(node: ir.ArrayReference, access: Access, axis: Axis) -> bool:
    """Whether a use keeps its meaning when its row is kept somewhere else."""
    return node.indices[axis.dimensions[access.variable]].datatype.rank == 0 and stays_in_row(
        access
    )


def _is_local_number(variable: Variable, near: ir.Node) -> bool:
    symbol, element = variable.symbol, variable.symbol.datatype.element
    is_local = symbol.is_automatic and symbol.scope is near.ancestor(ir.Routine)
    is_plain = element.category not in (None, ir.Category.CHARACTER)
    return is_local and is_plain and not is_indirect(variable)


def _is_confined(symbol: ir.Symbol, statements: list[ir.Node]) -> bool:
    """Whether only the statements give values to an array, and only they read them."""
    span = statements[0].siblings[statements[0].position : statements[-1].position + 1]
    for node in set(span) - set(statements):
        if any(access.mode is not Mode.INQUIRE for access in effects_of(node).touching(symbol)):
            return False
    return not is_live_after(statements[-1], symbol) and uncovered_read(statements, symbol) is None


def redirect(array: WorkArray, small: ir.Symbol, slots: list[ir.DataNode] | None) -> None:
    """Point each use at the small array, at its slot. With no slots, drop the dimension."""
    for at, node in enumerate([*(use.node for use in array.uses), *array.at_ends]):
        node.children[array.dimension : array.dimension + 1] = [slots[at]] if slots else []
        node.symbol = small
        if not node.indices:
            node.replace_with(ir.Reference(small))
