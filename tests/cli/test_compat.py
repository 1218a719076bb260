"""The `psyclone` import hook, and the classes that only scripts need."""

import sys
from importlib import import_module
from types import ModuleType

import pytest

import psytrans
from psytrans import psyir, transformations
from psytrans.compat import MissingNameError, psyclone_imports
from psytrans.compat.classes import FortranReader, FortranWriter, TransInfo


def run(code):
    names = {}
    with psyclone_imports():
        exec(code, names)
    return names


@pytest.mark.parametrize(
    "code",
    [
        "from psyclone.psyir.nodes import Loop",
        "from psyclone.moved.somewhere.psyGen import Loop",
        "from psyclone.psyir.nodes import *",
        "import psyclone.psyir.nodes.loop; Loop = psyclone.psyir.nodes.loop.Loop",
        "import psyclone; Loop = psyclone.psyir.nodes.Loop",
        "import psyclone.psyir.nodes as nodes; Loop = nodes.Loop",
        "from psyclone.psyir import nodes; Loop = getattr(nodes, 'Loop')",
    ],
)
def test_every_way_of_importing_finds_the_name(code):
    assert run(code)["Loop"] is psyir.Loop


def test_names_come_from_every_layer():
    names = run("from psyclone.x import TransformationError, InternalError, FortranWriter")
    assert names["TransformationError"] is transformations.TransformationError
    assert names["InternalError"] is psyir.InternalError
    assert names["FortranWriter"] is FortranWriter


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("from psyclone.x import Assignmnt", "no 'Assignmnt'. Did you mean 'Assignment'?"),
        ("from psyclone import x; x.NemoKern", "no 'NemoKern'."),
        ("from psyclone.generator import generate; generate('a.f90')", "no 'generate'."),
        ("from psyclone.x import TransInfo; TransInfo().get_trans_name('Nil')", "no 'Nil'."),
    ],
)
def test_a_missing_name_is_named(code, message):
    with pytest.raises(MissingNameError) as error:
        run(code)
    assert str(error.value) == f"psytrans has {message}"


def test_a_script_can_ask_whether_a_name_exists():
    code = "try:\n    from psyclone.x import NemoKern\nexcept ImportError:\n    NemoKern = None"
    assert run(code)["NemoKern"] is None
    assert not run("from psyclone import x; has = hasattr(x, 'NemoKern')")["has"]


def test_the_hook_is_gone_afterwards():
    run("import psyclone.psyir")
    with pytest.raises(ModuleNotFoundError):
        import_module("psyclone.moved")


def test_an_imported_psyclone_is_set_aside_and_put_back(monkeypatch):
    real = ModuleType("psyclone")
    monkeypatch.setitem(sys.modules, "psyclone", real)
    assert run("from psyclone import Loop")["Loop"] is psyir.Loop
    assert sys.modules["psyclone"] is real


def test_the_reader_and_the_writer(tmp_path):
    reader, write = FortranReader(ignore_comments=False), FortranWriter()
    fixed = "      subroutine s(x)\nc     note\n      x = 1\n      end\n"
    (tmp_path / "s.f").write_text(fixed)
    assert write(reader.psyir_from_file(tmp_path / "s.f")) == fixed
    tree = FortranReader(free_form=False).psyir_from_source(fixed)
    (routine,) = tree.walk(psyir.Routine)
    table = routine.symbol_table
    assert reader.psyir_from_expression("x+1", table).children[0].symbol is table.lookup("x")
    routine.addchild(reader.psyir_from_statement("x = x*2", table))
    assert write(tree) == fixed.replace("      end", "      x = x * 2\n      end")
    with pytest.raises(psytrans.PsytransError, match="not one statement"):
        reader.psyir_from_statement("x = 1; x = 2", table)


def test_transformations_are_made_by_name_or_number():
    info = TransInfo()
    made = info.get_trans_name("KernelModuleInlineTrans")
    assert type(made) is transformations.KernelModuleInlineTrans
    assert len(info.list.splitlines()) == info.num_trans
    assert info.list.startswith(f"1: {info.get_trans_num(1).name}\n")


def test_the_reader_reports_a_malformed_file_and_keeps_its_text(tmp_path, capsys):
    text = "subroutine s\ndo i = 1, 2\n"
    (tmp_path / "cut.f90").write_text(text)
    assert FortranWriter()(FortranReader().psyir_from_file(tmp_path / "cut.f90")) == text
    assert "cut.f90:2: " in capsys.readouterr().err
