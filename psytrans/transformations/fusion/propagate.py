"""PropagateSizeTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    directive_obstacles,
    effects_of,
    invariance_obstacles,
    refuse,
    user_calls,
    user_parallel_region,
)
from psytrans.analysis.calls import dummies_for
from psytrans.errors import SymbolError
from psytrans.transformations.base import Transformation
from psytrans.transformations.constants import may_not_compile
from psytrans.transformations.loops.uses import hiding_obstacles
from psytrans.transformations.loops.variables import scalar_set_by
from psytrans.transformations.primitives import replace_statement


@dataclass(eq=False, kw_only=True)
class PropagateSizeTrans(Transformation):
    """Put the one value that a local integer ever has wherever it is read.

    n = size(a, 1)
    do i = 2, n - 1        ->        do i = 2, size(a, 1) - 1

    If other routines can see the variable, the assignment must stand outside any construct, and it
    stays. It also stays for uses where a constant might not compile, as in `if (n > 0) x = 1./n`.
    """

    action = "substitute this value"

    def check(self, assignment: ir.Assignment) -> Iterator[Obstacle]:
        routine, lhs = assignment.ancestor(ir.Routine), assignment.lhs
        symbol = scalar_set_by(assignment)
        if routine is None or not symbol or symbol.datatype.category is not ir.Category.INTEGER:
            reason = "it must give a plain integer scalar a value of its own kind"
            yield Obstacle("wrong-target", assignment, reason)
            return
        is_own = _is_own(symbol, routine)
        span = _span(assignment, routine)
        effects, is_first = effects_of(span), assignment.parent is routine
        is_reached = is_own or (is_first and not effects_of(routine.nodes).labels)
        if not is_reached:
            reason = f"'{symbol.name}' may be seen outside these statements"
            yield Obstacle("not-local", lhs, reason)
        for access in effects.touching(symbol):
            is_other = (access.writes and access.node is not lhs) or access in effects.exposed
            is_hidden = not is_own and access.inner and isinstance(access.node, ir.Call)
            if is_other or not (is_hidden or _takes_any_value(access.node, routine)):
                reason = f"{access} may give or see another value"
                yield Obstacle("other-value", access.node, reason)
            elif statement := access.node.ancestor(ir.Statement, excluding=ir.DataNode):
                if statement.directives or user_parallel_region(statement):
                    yield from directive_obstacles([statement])
        yield from hiding_obstacles(span, {symbol})
        if user_calls(assignment.rhs):
            reason = "the value would be computed again at each use"
            yield Obstacle("side-effect", assignment.rhs, reason)
        yield from invariance_obstacles(assignment.rhs, span)

    def rewrite(self, assignment: ir.Assignment) -> None:
        lhs = assignment.lhs
        assert isinstance(lhs, ir.Reference)
        routine = assignment.scope
        found = (use for node in _span(assignment, routine) for use in node.walk(ir.Reference))
        uses = [use for use in found if use.symbol is lhs.symbol and use is not lhs]
        kept = {use for use in uses if may_not_compile(use, assignment.rhs)}
        for use in (use for use in uses if use not in kept):
            if _must_be_variable(use):
                refuse("other-value", use, "the callee is declared to change this")
            value = assignment.rhs.copy()
            is_passed = type(use.parent) is ir.Call and isinstance(value, ir.Reference)
            use.replace_with(ir.parenthesise(value) if is_passed else value)
        if kept or not _is_own(lhs.symbol, routine):
            return
        replace_statement(assignment, [])
        try:
            routine.symbol_table.remove(lhs.symbol)
        except SymbolError as error:
            refuse("not-local", routine, f"the value may still be needed: {error}")


def _is_own(symbol: ir.Symbol, routine: ir.Routine) -> bool:
    is_local = symbol.scope is routine and symbol.is_automatic and not routine.routines
    return is_local and symbol is not routine.return_symbol


def _span(assignment: ir.Assignment, routine: ir.Routine) -> list[ir.Node]:
    """The statements in which the variable must have no other value."""
    is_own = isinstance(assignment.lhs, ir.Reference) and _is_own(assignment.lhs.symbol, routine)
    return list(routine.nodes[0 if is_own else assignment.position :])


def _takes_any_value(node: ir.Node, routine: ir.Routine) -> bool:
    """Whether an expression can stand for a use, with its names meaning what they did."""
    if type(node) is not ir.Reference or node.scope is not routine:
        return False
    return not node.ancestor((ir.CodeBlock, ir.ImpliedDo, ir.Forall, ir.ConcurrentLoop))


def _must_be_variable(actual: ir.Reference) -> bool:
    """Whether it is passed for a dummy that is declared as written, even if it never is."""
    call = actual.parent
    dummies = dummies_for(actual, call) if type(call) is ir.Call else []
    return any(dummy.intent in (ir.Intent.WRITE, ir.Intent.READWRITE) for dummy in dummies)
