"""What --fuse, --openmp and --opencl do to an invoke before its loops are scheduled."""

from psytrans import psyir as ir
from psytrans.scheduling.steps import attempt
from psytrans.transformations.calls.inline import InlineTrans
from psytrans.transformations.calls.kernel_module_inline import KernelModuleInlineTrans


def prepare(invoke: ir.Routine, schedule: str, fuse: bool) -> None:
    for kernel in invoke.kernels():
        if not (fuse and attempt(InlineTrans(), kernel)):
            attempt(KernelModuleInlineTrans(), kernel)
