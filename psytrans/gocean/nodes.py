"""The PSy layer is ordinary PSyIR. These classes add what scripts ask of it."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple, cast

from psytrans import psyir as ir
from psytrans.gocean.grid import Region
from psytrans.gocean.metadata import Kernel


class _Role(type):
    """Analyses know a call by its exact type, so it only plays these classes: see `Call.role`."""

    def __instancecheck__(cls, node: object) -> bool:
        return isinstance(node, ir.Call) and issubclass(node.role or object, cls)


class AlgorithmInvokeCall(ir.Call, metaclass=_Role):
    """A `call invoke(...)`, as `trans_alg` sees it."""


class HaloExchange(ir.Call, metaclass=_Role):
    """`call field%halo_exchange(depth)`."""

    #: The components that lead to the field's array, of which it changes only values.
    changed_part: tuple[str, ...]

    @property
    def field(self) -> ir.Symbol:
        return self.routine.symbol


class GOKern(ir.Call, metaclass=_Role):
    """The call of a kernel for one point."""

    is_kernel = True

    metadata: Kernel
    #: The bounds that its loops were made with, and those of its field's whole array.
    region: Region
    storage: Region
    #: What `set_opencl_options` has been given.
    opencl_options: dict[str, int]

    @property
    def name(self) -> str:
        """The name of the kernel's own subroutine, even once a copy is called instead."""
        return self.metadata.code.name

    @property
    def module_name(self) -> str:
        return str(self.metadata.code.scope.name)

    @property
    def index_offset(self) -> str:
        return self.metadata.index_offset

    @property
    def iterates_over(self) -> str:
        return self.metadata.iterates_over

    def get_kernel_schedule(self) -> ir.Routine:
        return self.get_callees()[0]

    def set_opencl_options(self, options: dict[str, int]) -> None:
        _transformation("GOSetOpenCLOptionsTrans")().apply(self, options)


class GOLoop(ir.Loop):
    """A loop over the rows of a field ("outer"), or along one ("inner")."""

    level = "outer"

    @property
    def loop_type(self) -> str:
        return self.level

    @property
    def fusion(self) -> Any:
        """What LoopFuseTrans hands over to."""
        return _transformation("GOceanLoopFuseTrans")

    @property
    def field_space(self) -> str:
        return cast(Kernel, self.kernels()[0].metadata).space_argument.space

    @property
    def iteration_space(self) -> str:
        return cast(Kernel, self.kernels()[0].metadata).iterates_over


class RangeGuard(ir.IfBlock):
    """Keeps statements to their own points, in loops that visit more. It compares only indices."""


class InvokeSchedule(ir.Routine):
    """The subroutine for one invoke."""

    @property
    def invoke(self) -> "Invoke":
        return Invoke(self)

    @property
    def device_hooks(self) -> Any:
        """What lets its fields stay on an OpenCL device, if their type allows."""
        return import_module("psytrans.gocean.device").hooks_for(self)

    def prepare_for_schedule(self, schedule: str, fuse: bool) -> None:
        """Called ahead of --fuse, --openmp and --opencl."""
        import_module("psytrans.gocean.recipes").prepare(self, schedule, fuse)


class Invoke(NamedTuple):
    """How scripts that take `psy` reach an InvokeSchedule."""

    schedule: InvokeSchedule

    @property
    def name(self) -> str:
        return self.schedule.name


class Invokes:
    def __init__(self, schedules: list[InvokeSchedule]) -> None:
        self.invoke_list = [schedule.invoke for schedule in schedules]
        self.invoke_map = {invoke.name: invoke for invoke in self.invoke_list}
        self.names = list(self.invoke_map)

    def __iter__(self) -> Iterator[Invoke]:
        return iter(self.invoke_list)

    def get(self, name: str) -> Invoke:
        found = self.invoke_map.get(name.lower()) or self.invoke_map.get(f"invoke_{name.lower()}")
        if found is None:
            raise KeyError(f"there is no invoke '{name}', only {', '.join(self.names) or 'none'}")
        return found


class PSyLayer(ir.FileContainer):
    """The file of one module, with a subroutine for each invoke of an algorithm file."""

    #: The algorithm file, which now calls those subroutines.
    algorithm: ir.FileContainer
    #: A message for each way in which a kernel's body does more than its metadata says.
    warnings: tuple[str, ...]

    @property
    def invokes(self) -> Invokes:
        return Invokes(self.walk(InvokeSchedule))


def _transformation(name: str) -> Any:
    """Transformations are built on these classes, and load only when one is wanted."""
    return getattr(import_module("psytrans.gocean"), name)
