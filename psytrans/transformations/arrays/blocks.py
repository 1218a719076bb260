"""Scalar code under construction, and what is known of the indices in it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce

from psytrans import psyir as ir
from psytrans.analysis import integer_value, numeric_of
from psytrans.analysis.array_bounds import Bounds, index_form
from psytrans.analysis.calls import same_element
from psytrans.analysis.empty_ranges import safe_upper
from psytrans.analysis.linear import Form, as_written, product
from psytrans.analysis.ranges import Ranges
from psytrans.psyir import Intrinsic, Operator
from psytrans.transformations.arrays.variables import LONG, Variables

#: Where an element lies in an array: one form for each dimension, counted from 0.
Position = list[Form]


def variable(symbol: ir.Symbol) -> Form:
    return as_written(ir.Reference(symbol))


def binary(operator: Operator, left: ir.DataNode, right: ir.DataNode) -> ir.DataNode:
    return ir.BinaryOperation.create(operator, left, right)


def call(intrinsic: Intrinsic, *arguments: ir.DataNode) -> ir.DataNode:
    return ir.IntrinsicCall.create(intrinsic, arguments)


def is_long(*forms: Form) -> bool:
    """Whether a form may have a value beyond the default integers."""
    nodes = [atom.node for form in forms for atom in form.atoms() if atom.node is not None]
    kinds = [numeric.kind for node in nodes if (numeric := numeric_of(node))]
    return any(kind > 4 for kind in kinds) or any(abs(f.constant) >= 2**31 - 1 for f in forms)


def offset_of(position: Position, extents: list[Form]) -> Form:
    """How many elements come before one, in array element order."""
    return sum((index * product(extents[:at]) for at, index in enumerate(position)), Form(0))


def widened(form: Form) -> ir.DataNode:
    """An expression for a form, whose products are taken in 64 bits."""
    total = Form(form.constant)
    for atom, count in form.terms.items():
        first, *rest = map(Form, atom.factors)
        if rest or abs(count) > 1:
            first = as_written(call(Intrinsic.INT, first.expression(), ir.integer(8)))
        total += product([first, *rest]) * count
    return total.expression()


def may_be_huge(extents: list[Form]) -> bool:
    """Whether an array may have more elements than a default integer can count."""
    size = integer_value(widened(product(extents)))
    return is_long(*extents) or (len(extents) > 1 and (size is None or size >= 2**31 - 1))


def _divisor(extent: Form) -> ir.DataNode:
    """No element of an empty array is reached, but a compiler rejects a constant divisor of 0."""
    node = extent.expression()
    return ir.integer(1) if integer_value(node) == 0 else node


def all_not_negative(tests: list[Form]) -> ir.DataNode:
    return reduce(lambda a, b: binary(Operator.AND, a, b), map(_not_negative, tests))


def _not_negative(form: Form) -> ir.DataNode:
    """`form >= 0`, with the first variable on the left."""
    atom, count = next(iter(form.terms.items()))
    left = Form(atom) * abs(count)
    if count > 0:
        return binary(Operator.GE, left.expression(), (left - form).expression())
    return binary(Operator.LE, left.expression(), (left + form).expression())


class Block:
    """A list of statements that is being written."""

    def __init__(self, variables: Variables, busy: Sequence[ir.Symbol] = ()) -> None:
        self.variables, self.statements = variables, list[ir.Node]()
        #: The counters of the loops around it.
        self.busy = tuple(busy)
        self.ranges = Ranges()
        #: What has been computed already, and the variables that hold it.
        self.values: dict[Hashable, ir.DataNode] = {}
        self.divisions: dict[Hashable, tuple[Form, Form]] = {}
        #: What stands for the variable of each implied DO.
        self.implied: dict[ir.Symbol, ir.DataNode] = {}
        #: Forms that would save a branch or a remainder, were they known not to be negative.
        self.wishes: list[Form] = []
        #: Each index that has had to be taken modulo an extent.
        self.wraps: list[tuple[Form, Form]] = []

    def nested(self) -> Block:
        inner = Block(self.variables, self.busy)
        inner.ranges, inner.wishes, inner.wraps = Ranges(self.ranges), self.wishes, self.wraps
        inner.values, inner.divisions = dict(self.values), dict(self.divisions)
        inner.implied = dict(self.implied)
        return inner

    def add(self, *statements: ir.Node) -> None:
        self.statements += statements

    def assign(self, target: ir.DataNode, value: ir.DataNode) -> None:
        self.add(ir.Assignment.create(target, value))

    def bind(self, root: str, datatype: ir.DataType, value: ir.DataNode) -> ir.Reference:
        """Put a value in a new variable."""
        symbol = self.variables.new(root, datatype)
        self.assign(ir.Reference(symbol), value)
        return ir.Reference(symbol)

    def index(self, value: ir.DataNode, long: bool = False) -> Form:
        """Put an integer in a new variable."""
        long = long or is_long(as_written(value))
        symbol = self.bind("idx_at", LONG if long else ir.INTEGER_TYPE, value).symbol
        self.variables.indices.add(symbol)
        self.ranges.introduce(variable(symbol))
        return variable(symbol)

    def gathered(self, subscript: ir.DataNode) -> Form:
        """A subscript that the user's expression gives, as an index."""
        if subscript.walk((ir.ArrayReference, ir.Call)):
            return self.index(subscript)
        return index_form(subscript)

    def stored(self, root: str, datatype: ir.DataType, value: ir.DataNode) -> ir.DataNode:
        """A value as a variable of a type would hold it, in a form that is cheap to repeat."""
        is_ready = isinstance(value, ir.Reference) and same_element(datatype, value.datatype)
        return value if is_ready else self.bind(root, datatype, value)

    def short(self, index: Form) -> Form:
        """An index that can be repeated without the code growing."""
        return index if len(index.terms) <= 4 else self.index(index.expression())

    def divide(self, dividend: Form, divisor: Form, long: bool = False) -> tuple[Form, Form]:
        """Quotient and remainder. The dividend is not negative, and the divisor is positive."""
        self.ranges.assume(divisor - 1)
        known = self.divisions.get((dividend, divisor)) or self.ranges.divide(dividend, divisor)
        if known:
            return known
        whole = dividend
        if len(dividend.terms) > 1 or long != is_long(dividend):
            whole = self.index(widened(dividend) if long else dividend.expression(), long)
        quotient = self.index(binary(Operator.DIV, whole.expression(), _divisor(divisor)))
        remainder = self.index((whole - divisor * quotient).expression())
        self.ranges.name_division(dividend, divisor, quotient, remainder)
        self.divisions[dividend, divisor] = quotient, remainder
        return quotient, remainder

    def wrap(self, index: Form, extent: Form) -> Form:
        """An index, modulo a positive extent."""
        known = self.divisions.get(("wrap", index, extent)) or self.ranges.divide(index, extent)
        if known:
            return known[1]
        self.wishes += [
            test for test in (index, extent - index - 1) if not self.ranges.proves(test)
        ]
        self.wraps.append((index, extent))
        wrapped = self.index(call(Intrinsic.MODULO, index.expression(), _divisor(extent)))
        self.ranges.assume(wrapped, extent - wrapped - 1)
        self.divisions["wrap", index, extent] = Form(0), wrapped
        return wrapped

    def position_at(self, offset: Form, extents: list[Form]) -> Position:
        """The position of the element that has `offset` others before it."""
        position, rest, long = [], self.ranges.recombined(offset), may_be_huge(extents)
        for extent in extents[:-1]:
            rest, index = self.divide(rest, extent, long)
            position.append(index)
        return [*position, rest] if extents else []

    def choose(
        self,
        datatype: ir.DataType,
        tests: list[Form],
        inside: Callable[[Block], ir.DataNode],
        outside: Callable[[Block], ir.DataNode],
    ) -> ir.DataNode:
        """One value if no test is negative, or else another. Only that one is evaluated."""
        if any(self.ranges.proves(-test - 1) for test in tests):
            return outside(self)
        tests = [test for test in tests if not self.ranges.proves(test)]
        if not tests:
            return inside(self)
        symbol = self.variables.new("chosen", datatype)
        first, second = self.nested(), self.nested()
        first.ranges.assume(*tests)
        if len(tests) == 1:
            second.ranges.assume(-tests[0] - 1)
        first.assign(ir.Reference(symbol), inside(first))
        second.assign(ir.Reference(symbol), outside(second))
        self.add(ir.IfBlock.create(all_not_negative(tests), first.statements, second.statements))
        return ir.Reference(symbol)

    @contextmanager
    def when(self, condition: ir.DataNode | None) -> Iterator[Block]:
        inner = self if condition is None else self.nested()
        yield inner
        if condition is not None:
            self.add(ir.IfBlock.create(condition, inner.statements))

    @contextmanager
    def loop(self, dimension: int, low: Form, high: Form) -> Iterator[tuple[Block, Form]]:
        """A loop's body and its counter."""
        symbol = self.variables.counter(dimension, is_long(low, high), self.busy)
        inner = self.nested()
        inner.busy += (symbol,)
        inner.ranges.introduce(variable(symbol), low, high)
        yield inner, variable(symbol)
        limits = low.expression(), safe_upper(low, high).expression(), ir.integer(1)
        self.add(ir.Loop.create(symbol, *limits, inner.statements))

    @contextmanager
    def nest(self, bounds: Bounds, first: int = 0) -> Iterator[tuple[Block, Position]]:
        """Loops with the first dimension innermost: their body, and the position in it."""
        with ExitStack() as loops:
            inner, position = self, list[Form]()
            for at, (low, high) in reversed(list(enumerate(bounds, first))):
                inner, counter = loops.enter_context(inner.loop(at, low, high))
                position.insert(0, counter - low)
            yield inner, position

    def scalar(self, node: ir.DataNode) -> ir.DataNode:
        """A copy of one of the user's scalar expressions."""
        if not self.implied:
            return node.copy()
        holder = ir.ArrayConstructor([node.copy()])
        for used in holder.walk(ir.Reference):
            if used.symbol in self.implied:
                used.replace_with(self.implied[used.symbol].copy())
        return holder.operands[0].detach()

    def finished(self) -> list[ir.Node]:
        """The statements, without those that set an index which came to nothing."""
        holder, needed = ir.Schedule(self.statements), set[ir.Symbol]()
        for node in reversed(holder.walk(ir.Statement, stop_type=ir.Assignment)):
            target = node.lhs if isinstance(node, ir.Assignment) else None
            if isinstance(target, ir.Reference) and target.symbol in self.variables.indices:
                if target.symbol not in needed:
                    node.detach()
                    continue
            parts = [part for part in node.nodes if isinstance(part, ir.DataNode)]
            needed |= {used.symbol for part in parts for used in part.walk(ir.Reference)}
        return holder.pop_all_children()
