"""Building and running Fortran for the tests. A missing tool fails a test; nothing is skipped."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from textwrap import dedent, indent

import psytrans
from psytrans.psyir import Routine

FLAGS = ("-O0", "-fcheck=bounds", "-fopenmp", "-std=legacy", "-w")


def run_fortran(folder, files, *, flags=(), stdin=""):
    """Compile {name: text}, in order, into one program, and return what it prints."""
    build = Path(tempfile.mkdtemp(dir=folder))
    for name, text in files.items():
        (build / name).write_bytes(text.encode("utf-8", "surrogateescape"))
    sources = [name for name in files if re.search(r"\.f\d*$", name, re.I)]
    for command in (["gfortran", *FLAGS, *sources, *flags, "-o", "program"], ["./program"]):
        done = subprocess.run(
            command,
            cwd=build,
            input=stdin,
            capture_output=True,
            errors="replace",
            timeout=120,
            env=os.environ | {"OMP_NUM_THREADS": "3"},
        )
        assert done.returncode == 0, "\n".join([done.stderr, *files.values()])
    return done.stdout


class Case:
    """A program's text, and a tree of it for a test to change."""

    def __init__(self, folder, text, name, files, **options):
        self.folder, self.name = folder, name
        self.source = text if name.lower().endswith(".f") else dedent(text)
        self.files = {other: dedent(content) for other, content in files.items()}
        library = Path(tempfile.mkdtemp(dir=folder))
        for other, content in self.files.items():
            (library / other).write_text(content)
        self.path = Path(tempfile.mkdtemp(dir=folder)) / name
        self.path.write_bytes(self.source.encode("utf-8", "surrogateescape"))
        self.tree = psytrans.read(self.path, include_dirs=[library], **options)

    def routine(self, name="work"):
        (found,) = [r for r in self.tree.walk(Routine) if r.name.lower() == name]
        return found

    def output(self, **options):
        return psytrans.write(self.tree, **options)

    def assert_runs_like_original(self, n=7, *, flags=(), **options):
        """Compare what the two programs print. A program from `wrap_body` reads `n`."""
        before, after = (
            run_fortran(self.folder, self.files | {self.name: text}, flags=flags, stdin=f"{n}\n")
            for text in (self.source, self.output(**options))
        )
        assert before.strip()
        assert after == before, self.output(**options)


def wrap_body(body, real="", integer="", logical="", local="", module="", contains=""):
    """A program that calls `work(n, ...)` and prints every argument.

    `real`, `integer` and `logical` list the arguments, as in "a(n), s". They start with small
    whole numbers, so that sums are exact in any order. `local` and `module` are more
    declarations, and `contains` more routines. The integers i, j and k are local.
    """
    listed = {"real(8)": real, "integer": integer, "logical": logical}
    declarations = "".join(f"{kind} :: {names}\n" for kind, names in listed.items() if names)
    start, names = "", []
    for kind, entities in listed.items():
        for name, bounds in re.findall(r"(\w+)(\((?:[^()]|\([^()]*\))*\))?", entities):
            names.append(name)
            value = f"mod(7*q*q + {3 * len(names)}*q + {len(names)}, 11) - 3"
            value = f"{value} > 1" if kind == "logical" else value
            array = f"reshape([({value}, q = 1, size({name}))], shape({name}))"
            start += f"q = 1\n{name} = {array if bounds else value}\n"
    arguments = ", ".join(["n", *names])

    def block(text, depth):
        return indent(dedent(text).strip("\n") + "\n", "  " * depth) if text.strip() else ""

    return (
        f"module work_mod\n  implicit none\n{block(module, 1)}contains\n"
        f"  subroutine work({arguments})\n    integer, intent(in) :: n\n{block(declarations, 2)}"
        f"    integer :: i, j, k\n{block(local, 2)}{block(body, 2)}  end subroutine work\n"
        f"{block(contains, 1)}end module work_mod\n"
        "program main\n  use work_mod, only: work\n  implicit none\n  integer :: n\n"
        "  read *, n\n  call drive(n)\ncontains\n  subroutine drive(n)\n    integer :: n, q\n"
        f"{block(declarations, 2)}{block(start, 2)}    call work({arguments})\n"
        f"    print *, {arguments}\n  end subroutine drive\nend program main\n"
    )
