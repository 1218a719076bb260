"""Giving each iteration its own part of a temporary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    dependences,
    effects_of,
    integer_value,
    iteration_effects,
    keeps_its_value,
    refuse,
    user_parallel_region,
)
from psytrans.analysis.dependences import Instances
from psytrans.analysis.expression_effects import is_variable
from psytrans.analysis.failures import may_fail
from psytrans.analysis.labels import ENTRY
from psytrans.transformations.base import OptionError
from psytrans.transformations.loops.base import LoopTrans
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.legality import is_temporary, loop_obstacles
from psytrans.transformations.loops.uses import hiding_obstacles, renaming_obstacles, uses_of
from psytrans.transformations.loops.variables import is_plain_local

MAX_RANK = 15


@dataclass(eq=False, kw_only=True)
class IncreaseRankLoopArraysTrans(LoopTrans):
    """Give local arrays or scalars a last dimension that a loop's counter runs through.

    real :: t(n); do j = 1, m; t(i) = ...     ->     real :: t(n, m); do j = 1, m; t(i, j) = ...

    It returns the new references.
    """

    action = "give the arrays a dimension"
    positional = ("arrays",)

    #: Names or symbols.
    arrays: Sequence[str | ir.Symbol] | None = None

    def check(self, node: ir.Loop) -> Iterator[Obstacle]:
        symbols = self._symbols(node)
        yield from loop_obstacles(node)
        if directive := user_parallel_region(node):
            yield Obstacle("user-directive", node, f"the directive '{directive}' applies here")
        if not integer_value(node.step_expr):
            yield Obstacle("variable-step", node.step_expr, "the step is not a constant")
        for bound in (node.start_expr, node.stop_expr):
            if not _is_known_on_entry(bound):
                reason = "this bound may not have its value yet when the routine is entered"
                yield Obstacle("not-invariant", bound, reason, proven=False)
        yield from hiding_obstacles(node.loop_body.nodes, {node.variable})
        for symbol in symbols:
            yield from _obstacles(symbol, node)

    @keeping_directives
    def rewrite(self, node: ir.Loop) -> list[ir.Node]:
        bounds = node.start_expr, node.stop_expr
        added = bounds if (integer_value(node.step_expr) or 0) > 0 else bounds[::-1]
        created: list[ir.Node] = []
        for symbol in self._symbols(node):
            for use in reversed(uses_of([symbol.scope], symbol)):
                indices = [index.copy() for index in use.indices]
                indices = indices or [ir.Range.create() for _ in symbol.shape]
                is_inside = use.is_descendant_of(node.loop_body)
                indices.append(ir.Reference(node.variable) if is_inside else ir.Range.create())
                created.append(ir.ArrayReference.create(symbol, indices))
                use.replace_with(created[-1])
            symbol.datatype = ir.ArrayType(symbol.datatype.element, [*symbol.shape, added])
        return created

    def _symbols(self, loop: ir.Loop) -> list[ir.Symbol]:
        if not isinstance(self.arrays, list | tuple) or not self.arrays:
            raise OptionError(f"{self.name}: 'arrays' must list the variables to give a dimension")
        table, symbols = loop.scope.symbol_table, []
        for array in self.arrays:
            symbol = table.lookup(array, otherwise=None) if isinstance(array, str) else array
            if symbol is None:
                refuse("no-such-array", loop, f"'{array}' is not declared")
            symbols.append(symbol)
        return list(dict.fromkeys(symbols))


def _is_known_on_entry(bound: ir.DataNode) -> bool:
    """Whether an expression can be the bound of a local array, with the value that it has here."""
    routine = bound.ancestor(ir.Routine)
    for use in bound.walk(ir.Reference):
        symbol = use.symbol
        if not isinstance(symbol, ir.Symbol):
            continue
        if symbol.scope is not routine and use.ancestor(ir.Scope) is not routine:
            return False
        is_outer = symbol.scope is not routine or symbol.is_import or symbol.has("common")
        is_given = symbol.is_argument and symbol.intent is not ir.Intent.WRITE
        if is_variable(use) and not is_outer and not is_given:
            return False
    is_integer = bound.datatype.category is ir.Category.INTEGER
    return is_integer and not may_fail(bound) and keeps_its_value(bound)


def _obstacles(symbol: ir.Symbol, loop: ir.Loop) -> Iterator[Obstacle]:
    routine, name = loop.ancestor(ir.Routine), symbol.name
    is_local = routine is not None and not routine.is_program and is_plain_local(symbol, routine)
    # A component or a substring would be in the way of the new subscript.
    element = symbol.datatype.element
    is_local &= element.category not in (None, ir.Category.CHARACTER)
    if routine is None or not is_local or len(symbol.shape) == MAX_RANK or symbol is loop.variable:
        yield Obstacle("not-local", loop, f"'{name}' is not a plain local variable of a routine")
        return
    labels = effects_of(routine.nodes).labels
    if ENTRY in labels:
        yield Obstacle("jump-in", loop, "the bounds may have no values at an ENTRY statement")
    yield from renaming_obstacles(loop.loop_body.nodes, symbol)
    for node, other in routine.symbol_table.nodes_naming(name):
        if other is symbol and not isinstance(node, ir.Entity) and not _can_take_index(node, loop):
            reason = f"'{name}' cannot be given another subscript here"
            yield Obstacle("other-use", node, reason)
    if not is_temporary(symbol, [loop]):
        # Values from before the loop reach every part, but those from another iteration do not.
        body = [loop.loop_body]
        others = {access.variable.symbol for access in iteration_effects(loop).accesses} - {symbol}
        is_repeated = loop.ancestor((ir.Loop, ir.WhileLoop, ir.OpaqueConstruct)) or labels

        def when(pair: Instances) -> str:
            return "true" if is_repeated else pair.earlier(loop)

        for found in dependences([loop], body, body, when, others):
            if found.first.writes and found.second.reads:
                yield found.obstacle("carried-dependence", "in different iterations")


def _can_take_index(use: ir.Node, loop: ir.Loop) -> bool:
    parent = use.parent
    if not isinstance(use, ir.Reference) or use.member or use.ancestor(ir.Specification):
        return False
    if not use.is_descendant_of(loop.loop_body):
        # Outside the loop it may only be filled, and every part is then filled alike.
        if not isinstance(parent, ir.Assignment) or use is not parent.lhs:
            return False
        return parent.rhs.datatype.rank == 0 and not use.ancestor((ir.Where, ir.Forall))
    if type(use) is ir.Reference and any(not ir.is_one(low) for low, _ in use.symbol.shape):
        # A section starts at 1, which an inquiry or an allocating assignment would see.
        is_inquiry = isinstance(parent, ir.IntrinsicCall) and parent.intrinsic.is_inquiry
        if is_inquiry or (isinstance(parent, ir.Assignment) and use is parent.rhs):
            return False
    inner = use.ancestor(ir.Scope, limit=loop)
    return inner is None and not isinstance(parent, ir.CodeBlock | ir.Association)
