"""Fixtures that run Fortran before and after a change, with the real gfortran."""

import os

import pytest
from support import Case, wrap_body

from psytrans.cli.process import collect_rarely


def pytest_collection_finish():
    collect_rarely()
    # Threads that spin would take the cores from the other tests.
    os.environ["OMP_WAIT_POLICY"] = "passive"


@pytest.fixture
def pocl(monkeypatch):
    """For a test of what only PoCL does: programs that it starts get the system's drivers."""
    for name in ("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "PSYTRANS_DEVICE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def source(tmp_path):
    """Make a Case from a whole program. Other files, by name, are found through -I."""

    def make(text, name="case.f90", files=None, **options):
        return Case(tmp_path, text, name, files or {}, **options)

    return make


@pytest.fixture
def program(source):
    """Make a Case from the statements of a routine `work`; see `wrap_body`."""

    def make(body, **declarations):
        return source(wrap_body(body, **declarations))

    return make
