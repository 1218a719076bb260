"""Symbols. One is only an identity with a name: all else is read from its declarations."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, cast

from psytrans.errors import SymbolError
from psytrans.psyir import interfaces
from psytrans.psyir.declarations import (
    TYPE_WORDS,
    Clause,
    Declaration,
    Declares,
    Entity,
    Import,
    Interface,
    Use,
)
from psytrans.psyir.edits import store
from psytrans.psyir.expressions import DataNode
from psytrans.psyir.fields import Named
from psytrans.psyir.interfaces import Intent, SymbolInterface, Visibility
from psytrans.psyir.intrinsics import UNDESCRIBED
from psytrans.psyir.type_clauses import as_expression, clauses_for, type_declared_by
from psytrans.psyir.types import ArrayType, DataType, Extent, NoType, UnresolvedType
from psytrans.psyir.views import Viewable

if TYPE_CHECKING:
    from psytrans.psyir.inner_scopes import TypeDefinition
    from psytrans.psyir.scopes import Routine
    from psytrans.psyir.symbol_table import SymbolTable


class _Attributes(NamedTuple):
    """What the declarations in a symbol's own scope say."""

    clauses: tuple[Clause, ...]
    words: frozenset[str]
    is_understood: bool


class Symbol(Named, Viewable):
    """A name. One that is imported answers questions from its definition, if that is found."""

    shown: ClassVar[tuple[str, ...]] = ("name", "datatype", "interface")

    table: SymbolTable | None = None
    #: The module and remote name of an import that no USE statement lists.
    unlisted_import: tuple[ContainerSymbol, str] | None = None
    #: Whether no declaration was found, and implicit typing cannot be relied on.
    is_unresolved = False
    #: Whether it is an intrinsic's name that was given a type, as FORTRAN 77 programs do.
    names_intrinsic = False
    #: The declaration of a symbol that is not in a table yet.
    draft: Declaration | None = None
    requested_visibility: Visibility | None = None
    #: The type that a script vouches for, where the declaration was not found.
    assumed_type: DataType | None = None
    #: Its lower-case name in the user's text, which the user's directives go on using.
    written_as: str | None = None
    #: A name by which a script finds it again, whatever it ends up being called.
    tag: str | None = None

    def __init__(
        self,
        name: str,
        visibility: Visibility | None = None,
        interface: SymbolInterface | None = None,
    ) -> None:
        self.__dict__["name"] = name
        self.requested_visibility = visibility
        if interface:
            self.interface = interface

    def __setattr__(self, field: str, value: Any) -> None:
        if field == "name":
            raise SymbolError("a symbol is renamed by its table: use rename_symbol")
        super().__setattr__(field, value)

    def set(self, field: str, value: Any) -> None:
        """Change one of the symbol's own fields, undoably."""
        store(self, self.__dict__, field, value)

    def changed(self, key: str) -> None:
        if self.table:
            self.table.specification.changed()

    def specialise(self, subclass: type[Symbol], **properties: Any) -> None:
        """Say what sort of thing the name stands for."""
        self.__class__ = subclass
        for field, value in properties.items():
            setattr(self, field, value)

    # Where it comes from

    @property
    def declarations(self) -> list[Declares]:
        """The nodes of its own scope that declare it or give it attributes."""
        if self.table:
            return self.table.declarations_of(self)
        return list(self.draft.entities) if self.draft else []

    @property
    def imports(self) -> list[tuple[ContainerSymbol, str]]:
        """Each module that it is imported from, with its name there."""
        listed = [
            (cast(ContainerSymbol, cast(Use, node.parent).module), node.remote_name)
            for node in self.declarations
            if isinstance(node, Import)
        ]
        return listed or ([self.unlisted_import] if self.unlisted_import else [])

    @property
    def is_import(self) -> bool:
        return bool(self.imports)

    @property
    def definition(self) -> Symbol:
        """The symbol in the scope that declares the entity; itself if that is not found."""
        return self.table.definition_of(self) if self.table else self

    @property
    def identity(self) -> Hashable:
        definition = self.definition
        imports = definition.imports
        if imports and not definition.is_unresolved:
            return imports[0][0].name.lower(), imports[0][1]
        # Other files go on seeing a module of the tree that this one may be a copy of.
        scope = definition.scope
        if scope and scope.is_module and not scope.parent_name:
            return scope.name.lower(), definition.name.lower()
        return definition

    @property
    def scope(self) -> Any:
        """The routine, module or construct whose table holds it."""
        return self.table.node if self.table else None

    @property
    def is_known(self) -> bool:
        """Whether the entity's declaration has been found and understood."""
        definition = self.definition
        if definition.is_unresolved or definition.is_import:
            return False
        return definition._attributes.is_understood

    # Attributes

    @property
    def _attributes(self) -> _Attributes:
        if self.table is None:
            return self._find_attributes()
        return self.table.specification.cached(("attributes", self), self._find_attributes)

    def _find_attributes(self) -> _Attributes:
        entities = [node for node in self.declarations if isinstance(node, Entity)]
        clauses = tuple(clause for entity in entities for clause in entity.clauses)
        is_understood = all(isinstance(entity.parent, Declaration) for entity in entities)
        return _Attributes(clauses, frozenset(clause.word for clause in clauses), is_understood)

    @property
    def clauses(self) -> list[Clause]:
        """Every clause that applies to the entity, here or where it is defined."""
        own, definition = self._attributes.clauses, self.definition
        return list(own if definition is self else own + definition._attributes.clauses)

    def clause(self, *words: str) -> Clause | None:
        """Its first clause with one of the words, such as "dimension" or "pointer"."""
        return next((clause for clause in self.clauses if clause.word in words), None)

    def has(self, *words: str) -> bool:
        if not self._attributes.words.isdisjoint(words):
            return True
        definition = self.definition
        return definition is not self and not definition._attributes.words.isdisjoint(words)

    def is_named_in(self, *statements: str) -> bool:
        """Whether a DATA, EQUIVALENCE, NAMELIST or other opaque declaration mentions it."""
        definition = self.definition
        table = definition.table
        return table is not None and not table.mentions_of(definition).isdisjoint(statements)

    @property
    def is_array(self) -> bool:
        return self.has("dimension")

    @property
    def is_scalar(self) -> bool:
        return self.datatype.rank == 0

    @property
    def is_constant(self) -> bool:
        return self.has("parameter", "enumerator")

    @is_constant.setter
    def is_constant(self, is_constant: bool) -> None:
        self.redeclare(add=[Clause(word="parameter")] * is_constant, drop=["parameter"])

    @property
    def initial_value(self) -> DataNode | None:
        clause = self.clause("=", "=>")
        return clause.operands[0] if clause else None

    @initial_value.setter
    def initial_value(self, value: Any) -> None:
        added = [] if value is None else [Clause([as_expression(value)], word="=")]
        self.redeclare(add=added, drop=["=", "=>"])

    @property
    def is_argument(self) -> bool:
        """Whether it is a dummy argument of its routine, or of an ENTRY in it."""
        return self.table is not None and (
            self in self.table.arguments or self.is_named_in("entry")
        )

    @property
    def is_result(self) -> bool:
        """Whether it is the result variable of its function."""
        return self.scope is not None and self is self.scope.return_symbol

    @property
    def intent(self) -> Intent:
        clause = self.clause("intent")
        return Intent(clause.detail if clause else "")

    @property
    def is_modulevar(self) -> bool:
        """Whether the entity belongs to a module, this one or another."""
        scope = self.definition.scope
        return scope is not None and scope.is_module

    @property
    def is_static(self) -> bool:
        """Whether it is a local variable that keeps its value from one call to the next."""
        if self.is_argument or self.is_import or self.is_modulevar or self.is_constant:
            return False
        if self.has("save", "=", "=>") or self.is_named_in("data"):
            return True
        saves_all = self.table is not None and self.table.has_default("save")
        return saves_all and isinstance(self, DataSymbol) and not self.is_result

    @property
    def is_automatic(self) -> bool:
        """Whether it is a local variable that lasts for one call."""
        return isinstance(self.interface, interfaces.AutomaticInterface) and not self.is_constant

    @property
    def visibility(self) -> Visibility:
        for node in self.declarations:
            for clause in node.clauses:
                if clause.word in ("public", "private"):
                    return Visibility(clause.word)
        hidden = self.table is not None and self.table.has_default("private")
        return self.requested_visibility or Visibility("private" if hidden else "public")

    @visibility.setter
    def visibility(self, visibility: Visibility) -> None:
        if self.table:
            self.table.set_visibility(self, visibility)
        else:
            self.requested_visibility = visibility

    @property
    def interface(self) -> SymbolInterface:
        if imports := self.imports:
            module, name = imports[0]
            return interfaces.ImportInterface(module, None if name == self.name.lower() else name)
        if self.is_unresolved:
            return interfaces.UnresolvedInterface()
        if self.is_argument or self.has("intent"):
            return interfaces.ArgumentInterface(self.intent, self)
        if self.has("common"):
            return interfaces.CommonBlockInterface()
        if self.is_modulevar:
            return interfaces.DefaultModuleInterface()
        return interfaces.StaticInterface() if self.is_static else interfaces.AutomaticInterface()

    @interface.setter
    def interface(self, interface: SymbolInterface) -> None:
        if isinstance(interface, interfaces.ImportInterface):
            if self.table:
                raise SymbolError(f"'{self.name}' is declared: remove it, then import the name")
            remote = (interface.orig_name or self.name).lower()
            self.unlisted_import = interface.container_symbol, remote
        elif isinstance(interface, interfaces.UnresolvedInterface):
            self.set("is_unresolved", True)
        elif isinstance(interface, interfaces.ArgumentInterface) and interface.access.value:
            self.redeclare(add=[Clause(word="intent", detail=interface.access.value)])
        elif isinstance(interface, interfaces.StaticInterface):
            self.redeclare(add=[Clause(word="save")], drop=["intent"])
        elif self.has("intent", "save"):
            self.redeclare(drop=["intent", "save"])

    def redeclare(self, add: Iterable[Clause] = (), drop: Iterable[str] = ()) -> None:
        """Replace its declaration by one with new clauses, and without those named in `drop`."""
        if self.is_import or not self.is_known:
            raise SymbolError(f"'{self.name}' is not declared here, so it cannot be redeclared")
        added = list(add)
        dropped = {*drop, *(clause.word for clause in added), "common"}
        kept: dict[str, Clause] = {}
        for clause in self.clauses:
            if clause.word not in dropped:
                kept.setdefault(clause.word, clause.copy())
        clauses = [*kept.values(), *added]
        if self.table and not any(clause.word in TYPE_WORDS for clause in clauses):
            clauses += clauses_for(self.datatype.element)
        clauses.sort(key=lambda clause: clause.word not in TYPE_WORDS)
        own = [clause for clause in clauses if clause.word in ("len", "=", "=>")]
        shared = [clause for clause in clauses if clause.word not in ("len", "=", "=>")]
        declaration = Declaration([*shared, Entity(own, symbol=self)])
        if self.table:
            self.table.replace_declaration(self, declaration)
        else:
            self.draft = declaration

    # Types

    @property
    def datatype(self) -> DataType:
        definition = self.definition
        if definition.table is None:
            return definition.declared_type()
        return definition.table.specification.cached(("type", definition), definition.declared_type)

    @datatype.setter
    def datatype(self, datatype: DataType) -> None:
        if isinstance(datatype, NoType):
            return
        if not self.is_known:
            self.set("assumed_type", datatype)
            return
        clauses = clauses_for(datatype)
        deferred = isinstance(datatype, ArrayType) and datatype.shape[0].upper is Extent.DEFERRED
        if deferred and not self.has("pointer"):
            clauses.append(Clause(word="allocatable"))
        self.redeclare(clauses, drop=[*TYPE_WORDS, "len", "dimension", "allocatable"])

    def declared_type(self) -> DataType:
        if not self.is_known:
            return self.assumed_type or UnresolvedType()
        entities = [node for node in self.declarations if isinstance(node, Entity)]
        table = self.table
        return type_declared_by(
            entities, lambda: table.implicit_clause(self.name) if table else None
        )

    @property
    def shape(self) -> list[Any]:
        datatype = self.datatype
        return list(datatype.shape) if isinstance(datatype, ArrayType) else []

    def component(self, name: str) -> Symbol | None:
        """The component or binding of this variable's derived type, if both are known."""
        element = self.datatype.element
        return element.find_component(name) if isinstance(element, DataTypeSymbol) else None

    # Procedures

    @property
    def routines(self) -> list[Routine]:
        """The routines or interface bodies of this name; more than one in #if branches."""
        nodes = self.definition.declarations
        return [cast("Routine", node) for node in nodes if node.is_routine]

    @property
    def is_generic(self) -> bool:
        return any(isinstance(node, Interface) for node in self.definition.declarations)

    @property
    def is_pure(self) -> bool | None:
        """Whether it is declared PURE or ELEMENTAL; None if its interface is not known."""
        routines = [] if self.is_generic else self.routines
        return all(routine.is_pure for routine in routines) if routines else None

    @property
    def is_elemental(self) -> bool | None:
        routines = [] if self.is_generic else self.routines
        return all(routine.is_elemental for routine in routines) if routines else None

    Visibility: ClassVar = Visibility


class DataSymbol(Symbol):
    """A variable or a named constant. Adding one to a table declares it."""

    def __init__(
        self,
        name: str,
        datatype: DataType | None = None,
        is_constant: bool = False,
        initial_value: Any = None,
        **options: Any,
    ) -> None:
        super().__init__(name, **options)
        if datatype is None or datatype.rank is None or self.is_import or self.is_unresolved:
            return
        self.datatype = datatype
        if is_constant:
            self.is_constant = True
        if initial_value is not None:
            self.initial_value = initial_value


class RoutineSymbol(Symbol):
    """A subroutine, a function or a generic name."""

    def __init__(self, name: str, datatype: DataType | None = None, **options: Any) -> None:
        super().__init__(name, **options)
        if datatype is not None and not isinstance(datatype, NoType | UnresolvedType):
            self.datatype = datatype

    def declared_type(self) -> DataType:
        is_intrinsic = not self.declarations and self.name.lower() in UNDESCRIBED
        if self.is_generic or is_intrinsic:
            return UnresolvedType()
        results = [r.return_symbol.datatype if r.return_symbol else NoType() for r in self.routines]
        first, *others = results or [super().declared_type()]
        return first if all(other == first for other in others) else UnresolvedType()


class DataTypeSymbol(Symbol, DataType):
    """A derived type. It is also the type of the variables that it declares."""

    shown = ("name", "interface")

    @property
    def type_definition(self) -> TypeDefinition | None:
        """Its TYPE block; None if that is not found, or differs between #if branches."""
        definition = self.definition
        nodes = () if definition.is_unresolved else definition.declarations
        blocks = (node for node in nodes if node.is_scope and not node.is_routine)
        return cast("TypeDefinition | None", next(blocks, None))

    def find_component(self, name: str) -> Symbol | None:
        block = self.type_definition
        return block.find_component(name) if block else None

    def declared_type(self) -> DataType:
        return self


class ContainerSymbol(Symbol):
    """A module that a scope uses. Adding one with `wildcard_import` writes a USE with no ONLY."""

    shown = ("name",)

    def __init__(self, name: str, wildcard_import: bool = False, **options: Any) -> None:
        super().__init__(name, **options)
        self._wildcard = wildcard_import

    @property
    def wildcard_import(self) -> bool:
        if self.table is None:
            return self._wildcard
        return any(use.module is self and not use.only for use in self.table.uses)

    @property
    def identity(self) -> Hashable:
        return self.name.lower()

    def declared_type(self) -> DataType:
        return NoType()
