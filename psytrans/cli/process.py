"""Setting a command's process up: its log, and its garbage collector."""

import atexit
import gc
import logging
import sys
from argparse import Namespace
from pathlib import Path

from psytrans.tools.saving import WriteError


def collect_rarely() -> None:
    """Nearly every object lives to the end, so looking for garbage would take a fifth of a run."""
    gc.freeze()
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)


class _LogFile(logging.FileHandler):
    """A full disk stops the run with one message, and not with a traceback for each record."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            super().__init__(path, encoding="utf-8", errors="backslashreplace")
        except OSError as error:
            raise WriteError(path, error.strerror) from None

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        if isinstance(error := sys.exception(), OSError):
            raise WriteError(self.path, error.strerror) from None
        super().handleError(record)


def start_logging(options: Namespace) -> None:
    level = options.log_level or ("INFO" if options.log_file else "OFF")
    if level == "OFF":
        return
    handler = _LogFile(options.log_file) if options.log_file else logging.StreamHandler()
    logging.basicConfig(
        level=level, handlers=[handler], format="%(levelname)s %(name)s: %(message)s"
    )
    # It logs every rule that it tries.
    logging.getLogger("fparser").setLevel(logging.WARNING)
