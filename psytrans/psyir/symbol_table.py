"""The editing half of a symbol table. Adding a symbol writes its declaration."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any, TypeVar, cast

from psytrans.errors import PsytransError, SymbolError
from psytrans.psyir import views
from psytrans.psyir.binding import bindings_for, is_implicit
from psytrans.psyir.declarations import (
    RENAME,
    WILDCARD,
    Clause,
    Declaration,
    Entity,
    Implicit,
    Import,
    Include,
    Use,
)
from psytrans.psyir.edits import ABSENT, store, transaction
from psytrans.psyir.interfaces import ImportInterface, Visibility
from psytrans.psyir.intrinsics import Intrinsic
from psytrans.psyir.name_resolution import NameResolver
from psytrans.psyir.node import Node
from psytrans.psyir.statements import Call, CodeBlock, IntrinsicName
from psytrans.psyir.symbols import ContainerSymbol, DataSymbol, Symbol

S = TypeVar("S", bound=Symbol)
MAX_NAME_LENGTH = 63
DEFAULT_ROOT_NAME = "psyir_tmp"
_NAME = re.compile(rf"[a-z][a-z0-9_$]{{0,{MAX_NAME_LENGTH - 1}}}", re.I)


def numbered_names(root: str) -> Iterator[str]:
    """`root`, `root_1`, `root_2` and so on, each cut short enough to be a name."""
    suffixes = (f"_{number}" if number else "" for number in count())
    return (root[: MAX_NAME_LENGTH - len(suffix)] + suffix for suffix in suffixes)


class SymbolTable(NameResolver):
    """The symbols of a scope."""

    # Looking up

    def lookup(self, name: str, otherwise: Any = ABSENT) -> Symbol:
        """The symbol that a name stands for here. Raises KeyError unless `otherwise` is given."""
        symbol = self.resolve(name)
        if symbol is None:
            list(self.nodes_naming(name))  # An implicit name is entered once its use is parsed.
            symbol = self.resolve(name)
        if symbol is None and otherwise is ABSENT:
            raise KeyError(f"there is no symbol named '{name}' in this scope")
        return symbol or cast(Symbol, otherwise)

    def lookup_with_tag(self, tag: str) -> Symbol:
        """The symbol that was added with a tag, here or in a host. Raises KeyError if none was."""
        for table in self.chain():
            if symbol := table.tags_dict.get(tag):
                return symbol
        raise KeyError(f"there is no symbol with the tag '{tag}' in this scope")

    @property
    def tags_dict(self) -> dict[str, Symbol]:
        return {symbol.tag: symbol for symbol in self.entries.values() if symbol.tag}

    def view(self, format: str = "default") -> str:
        """Its symbols, one to a line, in one of the formats of `Node.view`."""
        return views.view(views.symbols_of(self), format)

    __str__ = view

    def __contains__(self, name: str) -> bool:
        symbol = self.lookup(name, otherwise=None)
        return symbol is not None and symbol.table is self

    @property
    def symbols(self) -> list[Symbol]:
        if self.node is not None and not self.node.is_module:
            self.node.walk(Node)
        return list(self.entries.values())

    @property
    def datasymbols(self) -> list[DataSymbol]:
        return [symbol for symbol in self.symbols if isinstance(symbol, DataSymbol)]

    @property
    def automatic_datasymbols(self) -> list[DataSymbol]:
        return [symbol for symbol in self.datasymbols if symbol.is_automatic]

    @property
    def imported_symbols(self) -> list[Symbol]:
        return [symbol for symbol in self.symbols if symbol.is_import]

    @property
    def containersymbols(self) -> list[ContainerSymbol]:
        return [symbol for symbol in self.entries.values() if isinstance(symbol, ContainerSymbol)]

    @property
    def argument_list(self) -> list[Symbol]:
        return [symbol for symbol in self.arguments if symbol is not None]

    def nodes_naming(self, name: str) -> Iterator[tuple[Node, Symbol]]:
        """Each node in the scope that names a symbol or intrinsic so spelt."""
        key = name.lower()
        for node in (self.node or self.specification).holding(key):
            yield from ((node, s) for s in node.symbols() if s.name.lower() == key)

    def renamed_imports(self) -> set[str]:
        """The lower-case local names of renamed imports, here and in inner scopes."""
        return {item.symbol.name.lower() for item in self.node.holding(RENAME)}

    def changed(self, key: str) -> None:
        self.specification.changed()
        if self.node is not None:
            self.node.changed()

    # New names

    def is_free(self, name: str) -> bool:
        """Whether a new symbol of this name would clash with nothing, here or in inner scopes."""
        if name.upper() in Intrinsic.__members__ or self.resolve(name):
            return False
        if self.node is None:
            return True
        if self.node.holding(name.lower()) or self.node.reserves(name):
            return False
        macros = self.file.conventions.macros if self.file else {}
        if any(macros.values()) and self.is_written_unseen(name):
            return False
        # Text that is still unparsed and never mentions the name cannot be affected by it.
        uses = self.node.holding(WILDCARD, parse=False)
        return not any(use.scope.symbol_table.resolve(name) for use in uses)

    def next_available_name(self, root_name: str | None = None) -> str:
        """`root_name`, or the first of `root_name_1`, `root_name_2`... that is free and fits."""
        return next(filter(self.is_free, numbered_names(root_name or DEFAULT_ROOT_NAME)))

    def new_symbol(
        self,
        root_name: str | None = None,
        symbol_type: type[S] = DataSymbol,  # type: ignore[assignment]
        *,
        tag: str | None = None,
        shadowing: bool = False,
        allow_renaming: bool = True,
        **properties: Any,
    ) -> S:
        """Declare a symbol under a free name. `properties` go to the symbol's constructor.

        With `shadowing` the name may hide one of a host's, if nothing here uses that.
        """
        key = (root_name or "").lower()
        may_shadow = shadowing and key and key not in self.entries
        is_unused = may_shadow and next(self.nodes_naming(key), None) is None
        name = root_name if root_name and is_unused else self.next_available_name(root_name)
        if not allow_renaming and name != root_name:
            raise SymbolError(f"the name '{root_name}' is already in use here")
        symbol = symbol_type(name, **properties)
        self.add(symbol, tag)
        return symbol

    def find_or_create(self, name: str, **properties: Any) -> Symbol:
        return self.lookup(name, otherwise=None) or self.new_symbol(name, **properties)

    def find_or_create_tag(
        self, tag: str, root_name: str | None = None, **properties: Any
    ) -> Symbol:
        try:
            return self.lookup_with_tag(tag)
        except KeyError:
            return cast(Symbol, self.new_symbol(root_name or tag, tag=tag, **properties))

    def import_symbol(self, module: str, name: str, local_name: str | None = None) -> Symbol:
        """Write `use module, only: local_name => name`, and return the local symbol."""
        container = self.entries.get(module.lower()) or ContainerSymbol(module)
        symbol = Symbol(local_name or name, interface=ImportInterface(container, name))
        self.add(symbol)
        if symbol.definition is not symbol:
            symbol.specialise(type(symbol.definition))
        return symbol

    # Adding, renaming and removing

    def add(self, symbol: Symbol, tag: str | None = None) -> None:
        """Put a symbol in the table, and write its declaration or its USE."""
        if self.node is not None and self.node.declares_in_host:
            self.node.host.symbol_table.add(symbol, tag)
            return
        with transaction():
            if tag is not None:
                if any(tag in table.tags_dict for table in self.chain()):
                    raise KeyError(f"this scope already has a symbol with the tag '{tag}'")
                symbol.set("tag", tag)
            is_wildcard = isinstance(symbol, ContainerSymbol) and symbol.wildcard_import
            self._claim(symbol, symbol.name)
            if is_wildcard:
                self._add_use(Use(module=symbol, only=False))
            elif symbol.unlisted_import:
                self._add_import(symbol, *symbol.unlisted_import)
            elif declaration := symbol.draft:
                symbol.set("draft", None)
                self.specification.addchild(declaration)
            if visibility := symbol.requested_visibility:
                symbol.set("requested_visibility", None)
                self.set_visibility(symbol, visibility)

    def _claim(self, symbol: Symbol, name: str) -> None:
        """Enter the symbol under a name, unless that would change what any text means."""
        self.specification.check_editable()
        if not _NAME.fullmatch(name):
            raise SymbolError(f"'{name}' is not a Fortran name of at most 63 characters")
        if symbol.table not in (None, self):
            raise SymbolError(f"'{symbol.name}' already belongs to another scope")
        users = [(node, other) for node, other in self.nodes_naming(name) if other is not symbol]
        taken = self.entries.get(name.lower()) or self._import_unlisted(name.lower())
        if taken is not None and (taken is not symbol or name == symbol.name):
            raise KeyError(f"this scope already has a symbol named '{name}'")
        for node, other in users:
            if other.table is None and not isinstance(other, IntrinsicName):
                node.substitute({other: symbol})
            elif not self._hides(other, symbol):
                raise SymbolError(
                    f"{node.location or 'this scope'}: '{name}' already means something else "
                    "there, and a new symbol of that name would capture it"
                )
        store(self, self.entries, name.lower(), symbol)
        symbol.set("table", self)

    def _hides(self, inner: Symbol, symbol: Symbol) -> bool:
        """Whether `inner` would keep its meaning once this table had a symbol of its name."""
        if isinstance(inner, ContainerSymbol) and isinstance(symbol, ContainerSymbol):
            return True
        within = inner.table is not None and inner.scope.is_descendant_of(self.node)
        return within and not is_implicit(inner)

    def _add_import(self, symbol: Symbol, module: Symbol, remote_name: str) -> None:
        module = self.entries.get(module.name.lower()) or ContainerSymbol(module.name)
        if module.table is None:
            self.add(module)
        symbol.set("unlisted_import", None)
        item = Import(symbol=symbol, remote_name=remote_name)
        for use in self.uses:
            if use.module is module and use.only and use.source is None:
                use.addchild(item)
                return
        self._add_use(Use([item], module=module))

    def _add_use(self, use: Use) -> None:
        statements = self.specification.nodes
        # It goes after the leading USE statements. An include or #if group may hold an IMPLICIT.
        position = next((i for i, n in enumerate(statements) if not isinstance(n, Use)), None)
        self.specification.addchild(use, position)

    def first_declaration_position(self) -> int:
        """The first place in the specification part at which a type declaration may stand."""
        for node in reversed(self.statements):
            match node:
                case Use() | Implicit() | CodeBlock(kind="import"):
                    return self._top_level(node).position + 1
        return 0

    def _top_level(self, node: Node) -> Node:
        return next(n for n in node.ancestors(True) if n.parent is self.specification)

    def rename_symbol(self, symbol: Symbol, name: str) -> None:
        """Give one of this table's symbols a new name, everywhere that it is written."""
        if symbol.table is not self or symbol.unlisted_import or not _can_rename(symbol):
            raise SymbolError(f"'{symbol.name}' cannot be renamed: it is declared elsewhere")
        self._require_all_uses_seen(symbol)
        self._require_no_keyword(symbol)
        users = [node for node, other in self.nodes_naming(symbol.name) if other is symbol]
        for parent in (node.parent for node in users):
            if isinstance(parent, CodeBlock) and parent.kind == "namelist":
                reason = f"'{symbol.name}' is in a NAMELIST, so data files use its name"
                raise SymbolError(f"{parent.location}: {reason}")
        with transaction():
            if is_implicit(symbol) and isinstance(symbol, DataSymbol):
                symbol.redeclare()
            store(self, self.entries, symbol.name.lower(), ABSENT)
            self._claim(symbol, name)
            for node in users:
                self._check_visible(symbol, name, node)
                node.mark_respelt()
            symbol.set("name", name)

    def _require_all_uses_seen(self, symbol: Symbol) -> None:
        if self.may_be_used_unseen(symbol):
            raise SymbolError(
                f"'{symbol.name}' may be used in a macro, an include file or other text that "
                "cannot be edited"
            )

    def _require_no_keyword(self, symbol: Symbol) -> None:
        if not (self.node and symbol.written_as and symbol.is_argument):
            return
        for call in self.node.root.walk(Call):
            keywords = [keyword.lower() for keyword in call.argument_names if keyword]
            if type(call) is Call and symbol.name.lower() in keywords:
                with suppress(PsytransError):
                    if self.node not in call.get_callees():
                        continue
                raise SymbolError(f"{call.location}: this call has '{symbol.name}' as a keyword")

    def _check_visible(self, symbol: Symbol, name: str, node: Node) -> None:
        scope = node.nearest_scope()
        seen = scope.symbol_table.resolve(name) if scope not in (None, self.node) else symbol
        if seen not in (symbol, None) and seen is not scope.return_symbol:
            raise SymbolError(f"{node.location}: another '{name}' would hide '{symbol.name}' here")

    def remove(self, symbol: Symbol) -> None:
        """Take a symbol that nothing uses out of the table, with its declarations."""
        if symbol.table is not self:
            raise KeyError(f"'{symbol.name}' is not in this table")
        declarations = [node for node in symbol.declarations if isinstance(node, Entity | Import)]
        for node, other in self.nodes_naming(symbol.name):
            needed = node not in set(declarations) or symbol.has("common") or symbol.is_argument
            if other is symbol and needed:
                raise SymbolError(f"{node.location}: '{symbol.name}' is still used here")
        self._require_all_uses_seen(symbol)
        word = re.compile(rf"\b{re.escape(symbol.written_as or symbol.name)}\b", re.I)
        for node in self.node.inner_statements() if self.node and symbol.written_as else ():
            if any(map(word.search, node.directives)):
                raise SymbolError(f"a directive still names '{symbol.name}'")
        with transaction():
            for declaration in declarations:
                _drop(declaration)
            store(self, self.entries, symbol.name.lower(), ABSENT)
            symbol.set("table", None)

    def replace_declaration(self, symbol: Symbol, declaration: Declaration) -> None:
        """Declare a symbol by one new statement, in place of the ones that it has."""
        entities = [node for node in symbol.declarations if isinstance(node, Entity)]
        if any(self._top_level(entity) is not entity.parent for entity in entities):
            raise SymbolError(f"'{symbol.name}' is declared in an #if group or an include file")
        users = [self._top_level(node) for node in self._declarations_naming(symbol)]
        with transaction():
            # Declarations that use the symbol must still follow it.
            position = min((user.position for user in users), default=None)
            self.specification.addchild(declaration, position)
            for entity in entities:
                if any(clause.word == "common" for clause in entity.clauses):
                    entity.children = [c for c in entity.clauses if c.word == "common"]
                else:
                    _drop(entity)

    def _declarations_naming(self, symbol: Symbol) -> list[Node]:
        nodes = self.specification.parsed_where(symbol.name.lower())
        return [n for n in nodes if symbol in n.symbols() and not isinstance(n, Entity)]

    def set_visibility(self, symbol: Symbol, visibility: Visibility) -> None:
        """Make a module's name public or private. In any other scope this means nothing."""
        if self.node is None or not self.node.is_module or self.node.parent_name:
            return
        with transaction():
            for entity in symbol.declarations if symbol.visibility is not visibility else ():
                words = {clause.word for clause in entity.clauses}
                if words and words <= {"public", "private"}:
                    _drop(entity)
                elif words & {"public", "private"}:
                    symbol.redeclare(drop=["public", "private"])
            if symbol.visibility is not visibility:
                statement = Declaration([Clause(word=visibility.value), Entity(symbol=symbol)])
                self.specification.addchild(statement)

    def specify_argument_list(self, arguments: Iterable[Symbol]) -> None:
        """Set the routine's dummy arguments, which must be in this table."""
        arguments = tuple(arguments)
        for symbol in arguments:
            if symbol.table is not self:
                raise SymbolError(f"the argument '{symbol.name}' is not in this routine's table")
        if self.node is not None:
            self.node.mark_edited()
        store(self, vars(self), "arguments", arguments)

    def append_argument(self, symbol: Symbol) -> None:
        with transaction():
            if symbol.table is not self:
                self.add(symbol)
            self.specify_argument_list([*self.argument_list, symbol])

    # Moving code between scopes

    def take_over(self, inner: SymbolTable) -> None:
        """Move an inner scope's symbols and declarations here. Their names must be free."""
        statements, modules = inner.specification.pop_all_children(), {}
        for key, symbol in list(inner.entries.items()):
            store(inner, inner.entries, key, ABSENT)
            if isinstance(symbol, ContainerSymbol) and key in self.entries:
                modules[symbol] = self.entries[key]
            else:
                store(self, self.entries, key, symbol)
                symbol.set("table", self)
        for statement in statements:
            statement.substitute(modules)
            if isinstance(statement, Use):
                self._add_use(statement)
            else:
                self.specification.addchild(statement)

    def bindings_for(self, subtree: Node) -> dict[Symbol, Symbol]:
        """The symbols of this scope that a subtree must use instead of its own, if put here.

        Raises GenerationError if one of its names would come to mean something else.
        """
        return bindings_for(self, subtree)


def _can_rename(symbol: Symbol) -> bool:
    in_include = any(node.ancestor(Include) for node in symbol.declarations)
    return not (in_include or symbol.is_unresolved or isinstance(symbol, ContainerSymbol))


def _drop(node: Node) -> None:
    """Remove one name from a declaration, and the statement too if that was its only name."""
    statement = node.parent
    if not isinstance(statement, Declaration | Use):
        raise SymbolError(f"{node.location}: this declaration is not understood, so it must stay")
    node.detach()
    if isinstance(statement, Declaration) and not statement.entities:
        statement.detach()
