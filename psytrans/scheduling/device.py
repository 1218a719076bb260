"""The recipe behind --opencl and `psytrans.load`."""

from psytrans import psyir as ir
from psytrans.lowering import Target
from psytrans.scheduling.fusion import fuse_nests
from psytrans.scheduling.gpu import fuse_for_gpu
from psytrans.scheduling.steps import (
    expose_loops,
    inline_loops,
    localise_array_syntax,
    with_callees,
)


def schedule_for_device(routine: ir.Routine, target: Target, fuse: bool = True) -> None:
    """Get a routine, and those of its file that it calls, into the form that lowers best."""
    if fuse:
        inline_loops(routine)
    localise_array_syntax(routine)
    for each in with_callees([routine]):
        expose_loops(each, fuse)
    if not fuse or routine.is_pure:
        return
    if target.kind == "gpu":
        fuse_for_gpu(routine, may_regroup=not target.reproducible)
    else:
        fuse_nests(routine, parallel=True, may_regroup=not target.reproducible)
