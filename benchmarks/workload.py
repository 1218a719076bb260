"""A workload: kernel.f90 holds the routine `run`, and main.f90 times it and prints check sums."""

import math
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import psytrans
from psytrans.analysis import numeric_of
from psytrans.fortran import parse_statements
from psytrans.opencl.memory import dtype_of
from psytrans.psyir import Call

WORKLOADS = sorted(path.parent for path in Path(__file__).parent.glob("workloads/*/main.f90"))
FLAGS = ("-O3", "-march=native", "-ffree-line-length-none")
PSYTRANS = (sys.executable, "-m", "psytrans")


def call(*command, cwd, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


@dataclass
class Report:
    seconds: float
    checks: list[float]
    tolerance: float

    def agrees_with(self, other):
        pairs = zip(self.checks, other.checks, strict=True)
        return all(math.isclose(mine, theirs, rel_tol=other.tolerance) for mine, theirs in pairs)


@dataclass
class Program:
    path: Path

    @classmethod
    def build(cls, folder, workload, tool=(), flags=()):
        """Compile a workload, after passing its kernel through a tool if one is given."""
        folder.mkdir(parents=True)
        sources = [workload / "kernel.f90", workload / "main.f90"]
        if tool:
            call(*tool, "-o", "out.f90", sources[0], cwd=folder)
            sources[0] = "out.f90"
        if "--opencl" in tool:
            call(*PSYTRANS, "runtime", "-o", "runtime.f90", cwd=folder)
            sources, flags = ["runtime.f90", *sources], [*flags, "-lOpenCL"]
        call("gfortran", *FLAGS, *sources, *flags, "-o", "program", cwd=folder)
        return cls(folder / "program")

    def run(self, size, env=None):
        values = {"seconds": [], "check": [], "tolerance": []}
        for words in map(
            str.split, call(self.path, size, cwd=self.path.parent, env=env).splitlines()
        ):
            if len(words) == 2 and words[0] in values:
                values[words[0]].append(float(words[1]))
        return Report(values["seconds"][0], values["check"], min(values["tolerance"], default=1e-9))


def captured_call(folder, workload, size):
    """The arguments of `run` before and after the call, as the workload's own driver has them."""
    tree = psytrans.read(workload / "main.f90", include_dirs=[workload])
    (site,) = [site for site in tree.walk(Call) if site.routine.name == "run"]
    dummies = site.get_callees()[0].symbol_table.argument_list
    items = ", ".join(
        f"shape({text}), {text}" for text in (a.debug_string() for a in site.arguments)
    )
    for file, position in (("after", site.position + 1), ("before", site.position)):
        dump = f"open(9, file='{file}', access='stream'); write(9) {items}; close(9)"
        site.parent.children[position:position] = parse_statements(dump, site.scope.symbol_table)
    folder.mkdir(parents=True)
    (folder / "main.f90").write_text(psytrans.write(tree))
    call("gfortran", *FLAGS, workload / "kernel.f90", "main.f90", "-o", "program", cwd=folder)
    tolerance = Program(folder / "program").run(size).tolerance
    return _arguments(folder / "before", dummies), _arguments(folder / "after", dummies), tolerance


def _arguments(path, dummies):
    found = {}
    with path.open("rb") as stream:
        for dummy in dummies:
            shape = np.fromfile(stream, np.int32, len(dummy.shape))
            values = np.fromfile(stream, dtype_of(numeric_of(dummy.datatype)), math.prod(shape))
            found[dummy.name.lower()] = values.reshape(shape, order="F")
    path.unlink()
    return found


def run_from_python(routine, before, after, tolerance):
    """The time of one call through pyopencl, which must give what gfortran gave."""
    arguments = {name: value.copy(order="F") for name, value in before.items()}
    began = time.perf_counter()
    result = routine(**arguments)
    seconds = time.perf_counter() - began
    for name, value in vars(result).items():
        np.testing.assert_allclose(
            value, after[name], atol=100 * tolerance * np.abs(after[name]).max()
        )
    return seconds
