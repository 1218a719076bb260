"""--opencl, --openmp, --fuse and the flags that go with them."""

import subprocess
import sys

import pytest

TEXT = """\
module m
  private
  public :: first, second, serial
contains
  subroutine first(a)
    real :: a(99), t(99)
    t = 2*a
    a = t + 1
    call helper(a)
  end subroutine
  subroutine helper(a)
    real :: a(99)
    a = -a
  end subroutine
  subroutine second(b)
    real :: b(99)
    b = 0
  end subroutine
  subroutine serial(c)
    real :: c(99)
    do i = 2, 99; c(i) = c(i-1); end do
  end subroutine
end module
"""
UNTOUCHED = TEXT[TEXT.index("  subroutine second") :]


@pytest.fixture
def command(tmp_path):
    (tmp_path / "m.f90").write_text(TEXT)

    def run(*flags):
        words = [sys.executable, "-X", "importtime", "-m", "psytrans", *flags, "m.f90"]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert " numpy\n" not in done.stderr
        assert " pyopencl\n" not in done.stderr
        lines = [line for line in done.stderr.splitlines() if not line.startswith("import time")]
        return done.returncode, done.stdout, "\n".join(lines)

    return run


def test_the_summary_says_what_went_where(command, tmp_path):
    status, text, summary = command("--opencl", "--dump", "kernels", "--dump-file", "kernels.txt")
    assert status == 0
    assert "second: offloaded as second_b_kernel" in summary
    assert "m.f90:21: serial: stays on the host [carried-dependence]" in summary
    assert "helper" not in summary
    assert TEXT[TEXT.index("  subroutine serial") :] in text
    assert "second_b_kernel  m.f90:" in (tmp_path / "kernels.txt").read_text()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--opencl", "--no-fuse"], "'helper_a_kernel'"),
        (["--opencl", "--device-kind", "gpu", "--reproducible"], "FP_CONTRACT OFF"),
        (["--openmp"], "!$omp parallel do"),
        (["--fuse"], "end do"),
    ],
)
def test_routine_limits_a_recipe(command, flags, expected):
    status, text, _ = command(*flags, "--routine", "FIRST")
    assert status == 0
    assert expected in text.replace(UNTOUCHED, "")
    assert UNTOUCHED in text


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--opencl", "--routine", "third"], 1),
        (["--routine", "first"], 2),
        (["--opencl", "--openmp"], 2),
        (["--dump", "colours"], 2),
        (["--dump", "kernels", "--dump-file", "m.f90"], 2),
    ],
)
def test_wrong_flags_write_nothing(command, flags, status):
    assert command(*flags)[:2] == (status, "")
