"""The command on one file: flags, exit status, and how the output is written."""

import os
import signal
import stat
import subprocess
import sys

import pytest

import psytrans


def test_with_no_script_the_file_comes_back(shell):
    assert shell("model.f90").stdout == shell.MODEL


def test_a_script_edits_the_file(shell):
    done = shell("-s", "two.py", "-o", "new/out.f90", "model.f90")
    assert (done.stdout, done.stderr) == ("", "")
    assert shell.read("new/out.f90") == shell.CHANGED


def test_version(shell):
    assert shell("-v").stdout == f"psytrans version: {psytrans.__version__}\n"


def test_bytes_survive_in_a_file_and_on_standard_output(shell):
    content = b"\xef\xbb\xbfprogram p ! caf\xe9 \xc3\xa9\r\n\tprint *, '\xe9'\r\nend"
    shell.write("odd.f90", content)
    shell("odd.f90", "-o", "out.f90")
    assert (shell.folder / "out.f90").read_bytes() == content
    with open("printed", "wb") as stream:
        shell("odd.f90", stdout=stream, env=os.environ | {"LC_ALL": "C"})
    assert (shell.folder / "printed").read_bytes() == content


def test_a_script_can_print_any_bytes_and_its_text_comes_first(shell):
    shell.write("odd.f90", b"program p\nprint *, '\xe9'\nend\n")
    shell.script("print(psyir.debug_string(), end='')")
    environment = os.environ | {"PYTHONIOENCODING": "utf-8:strict", "PYTHONUNBUFFERED": ""}
    done = shell("-s", "script.py", "odd.f90", env=environment)
    assert done.stdout == "program p\nprint *, '\udce9'\nend\n" * 2


def test_modules_are_found_through_include_paths_unless_ignored(shell):
    shell.write("lib/old_kinds.f90", "module kinds\ninteger, parameter :: wp = 4\nend module\n")
    shell.write("user.f90", "subroutine s(x)\nuse kinds\nreal(wp) :: x\nx = wp\nend\n")
    shell.script(
        "print(value_of(psyir.walk(Assignment)[0].rhs))", "from psyclone.core import value_of"
    )
    run = ("-s", "script.py", "user.f90", "-o", "out.f90")
    assert shell(*run).stdout == "None\n"
    assert shell(*run, "-Ilib").stdout == "4\n"
    shell.write("lib/kinds.f90", "module kinds\ninteger, parameter :: wp = 8\nend module\n")
    assert "defined both" in shell(*run, "-Ilib", status=1).stderr
    assert shell(*run, "-Ilib", "--modman-file-ignore", "old_").stdout == "8\n"


@pytest.mark.parametrize(
    ("flags", "seen"),
    [("", "1 2"), ("-DA=3", "1"), ("-D A", "2"), ("-DA=3 -UA", "2"), ("-UA -D A=3", "1")],
)
def test_macros_choose_branches_and_the_text_keeps_them_all(shell, flags, seen):
    text = "program p\n#if A == 3\nk = 1\n#else\nk = 2\n#endif\nend\n"
    shell.write("p.F90", text)
    shell.script("print(*[node.rhs.value for node in psyir.walk(Assignment)])")
    assert shell("-s", "script.py", *flags.split(), "p.F90").stdout == f"{seen}\n{text}"


def test_preprocess_expands_macros(shell):
    shell.write("lib/loops.h", "#define EACH(i) do i = 1, N\n")
    shell.write("p.F90", '#include "loops.h"\nprogram p\nEACH(k)\nend do\nend\n')
    shell("--preprocess", "-DN=9", "-Ilib", "p.F90", "-o", "out.f90", "--depfile", "out.d")
    assert "do k = 1, 9\n" in shell.read("out.f90")
    assert shell.read("out.d").startswith("out.f90: \\\n  p.F90 \\\n  lib/loops.h\n")


def test_the_form_and_the_line_length_can_be_given(shell):
    text = f"      program p\nc comment\n      k = 1{' ' * 70}+ 2\n      end\n"
    shell.write("wide.f90", text)
    shell.script("print(psyir.walk(Assignment)[0].rhs.debug_string())")
    run = ("-s", "script.py", "wide.f90", "-o", "out.f90", "--fixed-form")
    assert shell(*run).stdout == "1\n"
    assert shell(*run, "--fixed-line-length", "132").stdout == "1 + 2\n"
    shell.write("free.f", shell.MODEL)
    assert shell("-s", "two.py", "--free-form", "free.f").stdout == shell.CHANGED


def test_reformat_prints_from_the_tree(shell):
    assert "do i = 1, n" in shell("--reformat", "model.f90").stdout


def test_limit_wraps_or_rejects_long_lines(shell):
    text = f"program p\nk = {' + '.join(['1000'] * 40)}\nend\n"
    shell.write("long.f90", text)
    assert shell("long.f90").stdout == text
    assert max(map(len, shell("-l", "output", "long.f90").stdout.splitlines())) <= 132
    assert shell("-l", "all", "long.f90", status=1).stderr.startswith("long.f90:2: ")


def test_harmless_flags_of_psyclone_change_nothing(shell):
    flags = ("--keep-comments", "--keep-directives", "--enable-cache", "--frontend", "fparser2")
    assert shell(*flags, "-nodm", "model.f90").stdout == shell.MODEL


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "name a Fortran file"),
        ("-api lfric model.f90", "psytrans has the API gocean, and not 'lfric'"),
        ("-oalg alg.f90 model.f90", "-oalg needs -api gocean"),
        ("-p kernels model.f90", "PSyclone's -p is not in psytrans"),
        ("--reform model.f90", "unrecognized arguments: --reform"),
        ("-D 1x model.f90", "'1x' is not a macro's name"),
        ("-j 0 --out-dir out model.f90", "1 or more"),
        ("model.f90 other.f90", "need --out-dir"),
        ("--record r.json --out-dir out model.f90", "one input at a time"),
        ("--depfile d model.f90", "--depfile needs -o"),
        ("--script-kwargs a:1 model.f90", "needs a script"),
        ("-s two.py --script-kwargs a:exit(3) model.f90", "expected literal values"),
        ("--config-opts reproducible model.f90", "name=value"),
        ("-o ./model.f90 model.f90", "would overwrite an input"),
        ("-s two.py -o two.py model.f90", "would overwrite an input"),
        ("-o out --depfile out model.f90", "would overwrite another output"),
    ],
)
def test_a_usage_error_is_one_line(shell, arguments, message):
    (line,) = shell(*arguments.split(), status=2).stderr.splitlines()
    assert message in line
    assert sorted(os.listdir()) == ["model.f90", "two.py"]
    assert shell.read("model.f90") == shell.MODEL


@pytest.mark.parametrize(
    ("content", "place"),
    [
        (None, "bad.f90: cannot be read"),
        (b"\x7fELF\0\0\1", "bad.f90: "),
        (b"subroutine s\ndo i = 1, 2\nend subroutine\n", "bad.f90:"),
        (b"subroutine s\nx = 1 + &\n", "bad.f90:"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_the_old_output(shell, content, place):
    if content:
        shell.write("bad.f90", content)
    shell.write("out.f90", "old")
    (line,) = shell("bad.f90", "-o", "out.f90", status=1).stderr.splitlines()
    assert line.startswith(place)
    assert shell.read("out.f90") == "old"


def test_an_unchanged_output_is_not_rewritten(shell):
    output = shell.write("out.f90", shell.MODEL)
    os.utime(output, (1000, 1000))
    shell("model.f90", "-o", "out.f90")
    assert output.stat().st_mtime == 1000


def test_an_output_is_replaced_whole_and_keeps_its_link_and_permissions(shell):
    target = shell.write("real/out.f90", "old")
    target.chmod(0o604)
    os.symlink("real/out.f90", "link.f90")
    with target.open() as earlier_reader:
        shell("model.f90", "-o", "link.f90")
        assert earlier_reader.read() == "old"
    assert os.path.islink("link.f90")
    assert target.read_text() == shell.MODEL
    assert stat.S_IMODE(target.stat().st_mode) == 0o604
    assert os.listdir("real") == ["out.f90"]


def test_a_new_output_follows_the_umask(shell):
    shell("model.f90", "-o", "out.f90", umask=0o027)
    assert stat.S_IMODE(os.stat("out.f90").st_mode) == 0o640


def test_a_pipe_is_written_to_and_not_replaced(shell):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    shell("model.f90", "-o", "pipe")
    assert os.read(reader, 4096).decode() == shell.MODEL
    os.close(reader)


def test_an_output_that_cannot_be_written_is_reported(shell):
    done = shell("model.f90", "-o", "two.py/out.f90", status=1)
    assert done.stderr.startswith("two.py/out.f90: cannot be written")
    with open("/dev/full", "w") as full:
        assert "No space left" in shell("model.f90", stdout=full, status=1).stderr


def test_a_closed_pipe_is_quiet(shell):
    reader, writer = os.pipe()
    os.close(reader)
    assert shell("model.f90", stdout=writer, status=-signal.SIGPIPE).stderr == ""
    os.close(writer)


def test_an_interrupt_is_quiet_and_writes_nothing(shell):
    shell.script("raise KeyboardInterrupt")
    done = shell("-s", "script.py", "model.f90", "-o", "out.f90", status=-signal.SIGINT)
    assert done.stderr == ""
    assert not os.path.exists("out.f90")


def test_the_log_has_each_step_and_the_script_s_own_records(shell):
    top = """
        import logging
        from psyclone.psyGen import Transformation
        class Mine(Transformation):
            def apply(self, node):
                logging.getLogger("mine").info("hello")
    """
    shell.script("Mine().apply(psyir.walk(Loop)[0])", top)
    assert shell("-s", "script.py", "model.f90").stderr == ""
    shell("-s", "script.py", "model.f90", "--log-level", "info", "--log-file", "log")
    assert (
        shell.read("log")
        == "INFO mine: hello\nINFO psytrans: model.f90: step 1 Mine(work.loop1@4)\n"
    )


def test_one_file_loads_no_heavy_library(shell):
    command = [sys.executable, "-X", "importtime", *shell.COMMAND[1:], "model.f90"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "psytrans.psyir" in loaded
    assert not loaded & {"numpy", "pyopencl", "islpy", "rich", "multiprocessing"}


def test_a_module_that_the_run_reads_is_not_overwritten(shell):
    kinds = "module kinds\ninteger, parameter :: wp = 8\nend\n"
    shell.write("kinds.f90", kinds)
    shell.write(
        "user.f90",
        "module user\nuse kinds\ncontains\nsubroutine s(a)\nreal(wp) :: a(9)\na = 1\nend\nend\n",
    )
    done = shell("--openmp", "-I", ".", "-o", "kinds.f90", "user.f90", status=1)
    assert "would overwrite" in done.stderr
    assert shell.read("kinds.f90") == kinds
    for _ in range(2):  # An earlier output on the include path is no input.
        shell("--openmp", "-I", ".", "-o", "out.f90", "user.f90")
