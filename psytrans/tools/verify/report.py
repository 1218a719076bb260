"""What a check found, for people and for programs."""

from dataclasses import dataclass
from math import isfinite

from psytrans.tools.verify.bisection import Blame
from psytrans.tools.verify.differences import Difference
from psytrans.tools.verify.judge import Comparison

_MAX_STEPS_SHOWN = 10


@dataclass
class Report:
    """`str(report)` is what the command prints."""

    #: What was run, and on what.
    subject: str
    comparison: Comparison
    #: In seconds. The transformed version has none if it failed.
    original_time: float
    transformed_time: float | None
    #: Such as "12 kernel launches".
    evidence: str = ""
    blame: Blame | None = None

    @property
    def agrees(self) -> bool:
        return self.comparison.agrees

    @property
    def outputs(self) -> dict[str, Difference]:
        return {row.name: row for row in self.comparison.differences}

    @property
    def steps(self) -> list[int]:
        """The number of the first step that changed the answer, or of each that may have."""
        return [step.number for step in self.blame.steps] if self.blame else []

    def __str__(self) -> str:
        rows, failure = self.comparison.differences, self.comparison.failure
        lines = [self.subject, *_table(rows), *self.comparison.notes, self._times()]
        if failure:
            lines.append(f"MISMATCH: the transformed version {failure}")
        elif wrong := [row.name for row in rows if row.wrong]:
            lines.append(f"MISMATCH in {', '.join(wrong)}")
        else:
            lines.append("The results agree.")
        return "\n".join([*lines, *self._blamed()])

    def _times(self) -> str:
        before, after = self.original_time, self.transformed_time
        text = f"Time: original {_duration(before)}"
        if after is not None:
            text += f", transformed {_duration(after)}"
        if before and after:
            ratio = max(before / after, after / before)
            text += f" ({ratio:.2f}x as {'fast' if after <= before else 'slow'})"
        return f"{text}; {self.evidence}" if self.evidence else text

    def _blamed(self) -> list[str]:
        if not self.blame:
            return []
        if not (steps := self.blame.steps):
            return ["No step is to blame: the answer differs before the first."]
        head = f"The first step that changes the answer, of {self.blame.total} applied"
        if len(steps) > 1:
            span = f"{steps[0].number} to {steps[-1].number}"
            head += f", is one of {span}; the versions between those cannot be built"
        more = ["  ..."] * (len(steps) > _MAX_STEPS_SHOWN)
        return [f"{head}:", *(f"  {step}" for step in steps[:_MAX_STEPS_SHOWN]), *more]


class MismatchError(AssertionError):
    """The transformed code does not do what the original does."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


def _table(rows: list[Difference]) -> list[str]:
    if not rows:
        return []
    head = ["output", "values", "wrong", "largest error", "relative", "at"]
    cells = [head] + [
        [r.name, str(r.compared), str(r.wrong), _figure(r.error), _figure(r.relative), r.place]
        for r in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for row, (name, *figures, place) in zip([None, *rows], cells, strict=True):
        padded = (text.rjust(width) for text, width in zip(figures, widths[1:], strict=False))
        lines.append("  ".join(["", name.ljust(widths[0]), *padded, place]).rstrip())
        if row and row.wrong:
            lines += [f"      original     {row.original}", f"      transformed  {row.transformed}"]
    return lines


def _figure(value: float) -> str:
    return "0" if not value else f"{value:.2e}" if isfinite(value) else "-"


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} us"
