"""Halo exchanges on real Open MPI, with two ranks on this machine."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "mpi_halo"
# Shared memory is enough for one machine, and root may be the only user in a container.
LOCAL = {
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def test_the_example_gives_the_serial_answer(tmp_path, kind, pocl):
    folder = shutil.copytree(EXAMPLE, tmp_path / "example")
    done = subprocess.run(
        ["make", "-s", "clean", "run", f"DEVICE_KIND={kind}", "FFLAGS=-ffp-contract=off"],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | LOCAL | {"PSYTRANS_PROFILE": "1", "POCL_DEVICES": "pthread pthread"},
    )
    assert done.returncode == 0, done.stderr
    serial, offloaded = done.stdout.splitlines()
    assert offloaded == serial
    assert sorted(re.findall(r"on device (\d)", done.stderr)) == ["0", "1"]
    # Each of 50 steps moves a few of the 62 columns, on each rank.
    moved = sum(map(int, re.findall(r"(\d+)  (?:up|down)load", done.stderr)))
    assert moved < (2 * 300 * 8 * (50 * 8 + 2 * 62) if kind == "gpu" else 1)


RING = """
module m
  use mpi
  integer :: other, error
contains
  subroutine work(u, earlier)
    integer :: u(0:9,0:9), earlier(2), own(2), w(0:9,0:9), columns
    call mpi_type_vector(10, 1, 10, mpi_integer, columns, error)
    call mpi_type_commit(columns, error)
    do k = 1, 3
      w = u + k
      {exchange}
      u = mod(u + w(9:0:-1,9:0:-1), 101)
    end do
  end subroutine
end module
program main
  use m
  integer :: u(0:9,0:9), requests(2)
  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, other, error)
  other = 1 - other
  u = reshape([(i*(other + 2), i = 1, 100)], shape(u))
  call work(u, requests)
  if (other == 1) print *, u
  call mpi_finalize(error)
end program
"""
OVERLAPPED = """
      call mpi_irecv(w(0,0), 1, columns, other, 0, mpi_comm_world, {0}(1), error)
      call mpi_isend(w(8,0), 1, columns, other, 0, mpi_comm_world, {0}(2), error)
      w(1:7,:) = w(1:7,:) + u(1:7,:)
      call mpi_waitall(2, {0}, mpi_statuses_ignore, error)
"""
EXCHANGES = {
    "sections": """
      call mpi_sendrecv(w(8,:), 10, mpi_integer, other, 0, w(0,:), 10, mpi_integer, other, 0, &
                        mpi_comm_world, mpi_status_ignore, error)""",
    "collective": """
      call mpi_allreduce(mpi_in_place, w, 100, mpi_integer, mpi_sum, mpi_comm_world, error)""",
    "strided datatype": OVERLAPPED.format("own"),
    "requests from elsewhere": OVERLAPPED.format("earlier"),
}


@pytest.mark.parametrize("name", EXCHANGES)
def test_an_exchange_between_kernels_sees_current_data(source, offload, name):
    asked = (["mpifort", f"--showme:{step}"] for step in ("compile", "link"))
    flags = [flag for ask in asked for flag in subprocess.check_output(ask, text=True).split()]
    built = offload(source(RING.format(exchange=EXCHANGES[name])), flags=flags)
    run = built.checked(under=("mpirun", "--oversubscribe", "-n", "2"), **LOCAL)
    assert run.count("kernel") >= 12
