"""What comes before fusion: plain loops over plain local arrays, however they were written."""

from contextlib import suppress

from psytrans import psyir as ir
from psytrans import transformations
from psytrans.analysis import Mode, constant_bounds, effects_of
from psytrans.analysis.control import jumps_of
from psytrans.scheduling.steps import attempt, expose_loops, has_array_syntax, inline_loops
from psytrans.transformations.arrays.allocate_once import histories_in, is_settled
from psytrans.transformations.loops.iterations import Iterations

#: An innermost loop is unrolled if it has this few trips, and would become this few statements.
_MOST_TRIPS, _MOST_STATEMENTS = 9, 48


def prepare_for_fusion(routine: ir.Routine) -> None:
    _remove_associates(routine)
    if inline_loops(routine):
        _remove_associates(routine)
    # Some calls can be inlined only once the bounds of their arrays are known.
    if _settle_arrays(routine) and inline_loops(routine):
        _settle_arrays(routine)
    _order_concurrent_loops(routine)
    expose_loops(routine, fuse=True)
    for loop in routine.own_nodes(ir.Loop):
        if jumps_of(loop, ir.Cycle):
            attempt(transformations.RemoveCyclesTrans(), loop)
    _unroll_components(routine)
    for branch in routine.own_nodes(ir.IfBlock):
        if _sets_scalars_beside_nests(branch):
            attempt(transformations.SplitIfTrans(), branch)


def _remove_associates(routine: ir.Routine) -> None:
    """Nests inside one, or with one inside, cannot be fused."""
    for construct in reversed(routine.own_nodes(ir.Associate)):
        has_work = construct.walk(ir.Loop) or has_array_syntax(construct)
        if construct.form == "associate" and (has_work or construct.ancestor(ir.Loop)):
            attempt(transformations.RemoveAssociateTrans(), construct)


def _order_concurrent_loops(code: ir.Node) -> None:
    for statement in code.nodes:
        for loop in statement.walk(ir.ConcurrentLoop, stop_type=ir.ConcurrentLoop):
            with suppress(transformations.TransformationError):
                _order_concurrent_loops(transformations.DoConcurrent2LoopsTrans().apply(loop))


def _settle_arrays(routine: ir.Routine) -> bool:
    _propagate_sizes(routine)
    is_changed = _localise_arrays(routine)
    if all(is_settled(history, routine) for history in histories_in(routine).values()):
        return is_changed
    return attempt(transformations.AllocateOnceTrans(), routine) or is_changed


def _sets_scalars_beside_nests(branch: ir.IfBlock) -> bool:
    """Whether an IF among nests has a nest in one branch, and only scalars in the other."""
    bodies = [body for body in (branch.if_body, branch.else_body) if body and body.nodes]
    scalar = [body for body in bodies if not body.walk((ir.Loop, ir.ArrayReference, ir.Call))]
    is_among_nests = any(isinstance(node, ir.Loop) for node in branch.siblings)
    return len(bodies) == 2 and bool(scalar and branch.walk(ir.Loop)) and is_among_nests


def _propagate_sizes(routine: ir.Routine) -> None:
    """A copy of a size hides that two arrays conform, and in a loop it seems to vary."""
    bounds = [bound for loop in routine.own_nodes(ir.Loop) for bound in loop.nodes[:2]]
    bounds += [index for array in routine.own_nodes(ir.ArrayReference) for index in array.indices]
    sizes = {reference.symbol for bound in bounds for reference in bound.walk(ir.Reference)}
    for assignment in routine.own_nodes(ir.Assignment):
        if type(assignment.lhs) is ir.Reference and assignment.lhs.symbol in sizes:
            if _is_size(assignment, routine):
                attempt(transformations.PropagateSizeTrans(), assignment)


def _is_size(assignment: ir.Assignment, routine: ir.Routine) -> bool:
    reads, whole = effects_of(assignment.rhs).reads, effects_of(routine.nodes)
    if any(read.variable.symbol.is_array or whole.write_to(read.variable) for read in reads):
        return False
    return bool(assignment.ancestor(ir.Loop)) or len(assignment.rhs.walk(ir.Operation)) <= 1


def _localise_arrays(routine: ir.Routine) -> bool:
    is_changed = False
    changes = [
        access for access in effects_of(routine.nodes).accesses if access.mode is Mode.RESHAPE
    ]
    for access in changes:
        array, call = access.node, access.node.parent
        is_allocated = (
            isinstance(call, ir.IntrinsicCall) and call.intrinsic is ir.Intrinsic.ALLOCATE
        )
        if is_allocated and isinstance(array, ir.Reference) and array.is_descendant_of(routine):
            if array.member or not array.symbol.is_automatic:
                is_changed |= attempt(transformations.LocaliseArrayTrans(), array)
    return is_changed


def _unroll_components(routine: ir.Routine) -> None:
    """Loops over the few components of a vector are too short to share out or to vectorise."""
    for loop in reversed(routine.own_nodes(ir.Loop)):
        trips, body = Iterations(loop).count, loop.loop_body
        if trips is None or trips > _MOST_TRIPS or body.walk(ir.Loop):
            continue
        is_inside = loop.ancestor((ir.Loop, ir.WhileLoop))
        if is_inside and trips * len(body.walk(ir.Assignment)) <= _MOST_STATEMENTS:
            attempt(transformations.LoopUnrollTrans(), loop)
    fixed = (
        array for array in routine.own_nodes(ir.ArrayReference) if _is_fixed_local(array.symbol)
    )
    for array in {array.symbol: array for array in fixed}.values():
        attempt(transformations.SplitArrayTrans(), array)


def _is_fixed_local(symbol: ir.Symbol) -> bool:
    return symbol.is_automatic and constant_bounds(symbol) is not None
