"""Building, timing and checking the candidates of a search, on the bench of `verify`."""

import io
import os
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import Any

from psytrans import psyir as ir
from psytrans.config import current_config
from psytrans.emit import write
from psytrans.errors import PsytransError
from psytrans.fortran.files import PathLike
from psytrans.scheduling.choices import Choices
from psytrans.tools.record import LogError, Recording
from psytrans.tools.tune.search import Candidate, Search, Timing
from psytrans.tools.verify import VerifyError
from psytrans.tools.verify.bench import Bench
from psytrans.tools.verify.call import prepared
from psytrans.tools.verify.check import Check

DEFAULT_BUDGET = 60.0
#: A timing is the best of as many calls as take the original this long, within these limits.
_TIMED_SECONDS, _FEWEST_CALLS, _MOST_CALLS = 1.0, 2, 30


@dataclass(frozen=True)
class Tuned:
    """The quickest schedule that was found. `psytrans.replay` takes its `log`."""

    log: Recording
    #: How it differs from the automatic schedule, such as ["columns=128"].
    changes: list[str]
    speed_up: float
    candidates: list[Candidate]
    #: Whether no single change to it is left untried.
    is_complete: bool

    def __str__(self) -> str:
        tried = f"{len(self.candidates)} tried" + ", with more left to try" * (not self.is_complete)
        if not self.changes:
            return f"Nothing beat the automatic schedule ({tried})."
        return f"{', '.join(self.changes)}: {self.speed_up:.2f}x the automatic schedule ({tried})."


def tune(
    path: PathLike,
    routine: str | None = None,
    *,
    schedule: str = "opencl",
    budget: float = DEFAULT_BUDGET,
    progress: Callable[[Candidate], object] | None = None,
    **options: Any,
) -> Tuned:
    """Search for `budget` seconds. `options` say what to run on, as for `psytrans.verify`."""
    with prepared(path, routine, schedule=schedule, **options) as check:
        return search(check, budget, progress)


def search(check: Check, budget: float, progress: Callable[[Candidate], object] | None) -> Tuned:
    """Ctrl-C ends the search as the budget does, once the automatic schedule has been timed."""
    deadline, config, schedule = time.monotonic() + budget, current_config(), check.steps.schedule
    if check.steps.replay or not schedule:
        raise VerifyError("tune varies an automatic schedule, and not a recorded log")

    @cache
    def tree(choices: Choices) -> ir.FileContainer:
        with redirect_stdout(io.StringIO()):  # A script would print once for each candidate.
            return replace(check, steps=replace(check.steps, choices=choices)).tree()

    start, candidates = Choices(fuse=config.fuse), []
    automatic = Recording.of(tree(start))
    if reason := automatic.why_not_replayable():
        raise LogError(f"{check.setup.path}: the winner could not be replayed: {reason}")
    if not automatic.applied:
        raise VerifyError(
            f"{check.setup.path}: --{schedule} finds nothing to do, so nothing to tune"
        )
    with check.bench(tree(start)) as bench:
        target = config.device_kind if schedule == "opencl" else schedule
        found = Search(_BenchTimer(bench, tree), start, target, deadline)
        remaining = found.candidates()
        first = next(remaining)
        if first.timing.problem:
            raise VerifyError(
                f"{check.setup.path}: the automatic schedule {first.timing.problem}\n"
                "Try: psytrans verify with the same flags, which names the step at fault."
            )
        with suppress(KeyboardInterrupt):
            for candidate in chain([first], remaining):
                candidates.append(candidate)
                if progress:
                    progress(candidate)
    log = Recording.of(tree(found.best), schedule)
    return Tuned(log, found.changes, found.speed_up, candidates, found.is_complete)


class _BenchTimer:
    def __init__(self, bench: Bench, tree: Callable[[Choices], ir.FileContainer]):
        self._bench, self._tree = bench, tree
        calls = _TIMED_SECONDS / max(bench.original().seconds, 1e-6)
        self._repeats = int(min(max(calls, _FEWEST_CALLS), _MOST_CALLS))

    def code(self, choices: Choices) -> str:
        try:
            return write(self._tree(choices))
        except PsytransError as error:
            return str(error)

    def time(self, choices: Choices, limit: float | None) -> Timing:
        """As the user's program will run, which may keep small loops on the host."""
        offload = os.environ.get("PSYTRANS_OFFLOAD", "auto")
        return self._run(choices, self._repeats, time_limit=limit, offload=offload)

    def vouch(self, choices: Choices) -> Timing:
        """With every kernel launched, as it would be on larger inputs."""
        return self._run(choices, 0, offload="always")

    def _run(self, choices: Choices, repeats: int, **how: Any) -> Timing:
        outcome, comparison = self._bench.run(self._tree(choices), repeats, **how)
        if comparison.agrees:
            return Timing(outcome.seconds)
        if comparison.failure:
            return Timing(problem=comparison.failure.splitlines()[0])
        wrong = ", ".join(row.place or row.name for row in comparison.differences if row.wrong)
        return Timing(problem=f"differs from the original at {wrong}", is_wrong=True)
