"""What --fuse, --openmp and --opencl do to an invoke before its loops are scheduled."""

from psytrans import psyir as ir
from psytrans.analysis import Variable, effects_of, parallelism_of
from psytrans.gocean.device_schedule import GOArraysFromOneTrans
from psytrans.gocean.fuse import GOceanLoopFuseTrans
from psytrans.gocean.nodes import GOLoop
from psytrans.scheduling.steps import attempt
from psytrans.transformations.calls.inline import InlineTrans
from psytrans.transformations.calls.kernel_module_inline import KernelModuleInlineTrans
from psytrans.transformations.loops.chunk import ChunkLoopTrans
from psytrans.transformations.loops.swap import LoopSwapTrans

#: The columns that a thread takes at once, where rows depend on one another.
_STRIP = 256


class _LessParallelError(Exception):
    """Undoes a fusion."""


def prepare(invoke: ir.Routine, schedule: str, fuse: bool) -> None:
    for kernel in invoke.kernels():
        if not (schedule == "opencl" and fuse and attempt(InlineTrans(), kernel)):
            # A compiler inlines only what is in the file that it compiles.
            attempt(KernelModuleInlineTrans(), kernel)
    if schedule == "opencl" and fuse:
        attempt(GOArraysFromOneTrans(), invoke)
    if schedule != "opencl" and (fuse or schedule == "fuse"):
        fuse_rows(invoke, keep_parallel=schedule == "openmp")
    if schedule == "openmp":
        for loop in _nests(invoke):
            _share_columns(loop)


def _nests(invoke: ir.Routine) -> list[GOLoop]:
    return [node for node in invoke.nodes if isinstance(node, GOLoop)]


def _is_parallel(loop: ir.Loop) -> bool:
    return not parallelism_of(loop).obstacles


def _arrays(loop: ir.Loop) -> set[Variable]:
    variables = {access.variable for access in effects_of(loop).accesses}
    return {variable for variable in variables if (last := variable.path[-1]) and last.is_array}


def fuse_rows(invoke: ir.Routine, keep_parallel: bool) -> None:
    """Fuse the outer loops of neighbouring kernels, so that a row is used again while in cache."""
    group: GOLoop | None = None
    for loop in _nests(invoke):
        if not (group and _arrays(group) & _arrays(loop) and _fused(group, loop, keep_parallel)):
            group = loop


def _fused(first: GOLoop, second: GOLoop, keep_parallel: bool) -> bool:
    if keep_parallel and not (_is_parallel(first) and _is_parallel(second)):
        return False
    try:
        with ir.transaction():
            is_fused = attempt(GOceanLoopFuseTrans(), first, second, guard_loops=True)
            if is_fused and keep_parallel and not _is_parallel(first):
                raise _LessParallelError
    except _LessParallelError:
        return False
    return is_fused


def _share_columns(rows: GOLoop) -> None:
    """Where only columns are independent, loop over strips of them: threads then start once."""
    match rows.loop_body.nodes:
        case [GOLoop() as columns] if not _is_parallel(rows) and _is_parallel(columns):
            if attempt(ChunkLoopTrans(), columns, chunksize=_STRIP):
                attempt(LoopSwapTrans(), rows)
