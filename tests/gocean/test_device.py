"""Fields that stay on an OpenCL device between invokes."""

import re
import subprocess
from collections import Counter

import pytest
from gocean_support import ENVIRONMENT, LIBRARY, kernel, run

import psytrans
from psytrans.gocean import GOOpenCLTrans
from psytrans.psyir import TileLoop

SMOOTH = kernel(
    "smooth",
    "new write ct; old read ct 010 111 010; mask read grid_mask_t",
    "new(i,j) = mask(i,j)*mod(old(i-1,j) + old(i+1,j) + old(i,j-1) + 2*old(i,j+1), 64d0)",
)
ADD = kernel("add", "a readwrite ct; b read ct", "a(i,j) = mod(a(i,j) + b(i,j), 64d0)")
STEP = "call invoke(smooth(b, a), add(a, b))"
#: Large enough for malloc to give each array pages of its own.
PROGRAM = """\
program model
  use kind_params_mod; use ranks_mod; use grid_mod; use field_mod
  use smooth_mod; use add_mod
  type(grid_type), target :: grid
  type(r2d_field), target :: a, b, c
  real(go_wp), pointer :: p(:,:)
  real(go_wp) :: seen = 0, sums(2)
  call start_ranks()
  grid = basin({columns}, 400, 1d0)
  a = new_field(grid, GO_T_POINTS); b = new_field(grid, GO_T_POINTS)
  do j = 1, grid%ny; do i = 1, grid%nx
    a%data(i,j) = mod(i*i + 7*(j + grid%rows_below), 13)
  end do; end do
  do k = 1, 4
    {statements}
  end do
  sums = [field_checksum(a), field_checksum(b)]
  if (rank == 0) print *, sums, seen
  call stop_ranks()
end program
"""
FIELD_BYTES = 8 * 302 * 402


class Model:
    """A program, built as it is and with its first `offloaded` invokes on the device."""

    def __init__(self, ocean, statements, kind="gpu", ranks=1, offloaded=9, columns=300):
        self.case, self.ranks = ocean("", SMOOTH, ADD), ranks
        self.case.path.write_text(PROGRAM.format(statements=statements, columns=columns))
        self.expected = self.case.results(self.case.layer(halos=True), ranks)
        layer, compiler = self.case.layer(halos=True), "gfortran" if ranks == 1 else "mpif90"
        for invoke in layer.invokes.invoke_list[:offloaded]:
            GOOpenCLTrans(device_kind=kind).apply(invoke.schedule)
        for name, tree in (("psy.f90", layer), ("alg.f90", layer.algorithm)):
            (self.case.folder / name).write_text(psytrans.write(tree))
        linked = [*self.case.builds.of(compiler, LIBRARY), *self.case.builds.runtime()]
        sources = [*self.case.kernels, "psy.f90", "alg.f90", *linked]
        run([compiler, "-fopenmp", "-ffree-line-length-none", *sources], self.case.folder)

    def run(self, **settings):
        launcher = ["mpirun", "--oversubscribe", "-n", str(self.ranks)] * (self.ranks > 1)
        return subprocess.run(
            [*launcher, "./a.out"],
            cwd=self.case.folder,
            env=ENVIRONMENT | {"PSYTRANS_PROFILE": "1"} | settings,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def moved(self, **settings):
        """The bytes of each kind of transfer, in a run that prints the right values."""
        done, found = self.run(**settings), Counter()
        assert [line.split() for line in done.stdout.splitlines()] == self.expected, done.stderr
        for size, action, name in re.findall(r"(\d+)  (upload|download) (\S+)", done.stderr):
            found[action, name] += int(size)
        return found


def test_fields_and_the_grid_move_once(ocean):
    model = Model(ocean, f"{STEP}\ncall invoke(add(a, b))")
    assert model.moved() == {
        ("upload", "a%data"): FIELD_BYTES,
        ("upload", "b%data"): FIELD_BYTES,
        ("upload", "a%grid%tmask"): FIELD_BYTES // 2,
        ("download", "a%data"): FIELD_BYTES,
        ("download", "b%data"): FIELD_BYTES,
    }
    assert not model.moved(PSYTRANS_OFFLOAD="never")
    model.moved(PSYTRANS_OFFLOAD="auto")


@pytest.mark.parametrize("use", ["seen = seen + a%data(9,9)", "p => a%get_data(); seen = sum(p)"])
def test_reading_a_field_fetches_it_and_sends_nothing(ocean, use):
    moved = Model(ocean, f"{STEP}\n{use}").moved()
    assert moved["download", "a%data"] == 4 * FIELD_BYTES
    assert moved["upload", "a%data"] == moved["download", "b%data"] == FIELD_BYTES


USES = {
    "an element": "a%data(9,200) = k",
    "through a pointer": "p => a%get_data(); p(9,200) = p(9,200) + 1",
    "the grid": "grid%tmask(10*k,200) = 0",
    "a copy": "c = a; c%data(5,5) = 1; a = c",
    "a new field": "seen = seen + b%data(3,3); b = new_field(grid, GO_T_POINTS)",
    "a new array": "deallocate(a%data); allocate(a%data(302,402), source=1d0*k)",
    "an exchange": "call a%halo_exchange(1)",
    "the same field twice": "call invoke(add(a, a))",
    "threads": """
    !$omp parallel do reduction(+:seen) schedule(static, 1)
    do j = 1, 400; seen = seen + sum(a%data(:,j)); b%data(2,j) = 1; end do""",
    "an invoke on each thread": """
    c = b
    !$omp parallel sections
    call invoke(add(b, a))
    !$omp section
    call invoke(add(c, a))
    !$omp end parallel sections
    seen = seen + sum(c%data)""",
}


@pytest.mark.parametrize("use", USES)
def test_the_host_may_use_a_field_between_invokes(ocean, use):
    assert Model(ocean, f"{STEP}\n{USES[use]}\ncall invoke(add(a, b))").moved()


@pytest.mark.parametrize(
    "change",
    [
        "deallocate(b%data); allocate(b%data(302,402), source=1d0*k)",
        "seen = sum(a%data); deallocate(a%data); allocate(a%data(302,402), source=1d0*k)",
        "b%data = reshape([real(go_wp) :: (k, i = 1, 302*(402 + 50*k))], [302, 402 + 50*k])",
        "b%data = reshape([real(go_wp) :: (k, i = 1, 302*(902 - 50*k))], [302, 902 - 50*k])",
    ],
)
def test_an_array_that_was_only_read_may_be_freed_and_its_place_taken(ocean, change):
    model = Model(ocean, f"call invoke(add(a, b))\n{change}")
    assert model.moved(MALLOC_MMAP_THRESHOLD_="131072")


def test_the_fields_of_a_library_with_no_hooks_come_back(ocean):
    case = ocean("call invoke(add(t, t2))", ADD)
    plain = LIBRARY[-1].read_text().replace("data_on_device", "is_away")
    (case.folder / "kernels" / "fields.f90").write_text(plain)
    layer = case.layer()
    psytrans.schedule(layer, "opencl")
    assert "keeps_arrays" not in psytrans.write(layer)
    case.assert_runs_as_generated(layer)


def test_the_scheduler_fuses_an_invokes_kernels(ocean):
    case = ocean("call invoke(smooth(t2, t), add(t, t2))", SMOOTH, ADD)
    layer = case.layer()
    psytrans.schedule(layer, "opencl")
    assert layer.walk(TileLoop)
    assert "invoke_0_t2_t_kernel" in psytrans.write(layer)
    case.assert_runs_as_generated(layer)


def test_a_field_that_does_not_start_at_one_stops_the_program(ocean):
    shift = "deallocate(t%data); allocate(t%data(0:6, 8), source=1d0)"
    case = ocean(f"{shift}\ncall invoke(add(t, t2))", ADD)
    layer = case.layer()
    psytrans.schedule(layer, "opencl")
    with pytest.raises(AssertionError, match="must start at 1"):
        case.results(layer)


def test_an_invoke_may_stay_on_the_host(ocean):
    assert Model(ocean, f"{STEP}\ncall invoke(add(a, b))", offloaded=1).moved()


def test_small_fields_share_their_pages_and_so_come_back_each_time(ocean):
    moved = Model(ocean, f"{STEP}\na%data(3,3) = k", columns=4).moved()
    assert moved["download", "a%data"] > 3 * 8 * 6 * 400


def test_shared_memory_moves_nothing(ocean):
    assert not Model(ocean, f"{STEP}\n{USES['an element']}", kind="cpu", ranks=2).moved()


def test_only_halos_move_between_ranks(ocean):
    moved = Model(ocean, STEP, ranks=2).moved()
    whole, row = 8 * 302 * 202, 8 * 302
    # Each of 2 ranks fetches 3 rows in each of 3 exchanges: the first finds the field on the host.
    assert moved["download", "a%data"] == 2 * (whole + 3 * 3 * row)
    assert moved["upload", "a%data"] == 2 * (whole + 3 * 4 * row)


def test_a_fault_of_the_programs_own_still_ends_it(ocean):
    model = Model(ocean, f"{STEP}\np => null(); if (access('bad', 'r') == 0) p(1,1) = 1")
    (model.case.folder / "bad").touch()
    assert model.run().returncode == -11
