"""`psytrans diff`: two recorded logs step by step, or two source files token by token."""

from pathlib import Path

from psytrans.cli.flags import Parser
from psytrans.tools.log_diff import log_differences
from psytrans.tools.record import Recording

_EXAMPLE = """The exit status is 0 if they are the same, and 1 if not.

example:
  psytrans --openmp --record auto.json -o auto.f90 model.f90
  psytrans -s mine.py --record mine.json -o mine.f90 model.f90
  psytrans diff mine.json auto.json"""


def main(arguments: list[str]) -> int:
    parser = Parser(
        "psytrans diff",
        description="Compare two recorded logs, two Fortran files or two OpenCL C files.",
        epilog=_EXAMPLE,
    )
    parser.add_argument("files", nargs=2, type=Path, metavar="FILE")
    files = parser.parse_args(arguments).files
    logs = [file.suffix.lower() == ".json" for file in files]
    if any(logs) and not all(logs):
        parser.error("a recorded log can be compared only with another, whose name ends in .json")
    lines = log_differences(*map(Recording.read, files))
    for line in lines:
        print(line)
    return 1 if lines else 0
