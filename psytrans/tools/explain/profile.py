"""Reading the table that a program prints under PSYTRANS_PROFILE=1."""

import re
from typing import NamedTuple

from psytrans.errors import PsytransError
from psytrans.fortran.files import PathLike, read_text

_ROW = re.compile(r"(\d+) *(\d+\.\d{6}) +(\d+) +([a-z]+) (\S+)(?: (.*:\d+))?[ \r]*$", re.M)


class Timing(NamedTuple):
    #: "kernel", "upload", "download" or "result".
    action: str
    #: The kernel or the variable.
    name: str
    #: A kernel's file and first line.
    place: str
    calls: int
    seconds: float
    bytes: int


def read_profile(path: PathLike) -> list[Timing]:
    """The rows, longest first. Other output is passed over, and several ranks' rows are added."""
    rows: dict[tuple[str, str, str], Timing] = {}
    for calls, seconds, size, action, name, place in _ROW.findall(read_text(path)):
        old = rows.get((action, name, place), Timing(action, name, place, 0, 0.0, 0))
        rows[old[:3]] = Timing(
            *old[:3], old.calls + int(calls), old.seconds + float(seconds), old.bytes + int(size)
        )
    if not rows:
        advice = "run the program with PSYTRANS_PROFILE=1, and save its standard error"
        raise PsytransError(f"{path}: this holds no profile; {advice}")
    return sorted(rows.values(), key=lambda row: -row.seconds)
