"""The `cpu` form's loops become vector instructions, and the spellings that allow it are right."""

import re
import subprocess
import sys

import numpy as np
import pytest

import psytrans

FOLDS = [
    "s = max(s, abs(x(i)))",
    "s = min(x(i), s, y(i))",
    "if (x(i) > s) s = x(i)",
    "if (s >= x(i) - y(i)) s = x(i) - y(i)",
    "if (flag(i)) s = max(s, -20 - x(i))",
    "if (x(i) < 0) cycle; s = min(s, x(i)); s = min(s, y(i) + 3)",
    "if (flag(i)) m = max(m, p(i))",
    "if (p(i) < m) m = p(i)",
    "found = found .or. x(i) > 8",
    "found = x(i) < 99 .and. found",
    "if (flag(i)) found = found .and. x(i) < 3",
]
# These look like folds, but the variable is used in other ways too.
OTHERS = ["t = x(i); t = max(t, y(i)); x(i) = t", "t = x(i); if (y(i) > t) t = y(i); s = max(s, t)"]
BRANCHES = [
    "x(i) = merge(y(i), x(i), flag(i))",
    "p(i) = merge(p(i), nint(y(i)), flag(i)); flag(i) = merge(flag(i), p(i) > 0, x(i) > 0)",
    "if (flag(i)) x(i) = 0; y(i) = x(i)/y(i)**0 + 1",
    "if (flag(i)) then; t = y(i); else; t = x(i); end if; x(i) = 2*t",
    "if (flag(i)) then; x(i) = y(i) + 1; else; y(i) = x(i) + 1; end if",
]
ELEMENTAL = [
    "x(i) = exp(x(i)) + log(y(i)) + x(i)**y(i)",
    "x(i) = sin(x(i)) + atan2(x(i), y(i)) + tanh(y(i)) + hypot(x(i), y(i))",
    "x(i) = sqrt(abs(x(i))) + sign(x(i), y(i)) + x(i)**7 + y(i)**(-3) + y(i)**1.5",
    "p(i) = nint(x(i)) + floor(y(i)) + modulo(p(i), 7)",
    "if (flag(i)) then; x(i) = curve(y(i)); else; y(i) = curve(curve(x(i))); end if",
]
RUN = """
import sys, numpy, psytrans
arrays = {"x": numpy.ones(1), "y": numpy.ones(1), "p": numpy.ones(1, "i4")}
work = psytrans.load(sys.argv[1], device_kind="cpu", fuse=False).work
work(n=1, s=0.0, m=0, found=False, flag=numpy.ones(1, bool), **arrays)
"""
CURVE = """
pure real(8) function curve(a)
  real(8), intent(in) :: a
  curve = log(1 + a*a)
  if (a > 1) curve = exp(-a)/(1 + a)**1.3d0
end function
"""


@pytest.fixture
def loops(program):
    def make(*statements):
        return program(
            "".join(f"do i = 1, n; {statement}; end do\n" for statement in statements),
            real="x(n), y(n), s",
            integer="p(n), m",
            logical="flag(n), found",
            local="real(8) :: t",
            contains=CURVE,
        )

    return make


@pytest.fixture
def device_kind():
    return "cpu"


@pytest.mark.parametrize("statement", FOLDS + OTHERS + BRANCHES)
def test_folds_and_branches_keep_their_results(loops, compare, statement):
    case = loops(statement)
    for n, start in ((3, -50), (101, 50), (101, -50)):
        compare(case, n=n, s=start, m=start, found=start > 0)


@pytest.mark.parametrize("kind", [4, 8])
def test_a_comparison_passes_over_nan_and_max_of_nothing_else_is_nan(source, kind):
    text = f"""subroutine work(n, x, top, bottom, worst)
      real({kind}) :: x(n), top, bottom, worst
      do i = 1, n
        if (x(i) > top) top = x(i)
        if (x(i) < bottom) bottom = x(i)
        worst = max(worst, x(i))
      end do
    end subroutine
    """
    work = psytrans.load(source(text).tree, device_kind="cpu").work
    x = np.resize(np.array([np.nan, -np.nan], f"f{kind}"), 100)
    result = work(100, x, 1, 2, 0)
    assert (result.top, result.bottom, np.isnan(result.worst)) == (1, 2, True)
    x[[5, 40, 70]] = -3, -np.inf, -2
    result = work(100, x, -9, 0, 0)
    assert (result.top, result.bottom) == (-2, -np.inf)


def test_the_driver_vectorises(loops, tmp_path, monkeypatch, pocl):
    statements = ELEMENTAL + FOLDS + BRANCHES
    case = loops(*statements)
    # PoCL reads this once, so the kernels are run by another process.
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    monkeypatch.setenv("PYOPENCL_NO_CACHE", "1")
    monkeypatch.setenv("PSYTRANS_DEVICE", "Portable Computing Language")
    subprocess.run([sys.executable, "-c", RUN, case.path], check=True)
    kernels = psytrans.load(case.tree, device_kind="cpu", fuse=False).work.kernels
    loop_kernels = [kernel for kernel in kernels if "total" not in kernel.name]
    for statement, kernel in zip(statements, loop_kernels, strict=True):
        library = next(tmp_path.glob(f"pocl/**/{kernel.name}.so"))
        machine_code = subprocess.check_output(["objdump", "-d", library], text=True)
        assert re.search(r"%[yz]mm|\bv\d+\.2d", machine_code), statement
