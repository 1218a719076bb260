"""The value of an expression, from its literals, named constants and any values given."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from math import prod
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import arithmetic
from psytrans.analysis.arithmetic import Numeric, convert
from psytrans.psyir import Category, Intrinsic, Operator

#: A constant array with more elements than this is not built.
MAX_ELEMENTS = 100_000


class UnknownValueError(Exception):
    """The value is not known until the program runs."""


class Evaluator:
    """Evaluates as gfortran does. An array's value is the list of its elements, in order."""

    def __init__(
        self,
        numeric: Callable[[Any], Numeric | None],
        values: Mapping[ir.Symbol, Any] | None = None,
    ) -> None:
        self._numeric, self.values = numeric, dict(values or {})

    def type_of(self, thing: Any) -> Numeric:
        found = self._numeric(thing)
        # Python has no number for the wider reals.
        if found is None or (found.kind > 8 and not found.is_integer):
            raise UnknownValueError
        return found

    def value(self, node: ir.Node) -> Any:
        match node:
            case ir.Literal():
                return self._literal(node)
            case ir.StructureReference():
                raise UnknownValueError
            case ir.ArrayReference():
                return self._element(node)
            case ir.Reference():
                return self.symbol(node.symbol)
            case ir.Operation():
                return self._operation(node)
            case ir.IntrinsicCall():
                return self._intrinsic(node)
            case ir.ArrayConstructor():
                return self._flatten(node.nodes)
            case ir.ImpliedDo():
                return self._implied_do(node)
            case ir.ComplexLiteral():
                return convert(complex(*map(self.scalar, node.nodes)), self.type_of(node))
        raise UnknownValueError

    def scalar(self, node: Any) -> Any:
        value = self.value(node) if isinstance(node, ir.Node) else node
        if not isinstance(value, int | float | complex):
            raise UnknownValueError
        return value

    def _literal(self, node: ir.Literal) -> Any:
        if node.category is Category.CHARACTER:
            raise UnknownValueError
        if node.category is Category.BOOLEAN:
            return node.value == "true"
        if node.category is Category.INTEGER:
            return int(node.value)
        numeric = self.type_of(node)
        text = node.value.lower().replace("d", "e")
        nearest = float(text)
        single = convert(nearest, numeric)
        # Rounding twice goes wrong when the double lies exactly between two singles.
        other = 2 * nearest - single
        if other != single and convert(other, numeric) == other and Fraction(text) != nearest:
            return min(single, other, key=lambda value: abs(Fraction(value) - Fraction(text)))
        return single

    def symbol(self, symbol: ir.Symbol) -> Any:
        if symbol in self.values:
            return self.values[symbol]
        definition = symbol.definition
        if not definition.is_known or not definition.is_constant:
            raise UnknownValueError
        self.values[symbol] = self.values[definition] = None  # Until it is known: stops a cycle.
        try:
            value = self._constant(definition)
        finally:
            del self.values[symbol]
            self.values.pop(definition, None)
        self.values[symbol] = value
        return value

    def _constant(self, symbol: ir.Symbol) -> Any:
        initial = [clause for clause in symbol.clauses if clause.word == "="]
        if not initial:
            return self._enumerator(symbol)
        # Under #if there may be several, or none in the branch that is compiled.
        first, *others = (self.value(clause.nodes[0]) for clause in initial)
        if first is None or any(other != first for other in others):
            raise UnknownValueError
        numeric = self.type_of(symbol.datatype)
        if not symbol.is_array:
            return convert(self.scalar(first), numeric)
        size = prod(extent for _, extent in self.bounds(symbol, first))
        elements = first if isinstance(first, list) else [first] * min(size, MAX_ELEMENTS + 1)
        if len(elements) != size:
            raise UnknownValueError
        return [convert(element, numeric) for element in elements]

    def _enumerator(self, symbol: ir.Symbol) -> int:
        entity = symbol.declarations[0]
        block = entity.ancestor(ir.OpaqueConstruct)
        if block is None or block.walk(ir.ConditionalGroup):
            raise UnknownValueError
        entities = block.walk(ir.Entity)
        position = next(at for at, other in enumerate(entities) if other is entity)
        return int(self.symbol(entities[position - 1].symbol)) + 1 if position else 0

    def bounds(self, symbol: ir.Symbol, value: Any = None) -> list[tuple[int, int]]:
        """The lower bound and extent of each dimension."""
        found = []
        for lower, upper in symbol.shape:
            start = self.scalar(lower)
            if upper is ir.Extent.ASSUMED_SIZE and symbol.is_constant:
                found.append((start, len(value or self.symbol(symbol))))
            else:
                found.append((start, max(0, self.scalar(upper) - start + 1)))
        if not found:
            raise UnknownValueError
        return found

    def _element(self, node: ir.ArrayReference) -> Any:
        elements, offset, stride = self.symbol(node.symbol), 0, 1
        for index, (lower, extent) in zip(node.indices, self.bounds(node.symbol), strict=False):
            position = self.scalar(index) - lower
            if not 0 <= position < extent:
                raise UnknownValueError
            offset, stride = offset + position * stride, stride * extent
        return elements[offset]

    def _flatten(self, nodes: tuple[ir.Node, ...]) -> list[Any]:
        values = [self.value(node) for node in nodes]
        return [e for value in values for e in (value if isinstance(value, list) else [value])]

    def _implied_do(self, node: ir.ImpliedDo) -> list[Any]:
        start, stop, step = map(self.scalar, node.bounds.nodes)
        elements: list[Any] = []
        for trip in range(arithmetic.trip_count(start, stop, step)):
            inner = Evaluator(self._numeric, self.values | {node.variable: start + trip * step})
            elements += inner._flatten(node.values)
            if max(trip, len(elements)) > MAX_ELEMENTS:
                raise UnknownValueError
        return elements

    def _operation(self, node: ir.Operation) -> Any:
        operator, operands = node.operator, node.nodes
        if operator not in arithmetic.OPERATIONS:
            raise UnknownValueError
        values = [self.value(operand) for operand in operands]
        result, types = self.type_of(node), [self.type_of(operand) for operand in operands]
        common = promoted(types) if operator.compares else result
        # An integer exponent stays an integer.
        targets = [
            common,
            types[-1] if operator is Operator.POW and types[-1].is_integer else common,
        ]

        def apply(*scalars: Any) -> Any:
            return convert(arithmetic.OPERATIONS[operator](*map(convert, scalars, targets)), result)

        return _elementwise(apply, values)

    def _intrinsic(self, node: ir.IntrinsicCall) -> Any:
        intrinsic, arguments = node.intrinsic, node.by_name
        arguments.pop("kind", None)
        if intrinsic.is_inquiry:
            return self._inquiry(intrinsic, arguments)
        values = {name: self.value(argument) for name, argument in arguments.items()}
        if intrinsic is Intrinsic.SELECTED_INT_KIND:
            return arithmetic.selected_int_kind(**values)
        if intrinsic is Intrinsic.SELECTED_REAL_KIND:
            return arithmetic.selected_real_kind(**values)
        if intrinsic is Intrinsic.RESHAPE and list(values) == ["source", "shape"]:
            return values["source"][: prod(values["shape"])]
        if intrinsic.description.evaluate is None or not values:
            raise UnknownValueError
        result, first = self.type_of(node), self.type_of(next(iter(arguments.values())))

        def apply(*scalars: Any) -> Any:
            if intrinsic.description.result == "promoted":
                scalars = tuple(convert(scalar, result) for scalar in scalars)
            return arithmetic.call(intrinsic, result, first, *scalars)

        return _elementwise(apply, list(values.values()))

    def _inquiry(self, intrinsic: Intrinsic, arguments: dict[str, ir.DataNode]) -> Any:
        subject, *dimension = arguments.values()
        if intrinsic not in (Intrinsic.SIZE, Intrinsic.LBOUND, Intrinsic.UBOUND, Intrinsic.SHAPE):
            numeric = self._numeric(subject)
            value = arithmetic.model_number(intrinsic, numeric) if numeric else None
            if value is None:
                raise UnknownValueError
            return value
        if type(subject) is not ir.Reference:
            raise UnknownValueError
        answers = [
            bound_inquiry(intrinsic, lower, extent) for lower, extent in self.bounds(subject.symbol)
        ]
        if dimension:
            return answers[self.scalar(dimension[0]) - 1]
        return prod(answers) if intrinsic is Intrinsic.SIZE else answers


def bound_inquiry(intrinsic: Intrinsic, lower: int, extent: int) -> int:
    """SIZE, LBOUND or UBOUND of one dimension. An empty one runs from 1 to 0."""
    if intrinsic is Intrinsic.LBOUND:
        return lower if extent else 1
    return lower + extent - 1 if intrinsic is Intrinsic.UBOUND and extent else extent


def promoted(types: list[Numeric]) -> Numeric:
    """The type to which mixed operands are converted."""
    floating = [
        numeric for numeric in types if numeric.category in (Category.REAL, Category.COMPLEX)
    ]
    is_complex = any(numeric.category is Category.COMPLEX for numeric in types)
    deciding = floating or types
    category = Category.COMPLEX if is_complex else deciding[0].category
    return Numeric(category, max(numeric.kind for numeric in deciding))


def _elementwise(function: Callable[..., Any], values: list[Any]) -> Any:
    if any(value is None for value in values):
        raise UnknownValueError
    sizes = {len(value) for value in values if isinstance(value, list)}
    if not sizes:
        return function(*values)
    columns = [value if isinstance(value, list) else [value] * max(sizes) for value in values]
    return [function(*scalars) for scalars in zip(*columns, strict=False)]
