"""Replacing the variables that follow a loop's counter by expressions in it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    ObstacleError,
    effects_of,
    invariance_obstacles,
    is_live_after,
    iteration_effects,
    linear,
    simplified,
    user_parallel_region,
)
from psytrans.errors import GenerationError
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.iterations import Iterations
from psytrans.transformations.loops.legality import (
    exits_but_for_stops,
    exits_past_its_end,
    loop_obstacles,
    varying_bounds,
)
from psytrans.transformations.loops.surroundings import assign, if_it_runs, site_of
from psytrans.transformations.loops.uses import (
    can_be_expression,
    hiding_obstacles,
    renaming_obstacles,
    substitute,
    symbols_in,
    uses_of,
)
from psytrans.transformations.loops.variables import scalar_set_by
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
        if any(exits_past_its_end(node)) or user_parallel_region(node):
            return created
        for statement in node.loop_body.nodes:
            symbol = scalar_set_by(statement)
            if (
                symbol
                and isinstance(statement, ir.Assignment)
                and _alone_sets(statement, symbol, node)
            ):
                with suppress(ObstacleError, GenerationError, _LeftAloneError), ir.transaction():
                    created += _replace(statement, symbol, node)
        return created


class _LeftAloneError(Exception):
    """The variable turned out not to qualify."""


def _alone_sets(statement: ir.Assignment, symbol: ir.Symbol, loop: ir.Loop) -> bool:
    """Whether nothing else sets a scalar in the loop, and the value could stand for its uses."""
    rhs, body, effects = statement.rhs, loop.loop_body.nodes, iteration_effects(loop)
    if any(type(node) is not ir.IntrinsicCall for node in rhs.walk((ir.Call, ir.CodeBlock))):
        return False
    writes = [access for access in effects.touching(symbol) if access.writes]
    if len(writes) != 1 or len(effects_of(statement).writes) != 1 or effects.labels:
        return False
    return not any(renaming_obstacles(body, symbol))


def _replace(statement: ir.Assignment, symbol: ir.Symbol, loop: ir.Loop) -> list[ir.Node]:
    body, position = loop.loop_body.nodes, statement.position
    before, after = uses_of(body[:position], symbol), uses_of(body[position + 1 :], symbol)
    iterations, is_live = Iterations(loop), is_live_after(loop, symbol)
    is_carried = bool(uses_of([statement.rhs], symbol))
    if is_live or is_carried:
        may_skip = any(jump.kind != "stop" for jump in effects_of(body[:position]).jumps)
        is_cut_short = is_live and any(exits_but_for_stops(loop))
        if may_skip or is_cut_short or any(varying_bounds(loop, loop)):
            raise _LeftAloneError
    if is_carried:
        early, value = _growing(statement, loop, iterations)
        _substitute_all(before, early, loop)
    elif before or invariance_obstacles(statement.rhs, list(body)):
        raise _LeftAloneError
    else:
        value = statement.rhs.copy()
    # Parentheses keep the rounding that storing a real value gave.
    is_exact = symbol.datatype.category is ir.Category.INTEGER or not isinstance(
        value, ir.Operation
    )
    _substitute_all(after, value if is_exact else ir.parenthesise(value.copy()), loop)
    replace_statement(statement, [])
    if not is_live:
        return []
    last = assign(symbol, value)
    for use in uses_of([last.rhs], loop.variable):
        use.replace_with(iterations.last())
    ending = if_it_runs(iterations, [last])
    insert_after(site_of(loop), ending)
    return ending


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


def _substitute_all(uses: list[ir.Reference], value: ir.DataNode, loop: ir.Loop) -> None:
    is_hidden = any(hiding_obstacles(loop.loop_body.nodes, symbols_in(value)))
    if is_hidden or not all(can_be_expression(use, value) for use in uses):
        raise _LeftAloneError
    substitute(uses, value)
