"""`psytrans verify`: run a file before and after transforming it, and compare the results."""

import math
import re
import shlex
from argparse import ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from psytrans.cli.flags import (
    Parser,
    add_config_flags,
    add_device_flags,
    add_reading_flags,
    add_schedule_flags,
    add_step_flags,
    config_from,
    schedule_from,
)
from psytrans.cli.gocean import add_gocean_flags
from psytrans.tools.npz import read_npz
from psytrans.tools.verify import VerifyError
from psytrans.tools.verify.call import prepared
from psytrans.tools.verify.check import HOSTS, Check
from psytrans.tools.verify.inputs import DEFAULT_SIZE

_EXAMPLES = """examples:
  psytrans verify model.f90 --opencl --routine step --size nx=64 --size ny=48 --set dt=0.01
  psytrans verify model.f90 -s script.py --routine step --inputs in.npz
  FFLAGS=-O3 psytrans verify model.f90 --openmp -I src --driver main.f90

FC, FFLAGS and LDFLAGS give the compiler and its flags; the default is gfortran -O2."""
#: The flags that `prepared` takes as they are.
_KEYWORDS = (
    *("script", "script_kwargs", "replay", "host", "seed", "driver", "driver_args", "stdin"),
    *("data", "ignore", "rtol", "atol", "sources", "api", "kernel_dirs", "preprocess"),
    *("free_form", "time_limit", "keep"),
)


def command_parser() -> Parser:
    description = "Run a file before and after transforming it, and compare the results."
    parser = Parser("psytrans verify", description=description, epilog=_EXAMPLES)
    parser.add_argument("--no-bisect", action="store_true", help="do not seek the step at fault")
    add_check_flags(parser)
    return parser


def main(arguments: list[str]) -> int:
    parser = command_parser()
    options = parser.parse_args(arguments)
    with check_from(options, parser) as check:
        steps = check.steps
        if not (steps.script or steps.replay or steps.schedule or options.host == "python"):
            parser.error("say what to verify: -s, --replay, --fuse, --openmp or --opencl")
        report = replace(check, bisects=not options.no_bisect).run()
    print(report)
    return 0 if report.agrees else 1


def add_check_flags(parser: Parser) -> None:
    """The file, and all the flags that `check_from` uses."""
    parser.add_argument("file", type=Path, metavar="FILE", help="the Fortran to transform")
    for add_flags in (add_step_flags, add_schedule_flags, add_device_flags, add_bench_flags):
        add_flags(parser)
    for add_flags in (add_reading_flags, add_gocean_flags, add_config_flags):
        add_flags(parser)


@contextmanager
def check_from(options: Namespace, parser: Parser) -> Iterator[Check]:
    """A check, with its settings in force."""
    parser.check_shared_flags(options)
    inputs = options.inputs and read_npz(options.inputs)
    if options.inputs and not inputs:
        raise VerifyError(f"{options.inputs}: this file holds no arrays")
    preparing = prepared(
        options.file,
        options.routines,
        schedule=schedule_from(options),
        inputs=inputs,
        size=dict(options.size),
        values=dict(options.set),
        defines=dict(options.macros),
        config=config_from(options),
        **{name: getattr(options, name) for name in _KEYWORDS},
    )
    with ExitStack() as stack:
        try:
            checking = stack.enter_context(preparing)
        except VerifyError as error:
            parser.error(str(error))
        yield checking


def add_bench_flags(parser: Parser) -> None:
    """The flags for inputs, building and comparing."""
    many: dict[str, Any] = {"action": "append", "default": []}
    add = parser.add_argument_group("inputs for one routine, which --routine names").add_argument
    add("--inputs", type=Path, metavar="IN.npz", help="arguments and module variables, by name")
    add(
        "--size",
        **many,
        type=_size,
        metavar="[NAME=]N",
        help="an integer's value, or an array's shape such as u=0:9,20; "
        f"with no name, every other size (default: {DEFAULT_SIZE})",
    )
    add(
        "--set",
        **many,
        type=_setting,
        metavar="NAME=VALUE",
        help="a value, a range LOW:HIGH for random ones, 'permutation' or 'absent'",
    )
    add("--seed", type=_whole, metavar="N", help="for the random values (default: 0)")

    add = parser.add_argument_group("or your own program").add_argument
    add("--driver", **many, type=Path, metavar="FILE", help="its source (repeatable)")
    add("--driver-args", type=_words, default=[], metavar="TEXT", help="its arguments")
    add("--stdin", type=Path, metavar="FILE", help="its standard input")
    add("--data", **many, type=Path, metavar="PATH", help="a file or folder that it reads")

    add = parser.add_argument_group("building, running and comparing").add_argument
    add("--host", choices=HOSTS, default=HOSTS[0], help="what launches kernels (default: fortran)")
    add("--with", **many, dest="sources", type=Path, metavar="FILE", help="another source to link")
    add("--rtol", type=amount, metavar="X", help="the error allowed, relative to each value")
    add("--atol", type=amount, metavar="X", help="the error allowed, in absolute terms")
    add("--ignore", **many, metavar="REGEX", help="printed lines, or files, not to compare")
    add("--time-limit", type=amount, metavar="SECONDS", help="for each run")
    add("--keep", type=Path, metavar="DIR", help="keep the sources and programs in this folder")


def _size(text: str) -> tuple[str, Any]:
    name, _, shape = text.rpartition("=")
    if not name:
        return "*", _whole(shape)
    try:
        extents = [tuple(map(int, part.split(":"))) for part in re.split("[,x]", shape)]
        dimensions = [each[0] if len(each) == 1 else each for each in extents]
        is_one_number = len(extents) == len(extents[0]) == 1
        if all(len(each) <= 2 for each in extents):
            return name.strip(), dimensions[0] if is_one_number else dimensions
    except ValueError:
        pass
    raise ArgumentTypeError(f"expected N, NAME=N or a shape such as NAME=0:9,20, not {text!r}")


def _setting(text: str) -> tuple[str, Any]:
    name, has_value, value = text.partition("=")
    if not name or not has_value:
        raise ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name.strip(), None if value == "absent" else value


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def amount(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"expected a number, 0 or more, not {text!r}")


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise ArgumentTypeError(f"{text!r} cannot be split into words: {error}") from None
