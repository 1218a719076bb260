"""Saving a file, so that a reader sees either the old one or the whole new one."""

import os
import shutil
from pathlib import Path

from psytrans.errors import PsytransError


class WriteError(PsytransError):
    """A file that cannot be written."""

    def __init__(self, path: Path, reason: str | None) -> None:
        super().__init__(path, reason)

    def __str__(self) -> str:
        return "{}: cannot be written: {}".format(*self.args)


def save(path: Path, content: bytes) -> bool:
    """Write a file. False means that it already had this content."""
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # A device or a pipe must not be replaced.
        elif path.exists() and path.read_bytes() == content:
            return False
        else:
            _replace(Path(os.path.realpath(path)), content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise WriteError(path, error.strerror) from None
    return True


def require_writable(path: Path) -> None:
    """Find out before long work whether its result could be saved."""
    folder = next(filter(os.path.exists, Path(os.path.realpath(path)).parents))
    if not os.access(folder, os.W_OK):
        raise WriteError(path, f"Permission denied in {folder}")


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".psytrans-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            stream.write(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
