"""--dump: what a tree holds once it has been transformed."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from psytrans.cli.files import write_error, write_output
from psytrans.psyir.views import FORMATS
from psytrans.tools import DUMPS


def add_dump_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("dumps").add_argument
    add("--dump", action="extend", default=[], type=_kinds, metavar="WHAT", help=",".join(DUMPS))
    add("--dump-file", type=Path, metavar="FILE", help="default: standard error")
    add(
        "--dump-format",
        type=str.lower,
        choices=FORMATS,
        default="default",
        metavar="FORMAT",
        help=", ".join(FORMATS),
    )


def _kinds(text: str) -> list[str]:
    kinds = [kind.strip() for kind in text.lower().split(",")]
    if not set(kinds).issubset(DUMPS):
        raise ArgumentTypeError(f"expected some of {','.join(DUMPS)}, not {text!r}")
    return kinds


def dump_text(subject: Any, options: Namespace) -> str:
    """The dumps that the flags ask for, of one tree or loaded routine."""
    if not options.dump:
        return ""
    # Lowering takes time to load, and other runs do without it.
    from psytrans.tools.dumps import dump

    return dump(subject, options.dump, options.dump_format, titled=bool(options.out_dir))


def write_dumps(texts: Iterable[str], options: Namespace) -> None:
    """Write each file's dumps, in the order given. With --out-dir, JSON is a list of them."""
    own = list(filter(None, texts))
    if not own:
        return
    if options.dump_format == "json" and options.out_dir:
        own = ["[\n", ",\n".join(text.rstrip() for text in own), "\n]\n"]
    if options.dump_file:
        write_output(options.dump_file, "".join(own))
    else:
        write_error("".join(own))
