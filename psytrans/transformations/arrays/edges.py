"""Nests that are split, so that shifts leave an interior with no branch or remainder in it."""

from collections.abc import Callable

from psytrans.analysis.linear import Atom, Form, extreme
from psytrans.analysis.shapes import Bounds
from psytrans.transformations.arrays.blocks import Block, Position, variable


def split_nest(block: Block, bounds: Bounds, body: Callable[[Block, Position], None]) -> None:
    """Write a nest for each edge that needs one, and one for the interior."""
    trial = block.nested()
    trial.wishes = []
    with trial.nest(bounds) as (inner, position):
        body(inner, position)
    counters = [next(iter(variable(s).terms)) for s in inner.busy[len(block.busy) :]][::-1]
    varying = {*counters, *(a for s in block.variables.indices for a in variable(s).terms)}
    varying |= {a for s in block.variables.counters for a in variable(s).terms}
    region, facts = list(bounds), list[Callable[[Position], Form]]()

    def write(limits: Bounds) -> None:
        with block.nest(limits) as (inner, own):
            values = [index + low for index, (low, _) in zip(own, limits, strict=True)]
            for value, (low, high) in zip(values, bounds, strict=True):
                inner.ranges.assume(value - low, high - value, high - low)
            inner.ranges.assume(*(fact(values) for fact in facts))
            body(inner, [value - low for value, (low, _) in zip(values, bounds, strict=True)])

    for at in reversed(range(len(bounds))):
        low, high = bounds[at]
        lows, highs = (_limits(trial.wishes, counters[at], sign, varying) for sign in (1, -1))
        first, last = extreme("max", [low, *lows]), extreme("min", [high, *highs])
        edges = [(low, extreme("min", [first - 1, high]))] * (first != low)
        edges += [(extreme("max", [last + 1, first]), high)] * (last != high)
        for edge in edges:
            write([*region[:at], edge, *region[at + 1 :]])
        region[at] = first, last
        facts += [_fact(at, 1, limit) for limit in lows] + [_fact(at, -1, limit) for limit in highs]
    write(region)


def _fact(at: int, sign: int, limit: Form) -> Callable[[Position], Form]:
    return lambda values: (values[at] - limit) * sign


def _limits(wishes: list[Form], counter: Atom, sign: int, varying: set[Atom]) -> list[Form]:
    """The lower (sign 1) or upper limits that wishes set on a counter, whatever the others are."""
    limits = [Form(counter) - wish * sign for wish in wishes if wish.terms.get(counter) == sign]
    return [limit for limit in dict.fromkeys(limits) if varying.isdisjoint(limit.atoms())]
