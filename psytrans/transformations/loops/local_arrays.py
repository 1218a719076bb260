"""Which local variables can be declared in another way."""

from psytrans import psyir as ir
from psytrans.analysis.expression_effects import has_bindings
from psytrans.psyir.declarations import TYPE_WORDS


def is_plain_local(symbol: ir.Symbol, routine: ir.Routine, *allowed: str) -> bool:
    """Whether a variable of plain data lasts for one call, with no attribute but `allowed`."""
    if symbol.scope is not routine or symbol is routine.return_symbol or not symbol.is_known:
        return False
    table = routine.symbol_table
    if (
        not _is_plain_data(symbol.datatype.element)
        or not symbol.is_automatic
        or table.mentions_of(symbol)
    ):
        return False
    if any(clause.word not in {*TYPE_WORDS, "dimension", *allowed} for clause in symbol.clauses):
        return False
    if any(
        node.ancestor((ir.ConditionalGroup, ir.Include), limit=routine)
        for node in symbol.declarations
    ):
        return False
    uses = routine.specification.walk(ir.Reference, declarations=True)
    return all(use.symbol is not symbol for use in uses) and not table.may_be_used_unseen(symbol)


def _is_plain_data(element: ir.DataType) -> bool:
    """Whether nothing is done to a value of a type when its variable comes or goes."""
    if isinstance(element, ir.ScalarType):
        return True
    if not isinstance(element, ir.DataTypeSymbol) or has_bindings(element):
        return False
    definition = next(
        node for node in element.definition.declarations if isinstance(node, ir.TypeDefinition)
    )
    return not definition.parent_type and all(
        part.initial_value is None
        and not part.has("allocatable", "pointer", "len", "kind")
        and _is_plain_data(part.datatype.element)
        for part in definition.symbol_table.datasymbols
    )
