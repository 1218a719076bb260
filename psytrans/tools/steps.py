"""What is done to a tree between reading and writing it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from psytrans.compat import using_project
from psytrans.config import Config, current_config, using_config
from psytrans.errors import PsytransError, SourceError
from psytrans.fortran import Project
from psytrans.psyir import FileContainer, Routine
from psytrans.tools.script import Script

if TYPE_CHECKING:
    from psytrans.scheduling.choices import Choices
    from psytrans.tools.record import Recording

SCHEDULES = ("fuse", "openmp", "opencl")


@dataclass(frozen=True)
class Steps:
    """A script and then an automatic schedule, or else a recorded log that stands for both."""

    script: Script | None = None
    replay: "Recording | None" = None
    #: One of SCHEDULES.
    schedule: str | None = None
    #: The routines that the schedule is limited to, with those that they call.
    routines: Sequence[str] = ()
    #: Whether a file may lack those routines, being one of many.
    is_one_of_many: bool = False
    #: What the schedule decides; by default, what its cost model does.
    choices: "Choices | None" = None

    def __post_init__(self) -> None:
        if self.schedule not in (None, *SCHEDULES):
            raise PsytransError(f"the schedule must be one of {', '.join(SCHEDULES)}")
        if self.replay and (self.script or self.schedule not in (None, self.replay.schedule)):
            other = "a script" if self.script else f"--{self.schedule}, which it was not made with"
            raise PsytransError(f"{self.replay.name}: a log is replayed alone, not with {other}")

    def config_from(self, config: Config) -> Config:
        """The settings to work under. Those of a log bear on running its result too."""
        if not self.replay:
            return config
        from psytrans.tools.replay import recorded_config

        return recorded_config(self.replay, config)

    @contextmanager
    def in_force(self, config: Config, project: Project) -> Iterator[None]:
        """Within the block, the settings hold and the script is loaded."""
        loaded = self.script.loaded() if self.script else nullcontext()
        with using_config(config), using_project(project), loaded:
            yield

    def skips(self, source: Path) -> bool:
        """Whether the script, once it is loaded, lists a file in FILES_TO_SKIP."""
        return self.script is not None and self.script.skips(source)

    def dependencies(
        self, source: Path, project: Project, *others: Path | None
    ) -> tuple[Path, ...]:
        """A source, then in order all else that has been read for it so far."""
        scripts = self.script.files() if self.script else ()
        read = {*project.files_read, *scripts, *filter(None, others)}
        return (source, *sorted(read - {source}))

    def apply(self, tree: FileContainer) -> list[str]:
        """Transform a tree under the current settings. Returns the lines of a summary."""
        # Replaying, scheduling and lowering take time to load, and other runs do without them.
        if self.replay:
            from psytrans.tools.replay import replay

            replay(tree, self.replay)
            return []
        if self.script:
            self.script.transform(tree)
        if not self.schedule:
            return []
        from psytrans.scheduling.automatic import schedule_routines

        return schedule_routines(self.chosen(tree), self.schedule, current_config(), self.choices)

    def chosen(self, tree: FileContainer) -> list[Routine]:
        from psytrans.scheduling.order import entry_points

        routines = [routine for routine in tree.walk(Routine) if not routine.is_interface_body]
        wanted = {name.lower() for name in self.routines}
        if not wanted:
            return entry_points(routines)
        missing = wanted - {routine.name.lower() for routine in routines}
        if missing and not self.is_one_of_many:
            raise SourceError(tree.conventions.path, f"there is no routine '{min(missing)}' here")
        return [routine for routine in routines if routine.name.lower() in wanted]


def schedule(tree: FileContainer, kind: str, routines: Sequence[str] = ()) -> list[str]:
    """Do to a tree what --fuse, --openmp or --opencl does. Returns the lines of a summary."""
    return Steps(schedule=kind, routines=routines).apply(tree)
