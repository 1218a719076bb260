"""Looking for the quickest `Choices`, one field at a time, on a machine whose timings are noisy."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import Field, dataclass, fields, replace
from typing import Any, NamedTuple, Protocol

from psytrans.scheduling.choices import DEFAULTS, Choices

#: A challenger must be quicker than the best by this factor, in two timings, to take its place.
MARGIN = 1.03


class Timing(NamedTuple):
    """A candidate's time, or else why it has none."""

    seconds: float = float("inf")
    problem: str = ""
    #: Whether it ran to the end and gave other results than the original.
    is_wrong: bool = False


class Timer(Protocol):
    def code(self, choices: Choices) -> str:
        """Equal for two choices that give the same program."""

    def time(self, choices: Choices, limit: float | None) -> Timing:
        """Run a candidate, and check its results."""

    def vouch(self, choices: Choices) -> Timing:
        """Check a candidate that is about to win in the ways that timing it does not."""


@dataclass(frozen=True)
class Candidate:
    #: Such as "columns=128".
    change: str
    timing: Timing
    #: Over the automatic schedule.
    speed_up: float
    is_best: bool

    def __str__(self) -> str:
        if self.timing.problem:
            return f"{self.change:24}{'WRONG: ' * self.timing.is_wrong}{self.timing.problem}"
        figures = f"{self.timing.seconds * 1e3:10.3f} ms {self.speed_up:6.2f}x"
        return f"{self.change:24}{figures}{'  best so far' * self.is_best}"


class Search:
    """`best` is always a candidate whose results were right, so the search may stop anywhere."""

    def __init__(self, timer: Timer, start: Choices, target: str, deadline: float) -> None:
        self._timer, self._target, self._deadline = timer, target, deadline
        self.start = self.best = start
        #: Whether it tried every change to the best, and so ended before its time was up.
        self.is_complete = False
        self._seconds: dict[Choices, float] = {}

    @property
    def speed_up(self) -> float:
        return self._speed_up(self.best)

    @property
    def changes(self) -> list[str]:
        return [f"{k}={v}" for k, v in vars(self.best).items() if v != getattr(self.start, k)]

    def candidates(self) -> Iterator[Candidate]:
        """The first is the automatic schedule. If that fails, it is also the last."""
        first = self._timer.vouch(self.start)
        first = first if first.problem else self._timed(self.start, None)
        yield Candidate("automatic", first, 1.0, not first.problem)
        if first.problem:
            return
        cost, seen, tried = 0.0, {self._timer.code(self.start)}, {self.start}
        while neighbour := next((n for n in self._neighbours() if n[1] not in tried), None):
            change, choices = neighbour
            began = time.monotonic()
            if began + cost > self._deadline:
                return
            tried.add(choices)
            if (code := self._timer.code(choices)) not in seen:
                seen.add(code)
                yield self._challenge(change, choices)
                cost = time.monotonic() - began
        self.is_complete = True

    def _neighbours(self) -> list[tuple[str, Choices]]:
        """Every field gets a turn before any gets its second, in case time is short."""
        found = []
        for field in (f for f in fields(Choices) if self._target in f.metadata["targets"]):
            for rank, value in enumerate(_nearest_first(getattr(self.best, field.name), field)):
                choices = replace(self.best, **{field.name: value})
                found.append((rank, f"{field.name}={value}", choices))
        return [(change, choices) for _, change, choices in sorted(found, key=lambda n: n[0])]

    def _challenge(self, change: str, choices: Choices) -> Candidate:
        timing = self._timed(choices, max(1.0, self._deadline - time.monotonic()))
        if self._beats_best(timing):
            # The machine may only have been quieter, so both run again.
            self._timed(self.best, None)
            timing = self._timed(choices, None)
        if self._beats_best(timing):
            if (checked := self._timer.vouch(choices)).problem:
                timing = checked
            else:
                self.best = choices
        return Candidate(change, timing, self._speed_up(choices), self.best == choices)

    def _timed(self, choices: Choices, limit: float | None) -> Timing:
        timing = self._timer.time(choices, limit)
        self._seconds[choices] = min(timing.seconds, self._seconds.get(choices, timing.seconds))
        return timing

    def _beats_best(self, timing: Timing) -> bool:
        return timing.seconds * MARGIN < self._seconds[self.best]

    def _speed_up(self, choices: Choices) -> float:
        return self._seconds[self.start] / max(self._seconds[choices], 1e-9)


def _nearest_first(current: int, field: Field[Any]) -> list[Any]:
    values: list[Any] = sorted({getattr(DEFAULTS, field.name), *field.metadata["alternatives"]})
    distance = {value: abs(at - bisect_left(values, current)) for at, value in enumerate(values)}
    return sorted((value for value in values if value != current), key=distance.__getitem__)
