"""Rewriting stages that use neighbouring rows as two loops of independent iterations."""

from functools import partial

from psytrans import psyir as ir
from psytrans.analysis.linear import Form, extreme
from psytrans.transformations.fusion.axis import row_form
from psytrans.transformations.fusion.ends import HIGH, LOW
from psytrans.transformations.fusion.rows import countable, restrict, unmarked
from psytrans.transformations.fusion.shrinking import redirect
from psytrans.transformations.fusion.stages import Stage
from psytrans.transformations.fusion.storage import declare_scratch, outermost_place
from psytrans.transformations.fusion.sweep import Sweep
from psytrans.transformations.loops.bodies import copy_of
from psytrans.transformations.primitives import expression, insert_before, statements

#: Tiles are made shorter if there would be fewer than this many.
_LEAST_TILES = 8

_SLOT = """p = mod(k, rows)
  if (p >= seam) p = seam + mod(p - seam, window)
  table(j) = k/rows*slots + p"""
#: Beyond the tiles, every row has a slot of its own.
_SLOT_WITH_ENDS = f"""{_SLOT} + below
  if (k < 0) table(j) = k + below
  if (k >= tiled) table(j) = k - tiled + (tiled/rows + 1)*slots + below"""


class TilesAndSeams(Sweep):
    """Independent tiles, each staggered and stopping short of its ends; then the seams.

    Whatever a row of a tile depends on is in the same tile, and seams are too far apart to touch.
    So nothing is computed twice, and arrays may be updated in place.
    """

    def build(self, most_rows: int) -> list[ir.Loop]:
        tile, row, self.rows = map(self._counter, ("tile", "row", "tile_rows"))
        self.distances = [distance for _, piece in self._pieces() for _, distance in piece.uses]
        limits = [self.first, self.last, *(e for s in self.stages for e in s.ends.everything)]
        self._choose_limits()
        self.low, self.high = self._tiled_rows()
        start, length = row_form(tile), row_form(self.rows)
        tiles = self._loop(ir.TileLoop, tile, self.low, self.high, length)
        seams = self._loop(ir.TileLoop, tile, self.low, self._last_seam(), length)
        stop = self._tile_end(start + length - 1)
        inner = self._loop(ir.Loop, row, start, stop, Form(self.block))
        tiles.loop_body.addchild(inner)
        self._gather([tiles, seams], inner.loop_body)
        sizes = [bound for bounds in self.bounds.values() for pair in bounds for bound in pair]
        self.place = outermost_place([tiles, seams], sizes + limits)
        for value, symbol in self.named.items():
            self._before("x = value", x=symbol, value=value)
        reach = max(s.lag for s in self.stages) + max(s.lead for s in self.stages)
        spread = max(self.distances) - min(self.distances)
        self._lay_out(2 * (reach + spread) + self.block, most_rows * self.block)
        if self.arrays:
            self._shrink_arrays()
        for stage in self.stages:
            first = row_form(row) - stage.lag
            starts, stops = [first], [first + (self.block - 1)]
            self._add_to_seams(stage, seams)
            if stage.lag or stage.lead:
                starts.append(start + stage.lead)
            if self.block > 1:
                stops.append(stop - stage.lag)
            for piece in stage.pieces:
                restrict(piece.node, piece, starts, stops)
        return self._finish([tiles, seams], [])

    def _choose_limits(self) -> None:
        """Rows are subtracted from one another, so no mark of an empty range may be among them."""
        self.named: dict[Form, ir.Symbol] = {}
        first, last = countable(self.first, self.last)
        if first != self.first:
            first, last = self._name("first_row", first), self._name("last_row", last)
        self.first, self.last, name = first, last, partial(self._name, "end_row")
        self.ends = {
            side: [unmarked(row, name) for stage in self.stages for row in stage.ends.rows[side]]
            for side in (LOW, HIGH)
        }

    def _name(self, name: str, value: Form) -> Form:
        if value not in self.named:
            self.named[value] = self._counter(name)
        return row_form(self.named[value])

    def _tiled_rows(self) -> tuple[Form, Form]:
        return self.first, self.last

    def _last_seam(self) -> Form:
        return self.last + row_form(self.rows)

    def _tile_end(self, usual: Form) -> Form:
        return usual

    def _before(self, template: str, **parts: object) -> None:
        assert isinstance(self.place[0], ir.Statement)
        parts = {name: p.expression() if isinstance(p, Form) else p for name, p in parts.items()}
        insert_before(self.place[0], statements(template, **parts))

    def _lay_out(self, least: int, most: int) -> None:
        template = "rows = max(least, min(most, n/tiles + 1))"
        count = self.high - self.low
        self._before(template, rows=self.rows, least=least, most=most, n=count, tiles=_LEAST_TILES)

    def _add_to_seams(self, stage: Stage, seams: ir.Loop) -> None:
        if stage.lag or stage.lead:
            start = row_form(seams.variable)
            self._copy(stage, seams.loop_body, start - stage.lag, start + (stage.lead - 1))

    def _copy(self, stage: Stage, body: ir.Node, first: Form, last: Form) -> None:
        (copy,) = copy_of([stage.statement], body)
        twins = dict(zip(stage.statement.walk(ir.Statement), copy.walk(ir.Statement), strict=True))
        body.addchild(copy)
        for piece in stage.pieces:
            restrict(twins[piece.node], piece, [first], [last])

    def _shrink_arrays(self) -> None:
        """Each tile keeps the rows of its seam, and a few more that its inner rows take in turn."""
        before, after = (max(0, *(array.seam[side] for array in self.arrays)) for side in (0, 1))
        distances = [use.distance for array in self.arrays for use in array.uses]
        ends = self.ends[LOW] + self.ends[HIGH]
        first = extreme("min", [self.first + min(distances), *ends])
        last = extreme("max", [self.last + max(distances), *ends])
        origin, seam = self.low - before, before + after
        tables: dict[int, ir.Symbol] = {}
        counts: dict[int, Form] = {}
        for window in dict.fromkeys(array.window for array in self.arrays):
            tables[window] = declare_scratch(
                self.place, "slot_of", ir.INTEGER_TYPE, [(first, last)]
            )
            row, within = self._counter("row"), self._counter("within")
            template, parts, counts[window] = self._slots_for(
                first - origin, last - origin, seam + window
            )
            parts |= {"table": tables[window], "j": row, "k": row_form(row) - origin, "p": within}
            parts |= {"rows": self.rows, "seam": seam, "window": window, "slots": seam + window}
            self._before(f"do j = a, b\n{template}\nend do", a=first, b=last, **parts)
        self.created += tables.values()
        for array in self.arrays:
            small = self._shrink(array, counts[array.window], self.place)
            redirect(array, small, list(self._slots_of(array, partial(_in, tables[array.window]))))

    def _slots_for(self, first: Form, last: Form, each: int) -> tuple[str, dict[str, object], Form]:
        """How to find a row's slot, and how many there are. Rows count from the first seam."""
        return _SLOT, {}, self._slots_up_to(last, each)

    def _slots_up_to(self, row: Form, each: int) -> Form:
        return row_form(expression("(n/r + 1)*s", n=row.expression(), r=self.rows, s=each))


class TilesAndEnds(TilesAndSeams):
    """Tiles keep clear of the rows that are used from afar. Both ends make up the first seam."""

    def _tiled_rows(self) -> tuple[Form, Form]:
        self.limits = self._counter("first_tiled"), self._counter("last_tiled")
        self.seam = self._counter("seam")
        return row_form(self.limits[0]), row_form(self.limits[1])

    def _last_seam(self) -> Form:
        return extreme("max", [self.low, self.high])

    def _tile_end(self, usual: Form) -> Form:
        return extreme("min", [usual, self.high])

    def _lay_out(self, least: int, most: int) -> None:
        lows, highs = self.ends[LOW], self.ends[HIGH]
        low = extreme("max", [self.first, *(row + 1 - min(0, *self.distances) for row in lows)])
        high = extreme("min", [self.last, *(row - 1 - max(0, *self.distances) for row in highs)])
        parts = {"low": self.limits[0], "high": self.limits[1]}
        self._before("low = a; high = max(b, low - 1)", a=low, b=high, **parts)
        super()._lay_out(least, most)
        # A last tile that is too short would let its two seams touch.
        left = expression("mod(high - low + 1, rows)", rows=self.rows, **parts)
        self._before("if (left < least) high = high - left", left=left, least=least, **parts)

    def _add_to_seams(self, stage: Stage, seams: ir.Loop) -> None:
        parts = {"t": seams.variable, "low": self.limits[0], "high": self.limits[1], "s": self.seam}
        if not stage.pieces:
            guard = ir.IfBlock.create(expression("t == low", **parts), [stage.statement.detach()])
            seams.loop_body.addchild(guard)
            return
        header = "do s = t, merge(high + 1, t, t == low), max(high + 1 - low, 1)\nend do"
        (sides,) = statements(header, **parts)
        seams.loop_body.addchild(sides)
        seam = row_form(self.seam)

        def limit(at: str, end: Form, usual: Form) -> Form:
            choices = {"a": end.expression(), "b": usual.expression()}
            return row_form(expression(f"merge(a, b, s == {at})", **choices, **parts))

        first = limit("low", self.first, seam - stage.lag)
        last = limit("high + 1", self.last, seam + (stage.lead - 1))
        self._copy(stage, sides.nodes[-1], first, last)

    def _slots_for(self, first: Form, last: Form, each: int) -> tuple[str, dict[str, object], Form]:
        tiled = self.high - self.low + 1
        below, above = (extreme("max", [rows, Form(0)]) for rows in (-first, last - tiled + 1))
        count = below + self._slots_up_to(tiled, each) + above
        return _SLOT_WITH_ENDS, {"below": below, "tiled": tiled}, count


def _in(table: ir.Symbol, row: Form) -> ir.DataNode:
    return ir.ArrayReference(table, [row.expression()])
