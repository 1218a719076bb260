"""--fuse, --openmp and --opencl."""

from typing import Protocol, runtime_checkable

from psytrans import psyir as ir
from psytrans.config import Config
from psytrans.lowering import Target
from psytrans.scheduling.choices import Choices
from psytrans.scheduling.host import schedule_fused, schedule_openmp
from psytrans.scheduling.offload import offload_routines
from psytrans.scheduling.order import in_turn


@runtime_checkable
class HasOwnRecipe(Protocol):
    """A routine of a DSL, which knows what to do with its calls before its loops are scheduled."""

    def prepare_for_schedule(self, schedule: str, fuse: bool) -> None: ...


def schedule_routines(
    chosen: list[ir.Routine], schedule: str, config: Config, choices: Choices | None = None
) -> list[str]:
    """Schedule routines, and those of their file that they call. Returns the lines of a summary."""
    choices = choices or Choices(fuse=config.fuse)
    for routine in chosen:
        if isinstance(routine, HasOwnRecipe):
            routine.prepare_for_schedule(schedule, choices.fuse)
    if schedule == "opencl":
        target = Target(config.device_kind, config.reproducible)
        return offload_routines(chosen, target, choices=choices)
    recipe = schedule_openmp if schedule == "openmp" else schedule_fused
    for routine in in_turn(chosen):
        recipe(routine, config.reproducible, choices=choices)
    return []
