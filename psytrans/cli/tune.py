"""`psytrans tune`: search the scheduler's choices, and save the quickest for --replay."""

import sys
import time
from pathlib import Path

from psytrans.cli.files import require_unread, write_output
from psytrans.cli.flags import Parser, schedule_from
from psytrans.cli.verify import add_check_flags, amount, check_from
from psytrans.config import current_config
from psytrans.tools.saving import require_writable
from psytrans.tools.tune import DEFAULT_BUDGET, search
from psytrans.tools.tune.search import Candidate

_EXAMPLE = """example:
  FFLAGS='-O3 -march=native' psytrans tune model.f90 --routine step --size 1000 -o step.json
  psytrans --replay step.json -o out.f90 model.f90

The schedule is --opencl unless --openmp or --fuse is given. Ctrl-C saves the best so far."""


def command_parser() -> Parser:
    description = "Time variations of an automatic schedule, check each, and save the quickest."
    parser = Parser("psytrans tune", description=description, epilog=_EXAMPLE)
    add = parser.add_argument
    add("-o", "--record", type=Path, metavar="STEPS.json", help="default: NAME.tuned.json")
    add(
        "--budget",
        type=amount,
        default=DEFAULT_BUDGET,
        metavar="SECONDS",
        help=f"how long to search (default: {DEFAULT_BUDGET:.0f})",
    )
    add_check_flags(parser)
    return parser


def main(arguments: list[str]) -> int:
    parser = command_parser()
    options = parser.parse_args(arguments)
    options.opencl = options.opencl or not schedule_from(options)
    output, began = options.record or Path(f"{options.file.stem}.tuned.json"), time.monotonic()
    if options.replay:
        parser.error("tune varies an automatic schedule, so it takes no --replay")
    if output.suffix.lower() != ".json":
        parser.error(f"the winner is saved as a log, whose name ends in .json, and not as {output}")

    def show(candidate: Candidate) -> None:
        print(
            f"[{time.monotonic() - began:3.0f}/{options.budget:.0f} s] {candidate}", file=sys.stderr
        )

    with check_from(options, parser) as check:
        named = options.stdin, options.inputs, options.script, current_config().file
        sources = options.file, *options.driver, *options.sources
        require_unread(output, (*sources, *options.data, *named))
        require_writable(output)
        tuned = search(check, options.budget, show)
    require_unread(output, check.setup.project.files_read)
    write_output(output, tuned.log.as_json())
    print(f"{tuned}\nSaved for: psytrans --replay {output} {options.file}")
    return 0
