"""Small GOcean programs, built on the example's field module."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from textwrap import dedent

import psytrans
from psytrans.config import load_config
from psytrans.gocean import GOLoop
from psytrans.opencl.fortran_program import runtime_source

EXAMPLE = Path(__file__).parents[1] / "examples" / "gocean"
LIBRARY = [EXAMPLE / "library" / name for name in ("metadata.f90", "ranks.F90", "fields.f90")]
ENVIRONMENT = os.environ | {
    "PYTHONPATH": str(Path(psytrans.__file__).parents[1]),
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "OMP_NUM_THREADS": "3",
    "OMP_WAIT_POLICY": "passive",
    "PSYTRANS_OFFLOAD": "always",
    # Shared memory is enough for one machine, and root may be the only user in a container.
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
_DUMMIES = {
    "r_scalar": "real(go_wp) :: {}",
    "i_scalar": "integer :: {}",
    "grid_mask_t": "integer :: {}(:,:)",
    "grid_d._const": "real(go_wp) :: {}",
}
#: Two fields on each type of point, with values that tell every point of the basin apart.
_PROGRAM = """\
program model
  use kind_params_mod
  use ranks_mod
  use grid_mod
  use field_mod
{uses}  implicit none
  type(grid_type), target :: grid
  type(r2d_field) :: t, t2, u, u2, v, v2, f, pair(2)
  integer :: i, j, n = 3
  real(go_wp) :: dt = 0.5
  call start_ranks()
  grid = basin(5, 6, 2.0_go_wp)
  t = filled(GO_T_POINTS, 1); t2 = filled(GO_T_POINTS, 2); f = filled(GO_F_POINTS, 3)
  u = filled(GO_U_POINTS, 4); u2 = filled(GO_U_POINTS, 5)
  v = filled(GO_V_POINTS, 6); v2 = filled(GO_V_POINTS, 7)
  pair = [t, t2]
{statements}
  call show([t, t2, u, u2, v, v2, f, pair])
  call stop_ranks()
contains
  function filled(points, seed) result(field)
    integer, intent(in) :: points, seed
    type(r2d_field) :: field
    field = new_field(grid, points)
    do j = 1, grid%ny
      field%data(:, j) = [(seed + i*i + 11*(j + grid%rows_below), i = 1, grid%nx)]
    end do
  end function
  subroutine show(fields)
    type(r2d_field), intent(in) :: fields(:)
    real(go_wp) :: sums(size(fields))
    sums = [(field_checksum(fields(i)), i = 1, size(fields))]
    if (rank == 0) print *, sums
    if (ranks == 1) print *, (fields(i)%data, i = 1, size(fields))
  end subroutine
end program
"""


def kernel(name, arguments, body, over="go_internal_pts", offset="ne", local="", module=""):
    """A kernel's module. An argument is "dummy access space [stencil]", as in "a read ct"."""
    entries, declarations = [], []
    for argument in arguments.split(";"):
        dummy, access, space, *rows = argument.split()
        stencil = f", go_stencil({', '.join(rows)})" if rows else ", go_pointwise"
        entries.append(f"go_arg(go_{access}, go_{space}{'' if 'grid' in space else stencil})")
        key = space.replace("dx_", "d._").replace("dy_", "d._")
        declared = _DUMMIES.get(key, "real(go_wp) :: {}" + "(:,:)" * ("(" not in dummy))
        declarations.append((dummy.partition("(")[0], declared.format(dummy)))
    listed = ", &\n      ".join(entries)
    return name, dedent("""\
        module {name}_mod
          use kind_params_mod; use argument_mod; use kernel_mod; use grid_mod
          {module}
          type, extends(kernel_type) :: {name}
            type(go_arg), dimension({count}) :: meta_args = [ &
              {listed}]
            integer :: iterates_over = {over}
            integer :: index_offset = go_offset_{offset}
          contains
            procedure, nopass :: code => {name}_code
          end type
        contains
          subroutine {name}_code(i, j, {dummies})
            integer :: i, j
            {declarations}
            {body}
          end subroutine
        end module
        """).format(
        name=name,
        module=module,
        listed=listed,
        over=over,
        offset=offset,
        count=len(entries),
        dummies=", ".join(dummy for dummy, _ in declarations),
        declarations="; ".join([*(text for _, text in reversed(declarations)), local]).strip("; "),
        body=body,
    )


def run(command, folder):
    done = subprocess.run(
        command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Builds:
    """The field module, compiled once for each compiler, and the OpenCL runtime."""

    def __init__(self, folder):
        self.folder = folder

    def of(self, compiler, sources):
        folder = self.folder / f"{compiler}-{sources[0].stem}"
        if not folder.exists():
            folder.mkdir()
            run([compiler, *["-DWITH_MPI"] * (compiler == "mpif90"), "-c", *sources], folder)
        return [f"-I{folder}", *folder.glob("*.o")]

    def runtime(self):
        source = self.folder / "runtime.f90"
        source.write_text(runtime_source())
        return [*self.of("gfortran", [source]), "-lOpenCL"]


class Ocean:
    """An algorithm and its kernels on disk."""

    def __init__(self, folder, builds, statements, kernels):
        self.folder, self.builds = Path(tempfile.mkdtemp(dir=folder)), builds
        self.kernels = [self.folder / "kernels" / "deep" / f"{name}.f90" for name, _ in kernels]
        (self.folder / "kernels" / "deep").mkdir(parents=True)
        for path, (_, text) in zip(self.kernels, kernels, strict=True):
            path.write_text(text)
        uses = "".join(f"  use {name}_mod, only: {name}\n" for name, _ in kernels)
        self.path = self.folder / "model.f90"
        self.path.write_text(_PROGRAM.format(uses=uses, statements=dedent(statements).strip("\n")))

    def layer(self, halos=False, library=True, **settings):
        folders = [LIBRARY[0].parent] * library
        config = load_config(overrides=settings)
        kernels = [self.folder / "kernels"]
        return psytrans.read_gocean(
            self.path, kernels, folders, distributed_memory=halos, config=config
        )

    def results(self, layer, ranks=1, flags=()):
        """What the program prints: a line of check sums and, on one rank, every value."""
        build, text = Path(tempfile.mkdtemp(dir=self.folder)), psytrans.write(layer)
        (build / "psy.f90").write_text(text)
        (build / "alg.f90").write_text(psytrans.write(layer.algorithm))
        compiler = "gfortran" if ranks == 1 else "mpif90"
        sources = [*self.kernels, "psy.f90", "alg.f90", *self.builds.of(compiler, LIBRARY)]
        sources += self.builds.runtime() if "psytrans_runtime" in text else []
        run(
            [compiler, *flags, "-fopenmp", "-fcheck=bounds", "-ffree-line-length-none", *sources],
            build,
        )
        launcher = ["mpirun", "--oversubscribe", "-n", str(ranks)] * (ranks > 1)
        return [line.split() for line in run([*launcher, "./a.out"], build).splitlines()]

    def assert_runs_as_generated(self, layer):
        assert self.results(layer) == self.results(self.layer()), psytrans.write(layer)


def nests(node):
    return node.walk(GOLoop, stop_type=GOLoop)
