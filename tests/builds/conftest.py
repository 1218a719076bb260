"""A scratch project, with this checkout's commands and the real build tools."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pytest

import psytrans

ROOT = Path(psytrans.__file__).parents[1]


class Site:
    #: Scripts. `two.py` makes each literal 1 on the right of an assignment a 2.
    TWO = """
        from psytrans.psyir import Assignment, integer
        def trans(psyir, value=2):
            for assignment in psyir.walk(Assignment):
                if assignment.rhs.debug_string() == "1":
                    assignment.rhs.replace_with(integer(value))
        """

    def __init__(self, folder):
        self.folder = folder
        self.write("two.py", self.TWO)
        shutil.copy(ROOT / "examples/builds/inline.py", folder)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))

    def edit(self, name, old="", new=""):
        """Change a file, or just touch it, later than anything that has been built."""
        time.sleep(0.02)
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def copy_example(self):
        ignored = shutil.ignore_patterns("build")
        shutil.copytree(ROOT / "examples/builds", self.folder, dirs_exist_ok=True, ignore=ignored)

    def __call__(self, command, status=0, **variables):
        """Run a shell command and check its status. Return all that it printed."""
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stdout
        assert "Traceback" not in done.stdout
        return done.stdout


@pytest.fixture(scope="session")
def commands(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    for name, function in {"psytrans": "main", "psytransfc": "compiler_main"}.items():
        code = f"from psytrans.cli import {function}; raise SystemExit({function}())"
        line = shlex.join([sys.executable, "-P", "-c", code])
        (folder / name).write_text(f'#!/bin/sh\nexec {line} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture(scope="session")
def distributions(tmp_path_factory):
    """A copy of the checkout, an sdist of that, and a wheel built from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    ignored = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info")
    checkout = shutil.copytree(ROOT, folder / "checkout", symlinks=True, ignore=ignored)

    def build(kind, source):
        code = f"from setuptools import build_meta; build_meta.build_{kind}({str(folder)!r})"
        subprocess.run([sys.executable, "-c", code], cwd=source, check=True, capture_output=True)

    build("sdist", checkout)
    (sdist,) = folder.glob("*.tar.gz")
    subprocess.run(["tar", "-xf", sdist, "-C", folder], check=True)
    build("wheel", folder / sdist.name.removesuffix(".tar.gz"))
    return SimpleNamespace(checkout=checkout, sdist=sdist, wheel=next(folder.glob("*.whl")))


@pytest.fixture
def site(tmp_path, commands, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("PSYTRANS", "PSYCLONE", "MAKE")) or name in ("FC", "FFLAGS"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", f"{commands}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("PSYTRANS_CACHE_DIR", str(commands / "cache"))
    monkeypatch.setenv("PSYTRANS_COMPILER", "gfortran")
    monkeypatch.setenv("PSYTRANS_OPTS", f"-s {shlex.quote(str(tmp_path / 'two.py'))}")
    return Site(tmp_path)
