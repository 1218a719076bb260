"""What the generator does to one file."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from psytrans.cli.flags import wants_recipe
from psytrans.cli.messages import describe
from psytrans.cli.script import Script
from psytrans.config import Config, config_file
from psytrans.emit import write
from psytrans.errors import Location, SourceError
from psytrans.fortran import Project
from psytrans.fortran.files import read_text
from psytrans.fortran.layout import FREE_WIDTH
from psytrans.psyir import FileContainer

_log = logging.getLogger("psytrans")


class Result(NamedTuple):
    """A file's new content and the files that it depends on, or else why there is none."""

    content: bytes = b""
    dependencies: tuple[Path, ...] = ()
    error: str = ""


class Pipeline(NamedTuple):
    options: Namespace
    config: Config
    project: Project
    script: Script | None

    def transform(self, tree: FileContainer) -> None:
        """Every step between reading and writing, in order."""
        if self.script:
            self.script.transform(tree)
        # Scheduling and lowering take time to load, and other runs do without them.
        if wants_recipe(self.options):
            from psytrans.cli.recipes import apply_recipe

            apply_recipe(tree, self.options, self.config)
        if self.options.dump:
            from psytrans.cli.dump import dump

            dump(tree, self.options.dump, self.options.dump_file)

    def run(self, source: Path) -> Result:
        try:
            content = self._text(source).encode("utf-8", "surrogateescape")
            return Result(content, self._dependencies(source))
        except BrokenPipeError:
            raise
        except (Exception, SystemExit) as error:
            is_wanted = self.options.output or self.options.out_dir
            if isinstance(error, SystemExit) and not error.code and not is_wanted:
                return Result()  # The script has printed all that it was run for.
            return Result(error=describe(error, source))

    def _text(self, source: Path) -> str:
        if self.script and self.script.skips(source):
            _log.info("%s: copied, because it is in FILES_TO_SKIP", source)
            return read_text(source)
        if self.options.limit == "all":
            _require_short_lines(source)
        tree = self.project.read(source)
        try:
            self.transform(tree)
        finally:
            for step in tree.log:
                place = (step.targets and step.targets[0].location) or source
                refusal = step.refusal and f" [{step.refusal}]"
                _log.info("%s: %s %s%s", place, step.transformation, step.outcome, refusal)
        wraps = self.options.limit != "off"
        return write(tree, reformat=self.options.reformat, wrap_long_lines=wraps)

    def _dependencies(self, source: Path) -> tuple[Path, ...]:
        others = {*self.project.files_read, *(self.script.files() if self.script else ())}
        if settings := config_file(self.options.config):
            others.add(settings)
        for path in sorted(others):
            _log.debug("%s: depends on %s", source, path)
        return (source, *sorted(others - {source}))


def _require_short_lines(source: Path) -> None:
    for number, line in enumerate(read_text(source).split("\n"), 1):
        if len(line.rstrip()) > FREE_WIDTH:
            reason = f"this line passes column {FREE_WIDTH}, which '-l all' forbids"
            raise SourceError(Location(str(source), number), reason)
