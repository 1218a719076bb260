"""Whether a version's outcome agrees with the original's."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from psytrans.tools.verify.differences import Difference, Tolerance, changed, difference
from psytrans.tools.verify.errors import NothingComparedError, VerifyError
from psytrans.tools.verify.experiments import Experiment, RoutineExperiment
from psytrans.tools.verify.noise import FEW, Noise
from psytrans.tools.verify.printed import TIMING, TextComparison, form_of, has_only_undefined_reals
from psytrans.tools.verify.process import STANDARD_ERROR, Outcome, decoded
from psytrans.tools.verify.variables import Value, Values

STANDARD_OUTPUT = "standard output"
_MAX_SHOWN = 5
#: The relative change between two runs of the original that rounding does not explain.
_STRAY = 1e-3
#: Rounding errors come in whole units, so a probe often misses one. Probing goes on until this many
#: in a row have excused no more elements; or only a few, if some error is gross.
_PATIENCE, _FEW_PROBES = 14, 5

#: The further error that each element of a named variable is allowed.
_Allowance = Callable[[str], Any]


@dataclass
class Comparison:
    #: What became of the transformed version, if it did not run to its end.
    failure: str = ""
    was_built: bool = True
    #: One for each output that either version wrote.
    differences: list[Difference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: The least share of any wrong output that rounding alone changes a great deal.
    instability: float = 0.0
    #: How many values pass only because rounding moves the original's as much.
    excused: int = 0

    @property
    def is_unstable(self) -> bool:
        return self.instability > FEW

    @property
    def may_be_rounding(self) -> bool:
        """Whether the wrong elements are about as few as those that rounding throws far."""
        wrong = (row for row in self.differences if row.wrong)
        is_few = all(row.wrong <= 10 * self.instability * row.compared for row in wrong)
        return self.is_unstable or (bool(self.instability) and is_few)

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
        self._noise: Noise | None = None

    def compare(self, original: Outcome, outcome: Outcome) -> Comparison:
        if outcome.failure:
            failure = "\n".join(filter(None, [outcome.failure, outcome.complaints]))
            return Comparison(failure, outcome.was_built)
        found = Comparison()
        if isinstance(self._experiment, RoutineExperiment):
            self._compare_calls(self._experiment, original, outcome, found)
        if outcome.status != original.status:
            statuses = str(original.status), str(outcome.status)
            found.differences.append(Difference.outright("exit status", *statuses))
        elif original.status:
            found.notes.append(f"Both versions end with exit status {original.status}.")
        self._compare_texts(original, outcome, found)
        if found.excused:
            found.notes.append(
                f"{found.excused} value(s) pass because rounding moves the original's as much."
            )
        if found.agrees:
            self._require_evidence(original, found)
        return found

    # Variables

    def _compare_calls(
        self, experiment: RoutineExperiment, original: Outcome, outcome: Outcome, found: Comparison
    ) -> None:
        for turn, calls in enumerate(zip(original.calls, outcome.calls, strict=False)):
            rows = partial(self._variables, experiment, *calls)
            compared = rows(lambda _: 0.0)
            if _count_wrong(compared) and not turn:
                self._require_steady(experiment, calls[0], compared)
            if _count_wrong(compared) and self._allows_noise:
                if self._noise is None or len(self._noise.calls) <= turn:
                    self._noise = Noise(experiment.values, original, self._rerun)
                strict = _count_wrong(compared)
                compared, found.instability = _beyond_noise(rows, self._noise, turn)
                found.excused += 0 if turn else strict - _count_wrong(compared)
            if not turn or _count_wrong(compared):
                found.differences = compared
            if _count_wrong(compared):
                found.notes += ["The first call agrees. This is the second."] * turn
                break
        if found.is_unstable:
            found.notes.append(
                "Rounding alone changes the original's own results a great deal, so these inputs "
                "may be at fault. Try fewer steps or realistic values."
            )

    def _require_steady(
        self, experiment: RoutineExperiment, original: Values, rows: list[Difference]
    ) -> None:
        """An original that disagrees with itself cannot show that anything else is wrong."""
        wrong = {row.name for row in rows if row.wrong}
        for run in (run for run in self._repeated if run.calls):
            again = self._variables(experiment, original, run.calls[0], lambda _: 0.0)
            # Its own threads may regroup a sum, which is only rounding.
            strays = [r for r in again if r.name in wrong and r.wrong and r.relative > _STRAY]
            if strays:
                raise VerifyError(
                    f"the original's {strays[0].place} is not the same on each run. It may use an "
                    f"undefined value, a clock or random numbers.\n{experiment.run_advice}"
                )

    def _variables(
        self, experiment: RoutineExperiment, old: Values, new: Values, allowance: _Allowance
    ) -> list[Difference]:
        rows = []
        for item in experiment.subject.items:
            if item.name in old:
                pair = old[item.name], new.get(item.name, Value(None))
                row = difference(item, *pair, self._tolerance, allowance(item.name))
                if row.wrong or changed(item, experiment.values, old) is not None:
                    rows.append(row)
        return rows

    # Text

    def _compare_texts(self, original: Outcome, outcome: Outcome, found: Comparison) -> None:
        if outcome.is_silent:
            return
        old, new = _texts(original), _texts(outcome)
        # The runtimes of OpenMP and OpenCL add lines of their own there.
        forms = set(map(form_of, old.get(STANDARD_ERROR, "").splitlines()))
        errors = [
            line for line in new.pop(STANDARD_ERROR, "").splitlines() if form_of(line) in forms
        ]
        new |= {STANDARD_ERROR: "\n".join(errors)} if forms else {}
        for name in old | new:
            if name != STANDARD_OUTPUT and self._is_ignored(name):
                found.notes.append(f"{name} was not compared.")
            elif name not in old or name not in new:
                states = ["written" if name in texts else "not written" for texts in (old, new)]
                found.differences.append(Difference.outright(name, *states))
            elif name in original.files and "\0" in old[name]:
                self._compare_bytes(name, original.files[name], outcome.files[name], found)
            elif old[name].strip() or new[name].strip():
                found.differences.append(self._text(name, old[name], new[name], found))

    def _compare_bytes(self, name: str, old: bytes, new: bytes, found: Comparison) -> None:
        if old == new:
            found.differences.append(Difference(name, len(old), 0))
        else:
            sizes = [f"{len(content)} bytes" for content in (old, new)]
            found.differences.append(Difference.outright(name, *sizes))
            found.notes.append(
                f"{name} is binary, so it must agree byte for byte. Use --reproducible, print its "
                f"values, or leave it out with --ignore {re.escape(name)}"
            )

    def _text(self, name: str, old: str, new: str, found: Comparison) -> Difference:
        texts = TextComparison(self._tolerance, self._is_ignored)
        row = texts.difference(name, old, new)
        if not row.wrong:
            return row
        varying = list(texts.varying([old, *(_texts(run).get(name, "") for run in self._repeated)]))
        if strays := {form_of(line): line for line, _ in varying if not TIMING.search(line)}:
            shown = "".join(f"  {line.strip()}\n" for line in list(strays.values())[:_MAX_SHOWN])
            raise VerifyError(
                f"the original's {name} is not the same on each run, as in\n{shown}"
                "Seed its random numbers, or leave such lines out with --ignore REGEX"
            )
        if varying:
            found.notes.append(f"Times in {name} were not compared, as in: {varying[0][0].strip()}")
        texts = replace(texts, times={(form_of(line), at) for line, at in varying})
        row = texts.difference(name, old, new)
        if row.wrong and self._allows_noise:
            texts = replace(texts, probes=[run.get(name, "") for run in self._rounded])
            strict, row = row, texts.difference(name, old, new)
            found.excused += strict.wrong - row.wrong
        if row.wrong and TIMING.search(row.original):
            found.notes.append("If that line is a time, leave it out with --ignore REGEX.")
        return row

    def _is_ignored(self, line: str) -> bool:
        return any(pattern.search(line) for pattern in self._ignored)

    @cached_property
    def _rounded(self) -> list[dict[str, str]]:
        """What the original prints when it rounds up, and down, if it can be made to."""
        with suppress(VerifyError):
            return [_texts(self._rerun(rounding=rounding)) for rounding in ("up", "down")]
        return []

    @cached_property
    def _repeated(self) -> list[Outcome]:
        return [self._rerun() for _ in range(2)]

    # Comparing nothing

    def _require_evidence(self, original: Outcome, found: Comparison) -> None:
        experiment, why = self._experiment, ""
        if isinstance(experiment, RoutineExperiment):
            why = _emptiness(experiment, original.calls[0])
        elif has_only_undefined_reals("\n".join(_texts(original).values()), self._is_ignored):
            why = "every real that the original prints is NaN or infinite"
        if not why and not any(row.compared for row in found.differences):
            why = "the original changes no variable, and prints nothing but times"
        if why:
            raise NothingComparedError(f"{why}.\n{experiment.run_advice}")


def _count_wrong(rows: list[Difference]) -> int:
    return sum(row.wrong for row in rows)


def _beyond_noise(
    rows: Callable[[_Allowance], list[Difference]], noise: Noise, turn: int
) -> tuple[list[Difference], float]:
    """The differences that rounding does not excuse, and their `Comparison.instability`."""
    allowance = partial(noise.allowance, turn)
    is_gross = bool(_count_wrong(rows(partial(noise.ceiling, turn))))
    found = rows(allowance)
    last = patience = _FEW_PROBES if is_gross else _PATIENCE
    while _count_wrong(found) and noise.probes < last and noise.probe():
        before, found = found, rows(allowance)
        if _count_wrong(found) < _count_wrong(before) and not noise.is_chaotic(turn):
            last = noise.probes + patience
    return found, min((noise.instability(turn, row.name) for row in found if row.wrong), default=0)


def _texts(outcome: Outcome) -> dict[str, str]:
    files = {name: decoded(content) for name, content in outcome.files.items()}
    return {STANDARD_OUTPUT: outcome.printed} | files


def _emptiness(experiment: RoutineExperiment, after: Values) -> str:
    """A field of NaNs agrees with any other, whatever else was compared."""
    written = {item: changed(item, experiment.values, after) for item in experiment.subject.items}
    news = {item.name: data for item, data in written.items() if data is not None and data.size}
    undefined = [
        name
        for name, data in news.items()
        if data.dtype.kind in "fc" and not np.isfinite(data).any()
    ]
    if any(news[name].size > 1 for name in undefined) or (news and len(undefined) == len(news)):
        return f"all that the original writes to {', '.join(undefined)} is NaN or infinite"
    return ""
