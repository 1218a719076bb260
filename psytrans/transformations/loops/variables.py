"""Which variables can be renamed, replaced by their values, or declared in another way."""

from psytrans import psyir as ir
from psytrans.analysis import Variable, plain_type_of
from psytrans.analysis.aliases import is_indirect
from psytrans.analysis.expression_effects import has_bindings
from psytrans.psyir.declarations import TYPE_WORDS


def scalar_set_by(statement: ir.Node, may_convert: bool = False) -> ir.Symbol | None:
    """The plain scalar that a statement assigns to, if that does nothing but give it a value."""
    if not isinstance(statement, ir.Assignment) or type(statement.lhs) is not ir.Reference:
        return None
    symbol, numeric = statement.lhs.symbol, plain_type_of(statement.lhs)
    is_plain = symbol.is_scalar and not symbol.has("pointer", "allocatable", "volatile")
    if numeric is None or not is_plain or is_indirect(Variable.of(symbol)):
        return None
    return symbol if may_convert or numeric == plain_type_of(statement.rhs) else None


def is_plain_local(symbol: ir.Symbol, routine: ir.Routine, *allowed: str) -> bool:
    """Whether a variable of plain data lasts for one call, with no attribute but `allowed`."""
    if symbol.scope is not routine or symbol is routine.return_symbol or not symbol.is_known:
        return False
    table = routine.symbol_table
    if not symbol.is_automatic or table.mentions_of(symbol):
        return False
    if not _is_plain_data(symbol.datatype.element):
        return False
    if any(clause.word not in {*TYPE_WORDS, "dimension", *allowed} for clause in symbol.clauses):
        return False
    elsewhere = ir.ConditionalGroup, ir.Include
    if any(node.ancestor(elsewhere, limit=routine) for node in symbol.declarations):
        return False
    uses = routine.specification.walk(ir.Reference, declarations=True)
    return all(use.symbol is not symbol for use in uses) and not table.may_be_used_unseen(symbol)


def _is_plain_data(element: ir.DataType) -> bool:
    """Whether nothing is done to a value of a type when its variable comes or goes."""
    if isinstance(element, ir.ScalarType):
        return True
    definition = element.type_definition if isinstance(element, ir.DataTypeSymbol) else None
    if definition is None or definition.parent_type or has_bindings(element):
        return False
    return all(
        part.initial_value is None
        and not part.has("allocatable", "pointer", "len", "kind")
        and _is_plain_data(part.datatype.element)
        for part in definition.symbol_table.datasymbols
    )
