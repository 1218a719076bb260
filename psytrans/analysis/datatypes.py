"""The type, kind and rank of an expression, and its value if that is constant."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis.arithmetic import Numeric
from psytrans.analysis.calls import resolve_call
from psytrans.analysis.evaluation import Evaluator, UnknownValueError, promoted
from psytrans.psyir import (
    Category,
    DataType,
    Precision,
    ScalarType,
    UnresolvedType,
    UnsupportedType,
)
from psytrans.psyir.intrinsics import FIXED_RESULTS
from psytrans.psyir.types import with_rank

_FLOATING = (Category.REAL, Category.COMPLEX)
_real_kinds = ContextVar("kinds of REAL and DOUBLE PRECISION", default=(4, 8))


@contextmanager
def using_real_kinds(real: int, double: int) -> Iterator[None]:
    """Analyse trees that a compiler will be told to read so, as by -fdefault-real-8."""
    token = _real_kinds.set((real, double))
    try:
        yield
    finally:
        _real_kinds.reset(token)


def datatype_of(node: ir.Node) -> DataType:
    """An expression's type. Only a whole variable's has bounds; `shapes` gives the others'."""
    return _typer(node).datatype(node)


def numeric_of(thing: ir.Node | DataType) -> Numeric | None:
    """The intrinsic type and kind of an expression's or a type's elements, if both are known."""
    return (_typer(thing) if isinstance(thing, ir.Node) else _Typer()).numeric(thing)


def plain_type_of(thing: ir.Node | DataType) -> Numeric | None:
    """As `numeric_of`, where that is all there is to a type. Text has a length too."""
    numeric = numeric_of(thing)
    return None if numeric is None or numeric.category is Category.CHARACTER else numeric


def value_of(thing: ir.Node | ir.Symbol, values: Mapping[ir.Symbol, Any] | None = None) -> Any:
    """The value of an expression or named constant, given those of some variables; or None."""
    return (_typer(thing) if isinstance(thing, ir.Node) else _Typer()).value(thing, values)


def integer_value(node: ir.Node) -> int | None:
    """The value of a constant scalar integer expression, or None."""
    value = value_of(node)
    return value if type(value) is int else None


def constant_bounds(symbol: ir.Symbol) -> list[tuple[int, int]] | None:
    """Each dimension's lower bound and extent, if they are all constant."""
    found = []
    for lower, upper in symbol.shape:
        start, stop = (integer_value(b) if isinstance(b, ir.Node) else None for b in (lower, upper))
        if start is not None and upper is ir.Extent.ASSUMED_SIZE and symbol.is_constant:
            stop = start + len(value_of(symbol) or ()) - 1
        if start is None or stop is None:
            return None
        found.append((start, max(0, stop - start + 1)))
    return found


def constant_size(symbol: ir.Symbol) -> int | None:
    """How many elements a variable has, if that is a constant."""
    bounds = constant_bounds(symbol)
    return None if bounds is None else prod(extent for _, extent in bounds)


def _typer(node: ir.Node) -> "_Typer":
    return node.root.cached("types", _Typer)


class _Typer:
    def __init__(self) -> None:
        self.types: dict[ir.Node, DataType] = {}
        self.constants = Evaluator(self.numeric)

    def value(self, thing: Any, values: Mapping[ir.Symbol, Any] | None = None) -> Any:
        evaluator = Evaluator(self.numeric, values) if values else self.constants
        try:
            return evaluator.value(thing) if isinstance(thing, ir.Node) else evaluator.symbol(thing)
        # A program may hold a constant expression with no value, such as 1/0 on a dead path.
        except (UnknownValueError, ArithmeticError, IndexError, TypeError, ValueError):
            return None

    def numeric(self, thing: ir.Node | DataType) -> Numeric | None:
        element = (self.datatype(thing) if isinstance(thing, ir.Node) else thing).element
        if not isinstance(element, ScalarType):
            return None
        category, kind = element.intrinsic, element.precision
        if isinstance(kind, Precision) and category in _FLOATING:
            real, double = _real_kinds.get()
            return Numeric(category, double if kind is Precision.DOUBLE else real)
        if isinstance(kind, Precision):
            default = 1 if category is Category.CHARACTER else 4
            return Numeric(category, 8 if kind is Precision.DOUBLE else default)
        number = kind if isinstance(kind, int) else self.value(kind)
        return Numeric(category, number) if type(number) is int and number > 0 else None

    def datatype(self, node: ir.Node) -> DataType:
        if node not in self.types:
            self.types[node] = UnresolvedType()  # Until it is known: stops a cycle.
            self.types[node] = self._infer(node)
        return self.types[node]

    def _infer(self, node: ir.Node) -> DataType:
        match node:
            case ir.Literal():
                return node.datatype
            case ir.Reference():
                return self._reference(node)
            case ir.Operation():
                return self._operation(node)
            case ir.IntrinsicCall():
                return self._intrinsic(node)
            case ir.Call():
                return self._function(node)
            case ir.Range():
                return with_rank(ir.INTEGER_TYPE, 1)
            case ir.ArrayConstructor() | ir.ImpliedDo() if node.nodes:
                return with_rank(self.datatype(node.nodes[-1]).element, 1)
            case ir.ComplexLiteral():
                return self._promoted(
                    [ScalarType(Category.COMPLEX), *map(self.datatype, node.nodes)]
                )
            case ir.Association():
                return self._association(node)
        return UnresolvedType()

    def _association(self, node: ir.Association) -> DataType:
        datatype, form = self.datatype(node.selector), node.symbol.scope.form
        if form == "associate":
            return with_rank(datatype.element, datatype.rank)
        # Each guard gives the name another type or rank.
        return with_rank(UnsupportedType(), datatype.rank if form == "select type" else None)

    def _reference(self, node: ir.Reference) -> DataType:
        if type(node) is ir.Reference:
            return node.symbol.datatype if isinstance(node.symbol, ir.Symbol) else UnresolvedType()
        ranks: list[int | None] = []
        datatype: DataType = UnresolvedType()
        for part, symbol in zip(node.path, node.components(), strict=True):
            if symbol is None and part.name.lower() in ("re", "im"):
                datatype = _real_part(datatype.element)
            else:
                datatype = symbol.datatype if symbol else UnresolvedType()
            if not part.indices:
                ranks.append(datatype.rank)
            elif datatype.rank != 0:  # A range on a scalar is a substring.
                ranks += [self.datatype(index).rank for index in part.indices]
        if any(ranks[:-1]) or node.path[-1].indices or None in ranks:
            return with_rank(datatype.element, None if None in ranks else sum(filter(None, ranks)))
        return datatype

    def _promoted(self, types: list[DataType]) -> DataType:
        scalars = [t.element for t in types if isinstance(t.element, ScalarType)]
        if len(scalars) < len(types) or not scalars:
            return UnsupportedType()
        deciding = [t for t in scalars if t.intrinsic in _FLOATING] or scalars
        numerics = [self.numeric(t) for t in deciding]
        if None in numerics:
            agree = all(t == deciding[0] or _same_kind(t, deciding[0]) for t in deciding)
            return deciding[0] if agree else UnsupportedType()
        result = promoted(list(filter(None, numerics)))
        spelt = next(
            t for t, n in zip(deciding, numerics, strict=True) if n and n.kind == result.kind
        )
        return ScalarType(result.category, spelt.precision)

    def _elemental_rank(self, nodes: Any) -> int | None:
        ranks = [self.datatype(node).rank for node in nodes]
        return max(filter(None, ranks), default=None if None in ranks else 0)

    def _operation(self, node: ir.Operation) -> DataType:
        types = [self.datatype(operand) for operand in node.nodes]
        # On a derived type, an operator is a function that may return anything.
        if node.operator is not ir.Operator.PARENTHESES:
            if any(isinstance(t.element, ir.DataTypeSymbol) for t in types):
                return UnresolvedType()
        element = types[0].element if len(types) == 1 else self._promoted(types)
        rank = self._elemental_rank(node.nodes)
        return with_rank(ir.BOOLEAN_TYPE if node.operator.compares else element, rank)

    def _function(self, node: ir.Call) -> DataType:
        symbol = node.routine.components()[-1]
        if symbol is None or isinstance(node.routine, ir.StructureReference):
            return UnresolvedType()
        routines = resolve_call(node, bodies=False)
        if routines is None or len(routines) != 1:
            is_plain = not symbol.is_generic and not symbol.routines
            return symbol.datatype if is_plain else UnresolvedType()
        result = routines[0].return_symbol.datatype if routines[0].return_symbol else ir.NoType()
        is_elemental = routines[0].is_elemental
        return with_rank(
            result.element, self._elemental_rank(node.arguments) if is_elemental else result.rank
        )

    def _intrinsic(self, node: ir.IntrinsicCall) -> DataType:
        rule, arguments = node.intrinsic.description.result, node.by_name
        kind = arguments.pop("kind", None)
        types = [self.datatype(argument) for argument in arguments.values()]
        first = types[0].element if types else UnsupportedType()
        element: DataType = {
            "same": first,
            "real part": _real_part(first),
            "double": ir.REAL_DOUBLE_TYPE,
            "double complex": ScalarType(Category.COMPLEX, Precision.DOUBLE),
            "promoted": self._promoted(types) if rule == "promoted" else first,
            "": UnsupportedType(),
        }.get(rule) or ScalarType(Category(rule))
        if node.intrinsic is ir.Intrinsic.REAL and kind is None:
            if not isinstance(first, ScalarType) or first.intrinsic is Category.COMPLEX:
                element = _real_part(first)
        element = FIXED_RESULTS.get(node.routine.name, element)
        if kind is not None and isinstance(element, ScalarType):
            element = ScalarType(element.intrinsic, kind)
        return with_rank(element, self._intrinsic_rank(node.intrinsic, arguments))

    def _intrinsic_rank(
        self, intrinsic: ir.Intrinsic, arguments: dict[str, ir.DataNode]
    ) -> int | None:
        rule, has_dim = intrinsic.description.shape, "dim" in arguments
        if rule == "elemental":
            return self._elemental_rank(arguments.values())
        fixed = {"scalar": 0, "inquiry": 0, "vector": 1, "inquiry per dimension": int(not has_dim)}
        if not has_dim:
            fixed |= {"reduced": 0, "per dimension": 1}
        if rule in fixed:
            return fixed[rule]
        if rule == "reshape":
            return self._length(arguments["shape"]) if "shape" in arguments else None
        ranks = [self.datatype(argument).rank for argument in arguments.values()]
        if rule == "unpack":
            return ranks[1] if ranks[1:] else None
        if rule == "matmul":
            return ranks[0] + ranks[1] - 2 if len(ranks) == 2 and ranks[0] and ranks[1] else None
        change = {"same": 0, "spread": 1, "reduced": -1, "per dimension": -1}.get(rule)
        return None if change is None or not ranks or ranks[0] is None else ranks[0] + change

    def _length(self, vector: ir.DataNode) -> int | None:
        if isinstance(vector, ir.ArrayConstructor) and self._elemental_rank(vector.nodes) == 0:
            return len(vector.nodes)
        if isinstance(vector, ir.IntrinsicCall) and vector.intrinsic is ir.Intrinsic.SHAPE:
            return self.datatype(vector.arguments[0]).rank if vector.arguments else None
        if type(vector) is ir.Reference and not vector.symbol.is_constant:
            return constant_size(vector.symbol) if len(vector.symbol.shape) == 1 else None
        value = self.value(vector)
        return len(value) if isinstance(value, list) else None


def _real_part(element: DataType) -> DataType:
    if not isinstance(element, ScalarType):
        return UnsupportedType()
    is_complex = element.intrinsic is Category.COMPLEX
    return ScalarType(Category.REAL, element.precision) if is_complex else element


def _same_kind(a: ScalarType, b: ScalarType) -> bool:
    """Whether two kinds of unknown value are one named constant."""
    kinds = [
        t.precision.symbol if type(t.precision) is ir.Reference else t.precision for t in (a, b)
    ]
    named = [kind.identity for kind in kinds if isinstance(kind, ir.Symbol)]
    return a.intrinsic is b.intrinsic and len(named) == 2 and named[0] == named[1]
