"""The recipes behind --fuse and --openmp."""

from psytrans import psyir as ir
from psytrans import transformations
from psytrans.analysis import numeric_of, parallelism_of, user_calls
from psytrans.emit.trip_counts import limit_obstacles, repeats_a_call
from psytrans.lowering.nests import can_be_vector, is_short, is_too_coarse
from psytrans.psyir.intrinsics import FUNCTION_COST
from psytrans.scheduling.choices import DEFAULTS, Choices
from psytrans.scheduling.fusion import fuse_nests
from psytrans.scheduling.levels import separate_levels
from psytrans.scheduling.preparation import prepare_for_fusion
from psytrans.scheduling.steps import attempt, expose_loops
from psytrans.transformations.openmp.stack import (
    SAFE_STACK_BYTES,
    stack_bytes,
    stack_obstacles,
    too_large,
)


def schedule_fused(
    routine: ir.Routine,
    reproducible: bool = False,
    parallel: bool = False,
    choices: Choices = DEFAULTS,
) -> None:
    """Fuse a routine's nests and array expressions, with those of the subroutines it calls."""
    prepare_for_fusion(routine)
    fuse_nests(routine, parallel, may_regroup=not reproducible, choices=choices)


def schedule_openmp(
    routine: ir.Routine, reproducible: bool = False, choices: Choices = DEFAULTS
) -> None:
    """Fuse, then share out the outermost independent loop of each nest among threads."""
    if not routine.is_pure:
        _share_loops(routine, reproducible, choices)
    _keep_fixed_arrays_off_the_stack(routine)


def _share_loops(routine: ir.Routine, reproducible: bool, choices: Choices) -> None:
    if choices.fuse:
        schedule_fused(routine, reproducible, parallel=True, choices=choices)
    else:
        expose_loops(routine, fuse=False)
    separate_levels(routine)
    share = transformations.OMPParallelLoopTrans(
        omp_schedule="static", stack_bytes=SAFE_STACK_BYTES
    )
    for loop in routine.own_nodes(ir.Loop):
        if not loop.ancestor(ir.Directive) and not _is_better_left(loop):
            if not parallelism_of(loop, enough=1).obstacles:
                _keep_off_the_stack(loop)
                _simplify_header(loop, ir.OMPParallelDoDirective())
            is_shared = attempt(
                share, loop, enable_reductions=not reproducible, privatise_arrays=True
            )
            if is_shared and choices.fuse:
                _vectorise(loop, reproducible, choices)


def _vectorise(shared: ir.Loop, reproducible: bool, choices: Choices) -> None:
    """In a region a compiler forgets that arrays are distinct, and it keeps sums in order."""
    inner = [loop for loop in shared.loop_body.walk(ir.Loop) if not is_short(loop)]
    for loop in [loop for loop in inner if can_be_vector(loop, reproducible)]:
        if reproducible and any(map(_may_call_library, loop.walk(ir.DataNode))):
            continue
        sizes = [n.size for array in loop.walk(ir.ArrayReference) if (n := numeric_of(array))]
        # Overruling the compiler can halve the speed, so only a tuned schedule gives a width.
        is_chosen = choices.vector_bytes != DEFAULTS.vector_bytes
        lanes = choices.vector_bytes // max(4, *sizes or [8]) if is_chosen else None
        _simplify_header(loop, ir.OMPSimdDirective())
        attempt(
            transformations.OMPSimdTrans(simdlen=lanes), loop, enable_reductions=not reproducible
        )


def _may_call_library(node: ir.DataNode) -> bool:
    """The vector forms of functions such as EXP round differently from the scalar ones."""
    if isinstance(node, ir.IntrinsicCall):
        return node.intrinsic.description.cost >= FUNCTION_COST
    if isinstance(node, ir.Operation) and node.operator is ir.Operator.POW:
        exponent = numeric_of(node.operands[1])
        return exponent is None or not exponent.is_integer
    return isinstance(node, ir.Call)


def _simplify_header(loop: ir.Loop, directive: ir.LoopDirective) -> None:
    if any(map(repeats_a_call, (loop.start_expr, loop.stop_expr, loop.step_expr))) or any(
        limit_obstacles(directive, loop)
    ):
        attempt(transformations.HoistLoopBoundExprTrans(), loop)


def _is_better_left(loop: ir.Loop) -> bool:
    """Whether a loop has too few trips to keep threads busy, and no long and serial ones."""
    inner = loop.loop_body.walk(ir.Loop)
    if not is_short(loop):
        return is_too_coarse(loop)
    if not inner:
        return not user_calls(loop)
    return not parallelism_of(inner[0], enough=1).obstacles


def _keep_off_the_stack(loop: ir.Loop) -> None:
    """A thread's copy of an automatic array is on its stack, which even a long row overflows."""
    private = parallelism_of(loop).private
    large = {obstacle.symbol for obstacle in stack_obstacles(loop, SAFE_STACK_BYTES)}
    wanted = (symbol for symbol in private if symbol in large or len(symbol.shape) > 1)
    _move_to_heap(loop, {symbol for symbol in wanted if not symbol.has("allocatable")})


def _keep_fixed_arrays_off_the_stack(routine: ir.Routine) -> None:
    """A compiler keeps large ones in static memory, until its flag for OpenMP is given."""
    if not routine.is_program:
        own = (symbol for symbol in routine.symbol_table.datasymbols if symbol.is_automatic)
        sizes: dict[ir.Symbol, int] = {symbol: stack_bytes(symbol) or 0 for symbol in own}
        _move_to_heap(routine, set(too_large(sizes, SAFE_STACK_BYTES)))


def _move_to_heap(code: ir.Node, arrays: set[ir.Symbol]) -> None:
    references = code.walk(ir.Reference) if arrays else []
    uses = {use.symbol: use for use in references if use.symbol in arrays}
    for use in uses.values():
        attempt(transformations.MakeAllocatableTrans(), use)
