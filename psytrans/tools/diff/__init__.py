"""Comparing two logs, or two source files."""

from dataclasses import replace
from pathlib import Path

from psytrans.errors import PsytransError
from psytrans.fortran.files import PathLike
from psytrans.psyir import FileContainer
from psytrans.tools.diff.logs import log_differences
from psytrans.tools.diff.tokens import token_differences
from psytrans.tools.record import Recording


def diff(first: PathLike | FileContainer, second: PathLike | FileContainer) -> list[str]:
    """What differs, as lines to print; nothing if they are the same.

    A tree stands for its log, as a file whose name ends in .json does.
    """
    logs = [_log(first, "first"), _log(second, "second")]
    if logs[0] and logs[1]:
        return log_differences(logs[0], logs[1])
    if isinstance(first, FileContainer) or isinstance(second, FileContainer) or any(logs):
        raise PsytransError("a log can be compared only with another, whose name ends in .json")
    return token_differences(Path(first), Path(second))


def _log(item: PathLike | FileContainer, which: str) -> Recording | None:
    if isinstance(item, FileContainer):
        return replace(Recording.of(item), name=f"the {which} tree")
    return Recording.read(item) if Path(item).suffix.lower() == ".json" else None
