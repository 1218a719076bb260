"""`psytrans diff`: two recorded logs step by step, or two source files token by token."""

from pathlib import Path

from psytrans.cli.flags import Parser
from psytrans.tools.diff import diff

_EXAMPLE = """The exit status is 0 if they are the same, and 1 if not.

example:
  psytrans --openmp --record auto.json -o auto.f90 model.f90
  psytrans -s mine.py --record mine.json -o mine.f90 model.f90
  psytrans diff mine.json auto.json"""


def command_parser() -> Parser:
    parser = Parser(
        "psytrans diff",
        description="Compare two recorded logs, two Fortran files or two OpenCL C files.",
        epilog=_EXAMPLE,
    )
    parser.add_argument("files", nargs=2, type=Path, metavar="FILE")
    return parser


def main(arguments: list[str]) -> int:
    lines = diff(*command_parser().parse_args(arguments).files)
    for line in lines:
        print(line)
    return 1 if lines else 0
