"""Fixtures that verify Fortran in a scratch folder, with steps that are right or wrong."""

import os
from textwrap import dedent

import pytest

import psytrans
from psytrans.fortran import parse_statements
from psytrans.psyir import Routine, Statement
from psytrans.tools.verify import MismatchError


class Lab:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if name.lower().endswith(".f") else dedent(text))
        return path

    def appending(self, code, routine="work"):
        """A step that adds statements to the end of a routine."""

        def step(tree):
            (found,) = [r for r in tree.walk(Routine) if r.name.lower() == routine]
            found.children.extend(parse_statements(code, found.symbol_table))

        return step

    def replacing(self, old, new):
        """A step that replaces one statement."""

        def step(tree):
            found = next(s for s in tree.walk(Statement) if s.source and s.source.code == old)
            found.replace_with(*parse_statements(new, found.scope.symbol_table))

        return step

    def agrees(self, text, name="model.f90", **options):
        if not {"script", "schedule", "replay", "host"} & options.keys():
            options["script"] = self.appending("continue")
        return psytrans.verify(self.write(name, text), **options)

    def differs(self, text, then=None, bisect=False, **options):
        """The report of a mismatch. `then` is code to add to the routine `work`."""
        if then:
            options["script"] = self.appending(then)
        with pytest.raises(MismatchError) as mismatch:
            self.agrees(text, bisect=bisect, **options)
        return mismatch.value.report


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FFLAGS", "-O0")
    for name in [name for name in os.environ if name.startswith(("PSYTRANS_", "OMP_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")  # Spinning is slow on a busy machine.
    return Lab(tmp_path)
