"""`psytrans explain`, as a user runs it."""

import json
import os
import pty

import pytest

CALLER = """\
subroutine step(a, n)
  use physics
  real :: a(n)
  do i = 2, n
#ifdef LAG
    a(i) = a(i-1)
#endif
    call damp(a(i))
  end do
end
"""
PHYSICS = "module physics\ncontains\nsubroutine damp(x)\nx = x/2\nend subroutine\nend module\n"


def verdicts(done):
    files = json.loads(done.stdout)["files"]
    return [loop["parallel"]["verdict"] for file in files for loop in file["loops"]]


def test_include_paths_and_macros_change_the_verdict(shell):
    shell.write("step.F90", CALLER)
    shell.write("lib/physics.f90", PHYSICS)
    unknown = shell("explain", "-ULAG", "step.F90").stdout
    assert "Try: give the folder that holds 'physics' with -I" in unknown
    assert verdicts(shell("explain", "--json", "-Ilib", "-ULAG", "step.F90")) == ["yes"]
    lagging = shell("explain", "-Ilib", "-DLAG", "step.F90").stdout
    assert "step.F90:4: do i = 2, n\n      not parallel" in lagging
    assert "6 | a(i) = a(i-1)\n            |        ^^^^^^\n" in lagging
    assert "\x1b" not in lagging


def test_a_terminal_gets_colours_and_the_source_is_not_markup(shell):
    shell.write("model.f90", shell.MODEL.replace("a(i) = 1", "a(i) = sum([red])"))
    reader, writer = pty.openpty()
    shell("explain", "model.f90", stdout=writer, env=os.environ | {"TERM": "xterm", "NO_COLOR": ""})
    shown = os.read(reader, 1 << 16).decode()
    os.close(reader)
    os.close(writer)
    assert "\x1b[" in shown
    assert "sum([red])" in shown


def test_a_bad_file_fails_alone(shell):
    shell.write("src/a.f90", "subroutine s\ndo i = 1, 2\nend subroutine\n")
    shell.write("src/b.f90", shell.MODEL)
    done = shell("explain", "--json", "src", "model.f90", "src/b.f90", status=1)
    content = json.loads(done.stdout)
    assert [file["path"] for file in content["files"]] == ["src/a.f90", "src/b.f90", "model.f90"]
    assert content["files"][0]["error"] == done.stderr.strip() != ""
    assert (content["summary"]["failed_files"], content["summary"]["loops"]) == (1, 2)


def test_a_routine_may_be_in_any_of_the_files_but_must_be_in_one(shell):
    shell.write("other.f90", shell.MODEL.replace("work", "other"))
    files = "model.f90", "other.f90"
    assert verdicts(shell("explain", "--json", "--routine", "WORK", *files)) == ["yes"]
    assert "no routine 'absent'" in shell("explain", "--routine", "absent", *files, status=1).stderr


def test_bytes_that_are_not_utf8_pass_through_the_text_and_leave_the_json_valid(shell):
    text = shell.MODEL.replace("a(i) = 1", "print *, 'caf@'").replace("\n", "\r\n")
    shell.write("model.f90", text.encode().replace(b"@", b"\xe9"))
    assert "'caf\udce9'\n" in shell("explain", "model.f90").stdout
    content = json.loads(shell("explain", "--json", "model.f90").stdout)
    assert content["files"][0]["opaque"][0]["text"] == "print *, 'caf\ufffd'"


def test_the_page_shows_a_script_a_replay_or_a_schedule(shell):
    shell.script("print('chatter')", name="talk.py")
    done = shell("explain", "--json", "--html", "page.html", "-s", "talk.py", "model.f90")
    assert (verdicts(done), done.stderr) == (["yes"], "chatter\n")
    assert "OpenCLTrans" not in shell.read("page.html")
    assert "OpenCLTrans" in shell("explain", "--html", "-", "model.f90").stdout
    shell("--openmp", "--record", "steps.json", "model.f90")
    replayed = shell("explain", "--html", "-", "--replay", "steps.json", "model.f90").stdout
    assert "!$omp parallel do" in replayed
    assert replayed == shell("explain", "--html", "-", "--openmp", "model.f90").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--html", "model.f90", "model.f90"], 2, "would be Fortran"),
        (["-s", "two.py", "model.f90"], 2, "needs --html"),
        (["--json", "--html", "-", "model.f90"], 2, "standard output"),
        (["--html", "two.py", "-s", "two.py", "model.f90"], 1, "would overwrite"),
        (["--html", "page.html", "--profile", "two.py", "model.f90"], 1, "holds no profile"),
        (["absent.f90"], 1, "cannot be read"),
    ],
)
def test_mistakes_get_a_message_and_lose_nothing(shell, arguments, status, message):
    before = {path: path.read_bytes() for path in shell.folder.iterdir()}
    assert message in shell("explain", *arguments, status=status).stderr
    assert {path: path.read_bytes() for path in shell.folder.iterdir()} == before


def test_an_algorithm_file_is_explained_through_its_psy_layer(shell, request):
    example = request.config.rootpath / "examples/gocean"
    flags = "-api", "gocean", "-d", example / "kernels", "-I", example / "library"
    done = shell("explain", *flags, "--json", "--html", "page.html", example / "shallow.f90")
    assert set(verdicts(done)) == {"yes"}
    assert "invoke_mass" in shell.read("page.html")
