"""Rewriting stages that use neighbouring rows as two loops of independent iterations."""

from functools import partial

from psytrans import psyir as ir
from psytrans.analysis.linear import Form
from psytrans.transformations.calls.labels import separate_construct_names, separate_labels
from psytrans.transformations.fusion.builder import Builder
from psytrans.transformations.fusion.rows import form, restrict
from psytrans.transformations.fusion.shrinking import redirect
from psytrans.transformations.fusion.stages import Stage
from psytrans.transformations.fusion.storage import outermost_place, work_array
from psytrans.transformations.primitives import expression, insert_before, statements

#: Tiles are made shorter if there would be fewer than this many.
_LEAST_TILES = 8

_FILL_SLOT_TABLE = """do j = first, last
  p = mod(k, rows)
  if (p >= seam) p = seam + mod(p - seam, window)
  table(j) = k/rows*slots + p
end do"""


class TilesAndSeams(Builder):
    """Independent tiles, each staggered and stopping short of its ends; then the seams.

    Whatever a row of a tile depends on is in the same tile, and seams are too far apart to touch.
    So nothing is computed twice, and arrays may be updated in place.
    """

    def build(self, most_rows: int) -> list[ir.Loop]:
        tile, row, rows = self._counter("tile"), self._counter("row"), self._counter("tile_rows")
        start, length = form(tile), form(rows)
        tiles = self._loop(ir.TileLoop, tile, self.first, self.last, length)
        seams = self._loop(ir.TileLoop, tile, self.first, self.last + length, length)
        inner = self._loop(ir.Loop, row, start, start + length - 1, Form(self.block))
        tiles.loop_body.addchild(inner)
        self._gather([tiles, seams], inner.loop_body)
        sizes = [bound for bounds in self.bounds.values() for pair in bounds for bound in pair]
        sizes += [self.first.expression(), self.last.expression()]
        place = outermost_place([tiles, seams], sizes)
        self._set_tile_rows(rows, most_rows, place)
        if self.arrays:
            self._shrink_arrays(rows, place)
        for stage in self.stages:
            first = form(row) - stage.lag
            starts, stops = [first], [first + (self.block - 1)]
            if stage.lag or stage.lead:
                self._add_to_seams(stage, seams)
                starts.append(start + stage.lead)
            if self.block > 1:
                stops.append(start + length - 1 - stage.lag)
            for piece in stage.pieces:
                restrict(piece.node, piece, starts, stops)
        return self._finish([tiles, seams], [])

    def _add_to_seams(self, stage: Stage, seams: ir.Loop) -> None:
        copy, start, routine = stage.statement.copy(), form(seams.variable), seams.scope
        twins = dict(zip(stage.statement.walk(ir.Statement), copy.walk(ir.Statement), strict=True))
        seams.loop_body.addchild(copy)
        separate_construct_names(copy, routine)
        separate_labels(copy, routine)
        for piece in stage.pieces:
            restrict(twins[piece.node], piece, [start - stage.lag], [start + (stage.lead - 1)])

    def _set_tile_rows(self, rows: ir.Symbol, most: int, place: list[ir.Node]) -> None:
        distances = [distance for _, piece in self._pieces() for _, distance in piece.uses]
        reach = max(s.lag for s in self.stages) + max(s.lead for s in self.stages)
        _put_before(
            place,
            "rows = max(least, min(most, share))",
            rows=rows,
            least=2 * (reach + max(distances) - min(distances)) + self.block,
            most=most * self.block,
            share=expression("n/t + 1", n=(self.last - self.first).expression(), t=_LEAST_TILES),
        )

    def _shrink_arrays(self, rows: ir.Symbol, place: list[ir.Node]) -> None:
        """Each tile keeps the rows of its seam, and a few more that its inner rows take in turn."""
        before, after = (max(0, *(array.seam[side] for array in self.arrays)) for side in (0, 1))
        distances = [use.distance for array in self.arrays for use in array.uses]
        first, last = self.first + min(distances), self.last + max(distances)
        origin, seam = self.first - before, before + after
        tables: dict[int, ir.Symbol] = {}
        for window in dict.fromkeys(array.window for array in self.arrays):
            bounds = [(first.expression(), last.expression())]
            tables[window] = work_array(place, "slot_of", ir.INTEGER_TYPE, bounds)
            row = self._counter("row")
            _put_before(
                place,
                _FILL_SLOT_TABLE,
                j=row,
                first=first.expression(),
                last=last.expression(),
                k=(form(row) - origin).expression(),
                p=self._counter("within"),
                table=tables[window],
                rows=rows,
                seam=seam,
                window=window,
                slots=seam + window,
            )
        self.created += tables.values()
        for array in self.arrays:
            span, slots = (last - origin).expression(), seam + array.window
            count = form(expression("(n/r + 1)*s", n=span, r=rows, s=slots))
            small = self._shrink(array, count, place)
            redirect(array, small, list(self._slots_of(array, partial(_in, tables[array.window]))))


def _in(table: ir.Symbol, row: Form) -> ir.DataNode:
    return ir.ArrayReference(table, [row.expression()])


def _put_before(place: list[ir.Node], template: str, **parts: object) -> None:
    assert isinstance(place[0], ir.Statement)
    insert_before(place[0], statements(template, **parts))
