"""Whether a version's outcome agrees with the original's."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np

from psytrans.tools.verify.differences import (
    Difference,
    Tolerance,
    changed,
    difference,
    movement,
    noise_ceiling,
)
from psytrans.tools.verify.errors import VerifyError
from psytrans.tools.verify.experiments import Experiment, RoutineExperiment
from psytrans.tools.verify.printed import TIMING, compare_text, has_only_undefined_reals, shape_of
from psytrans.tools.verify.process import Outcome
from psytrans.tools.verify.variables import Value, Values

STANDARD_OUTPUT = "standard output"
#: How the original is rerun to see its rounding noise, and how many times that noise is allowed.
#: Rounding one way adds up over a sum, and so overstates it; a random nudge may understate it.
_Probes = list[tuple[float, dict[str, Any]]]
_ROUNDINGS: _Probes = [(2.0, {"rounding": "up"}), (2.0, {"rounding": "down"})]
_NUDGES: _Probes = [(8.0, {"nudge": seed}) for seed in range(3)]


@dataclass
class Comparison:
    #: What became of the transformed version, if it did not run to its end.
    failure: str = ""
    was_built: bool = True
    #: One for each output that either version wrote.
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: Whether rounding alone moves the original by as much as all that is wrong.
    is_unstable: bool = False

    @property
    def agrees(self) -> bool:
        return not self.failure and not any(each.wrong for each in self.differences)


class Judge:
    """`rerun` runs the original again, which is needed only when a plain comparison fails."""

    def __init__(
        self,
        experiment: Experiment,
        tolerance: Tolerance,
        ignore: Sequence[str],
        rerun: Callable[..., Outcome],
    ) -> None:
        self._experiment, self._tolerance, self._rerun = experiment, tolerance, rerun
        try:
            self._ignored = [re.compile(pattern) for pattern in ignore]
        except re.error as error:
            raise VerifyError(f"{error.pattern!r} is not a regular expression: {error}") from None
        self._allows_noise = tolerance.is_default and not tolerance.is_exact

    def compare(self, original: Outcome, outcome: Outcome) -> Comparison:
        if outcome.failure:
            failure = "\n".join(filter(None, [outcome.failure, outcome.complaints]))
            return Comparison(failure, outcome.was_built)
        found = Comparison()
        if isinstance(self._experiment, RoutineExperiment):
            self._compare_calls(self._experiment, original, outcome, found)
        if outcome.status != original.status:
            statuses = str(original.status), str(outcome.status)
            found.differences.append(Difference("exit status", 1, 1, np.inf, np.inf, "", *statuses))
        elif original.status:
            found.notes.append(f"Both versions end with exit status {original.status}.")
        self._compare_texts(original, outcome, found)
        if found.agrees:
            self._require_evidence(original, found)
        return found

    # Variables

    def _compare_calls(
        self, experiment: RoutineExperiment, original: Outcome, outcome: Outcome, found: Comparison
    ) -> None:
        for turn, pair in enumerate(zip(original.calls, outcome.calls, strict=False)):
            rows = list(self._variables(experiment, *pair, {}))
            if any(row.wrong for row in rows) and self._allows_noise:
                noise, inputs = self._noise(pair[0], turn), experiment.values
                capped = {
                    name: np.minimum(moves, noise_ceiling(pair[0][name].data, inputs))
                    for name, moves in noise.items()
                }
                rows = list(self._variables(experiment, *pair, capped))
                if any(row.wrong for row in rows):
                    loose = self._variables(experiment, *pair, noise)
                    unsteady = self._unsteady(pair[0], turn)
                    found.is_unstable = all(row.name in unsteady for row in loose if row.wrong)
            is_wrong = any(row.wrong for row in rows)
            if not turn or is_wrong:
                found.differences = rows
            if is_wrong:
                found.notes += ["The first call agrees. This is the second."] * turn
                break
        if found.is_unstable:
            found.notes.append(
                "The original's own results move as much when only its rounding is changed, so "
                "these inputs may be at fault. Try fewer steps or realistic values."
            )

    def _variables(
        self, experiment: RoutineExperiment, old: Values, new: Values, noise: dict[str, Any]
    ) -> Iterator[Difference]:
        for item in (part for root in experiment.subject.outputs for part in root.walk()):
            if item.name in old:
                pair = old[item.name], new.get(item.name, Value(None))
                row = difference(item, *pair, self._tolerance, noise.get(item.name, 0.0))
                if row.wrong or changed(item, experiment.values, old) is not None:
                    yield row

    @cached_property
    def _probes(self) -> list[tuple[float, Outcome]]:
        is_routine = isinstance(self._experiment, RoutineExperiment)
        ways = [*_ROUNDINGS, *_NUDGES] if is_routine and self._allows_noise else []
        return [(weight, self._rerun(1, **way)) for weight, way in ways]

    def _calls_probed(self, turn: int) -> list[tuple[float, Values]]:
        return [(weight, run.calls[turn]) for weight, run in self._probes if len(run.calls) > turn]

    def _noise(self, expected: Values, turn: int) -> dict[str, Any]:
        return movement(expected, self._calls_probed(turn))

    def _unsteady(self, expected: Values, turn: int) -> set[str]:
        """The integers and logicals that rounding changes, such as a count of iterations."""
        return {
            name
            for name, (data, _) in expected.items()
            for _, probe in self._calls_probed(turn)
            if data is not None and data.dtype.kind == "i"
            if not np.array_equal(data, probe.get(name, Value(None)).data)
        }

    # Text

    def _compare_texts(self, original: Outcome, outcome: Outcome, found: Comparison) -> None:
        old, new = _texts(original), _texts(outcome)
        if outcome.is_silent:
            return
        for name in old | new:
            if name != STANDARD_OUTPUT and self._is_ignored(name):
                found.notes.append(f"{name} was not compared.")
            elif name not in old or name not in new:
                states = ["written" if name in texts else "not written" for texts in (old, new)]
                found.differences.append(Difference(name, 1, 1, np.inf, np.inf, "", *states))
            elif name in original.files and "\0" in old[name]:
                self._compare_bytes(name, original.files[name], outcome.files[name], found)
            elif old[name].strip() or new[name].strip():
                found.differences.append(self._text(name, old[name], new[name], found))

    def _compare_bytes(self, name: str, old: bytes, new: bytes, found: Comparison) -> None:
        if old == new:
            found.differences.append(Difference(name, len(old), 0))
        else:
            sizes = [f"{len(content)} bytes" for content in (old, new)]
            found.differences.append(Difference(name, 1, 1, np.inf, np.inf, "", *sizes))
            found.notes.append(
                f"{name} is binary, so it must agree byte for byte. Use --reproducible, print its "
                f"values, or leave it out with --ignore {re.escape(name)}"
            )

    def _text(self, name: str, old: str, new: str, found: Comparison) -> Difference:
        row = compare_text(name, old, new, self._tolerance, self._is_ignored)
        if not row.wrong:
            return row
        varying = self._varying(name, old)
        if strays := [line for line in varying if not TIMING.search(line)]:
            raise VerifyError(
                f"the original's {name} is not the same on each run, as in\n  {strays[0].strip()}\n"
                "Seed its random numbers, or leave such lines out with --ignore REGEX"
            )
        shapes = set(map(shape_of, varying))
        if shapes:
            example = varying[0].strip()
            found.notes.append(f"Times in {name} were not compared, as in: {example}")

        def is_ignored(line: str) -> bool:
            return self._is_ignored(line) or shape_of(line) in shapes

        row = compare_text(name, old, new, self._tolerance, is_ignored)
        if row.wrong:
            probes = [(weight, _texts(run).get(name, "")) for weight, run in self._probes]
            row = compare_text(name, old, new, self._tolerance, is_ignored, probes)
        if row.wrong and TIMING.search(row.original):
            found.notes.append("If that line is a time, leave it out with --ignore REGEX.")
        return row

    def _is_ignored(self, line: str) -> bool:
        return any(pattern.search(line) for pattern in self._ignored)

    @cached_property
    def _repeat(self) -> list[dict[str, str]]:
        return [_texts(self._rerun()) for _ in range(2)]

    def _varying(self, name: str, text: str) -> list[str]:
        """The lines that the original does not print alike each time."""
        first, second = (texts.get(name, "").split("\n") for texts in self._repeat)
        rows = zip_longest(text.split("\n"), first, second, fillvalue="")
        return [
            line
            for line, a, b in rows
            # The first run may have had another number of threads, so reals may be a little out.
            if not self._is_ignored(line) and (a != b or (line != a and TIMING.search(line)))
            if compare_text(name, a, b, self._tolerance, self._is_ignored).wrong
            or TIMING.search(line)
        ]

    # Comparing nothing

    def _require_evidence(self, original: Outcome, found: Comparison) -> None:
        experiment, why = self._experiment, ""
        if isinstance(experiment, RoutineExperiment):
            why = _emptiness(experiment, original.calls[0])
        elif has_only_undefined_reals("\n".join(_texts(original).values()), self._is_ignored):
            why = "every real that the original prints is NaN or infinite"
        if not why and not any(row.compared for row in found.differences):
            why = "the original has no output, or none but times"
        if why:
            raise VerifyError(f"nothing was compared: {why}.\n{experiment.run_advice}")


def _texts(outcome: Outcome) -> dict[str, str]:
    files = {name: content.decode(errors="replace") for name, content in outcome.files.items()}
    return {STANDARD_OUTPUT: outcome.printed} | files


def _emptiness(experiment: RoutineExperiment, after: Values) -> str:
    """A field of NaNs agrees with any other, whatever else was compared."""
    items = [part for root in experiment.subject.outputs for part in root.walk()]
    written = {item: changed(item, experiment.values, after) for item in items}
    news = {item.name: data for item, data in written.items() if data is not None and data.size}
    undefined = [
        name
        for name, data in news.items()
        if data.dtype.kind in "fc" and not np.isfinite(data).any()
    ]
    if any(news[name].size > 1 for name in undefined) or (news and len(undefined) == len(news)):
        return f"all that the original writes to {', '.join(undefined)} is NaN or infinite"
    return ""
