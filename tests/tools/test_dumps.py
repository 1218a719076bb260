"""Dumps, from Python and from the command line."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import psytrans
from psytrans import psyir as ir
from psytrans.psyir.views import FORMATS
from psytrans.transformations import OMPParallelLoopTrans, OpenCLTrans

ALL = "ir,log,values,kernels,recipe"
TEXT = """\
module m
  real(8) :: scale
contains
  subroutine step(n, a, total)
    integer, intent(in) :: n
    real(8), intent(inout) :: a(n, n)
    real(8), intent(out) :: total
    real(8) :: w(n)
    total = 0
    do j = 2, n
      do i = 1, n
        w(i) = a(i, j)
      end do
      do i = 1, n
        total = total + scale*w(n+1-i)
      end do
    end do
  end subroutine
  subroutine smooth(n, u, v)
    real :: u(n, n), v(n, n), t(n, n)
    t = 2*u
    do j = 2, n-1
      do i = 2, n-1
        v(i, j) = t(i-1, j) + t(i+1, j) + t(i, j-1) + t(i, j+1)
      end do
    end do
  end subroutine
end module
"""


@pytest.fixture
def offloaded():
    tree = psytrans.parse(TEXT)
    OpenCLTrans().apply(tree.walk(ir.Routine)[0])
    return tree


@pytest.fixture
def command(tmp_path):
    (tmp_path / "m.f90").write_text(TEXT)

    def run(*words, seed="0"):
        return subprocess.run(
            [sys.executable, "-m", "psytrans", *words],
            cwd=tmp_path,
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
            text=True,
        )

    return run


def test_the_ir_shows_what_lowering_adds(offloaded):
    names = [line.strip() for line in psytrans.dump(offloaded, "ir", "names").splitlines()]
    assert {"DataSymbol w", "Loop j", "Kernel step_total_kernel"} <= set(names)
    assert {"Scratch copies_w", "Scratch partials_total"} <= set(names)


def test_the_ir_shows_what_finishing_adds_and_takes_it_away_again():
    tree = psytrans.parse(TEXT)
    options = {"enable_reductions": True, "reprod": True, "privatise_arrays": True}
    OMPParallelLoopTrans().apply(tree.walk(ir.Loop)[0], **options)
    written, view, log = psytrans.write(tree), tree.view(format="debug"), str(tree.log)
    dumped = psytrans.dump(tree, "ir", "debug")
    generated = [line for line in dumped.splitlines() if "Symbol" in line and "generated" in line]
    assert generated
    assert all(line.split("name=")[1].split(",")[0] in written for line in generated)
    assert "line='omp parallel do" in psytrans.dump(tree, "ir")
    assert (psytrans.write(tree), tree.view(format="debug"), str(tree.log)) == (written, view, log)


def test_values(offloaded):
    lines = psytrans.dump(offloaded, "values").splitlines()
    assert lines[0] == "step_total_kernel"
    assert {"  n -> n_", "  scale -> scale_"} <= set(lines)
    assert any(line.startswith("  size(w, 1) -> ") for line in lines)
    assert psytrans.dump(psytrans.parse(TEXT), "values") == "no values in the map\n"


def test_kernels(offloaded):
    assert psytrans.dump(offloaded, "kernels").startswith("step_total_kernel  <source>:10-17\n  ")
    assert psytrans.dump(offloaded, "kernels", "names").split()[0] == "step_total_kernel"
    kernel = json.loads(psytrans.dump(offloaded, "kernels", "json"))["kernels"][0]
    assert kernel["mapping"]["loops"] == ["j"]
    assert kernel["mapping"]["reductions"] == [{"total": "ADD"}]
    assert "w" in kernel["mapping"]["private"]
    signature = kernel["source"].partition("kernel void step_total_kernel(")[2].partition(")")[0]
    declared = [parameter.split()[-1].lstrip("*") for parameter in signature.split(",")]
    assert [argument["name"] for argument in kernel["arguments"]] == declared
    assert "kernel void step_total_kernel" in psytrans.dump(offloaded, "kernels", "debug")
    assert psytrans.dump(offloaded.walk(ir.Routine)[1], "kernels") == "no kernels\n"


def test_the_log(offloaded):
    assert psytrans.dump(offloaded, "log") == f"{offloaded.log}\n"
    assert psytrans.dump(offloaded, "log", "names") == "1 OpenCLTrans\n"
    assert "target: step  <source>:4" in psytrans.dump(offloaded, "log", "debug")
    data = json.loads(psytrans.dump(offloaded, ["log", "recipe"], "json"))
    assert data["log"] == psytrans.record(offloaded)
    assert data["recipe"] == psytrans.dump(offloaded, "recipe") == psytrans.recipe(offloaded)


@pytest.mark.parametrize("format", FORMATS)
def test_a_loaded_routine_and_its_kernels(format):
    step = psytrans.load(psytrans.parse(TEXT)).step
    text = psytrans.dump(step, ALL, format)
    assert all(word in text for word in ("RoutinePlan", "partials_total", "scale_"))
    assert "smooth" not in psytrans.dump(step, "kernels,values", format)
    assert "step_total_kernel" in psytrans.dump(step.kernels[0], format=format).splitlines()[0]
    if format == "json":
        assert list(json.loads(text)) == ["file", *ALL.split(",")]


@pytest.mark.parametrize(
    "arguments", [("colours",), ("",), ([],), ("ir", "xml")], ids=lambda words: str(words[-1])
)
def test_bad_requests(offloaded, arguments):
    with pytest.raises(psytrans.PsytransError, match=r"one of|some of"):
        psytrans.dump(offloaded, *arguments)


def test_bad_subjects(offloaded):
    for subject in ("m.f90", psytrans.load(offloaded)):
        with pytest.raises(psytrans.PsytransError, match="a tree or a loaded routine"):
            psytrans.dump(subject)


@pytest.mark.parametrize("flags", [["--opencl"], ["--fuse", "--openmp", "--reproducible"]])
def test_dumps_are_the_same_on_every_run_and_change_nothing(command, tmp_path, flags):
    plain = command("m.f90", *flags)
    texts = set()
    for seed in "12":
        dumping = ["--dump", ALL, "--dump-format", "json", "--dump-file", f"{seed}.json"]
        done = command("m.f90", *flags, *dumping, seed=seed)
        assert (done.returncode, done.stdout, done.stderr) == (0, plain.stdout, plain.stderr)
        texts.add((tmp_path / f"{seed}.json").read_text())
    (text,) = texts
    assert json.loads(text)["file"] == "m.f90"
    assert str(tmp_path) not in text
    assert " at 0x" not in text


def test_many_files_come_out_whole_and_in_order(command, tmp_path):
    for name in "za":
        (tmp_path / f"{name}.f90").write_text(f"subroutine {name}\nend\n")
    words = ["z.f90", "m.f90", "a.f90", "--out-dir", "out", "-j", "3", "--dump", "log,ir"]
    titles = [line for line in command(*words).stderr.splitlines() if line[0] == "#"]
    assert titles == [f"# {name}.f90: {kind}" for name in "amz" for kind in ("log", "ir")]
    assert command(*words, "--dump-format", "json", "--dump-file", "d.json").returncode == 0
    files = [each["file"] for each in json.loads((tmp_path / "d.json").read_text())]
    assert files == ["a.f90", "m.f90", "z.f90"]


def test_a_script_that_fails_still_leaves_its_log(command, tmp_path):
    (tmp_path / "s.py").write_text(
        "from psytrans.transformations import LoopSwapTrans\n"
        "def trans(psyir):\n    LoopSwapTrans().apply(psyir.find('step.loop1'))\n"
    )
    done = command("m.f90", "-s", "s.py", "--dump", "log")
    assert done.returncode == 1
    assert done.stderr.startswith("1 LoopSwapTrans(step.loop1@10) refused")


def test_a_dump_never_overwrites_what_is_read(command, tmp_path):
    (tmp_path / "k.inc").write_text("integer k\n")
    (tmp_path / "i.f90").write_text("include 'k.inc'\nend\n")
    done = command("i.f90", "--dump", "ir", "--dump-file", "k.inc")
    assert (done.returncode, (tmp_path / "k.inc").read_text()) == (2, "integer k\n")


def test_run_dumps(command, tmp_path):
    np.savez(tmp_path / "in.npz", n=3, u=np.ones((3, 3), "f"), v=np.ones((3, 3), "f"))
    words = ["run", "m.f90", "--routine", "smooth", "--inputs", "in.npz", "--outputs", "o.npz"]
    done = command(*words, "--dump", "kernels,values")
    assert done.returncode == 0
    assert done.stderr.startswith("# kernels\nsmooth_")
    for path in ("in.npz", "o.npz", "m.f90"):
        assert command(*words, "--dump", "ir", "--dump-file", path).returncode == 2


def test_parsing_for_a_dump_is_not_logged_as_an_edit():
    tree = psytrans.parse("program p\ninteger :: a\nreal :: b\ndata a /1/\nprint *, a\nend\n")
    assert psytrans.dump(tree, "ir,log").endswith("# log\nno steps in the log\n")


def test_a_name_that_was_only_looked_up_is_not_listed():
    tree = psytrans.parse("module m\ninteger a, b\nend\nprogram p\nuse m\na = 1\nend\n")
    before = psytrans.dump(tree)
    tree.walk(ir.Routine)[0].symbol_table.lookup("b")
    assert psytrans.dump(tree) == before
    assert before.count("interface=import(m)") == 1
