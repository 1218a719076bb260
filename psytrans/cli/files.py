"""Writing results, to a file or to standard output."""

import sys
from pathlib import Path

from psytrans.tools.saving import WriteError, save

STANDARD_OUTPUT = Path("/dev/stdout")


def output_path(text: str) -> Path | None:
    """The file that a flag names; None for standard output."""
    return None if text in ("-", "/dev/stdout") else Path(text)


def write_output(path: Path, content: bytes) -> bool:
    """Write a file. False means that it already had this content."""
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
