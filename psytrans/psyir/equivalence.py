"""The one form in which two scopes are equal in all but their own names."""

from collections.abc import Callable, Hashable
from typing import Any, cast

from psytrans.psyir.declarations import Declares, Use
from psytrans.psyir.expressions import DataNode
from psytrans.psyir.node import Node
from psytrans.psyir.statements import Statement
from psytrans.psyir.symbols import DataSymbol, DataTypeSymbol, Symbol


def key_but_for_names(top: Node, outer: Callable[[Symbol], Hashable] | None) -> Hashable:
    """See `Scope.key_but_for_names`."""
    own = top.symbol if isinstance(top, Declares) and top.is_routine else None
    inner: dict[Symbol, int] = {}
    nodes = top.walk(Node, declarations=True)
    keywords = {n.keyword.lower() for n in nodes if isinstance(n, DataNode) and n.keyword}

    def spell(symbol: Any) -> Hashable:
        scope = symbol.scope
        within = scope is not None and (scope is top or scope.is_descendant_of(top))
        if within and symbol.is_argument and symbol.name.lower() in keywords:
            return symbol.name.lower(), str(symbol.datatype.element)
        if symbol is own or (within and _is_private_name(symbol)):
            implicit = symbol is not own and not symbol.declarations
            return inner.setdefault(symbol, len(inner)), implicit and str(symbol.datatype)
        if within and not symbol.is_import:
            return cast(Hashable, symbol.name.lower())
        return (outer and outer(symbol)) or cast(Hashable, symbol.identity)

    directives = [line for n in nodes if isinstance(n, Statement) for line in n.directives]
    return top.canonical(spell, _only_lists_names), tuple(directives)


def _only_lists_names(node: Node) -> bool:
    """Whether it is a USE that has no effect beyond the names that statements mention."""
    if not isinstance(node, Use) or not node.only:
        return False
    return not any(item.symbol.is_generic or "(" in item.symbol.name for item in node.imports)


def _is_private_name(symbol: Symbol) -> bool:
    """Whether nothing outside its scope depends on how a local is spelt."""
    if isinstance(symbol, DataSymbol | DataTypeSymbol):
        return not (symbol.is_import or symbol.is_unresolved or symbol.is_named_in("namelist"))
    internal = bool(symbol.routines) and not symbol.routines[0].is_interface_body
    return not symbol.is_import and (symbol.is_argument or internal)
