"""The `psytrans` command."""

import sys
from collections.abc import Sequence
from importlib import import_module

from psytrans.errors import PsytransError

#: Each is a module of this package with `main(arguments: list[str]) -> int`, and its summary.
SUBCOMMANDS: dict[str, str] = {}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    command = words.pop(0) if words and words[0] in SUBCOMMANDS else "generate"
    try:
        status: int = import_module(f"psytrans.cli.{command}").main(words)
    except PsytransError as error:
        print(error, file=sys.stderr)
        return 1
    return status
