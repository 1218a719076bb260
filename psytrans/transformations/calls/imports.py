"""The USE statements by which a copy of a routine sees what it saw through its module."""

from collections import defaultdict
from typing import NamedTuple, cast

from psytrans import psyir as ir
from psytrans.analysis import refuse
from psytrans.transformations.calls.guards import Guard, guard_of, guarded, one_holds

ACCESS_WORDS = ("public", "private", "protected")


class _Use(NamedTuple):
    guard: Guard
    module: str
    nature: str = ""
    only: bool = True


class Imports:
    """Gathers the names to import. Each is a `symbol` of the module, and `local` in the copy."""

    def __init__(self) -> None:
        self._items: dict[_Use, list[ir.Node]] = defaultdict(list)

    def from_the_module(self, symbol: ir.Symbol, local: ir.Symbol) -> None:
        declaring = (node for node in symbol.declarations if not only_sets_access(node))
        places = [*declaring, *(use for use, _ in import_sources(symbol))]
        guards = list(dict.fromkeys(guard_of(node, symbol.scope) for node in places))
        for guard in [()] if not guards or one_holds(guards) else guards:
            self._add(_Use(guard, symbol.scope.name), local, symbol.name)

    def as_the_module_does(self, symbol: ir.Symbol, local: ir.Symbol) -> None:
        for use, name in import_sources(symbol):
            self._add(_Use(guard_of(use, use.scope), use.module.name, use.nature), local, name)

    def _add(self, use: _Use, local: ir.Symbol, name: str) -> None:
        self._items[use].append(ir.Import(symbol=local, remote_name=name.lower()))

    def wildcard(self, use: ir.Use) -> list[ir.Node]:
        """Repeat a USE that has no ONLY. Returns its list of renames, to add to."""
        return self._items[_Use(guard_of(use, use.scope), use.module.name, use.nature, only=False)]

    def write(self, copy: ir.Routine, original: ir.Routine) -> None:
        table, statements = copy.symbol_table, []
        for (guard, name, nature, only), items in self._items.items():
            module = table.entries.get(name.lower()) or table.enter(ir.ContainerSymbol(name))
            if not isinstance(module, ir.ContainerSymbol):
                reason = f"the copy must use module '{name}', but has something else of that name"
                refuse("captured-name", original, reason, "rename it")
            use = ir.Use(items, module=module, only=only, nature=nature)
            statements.append(guarded(use, guard))
        copy.specification.children[:0] = statements


def only_sets_access(node: ir.Node) -> bool:
    words = [clause.word for clause in node.clauses] if isinstance(node, ir.Entity) else []
    return bool(words) and all(word in ACCESS_WORDS for word in words)


def import_sources(symbol: ir.Symbol) -> list[tuple[ir.Use, str]]:
    """Each USE that gives a scope one of its symbols, with the name in that module."""
    key = symbol.name.lower()
    items = [node for node in symbol.declarations if isinstance(node, ir.Import)]
    listed = [(cast(ir.Use, item.parent), item.remote_name) for item in items]
    return listed + [(use, key) for use, _ in symbol.scope.symbol_table.wildcard_sources(key)]


def may_bring_unknown_names(use: ir.Use, table: ir.SymbolTable) -> bool:
    module = table.find_module(use.module)
    if module is None:
        return True
    inner = module.symbol_table
    return bool(inner.own_unknown_sources()) and not inner.has_default("private", always=True)


def drop_imports_from_hosts(copy: ir.Routine, destination: ir.Scope) -> None:
    """A module cannot use itself, and need not: the copy sees its names by host association."""
    scopes = (table.node for table in destination.symbol_table.chain())
    hosts = {host.name.lower(): host for host in scopes if isinstance(host, ir.Container)}
    for use in copy.walk(ir.Use, declarations=True):
        if host := hosts.get(use.module.name.lower()):
            _see_through_host(use, host)


def _see_through_host(use: ir.Use, host: ir.Scope) -> None:
    scope = use.scope
    table, symbols = scope.symbol_table, {}
    for name, symbol in list(table.entries.items()):
        for module, remote in symbol.imports:
            if module is use.module:
                symbols[symbol] = host.symbol_table.lookup(remote)
                table.entries.pop(name, None)
    use.detach()
    scope.substitute(symbols)
