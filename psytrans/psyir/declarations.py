"""The statements of a specification part. Everything known about a symbol is read from them."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from psytrans.psyir.constructs import Construct
from psytrans.psyir.expressions import DataNode
from psytrans.psyir.fields import attribute, child
from psytrans.psyir.node import Node
from psytrans.psyir.statements import CodeBlock, Schedule, Statement

if TYPE_CHECKING:
    from psytrans.psyir.symbols import Symbol

TYPE_WORDS = frozenset(
    {"integer", "real", "complex", "logical", "character", "type", "class"}
    | {"double precision", "double complex", "procedure", "enumerator"}
)
#: The words under which a scope's index holds each USE with no ONLY, and each renamed import.
WILDCARD, RENAME = "*", "=>"


class Specification(Schedule):
    """The declarations of a scope, in order."""

    #: The include files and macros among them whose declarations could not be read.
    unseen: tuple[str, ...] = ()


class Declares(Node):
    """A node that declares a symbol, or says more about it."""

    symbol: Symbol = attribute()

    @property
    def clauses(self) -> list[Clause]:
        return []


class Clause(DataNode):
    """A type or an attribute, with its arguments: `real(kind=wp)`, `dimension(n)`, `intent(in)`.

    On an Entity, the word "dimension" is its own bounds, "len" its `*length`, "=" or "=>" its
    initial value and "common" its block. `detail` holds what is not an expression: the intent,
    a block's name, the text of a BIND, or "*" for a kind written as in `real*8`.
    """

    word: str = attribute()
    detail: str = attribute("")


class Entity(Declares):
    """One name in a declaration. Its children are the clauses that apply to it alone."""

    @property
    def clauses(self) -> list[Clause]:
        """Its own clauses, then its statement's."""
        shared = self.parent.clauses if isinstance(self.parent, Declaration) else []
        return [*cast("tuple[Clause, ...]", self.nodes), *shared]


class Declaration(Statement):
    """A type declaration, or an attribute statement such as SAVE, PARAMETER or COMMON."""

    #: Whether this is the type that a FUNCTION statement starts with.
    in_header: bool = attribute(False, compare=False)

    @property
    def clauses(self) -> list[Clause]:
        return self.cached("clauses", lambda: [n for n in self.nodes if isinstance(n, Clause)])

    @property
    def is_in_parent_text(self) -> bool:  # type: ignore[override]
        return self.in_header

    @property
    def entities(self) -> list[Entity]:
        return [node for node in self.nodes if isinstance(node, Entity)]


class Import(Declares):
    """One name in a USE statement."""

    #: The lower-case name that the module knows it by.
    remote_name: str = attribute()

    def indexed_words(self) -> list[str]:
        words = super().indexed_words()
        return words + ([] if self.remote_name in words else [RENAME])


class Use(Statement):
    """USE. Without ONLY it also brings in every other public name of the module."""

    module: Symbol = attribute()
    only: bool = attribute(True)
    #: "intrinsic", "non_intrinsic" or "".
    nature: str = attribute("")

    @property
    def imports(self) -> tuple[Import, ...]:
        return cast("tuple[Import, ...]", self.nodes)

    def indexed_words(self) -> list[str]:
        return super().indexed_words() + ([] if self.only else [WILDCARD])


class ImplicitRule(Node):
    """The type that undeclared names take if they start with one of `letters`."""

    letters: str = attribute()
    type_clause: Clause = child(0)


class Implicit(Statement):
    """IMPLICIT. With no rules it is IMPLICIT NONE."""

    #: The words in `implicit none (type, external)`.
    detail: str = attribute("")

    @property
    def forbids_typing(self) -> bool:
        return not self.nodes and self.detail != "external"


class StatementFunction(Statement, Declares):
    """`f(x, y) = value`. The dummies stand for the arguments, in this statement alone."""

    value: DataNode = child(-1)

    @property
    def dummies(self) -> list[Symbol]:
        return [next(node.symbols()) for node in self.nodes[:-1]]


class ProcedureList(Statement):
    """`module procedure a, b`, in an interface block. Its children are references."""

    is_module_procedure: bool = attribute(True, compare=False)


class Interface(Construct, Declares):
    """An interface block, holding bodies and procedure lists. A generic one has a symbol."""

    is_abstract: bool = attribute(False)
    body: Schedule = child(0)


class Include(Statement):
    """An INCLUDE or #include line. Its children, if the file was read, are never printed."""

    holds_statements = True
    is_simple = False

    path: str = attribute()
    was_read: bool = attribute(False)

    def indexed_words(self) -> list[str]:
        return [*super().indexed_words(), "include"]


def declared_in(statements: Node) -> list[Node]:
    """The statements of a list, with those inside #if groups, includes and blocks, in order."""
    found: list[Node] = []
    for node in statements.nodes:
        if not isinstance(node, CodeBlock) or isinstance(statements, Schedule | Include):
            found.append(node)
        if isinstance(node, Construct | Schedule | Include) and not node.is_scope:
            found += declared_in(node)
    return found
