"""A progress bar, which appears only on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class ProgressBar:
    """Counts finished files on standard error."""

    def __init__(self, total: int) -> None:
        self.display = None
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

            # Forking needs a process with no second thread, and with its own output streams.
            self.display = Progress(
                *(BarColumn(), MofNCompleteColumn(), "files", TimeRemainingColumn()),
                console=Console(stderr=True),
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
                transient=True,
            )
            self.task = self.display.add_task("", total=total)
            self.display.start()

    def advance(self) -> None:
        if self.display:
            self.display.update(self.task, advance=1, refresh=True)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Take the bar off the screen while something else is printed."""
        self.close()
        yield
        if self.display:
            self.display.start()

    def close(self) -> None:
        if self.display:
            self.display.stop()
