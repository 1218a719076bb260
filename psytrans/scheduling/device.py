"""The recipe behind --opencl and `psytrans.load`."""

from psytrans import psyir as ir
from psytrans.lowering import Target
from psytrans.scheduling.fusion import fuse_nests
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
    if fuse and target.kind == "cpu" and not routine.is_pure:
        fuse_nests(routine, parallel=True, may_regroup=not target.reproducible)
