"""Replacing named constants by their values."""

from contextlib import suppress
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import numeric_of
from psytrans.errors import GenerationError
from psytrans.psyir import Operator
from psytrans.transformations.base import Transformation


@dataclass(eq=False)
class ReplaceReferenceByLiteralTrans(Transformation):
    """In a routine's statements and array bounds, write out the constants that are one literal.

    integer, parameter :: nz = 30; do k = 1, nz     ->     do k = 1, 30

    It returns the new literals. A constant whose literal is of another type or kind is left.
    """

    action = "replace the named constants"

    def rewrite(self, node: ir.Routine) -> list[ir.Node]:
        created: list[ir.Node] = []
        for use in node.walk(ir.Reference, declarations=True):
            if _is_replaceable(use) and (literal := _literal_for(use.symbol)):
                # The name of the literal's kind may not be in sight.
                with suppress(GenerationError), ir.transaction():
                    use.replace_with(literal)
                    created.append(literal)
        return created


def _is_replaceable(use: ir.Reference) -> bool:
    if type(use) is not ir.Reference or not isinstance(use.symbol, ir.DataSymbol):
        return False
    if isinstance(use.parent, ir.CodeBlock | ir.ComplexLiteral) or use.ancestor(ir.Include):
        return False
    if use.ancestor(ir.Specification):
        clause = use.ancestor(ir.Clause)
        return clause is not None and clause.word == "dimension"
    return True


def _literal_for(symbol: ir.Symbol) -> ir.DataNode | None:
    values = [clause.operands[0] for clause in symbol.clauses if clause.word == "="]
    if not symbol.is_constant or not symbol.is_scalar or len(values) != 1:
        return None
    value = values[0]
    is_negated = isinstance(value, ir.UnaryOperation) and value.operator is Operator.MINUS
    literal = value.nodes[0] if is_negated else value
    # A character constant is padded or cut to its declared length.
    if not isinstance(literal, ir.Literal) or literal.category is ir.Category.CHARACTER:
        return None
    numeric = numeric_of(symbol.datatype)
    is_certain = value.ancestor(ir.ConditionalGroup) is None
    return value.copy() if is_certain and numeric and numeric == numeric_of(literal) else None
