"""The recipes behind --fuse and --openmp."""

from psytrans import psyir as ir
from psytrans import transformations
from psytrans.scheduling.choices import DEFAULTS, Choices
from psytrans.scheduling.fusion import fuse_nests
from psytrans.scheduling.steps import attempt, expose_loops, inline_loops


def schedule_fused(
    routine: ir.Routine,
    reproducible: bool = False,
    parallel: bool = False,
    choices: Choices = DEFAULTS,
) -> None:
    """Fuse a routine's nests and array expressions, with those of the subroutines it calls."""
    inline_loops(routine)
    expose_loops(routine, fuse=True)
    fuse_nests(routine, parallel, may_regroup=not reproducible, choices=choices)


def schedule_openmp(
    routine: ir.Routine, reproducible: bool = False, fuse: bool = True, choices: Choices = DEFAULTS
) -> None:
    """Fuse, then share out the outermost independent loop of each nest among threads."""
    if routine.is_pure:
        return
    if fuse and choices.fuse:
        schedule_fused(routine, reproducible, parallel=True, choices=choices)
    else:
        expose_loops(routine, fuse=False)
    share = transformations.OMPParallelLoopTrans(omp_schedule="static")
    for loop in (loop for statement in routine.nodes for loop in statement.walk(ir.Loop)):
        if not loop.ancestor(ir.Directive):
            attempt(share, loop, enable_reductions=not reproducible, privatise_arrays=True)
