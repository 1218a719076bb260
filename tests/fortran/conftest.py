"""Fixtures for reading text, alone or among other files."""

from textwrap import dedent

import pytest

import psytrans
from psytrans import psyir as ir
from psytrans.fortran import Project


@pytest.fixture
def folder(tmp_path):
    """Write {relative name: text} into a fresh folder, and return that folder."""

    def write(files):
        for name, text in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_as_saved(name, text).encode("utf-8", "surrogateescape"))
        return tmp_path

    return write


@pytest.fixture
def read(folder):
    """Read text as a file, and check that it comes back unchanged, before and after parsing.

    Other files stand beside it, and the folder "lib" is an include path.
    """

    def make(text, name="case.F90", files=None, **options):
        root = folder({name: text, "lib/.keep": "", **(files or {})})
        project = Project([root / "lib"], **options)
        parsed = project.read(root / name)
        assert psytrans.write(parsed) == _as_saved(name, text)
        parsed.walk(ir.Node, declarations=True)
        assert psytrans.write(parsed) == _as_saved(name, text)
        return project.read(root / name)

    return make


def _as_saved(name, text):
    is_block = text.startswith("\n")
    text = text.removeprefix("\n").rstrip(" ") if is_block else text
    return dedent(text) if is_block and not name.lower().endswith(".f") else text
