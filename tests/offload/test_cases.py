"""Programs on which Fortran and OpenCL can disagree. They are model-written."""

from pathlib import Path

import pytest

CASES = sorted(Path(__file__).with_name("cases").glob("*.f90"))
# Its check for uninitialised values cannot follow optimised code.
OCLGRIND = ("oclgrind", "--data-races", "--uninitialized", "--check-api", "--build-options", "-O0")
WHOLE_WRITES = (Path(__file__).with_name("whole_writes.c"), "-Wl,--wrap=clEnqueueWriteBuffer")


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_case_runs_like_the_original_on_the_driver_and_oclgrind(source, offload, kind, path):
    text = path.read_text()
    built = offload(source(text), kind, fuse=True, flags=WHOLE_WRITES)
    run = built.checked()
    assert run.count("kernel") > 0 or not text.startswith("! expect: offloaded")
    if run.count("kernel"):
        assert built.checked(under=OCLGRIND, PSYTRANS_PROFILE="").errors == ""


def test_oclgrind_would_notice_a_fault(program, offload):
    built = offload(program("do i = 1, n; a(i) = b(i + 9000); end do", real="a(n), b(n)"))
    assert "Invalid read" in built.run(under=OCLGRIND).errors
    case = program("do i = 1, n; a(i) = w(i); end do", real="a(n)", local="real(8) :: w(n)")
    assert "Uninitialized" in offload(case, flags=WHOLE_WRITES).run(under=OCLGRIND).errors
