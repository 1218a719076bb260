"""Ctrl-C, which reaches every process of a command. Each ends quietly and leaves nothing."""

import signal

import pytest

ENDLESS = """\
subroutine spin(a)
  real :: a(99999)
  character(999) :: sign
  a = 1
  call get_environment_variable("SIGN", sign)
  open (9, file=sign, status="replace")
  do while (a(1) > 0)
    call sleep(1)
  end do
end subroutine
"""
WAITING = """\
import os, time
def trans(psyir):
    open(os.environ["SIGN"], "w").close()
    time.sleep(600)
"""


@pytest.mark.parametrize(
    "command",
    [
        "psytrans -s wait.py model.f90 -o out.f90 --record out.json --depfile out.d",
        "psytrans -s wait.py --out-dir out model.f90 plain.f90",
        "psytrans -s wait.py -api gocean -d ocean ocean/shallow.f90 -opsy a.f90 -oalg b.f90",
        "psytrans run -s wait.py model.f90 --routine work --inputs in.npz --outputs out.npz",
        "psytrans explain -s wait.py --html out.html model.f90 plain.f90",
        "psytrans verify spin.f90 --openmp",
        "psytrans tune spin.f90 --openmp",
        "psytransfc plain.f90 -shared",
    ],
)
def test_an_interrupted_command(site, tmp_path, command):
    sign = tmp_path / "busy"
    (site.folder / "spin.f90").write_text(ENDLESS)
    (site.folder / "wait.py").write_text(WAITING)
    before = site.contents()
    process = site.start(command, variables={"PSYTRANS_OPTS": "-s wait.py", "SIGN": str(sign)})
    site.interrupt(process, sign.exists)
    assert site.finish(process, -signal.SIGINT).stderr == ""
    assert site.contents() == before
    assert not list(site.scratch.iterdir())


def test_an_interrupt_while_a_worker_is_forked(site):
    hook = "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))"
    (site.folder / "hook.py").write_text(f"import os, signal\n{hook}\ndef trans(psyir): pass\n")
    assert site.fails("psytrans -s hook.py --out-dir out plain.f90", -signal.SIGINT) == ""


def test_a_runtime_whose_build_was_interrupted_is_built_again(site):
    command = "psytransfc sizes.f90 model.f90 main.f90"
    variables = {"PSYTRANS_OPTS": "--opencl"}
    process = site.start(command, variables=variables)
    site.interrupt(process, lambda: list(site.cache.glob("runtime-*/*.mod")))
    site.finish(process, -signal.SIGINT)
    site(command, variables=variables)
    assert site("./a.out").stdout == "24.0\n"
