"""Fixtures that run the real command in a scratch folder."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import psytrans


class Shell:
    """A scratch folder that holds `model.f90`, and the command to run in it."""

    MODEL = (
        "subroutine work(a, n)\n  integer :: n, i\n  real :: a(n)\n"
        "  do i = 1,n  ! all\n    a(i) = 1\n  end do\nend subroutine\n"
    )
    #: What the script `two.py` makes of it.
    CHANGED = MODEL.replace("a(i) = 1", "a(i) = 2")
    COMMAND = (sys.executable, "-m", "psytrans")

    def __init__(self, folder):
        self.folder = folder
        self.write("model.f90", self.MODEL)
        self.script("psyir.walk(Assignment)[0].rhs.replace_with(integer(2))", name="two.py")

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.folder / name).read_text()

    def script(self, body, top="", name="script.py"):
        """Write a script. With no `top`, the body of `trans` starts on line 4."""
        lines = "".join(f"    {line}\n" for line in dedent(body).strip("\n").splitlines())
        imports = "from psyclone.psyir.nodes import Assignment, Loop, integer"
        self.write(name, f"{imports}\n{dedent(top)}\ndef trans(psyir, **keywords):\n{lines}")

    def __call__(self, *arguments, status=0, **options):
        """Run the command and check its exit status. The user must not get a traceback."""
        options = {"stdout": subprocess.PIPE, "errors": "surrogateescape"} | options
        done = subprocess.run(
            [*self.COMMAND, *arguments],
            stderr=subprocess.PIPE,
            timeout=120,
            # A background job inherits an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **options,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr or "internal error" in done.stderr, done.stderr
        return done


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(psytrans.__file__).parents[1]))
    for name in [name for name in os.environ if name.startswith("PSYTRANS_")]:
        monkeypatch.delenv(name)
    return Shell(tmp_path)
