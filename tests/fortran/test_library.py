"""Modules and external routines in other files."""

import subprocess
import sys

import pytest

from psytrans import psyir as ir
from psytrans.errors import SourceError, SymbolError
from psytrans.fortran import Project

KINDS = "module kinds\ninteger, parameter :: wp = selected_real_kind(12)\nend module\n"
USER = "subroutine s\nuse {}\nreal(wp) :: x\nx = 1\nend\n"


def kind_of_x(tree):
    return tree.walk(ir.Assignment)[0].lhs.datatype.kind


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("other_name.F90", KINDS),
        ("split.f90", KINDS.replace("module kinds", "MODULE & ! here\r\n  & Kinds")),
        ("marked.f90", "\ufeff" + KINDS),
        ("old.f", "      MODULEKINDS\n      INTEGER WP\n      PARAMETER (WP = 8)\n      END\n"),
    ],
)
def test_a_module_is_found_by_its_content(read, name, text):
    assert kind_of_x(read(USER.format("kinds"), files={f"lib/{name}": text})) == 8


def test_names_are_followed_through_renames_and_other_modules(read):
    files = {
        "lib/k.f90": KINDS,
        "lib/m.f90": "module middle\nuse kinds, only: dp => wp\nprivate\npublic dp\nend\n",
        "lib/t.f90": "module top\nuse middle\nend\n",
    }
    assert kind_of_x(read(USER.format("top, wp => dp"), files=files)) == 8


def test_only_the_files_that_a_question_needs_are_read(folder):
    files = {"lib/k.f90": KINDS, "lib/broken.f90": "! module kinds\nmodule unused\ndo\n"}
    root = folder(files | {"s.f90": USER.format("kinds")})
    project = Project([root / "lib"])
    tree = project.read(root / "s.f90")
    assert project.files_read == []
    assert kind_of_x(tree) == 8
    assert project.files_read == [root / "lib/k.f90"]


def test_two_files_that_define_one_module_are_an_error_unless_one_is_ignored(folder):
    root = folder({"lib/k.f90": KINDS, "lib/k_old.f90": KINDS, "s.f90": USER.format("kinds")})
    with pytest.raises(SourceError, match=r"k_old\.f90:1: 'kinds' is defined both .*k\.f90:1"):
        kind_of_x(Project([root / "lib"]).read(root / "s.f90"))
    for pattern in ("_old", "*d.f90"):
        assert kind_of_x(Project([root / "lib"], ignore_files=[pattern]).read(root / "s.f90")) == 8


def test_a_malformed_module_is_reported_where_it_is(read):
    with pytest.raises(SourceError, match=r"k\.f90:1: the file ends"):
        read(USER.format("kinds"), files={"lib/k.f90": "module kinds\n"})


def test_a_missing_module_is_named_in_the_advice(read):
    (call,) = read("subroutine s\nuse solver\ncall solve\nend\n").walk(ir.Call)
    with pytest.raises(SymbolError, match="'solver' with -I"):
        call.get_callees()


def test_other_files_see_the_same_macros(read):
    text = "module kinds\n#ifdef A\nparameter (wp = 8)\n#else\nparameter (wp = 4)\n#endif\nend\n"
    files = {"lib/k.F90": text.replace("#ifdef", "integer wp\n#ifdef")}
    kinds = [
        kind_of_x(read(USER.format("kinds"), files=files, defines=defines))
        for defines in ({"A": ""}, {"A": None}, {})
    ]
    assert kinds == [8, 4, None]


def test_other_files_find_the_inputs_module_in_its_own_tree(folder):
    root = folder(
        {
            "m.f90": "module m\nreal x\ncontains\nsubroutine s\ncall outside\nend\nend\n",
            "o.f90": "subroutine outside\nuse m\nx = 1\nend\n",
        }
    )
    project = Project([root])
    for _ in range(2):
        tree = project.read(root / "m.f90")
        (callee,) = tree.walk(ir.Call)[0].get_callees()
        assert callee.children[0].lhs.symbol.definition is tree.children[0].symbol_table.lookup("x")


def test_editing_one_input_does_not_change_what_the_next_sees(folder):
    root = folder({"k.f90": KINDS, "s.f90": USER.format("kinds")})
    project = Project([root])
    edited = project.read(root / "k.f90")
    edited.walk(ir.Literal, declarations=True)[0].value = "3"
    assert kind_of_x(project.read(root / "s.f90")) == 8


def test_a_cycle_of_modules_in_several_files_is_an_error(read):
    files = {"lib/a.f90": "module a\nuse b\nend\n", "lib/b.f90": "module b\nuse a\nend\n"}
    with pytest.raises(SourceError, match=r"\.f90:2: module '.' ends up using itself"):
        read(USER.format("a"), files=files)


def test_a_submodule_sees_its_parent_in_another_file(read):
    text = "submodule (kinds) q\ncontains\nsubroutine s\nreal(wp) x\nx = 1\nend\nend\n"
    assert kind_of_x(read(text, files={"lib/k.f90": KINDS})) == 8


def test_fparser_is_whole_for_a_script_that_imports_it_after_a_parse():
    script = """if True:
        import sys, psytrans
        psytrans.parse("x = a + 1; end").walk(psytrans.psyir.Node)
        assert "fparser.two" in sys.modules and "importlib.metadata" not in sys.modules
        import fparser.two.utils
        assert fparser.__version__ and fparser.two.utils.Base
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_cycle_is_reported_even_if_the_name_is_found_before_it_closes(read):
    files = {"lib/b.f90": "module b\nuse a, only: y\nreal :: x\nend\n"}
    with pytest.raises(SourceError, match="a -> b -> a"):
        read("module a\nuse b, only: x\nreal :: y = kind(x)\nend\n", files=files)


def test_a_name_that_arrives_by_countless_paths_is_followed_once(read):
    rungs = "".join(f"module m{n}|use m{n - 1}|use m{n - 2}|end|" for n in range(2, 60))
    tree = read(f"module m0|real x|end|module m1|end|{rungs}use m59|x = 1|end|".replace("|", "\n"))
    assert tree.walk(ir.Assignment)[0].lhs.symbol.definition.scope.name == "m0"


def test_the_form_of_the_input_holds_for_other_files_of_its_suffix(read):
    files = {"lib/kinds.F": KINDS, "lib/old.f": "      SUBROUTINE OLD\nC note\n      END\n"}
    tree = read(USER.format("kinds"), "s.F", files, free_form=True)
    assert tree.children[0].symbol_table.lookup("x").datatype.kind == 8
    assert tree.find_routines("old")[0].root.conventions.fixed_form
