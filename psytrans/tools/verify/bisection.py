"""Finding the first step of a log after which the answer is wrong."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from psytrans.psyir.log import Step


class Blame(NamedTuple):
    """The step that changed the answer; or several, if the versions between cannot be built.

    There is none if the answer is wrong before the first.
    """

    steps: Sequence[Step]
    #: How many steps were applied in all.
    total: int


def bisect(log: Sequence[Step], is_right_after: Callable[[int], bool | None]) -> Blame:
    """`is_right_after` takes a step's number, and gives None if that version cannot be tried."""
    applied = [step for step in log if step.outcome == "applied"]
    # The answer is right before applied[low], and wrong after applied[high].
    low, high, skipped = 0, len(applied) - 1, set()
    while untried := [at for at in range(low, high) if at not in skipped]:
        at = min(untried, key=lambda at: abs(2 * at + 1 - low - high))
        verdict = is_right_after(applied[at].number)
        if verdict is None:
            skipped.add(at)
        elif verdict:
            low = at + 1
        else:
            high = at
    if applied and not low and is_right_after(0) is False:
        return Blame([], len(applied))
    return Blame(applied[low : high + 1], len(applied))
