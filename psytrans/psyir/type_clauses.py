"""Between data types and the clauses that declare them."""

from collections.abc import Callable
from typing import Any

from psytrans.errors import SymbolError
from psytrans.psyir.declarations import TYPE_WORDS, Clause, Entity
from psytrans.psyir.expressions import DataNode, Literal, Placeholder, Range, integer, is_one
from psytrans.psyir.fields import Named
from psytrans.psyir.references import Reference
from psytrans.psyir.statements import CodeBlock
from psytrans.psyir.types import (
    ArrayBounds,
    ArrayType,
    Category,
    DataType,
    Extent,
    Precision,
    ScalarType,
    UnresolvedType,
    UnsupportedType,
    with_rank,
)

_DOUBLES = {"double precision": Category.REAL, "double complex": Category.COMPLEX}


def type_declared_by(entities: list[Entity], implicit: Callable[[], Clause | None]) -> DataType:
    """The type of a name with these declarations. `implicit` gives its type if they do not."""
    typed = [e for e in entities if any(c.word in TYPE_WORDS for c in e.clauses)]
    untyped = [clause for e in entities if e not in set(typed) for clause in e.clauses]
    # A name has a type declaration in each branch of an #if group.
    types = [_type_from([*e.clauses, *untyped], implicit) for e in typed]
    first, *others = types or [_type_from(untyped, implicit)]
    if all(other == first for other in others):
        return first
    element = first.element if all(t.element == first.element for t in others) else None
    rank = first.rank if all(other.rank == first.rank for other in others) else None
    return with_rank(element or UnsupportedType(), rank)


def _type_from(clauses: list[Clause], implicit: Callable[[], Clause | None]) -> DataType:
    by_word = {clause.word: clause for clause in reversed(clauses)}
    declared = next((clause for clause in clauses if clause.word in TYPE_WORDS), None)
    declared = declared or implicit()
    if declared is None:
        return UnresolvedType()
    element = scalar_type(declared, by_word.get("len"))
    if "dimension" not in by_word:
        return element
    deferred = "allocatable" in by_word or "pointer" in by_word
    return array_type(element, by_word["dimension"], deferred)


def scalar_type(clause: Clause, length: Clause | None = None) -> DataType:
    """The type that a clause such as `real(wp)` declares."""
    if clause.word in _DOUBLES:
        return ScalarType(_DOUBLES[clause.word], Precision.DOUBLE)
    if clause.word == "enumerator":
        return ScalarType(Category.INTEGER)
    if clause.word in ("type", "class", "procedure"):
        named = next((node.symbol for node in clause.nodes if type(node) is Reference), None)
        if named is not None and clause.word == "procedure":
            return named.datatype
        return named if isinstance(named, DataType) else UnsupportedType()
    category = Category(clause.word)
    order = ("len", "kind") if category is Category.CHARACTER else ("kind",)
    given: dict[str, Any] = {
        (node.keyword or name).lower(): node
        for name, node in zip(order, clause.operands, strict=False)
    }
    if length:
        given[order[0]] = length.operands[0]
    kind = given.get("kind", Precision.UNDEFINED)
    if isinstance(kind, Literal) and kind.category is Category.INTEGER:
        # complex*16 counts the bytes of both parts.
        halved = category is Category.COMPLEX and (clause.detail == "*" or length)
        kind = int(kind.value) // (2 if halved else 1)
    return ScalarType(category, kind, given.get("len"))


def array_type(element: DataType, dimension: Clause, deferred: bool) -> DataType:
    """The type of an array with the bounds in a `dimension` clause."""
    shape = []
    for node in dimension.operands:
        lower, upper = (node.start, node.stop) if isinstance(node, Range) else (None, node)
        open_bound = upper.text if isinstance(upper, Placeholder) else None
        may_hide_range = isinstance(node, CodeBlock) and ":" in "".join(node.pieces)
        if open_bound == ".." or may_hide_range:
            return UnresolvedType()
        if open_bound == "" and deferred:
            shape.append(ArrayBounds(Extent.DEFERRED, Extent.DEFERRED))
            continue
        extent = {"": Extent.ATTRIBUTE, "*": Extent.ASSUMED_SIZE, None: upper}[open_bound]
        start = integer(1) if lower is None or isinstance(lower, Placeholder) else lower
        shape.append(ArrayBounds(start, extent))
    return ArrayType(element, shape)


def clauses_for(datatype: DataType) -> list[Clause]:
    """New clauses that declare a type."""
    if isinstance(datatype, ArrayType):
        bounds = Clause([_dimension(*bounds) for bounds in datatype.shape], word="dimension")
        return [*clauses_for(datatype.elemental_type), bounds]
    if isinstance(datatype, Named):
        return [Clause([as_expression(datatype)], word="type")]
    if not isinstance(datatype, ScalarType):
        raise SymbolError(f"a variable cannot be declared with the type {datatype}")
    category, kind = datatype.intrinsic, datatype.precision
    if kind is Precision.DOUBLE and category in _DOUBLES.values():
        return [Clause(word="double precision" if category is Category.REAL else "double complex")]
    arguments = [as_expression(datatype.length).named("len")] if datatype.length else []
    if kind not in (Precision.UNDEFINED, Precision.SINGLE):
        arguments.append(as_expression(8 if kind is Precision.DOUBLE else kind).named("kind"))
    return [Clause(arguments, word=category.value)]


def as_expression(value: Any) -> DataNode:
    """A new expression for a Python constant, a symbol or another expression."""
    if isinstance(value, DataNode):
        return value.copy()
    if isinstance(value, bool):
        return Literal(str(value).lower(), ScalarType(Category.BOOLEAN))
    if isinstance(value, float | str):
        category = Category.REAL if isinstance(value, float) else Category.CHARACTER
        return Literal(str(value), ScalarType(category))
    return integer(value) if isinstance(value, int) else Reference(value)


def _dimension(lower: Any, upper: Any) -> DataNode:
    start = None if isinstance(lower, Extent) else as_expression(lower)
    if start is not None and is_one(start):
        start = None
    if upper in (Extent.DEFERRED, Extent.ATTRIBUTE):
        return Range.create(start)
    stop = Placeholder(text="*") if upper is Extent.ASSUMED_SIZE else as_expression(upper)
    return Range.create(start, stop) if start else stop
