"""Integer values, bounds and conditions as forms, at a point of a walk through statements."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis.accesses import Access, Mode
from psytrans.analysis.aliases import Variable, may_overlap, stands_alone
from psytrans.analysis.datatypes import numeric_of, value_of
from psytrans.analysis.effects import effects_of, effects_on
from psytrans.analysis.linear import Atom, Form, linear
from psytrans.psyir import Intrinsic, Operator

_OPPOSITES = {Operator.LT: Operator.GE, Operator.GT: Operator.LE, Operator.NE: Operator.EQ}


class Condition(NamedTuple):
    """`form >= 0` for the word ">=", or the "and" or "or" of other conditions."""

    word: str
    parts: tuple["Condition", ...] = ()
    form: Form = Form(0)

    def negated(self) -> "Condition":
        if self.word == ">=":
            return Condition(">=", form=-self.form - 1)
        return Condition(
            "or" if self.word == "and" else "and", tuple(p.negated() for p in self.parts)
        )

    def without_extremes(self) -> "Condition":
        """`i <= min(a, b)` as `i <= a and i <= b`, which spares isl a choice between cases."""
        for atom, times in self.form.terms.items():
            if atom.kind == ("min" if times > 0 else "max"):
                rest = self.form - Form(atom) * times
                parts = (Condition(">=", form=rest + operand * times) for operand in atom.operands)
                return Condition("and", tuple(parts))
        return self

    def forms(self) -> list[Form]:
        return [self.form, *(form for part in self.parts for form in part.forms())]


def at_least(a: Form, b: Form) -> Condition:
    return Condition(">=", form=a - b)


def equal(a: Form, b: Form) -> Condition:
    return Condition("and", (at_least(a, b), at_least(b, a)))


class LoopCounter(NamedTuple):
    """The counter of a loop around an access."""

    atom: Atom
    #: The sign of its step; 0 if that is not known.
    direction: int


class View(NamedTuple):
    """How a callee's dummy lies in a variable of the code under analysis."""

    variable: Variable
    locate: Callable[[tuple[Form, ...]], tuple[Form, ...]]
    bounds: list[tuple[Form, Form]]


@dataclass
class State:
    """What is known at one point of one routine."""

    values: dict[Variable, Form] = field(default_factory=dict)
    loops: tuple[LoopCounter, ...] = ()
    conditions: tuple[Condition, ...] = ()
    is_exact: bool = True
    #: In a callee: the call in the code under analysis, and the callee's dummies.
    call: ir.Node | None = None
    views: dict[ir.Symbol, View] = field(default_factory=dict)
    #: What the code being walked may write.
    written: tuple[Access, ...] = ()
    #: The variables that the loops around this point count with.
    counted: tuple[Variable, ...] = ()

    def under(self, *conditions: Condition) -> "State":
        return replace(self, values=dict(self.values), conditions=self.conditions + conditions)


def counter_of(loop: ir.Node) -> Atom:
    return Atom("counter", _Identity(loop))


class _Identity:
    def __init__(self, node: ir.Node) -> None:
        self.node = node

    def __hash__(self) -> int:
        return id(self.node)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.node is self.node


class Values:
    """Turns expressions into forms, given what a State knows."""

    def __init__(self, outer_writes: list[Access]) -> None:
        #: What the code under analysis may write. Anything else has one value throughout.
        self.outer_writes = outer_writes
        #: The callees that the walk is inside.
        self.calling: list[ir.Routine] = []
        self.serial = count()

    def new_counter(self) -> Atom:
        """A counter that belongs to no loop of the code under analysis."""
        return Atom("counter", next(self.serial))

    def unknown(self, state: State) -> Form:
        counters = frozenset(loop.atom for loop in state.loops)
        return Form(Atom("value", next(self.serial), varies_with=counters))

    def form(self, node: ir.DataNode, state: State) -> Form:
        return linear(node, lambda leaf: self._leaf(leaf, state))

    def _leaf(self, node: ir.DataNode, state: State) -> Form:
        if type(node) is ir.Reference and Variable.of(node) in state.values:
            return state.values[Variable.of(node)]
        if isinstance(node, ir.IntrinsicCall) and (bound := self._bound_inquiry(node, state)):
            return bound
        if isinstance(node, ir.IntrinsicCall) and node.intrinsic is Intrinsic.INT:
            converted = numeric_of(node.arguments[0])
            if converted and converted.is_integer and node.datatype.rank == 0:
                return self.form(node.arguments[0], state)
        key, counters = [], set[Atom]()
        for access in effects_of(node).accesses:
            variable = access.variable
            if variable in state.values and not access.writes:
                key.append(state.values[variable])
                counters |= state.values[variable].counters
            elif access.writes or not self._is_fixed(access, state):
                return self.unknown(state)
        shape = node.canonical(lambda symbol: symbol.identity)
        return Form(Atom("value", (shape, *key), varies_with=frozenset(counters)))

    def _is_fixed(self, access: Access, state: State) -> bool:
        """Whether an access sees the same throughout the code under analysis."""
        if state.call is not None and belongs_to(access.variable.symbol, self.calling):
            return False
        return not any(access.conflicts_with(write) for write in self.outer_writes)

    def _bound_inquiry(self, node: ir.IntrinsicCall, state: State) -> Form | None:
        """SIZE, LBOUND or UBOUND of one dimension. For an empty array, no element is touched."""
        if node.intrinsic not in (Intrinsic.SIZE, Intrinsic.LBOUND, Intrinsic.UBOUND):
            return None
        array, dim = node.by_name["array"], node.by_name.get("dim")
        if type(array) is not ir.Reference or not array.symbol.is_array:
            return None
        bounds = self.bounds(Variable.of(array), state)
        position = value_of(dim) if dim else len(bounds) == 1 and node.intrinsic is Intrinsic.SIZE
        if not position or position > len(bounds):
            return None
        lower, upper = bounds[position - 1]
        extent = Form(Atom("max", operands=(upper - lower + 1, Form(0))))
        if node.intrinsic is Intrinsic.SIZE:
            return extent
        if lower == 1:
            return lower if node.intrinsic is Intrinsic.LBOUND else extent
        # The bounds of an allocated array are atoms already, which mean just this.
        is_atom = array.symbol.shape[position - 1].lower is ir.Extent.DEFERRED
        return (lower if node.intrinsic is Intrinsic.LBOUND else upper) if is_atom else None

    def bounds(self, variable: Variable, state: State) -> list[tuple[Form, Form]]:
        """The bounds of a variable's last part."""
        if not variable.components and variable.symbol in state.views:
            return state.views[variable.symbol].bounds
        path = variable.path
        inquiry = Access(variable, Mode.INQUIRE, ir.Return())
        is_fixed = self._is_fixed(inquiry, state) and not any(s and s.is_array for s in path[:-1])

        def bound(declared: object, *key: int) -> Form:
            if not is_fixed:
                return self.unknown(state)
            if isinstance(declared, ir.DataNode) and keeps_its_value(declared):
                return self.form(declared, State())
            return Form(Atom("value", (variable, *key)))

        shape = path[-1].shape if path[-1] else []
        return [
            (bound(lower, at, 0), bound(upper, at, 1)) for at, (lower, upper) in enumerate(shape)
        ]

    def condition(self, node: ir.DataNode, state: State) -> Condition:
        operator = node.operator if isinstance(node, ir.Operation) else None
        if operator in (Operator.AND, Operator.OR):
            parts = tuple(self.condition(operand, state) for operand in node.operands)
            return Condition("and" if operator is Operator.AND else "or", parts)
        if operator in (Operator.NOT, Operator.PARENTHESES):
            inner = self.condition(node.operands[0], state)
            return inner.negated() if operator is Operator.NOT else inner
        numerics = [numeric_of(operand) for operand in node.operands] if operator else []
        if operator and operator.compares and all(n and n.is_integer for n in numerics):
            left, right = (self.form(operand, state) for operand in node.operands)
            tests = {Operator.GE: at_least(left, right), Operator.LE: at_least(right, left)}
            test = tests.get(_OPPOSITES.get(operator, operator), equal(left, right))
            return test.negated() if operator in _OPPOSITES else test
        constant = value_of(node)
        return Condition(
            ">=", form=self._leaf(node, state) if constant is None else Form(constant - 1)
        )

    def forget(self, writes: Iterable[Access], state: State) -> None:
        """Give up the values of whatever may be written."""
        for variable in {access.variable for access in writes if access.writes}:
            is_simple = stands_alone(variable) and variable.symbol.datatype.category is not None
            affected = [
                known
                for known in (() if is_simple else state.values)
                if known != variable and may_overlap(known, variable)
            ]
            is_scalar = not variable.components and not variable.symbol.is_array
            for known in [*affected, *[variable] * is_scalar]:
                state.values[known] = self.unknown(state)

    def span(
        self, start: Form, stop: Form, step: Form, atom: Atom, state: State
    ) -> tuple[LoopCounter, list[Condition]]:
        """A counter that runs through a range, and what holds of it."""
        index, stride = Form(atom), step.value
        if not stride:
            rising = Condition("and", (at_least(index, start), at_least(stop, index)))
            falling = Condition("and", (at_least(start, index), at_least(index, stop)))
            visited = Condition(
                ">=", form=Form(Atom("value", (start, step), varies_with=frozenset({atom})))
            )
            return LoopCounter(atom, 0), [Condition("or", (rising, falling)), visited]
        low, high = (start, stop) if stride > 0 else (stop, start)
        conditions = [at_least(index, low), at_least(high, index)]
        if abs(stride) > 1:
            conditions.append(
                equal((index - start).divided(abs(stride), "floor") * abs(stride), index - start)
            )
        return LoopCounter(atom, 1 if stride > 0 else -1), conditions


def belongs_to(symbol: ir.Symbol, routines: list[ir.Routine]) -> bool:
    """Whether a variable lasts only for one call of one of the routines."""
    is_theirs = symbol.scope is not None and any(symbol.scope is routine for routine in routines)
    is_direct = symbol.is_argument or not symbol.has("pointer")
    return is_theirs and is_direct and (symbol.is_argument or symbol.is_automatic)


def keeps_its_value(bound: ir.DataNode) -> bool:
    """Whether a declared bound, anywhere in its routine, has the value that it had on entry."""
    reads = effects_of(bound)
    routine = bound.ancestor(ir.Routine)
    if not reads.accesses or routine is None:
        return not reads.accesses
    return all(map(_is_of_constant_argument, reads.accesses)) or not any(
        _is_changed_in(routine, access) for access in reads.accesses
    )


def _is_changed_in(routine: ir.Routine, use: Access) -> bool:
    """Every use of an automatic array asks this of its bounds, so a long routine is read once."""

    def find() -> bool:
        writes = effects_on(use.variable.symbol, routine.nodes).distinct()
        return any(write.writes and use.conflicts_with(write) for write in writes)

    return routine.root.cached(("changed", routine, use.variable, use.mode), find)


def _is_of_constant_argument(access: Access) -> bool:
    """INTENT(IN) protects a pointer's association, but not its target."""
    symbol = access.variable.symbol
    is_target_read = symbol.has("pointer") and access.reads
    return symbol.intent is ir.Intent.READ and not access.variable.components and not is_target_read
