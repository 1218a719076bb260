"""Write a schedule by hand, and edit it until it is the one that --openmp finds."""

from pathlib import Path

import psytrans
from psytrans.psyir import Loop
from psytrans.transformations import (
    FuseNestsTrans,
    LoopFuseTrans,
    OMPParallelLoopTrans,
    OMPSimdTrans,
)

SOURCE = Path(__file__).with_name("smooth.f90")


def fuse_the_outer_loops(tree):
    first, second = tree.walk(Loop, stop_type=Loop)
    OMPParallelLoopTrans().apply(LoopFuseTrans().apply(first, second))


def fuse_the_nests_and_shrink_flux(tree):
    """The diff showed another transformation, which also keeps only one row of `flux`."""
    loops = tree.walk(Loop, stop_type=Loop)
    (fused,) = FuseNestsTrans().apply(loops, along=loops, parallel=True, regroup=True)
    OMPParallelLoopTrans().apply(fused, privatise_arrays=True)


def match_the_details(tree):
    """The diff showed three more options, and a `simd` directive on each inner loop."""
    loops = tree.walk(Loop, stop_type=Loop)
    (fused,) = FuseNestsTrans().apply(loops, along=loops, parallel=True, regroup=True)
    share = OMPParallelLoopTrans(omp_schedule="static", stack_bytes=2**20)
    share.apply(fused, privatise_arrays=True, enable_reductions=True)
    for inner in fused.loop_body.walk(Loop):
        OMPSimdTrans().apply(inner, enable_reductions=True)


automatic = psytrans.read(SOURCE)
psytrans.schedule(automatic, "openmp")

for attempt in (fuse_the_outer_loops, fuse_the_nests_and_shrink_flux, match_the_details):
    mine = psytrans.read(SOURCE)
    attempt(mine)
    differences = psytrans.diff(mine, automatic)
    print(f"\n{attempt.__name__}:", *differences or ["The logs match."], sep="\n")

if psytrans.write(mine) == psytrans.write(automatic):
    print("So does the Fortran, byte for byte.")
