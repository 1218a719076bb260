"""Literals, operations, ranges and array constructors."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from typing import Any, ClassVar, Self, cast

from psytrans.errors import GenerationError
from psytrans.psyir import services
from psytrans.psyir.edits import store
from psytrans.psyir.fields import Named, attribute, child
from psytrans.psyir.node import Node
from psytrans.psyir.types import INTEGER_TYPE, Category, DataType, Precision, ScalarType


class DataNode(Node):
    """An expression, or a part of one."""

    #: The name before `=`, where this is a keyword argument. It belongs to the place, so it
    #: stays behind when the node is detached, copied or replaced.
    keyword: str | None = attribute(compare=False)

    @property
    def datatype(self) -> DataType:
        return cast(DataType, services.provider.datatype(self))

    @property
    def operands(self) -> tuple[DataNode, ...]:
        return cast("tuple[DataNode, ...]", self.nodes)

    def named(self, keyword: str | None) -> Self:
        """Make this a keyword argument."""
        if keyword != self.keyword:
            self.keyword = keyword
        return self

    def accepts(self, node: Node) -> bool:
        return isinstance(node, DataNode)

    def leave(self) -> None:
        if self.keyword:
            store(self, self.__dict__, "keyword", None)
        super().leave()

    def replace_with(self, node: Node, keep_name_in_context: bool = True) -> None:
        keyword = self.keyword
        super().replace_with(node)
        if keep_name_in_context and isinstance(node, DataNode):
            node.named(keyword)

    def copy(self, symbols: dict[Any, Any] | None = None) -> Self:
        clone = super().copy(symbols)
        clone.__dict__["keyword"] = None
        return clone

    def compared(self, is_root: bool) -> list[Any]:
        keyword = self.keyword.lower() if self.keyword and not is_root else None
        return [*super().compared(is_root), keyword]


class Literal(DataNode):
    """A constant. `value` has no kind suffix or quotes; a logical is "true" or "false"."""

    value: str = attribute()
    category: Category = attribute()
    kind: Precision | int | Named = attribute(Precision.UNDEFINED)
    #: Whether it is a 1 that the user wrote, which then shows even as a step.
    is_written = False

    def __init__(self, value: str, datatype: ScalarType) -> None:
        kind: Precision | int | Node | Named | None = datatype.precision
        if isinstance(kind, Node):  # Only a name or a number can follow the underscore.
            kind = (None if kind.nodes else next(kind.symbols(), None)) or datatype.kind
        if kind is None:
            raise GenerationError(f"no literal can be of type {datatype}: its kind is not known")
        super().__init__(value=value, category=datatype.intrinsic, kind=kind)

    @property
    def datatype(self) -> ScalarType:
        return ScalarType(self.category, self.kind)


class Operator(Enum):
    """An intrinsic operator: its spelling, how tightly it binds, and its number of operands."""

    PARENTHESES = "()", 10, 1
    POW = "**", 9, 2
    MUL = "*", 8, 2
    DIV = "/", 8, 2
    PLUS = "+", 7, 1
    MINUS = "-", 7, 1
    ADD = "+", 7, 2
    SUB = "-", 7, 2
    CONCAT = "//", 6, 2
    EQ = "==", 5, 2
    NE = "/=", 5, 2
    LT = "<", 5, 2
    LE = "<=", 5, 2
    GT = ">", 5, 2
    GE = ">=", 5, 2
    NOT = ".not.", 4, 1
    AND = ".and.", 3, 2
    OR = ".or.", 2, 2
    EQV = ".eqv.", 1, 2
    NEQV = ".neqv.", 1, 2

    def __init__(self, spelling: str, precedence: int, arity: int) -> None:
        self.spelling, self.precedence, self.arity = spelling, precedence, arity
        self.compares = precedence == 5
        self.is_logical = precedence < 5


class Operation(DataNode):
    """An intrinsic operator, applied."""

    operator: Operator = attribute()
    #: Whether it stands in parentheses. They forbid regrouping, so they are always kept.
    #: Parentheses around anything else are the operator PARENTHESES.
    has_explicit_grouping: bool = attribute(False)

    @classmethod
    def create(cls, operator: Operator, *operands: DataNode, **fields: Any) -> Self:
        if len(operands) != operator.arity:
            raise TypeError(f"{operator.name} takes {operator.arity} operand(s)")
        return cls(operands, operator=operator, **fields)

    Operator: ClassVar = Operator


class UnaryOperation(Operation):
    """A sign, `.not.`, or the parentheses that make a variable a value."""

    operand: DataNode = child(0)


class BinaryOperation(Operation):
    """An operator between two operands."""

    left: DataNode = child(0)
    right: DataNode = child(1)


class Placeholder(DataNode):
    """A bound that is left out (""), or the `*` or `..` of a declaration."""

    text: str = attribute("")


class Range(DataNode):
    """`start:stop:step`. A bound that is left out is a Placeholder."""

    start: DataNode = child(0)
    stop: DataNode = child(1)
    step: DataNode = child(2)

    @classmethod
    def create(
        cls,
        start: DataNode | None = None,
        stop: DataNode | None = None,
        step: DataNode | None = None,
    ) -> Self:
        return cls([start or Placeholder(), stop or Placeholder(), step or integer(1)])


class ArrayConstructor(DataNode):
    """`[a, b, c]`."""

    #: Whether it was written as `(/ a, b, c /)`.
    has_slashes = False

    @classmethod
    def create(cls, values: Iterable[DataNode]) -> Self:
        return cls(list(values))


class ImpliedDo(DataNode):
    """`(values, variable = start, stop, step)`. The variable is private to it."""

    variable: Any = attribute()
    bounds: Range = child(0)

    @property
    def values(self) -> tuple[DataNode, ...]:
        return self.operands[1:]


class ComplexLiteral(DataNode):
    """`(re, im)`."""

    real: DataNode = child(0)
    imaginary: DataNode = child(1)


def integer(value: int) -> DataNode:
    """An integer constant of default kind, or of kind 8 if it needs that."""
    datatype = INTEGER_TYPE if abs(value) < 2**31 else ScalarType(Category.INTEGER, 8)
    literal = Literal(str(abs(value)), datatype)
    return UnaryOperation.create(Operator.MINUS, literal) if value < 0 else literal


def is_one(node: Node) -> bool:
    """Whether a step is the plain 1 that need not be written."""
    return isinstance(node, Literal) and node.value == "1" and node.datatype == INTEGER_TYPE


def parenthesise(node: DataNode) -> DataNode:
    """An orphan expression, in parentheses."""
    if isinstance(node, Operation) and not node.has_explicit_grouping:
        node.has_explicit_grouping = True
        return node
    return UnaryOperation.create(Operator.PARENTHESES, node)
