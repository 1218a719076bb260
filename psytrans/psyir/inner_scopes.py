"""The scopes inside a unit: derived types, BLOCK, ASSOCIATE and SELECT TYPE."""

from __future__ import annotations

from typing import cast

from psytrans.psyir.constructs import Construct
from psytrans.psyir.declarations import Clause, Declares
from psytrans.psyir.expressions import DataNode
from psytrans.psyir.fields import attribute, child
from psytrans.psyir.references import Reference
from psytrans.psyir.scopes import Scope
from psytrans.psyir.statements import Schedule, Statement
from psytrans.psyir.symbols import DataSymbol, DataTypeSymbol, Symbol
from psytrans.psyir.types import DataType


class TypeDefinition(Scope, Statement, Declares):
    """A derived type. Its table holds its components and bindings; its children are clauses."""

    #: The names of its type parameters, as written.
    parameters: str = attribute("")

    @property
    def clauses(self) -> list[Clause]:
        return cast("list[Clause]", list(self.nodes))

    @property
    def parent_type(self) -> Symbol | None:
        named = (node for each in self.clauses if each.word == "extends" for node in each.operands)
        return next((node.symbol for node in named if isinstance(node, Reference)), None)

    def find_component(self, name: str) -> Symbol | None:
        found, parent = self.symbol_table.entries.get(name.lower()), self.parent_type
        if found is None and isinstance(parent, DataTypeSymbol):
            return parent if parent.name.lower() == name.lower() else parent.find_component(name)
        return found


class BlockConstruct(Scope, Construct):
    """BLOCK."""

    body: Schedule = child(0)


class AssociateName(DataSymbol):
    """The name that ASSOCIATE or SELECT TYPE gives to a variable or a value."""

    @property
    def association(self) -> Association:
        associations = cast(Associate, self.scope).associations
        return next(node for node in associations if node.symbol is self)

    @property
    def declarations(self) -> list[Declares]:
        return [self.association]

    @property  # type: ignore[misc]
    def datatype(self) -> DataType:
        return self.association.datatype

    @property
    def is_array(self) -> bool:
        return bool(self.datatype.rank)

    @property
    def is_automatic(self) -> bool:
        return False


class Association(DataNode, Declares):
    """`name => selector`."""

    selector: DataNode = child(0)


class Associate(Scope, Construct):
    """ASSOCIATE, SELECT TYPE or SELECT RANK. A SELECT's body holds one opaque construct a guard."""

    declares_in_host = True

    form: str = attribute("associate")
    body: Schedule = child(-1)

    @property
    def associations(self) -> tuple[Association, ...]:
        return cast("tuple[Association, ...]", self.nodes[:-1])
