"""The recipe behind --opencl and `psytrans.load`."""

from typing import Any

from psytrans import psyir as ir
from psytrans.emit.offload_survey import is_offloaded
from psytrans.lowering import Target
from psytrans.scheduling.choices import DEFAULTS, Choices
from psytrans.scheduling.fusion import fuse_nests, simplify_loads, split_sums
from psytrans.scheduling.gpu import fuse_for_gpu
from psytrans.scheduling.levels import separate_levels
from psytrans.scheduling.preparation import prepare_for_fusion
from psytrans.scheduling.steps import (
    attempt,
    copy_in_array_syntax,
    expose_loops,
    with_callees,
)
from psytrans.transformations.opencl import OpenCLTrans


def schedule_for_device(routine: ir.Routine, target: Target, choices: Choices = DEFAULTS) -> None:
    """Schedule a routine for the Python host, which needs a mark only to carry kernels' options."""
    if is_offloaded(routine):
        return
    restructure(routine, target, choices)
    if kernel_options(choices):
        attempt(marker(target, choices), routine)


def kernel_options(choices: Choices) -> dict[str, Any]:
    chosen = {name: getattr(choices, name) for name in ("local_size", "vector_bytes")}
    return {name: value for name, value in chosen.items() if value != getattr(DEFAULTS, name)}


def marker(target: Target, choices: Choices) -> OpenCLTrans:
    options = kernel_options(choices)
    return OpenCLTrans(device_kind=target.kind, reproducible=target.reproducible, **options)


def restructure(routine: ir.Routine, target: Target, choices: Choices) -> None:
    """Get a routine, and those of its file that it calls, into the form that lowers best."""
    fuse = choices.fuse
    if fuse:
        prepare_for_fusion(routine)
    copy_in_array_syntax(routine)
    routines = with_callees([routine])
    for each in routines[1:] if fuse else routines:
        expose_loops(each, fuse)
    if not routine.is_pure:
        if fuse:
            _fuse(routine, target, choices)
        separate_levels(routine)


def _fuse(routine: ir.Routine, target: Target, choices: Choices) -> None:
    if target.kind == "gpu":
        fuse_for_gpu(routine, may_regroup=not target.reproducible)
    else:
        simplify_loads(routine)
        fuse_nests(routine, parallel=True, may_regroup=not target.reproducible, choices=choices)
        if not target.reproducible:
            split_sums(routine)  # For the host, which runs the loops that are too small to launch.
