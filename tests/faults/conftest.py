"""A folder of sources, and the commands run in it under conditions that make them fail."""

import ctypes
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import psytrans

ROOT = Path(psytrans.__file__).parents[1]
SOURCES = {
    "sizes.f90": "module sizes\n  real(8), parameter :: step = 2\nend module\n",
    "model.f90": (
        "subroutine work(a, n)\n  use sizes\n  integer :: n, i\n  real(8) :: a(n)\n"
        "  do i = 1, n\n    a(i) = a(i) + step*i\n  end do\nend subroutine\n"
    ),
    "main.f90": "real(8) :: a(4) = 1\ncall work(a, 4)\nprint '(f4.1)', sum(a)\nend\n",
    "plain.f90": "subroutine plain(a)\n  real :: a(99999)\n  a = 1\nend subroutine\n",
    "site.cfg": "[psytrans]\ninclude_dirs = .\n",
    "nothing.py": "def trans(psyir):\n    pass\n",
}
PROGRAMS = {"psytrans": "main", "psytransfc": "compiler_main"}
_DROP_CAPABILITY, _OVERRIDE_PERMISSIONS = 24, 1


class Site:
    """`folder` holds the sources, and `scratch` is where temporary files go."""

    def __init__(self, top):
        self.folder, self.scratch, self.cache = top / "mon modèle", top / "tmp é", top / "cache é"
        shutil.copytree(ROOT / "examples/gocean", self.folder / "ocean")
        self.scratch.mkdir()
        for name, text in SOURCES.items():
            (self.folder / name).write_text(text)
        np.savez(self.folder / "in.npz", n=4, a=np.ones(4))
        unwanted = ("PSYTRANS_", "PYTHONUNBUFFERED")
        inherited = {name: v for name, v in os.environ.items() if not name.startswith(unwanted)}
        self.environment = inherited | {
            "PYTHONPATH": str(ROOT),
            "PYTHONDONTWRITEBYTECODE": "1",  # Under a limit on size, it would be cut short.
            "TMPDIR": str(self.scratch),
            "PSYTRANS_CACHE_DIR": str(self.cache),
            "PSYTRANS_COMPILER": "gfortran",
            "PSYTRANS_CONFIG": "site.cfg",
            "PSYTRANS_OFFLOAD": "always",
        }

    def start(self, command, size_limit=None, variables=None, **options):
        """Start a command in a process group of its own, as a shell does."""
        program, *arguments = shlex.split(command) if isinstance(command, str) else command
        words = [program]
        if name := PROGRAMS.get(program):
            words = [sys.executable, "-c", f"import sys, psytrans.cli as c; sys.exit(c.{name}())"]

        def restrict():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            # Permissions then bind root too. For other users this fails, and is not needed.
            ctypes.CDLL(None).prctl(_DROP_CAPABILITY, _OVERRIDE_PERMISSIONS, 0, 0, 0)
            if size_limit is not None:
                resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))

        return subprocess.Popen(
            [*words, *arguments],
            cwd=self.folder,
            env=self.environment | (variables or {}),
            errors="surrogateescape",
            preexec_fn=restrict,
            start_new_session=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )

    def finish(self, process, status=0):
        """Wait for a command, which must leave no traceback, process or temporary file."""
        try:
            printed, complaints = process.communicate(timeout=120)
            wait_until(lambda: not members_of(process.pid))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        assert "Traceback" not in complaints, complaints
        assert "Exception ignored" not in complaints, complaints
        assert process.returncode == status, complaints
        return subprocess.CompletedProcess(process.args, status, printed, complaints)

    def __call__(self, command, status=0, **options):
        done = self.finish(self.start(command, **options), status)
        assert not list(self.scratch.iterdir())
        return done

    def fails(self, command, status=1, **options):
        """The message of a command that must fail and change no file."""
        before = self.contents()
        done = self(command, status, **options)
        assert self.contents() == before
        return done.stderr

    def contents(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def interrupt(self, process, is_busy, number=signal.SIGINT):
        """Send a signal, as Ctrl-C does, once a command is under way."""
        wait_until(lambda: is_busy() or process.poll() is not None)
        os.killpg(process.pid, number)


def members_of(session):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, its_session = path.read_text().rpartition(")")[2].split()[:4]
            found += [path.parent.name] * (int(its_session) == session and state != "Z")
    return found


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
