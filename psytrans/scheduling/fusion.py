"""The fusion recipe for CPUs: fuse nests into sweeps of rows or blocks that stay in cache."""

from contextlib import suppress

from psytrans import psyir as ir
from psytrans import transformations
from psytrans.analysis import Variable, effects_of, parallelism_of
from psytrans.lowering.nests import can_be_vector, is_short, is_too_coarse
from psytrans.scheduling.choices import Choices
from psytrans.scheduling.grouping import candidate_groups
from psytrans.scheduling.steps import attempt
from psytrans.scheduling.time_steps import block_steps
from psytrans.transformations import TransformationError
from psytrans.transformations.fusion.chosen_elements import chooses_subscripts
from psytrans.transformations.fusion.early_reads import early_reads
from psytrans.transformations.fusion.pieces import comes_in
from psytrans.transformations.loops.partial_sums import summed_in

#: A loop of more statements has other work to do while it waits for a sum.
_LIGHT = 4


def fuse_nests(routine: ir.Routine, parallel: bool, may_regroup: bool, choices: Choices) -> None:
    """With `parallel`, what is fused stays, or becomes, a loop of independent iterations."""
    _rename_scalars(routine)
    _fuse_block(routine, parallel, may_regroup, choices, is_in_tile=False)


def simplify_loads(routine: ir.Routine) -> None:
    """Spare vector loops their gathers and masked loads."""
    for branch in routine.walk(ir.IfBlock):
        if branch.ancestor(ir.Loop) and chooses_subscripts(branch):
            attempt(transformations.ChooseElementsTrans(), branch)
    for loop in routine.walk(ir.Loop):
        if len(loop.walk(ir.Loop)) == 1 and early_reads(loop):
            attempt(transformations.ReadEarlyTrans(), loop)


def _rename_scalars(routine: ir.Routine) -> None:
    for assignment in routine.walk(ir.Assignment):
        lhs = assignment.lhs
        if type(lhs) is ir.Reference and _parts_nests(assignment, Variable.of(lhs)):
            attempt(transformations.RenameScalarTrans(), assignment)


def _parts_nests(assignment: ir.Assignment, variable: Variable) -> bool:
    """Whether it sets, for a later nest, a scalar that an earlier nest sets too."""
    at = assignment.position
    nests = [node for node in assignment.siblings if isinstance(node, ir.Loop)]
    is_set = any(n.position < at and effects_of(n).write_to(variable) for n in nests)
    return is_set and any(n.position > at and comes_in(n, variable) for n in nests)


def is_sequential(loop: ir.Node) -> bool:
    if not isinstance(loop, ir.Loop) or is_too_coarse(loop):
        return True
    return bool(parallelism_of(loop, at_run_time=True, enough=1).obstacles)


def _fuse_block(
    body: ir.Node, parallel: bool, may_regroup: bool, choices: Choices, is_in_tile: bool
) -> None:
    done: set[ir.Node] = set()
    if not is_in_tile:
        _sink_fills(body)
    while waiting := [node for node in body.nodes if node not in done]:
        statement = waiting[0]
        done.add(statement)
        if not statement.walk(ir.Loop) or statement.is_directive:
            continue
        groups = candidate_groups(waiting, may_regroup, innermost=not is_in_tile)
        choice = 0 if is_in_tile else choices.direction
        group = groups[min(choice, len(groups) - 1)] if groups else None
        try:
            loops = group and transformations.FuseNestsTrans().apply(
                group.statements,
                group.along,
                block=group.block(choices),
                tile_rows=choices.tile_rows,
                parallel=parallel,
                regroup=may_regroup,
                why=group.why,
            )
        except TransformationError:
            loops = None
        if group and loops:
            done.update(loops)
            if group.is_innermost:
                _sink_columns(loops[0], may_regroup)
            elif group.is_in_step and not is_in_tile:
                _fuse_block(loops[0].loop_body, False, may_regroup, choices, is_in_tile=True)
        elif is_in_tile or not parallel or is_sequential(statement):
            if isinstance(statement, ir.Loop) and not is_in_tile:
                if rest := block_steps(statement, parallel, may_regroup, choices):
                    statement = rest
                    done.add(rest)
            for inner in (part for part in statement.nodes if isinstance(part, ir.Schedule)):
                _fuse_block(inner, parallel, may_regroup, choices, is_in_tile)


def _sink_columns(tiles: ir.Loop, may_regroup: bool) -> None:
    for loop in tiles.loop_body.walk(ir.Loop):
        is_in_block = any(r.symbol is tiles.variable for r in loop.stop_expr.walk(ir.Reference))
        if is_in_block and loop.loop_body.walk(ir.Loop):
            attempt(transformations.LoopSinkTrans(regroup=may_regroup), loop)


def _sink_fills(body: ir.Node) -> None:
    """A work array that is filled before a time loop, and then written in it, cannot shrink."""
    loops = [node for node in body.nodes if isinstance(node, ir.Loop)]
    for at, fill in reversed(list(enumerate(loops))):
        assignments = fill.walk(ir.Assignment)
        if len(assignments) != 1 or not isinstance(lhs := assignments[0].lhs, ir.ArrayReference):
            continue
        if lhs.symbol.is_automatic and not assignments[0].rhs.walk(ir.ArrayReference):
            later = (loop for loop in loops[at + 1 :] if effects_of(loop).touching(lhs.symbol))
            user = next(later, None)
            if user and user.parent is body and len(user.loop_body.nodes) > 1:
                if effects_of(user).write_to(lhs.symbol):
                    attempt(transformations.SinkFillTrans(), fill, user)


def split_sums(routine: ir.Routine) -> None:
    """Without a directive, a compiler adds a row's terms one by one, and waits for each."""
    for loop in routine.own_nodes(ir.Loop):
        body, outer = loop.loop_body, loop.ancestor(ir.Loop)
        is_light = not body.walk((ir.Construct, ir.Call)) and len(body.nodes) <= _LIGHT
        if not is_light or outer is None or not summed_in(loop) or is_short(loop):
            continue
        if not is_sequential(outer) and can_be_vector(loop, reproducible=False):
            with suppress(TransformationError), ir.transaction():
                nests = [n for n in loop.ancestors() if not is_sequential(n)]
                transformations.PartialSumsTrans().apply(loop)
                if any(map(is_sequential, nests)):
                    raise TransformationError("a loop around it would not stay independent")
