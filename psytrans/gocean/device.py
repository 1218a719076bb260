"""dl_esm_inf's device hooks, through which fields stay on an OpenCL device between invokes."""

from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.gocean.nodes import HaloExchange
from psytrans.opencl.fortran_expressions import RUNTIME_MODULE, raw_routine

_COMPONENTS = ("data_on_device", "read_from_device_f", "write_to_device_f")
_PART = ("startx", "starty", "nx", "ny", "blocking")


@dataclass(frozen=True)
class FieldHooks:
    """The hooks of one PSy layer."""

    module: ir.Container

    def _name(self, stem: str) -> str:
        return str(self.module.symbol_table.next_available_name(f"psy_{stem}"))

    def connections(self, routine: ir.Routine) -> list[str]:
        return [f"call {self._name('connect')}({field.name})" for field in _fields(routine)]

    def announces(self, statement: ir.Node) -> bool:
        return isinstance(statement, HaloExchange)

    def define(self) -> None:
        connect, read, write = map(self._name, ("connect", "read_field", "write_field"))
        lines = [
            "type(r2d_field), intent(inout) :: field",
            "field%data_on_device = .true.",
            f"field%read_from_device_f => {read}",
            f"field%write_to_device_f => {write}",
        ]
        # The library announces four messages at most, which leaves out a halo's corners. They lie
        # beside the edges that it sends.
        beside = "[startx - 1, startx + nx, starty - 1, starty + ny]"
        exact = "[startx, startx + nx - 1, starty, starty + ny - 1]"
        self.module.children += [
            raw_routine(connect, ["field"], lines),
            raw_routine(read, ["device", "host", *_PART], _hook("will_use", "inout", beside)),
            raw_routine(write, ["host", "device", *_PART], _hook("wrote", "in", exact)),
        ]


def hooks_for(invoke: ir.Routine) -> FieldHooks | None:
    """A library with no hooks may hand its arrays to MPI unannounced, so they stay on the host."""
    module = invoke.ancestor(ir.Container)
    return FieldHooks(module) if module and _fields(invoke) else None


def _fields(invoke: ir.Routine) -> list[ir.Symbol]:
    dummies = invoke.symbol_table.argument_list
    return [dummy for dummy in dummies if all(map(dummy.component, _COMPONENTS))]


def _hook(action: str, intent: str, box: str) -> list[str]:
    return [
        "use, intrinsic :: iso_c_binding, only: c_ptr",
        f"use {RUNTIME_MODULE}, only: psy_view, psy_{action}",
        "type(c_ptr), intent(in) :: device",
        f"real(go_wp), target, intent({intent}) :: host(:,:)",
        "integer, intent(in) :: startx, starty, nx, ny",
        "logical, intent(in) :: blocking",
        f"call psy_{action}(psy_view(host), {box})",
    ]
