"""What the generator does to one file, as a function for build scripts."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from psytrans.api import project_for
from psytrans.config import Config, current_config, load_config
from psytrans.emit import write, write_marked
from psytrans.fortran.files import PathLike, read_text
from psytrans.tools.saving import save
from psytrans.tools.script import Script
from psytrans.tools.steps import Steps


class Transformed(NamedTuple):
    text: str
    #: The source, then the modules, include files, scripts and settings that were read.
    dependencies: tuple[Path, ...]
    #: The lines that the command prints about its schedule.
    summary: tuple[str, ...]

    def save(self, path: PathLike) -> None:
        """Write the text, with the source's own line ends and any bytes that are not UTF-8."""
        if not save(Path(path), self.text.encode("utf-8", "surrogateescape")):
            Path(path).touch()  # Or a build that goes by times would make it again on every run.


def transform(
    path: PathLike,
    include_dirs: Iterable[PathLike] = (),
    *,
    script: PathLike | None = None,
    script_kwargs: Mapping[str, Any] | None = None,
    schedule: str | None = None,
    routines: Sequence[str] = (),
    defines: Mapping[str, str | None] | None = None,
    preprocess: bool = False,
    free_form: bool | None = None,
    line_markers: bool = False,
    config: Config | PathLike | None = None,
) -> Transformed:
    """Run a script on a file, then a schedule: "fuse", "openmp" or "opencl". Nothing is written.

    `config` is settings, or a file of them. Calls share nothing, so they may come from any thread.
    """
    source = Path(path)
    if not isinstance(config, Config):
        config = load_config(config) if config else current_config()
    project = project_for(include_dirs, config, free_form, defines=defines, preprocess=preprocess)
    own = Script(script, dict(script_kwargs or {})) if script else None
    steps = Steps(own, None, schedule, routines)
    with steps.in_force(config, project):
        if steps.skips(source):
            text, summary = read_text(source), []
        else:
            tree = project.read(os.fspath(path))
            summary = steps.apply(tree)
            text = write_marked(tree) if line_markers else write(tree)
        return Transformed(text, steps.dependencies(source, project, config.file), tuple(summary))


def runtime_source() -> str:
    """The Fortran module that the output of the "opencl" schedule is built with."""
    from psytrans.opencl import fortran_program  # Other schedules start sooner without it.

    return fortran_program.runtime_source()
