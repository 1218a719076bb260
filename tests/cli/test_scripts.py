"""The script protocol, and what a user sees when a script goes wrong."""

import os
import sys
from pathlib import Path

import pytest

import psytrans
from psytrans.tools.script import Script

RUN = ("-s", "script.py", "model.f90", "-o", "out.f90")


def test_keywords_reach_the_script(shell):
    shell.script("print(keywords)")
    done = shell(*RUN, "--script-kwargs", "a: 1, 'b': [2, 'x, y: z'], c: True")
    assert done.stdout == "{'a': 1, 'b': [2, 'x, y: z'], 'c': True}\n"


def test_files_to_skip_are_copied_unparsed(shell):
    shell.write("model.f90", "do this is not Fortran\nend if\n")
    shell.script("1 / 0", "FILES_TO_SKIP = ['model.f90']")
    shell(*RUN)
    assert shell.read("out.f90") == shell.read("model.f90")


@pytest.mark.parametrize("setting", ["True", "['data']"])
def test_imports_are_resolved(shell, setting):
    shell.write("lib/data.f90", "module data\nreal :: grid(3, 3)\nend module\n")
    shell.write("model.f90", "subroutine s\nuse data\ngrid = 0\nend\n")
    body = "print(len(psyir.walk(Assignment)[0].lhs.symbol.datatype.shape))"
    shell.script(body, f"RESOLVE_IMPORTS = {setting}")
    assert shell(*RUN, "-I", "lib").stdout == "2\n"


def test_a_script_imports_modules_beside_it_and_is_not_the_main_program(shell):
    shell.write("recipes/tools.py", "from psyclone.psyir.nodes import Loop\n")
    top = "import tools\nassert __name__ != '__main__'"
    shell.script("print(len(psyir.walk(tools.Loop)))", top, name="recipes/my-script.py")
    assert shell("-s", "recipes/my-script.py", *RUN[2:]).stdout == "1\n"


def test_a_script_leaves_no_imports_behind(shell):
    shell.write("tools.py", "")
    shell.script("import tools, psyclone.psyGen")
    path, finders = list(sys.path), list(sys.meta_path)
    script = Script(Path("script.py"), {})
    with script.loaded():
        script.transform(psytrans.read("model.f90"))
    assert (sys.path, sys.meta_path) == (path, finders)
    assert not {"tools", "psyclone", "psyclone.psyGen"} & set(sys.modules)


def test_loop_type_rules_last_as_long_as_their_script(shell):
    rules = "Loop.set_loop_type_inference_rules({'lon': {'variable': 'i'}})"
    shell.script("pass", rules)
    (loop,) = psytrans.read("model.f90").walk(psytrans.psyir.Loop)
    with Script(Path("script.py"), {}).loaded():
        assert loop.loop_type == "lon"
    assert loop.loop_type != "lon"


def test_a_script_sees_the_settings_and_include_paths_of_the_command(shell):
    shell.write("lib/data.f90", "module data\ninteger, parameter :: n = 7\nend module\n")
    body = """
        tree = FortranReader().psyir_from_source("use data\\nk = n\\nend\\n")
        print(value_of(tree.walk(Assignment)[0].rhs), Config.get().reproducible_reductions)
    """
    shell.script(body, "from psyclone.anywhere import Config, FortranReader, value_of")
    done = shell(*RUN, "-I", "lib", "--config-opts", "REPRODUCIBLE_REDUCTIONS=true")
    assert done.stdout == "7 True\n"


def test_an_error_shows_the_script_s_lines_and_leaves_the_old_output(shell):
    shell.write("out.f90", "old")
    shell.write("tools.py", "def fail():\n    return 1 / 0\n")
    shell.script("tools.fail()", "import tools")
    assert shell(*RUN, status=1).stderr.splitlines() == [
        "ZeroDivisionError: division by zero",
        f"{shell.folder}/tools.py:2: in fail()",
        "    2 | return 1 / 0",
        "script.py:4: in trans()",
        "    4 | tools.fail()",
        "model.f90: was not transformed",
    ]
    assert shell.read("out.f90") == "old"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("psyir.children[9]", "IndexError"),
        ("psyir.children[0].symbol_table.lookup('nothing')", "KeyError"),
        ("psyir.name.no_such_method()", "AttributeError"),
        ("import json; json.loads('[')", "json.decoder.JSONDecodeError"),
        ("import sys; sys.exit('no mode')", "The script ended early: no mode"),
        ("import sys; sys.exit(0)", "The script ended early"),
        ("from psyclone.errors import InternalError; raise InternalError('own')", "psytrans.err"),
    ],
)
def test_a_script_s_mistake_is_put_down_to_the_script(shell, body, message):
    shell.script(body)
    report = shell(*RUN, status=1).stderr
    assert report.startswith(message)
    assert f"script.py:4: in trans()\n    4 | {body}\n" in report
    assert "internal error" not in report
    assert not os.path.exists("out.f90")


def test_a_script_may_end_the_run_when_no_output_file_is_wanted(shell):
    shell.script("print('seen'); import sys; sys.exit()")
    assert shell("-s", "script.py", "model.f90").stdout == "seen\n"


def test_a_refusal_gives_the_place_in_the_fortran_and_in_the_script(shell):
    top = """
        from psyclone.psyGen import Obstacle, Transformation
        class Never(Transformation):
            def check(self, node):
                yield Obstacle("never", node, "it is never done")
    """
    shell.script("Never().apply(psyir.walk(Loop)[0])", top)
    report = shell(*RUN, status=1).stderr
    assert report.startswith("model.f90:4: Never cannot be applied here [never]")
    assert "| Never().apply(psyir.walk(Loop)[0])" in report


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "script.py: cannot be read"),
        ("x = 1\ndef trans(psyir:\n", "script.py:2: SyntaxError"),
        ("x = 1\n", "script.py: a script must define a function trans(psyir)"),
        ("def trans(psyir, tile): pass\n", "script.py: trans() does not fit"),
        ("FILES_TO_SKIP = 'a.f90'\ndef trans(psyir): pass\n", "script.py: FILES_TO_SKIP must"),
        ("import nowhere\n", "ModuleNotFoundError: No module named 'nowhere'\nscript.py:1: "),
        ("import sys\nsys.exit(0)\n", "The script ended early: exit status 0\nscript.py:2: "),
    ],
)
def test_a_script_that_cannot_be_loaded(shell, text, message):
    if text:
        shell.write("script.py", text)
    assert shell(*RUN, status=1).stderr.startswith(message)


def test_a_name_that_psytrans_lacks_gives_one_line(shell):
    shell.script("pass", "from psyclone.psyir.backend.sir import SIRWriter")
    assert shell(*RUN, status=1).stderr == "script.py:2: psytrans has no 'SIRWriter'.\n"


def test_a_method_that_psytrans_lacks_gives_one_line(shell):
    shell.script("psyir.walk(Loop)[0].loop_bod")
    assert shell(*RUN, status=1).stderr == (
        "script.py:4: psytrans's Loop has no 'loop_bod'. Did you mean 'loop_body'?\n"
    )


@pytest.mark.parametrize("output", [("-o", "out.f90"), ("--out-dir", "out")])
def test_a_file_that_the_script_leaves_open_is_complete(shell, output):
    shell.script("notes.write(psyir.name)", "notes = open('notes', 'w'); notes.write('saw ')")
    shell("-s", "script.py", "model.f90", *output)
    assert shell.read("notes") == "saw model.f90"


@pytest.mark.parametrize("body", ["psyir.debug_string()", "pass"])
def test_a_crash_in_psytrans_is_owned_up_to(shell, body):
    shell.script(body, "import psytrans.fortran.writer as module; module.Page = None")
    report = shell(*RUN, status=1).stderr
    assert "Traceback" in report
    assert "model.f90: internal error. This is a fault in psytrans" in report
