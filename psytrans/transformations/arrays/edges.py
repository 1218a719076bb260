"""Nests that are split, so that shifts leave an inner loop with no branch or remainder in it.

do j = 1, m
  if (j <= m - 1) then
    do i = 1, n - 1; b(i,j) = a(i+1,j) + a(i,j+1); end do
    do i = max(n, 1), n; ...; end do
  else
    do i = 1, n; ...; end do
"""

from collections.abc import Callable

from psytrans import psyir as ir
from psytrans.analysis.array_bounds import Bounds
from psytrans.analysis.linear import Form, extreme
from psytrans.transformations.arrays.blocks import Block, Position, all_not_negative

#: How many CSHIFTs, one of another, have their outer index computed outside the inner loop.
MAX_HOISTED_DEPTH = 4


def split_nest(block: Block, bounds: Bounds, body: Callable[[Block, Position], None]) -> None:
    """Write a nest that calls `body` for each piece of its innermost loop."""
    with block.nest(bounds[1:], 1) as (outer, position):
        _Row(outer, bounds[0], lambda inner, index: body(inner, [index, *position])).write()


class _Row:
    """The innermost loop, at one position of the outer ones."""

    def __init__(
        self, block: Block, bounds: tuple[Form, Form], body: Callable[[Block, Form], None]
    ) -> None:
        self.block, self.body = block, body
        self.low, self.high = bounds
        #: The new variables that have their values before the loop starts.
        self.ready = set(block.busy)

    def write(self) -> None:
        trial, counter = self._trial()
        for _ in range(MAX_HOISTED_DEPTH):
            if not self._hoist(trial):
                break
            trial, counter = self._trial()
        if not trial.wishes:
            self.block.add(*trial.statements)
            return
        wishes = list(dict.fromkeys(trial.wishes))
        tests = _strongest([wish for wish in wishes if wish.terms and self._is_ready(wish)])
        clean = self.block.nested() if tests else self.block
        clean.ranges.assume(*tests)
        lows, highs = (self._limits(wishes, counter, sign) for sign in (1, -1))
        first, last = extreme("max", [self.low, *lows]), extreme("min", [self.high, *highs])
        if first != self.low:
            self._loop(clean, self.low, extreme("min", [first - 1, self.high]))
        self._loop(clean, first, last, lows, highs)
        if last != self.high:
            self._loop(clean, extreme("max", [last + 1, first]), self.high)
        if tests:
            edge = self.block.nested()
            self._loop(edge, self.low, self.high)
            condition = all_not_negative(tests)
            self.block.add(ir.IfBlock.create(condition, clean.statements, edge.statements))

    def _trial(self) -> tuple[Block, Form]:
        """Write the loop in one piece, and learn what would simplify it."""
        trial = self.block.nested()
        trial.wishes, trial.wraps = [], []
        return trial, self._loop(trial, self.low, self.high)

    def _hoist(self, trial: Block) -> bool:
        """Wrap before the loop each index that is the same throughout it."""
        found = [
            (index, extent)
            for index, extent in dict.fromkeys(trial.wraps)
            if self._is_ready(index) and self.block.ranges.proves(extent - 1)
        ]
        for index, extent in found:
            self.ready |= _variables_in(self.block.wrap(index, extent))
        return bool(found)

    def _loop(
        self,
        block: Block,
        first: Form,
        last: Form,
        lows: list[Form] | None = None,
        highs: list[Form] | None = None,
    ) -> Form:
        with block.loop(0, first, last) as (inner, counter):
            inner.ranges.assume(self.high - self.low)
            inner.ranges.assume(*(counter - low for low in (self.low, *(lows or ()))))
            inner.ranges.assume(*(high - counter for high in (self.high, *(highs or ()))))
            self.body(inner, counter - self.low)
        return counter

    def _limits(self, wishes: list[Form], counter: Form, sign: int) -> list[Form]:
        """The lower (sign 1) or upper limits that wishes set on the counter."""
        limits = (counter - wish * sign for wish in wishes)
        return [limit for limit in limits if self._is_ready(limit)]

    def _is_ready(self, form: Form) -> bool:
        variables = self.block.variables
        return not any(
            symbol in variables or symbol in variables.counters
            for symbol in _variables_in(form) - self.ready
        )


def _variables_in(form: Form) -> set[ir.Symbol]:
    nodes = [atom.node for atom in form.atoms() if atom.node is not None]
    return {used.symbol for node in nodes for used in node.walk(ir.Reference)}


def _strongest(tests: list[Form]) -> list[Form]:
    """The tests, without those that are only a constant laxer than another."""
    return [t for t in tests if not any(((t - other).value or 0) > 0 for other in tests)]
