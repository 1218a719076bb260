"""The `psytrans` command."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from psytrans.cli.messages import describe

#: Each is a module of this package with `command_parser()` and `main(arguments: list[str]) -> int`.
SUBCOMMANDS = {
    "run": "run a routine through pyopencl, on arrays from a .npz file",
    "verify": "run a file before and after transforming it, and compare the results",
    "diff": "compare two recorded logs, or two source files",
    "tune": "time variations of a schedule, and save the quickest for --replay",
    "runtime": "write the Fortran module that --opencl output uses",
    "cmake": "print the folder of the CMake package",
    "explain": "say whether each loop is parallel and offloadable, and why not",
    "devices": "list the OpenCL devices",
    "completion": "print the code that completes these commands in a shell",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status. A usage error raises SystemExit(2)."""
    if "_ARGCOMPLETE" in os.environ:  # A shell is asking, and this ends the process.
        import_module("psytrans.cli.completion").complete()
    words = list(sys.argv[1:] if arguments is None else arguments)
    command = words.pop(0) if words and words[0] in SUBCOMMANDS else "generate"
    return _run(command, words)


def compiler_main(arguments: Sequence[str] | None = None) -> int:
    """Run `psytransfc`, and return its exit status."""
    return _run("compiler", list(sys.argv[1:] if arguments is None else arguments))


def _run(command: str, words: list[str]) -> int:
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 - it may have been closed.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Scripts print pieces of the source, which may hold any bytes.
        sys.stdout.reconfigure(errors="surrogateescape")
    try:
        try:
            status: int = import_module(f"psytrans.cli.{command}").main(words)
        finally:
            _flush_output()
    except BrokenPipeError:
        return _end_by(signal.SIGPIPE)
    except KeyboardInterrupt:
        return _end_by(signal.SIGINT)
    except Exception as error:
        print(describe(error), file=sys.stderr)
        return 1
    return status


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Or else Python would try again as it exits, and complain in its own words.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _end_by(number: signal.Signals) -> int:
    """End quietly, and let the shell see which signal was the cause."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
