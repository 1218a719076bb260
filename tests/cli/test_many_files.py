"""--out-dir and -j."""

import os
import pty
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@pytest.fixture
def sources(shell):
    names = ["a.f90", "b.F90", "deep/c.f90"]
    for name in [*names, "notes.txt", ".git/d.f90"]:
        shell.write(f"src/{name}", shell.MODEL)
    return names


def test_a_folder_is_mirrored_and_a_second_run_rewrites_nothing(shell, sources):
    run = ("-s", "two.py", "src", "--out-dir", "src/out", "model.f90")
    assert shell(*run).stderr == "psytrans: 4 written, 0 unchanged, 0 failed\n"
    assert shell(*run).stderr == "psytrans: 0 written, 4 unchanged, 0 failed\n"
    assert contents("src/out") == dict.fromkeys([*sources, "model.f90"], shell.CHANGED)


def test_bad_files_do_not_stop_the_others(shell, sources):
    shell.write("src/a.f90", "subroutine s\n")
    shell.write("out/a.f90", "old")
    shell.write("out/deep", "in the way")
    shell.script("if psyir.name == 'model.f90': os.kill(os.getpid(), 9)", "import os")
    done = shell("-s", "script.py", "--out-dir", "out", "src", "model.f90", "gone.f90", status=1)
    lines = done.stderr.splitlines()
    places = ["src/a.f90", "out/deep/c.f90", "gone.f90", "model.f90"]
    assert [line.split(":")[0] for line in lines[:4]] == places
    assert lines[4:] == [
        "failed: src/a.f90",
        "failed: src/deep/c.f90",
        "failed: gone.f90",
        "failed: model.f90",
        "psytrans: 1 written, 0 unchanged, 4 failed",
    ]
    assert contents("out") == {"a.f90": "old", "b.F90": shell.MODEL, "deep": "in the way"}


@pytest.mark.parametrize(("jobs", "order"), [("1", 1), ("3", -1)])
def test_nothing_leaks_between_files_and_messages_keep_their_order(shell, sources, jobs, order):
    shell.write("tools.py", "seen = []\n")
    body = """
        time.sleep(0.1 * (psyir.name == "a.f90"))
        tools.seen.append(psyir.name)
        Loop.visits = getattr(Loop, "visits", 0) + 1
        psyir.walk(Assignment)[0].rhs.replace_with(integer(len(tools.seen) + Loop.visits))
        print(tools.seen)
    """
    shell.script(body, "import time, tools\nprint('loaded')")
    files = [f"src/{name}" for name in sources][::order]
    environment = os.environ | {"PYTHONHASHSEED": jobs, "PYTHONUNBUFFERED": ""}
    done = shell("-s", "script.py", "--out-dir", "out", "-j", jobs, *files, env=environment)
    assert done.stdout == "loaded\n['a.f90']\n['b.F90']\n['c.f90']\n"
    assert contents("out") == dict.fromkeys(["a.f90", "b.F90", "c.f90"], shell.CHANGED)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out-dir out src/deep other", "other/c.f90 and src/deep/c.f90 would both be written"),
        ("--out-dir src src", "would overwrite an input"),
        ("--out-dir other -I other model.f90", "writes into the include path"),
    ],
)
def test_clashes_are_found_before_anything_is_written(shell, sources, arguments, message):
    shell.write("other/c.f90", shell.MODEL)
    before = contents(".")
    assert message in shell("-s", "two.py", *arguments.split(), status=2).stderr
    assert contents(".") == before


def test_a_file_named_twice_is_done_once(shell, sources):
    assert "3 written" in shell("--out-dir", "out", "src", "./src/a.f90").stderr


def test_a_folder_with_no_fortran_is_an_error(shell):
    os.mkdir("empty")
    assert "holds no Fortran" in shell("--out-dir", "out", "empty", status=1).stderr


def test_a_terminal_gets_a_progress_bar(shell, sources):
    screen, terminal = pty.openpty()
    command = [*shell.COMMAND, "--out-dir", "out", "src"]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Reading fails once the other end is closed.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert b"3/3" in shown
    assert shown.endswith(b"psytrans: 3 written, 0 unchanged, 0 failed\r\n")


def test_an_interrupt_is_quiet_and_stops_the_workers(shell):
    body = """
        pathlib.Path("worker").write_text(str(os.getpid()))
        os.kill(os.getppid(), signal.SIGINT)
        time.sleep(600)
    """
    shell.script(body, "import os, pathlib, signal, time")
    done = shell("-s", "script.py", "--out-dir", "out", "model.f90", status=-signal.SIGINT)
    assert done.stderr == ""
    with pytest.raises(ProcessLookupError):
        os.kill(int(shell.read("worker")), 0)
