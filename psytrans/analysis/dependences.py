"""Exact dependences between footprints, with symbolic bounds, decided by isl."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate, count
from threading import get_ident
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis.accesses import Access, Mode
from psytrans.analysis.aliases import STAND_INS, Overlap, Variable, overlap, stands_alone
from psytrans.analysis.array_bounds import allocation_of
from psytrans.analysis.calls import include_advice
from psytrans.analysis.effects import effects_of
from psytrans.analysis.footprints import Footprint, footprints_of
from psytrans.analysis.linear import Atom, Form
from psytrans.analysis.obstacles import Obstacle
from psytrans.analysis.symbolic import (
    Condition,
    State,
    Values,
    at_least,
    counter_of,
    keeps_its_value,
)

#: How hard isl tries on one question. Its time can grow exponentially with the MINs and MODs.
MAX_OPERATIONS = 300_000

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


class _Names:
    """isl's names for the atoms of two accesses. Those that can vary have one for each side."""

    def __init__(self, is_shared: Callable[[Atom], bool]) -> None:
        self.is_shared = is_shared
        self.names: dict[tuple[Atom, int], str] = {}
        self.serial = count()
        #: For each side, what defines the atoms that are operations.
        self.definitions: tuple[list[str], list[str]] = [], []

    def atom(self, atom: Atom, side: int) -> str:
        key = atom, 0 if self.is_shared(atom) else side
        if key not in self.names:
            name = self.names[key] = f"x{next(self.serial)}"
            operands = [self.form(operand, side) for operand in atom.operands]
            if atom.kind in ("max", "min"):
                self.definitions[key[1]].append(f"{name} = {atom.kind}({', '.join(operands)})")
            elif atom.kind in ("floor", "quotient"):
                value, divisor = operands[0], atom.operands[1].constant
                down, up = (
                    f"{name} = {rounding}(({value})/{divisor})" for rounding in ("floor", "ceil")
                )
                towards_zero = f"(({value} >= 0 and {down}) or ({value} < 0 and {up}))"
                self.definitions[key[1]].append(down if atom.kind == "floor" else towards_zero)
        return self.names[key]

    def form(self, form: Form, side: int) -> str:
        terms = [f"{times}*{self.atom(atom, side)}" for atom, times in form.terms.items()]
        return " + ".join([str(form.constant), *terms]).replace("+ -", "- ")

    def condition(self, condition: Condition, side: int) -> str:
        condition = condition.without_extremes()
        if condition.word == ">=":
            return f"{self.form(condition.form, side)} >= 0"
        return "({})".format(
            f" {condition.word} ".join(self.condition(p, side) for p in condition.parts)
        )

    def domain(self, footprint: Footprint, side: int) -> list[str]:
        return [self.condition(condition, side) for condition in footprint.conditions]

    def forget_second(self) -> None:
        self.names = {key: name for key, name in self.names.items() if key[1] == 0}
        self.definitions[1].clear()

    def of_side(self, side: int) -> list[str]:
        return [name for (_, own), name in self.names.items() if own == side]


@lru_cache(maxsize=64)
def _context(thread: int) -> Any:
    """Each thread has its own, so that one's count of operations is not charged to another."""
    import islpy  # 40 ms to load, and most loops are settled without it.

    context = islpy.Context()
    context.set_max_operations(MAX_OPERATIONS)
    return context


@lru_cache(maxsize=4096)
def _is_empty(names: tuple[str, ...], constraints: str, removed: tuple[str, ...] = ()) -> bool:
    """Whether a set, less some others, is certain to have no point."""
    import islpy

    context = _context(get_ident())
    context.reset_operations()
    sets = (
        islpy.Set(f"{{ [{', '.join(names)}] : {text} }}", context=context)
        for text in (constraints, *removed)
    )
    try:
        return any(left.is_empty() for left in accumulate(sets, lambda a, b: a.subtract(b)))
    except islpy.Error:
        return False  # isl gave up at MAX_OPERATIONS.


def _all_of(constraints: Iterable[str]) -> str:
    return " and ".join(constraints) or "true"


def _is_possible(names: _Names, constraints: list[str]) -> bool:
    everything = (*constraints, *names.definitions[0], *names.definitions[1])
    return not _is_empty(tuple(names.names.values()), _all_of(everything))


class Instances:
    """Says, in isl's notation, how the iterations of the first and second access are related.

    Where a method takes two loops, the first is around the first access and the other around the
    second. One loop stands for both.
    """

    def __init__(self, names: _Names, first: Footprint) -> None:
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
    ignored = {symbol.definition for symbol in ignore}
    found = [f for f in footprints_of(region) if f.access.variable.symbol not in ignored]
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
                    if met := _test(a, b, verdict, when):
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
    names = _Names(lambda _: True)
    only_one = (
        [names.condition(a, 0), names.condition(b.negated(), 0)]
        for a, b in ((one, other), (other, one))
    )
    is_ordered = direction == other_direction != 0
    return is_ordered and not any(_is_possible(names, constraints) for constraints in only_one)


def _by_variable(found: list[Footprint], within: set[ir.Node]) -> dict[Variable, list[Footprint]]:
    distinct: dict[Variable, dict[Any, Footprint]] = defaultdict(dict)
    for footprint in found:
        if not within.isdisjoint(footprint.access.node.ancestors(include_self=True)):
            key = footprint.access.mode, footprint.indices, footprint.conditions, footprint.loops
            distinct[footprint.access.variable].setdefault(key, footprint)
    return {variable: list(footprints.values()) for variable, footprints in distinct.items()}


def _test(
    a: Footprint, b: Footprint, verdict: Overlap, when: Callable[[Instances], str]
) -> Dependence | None:
    names = _Names(lambda atom: not atom.counters)
    relation = when(Instances(names, a))
    pairs = list(zip(a.indices, b.indices, strict=False)) if verdict is Overlap.YES else []
    if _plainly_apart(pairs, names, relation):
        return None
    domain = [*names.domain(a, 0), *names.domain(b, 1)]
    meeting = [
        f"{names.form(first, 0)} = {names.form(second, 1)}"
        for pair in pairs
        for first, second in _delinearised(*pair, names, domain)
    ]
    if not _is_possible(names, [f"({relation})", *domain, *meeting]):
        return None
    opaque = (
        atom
        for pair in pairs
        for form in pair
        for atom in form.atoms()
        if atom.kind in ("value", "times")
    )
    is_affine = not any(atom.counters for atom in opaque)
    is_direct = all(f.access.is_exact for f in (a, b)) and verdict is Overlap.YES
    return Dependence(a.access, b.access, is_direct and is_affine)


def _plainly_apart(pairs: list[tuple[Form, Form]], names: _Names, relation: str) -> bool:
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
    first: Form, second: Form, names: _Names, domain: list[str]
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
    if _is_possible(names, [*domain, f"({gap} >= {limit} or -({gap}) >= {limit})"]):
        return [(first, second)]
    return [(low, other_low), *_delinearised(high, other_high, names, domain)]


def uncovered_read(statements: Iterable[ir.Node], symbol: ir.Symbol) -> Access | None:
    """A read of an array that may see an element which these statements have not written yet."""
    variable, nodes = Variable.of(symbol), list(statements)
    everything = footprints_of(nodes)
    found = [f for f in everything if overlap(f.access.variable, variable) is not Overlap.NO]
    writes = [
        f
        for f in found
        if f.is_exact and f.access.mode is Mode.WRITE and f.access.variable == variable
    ]
    distinct = {(f.indices, f.conditions, f.loops): f for f in reversed(found) if f.access.reads}
    for read in reversed(distinct.values()):
        if read.access.variable != variable:
            return read.access
        bounded = _within_bounds(read)
        if not _is_covered(bounded, writes) and not _is_set_in_its_trip(read.access, nodes, symbol):
            given = _ever_given_values(symbol.definition, read.access.node)
            narrowed = given and replace(bounded, conditions=(*bounded.conditions, given))
            if not narrowed or not _is_covered(narrowed, writes):
                return read.access
    return None


def _is_set_in_its_trip(read: Access, statements: list[ir.Node], symbol: ir.Symbol) -> bool:
    """No write in a loop that may end early is certain, yet each trip may write all it reads."""
    for body in read.node.ancestors(include_self=True):
        loop = body.parent
        if body in set(statements):
            break
        if isinstance(body, ir.Schedule) and isinstance(loop, ir.Loop | ir.WhileLoop):
            if isinstance(loop, ir.WhileLoop) or effects_of(body).jumps:
                key = "uncovered", body, symbol
                return not body.root.cached(key, partial(uncovered_read, body.nodes, symbol))
    return False


def _ever_given_values(symbol: ir.Symbol, use: ir.Node) -> Condition | None:
    """What holds if a local array gets any values, other than by copies within itself.

    Otherwise, as when halos are copied round an empty grid, it has nothing worth keeping.
    """
    routine = use.ancestor(ir.Routine)
    if routine is None or symbol.scope is not routine or not symbol.is_automatic:
        return None
    whole, values, ways, has_copies = effects_of(routine.nodes), Values([]), [], False
    for access in whole.touching(symbol):
        statement = access.node.parent
        is_own = isinstance(statement, ir.Assignment) and statement.lhs is access.node
        if is_own and getattr(statement.rhs, "symbol", None) is symbol:  # type: ignore[union-attr]
            has_copies = True
        elif access.writes and not _only_allocates(access):
            loops = [n for n in access.node.ancestors() if isinstance(n, ir.Loop)]
            fixed = [n for n in loops if not effects_of(n.nodes[:3]).conflict_with(whole)]
            spans = [
                at_least(
                    values.form(loop.stop_expr, State()), values.form(loop.start_expr, State())
                )
                for loop in fixed
                if ir.is_one(loop.step_expr) and not isinstance(loop, ir.ConcurrentLoop)
            ]
            ways.append(Condition("and", (Condition(">="), *spans)))
    return Condition("or", tuple(ways)) if has_copies and ways else None


def _only_allocates(access: Access) -> bool:
    call = access.node.parent
    is_listed = isinstance(call, ir.IntrinsicCall) and call.intrinsic.is_statement
    return is_listed and isinstance(call, ir.Call) and not any(call.argument_names)


def _within_bounds(read: Footprint) -> Footprint:
    """Whatever its subscripts say, a read lies within the array's bounds."""
    symbol = read.access.variable.symbol
    if symbol.is_argument or symbol.has("common"):
        return read  # Old programs declare a dummy as `a(1)`, and read on past it.
    shape = _lasting_bounds(symbol, read.access.node)
    if shape is None:
        return read
    values, conditions = Values([]), list(read.conditions)
    indices = read.indices or tuple(
        Form(Atom("counter", (symbol, at))) for at in range(len(symbol.shape))
    )
    for index, (lower, upper) in zip(indices, shape, strict=False):
        conditions.append(at_least(index, values.form(lower, State())))
        conditions.append(at_least(values.form(upper, State()), index))
    return replace(read, indices=indices, conditions=tuple(conditions))


def _lasting_bounds(symbol: ir.Symbol, use: ir.Node) -> list[tuple[Any, Any]] | None:
    """Expressions for an array's bounds, if they have the same values wherever it is used."""
    if symbol.has("allocatable"):
        allocation = use.root.cached(("allocation", symbol), lambda: allocation_of(symbol, use))
        if allocation is None or allocation.assignments:
            return None
        return [(lower.expression(), upper.expression()) for lower, upper in allocation.bounds]
    bounds = [bound for pair in symbol.shape for bound in pair]
    is_lasting = all(isinstance(b, ir.DataNode) and keeps_its_value(b) for b in bounds)
    return list(symbol.shape) if is_lasting else None


def _is_covered(read: Footprint, writes: list[Footprint]) -> bool:
    read_loops = [counter.atom for counter in read.loops]
    # A value that is not understood is the same for both only within one iteration.
    names = _Names(lambda atom: not atom.counters or atom.kind == "value")
    domain, covers = names.domain(read, 0), []
    for write in writes:
        forms = [*write.indices, *(form for test in write.conditions for form in test.forms())]
        opaque = [
            atom for form in forms for atom in form.atoms() if atom.kind in ("value", "times")
        ]
        pinned = frozenset().union(*(atom.counters for atom in opaque))
        if len(write.indices) != len(read.indices) or not pinned.issubset(read_loops):
            continue
        if any(atom.kind == "times" and atom.counters for atom in opaque):
            continue
        same = [f"{names.atom(atom, 0)} = {names.atom(atom, 1)}" for atom in pinned]
        meeting = [
            f"{names.form(r, 0)} = {names.form(w, 1)}"
            for r, w in zip(read.indices, write.indices, strict=True)
        ]
        cover = [*names.domain(write, 1), *same, *meeting, _precedes(write, read, names)]
        hidden = ", ".join(names.of_side(1)) or "unused"
        covers.append(f"exists {hidden} : ({_all_of([*cover, *names.definitions[1]])})")
        names.forget_second()
    left = _all_of([*domain, *names.definitions[0]])
    return _is_empty(tuple(names.of_side(0)), left, tuple(covers))


def _precedes(write: Footprint, read: Footprint, names: _Names) -> str:
    """That the write runs before the read: earlier in a common loop, or else in the text."""
    ways, same = [], ["true"]
    for counter, other in zip(write.loops, read.loops, strict=False):
        if counter != other:
            break
        at_read, at_write = names.atom(counter.atom, 0), names.atom(counter.atom, 1)
        if counter.direction:
            ways.append([*same, f"{at_write} {'<' if counter.direction > 0 else '>'} {at_read}"])
        same.append(f"{at_write} = {at_read}")
    ways.append(same if write.order < read.order else ["false"])
    return "({})".format(" or ".join(f"({' and '.join(way)})" for way in ways))
