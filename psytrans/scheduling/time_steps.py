"""The cost model of blocking over time: how many steps to take in one sweep."""

from psytrans import psyir as ir
from psytrans import transformations
from psytrans.analysis import Variable, effects_of
from psytrans.lowering.costs import operations_in
from psytrans.scheduling.choices import Choices
from psytrans.scheduling.grouping import Group, candidate_groups
from psytrans.transformations import TransformationError

#: Memory is the limit below this many operations for each element that a sweep moves.
_OPERATIONS_PER_ELEMENT = 12
#: Each further step is another copy of the nests to schedule and to compile.
_MOST_NESTS = 24


def block_steps(
    loop: ir.Loop, parallel: bool, may_regroup: bool, choices: Choices
) -> ir.Loop | None:
    """Block a time loop whose whole body is one sweep. Returns the loop for the steps left over."""
    nests = [statement for statement in loop.loop_body.nodes if statement.walk(ir.Loop)]
    if (
        choices.time_steps == 1
        or not 1 < len(nests) <= _MOST_NESTS // 2
        or effects_of(loop.loop_body).jumps
    ):
        return None
    # Boundary rows may come first, and they do not show the direction.
    first = next((nest for nest in nests if len(nest.walk(ir.Loop)) > 1), nests[0])
    nests = [nest for nest in nests if nest.position >= first.position]
    statements = list(loop.loop_body.nodes[first.position :])
    group = next(iter(candidate_groups(statements, may_regroup, innermost=False)), None)
    if group is None or group.is_in_step or len(group.statements) < len(nests):
        return None
    steps = choices.time_steps or _steps_for(group)
    if steps == 1:
        return None
    try:
        rest: ir.Loop = transformations.BlockStepsTrans().apply(
            loop,
            group.along[0],
            steps=steps,
            tile_rows=choices.tile_rows,
            parallel=parallel,
            regroup=may_regroup,
            why="one sweep does too little arithmetic for the memory that it moves",
        )
    except TransformationError:
        return None
    return rest


def _steps_for(group: Group) -> int:
    """Planes of several steps would not stay in a core's cache, but rows do."""
    accesses = effects_of(group.statements).distinct()
    moved: set[tuple[Variable, bool]] = {
        (access.variable, access.writes)
        for access in accesses
        if len(access.variable.symbol.shape) == group.rank
        and not access.variable.symbol.is_automatic
    }
    operations = sum(map(operations_in, group.statements))
    if group.rank != 2 or operations >= _OPERATIONS_PER_ELEMENT * len(moved):
        return 1
    is_very_light = 3 * operations < _OPERATIONS_PER_ELEMENT * len(moved)
    return 4 if is_very_light and 4 * len(group.statements) <= _MOST_NESTS // 2 else 2
