"""Running each file in a process of its own.

Each process is forked from the same state, so nothing that a script does for one file can reach
another, and a crash costs only that file.
"""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from multiprocessing.connection import Connection, wait
from pathlib import Path
from tempfile import TemporaryFile
from typing import Generic, NamedTuple, TypeVar

from psytrans.cli.progress import ProgressBar

T = TypeVar("T")


class Finished(NamedTuple, Generic[T]):
    """A file's result, and what was printed while it was made."""

    result: T | None
    #: The message, if its process ended with no result.
    loss: str
    stdout: bytes
    stderr: bytes


class _Worker(Generic[T]):
    def __init__(self, work: Callable[[Path], T], source: Path) -> None:
        self.source = source
        self.printed = TemporaryFile(), TemporaryFile()  # noqa: SIM115
        self.receiver, sender = multiprocessing.Pipe(duplex=False)
        self.process = multiprocessing.get_context("fork").Process(
            target=self._run, args=(work, sender)
        )
        self.process.start()
        sender.close()

    def _run(self, work: Callable[[Path], T], sender: Connection) -> None:
        self.receiver.close()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        for number, file in enumerate(self.printed, 1):
            os.dup2(file.fileno(), number)
        sender.send(work(self.source))

    def finish(self) -> Finished[T]:
        """Collect the result. Call this once `receiver` is ready."""
        try:
            result = self.receiver.recv()
        except (EOFError, OSError):
            result = None
        self.process.join()
        status = self.process.exitcode or 0
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        stdout, stderr = (os.pread(f.fileno(), f.seek(0, os.SEEK_END), 0) for f in self.printed)
        self.close()
        if status == -signal.SIGINT:
            raise KeyboardInterrupt
        loss = f"{self.source}: its process ended with no result ({cause})"
        return Finished(result, loss, stdout, stderr)

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        for resource in (self.receiver, *self.printed):
            resource.close()


@contextmanager
def run_in_order(
    work: Callable[[Path], T], sources: list[Path], jobs: int | None
) -> Iterator[tuple[Iterator[Finished[T]], ProgressBar]]:
    """Each source's outcome, in the order given, and the bar that counts them as they end."""
    endings = _run_isolated(work, sources, jobs or _cores())
    with closing(ProgressBar(len(sources))) as bar, closing(endings):
        yield _in_order(endings, bar), bar


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _in_order(
    endings: Iterable[tuple[int, Finished[T]]], bar: ProgressBar
) -> Iterator[Finished[T]]:
    early, due = {}, 0
    for position, finished in endings:
        bar.advance()
        early[position] = finished
        while due in early:
            yield early.pop(due)
            due += 1


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Python drops an exception in the hooks that run around a fork, so Ctrl-C would be lost."""
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _run_isolated(
    work: Callable[[Path], T], sources: Iterable[Path], jobs: int
) -> Generator[tuple[int, Finished[T]], None, None]:
    """Work on `jobs` sources at a time, and yield each one's position and outcome as it ends."""
    waiting = deque(enumerate(sources))
    running: dict[object, tuple[int, _Worker[T]]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                position, source = waiting.popleft()
                with _interrupts_held():
                    worker = _Worker(work, source)
                    running[worker.receiver] = position, worker
            for receiver in wait([worker.receiver for _, worker in running.values()]):
                position, worker = running.pop(receiver)
                yield position, worker.finish()
    finally:
        for _, worker in running.values():
            worker.close()
