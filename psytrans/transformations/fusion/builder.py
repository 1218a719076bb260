"""The three forms that fused stages take."""

from collections.abc import Callable

from psytrans import psyir as ir
from psytrans.analysis import effects_of
from psytrans.analysis.functional import description
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import bounds_of
from psytrans.transformations.arrays.fuse_array_expressions import remove_unused
from psytrans.transformations.calls.labels import separate_construct_names
from psytrans.transformations.fusion.rows import covered_rows, form, restrict
from psytrans.transformations.fusion.shrinking import WorkArray, redirect
from psytrans.transformations.fusion.stages import Piece, Stage
from psytrans.transformations.fusion.storage import (
    Bounds,
    outermost_place,
    work_array,
)
from psytrans.transformations.primitives import declare, expression, insert_before, statements

#: A tile has this many rows, unless that would leave fewer than _LEAST_TILES of them.
_TILE_ROWS, _LEAST_TILES = 64, 8


class Builder:
    """Rewrites proven stages. Call one of `in_step`, `staggered` and `tiles_and_seams`."""

    def __init__(
        self,
        stages: list[Stage],
        arrays: list[WorkArray],
        block: int,
        before: list[ir.Node],
        after: list[ir.Node],
    ) -> None:
        self.stages, self.arrays, self.block = stages, arrays, block
        self.before, self.after = before, after
        self.near = stages[0].statement
        self.routine: ir.Routine = self.near.scope
        self.first, self.last = covered_rows(stages)
        self.bounds = {
            array: [
                (lower.expression(), upper.expression())
                for lower, upper in bounds_of(array.symbol, self.near)
            ]
            for array in arrays
        }
        #: The tile loops around this pipeline. Their proofs outlive it, given its new arrays.
        self.proven = [
            loop
            for loop in self.near.ancestors()
            if isinstance(loop, ir.TileLoop) and loop.is_proven
        ]
        self.created: list[ir.Symbol] = []
        self._slots: dict[tuple[int, int], ir.Symbol] = {}
        self._looked_up: set[tuple[Piece, ir.Symbol]] = set()

    def _counter(self, name: str) -> ir.Symbol:
        return declare(self.near, name, ir.INTEGER_TYPE)

    def _loop(
        self, kind: type[ir.Loop], counter: ir.Symbol, first: Form, last: Form, step: Form
    ) -> ir.Loop:
        return kind.create(counter, first.expression(), last.expression(), step.expression(), [])

    def _gather(self, loops: list[ir.Loop], body: ir.Schedule) -> None:
        """Put the new loops in the stages' place, and the stages in `body`."""
        schedule, moved = self.near.parent, [stage.statement for stage in self.stages]
        assert schedule is not None
        start, stop = moved[0].position, moved[-1].position + 1
        schedule.children[start:stop] = [*self.before, *loops, *self.after]
        body.children = moved

    def _shrink(self, array: WorkArray, rows: int | ir.DataNode, place: list[ir.Node]) -> ir.Symbol:
        """Declare a work array again, with so many rows. With just one, it loses the dimension."""
        bounds, at = list(self.bounds[array]), array.dimension
        count = Form(rows) if isinstance(rows, int) else form(rows)
        bounds[at : at + 1] = [] if count == 1 else [(ir.integer(0), (count - 1).expression())]
        place = (
            outermost_place(place, [bound for pair in self.bounds[array] for bound in pair])
            if isinstance(rows, int)
            else place
        )
        small = work_array(
            place, f"{array.symbol.name}_rows", array.symbol.datatype.element, bounds
        )
        self.created.append(small)
        return small

    def _slot(
        self, piece: Piece, key: int, distance: int, value: Callable[[Form], ir.DataNode]
    ) -> ir.DataNode:
        """Where a row near a piece's own is kept. It is looked up once, outside any inner loop."""
        if not piece.is_loop:
            return value(form(piece.first) + distance)
        assert isinstance(piece.node, ir.Loop)
        if (key, distance) not in self._slots:
            self._slots[key, distance] = self._counter("slot")
        slot = self._slots[key, distance]
        if (piece, slot) not in self._looked_up:
            self._looked_up.add((piece, slot))
            found = value(form(piece.node.variable) + distance)
            piece.node.loop_body.addchild(ir.Assignment.create(ir.Reference(slot), found), 0)
        return ir.Reference(slot)

    def _finish(self, loops: list[ir.Loop], own: list[ir.Symbol]) -> list[ir.Loop]:
        counters = [
            p.node.variable for s in self.stages for p in s.pieces if isinstance(p.node, ir.Loop)
        ]
        old = [*(array.symbol for array in self.arrays), *counters]
        remove_unused([symbol for symbol in old if symbol.is_automatic])
        private = [*own, *(symbol for stage in self.stages for symbol in stage.private)]
        for loop in loops:
            if isinstance(loop, ir.TileLoop):
                loop.prove(symbol.name for symbol in private if symbol.is_array)
        shrunk = {symbol.name for symbol in (*self.created, *private)}
        writes = [write.variable.symbol for write in effects_of(loops[0]).writes]
        reduced = [symbol for stage in self.stages for symbol in stage.reduced]
        results = [s.name for s in writes if (s.is_array and s.name not in shrunk) or s in reduced]
        if not self.proven:
            loops[0].append_preceding_comment(description(loops[0], results))
        for loop in self.proven:
            inside = {
                r.symbol
                for call in loop.walk(ir.IntrinsicCall)
                if call.intrinsic.is_statement
                for r in call.walk(ir.Reference)
            }
            if inside.isdisjoint(self.created):
                loop.prove(
                    [*loop.private, *(symbol.name for symbol in self.created if symbol.is_array)]
                )
        return loops

    def in_step(self) -> list[ir.Loop]:
        """No stage uses another row than its own, so blocks of rows are independent."""
        counter = self._counter("row" if self.block == 1 else "block")
        loop, start = (
            self._loop(ir.TileLoop, counter, self.first, self.last, Form(self.block)),
            form(counter),
        )
        self._gather([loop], loop.loop_body)
        for array in self.arrays:
            small = self._shrink(array, self.block, [loop])
            rows = [
                form(reference.indices[array.dimension]) - distance
                for reference, _, _, distance in array.uses
            ]
            redirect(
                array,
                small,
                [(row - start).expression() if self.block > 1 else None for row in rows],
            )
        known = self.first, self.last + (self.block - 1)
        for piece in (piece for stage in self.stages for piece in stage.pieces):
            restrict(piece.node, piece, [start], [start + (self.block - 1)], known)
        return self._finish([loop], self.created)

    def staggered(self) -> list[ir.Loop]:
        """One loop, in which each stage keeps behind those whose rows it needs."""
        counter, last = self._counter("row"), self.last + max(stage.lag for stage in self.stages)
        loop, start = (
            self._loop(ir.Loop, counter, self.first, last, Form(self.block)),
            form(counter),
        )
        self._gather([loop], loop.loop_body)
        for array in self._shrinkable():
            rows = array.window

            def wrapped(row: Form, rows: int = rows) -> ir.DataNode:
                return expression("modulo(r, n)", r=row.expression(), n=rows)

            small = self._shrink(array, rows, [loop])
            redirect(
                array,
                small,
                [
                    self._slot(piece, rows, distance, wrapped) if rows > 1 else None
                    for _, piece, _, distance in array.uses
                ],
            )
        for stage in self.stages:
            for piece in stage.pieces:
                restrict(
                    piece.node, piece, [start - stage.lag], [start - stage.lag + (self.block - 1)]
                )
        return self._finish([loop], [])

    def _shrinkable(self) -> list[WorkArray]:
        """Rows that wrap round would stop a loop along them from being vectorised."""
        self.arrays = self.arrays if self.block == 1 else []
        return self.arrays

    def tiles_and_seams(self) -> list[ir.Loop]:
        """Independent tiles, each staggered and stopping short of its ends; then the seams.

        Whatever a row of a tile depends on is in the same tile, and seams are too far apart to
        touch. So nothing is computed twice, and arrays may be updated in place.
        """
        tile, row, rows = self._counter("tile"), self._counter("row"), self._counter("tile_rows")
        start, length = form(tile), form(rows)
        tiles = self._loop(ir.TileLoop, tile, self.first, self.last, length)
        seams = self._loop(ir.TileLoop, tile, self.first, self.last + length, length)
        inner = self._loop(ir.Loop, row, start, start + length - 1, Form(self.block))
        tiles.loop_body.addchild(inner)
        self._gather([tiles, seams], inner.loop_body)
        needed = [
            bound for array in self._shrinkable() for pair in self.bounds[array] for bound in pair
        ]
        place = outermost_place(
            [tiles, seams], [self.first.expression(), self.last.expression(), *needed]
        )
        self._set_tile_rows(rows, place[0])
        self._shrink_for_tiles(rows, place)
        for stage in self.stages:
            if stage.lag or stage.lead:
                copy = stage.statement.copy()
                twins = dict(
                    zip(stage.statement.walk(ir.Statement), copy.walk(ir.Statement), strict=True)
                )
                separate_construct_names(copy, self.routine)
                seams.loop_body.addchild(copy)
                for piece in stage.pieces:
                    restrict(
                        twins[piece.node], piece, [start - stage.lag], [start + (stage.lead - 1)]
                    )
            first = form(row) - stage.lag
            starts = [first, *[start + stage.lead] * bool(stage.lead or stage.lag)]
            stops = [first + (self.block - 1), *[start + length - 1 - stage.lag] * (self.block > 1)]
            for piece in stage.pieces:
                restrict(piece.node, piece, starts, stops)
        return self._finish([tiles, seams], [])

    def _set_tile_rows(self, rows: ir.Symbol, before: ir.Node) -> None:
        distances = [distance for s in self.stages for p in s.pieces for _, distance in p.uses]
        reach = max(s.lag for s in self.stages) + max(s.lead for s in self.stages)
        least = 2 * (reach + max(distances) - min(distances)) + self.block
        share = expression("n/t + 1", n=(self.last - self.first).expression(), t=_LEAST_TILES)
        text = "r = max(least, min(most, share))"
        assert isinstance(before, ir.Statement)
        insert_before(
            before, statements(text, r=rows, least=least, most=_TILE_ROWS * self.block, share=share)
        )

    def _shrink_for_tiles(self, rows: ir.Symbol, place: list[ir.Node]) -> None:
        """Each tile keeps the rows of its seam, and a few more that its inner rows take in turn."""
        if not self.arrays:
            return
        before, after = (max(0, *(array.seam[side] for array in self.arrays)) for side in (0, 1))
        distances = [distance for array in self.arrays for _, _, _, distance in array.uses]
        first, last = self.first + min(distances), self.last + max(distances)
        origin, seam, tables = self.first - before, before + after, {}
        for array in self.arrays:
            window = array.window
            if window not in tables:
                tables[window] = self._slot_table(place, (first, last), origin, rows, seam, window)
            count = expression(
                "(n/r + 1)*s", n=(last - origin).expression(), r=rows, s=seam + window
            )

            def looked_up(row: Form, table: ir.Symbol = tables[window]) -> ir.DataNode:
                return ir.ArrayReference(table, [row.expression()])

            small = self._shrink(array, count, place)
            redirect(
                array,
                small,
                [
                    self._slot(piece, window, distance, looked_up)
                    for _, piece, _, distance in array.uses
                ],
            )

    def _slot_table(
        self,
        place: list[ir.Node],
        span: tuple[Form, Form],
        origin: Form,
        rows: ir.Symbol,
        seam: int,
        window: int,
    ) -> ir.Symbol:
        bounds: Bounds = [(span[0].expression(), span[1].expression())]
        table, row, within = (
            work_array(place, "slot_of", ir.INTEGER_TYPE, bounds),
            self._counter("row"),
            self._counter("within"),
        )
        self.created.append(table)
        text = """do j = first, last
          p = mod(k, r)
          if (p >= seam) p = seam + mod(p - seam, window)
          t(j) = k/r*size + p
        end do"""
        parts = {
            "first": span[0].expression(),
            "last": span[1].expression(),
            "k": (form(row) - origin).expression(),
        }
        assert isinstance(place[0], ir.Statement)
        insert_before(
            place[0],
            statements(
                text,
                j=row,
                p=within,
                t=table,
                r=rows,
                seam=seam,
                window=window,
                size=seam + window,
                **parts,
            ),
        )
        return table
