"""Moving the statements that lie between fused ones out of their way."""

from psytrans import psyir as ir
from psytrans.analysis import (
    Access,
    Dependence,
    ObstacleError,
    Variable,
    directive_obstacles,
    effects_of,
    is_live_after,
    jump_obstacles,
)


def conflict_between(first: ir.Node, second: ir.Node) -> tuple[Access, Access] | None:
    """Two accesses that keep statements in order. A scalar that each uses for itself does not."""

    def is_scratch(statement: ir.Node, variable: Variable) -> bool:
        comes_in = any(read.variable == variable for read in effects_of(statement).exposed)
        return not comes_in and not is_live_after(statement, variable.symbol)

    def find() -> tuple[Access, Access] | None:
        later = effects_of(second).distinct()
        for a in effects_of(first).distinct():
            for b in (b for b in later if (a.writes or b.writes) and a.conflicts_with(b)):
                is_scalar = (
                    a.variable == b.variable
                    and a.variable.symbol.is_scalar
                    and not a.variable.components
                )
                if not (
                    is_scalar and is_scratch(first, a.variable) and is_scratch(second, a.variable)
                ):
                    return a, b
        return None

    return first.root.cached(("order", first, second), find)


def clear_the_way(statements: list[ir.Node]) -> tuple[list[ir.Node], list[ir.Node]]:
    """Of the statements between the given ones, those that go before them all, and after."""
    span = statements[0].siblings[statements[0].position : statements[-1].position + 1]
    chosen = set(statements)
    before: list[ir.Node] = []
    after: list[ir.Node] = []
    passed: list[ir.Node] = []
    for node in span:
        if node in chosen:
            for conflict in filter(None, (conflict_between(other, node) for other in after)):
                dependence = Dependence(*conflict, is_proven=False)
                raise ObstacleError(
                    dependence.obstacle("statements-between", "and must stay in order")
                )
            passed.append(node)
            continue
        for obstacle in (*jump_obstacles([node]), *directive_obstacles([node])):
            raise ObstacleError(obstacle)
        (
            after if any(conflict_between(other, node) for other in (*passed, *after)) else before
        ).append(node)
    return before, after
