"""The reading half of a symbol table: what a name means in a scope, and why."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar, cast

from psytrans.errors import SourceError
from psytrans.psyir.conditional import guards_of, is_always_there
from psytrans.psyir.declarations import (
    Clause,
    Declaration,
    Declares,
    Implicit,
    ImplicitRule,
    Include,
    Interface,
    Specification,
    Use,
    declared_in,
)
from psytrans.psyir.interfaces import Visibility
from psytrans.psyir.name_index import PINNED
from psytrans.psyir.node import Node
from psytrans.psyir.statements import CodeBlock
from psytrans.psyir.symbols import ContainerSymbol, DataSymbol, Symbol
from psytrans.psyir.unknown_sources import VaryingModule, advice, is_standard_source, may_declare

T = TypeVar("T")
_DEFAULT_INTEGER, _DEFAULT_REAL = Clause(word="integer"), Clause(word="real")


class NameResolver:
    """The names of one scope, and an index of the statements that declare them."""

    def __init__(self) -> None:
        #: The scope that owns the table.
        self.node: Any = None
        self.specification = Specification()
        #: By lower-case name. The reader also enters implicit and wildcard names as it meets them.
        self.entries: dict[str, Symbol] = {}
        #: The dummy arguments; None stands for an alternate return.
        self.arguments: tuple[Symbol | None, ...] = ()
        self._resolving: set[tuple[Any, ...]] = set()

    @property
    def file(self) -> Any:
        """The file through which it finds modules, if it has one."""
        return self.node.file if self.node else None

    @property
    def own_name(self) -> Symbol | None:
        """In a routine, the symbol by which that calls itself."""
        return self.node.symbol if self.node and self.node.is_routine else None

    def enter(self, symbol: Symbol) -> Symbol:
        """Record a name that the source already has. This is not an edit."""
        self.entries[symbol.name.lower()] = symbol
        symbol.table = cast(Any, self)
        symbol.written_as = symbol.written_as or symbol.name.lower()
        return symbol

    def new_names(self) -> dict[str, str]:
        """For each name in the user's text here whose symbol has been renamed, its new name."""

        def own() -> dict[str, str | None]:
            written = [(s.written_as, s.name) for s in table.entries.values()]
            kept = {old: None for old, name in written if old == name.lower()}
            return kept | {old: name for old, name in written if old and old != name.lower()}

        found: dict[str, str | None] = {}
        for table in self.chain():
            found = table.specification.cached(("new names", len(table.entries)), own) | found
        return {old: name for old, name in found.items() if name}

    # The index

    @property
    def statements(self) -> list[Node]:
        """The declarations in order, with those in #if groups, includes and interface blocks."""
        if self.node is not None:
            self.node.expand()
        return self.specification.cached("statements", lambda: declared_in(self.specification))

    @property
    def uses(self) -> list[Use]:
        return self.specification.cached(
            "uses", lambda: [node for node in self.statements if isinstance(node, Use)]
        )

    def declarations_of(self, symbol: Symbol) -> list[Declares]:
        declared = self.specification.cached("declarations", self._index).get(symbol, [])
        routines = self.node.routines_by_symbol.get(symbol) if self.node else None
        return [*declared, *routines] if routines else declared

    def _index(self) -> dict[Symbol, list[Declares]]:
        index = defaultdict(list)
        for statement in self.statements:
            listed = isinstance(statement, Declaration | Use | CodeBlock) and not statement.pending
            for node in statement.nodes if listed else [statement]:
                if isinstance(node, Declares):
                    index[node.symbol].append(node)
        return dict(index)

    def mentions_of(self, symbol: Symbol) -> set[str]:
        """The kinds of opaque declaration, such as "data", that name the symbol."""
        return self.specification.cached("mentions", self._mentions).get(symbol, set())

    def _mentions(self) -> dict[Symbol, set[str]]:
        index = defaultdict(set)
        for statement in [*self.statements, *(self.node.stray_declarations if self.node else ())]:
            if isinstance(statement, CodeBlock):
                for reference in statement.references:
                    index[reference.symbol].add(statement.kind)
        return dict(index)

    def has_default(self, word: str, always: bool = False) -> bool:
        """Whether a bare SAVE or PRIVATE covers every name under some setting, or under all."""
        statements = self._defaults(word)
        return bool(statements) and (not always or is_always_there(statements))

    def _defaults(self, word: str) -> list[Node]:
        def find() -> list[Node]:
            bare = (n for n in self.statements if isinstance(n, Declaration) and len(n.nodes) == 1)
            return _saying(word, bare)

        return self.specification.cached(("default", word), find)

    def _is_public(self, symbol: Symbol) -> bool | None:
        """None if that depends on the setting."""
        public, private = (_saying(word, symbol.declarations) for word in ("public", "private"))
        hiding = [*private, *self._defaults("private")]
        if not hiding or not any(map(guards_of, [*public, *hiding])):
            return symbol.visibility is Visibility.PUBLIC
        if public:
            return True if not private and _is_implied(public, symbol.declarations) else None
        return False if _is_implied(hiding, symbol.declarations) else None

    # Host and use association

    def chain(self) -> Iterator[Self]:
        """This table, then those of its hosts."""
        yield self
        host = self.node.host if self.node else None
        while host is not None:
            yield host.symbol_table
            host = host.host

    def resolve(self, name: str) -> Symbol | None:
        """The symbol that a name stands for here, among those entered so far."""
        key = name.lower()
        for table in self.chain():
            if symbol := table.entries.get(key) or table._import_unlisted(key):
                return symbol
            own = table.own_name
            if own is not None and own.name.lower() == key:
                return own
        return None

    def find_module(self, module: Symbol) -> Any:
        """The module that a USE of this scope names, or None if it is not found."""
        file = self.file
        return file.find_module(module.name) if file else None

    def wildcard_sources(self, key: str) -> Iterator[tuple[Use, Symbol]]:
        """Each USE without ONLY that brings in the name, with the module's symbol for it."""
        for use in self.uses:
            module = None if use.only else self.find_module(use.module)
            if module is None or self._is_renamed(use.module, key):
                continue
            if exported := module.symbol_table.exported(key):
                yield use, exported

    def _is_renamed(self, module: Symbol, key: str) -> bool:
        def renamed() -> set[tuple[Symbol, str]]:
            items = [(use.module, item) for use in self.uses for item in use.imports]
            return {(m, i.remote_name) for m, i in items if i.symbol.name.lower() != i.remote_name}

        return (module, key) in self.specification.cached("renamed", renamed)

    def _import_unlisted(self, key: str) -> Symbol | None:
        if not self.uses:
            return None
        found = self._once(("wildcard", key), lambda: next(self.wildcard_sources(key), None))
        if found is None:
            return None
        use, exported = found
        symbol: Symbol = object.__new__(type(exported))
        symbol.__dict__.update(name=exported.name, unlisted_import=(use.module, key))
        self.enter(symbol)
        if not self._is_always_there(symbol) and self.could_mean_otherwise(symbol):
            symbol.is_unresolved = True
        return symbol

    def _is_always_there(self, symbol: Symbol) -> bool:
        """Whether one of this table's symbols exists under every setting."""
        if not symbol.unlisted_import:
            return not symbol.declarations or is_always_there(symbol.declarations)
        sources = self.wildcard_sources(symbol.unlisted_import[1])
        sure = (use for use, other in sources if self._is_always_exported(other))
        # Many paths of USE statements may lead to one module.
        return self._once(("always", symbol), lambda: is_always_there(sure))

    @staticmethod
    def _is_always_exported(symbol: Symbol) -> bool:
        table = symbol.table
        return bool(table and table._is_always_there(symbol) and table._is_public(symbol))

    def could_mean_otherwise(self, symbol: Symbol) -> bool:
        """Whether a name would still have a meaning where this table's symbol is not compiled."""
        key, (_, *hosts) = symbol.name.lower(), self.chain()
        if any(table.may_hide(key) for table in self.chain()) or (hosts and hosts[0].resolve(key)):
            return True
        if not symbol.unlisted_import and next(self.wildcard_sources(key), None):
            return True
        is_variable = isinstance(symbol.definition, DataSymbol) and not symbol.routines
        return is_variable and self.may_type_implicitly()

    def exported(self, key: str) -> Symbol | None:
        """The public symbol that this module gives to a USE of the name, under some setting."""
        if key not in self.entries and self.has_default("private", always=True):
            return None
        symbol = self.entries.get(key) or self._import_unlisted(key)
        if symbol is None or isinstance(symbol, ContainerSymbol):
            return None
        return None if self._is_public(symbol) is False else symbol

    def definition_of(self, symbol: Symbol) -> Symbol:
        # Every analysis asks this of every name, and most are not imported.
        listed = self.specification.cached("imported", self._listed_imports)
        if not (symbol.unlisted_import or symbol in listed) or symbol.is_unresolved:
            return symbol
        return self._once(("definition", symbol), lambda: self._follow(symbol))

    def _listed_imports(self) -> set[Symbol]:
        return {item.symbol for use in self.uses for item in use.imports}

    def _follow(self, symbol: Symbol) -> Symbol:
        if any(isinstance(node, Interface) for node in symbol.declarations):
            return symbol  # A generic that this scope extends.
        sources = symbol.imports
        if symbol.unlisted_import:
            key = symbol.unlisted_import[1]
            every = list(self.wildcard_sources(key))
            is_guarded = any(guards_of(n) for u, other in every for n in (u, *other.declarations))
            if is_guarded or not all(self._is_always_exported(other) for _, other in every):
                sources = [(cast(Any, use.module), key) for use, _ in every]
        found = set()
        for module_symbol, name in sources:
            module = self.find_module(module_symbol)
            exported = module.symbol_table.exported(name) if module else None
            found.add(exported.definition if exported else symbol)
        # Imports that differ between #if branches leave the name unknown.
        return found.pop() if len(found) == 1 else symbol

    def _once(self, key: tuple[Any, ...], compute: Callable[[], T]) -> T:
        """Remember an answer that depends on other modules, while no declaration changes."""
        if self.node is None:
            return compute()
        if key in self._resolving:
            raise SourceError(self.node.location, f"module '{self.node.name}' ends up using itself")
        self._resolving.add(key)
        try:
            return self.specification.cached((self.node.outline_stamp, *key), compute)
        finally:
            self._resolving.remove(key)

    def unknown_sources(self) -> list[str]:
        """The modules and include files, not found, from which an undeclared name could come."""
        return [name for table in self.chain() for name in table.own_unknown_sources()]

    def own_unknown_sources(self) -> list[str]:
        unseen, parent = self.specification.unseen, self.node and self.node.parent_name

        def find() -> list[str]:
            names = [*unseen, parent] if parent and self.node.host is None else [*unseen]
            for use in self.uses:
                module = None if use.only else self.find_module(use.module)
                if module is not None:
                    names += module.symbol_table._exported_unknown_sources()
                elif not use.only:
                    names.append(self.as_unknown_source(use.module.name))
            return list(dict.fromkeys(names))

        return self._once(("unknown",), find) if self.uses or unseen or parent else []

    def may_hide(self, name: str) -> bool:
        """Whether something that was not found could declare a name in this very scope."""
        return any(may_declare(source, name.lower()) for source in self.own_unknown_sources())

    def may_export_unseen(self, key: str) -> bool:
        return any(may_declare(source, key) for source in self._exported_unknown_sources())

    def _exported_unknown_sources(self) -> list[str]:
        is_closed = self.has_default("private", always=True)
        return list(self.specification.unseen) if is_closed else self.own_unknown_sources()

    def as_unknown_source(self, module: str) -> str:
        """What stands for a module that a USE cannot be resolved to."""
        versions = self.file.library.modules(module) if self.file and self.file.library else []
        for version in versions:
            version.symbol_table.own_unknown_sources()  # This finds any cycle among them.
        return VaryingModule(module, versions) if versions else module

    def advice_on(self, symbol: Symbol) -> str:
        """What would make one of this table's unknown names known."""
        file, key = self.file, symbol.name.lower()
        is_undeclared = not (symbol.declarations or symbol.imports or self.unknown_sources())
        if is_undeclared and self.own_name and self.node.form == "procedure":
            return "repeat the routine's interface in place of MODULE PROCEDURE"
        if symbol.imports:
            missing = [module.name for module, _ in symbol.imports if not self.find_module(module)]
            sources = list(map(self.as_unknown_source, missing))
        else:
            sources = [*self.unknown_sources(), *(file.specification.unseen if file else ())]
            sources = [source for source in sources if may_declare(source, key)]
        varies = any(map(guards_of, [*symbol.declarations, *self._defaults("save")]))
        varies |= bool((symbol.imports or symbol.unlisted_import) and not sources)
        return advice(sources, varies)

    def is_written_unseen(self, name: str) -> bool:
        """Whether a name stands in a macro, or in text of this scope that cannot be edited."""
        if self.file is None:
            return False
        key = name.lower()
        texts = [text for own in self.file.conventions.macros.values() for text in own]
        self.node.holding(key)  # This parses the blocks that mention it.
        for node in self.node.holding(PINNED, parse=False):
            if node.source and node.source.keyword != "#if":
                texts.append(node.source.spellings)
        word = re.compile(rf"(?<![a-z$]){re.escape(key)}(?![\w$])", re.I)
        return any(map(word.search, texts))

    def may_be_used_unseen(self, symbol: Symbol) -> bool:
        """Whether renaming or removing a symbol could leave a use of it behind."""
        if self.node is None:
            return False
        key = symbol.name.lower()
        for node in self.node.holding("include"):
            if isinstance(node, Include) and not node.was_read:
                if not is_standard_source(node.path):
                    return True
        others = (other for node in self.node.holding(key) for other in node.symbols())
        is_doubted = any(o.is_unresolved and o.name.lower() == key for o in others)
        return is_doubted or self.is_written_unseen(key)

    # Implicit typing

    def implicit_clause(self, name: str) -> Clause | None:
        """The type that an undeclared name takes here; None if it takes none, or if that varies."""
        letter = name[0].lower()
        for table in self.chain():
            for statement in table.implicit_statements:
                if statement.forbids_typing:
                    return None
                for rule in cast("tuple[ImplicitRule, ...]", statement.nodes):
                    if letter in rule.letters:
                        return None if guards_of(statement) else rule.type_clause
            if table.node and table.node.is_interface_body:
                break
        return _DEFAULT_INTEGER if letter in "ijklmn" else _DEFAULT_REAL

    def may_type_implicitly(self) -> bool:
        """Whether there is a setting under which IMPLICIT NONE does not hold here."""
        for table in self.chain():
            statements = table.implicit_statements
            nones = [node for node in statements if node.forbids_typing]
            if is_always_there(nones):
                return False
            if len(nones) < len(statements) or (table.node and table.node.is_interface_body):
                break
        return True

    @property
    def implicit_statements(self) -> list[Implicit]:
        return self.specification.cached(
            "implicit", lambda: [node for node in self.statements if isinstance(node, Implicit)]
        )


def _saying(word: str, declarations: Iterable[Declares | Declaration]) -> list[Node]:
    return [n for n in declarations if any(c.word == word for c in n.clauses)]


def _is_implied(nodes: list[Node], others: Iterable[Node]) -> bool:
    """Whether one of the nodes is compiled whenever any of the others is."""
    needs, given = ([set(guards_of(node)) for node in run] for run in (nodes, others))
    is_nested = bool(given) and all(any(need <= own for need in needs) for own in given)
    return is_nested or is_always_there(nodes)
