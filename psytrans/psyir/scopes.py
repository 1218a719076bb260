"""The nodes that have symbol tables: files, modules and routines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any, Protocol, Self, TypeVar

from psytrans.errors import GenerationError, SymbolError
from psytrans.psyir import services
from psytrans.psyir.constructs import Construct
from psytrans.psyir.declarations import Declares, Interface, Specification
from psytrans.psyir.edits import transaction
from psytrans.psyir.equivalence import key_but_for_names
from psytrans.psyir.fields import attribute
from psytrans.psyir.log import Log
from psytrans.psyir.node import N, Node
from psytrans.psyir.source import SourceFile, SourceText
from psytrans.psyir.statements import CodeBlock, Schedule, Statement
from psytrans.psyir.symbol_table import SymbolTable
from psytrans.psyir.symbols import RoutineSymbol, Symbol

T = TypeVar("T")


class Library(Protocol):
    """The files that can be reached through include paths."""

    def modules(self, name: str) -> list[Container]: ...
    def find_routines(self, name: str) -> list[Routine]: ...


class Scope(Node):
    """A node with a symbol table."""

    is_scope = True
    is_simple = False
    #: Whether symbols that are added belong to the enclosing scope, as in an ASSOCIATE.
    declares_in_host = False
    is_module = False
    #: What only a submodule, or only a function, has.
    parent_name: str | None = None
    return_symbol: Symbol | None = None
    #: The undeclared names that only its implied DOs and their like use, once that is known.
    counters: frozenset[Symbol] | None = None
    #: The file that a detached copy came from, through which it still finds modules.
    _home: FileContainer | None = None

    def __init__(
        self, children: Iterable[Node] = (), symbol_table: SymbolTable | None = None, **fields: Any
    ) -> None:
        table = symbol_table or SymbolTable()
        if table.node is not None:
            raise GenerationError("this symbol table already belongs to a scope")
        self._table, table.node = table, self
        self.beside(table.specification)
        super().__init__(children, **fields)

    @classmethod
    def can_be_in_expression(cls) -> bool:
        return False

    @property
    def symbol_table(self) -> SymbolTable:
        self.expand()
        return self._table

    @property
    def specification(self) -> Specification:
        return self.symbol_table.specification

    def parts(self, declarations: bool) -> tuple[Node, ...]:
        return (self.specification, *self.nodes) if declarations else self.nodes

    @property
    def host(self) -> Scope | None:
        """The scope whose names this one sees."""
        host = self._parent.nearest_scope() if self._parent else None
        return None if isinstance(host, FileContainer) else host

    @property
    def file(self) -> FileContainer | None:
        root = self.root
        if isinstance(root, FileContainer):
            return root
        return root._home if isinstance(root, Scope) else None

    def adopt_home(self, other: Scope) -> None:
        """Make a detached copy find modules as another scope does."""
        self._home = other.file
        self.changed()

    @property
    def is_interface_body(self) -> bool:
        return self.is_routine and self.ancestor(Interface, limit=self.host) is not None

    @property
    def routines(self) -> list[Routine]:
        """The routines that this scope contains directly."""
        return []

    @property
    def routines_by_symbol(self) -> dict[Symbol, list[Routine]]:
        def index() -> dict[Symbol, list[Routine]]:
            found = defaultdict(list)
            for routine in self.routines:
                found[routine.symbol].append(routine)
            return dict(found)

        return self.outlined("routines", index)

    @property
    def stray_declarations(self) -> list[CodeBlock]:
        """The DATA and ENTRY statements that stand among the executable ones."""
        statements = self.inner_statements() if isinstance(self, Routine | Construct) else ()
        blocks = [node for node in statements if isinstance(node, CodeBlock)]
        return [block for block in blocks if block.kind in ("data", "entry", "namelist")]

    def inner_statements(self) -> Iterator[Statement]:
        """Its statements at every depth, declarations apart. An edit costs only its own nest."""
        for top in self.parts(False):
            yield from top.cached("inner statements", partial(_statements_in, top))

    def reserves(self, name: str) -> bool:
        """Whether a name is taken by something that is not a symbol: a unit or a macro."""
        units = [n.name for n in self.ancestors(True) if isinstance(n, Routine | Container)]
        macros = self.file.conventions.macros if self.file else ()
        return name.lower() in map(str.lower, [*units, *macros])

    def clone_symbols(self, clones: dict[Any, Any]) -> None:
        for symbol in self.symbol_table.entries.values():
            clones.setdefault(symbol, _clone(symbol))

    def finish_copy(self, clones: dict[Any, Any]) -> None:
        clone, table = clones[self], SymbolTable()
        clone._table, table.node, table.specification = table, clone, clones[self.specification]
        clone._home = self.file
        table.arguments = tuple(symbol and clones[symbol] for symbol in self._table.arguments)
        for symbol in self._table.entries.values():
            copied = table.enter(clones[symbol])
            if symbol.unlisted_import:
                module, remote_name = symbol.unlisted_import
                copied.unlisted_import = clones[module], remote_name

    def key_but_for_names(self, outer: Callable[[Symbol], Hashable] | None = None) -> Hashable:
        """Equal for two scopes that differ only in their own names and those of their locals.

        Other names must be the same entities, however they are imported. `outer` may give
        something else to stand for such a name.
        """
        return key_but_for_names(self, outer)


def _statements_in(top: Node) -> list[Statement]:
    inner = (node for body in top.walk(Schedule, stop_type=Interface) for node in body.nodes)
    return [node for node in (top, *inner) if isinstance(node, Statement)]


def _clone(symbol: Symbol) -> Symbol:
    clone = object.__new__(type(symbol))
    clone.__dict__.update(vars(symbol), table=None)
    return clone


def _routines_among(nodes: Iterable[Node]) -> list[Routine]:
    return [routine for routine in _units_among(nodes) if isinstance(routine, Routine)]


def _units_among(nodes: Iterable[Node]) -> list[Scope]:
    """The scopes in a list of statements, with those in #if groups and include files."""
    found: list[Scope] = []
    for node in nodes:
        found += [node] if isinstance(node, Scope) else node.walk(Scope, stop_type=Scope)
    return found


class Routine(Scope, Schedule, Statement, Declares):
    """A subroutine, function or main program. Its children are its executable statements."""

    is_routine = True

    #: "subroutine", "function", "program", "block data" or "procedure" (a MODULE PROCEDURE).
    form: str = attribute("subroutine")
    #: Words such as "pure" and "recursive", in lower case.
    prefixes: tuple[str, ...] = attribute(())
    #: The text of its BIND suffix.
    binding: str = attribute("")
    return_symbol: Symbol | None = attribute()
    end_label: int | None = attribute()
    #: Its CONTAINS statement.
    contains: SourceText | None = None

    def __init__(self, symbol: Symbol, children: Iterable[Node] = (), **fields: Any) -> None:
        super().__init__(children, symbol=symbol, **fields)
        #: Its internal procedures. They are walked, but are not among its children.
        self.contained = self.beside(Schedule())

    @classmethod
    def create(
        cls,
        name: str,
        symbol_table: SymbolTable | None = None,
        children: Iterable[Node] = (),
        is_program: bool = False,
        return_symbol_name: str | None = None,
    ) -> Self:
        form = "program" if is_program else "function" if return_symbol_name else "subroutine"
        routine = cls(RoutineSymbol(name), symbol_table=symbol_table, form=form)
        if return_symbol_name:
            routine.return_symbol = routine.symbol_table.lookup(return_symbol_name)
        routine.children = children
        return routine

    @property
    def name(self) -> str:
        return self.symbol.name

    @name.setter
    def name(self, name: str) -> None:
        result = self.return_symbol
        with transaction():
            if result is not None and result.name.lower() == self.name.lower():
                self.symbol_table.rename_symbol(result, name)
            if self.symbol.table:
                self.symbol.table.rename_symbol(self.symbol, name)
                return
            if self.symbol_table.lookup(name, otherwise=result) not in (result, self.symbol):
                raise SymbolError(f"the routine already uses the name '{name}'")
            for node in self.parsed_where(self.name.lower()):
                if self.symbol in node.symbols():
                    node.mark_respelt()
            self.symbol.set("name", name)

    @property
    def signature(self) -> Hashable:
        """Its form, prefixes and number of arguments, which are known without parsing it."""
        return self.form, self.prefixes, len(self._table.arguments)

    @property
    def is_program(self) -> bool:
        return self.form == "program"

    @property
    def is_pure(self) -> bool:
        return "impure" not in self.prefixes and ("pure" in self.prefixes or self.is_elemental)

    @property
    def may_be_pure(self) -> bool:
        """Only its interface says whether a MODULE PROCEDURE is pure, and that may be unknown."""
        if self.form != "procedure":
            return self.is_pure
        named = (table.entries.get(self.name.lower()) for table in self.symbol_table.chain())
        routines = (routine for symbol in filter(None, named) for routine in symbol.routines)
        return all(routine.is_pure for routine in routines if routine.is_interface_body)

    def own_nodes(self, kind: type[N]) -> list[N]:
        """The nodes of its statements, without those of its internal procedures."""
        return [node for statement in self.nodes for node in statement.walk(kind)]

    @property
    def is_elemental(self) -> bool:
        return "elemental" in self.prefixes

    @property
    def routines(self) -> list[Routine]:
        self.expand()
        return _routines_among(self.contained.nodes)

    def parts(self, declarations: bool) -> tuple[Node, ...]:
        parts = super().parts(declarations)
        return (*parts, self.contained) if declarations else (*parts, *self.contained.nodes)

    def may_hold(self, wanted: tuple[type[Node], ...]) -> bool:
        only_units = all(issubclass(kind, Routine | Container) for kind in wanted)
        return not only_units or self.pending is None or self.pending.mentions("contains")

    def symbols(self) -> Any:
        return iter([*super().symbols(), *self._table.argument_list])

    def indexed_words(self) -> list[str]:
        return [*super().indexed_words(), *(s.name.lower() for s in self._table.argument_list)]

    def compared(self, is_root: bool) -> list[Any]:
        return [*super().compared(is_root), *self.symbol_table.arguments]

    def clone_symbols(self, clones: dict[Any, Any]) -> None:
        clones.setdefault(self.symbol, _clone(self.symbol))
        super().clone_symbols(clones)

    def finish_copy(self, clones: dict[Any, Any]) -> None:
        super().finish_copy(clones)
        clones[self].contained = clones[self.contained]

    def prepare_for(self, parent: Node) -> Callable[[], None]:
        rebind = super().prepare_for(parent)

        def register() -> None:
            rebind()
            scope = parent.nearest_scope()
            if scope is None or self.symbol.table is scope.symbol_table:
                return
            table = scope.symbol_table
            vacant = table.entries.get(self.name.lower())
            if isinstance(vacant, RoutineSymbol) and not vacant.routines and not vacant.is_import:
                self.substitute({self.symbol: vacant})
                return
            if self.symbol.table is not None:
                self.substitute({self.symbol: RoutineSymbol(self.name)})
            table.add(self.symbol)

        return register


class Container(Scope, Statement):
    """A module or submodule. Its children are its routines."""

    holds_statements = True
    is_module = True

    name: str = attribute()
    #: For a submodule, "ancestor" or "ancestor:parent".
    parent_name: str | None = attribute()
    #: Its CONTAINS statement.
    contains: SourceText | None = None

    def __init__(self, name: str, children: Iterable[Node] = (), **fields: Any) -> None:
        super().__init__(children, name=name, **fields)

    @classmethod
    def create(cls, name: str, symbol_table: SymbolTable, children: Iterable[Node]) -> Self:
        container = cls(name, symbol_table=symbol_table)
        container.children = children
        return container

    def accepts(self, node: Node) -> bool:
        return isinstance(node, Statement)

    @property
    def host(self) -> Scope | None:
        file = self.file
        return file.find_module(self.parent_name) if file and self.parent_name else None

    @property
    def routines(self) -> list[Routine]:
        return _routines_among(self.nodes)

    def find_routine_psyir(self, name: str, allow_private: bool = True) -> Routine | None:
        return next((r for r in self.routines if r.name.lower() == name.lower()), None)


class FileContainer(Container):
    """A source file. Its children are its program units."""

    is_module = False

    conventions = SourceFile("")
    library: Library | None = None
    #: The comments and blank lines after its last statement.
    tail = ""

    def __init__(self, name: str, children: Iterable[Node] = (), **fields: Any) -> None:
        super().__init__(name, children, **fields)
        self.log = Log()

    def finish_copy(self, clones: dict[Any, Any]) -> None:
        super().finish_copy(clones)
        clones[self].log = deepcopy(self.log)

    def find(self, address: str) -> Any:
        """The node that has an address, such as "step.loop2"."""
        return services.provider.find(self, address)

    def find_module(self, name: str) -> Container | None:
        """A module of this file or the include paths. A submodule is "ancestor:name"."""
        found = self.modules(name) or (self.library.modules(name) if self.library else [])
        return found[0] if len(found) == 1 else None

    def modules(self, name: str) -> list[Container]:
        """This file's modules of a name. There is more than one only in #if branches."""
        return self.outlined("modules", self._modules).get(name.lower(), [])

    @property
    def units(self) -> list[Scope]:
        """Its modules and routines, in order, with those in #if groups."""
        return _units_among(self.nodes)

    def _modules(self) -> dict[str, list[Container]]:
        index = defaultdict(list)
        for module in self.units:
            if isinstance(module, Container):
                ancestor = (module.parent_name or "").partition(":")[0]
                index[f"{ancestor}:{module.name}".lstrip(":").lower()].append(module)
        return index

    def find_routines(self, name: str) -> list[Routine]:
        """The external routine of a name, in this file or else through the include paths."""
        return self.externals(name) or (self.library.find_routines(name) if self.library else [])

    def externals(self, name: str) -> list[Routine]:
        symbol = self.symbol_table.entries.get(name.lower())
        return self.routines_by_symbol.get(symbol, []) if symbol else []
