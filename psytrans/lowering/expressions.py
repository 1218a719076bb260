"""Scalar expressions, lowered in the same way for the device and for the host."""

from collections.abc import Sequence
from functools import reduce
from math import prod

from psytrans import psyir as ir
from psytrans.analysis import (
    Numeric,
    Variable,
    constant_bounds,
    effects_of,
    integer_value,
    statement_functions,
    user_calls,
    value_of,
)
from psytrans.analysis.arithmetic import LONG
from psytrans.analysis.expression_effects import is_overloaded
from psytrans.lowering import algebra
from psytrans.lowering.algebra import add, below, constant, convert, multiply, select, subtract
from psytrans.lowering.code import Array, Convert, Element, Expr
from psytrans.lowering.places import Fact, Place, type_of, unsupported
from psytrans.psyir import Category, Intrinsic, Operator

_CONVERSIONS = (
    Intrinsic.INT,
    Intrinsic.REAL,
    Intrinsic.DBLE,
    Intrinsic.FLOAT,
    Intrinsic.SNGL,
    Intrinsic.LOGICAL,
)
_STATUS: dict[Intrinsic, Fact] = {
    Intrinsic.PRESENT: "present",
    Intrinsic.ALLOCATED: "allocated",
    Intrinsic.ASSOCIATED: "allocated",
}
_OF_SUMS = (Operator.ADD, Operator.SUB, Operator.PLUS, Operator.MINUS, Operator.PARENTHESES)
_ARRAY_ADVICE = "write it as a loop, or apply ArraySyntax2LoopsTrans"


class Expressions:
    """Lowers expressions. A subclass says where variables are, and how routines are called."""

    def __init__(self) -> None:
        #: Names that stand for something else here: a statement function's dummies, and the
        #: indices of a DO CONCURRENT.
        self.shadowed: dict[ir.Symbol, Expr] = {}

    def scalar(self, place: Place, node: ir.Node) -> Expr:
        raise NotImplementedError

    def element(self, place: Place, indices: Sequence[Expr], node: ir.Node) -> Expr:
        raise NotImplementedError

    def fact(self, place: Place, fact: Fact, dimension: int, node: ir.Node) -> Expr:
        raise NotImplementedError

    def function(self, call: ir.Call) -> Expr:
        raise NotImplementedError

    def fixed_subscript(self, node: ir.DataNode) -> Expr | None:
        """A subscript that can be part of a Place, as a host expression."""
        raise NotImplementedError

    def expression(self, node: ir.DataNode) -> Expr:
        if isinstance(node, ir.CodeBlock):
            unsupported(node, "this expression is not understood")
        numeric = type_of(node)
        if node.datatype.rank != 0:
            unsupported(node, "this operates on a whole array", _ARRAY_ADVICE)
        value = None if isinstance(node, ir.Operation) else value_of(node)
        if value is not None and not self._is_shadowed(node):
            return constant(value, numeric)
        match node:
            case ir.Reference():
                return self.reference(node)
            case ir.Operation() if not is_overloaded(node):
                operands = [self.expression(operand) for operand in node.operands]
                if node.operator in (Operator.PARENTHESES, Operator.PLUS):
                    return operands[0]
                result = algebra.operation(node.operator, *operands)
                return Convert(numeric, result) if _is_bracketed_term(node) else result
            case ir.IntrinsicCall():
                return self._intrinsic(node, numeric)
            case ir.Call():
                return self._statement_function(node, numeric) or self.function(node)
        unsupported(node, "this kind of expression has no OpenCL form")

    def repeatable(self, node: ir.DataNode) -> Expr:
        """An expression that the lowered code may evaluate any number of times."""
        if user_calls(node) and effects_of(node).writes:
            unsupported(node, "this has side effects", "assign it to a variable first")
        return self.expression(node)

    def _is_shadowed(self, node: ir.DataNode) -> bool:
        return any(reference.symbol in self.shadowed for reference in node.walk(ir.Reference))

    def split(self, node: ir.Reference) -> tuple[Place, tuple[ir.DataNode, ...]]:
        """A reference as a place, and the subscripts that go to that place."""
        symbols = node.components()
        if any(symbol is None or not symbol.is_known for symbol in symbols):
            type_of(node)
            unsupported(node, "this variable's declaration is not understood")
        if node.symbol.is_named_in("equivalence") or node.symbol.has("volatile"):
            unsupported(node, f"'{node.name}' is VOLATILE, or in an EQUIVALENCE")
        if any(isinstance(symbol, ir.DataTypeSymbol) for symbol in symbols):
            unsupported(node, "this names a parent type", "name the inherited component directly")
        picked: list[tuple[Expr, ...]] = []
        free: list[tuple[ir.DataNode, ...]] = []
        for part, symbol in zip(node.path, symbols, strict=True):
            fixed = (
                [self.fixed_subscript(index) for index in part.indices] if part.member else [None]
            )
            picked.append(() if None in fixed else tuple(filter(None, fixed)))
            if free and symbol and symbol.has("pointer", "allocatable"):
                reason = (
                    f"'{symbol.name}' is a pointer or allocatable in each element of an array of "
                    "structures, and a kernel can be given only one such array"
                )
                advice = "hold the values in one plain array, or pick the element outside the loop"
                unsupported(node, reason, advice)
            if symbol and symbol.is_array and not picked[-1]:
                free.append(part.indices)
        if len(free) > 1:
            unsupported(node, "subscripts vary on two parts of this variable")
        return Place(Variable.of(node), tuple(picked)), free[0] if free else ()

    def reference(self, node: ir.Reference) -> Expr:
        if node.symbol in self.shadowed:
            return self.shadowed[node.symbol]
        place, subscripts = self.split(node)
        if not subscripts:
            return self.scalar(place, node)
        if len(subscripts) != place.rank:
            unsupported(node, f"'{place}' has {place.rank} dimensions")
        return self.element(place, [self.expression(index) for index in subscripts], node)

    def _statement_function(self, call: ir.Call, numeric: Numeric) -> Expr | None:
        for function in statement_functions(call.routine.symbol):
            values = [self.repeatable(argument) for argument in call.arguments]
            outer = self.shadowed
            for name in function.value.walk(ir.Reference):
                if name.symbol in outer and name.symbol not in function.dummies:
                    unsupported(call, f"compilers disagree on which '{name.name}' this would use")
            self.shadowed = outer | dict(zip(function.dummies, values, strict=False))
            try:
                return convert(self.expression(function.value), numeric)
            finally:
                self.shadowed = outer
        return None

    def _intrinsic(self, call: ir.IntrinsicCall, numeric: Numeric) -> Expr:
        intrinsic, arguments = call.intrinsic, call.by_name
        arguments.pop("kind", None)
        if intrinsic.is_inquiry:
            return convert(self._inquiry(call, arguments), numeric)
        if not intrinsic.is_elemental:
            unsupported(call, f"{intrinsic.name} operates on a whole array", _ARRAY_ADVICE)
        operands = [self.expression(argument) for argument in arguments.values()]
        if intrinsic in _CONVERSIONS:
            return convert(operands[0], numeric)
        if intrinsic is Intrinsic.MERGE:
            return select(operands[2], operands[0], operands[1], numeric)
        if intrinsic in (Intrinsic.CMPLX, Intrinsic.DCMPLX):
            if len(operands) == 1:
                return convert(operands[0], numeric)
            operands = [convert(part, Numeric(Category.REAL, numeric.kind)) for part in operands]
        description = intrinsic.description
        if description.result == "promoted":
            operands = [convert(operand, numeric) for operand in operands]
        takes = len([name for name in intrinsic.dummies if name not in ("kind", "...")])
        if description.opencl(operands[0].type.category) is None or (
            len(operands) != takes and "..." not in intrinsic.dummies
        ):
            unsupported(call, f"{intrinsic.name} of these arguments has no OpenCL form")
        if "..." in intrinsic.dummies:
            return reduce(lambda a, b: algebra.builtin(intrinsic, numeric, a, b), operands)
        return algebra.builtin(intrinsic, numeric, *operands)

    def _inquiry(self, call: ir.IntrinsicCall, arguments: dict[str, ir.DataNode]) -> Expr:
        intrinsic, (subject, *rest) = call.intrinsic, arguments.values()
        is_bound = intrinsic in (Intrinsic.SIZE, Intrinsic.LBOUND, Intrinsic.UBOUND)
        is_status = intrinsic in _STATUS and not rest
        if not isinstance(subject, ir.Reference) or not (is_bound or is_status):
            unsupported(call, f"{intrinsic.name} of this argument has no OpenCL form")
        place, subscripts = self.split(subject)
        if not is_bound:
            return self.fact(place, _STATUS[intrinsic], 0, call)
        dimension = integer_value(rest[0]) if rest else None
        rank = subject.datatype.rank or 0
        if rest and (dimension is None or not 0 < dimension <= rank):
            unsupported(call, "DIM must be a constant, and no more than the rank")
        spans = [span for span in self.section(place, subscripts, subject) if span[1] is not None]

        def extent(at: int) -> Expr:
            start, stop, step = spans[at]
            assert stop is not None
            if not subscripts:
                return self.fact(place, "extent", at, call)
            return algebra.extent_of(start, stop, step)

        if dimension is None:
            return multiply(*map(extent, range(rank)))
        size = extent(dimension - 1)
        # A component of every element, as in `particles%mass`, starts at 1 as a section does.
        is_whole = not subscripts and place.array is place.symbols[-1]
        lower = spans[dimension - 1][0] if is_whole else constant(1)
        if intrinsic is Intrinsic.SIZE or algebra.is_constant(lower, 1):
            return lower if intrinsic is Intrinsic.LBOUND else size
        if intrinsic is Intrinsic.UBOUND:
            return select(below(0, size), subtract(add(lower, size), 1), 0)
        if place.is_assumed_size and dimension == rank:
            return lower
        return select(below(0, size), lower, 1)

    def section(
        self, place: Place, subscripts: Sequence[ir.DataNode], node: ir.Node
    ) -> list[tuple[Expr, Expr | None, Expr]]:
        """The start, stop and step in each dimension. A single subscript has no stop."""
        indices = subscripts or [ir.Range.create() for _ in range(place.rank)]
        return [self.span(place, at, index, node) for at, index in enumerate(indices)]

    def span(
        self, place: Place, dimension: int, index: ir.DataNode, node: ir.Node
    ) -> tuple[Expr, Expr | None, Expr]:
        if not isinstance(index, ir.Range):
            return self.expression(index), None, constant(1)
        start, stop, step = (
            None if isinstance(bound, ir.Placeholder) else self.repeatable(bound)
            for bound in index.operands
        )
        if start is None or stop is None:
            lower = self.fact(place, "lower", dimension, node)
            start = start or lower
            stop = stop or subtract(add(lower, self.fact(place, "extent", dimension, node)), 1)
        return start, stop, step or constant(1)


def table_of(symbol: ir.Symbol, name: str, node: ir.Node) -> Array:
    """A named constant array, as a table."""
    values, bounds = value_of(symbol), constant_bounds(symbol)
    if not values or bounds is None or len(values) != prod(extent for _, extent in bounds):
        unsupported(node, f"the values of '{symbol.name}' could not be worked out")
    return Array(type_of(symbol, node), name, "constant", len(values), tuple(values))


def table_element(table: Array, symbol: ir.Symbol, indices: Sequence[Expr]) -> Element:
    offset, stride = convert(0, LONG), 1
    for index, (lower, extent) in zip(indices, constant_bounds(symbol) or (), strict=True):
        offset, stride = add(offset, multiply(subtract(index, lower), stride)), stride * extent
    return algebra.element_of(table, offset)


def _is_bracketed_term(node: ir.Operation) -> bool:
    """Whether it is a real product in parentheses, which a compiler could fuse into a sum."""
    is_product = node.has_explicit_grouping and node.operator in (Operator.MUL, Operator.MINUS)
    is_term = isinstance(node.parent, ir.Operation) and node.parent.operator in _OF_SUMS
    return is_product and is_term and type_of(node).is_real and value_of(node) is None
