"""Rewriting proven stages as one loop over rows."""

from collections.abc import Callable, Iterator
from functools import partial

from psytrans import psyir as ir
from psytrans.analysis import effects_of
from psytrans.analysis.functional import description, keep_originals
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import bounds_of
from psytrans.transformations.arrays.allocation import remove_unused
from psytrans.transformations.fusion.axis import row_form
from psytrans.transformations.fusion.pieces import Piece
from psytrans.transformations.fusion.proofs import prove, proven_around, renew
from psytrans.transformations.fusion.rows import covered_rows, restrict
from psytrans.transformations.fusion.shrinking import WorkArray, redirect
from psytrans.transformations.fusion.stages import Stage
from psytrans.transformations.fusion.storage import declare_scratch, outermost_place
from psytrans.transformations.loops.surroundings import assign
from psytrans.transformations.primitives import declare, expression


class Sweep:
    """What the forms of fused stages share. It starts by clearing the way between the stages."""

    def __init__(
        self,
        stages: list[Stage],
        arrays: list[WorkArray],
        block: int,
        between: tuple[list[ir.Node], list[ir.Node]],
    ) -> None:
        self.stages, self.arrays, self.block = stages, arrays, block
        self.statements = [stage.statement for stage in stages]
        self.near = self.statements[0]
        #: The tile loops around this pipeline. Their proofs outlive it, given its new arrays.
        self.proven = proven_around(self.near)
        self.first, self.last = covered_rows(stages)
        # A statement that goes first may change a variable that gave a work array its size.
        self._replace_stages([*between[0], *self.statements, *between[1]])
        self.bounds = {array: bounds_of(array.symbol, self.near) for array in arrays}
        keep_originals(self.statements)
        self.created: list[ir.Symbol] = []
        self._slots: dict[tuple[int, int], ir.Symbol] = {}
        self._looked_up: set[tuple[Piece, ir.Symbol]] = set()

    def _pieces(self) -> Iterator[tuple[Stage, Piece]]:
        return ((stage, piece) for stage in self.stages for piece in stage.pieces)

    def _counter(self, name: str) -> ir.Symbol:
        return declare(self.near, name, ir.INTEGER_TYPE)

    def _loop(
        self, kind: type[ir.Loop], counter: ir.Symbol, first: Form, last: Form, step: Form
    ) -> ir.Loop:
        return kind.create(counter, first.expression(), last.expression(), step.expression(), [])

    def _replace_stages(self, nodes: list[ir.Node]) -> None:
        assert self.near.parent is not None
        self.near.parent.children[self.near.position : self.statements[-1].position + 1] = nodes

    def _gather(self, loops: list[ir.Loop], body: ir.Schedule) -> None:
        """Put the new loops in the stages' place, and the stages in `body`."""
        self._replace_stages(list(loops))
        body.children = self.statements

    def _shrink(self, array: WorkArray, rows: Form, place: list[ir.Node]) -> ir.Symbol:
        """Declare a work array again, with so many rows. With just one, it loses the dimension."""
        bounds, at = list(self.bounds[array]), array.dimension
        bounds[at : at + 1] = [] if rows == 1 else [(Form(0), rows - 1)]
        if rows.value is not None:
            place = outermost_place(place, [bound for pair in bounds for bound in pair])
        name = _small_name(array.symbol, is_scalar=not bounds)
        self.created.append(declare_scratch(place, name, array.symbol.datatype.element, bounds))
        return self.created[-1]

    def _slots_of(
        self, array: WorkArray, slot_of: Callable[[Form], ir.DataNode]
    ) -> Iterator[ir.DataNode]:
        """Where the row of each use is kept. It is looked up once, outside any inner loop."""
        for use in array.uses:
            piece, key = use.piece, (array.window, use.distance)
            if use.node in piece.wrapped:
                yield slot_of(row_form(use.node.indices[array.dimension]))
                continue
            if not piece.is_loop:
                yield slot_of(row_form(piece.first) + use.distance)
                continue
            assert isinstance(piece.node, ir.Loop)
            if key not in self._slots:
                self._slots[key] = self._counter("slot")
            slot = self._slots[key]
            if (piece, slot) not in self._looked_up:
                self._looked_up.add((piece, slot))
                found = slot_of(row_form(piece.node.variable) + use.distance)
                piece.node.loop_body.addchild(assign(slot, found), 0)
            yield ir.Reference(slot)
        for node in array.at_ends:
            yield slot_of(row_form(node.indices[array.dimension]))

    def _finish(self, loops: list[ir.Loop], own: list[ir.Symbol]) -> list[ir.Loop]:
        """Tidy up and record the proofs. Each iteration needs a copy of the arrays in `own`."""
        nodes = [piece.node for _, piece in self._pieces()]
        counters = [node.variable for node in nodes if isinstance(node, ir.Loop)]
        old = [*(array.symbol for array in self.arrays), *counters]
        remove_unused([symbol for symbol in old if symbol.is_automatic])
        private = [*own, *(symbol for stage in self.stages for symbol in stage.private)]
        if not self.proven:
            loops[0].append_preceding_comment(self._description(loops[0], private))
        for loop in loops:
            if isinstance(loop, ir.TileLoop):
                prove(loop, private)
        for loop in self.proven:
            renew(loop, self.created)
        return loops

    def _description(self, loop: ir.Loop, private: list[ir.Symbol]) -> str:
        kept = {symbol for stage in self.stages for symbol in stage.reduced}
        kept |= {use.variable.symbol for _, piece in self._pieces() for use, _ in piece.uses}
        kept -= {*private, *self.created}
        written = [write.variable.symbol for write in effects_of(loop).writes]
        return description(loop, [symbol.name for symbol in written if symbol in kept])


def _small_name(symbol: ir.Symbol, is_scalar: bool) -> str:
    """The user's name, and a word for what is left of the array, however often it has shrunk."""
    name = symbol.name if symbol.written_as else symbol.name.rsplit("_rows", 1)[0]
    word = "value" if is_scalar else "rows" if name == symbol.name else "part"
    return f"{name}_{word}"


class InStep(Sweep):
    """No stage uses another row than its own, so blocks of rows are independent."""

    def build(self) -> list[ir.Loop]:
        counter = self._counter("row" if self.block == 1 else "block")
        loop = self._loop(ir.TileLoop, counter, self.first, self.last, Form(self.block))
        start = row_form(counter)
        self._gather([loop], loop.loop_body)
        for array in self.arrays:
            rows = [
                row_form(use.node.indices[array.dimension]) - use.distance for use in array.uses
            ]
            slots = [(row - start).expression() for row in rows] if self.block > 1 else None
            redirect(array, self._shrink(array, Form(self.block), [loop]), slots)
        known = self.first, self.last + (self.block - 1)
        for _, piece in self._pieces():
            restrict(piece.node, piece, [start], [start + (self.block - 1)], known)
        return self._finish([loop], self.created)


class Staggered(Sweep):
    """One loop, in which each stage keeps behind those whose rows it needs."""

    def build(self) -> list[ir.Loop]:
        counter, last = self._counter("row"), self.last + max(stage.lag for stage in self.stages)
        loop = self._loop(ir.Loop, counter, self.first, last, Form(self.block))
        self._gather([loop], loop.loop_body)
        for array in self.arrays:
            small = self._shrink(array, Form(array.window), [loop])
            slots = self._slots_of(array, partial(_wrapped, array.window))
            redirect(array, small, list(slots) if array.window > 1 else None)
        for stage, piece in self._pieces():
            start = row_form(counter) - stage.lag
            restrict(piece.node, piece, [start], [start + (self.block - 1)])
        return self._finish([loop], [])


def _wrapped(window: int, row: Form) -> ir.DataNode:
    return expression("modulo(r, n)", r=row.expression(), n=window)
