"""Index algebra: integer expressions as sums of atoms with constant coefficients."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from psytrans import psyir as ir
from psytrans.analysis.datatypes import integer_value, numeric_of
from psytrans.psyir import Intrinsic, Operator
from psytrans.psyir.intrinsics import truncating_divide

_FUNCTIONS = {Intrinsic.MAX: "max", Intrinsic.MIN: "min"}
_INTEGER_FUNCTIONS = (*_FUNCTIONS, Intrinsic.MOD, Intrinsic.MODULO)


@dataclass(frozen=True)
class Atom:
    """An integer that is not a sum.

    Its kind is "counter" or "value", or an operation on its operands: "times", "max", "min", or
    "quotient" and "floor", which divide by a positive constant and differ in how they round.
    """

    kind: str
    key: Hashable = None
    operands: tuple[Form, ...] = field(default=(), compare=False)
    #: The counters with which a value may change.
    varies_with: frozenset[Atom] = frozenset()
    #: An expression for it, where there is one.
    node: ir.DataNode | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        # Products are equal however their factors are ordered and grouped.
        if self.kind == "times":
            self.__dict__["key"] = frozenset(Counter(self.factors).items())
        elif self.operands:
            self.__dict__["key"] = self.operands

    @property
    def is_opaque(self) -> bool:
        """Whether isl can be told nothing of how it comes about."""
        return self.kind in ("value", "times")

    @property
    def factors(self) -> list[Atom]:
        """The atoms whose product it is."""
        if self.kind != "times":
            return [self]
        return [factor for form in self.operands for atom in form.terms for factor in atom.factors]

    @property
    def counters(self) -> frozenset[Atom]:
        """Every counter that it depends on, itself included."""
        own = self.varies_with | {self} if self.kind == "counter" else self.varies_with
        return own.union(*(operand.counters for operand in self.operands))


class Form:
    """A constant plus multiples of atoms. Two forms that are equal have equal values."""

    __slots__ = ("_hash", "constant", "terms")

    def __init__(self, value: int | Atom = 0, terms: dict[Atom, int] | None = None) -> None:
        self.constant = value if isinstance(value, int) else 0
        self.terms = (
            {value: 1} if isinstance(value, Atom) else {a: c for a, c in (terms or {}).items() if c}
        )
        self._hash = hash((self.constant, frozenset(self.terms.items())))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Form):
            return isinstance(other, int) and self.value == other
        return self.constant == other.constant and self.terms == other.terms

    def __repr__(self) -> str:
        return f"Form({self.constant}, {self.terms})"

    def __add__(self, other: Form | int) -> Form:
        if isinstance(other, int):
            return Form(self.constant + other, self.terms)
        summed = {atom: self.terms.get(atom, 0) + count for atom, count in other.terms.items()}
        return Form(self.constant + other.constant, self.terms | summed)

    def __neg__(self) -> Form:
        return self * -1

    def __sub__(self, other: Form | int) -> Form:
        return self + -other

    def __mul__(self, other: Form | int) -> Form:
        if isinstance(other, int):
            return Form(
                self.constant * other, {a: count * other for a, count in self.terms.items()}
            )
        if not other.terms or not self.terms:
            return self * other.constant if self.terms else other * self.constant
        product = self * other.constant + (other - other.constant) * self.constant
        for first, first_count in self.terms.items():
            for second, second_count in other.terms.items():
                factors = sorted([Form(first), Form(second)], key=lambda form: bool(form.counters))
                term = Form(Atom("times", operands=tuple(factors)))
                product += term * (first_count * second_count)
        return product

    def divided(self, divisor: int, rounding: str = "quotient") -> Form:
        """Division by a positive constant: a "quotient" truncates, a "floor" rounds down."""
        if not self.terms and rounding == "quotient":
            return Form(truncating_divide(self.constant, divisor))
        if not self.terms:
            return Form(self.constant // divisor)
        if all(count % divisor == 0 for count in (self.constant, *self.terms.values())):
            return Form(self.constant // divisor, {a: c // divisor for a, c in self.terms.items()})
        return Form(Atom(rounding, operands=(self, Form(divisor))))

    @property
    def value(self) -> int | None:
        """Its value, if it is constant."""
        return None if self.terms else self.constant

    @property
    def counters(self) -> frozenset[Atom]:
        return frozenset().union(*(atom.counters for atom in self.terms))

    def atoms(self) -> Iterator[Atom]:
        """Its atoms, each after those of its operands."""
        for atom in self.terms:
            for operand in atom.operands:
                yield from operand.atoms()
            yield atom

    def substituted(self, forms: dict[Atom, Form]) -> Form:
        """The form with other forms in place of some of its terms' factors."""
        total = Form(self.constant)
        for atom, count in self.terms.items():
            total += product(forms.get(factor, Form(factor)) for factor in atom.factors) * count
        return total

    def expression(self) -> ir.DataNode:
        """A new expression for a form that `linear` gave."""
        terms = sorted(self.terms.items(), key=lambda term: term[1] < 0)
        parts = [(count, _scaled(abs(count), atom)) for atom, count in terms]
        if self.constant or not parts:
            leads = self.constant > 0 and all(count < 0 for count, _ in parts)
            parts.insert(
                0 if leads else len(parts), (self.constant, ir.integer(abs(self.constant)))
            )
        (sign, total), *rest = parts
        total = ir.UnaryOperation.create(Operator.MINUS, total) if sign < 0 else total
        for sign, node in rest:
            total = ir.BinaryOperation.create(
                Operator.SUB if sign < 0 else Operator.ADD, total, node
            )
        return total


def product(forms: Iterable[Form]) -> Form:
    total = Form(1)
    for form in forms:
        total *= form
    return total


def extreme(kind: str, forms: Iterable[Form]) -> Form:
    """The "max" or "min" of forms, without those that are a constant short of another."""
    sign, best = 1 if kind == "max" else -1, dict[Form, Form]()
    for form in forms:
        rival = best.setdefault(form - form.constant, form)
        if sign * form.constant > sign * rival.constant:
            best[form - form.constant] = form
    operands = tuple(best.values())
    return operands[0] if len(operands) == 1 else Form(Atom(kind, operands=operands))


def _scaled(count: int, atom: Atom) -> ir.DataNode:
    operands = [operand.expression() for operand in atom.operands]
    if atom.node is not None:
        node = atom.node.copy()
    elif atom.kind in ("times", "quotient"):
        node = ir.BinaryOperation.create(
            Operator.MUL if atom.kind == "times" else Operator.DIV, *operands
        )
    elif atom.kind == "floor":
        remainder = ir.IntrinsicCall.create(Intrinsic.MODULO, [part.copy() for part in operands])
        multiple = ir.BinaryOperation.create(Operator.SUB, operands[0], remainder)
        node = ir.BinaryOperation.create(Operator.DIV, multiple, operands[1])
    else:
        node = ir.IntrinsicCall.create(Intrinsic[atom.kind.upper()], operands)
    return node if count == 1 else ir.BinaryOperation.create(Operator.MUL, ir.integer(count), node)


def as_written(node: ir.DataNode) -> Form:
    """An expression as one atom, equal to that of any other that is written the same."""
    return Form(Atom("value", node.canonical(lambda symbol: symbol.identity), node=node))


def linear(
    node: ir.DataNode,
    leaf: Callable[[ir.DataNode], Form] = as_written,
    fold: bool = True,
    divide: Callable[[Operator | Intrinsic, Form, Form], Form | None] | None = None,
) -> Form:
    """An integer expression as a form. `leaf` stands for what cannot be taken apart.

    Equal forms mean equal values only where the variables in them have not changed between.
    With `fold` false, named constants stay atoms. `divide` is asked first for `/`, MOD and MODULO.
    """
    if isinstance(node, ir.Literal) or (fold and not isinstance(node, ir.Operation)):
        if (value := integer_value(node)) is not None:
            return Form(value)
    form = None
    if (how := _integer_operation(node)) is not None:
        parts = node.by_name.values() if isinstance(node, ir.IntrinsicCall) else node.operands
        operands = [linear(part, leaf, fold, divide) for part in parts]
        if divide and how in (Operator.DIV, Intrinsic.MOD, Intrinsic.MODULO):
            form = divide(how, *operands)
        if form is None:
            form = (
                _operation(how, operands) if isinstance(how, Operator) else _function(how, operands)
            )
    if form is None and fold and (value := integer_value(node)) is not None:
        return Form(value)
    return leaf(node) if form is None else form


def _integer_operation(node: ir.DataNode) -> Operator | Intrinsic | None:
    how: Operator | Intrinsic
    if isinstance(node, ir.Operation):
        how = node.operator
    elif isinstance(node, ir.IntrinsicCall) and node.intrinsic in _INTEGER_FUNCTIONS:
        how = node.intrinsic
    else:
        return None
    datatype = node.datatype
    is_integer = isinstance(datatype, ir.ScalarType) and datatype.intrinsic is ir.Category.INTEGER
    return how if is_integer else None


def _operation(operator: Operator, operands: list[Form]) -> Form | None:
    first, last = operands[0], operands[-1]
    match operator:
        case Operator.PARENTHESES | Operator.PLUS:
            return first
        case Operator.MINUS:
            return -first
        case Operator.ADD:
            return first + last
        case Operator.SUB:
            return first - last
        case Operator.MUL if len(first.terms) * len(last.terms) <= 16:
            return first * last
        case Operator.DIV if last.value:
            return first.divided(abs(last.value)) * (1 if last.value > 0 else -1)
    return None


def _function(intrinsic: Intrinsic, operands: list[Form]) -> Form | None:
    if intrinsic in _FUNCTIONS:
        return extreme(_FUNCTIONS[intrinsic], operands)
    dividend, divisor = operands[0], operands[1].value
    if divisor is None or divisor <= 0:
        return None
    rounding = "quotient" if intrinsic is Intrinsic.MOD else "floor"
    return dividend - dividend.divided(divisor, rounding) * divisor


def difference(a: ir.DataNode, b: ir.DataNode) -> int | None:
    """`a - b`, if that is the same whatever values their variables have."""
    return (linear(a) - linear(b)).value


def simplified(node: ir.DataNode) -> ir.DataNode:
    """A new integer expression with like terms gathered. It must have no side effects."""
    kinds = {
        numeric_of(part) for part in node.walk((ir.Literal, ir.Reference), stop_type=ir.Reference)
    }
    is_mixed = len({numeric.kind for numeric in kinds if numeric and numeric.is_integer}) > 1
    # Regrouping could move a product into a narrower kind.
    return node.copy() if is_mixed else linear(node, fold=False).expression()
