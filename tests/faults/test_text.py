"""The user's names and strings stay text in everything that is generated."""

import json
import os
import shutil
import time
from html.parser import HTMLParser

import numpy as np
import pytest

#: What ends or escapes a string or a comment in C, Python, Fortran, a shell or HTML.
ODD = """*/ "'' \\ ??/ $(x) & ! {0} %s <odd> é \udce9"""
NAME = ODD.replace("/", "") + "\r\nend\\\n.f90"
#: gfortran cannot read a module file that it made from a source with a line end in its name.
COMPILED = ODD.replace("/", "") + "\\.f90"
#: Its names are keywords or built-ins of C and Python, or those that generated code might use.
SOURCE = f"""\
module none
  real(8) :: self = 2
contains
  subroutine lambda(kernel, def, run)
    integer :: def, int, get_global_id
    real(8) :: kernel(def), run, float
    do int = 1, def ! {ODD} ??/
      get_global_id = int
      float = self*get_global_id ! \\
      kernel(int) = kernel(int) + float*run
    end do
    do int = 1, def
      if (kernel(int) < 0) error stop '{ODD}'
    end do
    print *, '{ODD}'
  end subroutine
end module
"""
MAIN = "use none\nreal(8) :: a(4) = 1\ncall lambda(a, 4, 1d0)\nprint '(f4.1)', sum(a)\nend\n"
PRINTED = ODD.replace("''", "'")


@pytest.fixture
def odd(site):
    (site.folder / NAME).write_text(SOURCE, "utf-8", "surrogateescape")
    spliceless = SOURCE.replace(" ! \\\n", "\n")
    (site.folder / COMPILED).write_text(spliceless, "utf-8", "surrogateescape")
    (site.folder / "main.f90").write_text(MAIN)
    return site


def test_in_the_fortran_host_and_its_kernels(odd):
    flags = ["--opencl", "--line-markers", "--record", "steps.json", "--log-file", "run.log"]
    odd(["psytrans", NAME, "-o", "out.f90", *flags])
    odd("psytrans runtime -o runtime.f90")
    odd("gfortran runtime.f90 out.f90 main.f90 -lOpenCL")
    done = odd("./a.out", variables={"PSYTRANS_PROFILE": "1"})
    assert done.stdout == f" {PRINTED}\n24.0\n"
    assert "kernel lambda" in done.stderr
    odd(["psytrans", NAME, "-o", "again.f90", "--line-markers", "--replay", "steps.json"])
    assert (odd.folder / "again.f90").read_bytes() == (odd.folder / "out.f90").read_bytes()


def test_in_the_python_host(odd):
    np.savez(odd.folder / "in.npz", **{"def": 4, "kernel": np.ones(4), "run": 1.0})
    flags = ["--routine", "lambda", "--inputs", "in.npz", "--outputs", "é 1.npz"]
    done = odd(["psytrans", "run", NAME, *flags, "--dump", "ir,log,values,kernels,recipe"])
    assert done.stdout == f" {PRINTED}\n"
    assert list(np.load(odd.folder / "é 1.npz")["kernel"]) == [3, 5, 7, 9]


@pytest.mark.parametrize("flags", [["--routine", "lambda"], ["--driver", "main.f90"]])
def test_in_what_verify_builds(odd, flags):
    (odd.folder / NAME).unlink()
    assert "agree" in odd(["psytrans", "verify", COMPILED, "--openmp", *flags]).stdout


def test_in_a_recipe(odd):
    flags = ["--dump", "recipe", "--dump-file", "é 1.py"]
    first = odd(["psytrans", NAME, "--openmp", *flags]).stdout
    assert odd(["psytrans", NAME, "-s", "é 1.py"]).stdout == first


def test_in_dumps_and_explanations(odd):
    dumps = ["--dump", "ir,log,values,kernels", "--dump-format", "json", "--dump-file", "d.json"]
    odd(["psytrans", NAME, "--opencl", *dumps])
    assert json.loads((odd.folder / "d.json").read_bytes())
    printed = odd(["psytrans", "explain", NAME, "--json", "--html", "é 1.html"]).stdout
    assert json.loads(printed)
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(page := (odd.folder / "é 1.html").read_text())
    assert "&lt;odd&gt;" in page
    assert "odd" not in tags


@pytest.mark.parametrize("flags", ["", "-cpp"])
def test_through_the_compiler(odd, flags):
    command = ["psytransfc", "-fopenmp", *flags.split(), COMPILED, "main.f90"]
    odd(command, variables={"PSYTRANS_OPTS": "--openmp"})
    assert odd("./a.out").stdout == f" {PRINTED}\n24.0\n"


@pytest.mark.parametrize("name", ["a'\"&!é\udce9$(x)#", "[old]", "~", "a(b)", "-x", "a\\b"])
def test_in_a_depfile(site, name):
    (site.folder / "Makefile").write_text("out.f90:\n\ttouch $@\ninclude out.d\n")
    shutil.copy(site.folder / "plain.f90", site.folder / f"{name}.f90")
    site(["psytrans", "-o", "out.f90", "--depfile", "out.d", f"./{name}.f90"])
    site("make -q out.f90")
    os.utime(site.folder / f"{name}.f90", (time.time() + 9,) * 2)
    site("make -q out.f90", 1)


def test_a_name_in_which_make_would_see_another_file_is_refused(site):
    shutil.copy(site.folder / "plain.f90", site.folder / "[s]izes.f90")
    assert "pattern" in site("psytrans [s]izes.f90 -o out.f90 --depfile out.d", 1).stderr
