"""Cutting a statement into pieces: loops along the axis, and statements that work on one row.

Every array that some stage writes must be used only in pieces, at a constant distance from their
row. What lies around the pieces is repeated for every row.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from psytrans import psyir as ir
from psytrans.analysis import Access, Mode, Variable, effects_of, is_live_after, may_overlap, refuse
from psytrans.analysis.footprints import Footprint, footprints_of
from psytrans.analysis.linear import linear
from psytrans.analysis.symbolic import counter_of
from psytrans.transformations.fusion.axis import Axis, stepped_by


def comes_in(statement: ir.Node, variable: Variable) -> bool:
    return any(may_overlap(read.variable, variable) for read in effects_of(statement).exposed)


def outlasts(statement: ir.Node, variable: Variable) -> bool:
    """Whether a value of a variable comes into a statement, or is needed after it."""
    return comes_in(statement, variable) or is_live_after(statement, variable.symbol)


@dataclass(eq=False)
class Piece:
    #: A loop along the axis, or a statement that works on the one row `first`.
    node: ir.Statement
    first: ir.DataNode
    last: ir.DataNode
    #: Each use of a written array, with its distance from the piece's row.
    uses: list[tuple[Access, int]] = field(default_factory=list)
    #: The references among them that are at that distance only away from the grid's ends.
    wrapped: set[ir.Node] = field(default_factory=set)

    @property
    def is_loop(self) -> bool:
        return self.first is not self.last


@dataclass
class Cutter:
    axis: Axis
    #: The arrays that some stage writes, and of which rows have no copies of their own.
    shared: set[Variable]
    #: The variables that the statement reduces into.
    reduced: set[Variable]
    #: Gives the distance of a read that wraps round in a loop, if such reads are allowed.
    unwrap: Callable[[Access, ir.Loop], int] | None = None

    def pieces(self, node: ir.Node) -> Iterator[Piece]:
        if node in self.axis.loops:
            assert isinstance(node, ir.Loop)
            for bound in node.nodes[:3]:
                self._require_repeatable(bound)
            yield self._measured(Piece(node, node.start_expr, node.stop_expr))
        elif isinstance(node, ir.Schedule) or not self.axis.loops.isdisjoint(node.walk(ir.Loop)):
            yield from self._pieces_inside(node)
        elif uses := self._uses(node):
            assert isinstance(node, ir.Statement)
            yield self._single_row(node, uses[0])
        else:
            self._require_repeatable(node)

    def _pieces_inside(self, node: ir.Node) -> Iterator[Piece]:
        if not isinstance(node, ir.Loop | ir.IfBlock | ir.Schedule) or effects_of(node).jumps:
            refuse("not-fusable", node, "only counted loops and IFs may lie around a fused loop")
        for part in node.nodes:
            if isinstance(node, ir.Schedule) or isinstance(part, ir.Schedule):
                yield from self.pieces(part)
            else:
                self._require_repeatable(part)

    def _is_shared(self, access: Access) -> bool:
        return access.variable in self.shared and access.mode is not Mode.INQUIRE

    def _uses(self, node: ir.Node) -> list[Access]:
        """The uses of shared arrays, writes first."""
        found = filter(self._is_shared, effects_of(node).accesses)
        return sorted(found, key=lambda access: not access.writes)

    def _require_repeatable(self, node: ir.Node) -> None:
        for access in self._uses(node):
            refuse("not-along-axis", access.node, f"{access} needs the whole array to be ready")
        for write in effects_of(node).writes:
            if write.variable.holds_array or write.variable in self.reduced:
                refuse("not-along-axis", write.node, f"{write} would be repeated for every row")

    def _single_row(self, node: ir.Statement, use: Access) -> Piece:
        row = self.axis.subscript(use)
        piece = self._measured(Piece(node, row, row))
        effects = effects_of(node)
        for write in (write for write in effects.writes if write.variable not in self.shared):
            if effects.jumps or outlasts(node, write.variable):
                refuse("live-out", write.node, f"the value from {write} is needed by other rows")
        return piece

    def _measured(self, piece: Piece) -> Piece:
        for footprint in footprints_of([piece.node]):
            access = footprint.access
            if self._is_shared(access):
                distance = self._distance(footprint, piece)
                if distance is None and self.unwrap and piece.is_loop and access.reads:
                    assert isinstance(piece.node, ir.Loop)
                    distance = self.unwrap(access, piece.node)
                    piece.wrapped.add(access.node)
                if distance is None:
                    reason = f"{access} is not at a constant distance from the row being computed"
                    refuse("not-along-axis", access.node, reason)
                piece.uses.append((access, distance))
        return piece

    def _distance(self, footprint: Footprint, piece: Piece) -> int | None:
        dimension = self.axis.dimensions.get(footprint.access.variable)
        if dimension is None or dimension >= len(footprint.indices):
            return None
        index = footprint.indices[dimension]
        if not piece.is_loop:
            return (index - linear(piece.first)).value
        counter, offset = stepped_by(index) or (None, 0)
        return offset if counter == counter_of(piece.node) else None
