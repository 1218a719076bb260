"""The Fortran that is not part of any of the user's routines: kernels' source, and the runtime."""

import re
from hashlib import sha256
from importlib.resources import files

from psytrans import psyir as ir
from psytrans.lowering import Target
from psytrans.lowering.code import Kernel
from psytrans.opencl.c_source import c_source, needs_doubles
from psytrans.opencl.fortran_expressions import RUNTIME_MODULE, quoted, raw_routine

#: Each uses only those before it.
_RUNTIME_PARTS = (
    *("intrinsics", "system", "profile", "device", "views"),
    *("pool", "changes", "pages", "copies", "parked", "table", "workers", "kept", "runtime"),
)
#: A statement may have only so many continuation lines.
_LONGEST_LINE = 1500


def runtime_source() -> str:
    folder = files("psytrans.opencl") / "fortran_runtime"
    parts = [(folder / f"{part}.f90").read_text("utf-8") for part in _RUNTIME_PARTS]
    head = "! The runtime for the output of `psytrans --opencl`. Link it with -lOpenCL.\n"
    return "\n".join([head, *parts])


class Program:
    """The kernels of one file, as an external subroutine that describes them to the runtime."""

    def __init__(self, kernels: list[Kernel], target: Target, units: list[str]) -> None:
        self.kernels, self.target = kernels, target
        self.source = c_source(kernels, target)
        # No two files of one program have units of the same names.
        digest = sha256(repr((units, target, self.source)).encode()).hexdigest()
        self.name = f"psy_kernels_{digest[:12]}"

    def subroutine(self) -> ir.Routine:
        flags = (self.target.kind == "cpu", needs_doubles(self.source))
        shares, doubles = (f".{str(flag).lower()}." for flag in flags)
        lines = [
            f"use {RUNTIME_MODULE}, only: psy_program",
            "type(psy_program), intent(inout) :: psy",
            f"call psy%start({len(self.kernels)}, shares_memory={shares}, needs_doubles={doubles}, "
            "default_kinds=[kind(0), kind(0.0), kind(0d0)])",
        ]
        for number, kernel in enumerate(self.kernels, 1):
            file = re.sub(r"[^ -~]|\\", "_", kernel.path.rpartition("/")[2])
            place = quoted(f"{file}:{kernel.lines[0]}")
            lines.append(f"call psy%kernel({number}, {quoted(kernel.name)}, {place})")
        for line in self.source.splitlines():
            *starts, last = re.findall(f".{{1,{_LONGEST_LINE}}}", line) or [""]
            lines += [f"call psy%line({quoted(start)}, goes_on=.true.)" for start in starts]
            lines.append(f"call psy%line({quoted(last)})")
        return raw_routine(self.name, ["psy"], lines)
