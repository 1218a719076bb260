"""OpenCLTrans, with the options that GOcean's scripts give."""

from dataclasses import dataclass, replace

from psytrans import psyir as ir
from psytrans.gocean.nodes import GOKern
from psytrans.psyir.edits import store
from psytrans.transformations.base import OptionError, Transformation
from psytrans.transformations.opencl import OpenCLTrans


@dataclass(eq=False, kw_only=True)
class GOSetOpenCLOptionsTrans(Transformation):
    """What `kernel.set_opencl_options(...)` does: leave options for GOOpenCLTrans."""

    #: The work-items in a work-group on a GPU.
    local_size: int | None = None
    #: It has no effect: kernels run in order, on one queue.
    queue_number: int | None = None

    action = "set this kernel's options"

    def rewrite(self, node: GOKern) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        for name, value in given.items():
            if type(value) is not int or value < (name == "local_size"):
                raise OptionError(f"{self.name}: '{name}' cannot be {value!r}")
        store(node, vars(node), "opencl_options", node.opencl_options | given)


@dataclass(eq=False, kw_only=True)
class GOOpenCLTrans(OpenCLTrans):
    """Run an invoke's loops as OpenCL kernels, in the largest work-groups that any asks for."""

    #: It has no effect: the results of kernels are there when they are used.
    end_barrier: bool = True
    #: It has no effect: kernels run in order.
    out_of_order: bool | None = None
    #: It has no effect: PSYTRANS_PROFILE times the kernels of any program.
    enable_profiling: bool | None = None

    def rewrite(self, nodes: list[ir.Statement]) -> ir.OpenCLRegion:
        kernels = [kernel for node in nodes for kernel in node.kernels()]
        sizes = filter(None, (kernel.opencl_options.get("local_size") for kernel in kernels))
        sized = replace(self, local_size=self.local_size or max(sizes, default=None))
        return OpenCLTrans.rewrite(sized, nodes)
