"""--fuse, --openmp and --opencl."""

import sys
from argparse import Namespace

from psytrans.config import Config
from psytrans.errors import SourceError
from psytrans.lowering import Target
from psytrans.psyir import FileContainer, Routine
from psytrans.scheduling import schedule_fused, schedule_openmp
from psytrans.scheduling.offload import offload_routines
from psytrans.scheduling.order import entry_points, in_turn


def apply_recipe(tree: FileContainer, options: Namespace, config: Config) -> None:
    chosen = _chosen(tree, options)
    if options.opencl:
        target = Target(config.device_kind, config.reproducible)
        for line in offload_routines(chosen, target, config.fuse):
            print(line, file=sys.stderr)
        return
    for routine in in_turn(chosen):
        if options.openmp:
            schedule_openmp(routine, config.reproducible, config.fuse)
        else:
            schedule_fused(routine, config.reproducible)


def _chosen(tree: FileContainer, options: Namespace) -> list[Routine]:
    """The routines that --routine names, or else all. Among many files, any may have them."""
    routines = [routine for routine in tree.walk(Routine) if not routine.is_interface_body]
    wanted = {name.lower() for name in options.routines}
    if not wanted:
        return entry_points(routines)
    missing = wanted - {routine.name.lower() for routine in routines}
    if missing and not options.out_dir:
        raise SourceError(tree.conventions.path, f"there is no routine '{min(missing)}' here")
    return [routine for routine in routines if routine.name.lower() in wanted]
