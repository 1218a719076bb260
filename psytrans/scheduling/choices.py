"""What the cost model decides, and a tuner may vary."""

from dataclasses import dataclass, field
from typing import Any

#: The targets that fuse into rows and blocks: --fuse, --openmp, and --opencl for a CPU.
_ON_CPUS = ("fuse", "openmp", "cpu")


def _choice(default: object, alternatives: tuple[object, ...], targets: tuple[str, ...]) -> Any:
    return field(default=default, metadata={"alternatives": alternatives, "targets": targets})


@dataclass(frozen=True)
class Choices:
    """Each field's metadata has the "alternatives" worth trying and the "targets" that it bears on.

    A target is "fuse", "openmp", or the kind of an OpenCL device. A choice only picks public
    transformations and their options, so the log holds all that came of it.
    """

    fuse: bool = _choice(True, (False,), ("openmp", "cpu", "gpu"))
    #: Which direction to fuse along, counted from the one that is estimated to gain most.
    direction: int = _choice(0, (1, 2), _ON_CPUS)
    #: The elements in a block along the first dimension: of grids, and of vectors.
    columns: int = _choice(64, (16, 32, 128, 256), _ON_CPUS)
    vector_block: int = _choice(1024, (128, 256, 4096), _ON_CPUS)
    #: The most rows in a tile of stencils.
    tile_rows: int = _choice(64, (16, 32, 128, 512), ("openmp", "cpu"))
    #: The time steps that stencils take in one sweep; 0 leaves it to the cost model.
    time_steps: int = _choice(0, (1, 2, 4), _ON_CPUS)
    #: The bytes that a vector loop works on at once.
    vector_bytes: int = _choice(64, (16, 32, 128), ("openmp", "cpu"))
    #: The work-items in a work-group.
    local_size: int = _choice(128, (32, 64, 256, 512), ("gpu",))


DEFAULTS = Choices()
