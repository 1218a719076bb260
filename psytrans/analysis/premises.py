"""What the IFs around some statements say of the integers in them."""

from collections.abc import Iterator

from psytrans import psyir as ir
from psytrans.analysis.effects import effects_of
from psytrans.analysis.symbolic import Condition, State, Values


def premises_of(statement: ir.Node) -> list[Condition]:
    """Tests such as `new /= old` that were true on the way to a statement, and still are."""

    def find() -> Iterator[Condition]:
        for body in statement.ancestors():
            if isinstance(body, ir.ConcurrentLoop | ir.Forall):
                return  # Its index may hide a variable that was tested.
            branch = body.parent
            if isinstance(branch, ir.IfBlock) and body is branch.if_body:
                for test in _inequalities(branch.condition):
                    whole = effects_of(branch)
                    if not whole.labels and not effects_of(test).conflict_with(whole):
                        yield Values([]).condition(test, State())

    return statement.root.cached(("premises", statement), lambda: list(find()))


def _inequalities(test: ir.DataNode) -> Iterator[ir.DataNode]:
    if isinstance(test, ir.Operation) and test.operator is ir.Operator.AND:
        for operand in test.operands:
            yield from _inequalities(operand)
    elif isinstance(test, ir.Operation) and test.operator is ir.Operator.NE:
        if all(operand.datatype.category is ir.Category.INTEGER for operand in test.operands):
            yield test
