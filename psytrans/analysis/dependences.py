"""Exact dependences between footprints, with symbolic bounds, decided by isl."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis.accesses import Access
from psytrans.analysis.aliases import STAND_INS, Overlap, Variable, overlap, stands_alone
from psytrans.analysis.calls import include_advice
from psytrans.analysis.constraints import IslNames, is_possible
from psytrans.analysis.footprints import Footprint, footprints_of
from psytrans.analysis.linear import Form
from psytrans.analysis.obstacles import Obstacle
from psytrans.analysis.premises import premises_of
from psytrans.analysis.symbolic import Condition, State, Values, counter_of

Wanted = Callable[[Access, Access], bool]


@dataclass(frozen=True)
class Dependence:
    """Two accesses, at least one a write, that may touch the same element."""

    first: Access
    second: Access
    #: False if that could merely not be ruled out.
    is_proven: bool

    def obstacle(self, code: str, consequence: str, advice: str = "") -> Obstacle:
        """An obstacle that names both accesses. `consequence` ends the sentence."""
        pair = self.first, self.second
        unknown = [
            a.variable.symbol
            for a in pair
            if a.variable not in STAND_INS and not a.variable.symbol.is_known
        ]
        for access in (each.innermost for each in pair):
            if access.variable in STAND_INS and type(access.node) is ir.Call:
                unknown.append(access.node.routine.symbol)
        verb = "touch" if self.is_proven else "may touch"
        reason = f"{self.first} and {self.second} {verb} the same storage {consequence}"
        advice = include_advice(unknown[0]) if unknown else advice
        symbol = next(access for access in pair if access.writes).variable.symbol
        return Obstacle(
            code, self.second.node, reason, advice, (self.first.node,), self.is_proven, symbol
        )


class Instances:
    """Says, in isl's notation, how the iterations of the first and second access are related.

    Where a method takes two loops, the first is around the first access and the other around the
    second. One loop stands for both.
    """

    def __init__(self, names: IslNames, first: Footprint) -> None:
        self._names, self._first = names, first

    def counters(self, loop: ir.Node, other: ir.Node | None = None) -> tuple[str, str]:
        """The counter's value at the first access, and at the second."""
        return self._names.atom(counter_of(loop), 0), self._names.atom(counter_of(other or loop), 1)

    def same(self, loop: ir.Node, other: ir.Node | None = None) -> str:
        return "{} = {}".format(*self.counters(loop, other))

    def different(self, loop: ir.Node, other: ir.Node | None = None) -> str:
        return "{} != {}".format(*self.counters(loop, other))

    def earlier(self, loop: ir.Node, other: ir.Node | None = None) -> str:
        """The first access is in an earlier iteration. With an unknown step, any other may be."""
        return self._ordered(loop, other, 1)

    def later(self, loop: ir.Node, other: ir.Node | None = None) -> str:
        return self._ordered(loop, other, -1)

    def _ordered(self, loop: ir.Node, other: ir.Node | None, sign: int) -> str:
        first, second = self.counters(loop, other)
        direction = next((c.direction for c in self._first.loops if c.atom == counter_of(loop)), 0)
        return f"{first} {('!=', '<', '>')[direction * sign]} {second}"


def dependences(
    region: Iterable[ir.Node],
    first: Iterable[ir.Node],
    second: Iterable[ir.Node],
    when: Callable[[Instances], str] = lambda _: "true",
    ignore: Iterable[ir.Symbol] = (),
    wanted: Wanted = lambda *_: True,
    only: ir.Symbol | None = None,
) -> Iterator[Dependence]:
    """The dependences from accesses within the nodes `first` to accesses within `second`.

    `region` is the run of statements that holds them all; loops outside it stand still. `when`
    limits the pairs of iterations, as in `lambda pair: pair.earlier(loop)`. Variables in `ignore`,
    such as counters and private scalars, are left out. So is a pair of accesses that is not
    `wanted` when its turn comes, and with `only`, every other variable.
    """
    ignored, statements = {symbol.definition for symbol in ignore}, list(region)
    found = [f for f in footprints_of(statements) if f.access.variable.symbol not in ignored]
    found = [f for f in found if f.access.variable.symbol is only] if only else found
    sources, sinks = _by_variable(found, set(first)), _by_variable(found, set(second))
    written = {f.access.variable for f in found if f.access.writes}
    alone = {variable for variable in (*sources, *sinks) if stands_alone(variable)}
    for variable, earlier in sources.items():
        is_written, is_alone = variable in written, variable in alone
        for other, later in sinks.items():
            is_apart = is_alone and other.symbol is not variable.symbol and other in alone
            if is_apart or not (is_written or other in written):
                continue
            verdict = overlap(variable, other)
            for a, b in _conflicting(earlier, later) if verdict is not Overlap.NO else ():
                if wanted(a.access, b.access) and a.access.conflicts_with(b.access):
                    if met := _test(a, b, verdict, when, statements[0]):
                        yield met


def _conflicting(
    earlier: list[Footprint], later: list[Footprint]
) -> Iterator[tuple[Footprint, Footprint]]:
    """The pairs of which at least one is a write."""
    writes = [footprint for footprint in later if footprint.access.writes]
    return ((a, b) for a in earlier for b in (later if a.access.writes else writes))


def carried_dependences(
    loop: ir.Loop,
    ignore: Iterable[ir.Symbol] = (),
    wanted: Wanted = lambda *_: True,
    only: ir.Symbol | None = None,
) -> Iterator[Dependence]:
    """The dependences from one iteration of a loop to a later one."""
    body = [loop.loop_body]
    return dependences([loop], body, body, lambda pair: pair.earlier(loop), ignore, wanted, only)


def same_iterations(first: ir.Loop, second: ir.Loop) -> bool:
    """Whether two loops' bounds, evaluated at one point, give the same values in the same order."""
    values, state, atom = Values([]), State(), counter_of(first)
    spans = []
    for loop in (first, second):
        bounds = loop.start_expr, loop.stop_expr, loop.step_expr
        start, stop, step = (values.form(bound, state) for bound in bounds)
        counter, conditions = values.span(start, stop, step, atom, state)
        spans.append((counter.direction, Condition("and", tuple(conditions))))
    (direction, one), (other_direction, other) = spans
    names = IslNames(lambda _: True)
    only_one = (
        [names.condition(a, 0), names.condition(b.negated(), 0)]
        for a, b in ((one, other), (other, one))
    )
    is_ordered = direction == other_direction != 0
    return is_ordered and not any(is_possible(names, constraints) for constraints in only_one)


def _by_variable(found: list[Footprint], within: set[ir.Node]) -> dict[Variable, list[Footprint]]:
    distinct: dict[Variable, dict[Any, Footprint]] = defaultdict(dict)
    for footprint in found:
        if not within.isdisjoint(footprint.access.node.ancestors(include_self=True)):
            key = footprint.access.mode, footprint.indices, footprint.conditions, footprint.loops
            distinct[footprint.access.variable].setdefault(key, footprint)
    return {variable: list(footprints.values()) for variable, footprints in distinct.items()}


def _test(
    a: Footprint, b: Footprint, verdict: Overlap, when: Callable[[Instances], str], start: ir.Node
) -> Dependence | None:
    names = IslNames(lambda atom: not atom.counters)
    relation = when(Instances(names, a))
    pairs = list(zip(a.indices, b.indices, strict=False)) if verdict is Overlap.YES else []
    if _plainly_apart(pairs, names, relation):
        return None
    domain = [*names.domain(a, 0), *names.domain(b, 1)]
    # Subscripts such as `new` and `old`, or `i` and `i + m`, meet for some values and not others.
    gaps = (first - second for first, second in pairs)
    is_open = any(gap.terms and not gap.counters for gap in gaps)
    domain += [names.condition(premise, 0) for premise in premises_of(start)] if is_open else []
    meeting = [
        f"{names.form(first, 0)} = {names.form(second, 1)}"
        for pair in pairs
        for first, second in _delinearised(*pair, names, domain)
    ]
    if not is_possible(names, [f"({relation})", *domain, *meeting]):
        return None
    atoms = (atom for pair in pairs for form in pair for atom in form.atoms())
    is_affine = not any(atom.counters for atom in atoms if atom.is_opaque)
    is_direct = all(f.access.is_exact for f in (a, b)) and verdict is Overlap.YES
    return Dependence(a.access, b.access, is_direct and is_affine and not is_open)


def _plainly_apart(pairs: list[tuple[Form, Form]], names: IslNames, relation: str) -> bool:
    """The common cases, without isl: a constant gap, or one subscript that is the counter."""
    for first, second in pairs:
        if not first.counters and (first - second).value:
            return True
        if first == second and len(counters := first.counters) == 1:
            (counter,) = counters
            is_linear = all(atom == counter or not atom.counters for atom in first.terms)
            own = [names.names.get((counter, side)) for side in (0, 1)]
            if is_linear and relation in (f"{own[0]} {sign} {own[1]}" for sign in ("<", ">", "!=")):
                return True
    return False


def _delinearised(
    first: Form, second: Form, names: IslNames, domain: list[str]
) -> list[tuple[Form, Form]]:
    """Split `i + n*j` into `i` and `j`, if the two values of `i` are always less than n apart."""
    products = [atom for form in (first, second) for atom in form.terms if atom.kind == "times"]
    strides = [
        atom.operands[0] for atom in products if atom.counters and not atom.operands[0].counters
    ]
    if not strides:
        return [(first, second)]
    stride, parts = strides[0], []
    for form in (first, second):
        high = Form(form.terms.get(next(iter(stride.terms)), 0))
        for atom, times in form.terms.items():
            if atom.kind == "times" and atom.operands[0] == stride:
                high += atom.operands[1] * times
        parts.append((form - stride * high, high))
    (low, high), (other_low, other_high) = parts
    gap, limit = f"{names.form(low, 0)} - ({names.form(other_low, 1)})", names.form(stride, 0)
    if is_possible(names, [*domain, f"({gap} >= {limit} or -({gap}) >= {limit})"]):
        return [(first, second)]
    return [(low, other_low), *_delinearised(high, other_high, names, domain)]
