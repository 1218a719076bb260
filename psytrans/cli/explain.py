"""`psytrans explain`: whether each loop is parallel and offloadable, and if not, why not."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from psytrans.cli.files import STANDARD_OUTPUT, require_unread, write_error, write_output
from psytrans.cli.flags import (
    Parser,
    add_config_flags,
    add_device_flags,
    add_reading_flags,
    add_schedule_flags,
    add_step_flags,
    config_from,
    positive,
    project_from,
    steps_from,
)
from psytrans.cli.gocean import add_gocean_flags, read_input
from psytrans.cli.messages import describe
from psytrans.cli.plan import named_sources
from psytrans.cli.process import collect_rarely
from psytrans.cli.workers import run_in_order
from psytrans.config import current_config
from psytrans.errors import PsytransError
from psytrans.fortran import Project, parse_expression
from psytrans.fortran.files import SUFFIXES
from psytrans.tools.explain import Explanation
from psytrans.tools.explain.profile import read_profile
from psytrans.tools.explain.report import FileReport, Summary, as_json, as_unicode
from psytrans.tools.explain.text import Line, file_lines, plain, summary_lines
from psytrans.tools.steps import Steps

if TYPE_CHECKING:
    from psytrans.tools.explain.sheet import Sheet

_EXAMPLES = """examples:
  psytrans explain -I src src/ocean.f90
  psytrans explain --json -I src src
  psytrans explain --html ocean.html --profile run.log src/ocean.f90"""


def main(arguments: list[str]) -> int:
    collect_rarely()
    options, sources = _parse(arguments)
    config, steps = config_from(options), steps_from(options)
    project = project_from(options, config)
    times = read_profile(options.profile) if options.profile else []
    reports: list[FileReport] = []
    sheets: list[Sheet] = []
    with steps.in_force(config, project):
        work = partial(_explain, options, project, steps, len(sources) > 1)
        parse_expression("a + b")  # Loads fparser once, before forking.
        with run_in_order(work, sources, options.jobs) as (endings, bar):
            for source, finished in zip(sources, endings, strict=True):
                report, sheet = finished.result or _failed(source, finished.loss)
                reports.append(report)
                sheets += filter(None, [sheet])
                with bar.hidden():
                    # What a script prints must not run into the JSON.
                    write_error(finished.stdout + finished.stderr)
                    write_error(f"{report.error}\n" if report.error else "")
                    _show([] if options.json or options.html else file_lines(report))
    _require_routines(options.routines, reports)
    if sheets:
        # Jinja2 and Pygments take time to load, and the other forms do without them.
        from psytrans.tools.explain.page import render

        write_output(options.html, render(sheets, times))
    summary = Summary.of(reports)
    if options.json:
        write_output(STANDARD_OUTPUT, as_json(reports))
    elif options.html != STANDARD_OUTPUT and summary.failed_files < summary.files:
        _show(summary_lines(summary))
    return int(summary.failed_files > 0)


def command_parser() -> Parser:
    parser = Parser(
        "psytrans explain",
        usage="psytrans explain [options] FILE_OR_DIR...",
        description="Say whether each loop is parallel and offloadable, and if not, why not.\n"
        "A script, --replay or a schedule chooses the code that --html shows (default: --opencl).",
        epilog=_EXAMPLES,
    )
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="FILE_OR_DIR", help="the Fortran to explain")
    add("--json", action="store_true", help="print JSON instead of text")
    add("--html", type=_page, metavar="PAGE", help="write a page of source beside generated code")
    add(
        "--profile", type=Path, metavar="FILE", help="what PSYTRANS_PROFILE=1 printed, for the page"
    )
    add("-j", "--jobs", type=positive, metavar="N", help="files at once (default: one a core)")
    for add_flags in (
        add_step_flags,
        add_schedule_flags,
        add_device_flags,
        add_reading_flags,
        add_gocean_flags,
        add_config_flags,
    ):
        add_flags(parser)
    return parser


def _parse(arguments: list[str]) -> tuple[Namespace, list[Path]]:
    parser = command_parser()
    options = parser.parse_intermixed_args(arguments)
    for flag in ("script", "replay", "profile"):
        if getattr(options, flag) and not options.html:
            parser.error(f"--{flag} is for the page, and needs --html")
    parser.check_shared_flags(options)
    if options.json and options.html == STANDARD_OUTPUT:
        parser.error("--json and the page cannot both go to standard output")
    if options.html and options.html.suffix.lower() in SUFFIXES:
        parser.error(f"--html takes the page to write, and {options.html} would be Fortran")
    named = (pair for path in options.inputs for pair in sorted(named_sources(path, path)))
    return options, list({os.path.realpath(source): source for _, source in named}.values())


def _page(text: str) -> Path:
    return STANDARD_OUTPUT if text == "-" else Path(text)


def _explain(
    options: Namespace, project: Project, steps: Steps, is_one_of_many: bool, source: Path
) -> "tuple[FileReport, Sheet | None]":
    """A file's report, and its part of the page."""
    try:
        tree = read_input(source, options, current_config(), project, steps.script)
        found = Explanation(tree, options.routines, is_one_of_many)
        is_skipped = steps.skips(source)
        sheet: Sheet | None = found.sheet(steps) if options.html and not is_skipped else None
        if options.html:
            settings = options.profile, options.replay, current_config().file
            require_unread(options.html, steps.dependencies(source, project, *settings))
        return found.report, sheet
    except (Exception, SystemExit) as error:
        return _failed(source, describe(error, source))


def _failed(source: Path, message: str) -> tuple[FileReport, None]:
    return FileReport(str(source), error=message), None


def _require_routines(wanted: list[str], reports: list[FileReport]) -> None:
    found = {name.lower() for report in reports for name in report.routines}
    missing = [name for name in wanted if name.lower() not in found]
    if missing and not any(report.error for report in reports):
        raise PsytransError(f"there is no routine '{missing[0]}' in these files")


def _show(lines: Iterable[Line]) -> None:
    if not sys.stdout.isatty():
        write_output(STANDARD_OUTPUT, plain(lines))
        return
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False)
    for line in lines:
        console.print(
            Text.assemble(*((as_unicode(text), style) for text, style in line)), soft_wrap=True
        )
