"""Which local variables can be declared in another way."""

from psytrans import psyir as ir
from psytrans.psyir.declarations import TYPE_WORDS


def is_plain_local(symbol: ir.Symbol, routine: ir.Routine, *allowed: str) -> bool:
    """Whether a number or array of them lasts for one call, with no attribute but `allowed`."""
    if symbol.scope is not routine or symbol is routine.return_symbol or not symbol.is_known:
        return False
    element, table = symbol.datatype.element, routine.symbol_table
    is_number = (
        isinstance(element, ir.ScalarType) and element.intrinsic is not ir.Category.CHARACTER
    )
    if not is_number or not symbol.is_automatic or table.mentions_of(symbol):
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
