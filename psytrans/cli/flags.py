"""The generator's flags. Those for settings and for reading Fortran serve other commands too."""

import ast
import re
import shlex
from argparse import (
    SUPPRESS,
    Action,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    RawDescriptionHelpFormatter,
)
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import psytrans
from psytrans.api import project_for
from psytrans.cli import SUBCOMMANDS
from psytrans.cli.dump import add_dump_flags
from psytrans.cli.files import output_path
from psytrans.cli.gocean import add_gocean_flags, gocean_misuse
from psytrans.config import SETTINGS, Config, load_config
from psytrans.fortran import Project
from psytrans.tools.script import Script
from psytrans.tools.steps import SCHEDULES, Steps

#: PSyclone's flags for what psytrans always does, or has no need of.
HARMLESS = (
    "--keep-comments",
    "--keep-directives",
    "--keep-conditional-openmp-statements",
    "--enable-cache",
    "--backend-disable-validation",
    "--backend-disable-indentation",
    "--backend-add-all-intrinsic-arg-names",
)
LOG_LEVELS = ("OFF", "DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")
_EXAMPLES = """examples:
  psytrans -s script.py -I src -o out.f90 model.f90
  psytrans --openmp --out-dir out -I src src"""


class Parser(ArgumentParser):
    """Reports a usage error in one line, with exit status 2."""

    def __init__(self, prog: str, **keywords: Any) -> None:
        super().__init__(
            prog, allow_abbrev=False, formatter_class=RawDescriptionHelpFormatter, **keywords
        )
        # Code that the commands share looks at these, though not every command has their flags.
        self.set_defaults(**dict.fromkeys([*SCHEDULES, "api", "out_dir", "dump_file"]))
        self.set_defaults(algorithm_output=None, kernel_output_dir=None, kernel_dirs=[])
        self.set_defaults(routines=[], include=[], modman_file_ignore=[])

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")

    def check_shared_flags(self, options: Namespace) -> None:
        """Report a flag, of those that several commands take, that lacks one that it needs."""
        if misuse := gocean_misuse(options):
            self.error(misuse)
        if options.script_kwargs and not options.script:
            self.error("--script-kwargs needs a script; name it with -s")
        if options.dump_file and not options.dump:
            self.error("--dump-file needs --dump")


def generator_parser() -> Parser:
    commands = "".join(f"\n  psytrans {name:12}{does}" for name, does in SUBCOMMANDS.items())
    parser = Parser(
        "psytrans",
        usage="psytrans [options] FILE_OR_DIR...",
        description="Transform Fortran. Text that is not transformed comes back byte for byte.",
        epilog=f"{_EXAMPLES}\n\nother commands, each with its own --help:{commands}",
    )
    add = parser.add_argument
    add("inputs", nargs="*", type=Path, metavar="FILE_OR_DIR", help="the Fortran to transform")
    add("-v", "--version", action="version", version=f"psytrans version: {psytrans.__version__}")
    add_step_flags(parser)
    add_schedule_flags(parser)
    add_device_flags(parser)
    _add_output_flags(parser)
    add_gocean_flags(parser, outputs=True)
    add_reading_flags(parser)
    add_config_flags(parser)
    _add_log_flags(parser)
    add_dump_flags(parser)
    add(*HARMLESS, action="store_true", dest="harmless", help=SUPPRESS)
    add("--frontend", choices=["fparser2"], help=SUPPRESS)
    lacking: dict[str, Any] = {"action": _Lacking, "nargs": "?", "dest": SUPPRESS, "help": SUPPRESS}
    add("-p", "--profile", **lacking, const="it adds no profiling regions")
    return parser


def add_step_flags(parser: Parser) -> None:
    add = parser.add_argument_group("transforming").add_argument
    add("-s", "--script", type=Path, metavar="FILE", help="a Python file that defines trans(psyir)")
    add(
        "--script-kwargs",
        type=_keywords,
        default={},
        metavar="TEXT",
        help="more arguments for trans(), such as \"tile: 32, names: ['a']\"",
    )
    add("--replay", type=Path, metavar="STEPS.json", help="take the steps of a recorded log")


def add_schedule_flags(parser: Parser) -> None:
    group = parser.add_argument_group("transforming automatically, after any script")
    add, add_one_of = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add_one_of("--openmp", action="store_true", help="share loops out among threads")
    add_one_of("--opencl", action="store_true", help="run loops as OpenCL kernels")
    add(
        "--fuse",
        action=BooleanOptionalAction,
        help="fuse loops and array expressions; those two do so unless given --no-fuse",
    )
    add(
        "--routine",
        action="append",
        default=[],
        dest="routines",
        metavar="NAME",
        help="limit those to this routine and the ones that it calls (repeatable)",
    )


def schedule_from(options: Namespace) -> str | None:
    return next((name for name in reversed(SCHEDULES) if getattr(options, name)), None)


def steps_from(options: Namespace) -> Steps:
    """What `add_step_flags`, and `add_schedule_flags` if the command has those, ask for."""
    recording = None
    if options.replay:
        from psytrans.tools.record import Recording

        recording = Recording.read(options.replay)
    return Steps(
        options.script and Script(options.script, options.script_kwargs),
        recording,
        schedule_from(options),
        options.routines,
        is_one_of_many=bool(options.out_dir),
    )


def _add_output_flags(parser: Parser) -> None:
    group = parser.add_argument_group("output")
    add, add_one_of = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add_one_of("-o", dest="output", type=output_path, metavar="FILE", help="default: stdout")
    add_one_of("--out-dir", type=Path, metavar="DIR", help="the folder for many files' results")
    add("-j", "--jobs", type=positive, metavar="N", help="files at once (default: one a core)")
    add("--depfile", type=Path, metavar="FILE", help="list the files read, for Make or Ninja")
    add("--record", type=Path, metavar="STEPS.json", help="save the log, for --replay and diff")
    add("--line-markers", action="store_true", help="make compilers name the original lines")
    add("--reformat", action="store_true", help="print every statement from the tree")
    add(
        "-l",
        "--limit",
        choices=("off", "output", "all"),
        default="off",
        help="also wrap your own lines at 132 columns; 'all' rejects longer input lines",
    )


def add_reading_flags(parser: Parser) -> None:
    """The flags that `project_from` uses."""
    group = parser.add_argument_group("reading Fortran")
    add = group.add_argument
    add(
        "-I",
        "--include",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="a folder of modules, external routines and include files",
    )
    add(
        "--modman-file-ignore",
        action="append",
        default=[],
        metavar="TEXT",
        help="pass over the files there whose name holds this text",
    )
    macro: dict[str, Any] = {"dest": "macros", "action": "append", "default": []}
    add("-D", **macro, type=_defined, metavar="NAME[=VALUE]", help="choose #if branches")
    add("-U", **macro, type=_undefined, metavar="NAME", help="take a macro to be undefined")
    add("--preprocess", action="store_true", help="run the compiler's preprocessor first")
    add_one_of = group.add_mutually_exclusive_group().add_argument
    form: dict[str, Any] = {"dest": "free_form", "action": "store_const"}
    add_one_of("--free-form", **form, const=True, help="read free form, whatever the suffix")
    add_one_of("--fixed-form", **form, const=False, help="read fixed form, whatever the suffix")
    add("--fixed-line-length", metavar="N", help="the last column of fixed form (default: 72)")


def add_device_flags(parser: Parser) -> None:
    """The flags that choose the form of the kernels. Each sets the setting of its name."""
    add = parser.add_argument_group("OpenCL").add_argument
    add("--device-kind", choices=("cpu", "gpu"), help="which form of kernel to make")
    add("--reproducible", action="store_true", default=None, help="keep results bit for bit")


def add_config_flags(parser: Parser) -> None:
    """The flags that `config_from` uses."""
    add = parser.add_argument_group("settings").add_argument
    add("-c", "--config", type=Path, metavar="FILE", help="default: $PSYTRANS_CONFIG")
    add(
        "--config-opts",
        action="extend",
        default=[],
        type=_settings,
        metavar="TEXT",
        help='change single settings, such as "device_kind=gpu reproducible=true"',
    )


def _add_log_flags(parser: Parser) -> None:
    add = parser.add_argument_group("logging").add_argument
    levels = ", ".join(LOG_LEVELS)
    add("--log-level", type=str.upper, choices=LOG_LEVELS, metavar="LEVEL", help=levels)
    add("--log-file", type=Path, metavar="FILE", help="default: standard error")


def config_from(options: Namespace) -> Config:
    """The settings for a command. A flag that is named like a setting, if not None, sets it."""
    given = {name: v for name, v in vars(options).items() if name in SETTINGS and v is not None}
    config = load_config(options.config, dict(options.config_opts) | given)
    return replace(
        config,
        include_dirs=(*options.include, *config.include_dirs),
        ignore_files=(*options.modman_file_ignore, *config.ignore_files),
    )


def project_from(options: Namespace, config: Config) -> Project:
    macros = dict(options.macros)
    return project_for((), config, options.free_form, defines=macros, preprocess=options.preprocess)


class _Lacking(Action):
    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None
    ) -> None:
        parser.error(f"PSyclone's {flag} is not in psytrans: {self.const}")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected 1 or more, not {text!r}")
    return int(text)


def _defined(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    return _macro_name(name), value if has_value else "1"


def _undefined(text: str) -> tuple[str, None]:
    return _macro_name(text), None


def _macro_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, ]*\))?", text):
        raise ArgumentTypeError(f"{text!r} is not a macro's name")
    return text


def _settings(text: str) -> list[tuple[str, str]]:
    try:
        pairs = [word.split("=", 1) for word in shlex.split(text)]
        return [(name, value) for name, value in pairs]
    except ValueError:
        raise ArgumentTypeError(f"expected name=value pairs, not {text!r}") from None


def _keywords(text: str) -> dict[str, Any]:
    """The inside of a dict literal, in which keys need no quotes. Nothing in it is run."""
    try:
        match ast.parse(f"{{{text}}}", mode="eval").body:
            case ast.Dict(keys, values):
                return dict(zip(map(_key, keys), map(ast.literal_eval, values), strict=True))
    except (SyntaxError, TypeError, ValueError):
        pass
    raise ArgumentTypeError(f"expected literal values, as in \"n: 1, name: 'x'\", not {text!r}")


def _key(node: ast.expr | None) -> str:
    match node:
        case ast.Name(name) | ast.Constant(str(name)):
            return name
    raise ValueError(node)
