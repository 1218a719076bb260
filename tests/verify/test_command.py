"""The command, with drivers of the user's own, and on the workloads."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from workload import WORKLOADS

import psytrans
from psytrans.cli import main
from psytrans.psyir import Loop
from psytrans.tools.verify import MismatchError, VerifyError
from psytrans.tools.verify.differences import Tolerance
from psytrans.tools.verify.printed import TextComparison

MODEL = """
module model
contains
  subroutine work(a)
    real(8) :: a(0:)
    a = a/3
    a = a + 1
  end subroutine
end module
"""


def driver(lab, body, declarations=""):
    head = f"use model\nreal(8) :: a(0:4) = [1, 2, 3, 4, 5]\n{declarations}\n"
    return lab.write("main.f90", f"{head}call work(a)\n{body}\nend\n")


def test_printed_numbers_have_a_tolerance_and_words_have_none(lab):
    main_file = driver(lab, "print *, 'a =', a\nif (a(0) > 9) print *, 'large'")
    report = lab.agrees(MODEL, driver=main_file, script=lab.appending("a = nearest(a, 1.0)"))
    assert 0 < report.outputs["standard output"].error < 1e-15
    report = lab.differs(MODEL, "a(4) = a(4) + 1d-9", driver=main_file, bisect=True)
    assert (report.outputs["standard output"].place, report.steps) == ("line 1", [1])
    assert lab.differs(MODEL, "a(1) = sqrt(-a(1))", driver=main_file, bisect=True).steps == [1]
    lab.differs(MODEL, "a = nearest(a, 1.0)", driver=main_file, reproducible=True)


def test_a_printed_residual_may_move_by_rounding(lab):
    main_file = driver(lab, "print *, a(0), a(0) - 4/3d0")
    lab.agrees(MODEL, driver=main_file, script=lab.appending("a = nearest(a, 1.0)"))
    lab.differs(MODEL, "a = a + 1d-13", driver=main_file)


@pytest.mark.parametrize(
    ("old", "new"),
    [("3E7", "4E7"), ("40E12345678", "41E12345678"), ("1.0E+400", "5.0E+400"), ("1.5", "1.5E3")],
)
def test_hexadecimal_and_huge_numbers_are_not_excused(old, new):
    assert TextComparison(Tolerance(), lambda line: False).difference("out", old, new).wrong


def test_bytes_that_are_not_text_are_compared(lab):
    main_file = driver(
        lab, "open (9, file='raw', access='stream'); write (9) char(200 + int(a(0)))"
    )
    assert lab.differs(MODEL, "a = 9", driver=main_file).outputs["raw"].wrong


def test_the_users_module_files_are_left_alone(lab, monkeypatch):
    own = lab.write("modules/model.mod", "mine")
    monkeypatch.setenv("FFLAGS", "-J modules")
    assert lab.agrees(MODEL, driver=driver(lab, "print *, a")).agrees
    assert own.read_text() == "mine"


def test_exit_statuses_are_compared(lab):
    main_file = driver(lab, "print *, 'done'\nif (a(0) > 9) stop 3")
    row = lab.differs(MODEL, "a = 10", driver=main_file).outputs["exit status"]
    assert (row.original, row.transformed) == ("0", "3")


def test_times_are_passed_over_but_other_changes_are_not(lab):
    clock = "call system_clock(now)\nprint *, a, '{}', now\nprint *, 'done'"
    main_file = driver(lab, clock.format("elapsed"), "integer(8) :: now")
    assert "Times in standard output were not compared" in str(lab.agrees(MODEL, driver=main_file))
    lab.differs(MODEL, "a(2) = 0", driver=main_file)
    main_file = driver(lab, clock.format("answer"), "integer(8) :: now")
    with pytest.raises(VerifyError, match="not the same on each run"):
        lab.agrees(MODEL, driver=main_file)
    assert lab.agrees(MODEL, driver=main_file, ignore="answer").agrees


def test_a_driver_reads_and_writes_files_away_from_the_users(lab):
    body = """
        call get_command_argument(1, name)
        open (9, file=name, status='old'); read (9, *) gain; read *, offset
        open (10, file='result.txt'); write (10, *) gain*a(:3) + offset
        open (11, file='result.bin', access='stream'); write (11) a(4), 0
    """
    lab.write("in put/gain.txt", "3\n")
    options = {
        "driver": driver(lab, body, "character(20) :: name"),
        "driver_args": "'in put/gain.txt'",
        "stdin": lab.write("offset.txt", "1\n"),
    }
    lab.write("result.txt", "mine")
    with pytest.raises(VerifyError, match="--data"):
        lab.agrees(MODEL, **options)
    report = lab.differs(MODEL, "a(3:) = 0", data="in put", **options)
    assert [row.wrong for row in report.outputs.values()] == [1, 1]
    assert report.outputs["result.txt"].original.startswith("5.000")
    assert (lab.folder / "result.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "body", ["continue", "print *, 5, sqrt(-a)", "call system_clock(now); print *, 'time', now"]
)
def test_a_driver_must_print_something_to_compare(lab, body):
    with pytest.raises(VerifyError, match="nothing was compared"):
        lab.agrees(MODEL, driver=driver(lab, body, "integer(8) :: now"))


def test_another_file_need_not_compile_with_openmp(lab):
    assert lab.agrees(MODEL, driver=driver(lab, "print *, a\n!$ end if"), schedule="openmp").agrees


def test_a_program_is_its_own_driver(lab):
    text = MODEL + driver(lab, "print *, a").read_text()
    assert "standard output" in lab.agrees(text, schedule="fuse").outputs
    assert "a" in lab.agrees(text, schedule="fuse", size=4).outputs


def run(capsys, command, status):
    try:
        found = main(["verify", *shlex.split(command)])
    except SystemExit as error:
        found = error.code
    printed = "".join(capsys.readouterr())
    assert found == status, printed
    return printed


def test_the_command_reports_a_wrong_boundary(lab, capsys):
    lab.write("model.f90", MODEL)
    lab.write(
        "short.py",
        """
        from psyclone.psyir.nodes import Assignment, Loop, integer
        from psyclone.psyir.transformations import ArrayAssignment2LoopsTrans

        def trans(psyir, start):
            for assignment in psyir.walk(Assignment):
                ArrayAssignment2LoopsTrans().apply(assignment)
            psyir.walk(Loop)[1].start_expr.replace_with(integer(start))
        """,
    )
    command = "model.f90 -s short.py --size a=6 --set a=3d0 --script-kwargs"
    assert "The results agree" in run(capsys, f"{command} 'start: 0' --keep kept", 0)
    assert list((lab.folder / "kept").rglob("program"))
    lines = [line.split() for line in run(capsys, f"{command} 'start: 1'", 1).splitlines()]
    assert ["a", "6", "1", "1.00e+00", "5.00e-01", "a(0)"] in lines
    assert lines[-1][0] == "3"


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("", 2, "say what to verify"),
        ("--fuse --size a=x", 2, "--size"),
        ("--fuse --rtol nan", 2, "--rtol"),
        ("--fuse --driver main.f90 --seed 1", 2, "its own inputs"),
        ("--fuse --driver absent.f90", 1, "absent.f90: cannot be read"),
        ("--fuse --inputs model.f90", 1, "not a .npz"),
        ("--fuse --ignore (", 1, "regular expression"),
    ],
)
def test_bad_flags(lab, capsys, flags, status, message):
    lab.write("model.f90", MODEL)
    assert message in run(capsys, f"model.f90 {flags}", status)


def test_the_users_compiler_is_used(lab, capsys, monkeypatch):
    lab.write("model.f90", MODEL)
    monkeypatch.setenv("FC", "flang-new-19")
    assert "The results agree" in run(capsys, "model.f90 --fuse", 0)
    monkeypatch.setenv("FC", "no-such-compiler")
    assert "set FC" in run(capsys, "model.f90 --fuse", 1)


def test_a_hang_on_the_python_host_is_a_mismatch(lab):
    lab.write("model.f90", MODEL)
    lab.write(
        "hang.py",
        """
        from psytrans.fortran import parse_statements
        from psytrans.psyir import Routine

        def trans(psyir):
            (work,) = psyir.walk(Routine)
            work.children.extend(parse_statements("do; end do", work.symbol_table))
        """,
    )
    flags = ["--host", "python", "-s", "hang.py", "--time-limit", "2", "--no-bisect"]
    command = [sys.executable, "-m", "psytrans", "verify", "model.f90", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert "the transformed version did not finish in 2 s" in done.stdout


def test_a_gocean_algorithm_is_its_own_driver(lab):
    folder = Path(__file__).parents[2] / "examples/gocean"
    options = {
        "api": "gocean",
        "kernel_dirs": folder / "kernels",
        "include_dirs": folder / "library",
    }
    report = psytrans.verify(folder / "shallow.f90", script=folder / "fuse_and_share.py", **options)
    assert report.evidence.endswith("threads")

    def skip_a_kernel(tree):
        tree.walk(Loop)[-1].detach()

    with pytest.raises(MismatchError) as mismatch:
        psytrans.verify(folder / "shallow.f90", script=skip_a_kernel, **options)
    assert mismatch.value.report.steps == [1]


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda path: path.name)
def test_the_workloads_pass(lab, workload):
    report = psytrans.verify(workload / "kernel.f90", schedule="openmp", size=9)
    assert report.evidence.endswith("threads")
