"""Replacing work arrays by scalars."""

from contextlib import suppress
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    ObstacleError,
    effects_of,
    invariance_obstacles,
    is_live_after,
    iteration_effects,
    plain_type_of,
    refuse,
)
from psytrans.analysis.accesses import Mode
from psytrans.analysis.aliases import Variable, is_indirect
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.legality import exits_past_its_end, loop_obstacles
from psytrans.transformations.loops.uses import hiding_obstacles, symbols_in, takes_scalar, uses_of
from psytrans.transformations.primitives import declare


@dataclass(eq=False, kw_only=True)
class ScalarisationTrans(LoopTrans):
    """Replace by a scalar each array of which an iteration only sets and then reads one element.

    t(i) = 2*a(i); b(i) = t(i)     ->     t_scalar = 2*a(i); b(i) = t_scalar

    It returns the new references. Arrays that do not qualify are left, and that is no refusal.
    """

    action = "scalarise the loop's arrays"

    @keeping_directives
    def rewrite(self, node: ir.Loop) -> list[ir.Node]:
        if any(exits_past_its_end(node)) or any(loop_obstacles(node)):
            return []
        written = (access.node for access in iteration_effects(node).writes)
        arrays = dict.fromkeys(use.symbol for use in written if type(use) is ir.ArrayReference)
        created: list[ir.Node] = []
        for symbol in [symbol for symbol in arrays if _is_one_element(symbol, node)]:
            with suppress(ObstacleError), ir.transaction():
                created += _scalarise(symbol, node)
        return created


def _is_one_element(symbol: ir.Symbol, loop: ir.Loop) -> bool:
    """Whether each iteration uses one element of an array, whose values are not needed later."""
    if (
        not symbol.is_array
        or is_indirect(Variable.of(symbol))
        or not plain_type_of(symbol.datatype)
    ):
        return False
    body, uses = loop.loop_body.nodes, _value_uses(symbol, loop)
    first, named = uses[0], set(uses)
    if first.datatype.rank != 0 or not all(use == first and takes_scalar(use) for use in uses):
        return False
    for access in iteration_effects(loop).touching(symbol):
        is_unseen = access.node not in named and access.mode is not Mode.INQUIRE
        if is_unseen or access.mode is Mode.RESHAPE:
            return False
    if any(hiding_obstacles(body, symbols_in(*first.indices))):
        return False
    if any(invariance_obstacles(index, list(body)) for index in first.indices):
        return False
    # Two references that are spelt alike may name the variables of different blocks.
    is_in_sight = not any(use.ancestor(ir.Scope, limit=loop) for use in uses)
    return is_in_sight and not is_live_after(loop, symbol)


def _value_uses(symbol: ir.Symbol, loop: ir.Loop) -> list[ir.Reference]:
    """The array keeps its declaration, so SIZE and its like can go on asking about it."""
    accesses = iteration_effects(loop).touching(symbol)
    asked = {access.node for access in accesses if access.mode is Mode.INQUIRE}
    return [
        use
        for use in uses_of(loop.loop_body.nodes, symbol)
        if use.indices or use not in asked or not isinstance(use.parent, ir.IntrinsicCall)
    ]


def _scalarise(symbol: ir.Symbol, loop: ir.Loop) -> list[ir.Node]:
    scalar = declare(loop, f"{symbol.name}_scalar", symbol.datatype.element)
    created: list[ir.Node] = []
    for use in _value_uses(symbol, loop):
        created.append(ir.Reference(scalar))
        use.replace_with(created[-1])
    if any(read.variable.symbol is scalar for read in effects_of(loop.loop_body).exposed):
        refuse("carried-dependence", loop, f"'{symbol.name}' may be read before it is set")
    return created
