"""PropagateSizeTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    Variable,
    directive_obstacles,
    effects_of,
    invariance_obstacles,
    numeric_of,
    user_parallel_region,
)
from psytrans.analysis.aliases import is_indirect
from psytrans.transformations.arrays.fuse_array_expressions import remove_unused
from psytrans.transformations.base import Transformation
from psytrans.transformations.primitives import replace_statement


@dataclass(eq=False, kw_only=True)
class PropagateSizeTrans(Transformation):
    """Put the one value that a local integer ever has wherever it is read.

    n = size(a, 1)
    do i = 2, n - 1        ->        do i = 2, size(a, 1) - 1
    """

    action = "substitute this value"

    def check(self, assignment: ir.Assignment) -> Iterator[Obstacle]:
        routine, lhs, numeric = (
            assignment.ancestor(ir.Routine),
            assignment.lhs,
            numeric_of(assignment.lhs),
        )
        is_scalar = (
            numeric and numeric.is_integer and lhs.datatype.rank == 0 and not assignment.is_pointer
        )
        if (
            routine is None
            or type(lhs) is not ir.Reference
            or not is_scalar
            or numeric != numeric_of(assignment.rhs)
        ):
            yield Obstacle(
                "wrong-target", assignment, "it must give an integer scalar a value of its own kind"
            )
            return
        symbol, effects = lhs.symbol, effects_of(routine.nodes)
        is_own = (
            symbol.scope is routine and symbol.is_automatic and symbol is not routine.return_symbol
        )
        if not is_own or is_indirect(Variable.of(symbol)) or routine.routines:
            yield Obstacle(
                "not-local", lhs, f"'{symbol.name}' may be seen outside these statements"
            )
        for access in effects.touching(symbol):
            is_plain = (
                type(access.node) is ir.Reference
                and access.node.scope is routine
                and not isinstance(access.node.parent, ir.CodeBlock)
            )
            if (
                not is_plain
                or (access.writes and access.node is not lhs)
                or access in effects.exposed
            ):
                yield Obstacle(
                    "other-value", access.node, f"{access} may give or see another value"
                )
            elif statement := access.node.ancestor(ir.Statement, excluding=ir.DataNode):
                yield from directive_obstacles(
                    [statement] * bool(statement.directives or user_parallel_region(statement))
                )
        if any(type(call) is ir.Call for call in assignment.rhs.walk(ir.Call)):
            yield Obstacle(
                "side-effect", assignment.rhs, "the value would be computed again at each use"
            )
        yield from invariance_obstacles(assignment.rhs, list(routine.nodes))

    def rewrite(self, assignment: ir.Assignment) -> None:
        lhs = assignment.lhs
        assert isinstance(lhs, ir.Reference)
        for reference in assignment.scope.walk(ir.Reference):
            if reference.symbol is lhs.symbol and reference is not lhs:
                value = assignment.rhs.copy()
                is_passed = type(reference.parent) is ir.Call and isinstance(value, ir.Reference)
                reference.replace_with(ir.parenthesise(value) if is_passed else value)
        replace_statement(assignment, [])
        remove_unused([lhs.symbol])
