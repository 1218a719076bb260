"""Running one version, and what comes of it."""

import errno
import hashlib
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from psytrans.fortran import USERS_STACK_LIMIT
from psytrans.tools.verify.variables import Values

#: It counts among the files.
STANDARD_ERROR = "standard error"
_STACK_BYTES = 1 << 30
_MAX_FILE_BYTES = 1 << 34
_MAX_PRINTED_BYTES = 1 << 26
_THREAD = "psytrans thread"
_PROFILE_ROW = re.compile(r"^ *(\d+) +[\d.]+ +\d+ *kernel ", re.M)
_RUNTIME_FAULT = re.compile(r"runtime error|error stop|forrtl: severe|: psytrans: ", re.I)


@dataclass
class Outcome:
    """What one run of one version did."""

    #: Such as "crashed with SIGSEGV". If there is one, the rest may be incomplete.
    failure: str = ""
    is_late: bool = False
    #: False if it could not be written, compiled or lowered.
    was_built: bool = True
    #: Every variable after the first call, and after the second if there was one.
    calls: list[Values] = field(default_factory=list)
    printed: str = ""
    #: The content of each file that it wrote.
    files: dict[str, bytes] = field(default_factory=dict)
    status: int = 0
    #: The best call after the first; with one call, that one; with a driver, the whole run.
    seconds: float = 0.0
    #: The kernels launched, if they were counted.
    launches: int | None = None
    #: The size of the largest OpenMP team.
    threads: int = 1
    #: The end of what it wrote to standard error.
    complaints: str = ""
    #: Whether what it prints is of no account, as the Python host lays it out in its own way.
    is_silent: bool = False

    @property
    def is_finite(self) -> bool:
        arrays = (data for call in self.calls for data, _ in call.values() if data is not None)
        return all(np.isfinite(data).all() for data in arrays if data.dtype.kind in "fc")


class Conditions(NamedTuple):
    time_limit: float
    #: With none, OMP_NUM_THREADS or one for each core.
    threads: int | None = None
    #: More environment variables.
    settings: Mapping[str, str] = {}
    #: If not, it has the stack that the user's own programs get.
    has_large_stack: bool = True

    def environment(self) -> dict[str, str]:
        wanted = os.environ.get("OMP_NUM_THREADS", "")
        usual = int(wanted) if wanted.isdecimal() else len(os.sched_getaffinity(0))
        own = {"OMP_NUM_THREADS": str(self.threads or max(2, usual)), "OMP_DYNAMIC": "false"}
        # Each thread of a team announces itself, which shows that there was a team.
        own |= {"OMP_DISPLAY_AFFINITY": "true", "OMP_AFFINITY_FORMAT": f"{_THREAD} %N"}
        defaults = {"OMP_STACKSIZE": "256M"} if self.has_large_stack else {}
        return {**defaults, **os.environ, **own, **self.settings}

    def set_limits(self) -> None:
        """A runaway must not fill the disk, nor dump core."""
        wanted = {
            resource.RLIMIT_STACK: _STACK_BYTES if self.has_large_stack else USERS_STACK_LIMIT,
            resource.RLIMIT_FSIZE: _MAX_FILE_BYTES,
            resource.RLIMIT_CORE: 0,
        }
        for limit, size in wanted.items():
            hard = resource.getrlimit(limit)[1]
            with suppress(ValueError, OSError):
                resource.setrlimit(limit, (size if hard < 0 else min(size, hard), hard))


def execute(
    command: Sequence[str | Path], folder: Path, conditions: Conditions, stdin: Path | None = None
) -> Outcome:
    """Run a program in a folder. Its two streams go to files beside that."""
    out, err, before = folder.with_suffix(".out"), folder.with_suffix(".err"), _stamps(folder)
    began = time.perf_counter()
    with open(stdin or os.devnull, "rb") as source, out.open("wb") as sink, err.open("wb") as log:
        try:
            status = subprocess.run(
                command,
                cwd=folder,
                env=conditions.environment(),
                stdin=source,
                stdout=sink,
                stderr=log,
                timeout=conditions.time_limit,
                preexec_fn=conditions.set_limits,
                check=False,
            ).returncode
        except subprocess.TimeoutExpired:
            status = None
    # What it wrote may have been cut short, so neither a mismatch nor a match would be true.
    if shutil.disk_usage(folder).free == 0:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder.parent))
    outcome = Outcome(seconds=time.perf_counter() - began, status=status or 0)
    outcome.printed, complaints = _read_printed(out), _read_printed(err)
    announcement = re.compile(rf"{_THREAD} (\d+)\n")
    outcome.threads = max(map(int, announcement.findall(outcome.printed + complaints)), default=1)
    outcome.printed = announcement.sub("", outcome.printed)
    complaints, _, profile = announcement.sub("", complaints).partition("psytrans profile, on")
    if conditions.settings.get("PSYTRANS_PROFILE") == "1":
        outcome.launches = sum(map(int, _PROFILE_ROW.findall(profile)))
    lines = _gist(complaints)
    outcome.complaints = "\n".join(lines[-8:])
    written = sorted(path for path, at in _stamps(folder).items() if before.get(path) != at)
    outcome.files = {str(path.relative_to(folder)): path.read_bytes() for path in written}
    outcome.files |= {STANDARD_ERROR: "\n".join(lines).encode()} if lines else {}
    outcome.failure, outcome.is_late = ending(status, conditions.time_limit), status is None
    if status and status > 0 and _RUNTIME_FAULT.search(complaints):
        outcome.failure = f"failed with exit status {status}"
    return outcome


def ending(status: int | None, time_limit: float) -> str:
    """What was wrong with the way that a process ended. It has no status if it had to be killed."""
    if status is None:
        return f"did not finish in {time_limit:.3g} s"
    return f"crashed with {signal.Signals(-status).name}" if status < 0 else ""


def decoded(content: bytes) -> str:
    """Bytes that are not UTF-8 are spelt out, so that they still differ from each other."""
    return content.decode(errors="backslashreplace")


def _read_printed(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(_MAX_PRINTED_BYTES)
        rest = hashlib.file_digest(file, "sha256") if file.peek(1) else None
    path.unlink()
    return decoded(content) + (f"\n... digest{rest.hexdigest()}" if rest else "")


def _stamps(folder: Path) -> dict[Path, int]:
    """Of the files that are not the harness's."""
    files = (path for path in folder.rglob("*") if not path.name.startswith("vfy_"))
    return {path: path.stat().st_mtime_ns for path in files if path.is_file()}


def _gist(complaints: str) -> list[str]:
    """Without the backtrace, which has only addresses."""
    noise = re.compile(r"#\d+ |\tat |.*Backtrace|Could not print|Note: The following|\s*$")
    return [line for line in complaints.splitlines() if not noise.match(line)]
