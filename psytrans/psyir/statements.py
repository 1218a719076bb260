"""Simple statements, and the list that holds statements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

from psytrans.psyir import services
from psytrans.psyir.expressions import DataNode
from psytrans.psyir.fields import Named, attribute, child
from psytrans.psyir.intrinsics import Intrinsic
from psytrans.psyir.node import Node
from psytrans.psyir.references import Reference

if TYPE_CHECKING:
    from psytrans.psyir.scopes import Routine
    from psytrans.psyir.symbol_table import SymbolTable
    from psytrans.psyir.symbols import Symbol

Argument = DataNode | tuple[str | None, DataNode]


def _kernels(node: Node) -> list[Any]:
    """The calls of a DSL's kernels, at or beneath a node."""
    return [call for call in node.walk(Call) if getattr(call.role, "is_kernel", False)]


class Statement(Node):
    """Something that can stand in a list of statements."""

    kernels = coded_kernels = _kernels

    label: int | None = attribute()
    #: Comments that a script adds. The user's own stay in the statement's text.
    preceding_comment: str = attribute("", compare=False)
    inline_comment: str = attribute("", compare=False)
    #: The user's statements that a generated one computes, for its lines and its description.
    derived_from: tuple[Statement, ...] = attribute((), compare=False)

    @classmethod
    def can_be_in_expression(cls) -> bool:
        return cls is Statement or issubclass(cls, DataNode)

    @property
    def is_statement(self) -> bool:
        """False for a function reference or an opaque expression."""
        in_expression = self.parent is not None and not self.parent.holds_statements
        return not (isinstance(self, DataNode) and in_expression)

    def append_preceding_comment(self, comment: str) -> None:
        self.preceding_comment = "\n".join(filter(None, [self.preceding_comment, comment]))

    @property
    def directives(self) -> list[str]:
        """The directive lines that the user attached to this statement or to its END."""
        return [line for text in (self.source, self.closing) if text for line in text.directives]


class Schedule(Node):
    """Statements that run in order."""

    holds_statements = True
    is_simple = False

    kernels = coded_kernels = _kernels

    @classmethod
    def can_be_in_expression(cls) -> bool:
        return False

    def accepts(self, node: Node) -> bool:
        return isinstance(node, Statement)

    def __getitem__(self, index: Any) -> Any:
        return self.children[index]

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    @property
    def symbol_table(self) -> SymbolTable:
        """The table of the enclosing scope."""
        return cast("SymbolTable", self.scope.symbol_table)


class Assignment(Statement):
    """`lhs = rhs`, or `lhs => rhs`."""

    lhs: DataNode = child(0)
    rhs: DataNode = child(1)
    is_pointer: bool = attribute(False)

    @classmethod
    def create(cls, lhs: DataNode, rhs: DataNode, is_pointer: bool = False) -> Self:
        return cls([lhs, rhs], is_pointer=is_pointer)

    def accepts(self, node: Node) -> bool:
        return isinstance(node, DataNode)

    @property
    def is_array_assignment(self) -> bool:
        return not self.is_pointer and bool(self.lhs.datatype.rank)


class Call(Statement, DataNode):
    """A CALL statement, a function reference or a structure constructor."""

    routine: Reference = child(0)
    #: The subclass that a DSL has it play. Its own type stays Call, by which analyses know it.
    role: type | None = None

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            lent = getattr(self.role, name, None) if self.role else None
            if hasattr(lent, "__get__"):
                return lent.__get__(self)
            return object.__getattribute__(self, name)

    @classmethod
    def create(cls, routine: Symbol | Reference, arguments: Iterable[Argument] = ()) -> Self:
        """An argument is an expression or (keyword, expression)."""
        name = routine if isinstance(routine, Reference) else Reference(routine)
        return cls([name, *map(_named, arguments)])

    @property
    def arguments(self) -> tuple[DataNode, ...]:
        return self.operands[1:]

    @property
    def argument_names(self) -> list[str | None]:
        return [argument.keyword for argument in self.arguments]

    @property
    def is_pure(self) -> bool | None:
        return self.routine.symbol.is_pure

    @property
    def is_elemental(self) -> bool | None:
        return self.routine.symbol.is_elemental

    def append_named_arg(self, name: str | None, argument: DataNode) -> None:
        self.addchild(argument.named(name))

    def get_callees(self) -> list[Routine]:
        """The routines that the name may stand for: one, or a generic's specifics."""
        return services.provider.callees(self)


class IntrinsicName(Named):
    """The name of an intrinsic, where a call needs a symbol. It is in no table."""

    table = None
    scope = None
    is_import = is_unresolved = False

    def __init__(self, name: str, intrinsic: Intrinsic) -> None:
        self.name, self.intrinsic = name, intrinsic
        self.is_pure, self.is_elemental = intrinsic.is_pure, intrinsic.is_elemental


#: By lower-case name, the specific names of FORTRAN 77 included.
INTRINSIC_NAMES: dict[str, Any] = {
    name.lower(): IntrinsicName(name, intrinsic)
    for name, intrinsic in Intrinsic.__members__.items()
}


class IntrinsicCall(Call):
    """A use of an intrinsic procedure, or an ALLOCATE, DEALLOCATE or NULLIFY statement."""

    @classmethod
    def create(cls, intrinsic: Intrinsic, arguments: Iterable[Argument] = ()) -> Self:  # type: ignore[override]
        return super().create(INTRINSIC_NAMES[intrinsic.name.lower()], arguments)

    @property
    def intrinsic(self) -> Intrinsic:
        found = cast(IntrinsicName, self.routine.symbol).intrinsic
        # With two arguments, ATAN is another name for ATAN2.
        return Intrinsic.ATAN2 if found is Intrinsic.ATAN and len(self.arguments) == 2 else found

    @property
    def by_name(self) -> dict[str, DataNode]:
        """The arguments that are present, under their lower-case standard names, in order."""
        return self.intrinsic.bind(self.arguments)

    Intrinsic: ClassVar = Intrinsic


class Return(Statement):
    """RETURN."""


class CodeBlock(Statement, DataNode):
    """A statement or expression that is kept as text. Its children are the names it mentions."""

    #: The statement's keyword, such as "print" or "go to"; "" for an expression or if unknown.
    kind: str = attribute("")
    #: The text around the children: one piece more than there are children.
    pieces: tuple[str, ...] = attribute(("",), shown_as="text")
    #: Whether an opaque expression has no operator outside brackets.
    is_primary: bool = attribute(False, compare=False)

    @property
    def references(self) -> tuple[Reference, ...]:
        return cast("tuple[Reference, ...]", self.nodes)

    def get_symbol_names(self) -> list[str]:
        return [reference.symbol.name for reference in self.references]

    def fields(self) -> dict[str, Any]:
        self.expand()
        return super().fields()

    @property
    def text(self) -> str:
        """Its code, without comments or a label."""
        names = [*(node.debug_string().strip() for node in self.nodes), ""]
        return "".join(piece + name for piece, name in zip(self.pieces, names, strict=False))


def _named(argument: Argument) -> DataNode:
    return argument[1].named(argument[0]) if isinstance(argument, tuple) else argument
