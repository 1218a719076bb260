"""Writing results, to a file or to a standard stream."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from psytrans.errors import PsytransError
from psytrans.tools.saving import WriteError, save

STANDARD_OUTPUT = Path("/dev/stdout")


def output_path(text: str) -> Path | None:
    """The file that a flag names; None for standard output."""
    return None if text in ("-", "/dev/stdout") else Path(text)


def is_stream(path: Path) -> bool:
    """Whether a path is a device or a pipe, such as /dev/null."""
    return path == STANDARD_OUTPUT or (os.path.exists(path) and not os.path.isfile(path))


def write_output(path: Path, content: str | bytes) -> bool:
    """Write a file. False means that it already had this content."""
    content = _encoded(content)
    if path != STANDARD_OUTPUT:
        return save(path, content)
    try:
        sys.stdout.flush()
        # Buffered even under `python -u`, because a raw write may stop part of the way.
        with open(1, "wb", closefd=False) as stream:
            stream.write(content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WriteError(path, error.strerror) from None
    return True


def write_error(content: str | bytes) -> None:
    sys.stderr.flush()
    sys.stderr.buffer.write(_encoded(content))
    sys.stderr.flush()


def require_unread(output: Path, read: Iterable[Path | None]) -> None:
    """Which modules and include files a run reads is known only once it has read them."""
    if identity(output) in map(identity, filter(None, read)):
        raise PsytransError(f"writing {output} would overwrite a file that this run reads")


def identity(path: Path) -> object:
    """The same for every name of a file: links, and other cases where a disk ignores case."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _encoded(content: str | bytes) -> bytes:
    """Bytes of a source that are not UTF-8 are written as they were read."""
    return content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
