"""--depfile, as the real Make and Ninja read it."""

import os
import shlex
import subprocess

import pytest

LIBRARY = "my lib #1 $x:y"
READ = ["user.f90", f"{LIBRARY}/data.f90", "k.inc", "script.py", "tools/__init__.py", "my.cfg"]
UNREAD = [f"{LIBRARY}/other.f90", "two.py"]


@pytest.fixture
def command(shell):
    shell.write("user.f90", "subroutine s\nuse data\ninclude 'k.inc'\ngrid = 0\nend\n")
    shell.write("k.inc", "integer :: k\n")
    shell.write(f"{LIBRARY}/data.f90", "module data\nreal :: grid(3)\nend module\n")
    shell.write(f"{LIBRARY}/other.f90", "module other\nend module\n")
    shell.write("tools/__init__.py", "")
    shell.write("my.cfg", "[psytrans]\n")
    shell.script("import tools, json; psyir.walk(Assignment)[0].lhs.datatype")
    return ("-s", "script.py", "-c", "my.cfg", "-I", LIBRARY, "--depfile", "out.d", "user.f90")


def triggers(is_stale):
    """The files whose change makes the output stale."""
    found = []
    for name in READ + UNREAD:
        times = os.stat(name)
        os.utime(name, (times.st_atime, times.st_mtime + 1000))
        found += [name] * is_stale()
        os.utime(name, ns=(times.st_atime_ns, times.st_mtime_ns))
    return found


@pytest.mark.parametrize("output", [("-o", "o u t/user.f90"), ("--out-dir", "o u t")])
def test_make_remakes_for_just_the_files_read(shell, command, output):
    shell(*command, *output)
    shell.write("Makefile", "o\\ u\\ t/user.f90:\n\tfalse\ninclude out.d\n")

    def is_stale():
        status = subprocess.run(["make", "-q"], capture_output=True).returncode
        assert status in (0, 1)
        return status

    assert triggers(is_stale) == READ
    os.remove(READ[1])
    assert is_stale()


def test_ninja_remakes_for_just_the_files_read(shell, command):
    line = shlex.join([*shell.COMMAND, *command, "-o", "out.f90"]).replace("$", "$$")
    rule = f"rule t\n  command = {line}\n  depfile = out.d\n  deps = gcc\n  restat = 1\n"
    shell.write("build.ninja", f"{rule}build out.f90: t\n")
    subprocess.run(["ninja"], check=True)
    assert triggers(lambda: b"no work" not in subprocess.check_output(["ninja", "-n"])) == READ


def test_each_output_has_only_its_own_dependencies(shell, command):
    shell(*command, "--out-dir", "out", "-j1", "model.f90", shell.write("z.f90", shell.MODEL))
    rules = shell.read("out.d").replace("\\\n", "").splitlines()[:3]
    assert ["data.f90" in rule for rule in rules] == [False, True, False]


def test_a_failure_leaves_the_old_depfile(shell, command):
    shell.write("out.d", "old")
    shell(*command, "--out-dir", "out", "gone.f90", status=1)
    assert shell.read("out.d") == "old"


def test_a_name_that_make_would_run_is_refused(shell):
    shell.write("a;b.f90", shell.MODEL)
    done = shell("a;b.f90", "-o", "out.f90", "--depfile", "out.d", status=1)
    assert done.stderr == "a;b.f90: a depfile cannot name a path that holds ';'\n"
    assert not os.path.exists("out.f90")


def test_a_name_that_make_would_match_with_another_is_refused(shell):
    shell.write("m*.f90", shell.MODEL)
    done = shell("m*.f90", "-o", "out.f90", "--depfile", "out.d", status=1)
    assert "for a pattern, and find model.f90" in done.stderr
