"""Replacing the variables that follow a loop's counter by expressions in it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    ObstacleError,
    Variable,
    effects_of,
    invariance_obstacles,
    is_live_after,
    iteration_effects,
    linear,
    numeric_of,
    simplified,
    user_parallel_region,
    value_of,
)
from psytrans.analysis.aliases import is_indirect
from psytrans.errors import GenerationError
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.bodies import (
    can_be_expression,
    renaming_obstacles,
    substitute,
    uses_of,
)
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.iterations import Iterations
from psytrans.transformations.loops.legality import (
    exits_but_for_stops,
    loop_obstacles,
    varying_bounds,
)
from psytrans.transformations.loops.surroundings import assign, if_it_runs, site_of
from psytrans.transformations.primitives import insert_after, replace_statement


@dataclass(eq=False, kw_only=True)
class ReplaceInductionVariablesTrans(LoopTrans):
    """Replace scalars that depend only on the counter, or grow by a fixed step, by their values.

    do i = 1, n; k = i + 1; a(k) = 0; end do     ->     do i = 1, n; a(i + 1) = 0; end do

    It returns the statements that give them their last values, where those are needed.
    Variables that do not qualify are left, and that is no refusal.
    """

    action = "replace the loop's induction variables"

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        return loop_obstacles(node)

    @keeping_directives
    def rewrite(self, node: ir.Loop) -> list[ir.Node]:
        created: list[ir.Node] = []
        for statement in node.loop_body.nodes:
            if isinstance(statement, ir.Assignment) and _is_candidate(statement, node):
                with suppress(ObstacleError, GenerationError, _LeftAloneError), ir.transaction():
                    created += _replace(statement, node)
        return created


class _LeftAloneError(Exception):
    """The variable turned out not to qualify."""


def _is_candidate(statement: ir.Assignment, loop: ir.Loop) -> bool:
    """Whether this alone sets a scalar in the loop, to a value of its own type."""
    lhs, rhs, body = statement.lhs, statement.rhs, loop.loop_body
    if type(lhs) is not ir.Reference or statement.is_pointer or is_indirect(Variable.of(lhs)):
        return False
    numeric = numeric_of(lhs)
    if numeric is None or numeric != numeric_of(rhs) or lhs.datatype.rank != 0:
        return False
    is_computed = any(
        type(node) is not ir.IntrinsicCall for node in rhs.walk((ir.Call, ir.CodeBlock))
    )
    if numeric.category is ir.Category.CHARACTER or is_computed or rhs.datatype.rank != 0:
        return False
    effects = iteration_effects(loop)
    writes = [access for access in effects.touching(lhs.symbol) if access.writes]
    if len(writes) != 1 or len(effects_of(statement).writes) != 1 or effects.labels:
        return False
    # An inner implied DO or FORALL would capture a name in the value.
    names = {use.symbol for use in rhs.walk(ir.Reference)}
    binders = body.walk((ir.ImpliedDo, ir.IndexRange, ir.ConcurrentLoop))
    if any(getattr(binder, "variable", None) in names for binder in binders):
        return False
    return not user_parallel_region(loop) and not any(renaming_obstacles(body.nodes, lhs.symbol))


def _replace(statement: ir.Assignment, loop: ir.Loop) -> list[ir.Node]:
    assert isinstance(statement.lhs, ir.Reference)
    symbol, body, position = statement.lhs.symbol, loop.loop_body.nodes, statement.position
    before, after = uses_of(body[:position], symbol), uses_of(body[position + 1 :], symbol)
    iterations, is_live = Iterations(loop), is_live_after(loop, symbol)
    is_carried = bool(uses_of([statement.rhs], symbol))
    leaves_early = next(exits_but_for_stops(loop), None) is not None
    if is_live or is_carried:
        may_skip = any(jump.kind != "stop" for jump in effects_of(body[:position]).jumps)
        if may_skip or (is_live and leaves_early) or next(varying_bounds(loop, loop), None):
            raise _LeftAloneError
    if leaves_early and not _only_exits(loop):
        raise _LeftAloneError
    if is_carried:
        early, value = _growing(statement, loop, iterations)
        _substitute_all(before, early)
    elif before or invariance_obstacles(statement.rhs, list(body)):
        raise _LeftAloneError
    else:
        value = statement.rhs.copy()
    numeric = numeric_of(statement.lhs)
    # Parentheses keep the rounding that storing a real value gave.
    is_exact = (numeric and numeric.is_integer) or not isinstance(value, ir.Operation)
    _substitute_all(after, value if is_exact else ir.parenthesise(value.copy()))
    replace_statement(statement, [])
    if not is_live:
        return []
    last = assign(symbol, value)
    for use in uses_of([last.rhs], loop.variable):
        use.replace_with(iterations.last())
    ending = if_it_runs(iterations, [last])
    insert_after(site_of(loop), ending)
    return ending


def _only_exits(loop: ir.Loop) -> bool:
    nodes = (obstacle.node for obstacle in exits_but_for_stops(loop))
    return all(isinstance(node, ir.Exit) and node.target is loop for node in nodes)


def _growing(
    statement: ir.Assignment, loop: ir.Loop, iterations: Iterations
) -> tuple[ir.DataNode, ir.DataNode]:
    """For `k = k + c`, its values before and after, in terms of its value before the loop."""
    parts = [statement.lhs, *statement.rhs.walk((ir.Literal, ir.Reference), ir.Reference)]
    types = [loop.variable.datatype, *(part.datatype for part in parts)]
    if any(datatype != ir.INTEGER_TYPE for datatype in types):
        raise _LeftAloneError
    growth = linear(statement.rhs, fold=False) - linear(statement.lhs)
    for node in (atom.node for atom in growth.atoms() if atom.node is not None):
        if invariance_obstacles(node, [loop]) or effects_of(node).touching(loop.variable):
            raise _LeftAloneError
    # With a unit step, the variable travels at least as far as the counter.
    build = iterations.build if iterations.stride in (1, -1) else iterations.across
    done = build("(counter - start)/step", counter=loop.variable)
    old, size = statement.lhs, growth.expression()
    early, late = (
        simplified(iterations.build(template, old=old, done=done, by=size))
        for template in ("old + done*by", "old + (done + 1)*by")
    )
    return early, late


def _substitute_all(uses: list[ir.Reference], value: ir.DataNode) -> None:
    if not all(can_be_expression(use, value_of(value) is not None) for use in uses):
        raise _LeftAloneError
    substitute(uses, value)
