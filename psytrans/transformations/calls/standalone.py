"""A copy of a routine that means the same in another module.

The copy takes nothing from its new host. What the routine saw through its old one is imported or
declared inside the copy, under the same name, so the text of its statements stays as it was.
"""

from collections.abc import Callable
from itertools import takewhile
from typing import Any, cast

from psytrans import psyir as ir
from psytrans.analysis import ObstacleError, refuse, value_of
from psytrans.psyir.declarations import TYPE_WORDS
from psytrans.psyir.symbol_table import numbered_names
from psytrans.psyir.type_clauses import clauses_for
from psytrans.psyir.unknown_sources import is_standard_source
from psytrans.transformations.calls.captures import (
    check_unknown_names,
    protections,
    undeclared_unknowns,
)
from psytrans.transformations.calls.directive_text import (
    directive_names,
    hidden_name_obstacle,
    hidden_names,
    rename_in_directives,
)
from psytrans.transformations.calls.generics import generic_usages, listed_specifics, may_be_chosen
from psytrans.transformations.calls.guards import guard_of, guarded
from psytrans.transformations.calls.imports import (
    ACCESS_WORDS,
    Imports,
    drop_imports_from_hosts,
    import_sources,
    may_bring_unknown_names,
    only_sets_access,
)


class Standalone:
    """Builds one copy. `copy_of` gives the symbol for the copy of a routine that must come too."""

    def __init__(
        self,
        routine: ir.Routine,
        destination: ir.Scope,
        copy_of: Callable[[ir.Symbol], ir.Symbol],
        declares_all: bool = False,
    ) -> None:
        self.routine, self.destination, self.copy_of = routine, destination, copy_of
        #: Whether no name is left to implicit typing, even where the type would stay the same.
        self.declares_all = declares_all
        self.nodes = routine.walk(ir.Node, declarations=True)
        self.usages = generic_usages(self.nodes)
        hosts = [table.node for table in destination.symbol_table.chain()]
        #: The routine's module, unless the destination sees its names anyway, as a submodule does.
        self.module = None if any(routine.host is host for host in hosts) else routine.host
        #: The copy's symbol for each of the original's that differs.
        self.symbols: dict[Any, Any] = {}
        #: The symbols that the copy gains, by lower-case name.
        self.added: dict[str, ir.Symbol] = {}
        self.imports = Imports()
        #: The module's declarations that come along, each under the node that it stands for.
        self.declarations: list[tuple[ir.Node, ir.Node]] = []
        self.carried: set[ir.Symbol] = set()
        #: The private variables that so far only lend their type to the index of an implied DO.
        self.indices: set[ir.Symbol] = set()

    def build(self) -> ir.Routine:
        """The detached copy."""
        routine = self.routine
        own = self.copy_of(routine.symbol)
        if not routine.symbol.is_generic:  # A generic may have the name of one of its specifics.
            self.symbols[routine.symbol] = own
        if routine.return_symbol and routine.return_symbol.name.lower() == routine.name.lower():
            self.symbols[routine.return_symbol] = ir.DataSymbol(own.name)
        check_unknown_names(routine, self.destination)
        if self.module:
            self._provide_outer_names(self.module.symbol_table)
        protecting = protections(routine, self.destination, self._names_carried, self.declares_all)
        for clause in filter(None, (protection.type_clause for protection in protecting)):
            self._provide_for(clause)
        copy = routine.copy(self.symbols)
        copy.symbol = own
        copy.adopt_home(self.destination)
        for symbol in self.added.values():
            copy.symbol_table.enter(symbol)
        twins = dict(zip(self.nodes, copy.walk(ir.Node, declarations=True), strict=True))
        additions: dict[ir.Scope, list[ir.Node]] = {copy: self._carried_declarations()}
        for protection in protecting:
            scope = cast(ir.Scope, twins[protection.scope])
            additions.setdefault(scope, []).append(protection.declaration(scope, self.symbols))
        self._complete(copy, twins, additions)
        self._check_macros(copy)
        return copy

    # Finding what the routine needs

    def _provide_outer_names(self, table: ir.SymbolTable) -> None:
        # A name that only a DATA or NAMELIST statement declares is entered once that is parsed.
        table.specification.cached("parsed", lambda: table.specification.walk(ir.Reference))
        doubtful = undeclared_unknowns(self.routine)
        for unknown in doubtful:
            # A module that was not found may hide the host's name, or may not.
            if hidden := table.resolve(unknown.name):
                self._provide(hidden, self.routine)
                self.symbols[unknown] = self.symbols[hidden]
        for node in self.nodes[1:]:
            for symbol in node.symbols():
                self._provide(symbol, node)
        for name in [*self.usages, *directive_names(self.nodes), *hidden_names(self.nodes)]:
            outer, own = table.resolve(name), self.routine.symbol_table.entries.get(name)
            if outer is None or isinstance(outer, ir.ContainerSymbol):
                continue
            if own is not None and _is_generic(own) and _is_generic(outer):
                self._provide_generic(outer, self.symbols.setdefault(own, ir.RoutineSymbol(name)))
            elif own is None and self._is_needed_unnamed(name, outer):
                self._provide(outer, self.routine)
        for use in table.uses:
            is_needed = doubtful or not is_standard_source(use.module.name)
            if is_needed and not use.only and may_bring_unknown_names(use, table):
                self._carry_wildcard(use, table)
        if doubtful or any(symbol.is_unresolved for symbol in self.added.values()):
            self._carry_unread_includes(table)

    def _carry_unread_includes(self, table: ir.SymbolTable) -> None:
        """A library's header can be included again. Any other may declare variables."""
        for name in table.specification.unseen:
            if not is_standard_source(name):
                reason = f"the routine may use names that {name} declares in its module"
                advice = "give the include file's folder with -I, or use --preprocess"
                refuse("unread-include", self.routine, reason, advice, proven=False)
        for node in table.statements:
            if isinstance(node, ir.Include) and not node.was_read:
                self.declarations.append((node, ir.Include(path=node.path)))

    def _is_needed_unnamed(self, name: str, outer: ir.Symbol) -> bool:
        if "(" not in name:
            return outer.is_generic or name not in self.usages
        blocks = outer.definition.declarations if not outer.definition.is_import else []
        specifics = [
            s for b in blocks if isinstance(b, ir.Interface) for _, s in listed_specifics(b)
        ]
        is_merged = len(import_sources(outer)) + (outer.definition is outer) > 1
        usages = self.usages[name]
        return is_merged or not specifics or any(may_be_chosen(s, usages) for s in specifics)

    def _provide_for(self, subtree: ir.Node) -> None:
        for node in subtree.walk(ir.Node, declarations=True):
            for symbol in node.symbols():
                self._provide(symbol, node)

    def _provide(self, symbol: ir.Symbol, user: ir.Node) -> None:
        """See that the copy has a symbol that means what one of the module's does."""
        if symbol in self.indices and not _is_index(symbol, user):
            _require_stateless(symbol, user)
        if self.module is None or symbol in self.symbols or symbol.scope is not self.module:
            return
        is_public = symbol.visibility is ir.Visibility.PUBLIC
        is_helper = any(not routine.is_interface_body for routine in symbol.routines)
        if is_helper and not (is_public or symbol.is_import or symbol.is_generic):
            self.symbols[symbol] = self.copy_of(symbol)
            return
        local = self.symbols[symbol] = self._new_symbol(symbol)
        if _is_generic(symbol):
            self._provide_generic(symbol, local)
        elif symbol.is_import and not _is_also_declared(symbol):
            self.imports.as_the_module_does(symbol, local)
        elif symbol.is_unresolved and not _is_declared(symbol):
            local.is_unresolved = True
        elif is_public:
            self.imports.from_the_module(symbol, local)
        elif _is_index(symbol, user):
            self.indices.add(symbol)
            place = [*symbol.declarations, symbol.scope.specification.nodes[0]][0]
            self._declare(place, clauses_for(symbol.datatype), ir.Entity(symbol=local))
        else:
            self.imports.as_the_module_does(symbol, local)
            self._carry(symbol, local, user)

    def _new_symbol(self, symbol: ir.Symbol) -> ir.Symbol:
        """It keeps its name, unless the routine has another use for that."""
        table = self.routine.symbol_table
        own = table.entries.get(symbol.name.lower())
        may_keep = own is None or (own.is_unresolved and not _is_declared(own))
        names = (name for name in numbered_names(symbol.name) if name.lower() not in self.added)
        name = next(n for n in names if (may_keep if n == symbol.name else table.is_free(n)))
        local: ir.Symbol = type(symbol)(name)
        self.added[name.lower()] = local
        return local

    def _provide_generic(self, symbol: ir.Symbol, local: ir.Symbol) -> None:
        if symbol.visibility is ir.Visibility.PUBLIC:
            self.imports.from_the_module(symbol, local)
            return
        self.imports.as_the_module_does(symbol, local)
        usages = self.usages.get(symbol.name.lower(), [None])
        for block in symbol.declarations:
            if isinstance(block, ir.TypeDefinition):
                self._carry(symbol, local, self.routine)
            specifics = listed_specifics(block) if isinstance(block, ir.Interface) else ()
            for node, specific in specifics:
                if may_be_chosen(specific, usages):
                    self._provide(specific, node)
                    listed = self.copy_of(symbol) if specific is symbol else self.symbols[specific]
                    is_copy = listed.name.lower() not in self.added
                    listing = ir.ProcedureList([ir.Reference(listed)], is_module_procedure=is_copy)
                    interface = ir.Interface([ir.Schedule([listing])], symbol=local)
                    self.declarations.append((node, interface))

    def _carry_wildcard(self, use: ir.Use, table: ir.SymbolTable) -> None:
        """Nothing says which names a module that was not found provides, so all of them come."""
        module, items = table.find_module(use.module), self.imports.wildcard(use)
        for other in table.uses:
            for item in other.imports if other.module is use.module else ():
                if item.symbol.name.lower() != item.remote_name:
                    self._provide(item.symbol, item)
        # In the module, the routine's own names hid any that the USE brought.
        for name, own in list(self.routine.symbol_table.entries.items()) if module else ():
            if (hidden := module.symbol_table.exported(name)) and not _is_generic(own):
                items.append(ir.Import(symbol=self._new_symbol(hidden), remote_name=name))

    # Private declarations

    def _carry(self, symbol: ir.Symbol, local: ir.Symbol, user: ir.Node) -> None:
        """Declare a private constant, or the interface of an external routine, in the copy."""
        _require_stateless(symbol, user)
        self.carried.add(symbol)
        nodes = [node for node in symbol.declarations if not only_sets_access(node)]
        nodes = [node for node in nodes if not isinstance(node, ir.Import)]
        if symbol.is_constant and not symbol.has(*TYPE_WORDS):
            implicit = cast(ir.Clause, symbol.scope.symbol_table.implicit_clause(symbol.name))
            self._declare(nodes[0], [implicit], ir.Entity(symbol=local))
        for node in nodes:
            if isinstance(node, ir.Routine):
                self._provide_for(node)
                body = ir.Schedule([node.copy(self.symbols)])
                is_abstract = cast(ir.Interface, node.ancestor(ir.Interface)).is_abstract
                self.declarations.append((node, ir.Interface([body], is_abstract=is_abstract)))
            elif symbol.has("enumerator"):
                value = ir.Clause([ir.integer(value_of(symbol))], word="=")
                clauses = [*clauses_for(ir.INTEGER_TYPE), ir.Clause(word="parameter")]
                self._declare(node, clauses, ir.Entity([value], symbol=local))
            else:
                self._provide_for(node)
                self._declare(
                    node, cast(ir.Declaration, node.parent).clauses, node.copy(self.symbols)
                )

    def _declare(self, original: ir.Node, clauses: list[ir.Clause], entity: ir.Node) -> None:
        kept = [clause for clause in clauses if clause.word not in ACCESS_WORDS]
        for clause in kept:
            self._provide_for(clause)
        declaration = ir.Declaration([*(clause.copy(self.symbols) for clause in kept), entity])
        self.declarations.append((original, declaration))

    def _carried_declarations(self) -> list[ir.Node]:
        """They keep the module's order, in which each follows those that it depends on."""

        def place(pair: tuple[ir.Node, ir.Node]) -> tuple[bool, list[int]]:
            holders = takewhile(
                lambda node: node.parent is not self.module, pair[0].ancestors(True)
            )
            is_generic = isinstance(pair[1], ir.Interface) and pair[1].symbol is not None
            return is_generic, [node.position for node in holders][::-1]

        ordered = sorted(self.declarations, key=place)
        return [guarded(new, guard_of(original, self.module)) for original, new in ordered]

    def _names_carried(self, node: ir.Node) -> bool:
        parts = node.walk(ir.Node, declarations=True)
        return any(symbol in self.carried for part in parts for symbol in part.symbols())

    # Putting it together

    def _complete(
        self,
        copy: ir.Routine,
        twins: dict[ir.Node, ir.Node],
        additions: dict[ir.Scope, list[ir.Node]],
    ) -> None:
        for node in reversed(self.nodes):
            twin = twins[node]
            if isinstance(twin, ir.Include) and self._must_expand(twin):
                twin.replace_with_all(twin.pop_all_children())
            elif node.parent is self.routine.specification and self._must_follow_constants(node):
                twin.detach()
                if isinstance(twin, ir.Declaration):
                    copy.mark_edited()
                    additions[copy].append(ir.Declaration(twin.pop_all_children()))
        for scope, statements in additions.items():
            start = scope.symbol_table.first_declaration_position()
            scope.specification.children[start:start] = statements
        self.imports.write(copy, self.routine)
        if copy.binding:
            copy.binding = 'c, name=""'  # The original keeps the label that the linker sees.
        renamed = {
            old.name.lower(): new.name for old, new in self.symbols.items() if new.table is None
        }
        rename_in_directives(copy.walk(ir.Node, declarations=True), renamed)
        drop_imports_from_hosts(copy, self.destination)

    def _check_macros(self, copy: ir.Routine) -> None:
        """Names that the tree does not hold cannot be respelt, nor protected by declaring."""
        for name, node in hidden_names(self.nodes).items():
            old = self.routine.symbol_table.resolve(name)
            new = copy.symbol_table.entries.get(name) or self.destination.symbol_table.resolve(name)
            is_respelt = old in self.symbols and self.symbols[old].name.lower() != name
            if is_respelt or (old is None) != (new is None):
                raise ObstacleError(hidden_name_obstacle(name, node))

    def _must_expand(self, include: ir.Include) -> bool:
        """Another file may not find the include file, and an edit to it is never written."""
        if not include.was_read:
            return False
        if self.declares_all or self.routine.file is not self.destination.file:
            return True
        return any(node.edited for node in include.walk(ir.Node, declarations=True))

    def _must_follow_constants(self, node: ir.Node) -> bool:
        """Whether a statement stands before the declarations, and needs one that came along."""
        is_early = isinstance(node, ir.Implicit) or node.is_in_parent_text
        return is_early and self._names_carried(node)


def _is_generic(symbol: ir.Symbol) -> bool:
    return symbol.is_generic or "(" in symbol.name


def _is_index(symbol: ir.Symbol, user: ir.Node) -> bool:
    loops = (node for node in user.ancestors(True) if isinstance(node, ir.ImpliedDo))
    return any(loop.variable is symbol and not user.is_descendant_of(loop.bounds) for loop in loops)


def _is_declared(symbol: ir.Symbol) -> bool:
    return symbol.is_named_in("namelist") or not all(map(only_sets_access, symbol.declarations))


def _is_also_declared(symbol: ir.Symbol) -> bool:
    """Whether an imported name is the module's own in another #if branch."""
    entities = [node for node in symbol.declarations if isinstance(node, ir.Entity)]
    return any(clause.word in TYPE_WORDS for entity in entities for clause in entity.clauses)


def _require_stateless(symbol: ir.Symbol, user: ir.Node) -> None:
    advice = f"make '{symbol.name}' public in module '{symbol.scope.name}'"
    is_separate = any("module" in routine.prefixes for routine in symbol.routines)
    is_external = isinstance(symbol, ir.RoutineSymbol) and not symbol.has("pointer")
    is_enumerator = symbol.has("enumerator") and value_of(symbol) is None
    is_opaque = any(isinstance(node.parent, ir.CodeBlock) for node in symbol.declarations)
    if isinstance(symbol, ir.DataTypeSymbol):
        code, what = "private-type", "type, and a second definition would be a different type"
    elif is_separate or is_enumerator or is_opaque:
        code, what = "private-name", "name whose declaration cannot be repeated"
    elif symbol.is_constant or is_external:
        return
    else:
        code, what = "split-state", "variable, which code outside its module cannot reach"
    refuse(code, user, f"'{symbol.name}' is a private {what}", advice)
