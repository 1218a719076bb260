"""Replace a call by the body of its routine."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    ObstacleError,
    bind_arguments,
    effects_of,
    refuse,
    resolve_call,
)
from psytrans.analysis.aliases import STAND_INS
from psytrans.analysis.array_bounds import WITH_OWN_INDICES, own_indices
from psytrans.analysis.calls import mismatch_in, same_element, why_not_found
from psytrans.psyir.unknown_sources import is_standard_source
from psytrans.transformations.arrays.reference_to_range import whole_section
from psytrans.transformations.base import Transformation
from psytrans.transformations.calls.actuals import Actual
from psytrans.transformations.calls.arguments import ArgumentBinder
from psytrans.transformations.calls.body import ROUTINE_DIRECTIVE, InlinedBody
from psytrans.transformations.calls.captures import untyped_names
from psytrans.transformations.calls.copies import Copies, check_module_order, fresh_name
from psytrans.transformations.calls.directive_text import (
    directive_names,
    hidden_name_obstacle,
    hidden_names,
)
from psytrans.transformations.calls.fold_returns import fold_returns
from psytrans.transformations.calls.guards import guard_of, one_holds
from psytrans.transformations.calls.kernel_module_inline import is_added_bound
from psytrans.transformations.calls.labels import separate_construct_names, separate_labels
from psytrans.transformations.calls.portability import obstacles_to_copying, obstacles_to_moving
from psytrans.transformations.calls.standalone import Standalone
from psytrans.transformations.calls.values import replace_value
from psytrans.transformations.constants import may_not_compile
from psytrans.transformations.primitives import (
    enclosing_statement,
    evaluation_point,
    insert_before,
    statements,
)

#: What only a whole routine can hold.
_ROUTINE_ONLY = ("equivalence", "namelist", "data")


@dataclass
class InlineTrans(Transformation):
    """Replace a call by the statements of its routine, with the actual arguments in place.

        call clear(a(2:, j), n)              do i = 1, n
        ...                           ->       a(i + 1, j) = 0
        subroutine clear(v, n)               end do
          do i = 1, n; v(i) = 0; end do

    The routine's locals become the caller's, or those of a BLOCK if they need a scope of their
    own. A function's statements go before the one that calls it.
    """

    action = "inline this call"
    positional = ("routine",)

    #: The routine to inline, in place of the one that the call is found to reach.
    routine: ir.Routine | None = None
    #: Inline a routine even though its arguments do not seem to fit the call.
    allow_no_args_check_if_only_one_callee: bool = False
    #: Inline statements that are not understood, taking it that they neither return nor jump.
    permit_codeblocks: bool = False
    #: Inline even though the type of an argument is not known, taking it to fit.
    permit_unsupported_type_args: bool = False

    def overrules(self, obstacle: Obstacle) -> bool:
        return {
            "argument-mismatch": self.allow_no_args_check_if_only_one_callee,
            "opaque-statement": self.permit_codeblocks,
            "unknown-type": self.permit_unsupported_type_args,
        }.get(obstacle.code, False)

    def check(self, node: ir.Call) -> Iterator[Obstacle]:
        if is_added_bound(node):
            return
        routine, caller = self._callee(node), node.ancestor(ir.Routine)
        if caller is None or caller.file is None or node.ancestor(ir.Specification):
            yield Obstacle("not-executable", node, "the call is not in an executable statement")
            return
        if problem := mismatch_in(node, routine):
            yield Obstacle("argument-mismatch", node, problem)
        yield from _routine_obstacles(routine, node)
        yield from _index_obstacles(routine, node)
        yield from obstacles_to_copying(routine)
        yield from obstacles_to_moving(routine, caller)
        for actual in _actuals(node, routine):
            yield from actual.obstacles()

    def _callee(self, call: ir.Call) -> ir.Routine:
        routines = [self.routine] if self.routine else resolve_call(call)
        if routines is None:
            refuse("unknown-callee", call, why_not_found(call))
        guard = guard_of(routines[0], routines[0].host)
        if len(routines) > 1 or not one_holds([guard], guard_of(call)):
            reason = "which routine this reaches depends on #if, or on types that are not known"
            refuse("unknown-callee", call, reason, proven=False)
        return routines[0]

    def rewrite(self, node: ir.Call) -> list[ir.Node]:
        if is_added_bound(node):
            return []
        routine, statement = self._callee(node), enclosing_statement(node)
        actuals, is_expression = _actuals(node, routine), _is_one_expression(routine)
        on_elements = any(a.node and a.node.datatype.rank and not a.dummy.is_array for a in actuals)
        if on_elements:
            _require_elementwise(node, routine, actuals)
        clash = _order_obstacle(node, statement) if node is not statement else None
        copy = _copy_for(node, routine)
        _uncover_outer_names(copy, node)
        body = InlinedBody(routine, copy, statement)
        ArgumentBinder(body, node, is_expression).bind(actuals)
        _remove_returns(body, routine.name)
        body.allocate_automatic_arrays()
        separate_labels(body.block, body.caller)
        separate_construct_names(body.block, body.caller)
        body.check_text()
        body.check_shapes()
        if is_expression and not body.has_prelude and body.can_dissolve():
            with suppress(ObstacleError), ir.transaction():
                return [_replace_by_expression(node, body)]
        if node is not statement:
            evaluation_point(node)
        if clash:
            raise ObstacleError(clash)
        if on_elements:
            raise ObstacleError(_elemental_obstacle(node))
        return _replace_by_statements(node, body)


def _actuals(call: ir.Call, routine: ir.Routine) -> list[Actual]:
    bound = bind_arguments(call, routine)
    interfaces = resolve_call(call, bodies=False) or []
    dummies = routine.symbol_table.argument_list
    if len(interfaces) == 1 and interfaces[0].is_interface_body:
        # Keywords name the dummies of the interface.
        given = bind_arguments(call, interfaces[0]) or {}
        pairs = zip(interfaces[0].symbol_table.argument_list, dummies, strict=False)
        bound = {dummy: given[declared] for declared, dummy in pairs if declared in given}
    if bound is None:
        refuse("argument-count", call, "the arguments do not fit the routine")
    return [Actual(dummy, bound.get(dummy), call) for dummy in dummies]


def _routine_obstacles(routine: ir.Routine, call: ir.Call) -> Iterator[Obstacle]:
    table, name = routine.symbol_table, routine.name
    own_uses = sum(symbol is routine.symbol for _, symbol in table.nodes_naming(name))
    if call.is_descendant_of(routine) or own_uses > 1:
        yield Obstacle("recursive", call, f"'{name}' calls itself, so its body has no end")
    for caller in (node for node in call.ancestors() if isinstance(node, ir.Routine)):
        named = (symbol for _, symbol in table.nodes_naming(caller.name))
        if caller.symbol in named and "recursive" not in caller.prefixes:
            yield Obstacle(
                "recursive", call, f"'{name}' calls '{caller.name}', which is not RECURSIVE"
            )
    if routine.routines:
        advice = "inline its internal procedures first, and remove them"
        yield Obstacle("internal-procedure", routine.routines[0], f"'{name}' contains this", advice)
    if None in table.arguments:
        yield Obstacle("alternate-return", routine, f"'{name}' has alternate returns")
    if routine.return_symbol and routine.return_symbol.has("pointer"):
        yield Obstacle("pointer-result", routine, f"'{name}' returns a pointer")
    for _, symbol, clause in untyped_names(routine):
        if symbol.is_unresolved and not symbol.declarations and clause is not None:
            reason = f"'{symbol.name}' may be a local, or come from a module that was not found"
            yield Obstacle(
                "captured-name", routine, reason, "give its folder with -I", proven=False
            )
    for node in routine.walk(ir.Statement, declarations=True):
        entities = node.entities if isinstance(node, ir.Declaration) else ()
        is_common = any(entity.symbol.has("common") for entity in entities)
        is_opaque = isinstance(node, ir.CodeBlock) and node.kind in _ROUTINE_ONLY
        if is_common or is_opaque or isinstance(node, ir.StatementFunction | ir.TypeDefinition):
            yield Obstacle("routine-only", node, "this can stand only in a routine of its own")
        is_dropped = node is routine or node.ancestor(ir.Specification)
        lines = [line for line in node.directives if not ROUTINE_DIRECTIVE.match(line)]
        if node is routine and routine.closing:
            lines = routine.closing.directives
        if any(is_dropped or "default(none)" in "".join(line.lower().split()) for line in lines):
            yield Obstacle("user-directive", node, f"'{lines[0]}' would not hold in the caller")
    for word, user in hidden_names(routine.walk(ir.Statement, declarations=True)).items():
        is_same = table.resolve(word) is call.scope.symbol_table.resolve(word)
        if word in table.entries or not is_same:
            yield hidden_name_obstacle(word, user)
    for jump in effects_of(routine.nodes).jumps:
        if jump.kind == "unknown":
            reason = "this statement is not understood, so it may return or jump"
            advice = "pass permit_codeblocks=True if it does neither"
            yield Obstacle("opaque-statement", jump.node, reason, advice, proven=False)


def _index_obstacles(routine: ir.Routine, call: ir.Call) -> Iterator[Obstacle]:
    """The index of an implied DO or its like hides a variable, even from code that is moved in."""
    own = [index for node in routine.walk(WITH_OWN_INDICES) for index in own_indices(node)]
    around = [index for node in call.ancestors() for index in own_indices(node)]
    passed = [used.symbol for used in call.walk(ir.Reference)]
    named = [used.symbol for used in routine.walk(ir.Reference)] if around else []
    for indices, moved in ((own, [*passed, *routine.symbol_table.argument_list]), (around, named)):
        variables = {symbol.identity for symbol in moved if isinstance(symbol, ir.Symbol)}
        for index in indices:
            if index.identity in variables:
                reason = f"'{index.name}' is both a variable and the index of a construct"
                yield Obstacle("captured-name", call, reason, "give the index another name")


def _is_one_expression(routine: ir.Routine) -> bool:
    """Whether a function only assigns its result, a scalar that needs no conversion."""
    nodes = [node for node in routine.nodes if not isinstance(node, ir.Return)]
    result, only = routine.return_symbol, nodes[0] if len(nodes) == 1 else None
    if result is None or not isinstance(only, ir.Assignment) or only is not routine.nodes[0]:
        return False
    uses = [reference for reference in only.walk(ir.Reference) if reference.symbol is result]
    is_whole = len(uses) == 1 and uses[0] is only.lhs and type(only.lhs) is ir.Reference
    is_number = (
        isinstance(result.datatype, ir.ScalarType)
        and result.datatype.category is not ir.Category.CHARACTER
    )
    return is_whole and is_number and bool(same_element(result.datatype, only.rhs.datatype.element))


def _elemental_obstacle(call: ir.Call) -> Obstacle:
    reason = "the routine is applied to each element of an array, and its body is not elementwise"
    return Obstacle("elemental-call", call, reason, "apply ArrayAssignment2LoopsTrans first")


def _require_elementwise(call: ir.Call, routine: ir.Routine, actuals: list[Actual]) -> None:
    """Arrays can take the place of scalars only in one expression of elemental operations."""
    if not _is_one_expression(routine):
        raise ObstacleError(_elemental_obstacle(call))
    value = cast(ir.Assignment, routine.nodes[0]).rhs
    arrays = {actual.dummy for actual in actuals if actual.node and actual.node.datatype.rank}
    uses = [use for use in value.walk(ir.Reference) if use.symbol in arrays]
    around = [node for use in uses for node in use.ancestors() if isinstance(node, ir.DataNode)]
    is_elementwise = all(
        isinstance(node, ir.Operation) or (isinstance(node, ir.Call) and node.is_elemental)
        for node in around
    )
    if not uses or not is_elementwise or any(type(use) is not ir.Reference for use in uses):
        raise ObstacleError(_elemental_obstacle(call))


def _order_obstacle(call: ir.Call, statement: ir.Statement) -> Obstacle | None:
    """Why a function cannot be evaluated ahead of the rest of its statement."""
    own, inside = effects_of(call), set(call.walk(ir.Node))
    if not own.writes:
        return None
    for outer in call.ancestors():
        if isinstance(outer, ir.Operation) and outer.operator.is_logical and len(outer.nodes) > 1:
            reason = "the function has side effects, and a compiler may skip it here"
            return Obstacle("side-effect", call, reason, proven=False)
    callers = set(call.ancestors())
    for part in statement.nodes:
        for other in effects_of(part).accesses if isinstance(part, ir.DataNode) else ():
            is_target = isinstance(statement, ir.Assignment) and other.node is statement.lhs
            if other.node in inside or other.node in callers or is_target:
                continue
            # The language forbids a function to change what its statement reads, so code that
            # cannot be seen is trusted not to.
            relevant = [a for a in own.accesses if other.inner or a.variable not in STAND_INS]
            relevant = own.accesses if other.variable in STAND_INS else relevant
            if access := next((a for a in relevant if a.conflicts_with(other)), None):
                reason = f"{access} would be moved ahead of {other}"
                return Obstacle("side-effect", call, reason, related=(other.node,))
    return None


def _copy_for(call: ir.Call, routine: ir.Routine) -> ir.Routine:
    """A copy that names only what the caller's module can see. Private helpers are put there."""
    caller, module = cast(ir.Routine, call.ancestor(ir.Routine)), call.ancestor(ir.Container)
    assert module is not None
    own = ir.RoutineSymbol(fresh_name(routine.name, [routine]))

    def copy_of(symbol: ir.Symbol) -> ir.Symbol:
        if symbol is routine.symbol:
            return own
        if not module.is_module:
            reason = f"'{routine.name}' calls '{symbol.name}', which is private to its module"
            refuse("private-name", call, reason, f"make '{symbol.name}' public")
        copies = Copies(module, call.scope, guard_of(call, module))
        return copies.obtain([symbol], ir.Visibility.PRIVATE, [module])[0]

    copy = Standalone(routine, caller, copy_of, declares_all=True).build()
    if not routine.is_descendant_of(caller.host or caller):
        check_module_order(copy, caller)
    for name in copy.symbol_table.own_unknown_sources():
        if not is_standard_source(name):
            reason = f"the routine uses '{name}', whose names could hide the caller's"
            advice = "give its folder with -I"
            refuse("captured-name", call, reason, advice, proven=False)
    return copy


def _uncover_outer_names(copy: ir.Routine, call: ir.Call) -> None:
    """Rename the caller's locals that would hide an intrinsic, or a name of the callee's host."""
    nodes = copy.walk(ir.Node, declarations=True)
    inner, table = set(nodes), call.scope.symbol_table
    outer = {s: None for node in nodes[1:] for s in node.symbols() if s.scope not in inner}
    for symbol in outer:
        seen = table.resolve(symbol.name)
        if seen is None or seen.identity == symbol.identity:
            continue
        if seen.names_intrinsic or seen.has("intrinsic"):
            continue
        is_local = not isinstance(seen.scope, ir.Container) and isinstance(seen, ir.DataSymbol)
        is_named = seen.is_argument or seen.is_result or seen.is_named_in("namelist")
        is_named = is_named or bool(seen.unlisted_import)
        if not is_local or is_named or seen.name.lower() in directive_names(nodes):
            reason = f"the routine uses '{symbol.name}', which means something else in the caller"
            refuse("captured-name", call, reason, "rename the caller's")
        own = seen.scope.symbol_table
        own.rename_symbol(seen, own.next_available_name(seen.name))


def _remove_returns(body: InlinedBody, name: str) -> None:
    """A RETURN that no IF can stand for leaves a named BLOCK around the statements."""
    schedule = body.block.body
    fold_returns(schedule)
    returns = schedule.walk(ir.Return)
    if not returns:
        return
    label = body.caller.symbol_table.next_available_name(f"{name[:55]}_body")
    for statement in returns:
        is_last = statement.parent is schedule and statement.next_sibling is None
        (new,) = statements("continue") if is_last else [ir.Exit(construct_name=label)]
        insert_before(statement, [new])
        statement.detach()
    if any(jump.construct_name == label for jump in schedule.walk(ir.Exit)):
        body.enclose(label)


def _replace_by_expression(call: ir.Call, body: InlinedBody) -> ir.DataNode:
    value = cast(ir.Assignment, body.block.body.nodes[0].detach()).rhs.copy()
    body.drop(cast(ir.Symbol, body.result))
    body.dissolve()
    body.block.detach()
    new = replace_value(call, value)
    if may_not_compile(new, new):
        refuse("constant-result", new, "a compiler may reject this constant where it stands")
    return new


def _replace_by_statements(call: ir.Call, body: InlinedBody) -> list[ir.Node]:
    statement, block = body.statement, body.block
    body.release_allocatables()
    nodes: list[ir.Node] = body.dissolve() if body.can_dissolve() else [block]
    block.detach()
    insert_before(statement, nodes or statements("continue") * bool(statement.label))
    if body.result is None:
        statement.detach()
        return nodes
    if block.parent is not None:
        block.body.addchild(statement.detach())
    value = ir.Reference(body.result)
    # As a value, an array has lower bounds of 1.
    has_own_bounds = any(
        not isinstance(b.lower, ir.Node) or not ir.is_one(b.lower) for b in body.result.shape
    )
    call.replace_with(whole_section(value) if has_own_bounds else value)
    return nodes
