"""The generator over many files: messages in a fixed order, progress, and a summary."""

import sys
from contextlib import suppress
from pathlib import Path

from psytrans.cli.depfile import write_depfile
from psytrans.cli.dump import write_dumps
from psytrans.cli.files import STANDARD_OUTPUT, require_unread, write_error, write_output
from psytrans.cli.pipeline import Pipeline, Result
from psytrans.cli.workers import run_in_order
from psytrans.errors import PsytransError
from psytrans.fortran import parse_expression


def generate_many(pipeline: Pipeline, plan: dict[Path, Path]) -> int:
    """Make every output that can be made, and return the exit status."""
    made, dumps = {}, []
    sources: dict[str, list[Path]] = {"written": [], "unchanged": [], "failed": []}
    _share_start_up(pipeline)
    with run_in_order(pipeline.run, list(plan.values()), pipeline.options.jobs) as (endings, bar):
        for output, finished in zip(plan, endings, strict=True):
            result = finished.result or Result(error=finished.loss)
            outcome, error = _save(output, result)
            sources[outcome].append(plan[output])
            dumps.append(result.dump)
            made[output] = result.dependencies
            if error or finished.stdout or finished.stderr:
                with bar.hidden():
                    write_output(STANDARD_OUTPUT, finished.stdout)
                    write_error(finished.stderr)
                    write_error(error and f"{error}\n")
    write_dumps(dumps, pipeline.options)
    for source in sources["failed"]:
        print(f"failed: {source}", file=sys.stderr)
    counts = ", ".join(f"{len(paths)} {outcome}" for outcome, paths in sources.items())
    print(f"psytrans: {counts}", file=sys.stderr)
    if pipeline.options.depfile and not sources["failed"]:
        write_depfile(pipeline.options.depfile, made)
    return int(bool(sources["failed"]))


def _share_start_up(pipeline: Pipeline) -> None:
    """Do once, before forking, what each file's process would otherwise do for itself."""
    if pipeline.steps.script or pipeline.options.reformat:
        parse_expression("a + b")  # Loads fparser.
        # A file that cannot be read fails only the inputs that need to search it.
        with suppress(PsytransError):
            pipeline.project.index()


def _save(output: Path, result: Result) -> tuple[str, str]:
    """What became of the output, and the message if it failed."""
    if result.error:
        return "failed", result.error
    try:
        require_unread(output, result.dependencies)
        return "written" if write_output(output, result.text) else "unchanged", ""
    except PsytransError as error:
        return "failed", str(error)
