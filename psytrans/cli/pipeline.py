"""What the generator does to one file."""

import logging
import sys
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from psytrans.cli.dump import dump_text
from psytrans.cli.files import require_unread, write_output
from psytrans.cli.gocean import extra_outputs, read_input
from psytrans.cli.messages import describe
from psytrans.config import Config
from psytrans.emit import write, write_marked
from psytrans.errors import Location, SourceError
from psytrans.fortran import Project
from psytrans.fortran.files import read_text
from psytrans.fortran.layout import FREE_WIDTH
from psytrans.psyir import FileContainer
from psytrans.tools.steps import Steps

_log = logging.getLogger("psytrans")


class Result(NamedTuple):
    """A file's new text and the files that it depends on, or else why there is none."""

    text: str = ""
    dependencies: tuple[Path, ...] = ()
    error: str = ""
    dump: str = ""
    #: The other files to write, such as a GOcean algorithm.
    extras: tuple[tuple[Path, str], ...] = ()


class Pipeline(NamedTuple):
    options: Namespace
    config: Config
    project: Project
    steps: Steps

    def run(self, source: Path) -> Result:
        """Dumps come last, so they cannot bear on the output, and are made after a failure too."""
        trees: list[FileContainer] = []
        result = self._generate(source, trees)
        try:
            if self.options.dump_file:
                require_unread(self.options.dump_file, self._dependencies(source))
            return result._replace(dump="".join(dump_text(tree, self.options) for tree in trees))
        except Exception as error:
            return Result(error=result.error or describe(error, source))

    def _generate(self, source: Path, trees: list[FileContainer]) -> Result:
        try:
            text = self._text(source, trees)
            extras = tuple(pair for tree in trees for pair in extra_outputs(tree, self.options))
            return Result(text, self._dependencies(source), extras=extras)
        except BrokenPipeError:
            raise
        except (Exception, SystemExit) as error:
            is_wanted = self.options.output or self.options.out_dir
            if isinstance(error, SystemExit) and not error.code and not is_wanted:
                return Result()  # The script has printed all that it was run for.
            return Result(error=describe(error, source))

    def _text(self, source: Path, trees: list[FileContainer]) -> str:
        if self.steps.skips(source) and not self.options.api:
            _log.info("%s: copied, because it is in FILES_TO_SKIP", source)
            return read_text(source)
        if self.options.limit == "all":
            _require_short_lines(source)
        tree = read_input(source, self.options, self.config, self.project, self.steps.script)
        trees.append(tree)
        try:
            for line in self.steps.apply(tree):
                print(line, file=sys.stderr)
        finally:
            for step in tree.log:
                _log.info("%s: step %s", source, step)
        wraps = self.options.limit != "off"
        writer = write_marked if self.options.line_markers else write
        text = writer(tree, reformat=self.options.reformat, wrap_long_lines=wraps)
        if self.options.record:
            self._record(tree, source)
        return text

    def _record(self, tree: FileContainer, source: Path) -> None:
        from psytrans.tools.record import Recording

        path, steps = self.options.record, self.steps
        recording = Recording.of(tree, steps.replay.schedule if steps.replay else steps.schedule)
        require_unread(path, self._dependencies(source))
        write_output(path, recording.as_json())
        if reason := recording.why_not_replayable():
            print(f"{path}: this log can be compared but not replayed: {reason}", file=sys.stderr)

    def _dependencies(self, source: Path) -> tuple[Path, ...]:
        found = self.steps.dependencies(source, self.project, self.config.file, self.options.replay)
        for path in found[1:]:
            _log.debug("%s: depends on %s", source, path)
        return found


def _require_short_lines(source: Path) -> None:
    for number, line in enumerate(read_text(source).split("\n"), 1):
        if len(line.rstrip()) > FREE_WIDTH:
            reason = f"this line passes column {FREE_WIDTH}, which '-l all' forbids"
            raise SourceError(Location(str(source), number), reason)
