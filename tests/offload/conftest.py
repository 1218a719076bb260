"""Fixtures that offload a program, build it with the runtime, and run it."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from psytrans.lowering import Target
from psytrans.opencl.fortran_program import runtime_source
from psytrans.psyir import Routine
from psytrans.scheduling import Choices
from psytrans.scheduling.offload import offload_routines

FLAGS = ("-fcheck=bounds,pointer,do", "-fopenmp", "-w")
_PROFILE_ROW = re.compile(r"^ *(\d+) +[\d.]+ +(\d+)  (\w+) (\S+)", re.M)


def compile_in(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr


class Run:
    """What a program printed, and its profile."""

    def __init__(self, done):
        self.status, self.output, self.errors = done.returncode, done.stdout, done.stderr
        self.rows = [
            (a, name, int(n), int(size)) for n, size, a, name in _PROFILE_ROW.findall(self.errors)
        ]

    def count(self, action, name=None):
        return sum(row[2] for row in self.rows if row[0] == action and name in (None, row[1]))

    def bytes(self, action, name=None):
        return sum(row[3] for row in self.rows if row[0] == action and name in (None, row[1]))

    @property
    def transfers(self):
        return self.count("upload") + self.count("download")


class Built:
    """An offloaded program beside its original."""

    def __init__(self, case, runtime, flags):
        self.case, self.text, self.summary = case, case.output(), []
        self.folder = Path(tempfile.mkdtemp(dir=case.folder))
        linked = (f"-I{runtime}", str(runtime / "runtime.o"), "-lOpenCL")
        for program, text in (("original", case.source), ("offloaded", self.text)):
            files = case.files | {f"{program}_{case.name}": text}
            for name, content in files.items():
                (self.folder / name).write_bytes(content.encode("utf-8", "surrogateescape"))
            sources = [name for name in files if not name.endswith(".inc")]
            compile_in(self.folder, "gfortran", *FLAGS, *sources, *flags, *linked, "-o", program)

    def run(self, n=7, program="offloaded", under=(), **settings):
        usual = {"PSYTRANS_OFFLOAD": "always", "PSYTRANS_PROFILE": "1", "OMP_NUM_THREADS": "3"}
        done = subprocess.run(
            [*under, f"./{program}"],
            cwd=self.folder,
            input=f"{n}\n",
            capture_output=True,
            errors="replace",
            timeout=300,
            env=os.environ | usual | settings,
        )
        return Run(done)

    def checked(self, n=7, **settings):
        """A run that prints what the original prints."""
        before, after = self.run(n, "original", **settings), self.run(n, **settings)
        assert before.status == 0, before.errors
        assert before.output.strip()
        assert (after.status, after.output) == (0, before.output), after.errors + self.text
        return after


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    """A folder with the runtime's source, object and module files. It knows nothing of OpenMP."""
    folder = tmp_path_factory.mktemp("runtime")
    (folder / "runtime.f90").write_text(runtime_source())
    compile_in(folder, "gfortran", "-O1", "-fcheck=bounds,pointer", "-c", "runtime.f90")
    return folder


@pytest.fixture
def build(runtime):
    """Build a Case as its tree now stands."""
    return lambda case, flags=(): Built(case, runtime, flags)


@pytest.fixture
def offload(build):
    """Do to a Case what `--opencl --routine work` does, and build it."""

    def make(case, kind="gpu", routines=("work",), flags=(), fuse=False):
        chosen = [r for r in case.tree.walk(Routine) if r.name.lower() in routines]
        summary = offload_routines(chosen, Target(kind), Choices(fuse=fuse))
        built = build(case, flags)
        built.summary = "\n".join(summary)
        return built

    return make


@pytest.fixture(params=["cpu", "gpu"])
def kind(request):
    return request.param
