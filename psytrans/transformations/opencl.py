"""OpenCLTrans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError
from psytrans.config import current_config
from psytrans.emit.offload_survey import keeps_data, routine_obstacles, survey_of
from psytrans.transformations.arrays.array_syntax_to_loops import expand_all
from psytrans.transformations.base import OptionError
from psytrans.transformations.region import RegionTrans


@dataclass(eq=False, kw_only=True)
class OpenCLTrans(RegionTrans):
    """Run the parallel loops and array operations among some statements as OpenCL kernels.

        do i = 1, n               if (psy%offloads(...)) then
          a(i) = 2*b(i)    ->       call psy%launch(...)
        end do                    else
                                    do i = 1, n; a(i) = 2*b(i); end do
                                  end if

    The statements are only marked; the calls appear when the file is written. Statements that
    call offloaded routines or MPI may be marked too, so that arrays stay on the device meanwhile.
    """

    #: The work-items in a work-group on a GPU. The sizes in a list are multiplied.
    local_size: int | Sequence[int] | None = None
    #: The bytes that a vector loop on a CPU works on at once: 16, 32, 64 or 128.
    vector_bytes: int | None = None
    #: "cpu" or "gpu". By default, as configured.
    device_kind: str | None = None
    #: Whether results must stay bit for bit. By default, as configured.
    reproducible: bool | None = None

    action = "offload these statements"

    def check(self, nodes: list[ir.Statement]) -> Iterator[Obstacle]:
        yield from super().check(nodes)
        routine = nodes[0].ancestor(ir.Routine)
        if routine is None:
            yield Obstacle("not-executable", nodes[0], "this is not inside a routine")
        else:
            yield from routine_obstacles(routine)

    def rewrite(self, nodes: list[ir.Statement]) -> ir.OpenCLRegion:
        region = self._region().enclose(nodes)
        expand_all(list(region.dir_body.nodes), split_edges=False)
        found = survey_of(region)
        if found.offloads or keeps_data(region):
            return region
        nothing = Obstacle("no-loop", nodes[0], "there is no loop or array operation here")
        raise ObstacleError(next(iter(found.kept.values()), nothing))

    def _region(self) -> ir.OpenCLRegion:
        config, size = current_config(), self.local_size
        kind = self.device_kind or config.device_kind
        if kind not in ("cpu", "gpu"):
            raise OptionError(f"{self.name}: 'device_kind' must be cpu or gpu, not {kind!r}")
        sizes = [] if size is None else list(size) if isinstance(size, list | tuple) else [size]
        if not all(type(each) is int and each > 0 for each in sizes):
            raise OptionError(f"{self.name}: 'local_size' must be 1 or more, not {size!r}")
        if self.vector_bytes not in (None, 16, 32, 64, 128):
            wanted = "must be 16, 32, 64 or 128"
            raise OptionError(f"{self.name}: 'vector_bytes' {wanted}, not {self.vector_bytes!r}")
        return ir.OpenCLRegion(
            vector_bytes=self.vector_bytes and int(self.vector_bytes),
            device_kind=kind,
            reproducible=config.reproducible if self.reproducible is None else self.reproducible,
            local_size=prod(sizes) if sizes else None,
        )
