"""The OpenMP recipe of the PSyclone peer: array syntax to loops, then the outermost that it can."""

from contextlib import suppress

from psyclone.psyir import nodes, transformations
from psyclone.psyir.transformations import TransformationError

REDUCTIONS = {"SUM": transformations.Sum2LoopTrans, "MAXVAL": transformations.Maxval2LoopTrans}


def attempt(transformation, node, **options):
    with suppress(TransformationError):
        transformation.apply(node, **options)


def trans(psyir):
    for routine in psyir.walk(nodes.Routine):
        if routine.symbol.is_pure or routine.symbol.is_elemental:
            continue
        for call in routine.walk(nodes.IntrinsicCall):
            if call.intrinsic.name in REDUCTIONS and call.ancestor(nodes.Routine):
                attempt(REDUCTIONS[call.intrinsic.name](), call)
        for assignment in routine.walk(nodes.Assignment):
            for reference in assignment.lhs.walk(nodes.Reference, stop_type=nodes.Reference):
                attempt(transformations.Reference2ArrayRangeTrans(), reference)
            attempt(transformations.ArrayAssignment2LoopsTrans(), assignment)
        share = transformations.OMPParallelLoopTrans(omp_schedule="static")
        for loop in routine.walk(nodes.Loop):
            if not loop.ancestor(nodes.Directive):
                attempt(share, loop, enable_reductions=True, privatise_arrays=True)
