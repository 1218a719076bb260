"""What the names in moved code stand for in its new scope. None may change its meaning."""

from typing import Any

from psytrans.errors import GenerationError
from psytrans.psyir.declarations import Declares
from psytrans.psyir.name_resolution import NameResolver
from psytrans.psyir.node import Node
from psytrans.psyir.statements import IntrinsicName
from psytrans.psyir.symbols import ContainerSymbol, RoutineSymbol, Symbol


def bindings_for(table: NameResolver, subtree: Node) -> dict[Symbol, Symbol]:
    """See `SymbolTable.bindings_for`."""
    nodes = subtree.walk(Node, declarations=True)
    inner = {node for node in nodes if node.is_scope}
    bindings: dict[Symbol, Symbol] = {}
    seen = {subtree.symbol} if isinstance(subtree, Declares) and subtree.is_routine else set()
    mentioned = [(node, symbol) for node in nodes for symbol in node.symbols()]
    for node, symbol in mentioned:
        if isinstance(symbol, IntrinsicName):
            scope = node.nearest_scope()
            here = (scope and scope.symbol_table.resolve(symbol.name)) or table.resolve(symbol.name)
            if here and not here.has("intrinsic") and not here.names_intrinsic:
                raise _captured(symbol, node)
        elif inner and symbol.scope not in inner and _is_hidden(symbol, node, inner):
            raise _captured(symbol, node)
        elif symbol not in seen:
            seen.add(symbol)
            if symbol.scope not in inner:
                bindings[symbol] = _binding(table, symbol, node)
            elif is_implicit(symbol) and table.resolve(symbol.name):
                # What a USE of its own brings in hides the host's names.
                if not (symbol.is_unresolved and symbol.table.own_unknown_sources()):
                    raise _captured(symbol, node)
    return {old: new for old, new in bindings.items() if new is not old}


def _binding(table: NameResolver, symbol: Symbol, node: Node) -> Symbol:
    here = table.resolve(symbol.name)
    if here is symbol or symbol.scope is None:
        return here or symbol
    if here is not None and here.identity == symbol.identity:
        return here
    is_external = isinstance(symbol, RoutineSymbol) and is_implicit(symbol)
    if is_external and (here is None or (type(here) is RoutineSymbol and is_implicit(here))):
        return here or symbol
    raise _captured(symbol, node)


def is_implicit(symbol: Symbol) -> bool:
    """Whether the symbol exists only because its name is used."""
    declared = symbol.declarations or symbol.is_import or symbol.is_argument or symbol.is_result
    return not declared and not isinstance(symbol, ContainerSymbol)


def _is_hidden(symbol: Symbol, node: Node, scopes: set[Node]) -> bool:
    """Whether, at a node that names an outer symbol, one of some scopes has another of its name."""
    for scope in node.ancestors():
        # The names of a type, or of an ASSOCIATE, are not seen by all that stands within it.
        if scope in scopes and scope.is_routine:
            other = scope.symbol_table.entries.get(symbol.name.lower())  # type: ignore[attr-defined]
            if other is not None and other.identity != symbol.identity:
                return True
    return False


def _captured(symbol: Any, node: Node) -> GenerationError:
    place = f"{node.location}: " if node.location else ""
    return GenerationError(
        f"{place}'{symbol.name}' would not mean the same in the scope it is being put in; "
        "rename it, or import or declare it there first"
    )
