"""Writing results, so that a reader sees either the old file or the whole new one."""

import os
import shutil
import sys
from pathlib import Path

from psytrans.errors import PsytransError

STANDARD_OUTPUT = Path("/dev/stdout")


def output_path(text: str) -> Path | None:
    """The file that a flag names; None for standard output."""
    return None if text in ("-", "/dev/stdout") else Path(text)


def write_output(path: Path, content: bytes) -> bool:
    """Write a file. False means that it already had this content."""
    try:
        if path == STANDARD_OUTPUT:
            sys.stdout.flush()
            # Buffered even under `python -u`, because a raw write may stop part of the way.
            with open(1, "wb", closefd=False) as stream:
                stream.write(content)
        elif path.exists() and not path.is_file():
            path.write_bytes(content)  # A device or a pipe must not be replaced.
        elif path.exists() and path.read_bytes() == content:
            return False
        else:
            _replace(Path(os.path.realpath(path)), content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PsytransError(f"{path}: cannot be written: {error.strerror}") from None
    return True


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
