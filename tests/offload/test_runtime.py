"""The Fortran runtime: its settings, failures, threads and memory."""

import subprocess

import pytest
from pyopencl import device_info

from psytrans.cli import main
from psytrans.transformations import OpenCLTrans

NO_DRIVERS = {"OCL_ICD_VENDORS": "/dev/null/none", "OCL_ICD_FILENAMES": ""}
LACKING = """
#include <string.h>
int __real_clGetDeviceInfo(void *, unsigned, size_t, void *, size_t *);
int __wrap_clGetDeviceInfo(void *device, unsigned what, size_t size, void *answer, size_t *n) {
  int status = __real_clGetDeviceInfo(device, what, size, answer, n);
  if (what == QUESTION) memset(answer, 0, size);
  return status;
}
"""


@pytest.mark.parametrize(
    "compiler",
    [
        ("gfortran", "-std=f2008", "-pedantic", "-Wall", "-Wextra", "-O2"),
        ("flang-new-19", "-Werror"),
    ],
    ids=["gfortran", "flang"],
)
def test_it_compiles_without_warnings_and_runs(compiler, program, offload, tmp_path):
    body = "w = a + b(n:1:-1)\na(2) = w(3)\ns = sum(w*a)\nwhere (m) b = w"
    built = offload(program(body, real="a(n), b(n), s", logical="m(n)", local="real(8) :: w(n)"))
    assert main(["runtime", "-o", str(tmp_path / "runtime.f90")]) == 0
    (tmp_path / "original.f90").write_text(built.case.source)
    (tmp_path / "offloaded.f90").write_text(built.text)
    done = subprocess.run([*compiler, "-c", "runtime.f90"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    for name in ("original", "offloaded"):
        command = [compiler[0], f"{name}.f90", "runtime.o", "-lOpenCL", "-o", built.folder / name]
        subprocess.run(command, cwd=tmp_path, check=True)
    assert built.checked().count("kernel") >= 3


def test_auto_launches_only_what_pays(program, offload, kind):
    built = offload(
        program("b = 1\nw = 2\nw(1:2) = 0\ns = w(n)", integer="b(2), s", local="integer :: w(n)"),
        kind,
    )
    assert built.checked(9, PSYTRANS_OFFLOAD="auto").count("kernel") == 0
    # The last loop is small, but its array is on the device.
    assert built.checked(1000000, PSYTRANS_OFFLOAD="").count("kernel") == 2


def assert_fails(run, cause):
    assert (run.status, run.output) == (1, "")
    assert "case.f90:8: psytrans: work_a_kernel: " in run.errors
    assert cause in run.errors


@pytest.fixture
def one_loop(program):
    return program("do i = 1, n; a(i) = i; end do", real="a(n)")


def test_a_failure_names_the_kernel_the_line_and_the_cause(one_loop, offload):
    built = offload(one_loop)
    assert_fails(built.run(**NO_DRIVERS), "no OpenCL device was found")
    assert_fails(built.run(PSYTRANS_DEVICE="abacus"), "no OpenCL device matches 'abacus'")
    assert_fails(built.run(PSYTRANS_CACHE_DIR="offloaded/cache"), "cannot be written")
    assert_fails(built.run(PSYTRANS_CACHE_DIR="offloaded"), "cannot be written")


def test_a_failed_build_shows_the_drivers_log(one_loop, offload):
    written = one_loop.output
    one_loop.output = lambda: written().replace("kernel void", "kernel no_such_type")
    assert_fails(offload(one_loop).run(), "no_such_type")


def test_a_work_group_that_is_too_large_is_reported(one_loop, build):
    OpenCLTrans().apply(one_loop.routine(), device_kind="gpu", local_size=2**20)
    assert_fails(build(one_loop).run(), "work-groups of this size")


@pytest.fixture
def lacking(tmp_path):
    """The flags that make a program's device answer one question with zero."""

    def flags(question):
        (tmp_path / "lacking.c").write_text(LACKING)
        return [str(tmp_path / "lacking.c"), f"-DQUESTION={question}", "-Wl,--wrap=clGetDeviceInfo"]

    return flags


def test_exhausted_memory_is_reported(one_loop, offload, lacking):
    run = offload(one_loop, flags=lacking(device_info.GLOBAL_MEM_SIZE)).run()
    assert_fails(run, "the memory of the device is exhausted")


def test_a_device_without_double_precision_is_reported(program, offload, lacking):
    flags = lacking(device_info.DOUBLE_FP_CONFIG)
    run = offload(program("a = a/3", real="a(n)"), flags=flags).run()
    assert_fails(run, "no double precision")
    offload(program("a = a/3", integer="a(n)"), flags=flags).checked()


def test_bad_settings_and_flags_stop_the_program(program, offload):
    run = offload(program("a = 1", real="a(n)")).run(PSYTRANS_OFFLOAD="sometimes")
    assert (run.status, "auto, always or never" in run.errors) == (1, True)
    run = offload(program("a = 1", real="a(n)"), flags=["-fdefault-real-8"]).run()
    assert (run.status, "usual default kinds" in run.errors) == (1, True)


def test_never_needs_no_device_and_the_profile_is_off_by_default(program, offload):
    built = offload(program("a = 1", real="a(n)"))
    built.checked(PSYTRANS_OFFLOAD="Never", **NO_DRIVERS)
    assert built.checked(PSYTRANS_PROFILE="").errors == ""


def test_ranks_spread_over_the_devices(one_loop, offload, pocl):
    built = offload(one_loop)
    for settings, number in [
        ({}, 0),
        ({"OMPI_COMM_WORLD_LOCAL_RANK": "1"}, 1),
        ({"SLURM_LOCALID": "2", "PSYTRANS_DEVICE": "CPU"}, 0),
        ({"MPI_LOCALRANKID": "0", "PSYTRANS_DEVICE": "1"}, 1),
    ]:
        run = built.checked(POCL_DEVICES="pthread basic", **settings)
        assert f"on device {number}:" in run.errors


THREADS = """
module m
contains
  subroutine work(a, row)
    integer :: a(:,:), row, w(size(a, 2))
    w = a(row,:) + row
    a(row,:) = mod(3*w, 1009)
  end subroutine
end module
program main
  use m
  integer :: a(6,500) = 1
  !$omp parallel do schedule(static, 1)
  do row_ = 1, 6
    do k = 1, 100
      call work(a, row_)
      a(row_,k) = k
    end do
  end do
  print *, a
end program
""".replace("row_", "irow")


def test_threads_may_change_different_rows_of_one_array(source, offload, kind):
    assert offload(source(THREADS), kind).checked().count("kernel") == 1200


LEAK = """
module m
contains
  subroutine work(a, s)
    real :: a(:), s, w(size(a))
    w = a + 1
    a(1) = w(2)
    s = sum(w*a)
  end subroutine
  integer function resident_pages()
    open (9, file='/proc/self/statm', action='read')
    read (9, *) k, resident_pages
    close (9)
  end function
end module
program main
  use m
  real :: a(3000) = 0
  do k = 1, 11000
    if (k == 1000) before = resident_pages()
    call work(a(:2 + mod(37*k, 2999)), s)
  end do
  print *, resident_pages() - before < 100
end program
"""


def test_ten_thousand_calls_leak_nothing(source, offload, kind):
    offload(source(LEAK), kind).checked(PSYTRANS_PROFILE="")


KEPT = """
module m
contains
  subroutine work(u)
    real(8) :: u(:,:)
    u = u + 1
    u(1,1) = -u(2,2)
  end subroutine
end module
program main
  use, intrinsic :: iso_c_binding
  use psytrans_runtime, only: psytrans_allocate, psytrans_fetch, psytrans_free
  use m
  real(8), pointer, contiguous :: u(:,:)
  read *, n
  call c_f_pointer(psytrans_allocate(0d0, [30, 40]), u, [30, 40])
  u = 2
  do k = 1, abs(n)
    call work(u)
  end do
  if (n > 0) call psytrans_fetch(c_loc(u), read_only=.true.)
  print *, sum(u)
  call work(u)
  call psytrans_fetch(c_loc(u))
  u(3,3) = 0
  call work(u)
  call psytrans_fetch(c_loc(u))
  print *, sum(u)
  call psytrans_free(c_loc(u))
end program
"""


def test_a_kept_array_stays_on_the_device_between_calls(source, offload, kind):
    built = offload(source(KEPT), kind)
    assert built.checked(50).bytes("upload") < 3 * 9600


def test_a_kept_array_cannot_be_read_stale(source, offload):
    run = offload(source(KEPT)).run(-3)
    assert run.status != 0
    assert run.output == ""
    assert "SIGSEGV" in run.errors


def test_auto_counts_the_trips_of_inner_loops(program, offload, kind):
    body = "do i = 1, 4\nb(i) = 0\ndo j = 1, n; b(i) = mod(3*b(i) + j, 1001); end do\nend do"
    built = offload(program(body, integer="b(4)"), kind)
    launches = [built.checked(n, PSYTRANS_OFFLOAD="auto").count("kernel") for n in (999, 1999999)]
    assert launches == [0, 1]


def test_the_drivers_cache_is_where_the_user_says(program, offload, tmp_path, pocl):
    built = offload(program("do i = 1, n; a(i) = 2*a(i); end do", real="a(n)"))
    built.checked(PSYTRANS_CACHE_DIR=str(tmp_path / "new" / "Kernel Cache"))
    assert list((tmp_path / "new" / "Kernel Cache").rglob("*.so"))


def test_auto_stops_launching_a_long_run_of_tiny_loops(program, offload, kind):
    body = """
    do j = 1, n; do i = 1, n; a(i,j) = i; end do; end do
    do k = 1, 5000
      do i = 1, m; a(i,2) = a(i,2) + mod(k, 3); end do
    end do
    """
    built = offload(program("m = 3\n" + body, real="a(n,n)", integer="m"), kind)
    assert 1 < built.checked(600, PSYTRANS_OFFLOAD="auto").count("kernel") <= 101


def test_a_few_points_deep_in_host_loops_are_no_kernel(program, offload):
    body = """
    do j = 1, n; do i = 1, n; a(i,j) = i; end do; end do
    do j = 1, n - 1; do i = 1, n - 1
      do k = j, j + 1; a(i,k) = a(i,k) + a(i+1,k); end do
    end do; end do
    """
    built = offload(program(body, real="a(n,n)"))
    assert "[too-small]" in built.summary
    assert built.checked().count("kernel") == 1
