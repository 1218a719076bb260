"""The recipes behind --fuse and --openmp."""

from psytrans import psyir as ir
from psytrans import transformations
from psytrans.analysis import integer_value, numeric_of, parallelism_of, user_calls
from psytrans.lowering.nests import can_be_vector, is_short, is_too_coarse
from psytrans.psyir.intrinsics import FUNCTION_COST
from psytrans.scheduling.choices import DEFAULTS, Choices
from psytrans.scheduling.fusion import fuse_nests
from psytrans.scheduling.preparation import prepare_for_fusion
from psytrans.scheduling.steps import attempt, expose_loops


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
    if routine.is_pure:
        return
    if choices.fuse:
        schedule_fused(routine, reproducible, parallel=True, choices=choices)
    else:
        expose_loops(routine, fuse=False)
    share = transformations.OMPParallelLoopTrans(omp_schedule="static")
    for loop in routine.own_nodes(ir.Loop):
        if not loop.ancestor(ir.Directive) and not _is_better_left(loop):
            if not parallelism_of(loop).obstacles:
                _keep_off_the_stack(loop)
                _simplify_header(loop)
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
        _simplify_header(loop)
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


def _simplify_header(loop: ir.Loop) -> None:
    """When it optimises, gfortran 12 fails on a directive's loop if a bound repeats a call."""
    calls = [[call.debug_string() for call in bound.walk(ir.Call)] for bound in loop.nodes[:3]]
    if any(len(set(texts)) < len(texts) for texts in calls):
        attempt(transformations.HoistLoopBoundExprTrans(), loop)


def _is_better_left(loop: ir.Loop) -> bool:
    """Whether a loop has too few trips to keep threads busy, and no long and serial ones."""
    inner = loop.loop_body.walk(ir.Loop)
    if not is_short(loop):
        return is_too_coarse(loop)
    if not inner:
        return not user_calls(loop)
    return not parallelism_of(inner[0]).obstacles


def _keep_off_the_stack(loop: ir.Loop) -> None:
    """A thread's copy of an automatic array is on its stack, which even a long row overflows."""
    found = parallelism_of(loop)
    copied = [*found.private, *(reduction.symbol for reduction in found.reductions)]
    large = {s for s in copied if _may_be_large(s) and not s.has("allocatable")}
    uses = {use.symbol: use for use in loop.walk(ir.Reference) if use.symbol in large}
    for use in uses.values():
        attempt(transformations.MakeAllocatableTrans(), use)


def _may_be_large(symbol: ir.Symbol) -> bool:
    ends = [end for pair in symbol.shape for end in pair if isinstance(end, ir.DataNode)]
    return len(symbol.shape) > 1 or any(integer_value(end) is None for end in ends)
