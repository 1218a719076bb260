"""Mark the symbols whose declarations do not tell all there is to know about them."""

from psytrans.psyir import Branch, DataSymbol, Scope, Symbol, TypeDefinition
from psytrans.psyir.conditional import branches_disagree, guards_of, is_always_there
from psytrans.psyir.declarations import TYPE_WORDS, Entity
from psytrans.psyir.unknown_sources import is_standard_source


def mark_doubtful(scope: Scope) -> None:
    """Make each symbol unknown whose meaning depends on unseen text, or on an open #if."""
    table = scope.symbol_table
    is_type = isinstance(scope, TypeDefinition)
    is_hidden = not is_type and not all(map(is_standard_source, scope.specification.unseen))
    is_guarded = any(
        isinstance(node, Branch) or (node.source and node.source.is_pinned)
        for node in table.statements
    )
    if not (is_hidden or is_guarded):
        return
    may_save = table.has_default("save") and not table.has_default("save", always=True)
    for symbol in list(table.entries.values()):
        is_open = is_hidden and _could_gain_attributes(symbol)
        if (
            is_open
            or (may_save and _saved_by_default(symbol))
            or _depends_on_setting(symbol, is_type)
        ):
            symbol.is_unresolved = True
    scope.specification.forget_own()


def _could_gain_attributes(symbol: Symbol) -> bool:
    """Unseen text could save a variable, give it a type or bounds, or make it share storage."""
    if type(symbol) is not DataSymbol or symbol.is_import or symbol.is_constant:
        return False
    return not (symbol.is_argument and symbol.has(*TYPE_WORDS) and symbol.has("intent"))


def _saved_by_default(symbol: Symbol) -> bool:
    """Whether a variable is saved only because of a bare SAVE statement."""
    return type(symbol) is DataSymbol and symbol.is_static and not symbol.has("save", "=", "=>")


def _depends_on_setting(symbol: Symbol, is_component: bool) -> bool:
    declarations = [node for node in symbol.declarations if not _only_gives_access(node)]
    if symbol.table is None or not any(map(guards_of, declarations)):
        return False
    if branches_disagree(list(declarations)):
        return True
    if is_component or is_always_there(declarations):
        return False
    if symbol.is_argument or symbol.is_result:
        return symbol.table.may_type_implicitly()
    return symbol.table.could_mean_otherwise(symbol)


def _only_gives_access(node: object) -> bool:
    return isinstance(node, Entity) and {c.word for c in node.clauses} in ({"public"}, {"private"})
