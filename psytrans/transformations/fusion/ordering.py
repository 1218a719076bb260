"""Moving the statements that lie between fused ones out of their way."""

from psytrans import psyir as ir
from psytrans.analysis import (
    Access,
    Dependence,
    ObstacleError,
    directive_obstacles,
    effects_of,
    jump_obstacles,
    refuse_any,
)
from psytrans.transformations.fusion.pieces import outlasts


def conflict_between(first: ir.Node, second: ir.Node) -> tuple[Access, Access] | None:
    """Two accesses that keep statements in order. A scalar that each uses for itself does not."""

    def is_scratch(a: Access, b: Access) -> bool:
        variable = a.variable
        is_scalar = variable == b.variable and variable.symbol.is_scalar and not variable.components
        return is_scalar and not outlasts(first, variable) and not outlasts(second, variable)

    def find() -> tuple[Access, Access] | None:
        later = effects_of(second).distinct()
        for a in effects_of(first).distinct():
            for b in later:
                if (a.writes or b.writes) and a.conflicts_with(b) and not is_scratch(a, b):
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
                obstacle = dependence.obstacle("statements-between", "and must stay in order")
                raise ObstacleError(obstacle)
            passed.append(node)
            continue
        refuse_any((*jump_obstacles([node]), *directive_obstacles([node])))
        must_follow = any(conflict_between(other, node) for other in (*passed, *after))
        (after if must_follow else before).append(node)
    return before, after
