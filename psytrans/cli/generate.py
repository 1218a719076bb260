"""The generator: read Fortran, transform it, and write the result."""

import atexit
import gc
import logging
import sys
from argparse import Namespace
from pathlib import Path

from psytrans.cli.depfile import depfile_content
from psytrans.cli.dump import write_dumps
from psytrans.cli.files import STANDARD_OUTPUT, write_output
from psytrans.cli.flags import config_from, generator_parser, project_from, steps_from
from psytrans.cli.pipeline import Pipeline
from psytrans.cli.plan import plan_outputs, require_unread
from psytrans.tools.saving import WriteError


def main(arguments: list[str]) -> int:
    collect_rarely()
    parser = generator_parser()
    options = parser.parse_intermixed_args(arguments)
    config = config_from(options)
    plan = plan_outputs(options, config, parser)
    start_logging(options)
    project = project_from(options, config)
    pipeline = Pipeline(options, config, project, steps_from(options))
    with pipeline.steps.in_force(config, project):
        if options.out_dir:
            # multiprocessing is slow to load, and one file does without it.
            from psytrans.cli.batch import generate_many

            made = generate_many(pipeline, plan)
        else:
            made = _generate_one(pipeline, options.inputs[0], options.output or STANDARD_OUTPUT)
    if len(made) < len(plan):
        return 1
    if options.depfile:
        require_unread(options.depfile, tuple(set().union(*made.values())))
        write_output(options.depfile, depfile_content(made))
    return 0


def _generate_one(pipeline: Pipeline, source: Path, output: Path) -> dict[Path, tuple[Path, ...]]:
    """The output with the files that it depends on; nothing if it could not be made."""
    result = pipeline.run(source)
    write_dumps([result.dump], pipeline.options)
    if result.error:
        sys.stdout.flush()
        print(result.error, file=sys.stderr)
        return {}
    outputs = [(output, result.content), *result.extras]
    for path, _ in outputs:
        require_unread(path, result.dependencies)
    for path, content in outputs:
        write_output(path, content)
    return {path: result.dependencies for path, _ in outputs if path is output or path.is_file()}


def collect_rarely() -> None:
    """Nearly every object lives to the end, so looking for garbage would take a fifth of a run."""
    gc.freeze()
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)


class _LogFile(logging.FileHandler):
    """A full disk stops the run with one message, and not with a traceback for each record."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            super().__init__(path, encoding="utf-8", errors="backslashreplace")
        except OSError as error:
            raise WriteError(path, error.strerror) from None

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        if isinstance(error := sys.exception(), OSError):
            raise WriteError(self.path, error.strerror) from None
        super().handleError(record)


def start_logging(options: Namespace) -> None:
    level = options.log_level or ("INFO" if options.log_file else "OFF")
    if level == "OFF":
        return
    handler = _LogFile(options.log_file) if options.log_file else logging.StreamHandler()
    logging.basicConfig(
        level=level, handlers=[handler], format="%(levelname)s %(name)s: %(message)s"
    )
    # It logs every rule that it tries.
    logging.getLogger("fparser").setLevel(logging.WARNING)
