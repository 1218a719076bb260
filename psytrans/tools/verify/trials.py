"""The runs that a version must pass: on more threads, other inputs and wider reals."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import numeric_of
from psytrans.tools.verify.bench import Bench
from psytrans.tools.verify.coverage import unreached_note
from psytrans.tools.verify.errors import NothingComparedError, VerifyError
from psytrans.tools.verify.experiments import DriverExperiment, RoutineExperiment
from psytrans.tools.verify.inputs import Inputs
from psytrans.tools.verify.judge import Comparison
from psytrans.tools.verify.process import Outcome
from psytrans.tools.verify.report import Report

#: More threads than cores, and a prime number of them, bring out races and remainders.
_CROWD = 7
_CROWD_RUNS, _CROWD_RUNS_OF_DRIVER = 4, 1
#: A routine is timed for about this many seconds, or calls.
_TIMING_SECONDS, _MAX_REPEATS = 0.2, 20
#: How many more settings of its switches a routine is tried with.
_VARIANTS = 6
#: By the highest rank: a size that spans several of the schedules' blocks and tiles.
_LARGE = {1: 2503, 2: 149, 3: 71}
#: In a real(4) sum of more terms than the first, one is lost in the rounding. The second is a size.
_LONG_SUM, _SMALL = 5000, 11


class Trial(NamedTuple):
    """One way to run a version."""

    bench: Bench
    repeats: int = 0
    threads: int | None = None

    def run(self, tree: ir.FileContainer) -> tuple[Outcome, Comparison]:
        return self.bench.run(tree, self.repeats, threads=self.threads)


#: A report, and if it is of a mismatch, the trials that may show that again.
Verdict = tuple[Report, list[Trial]]


def verdict_on(tree: ir.FileContainer, original: ir.FileContainer, bench: Bench) -> Verdict:
    """If random inputs make the original blow up, smaller ones are tried."""
    experiment = bench.experiment
    if isinstance(experiment, DriverExperiment) or not experiment.invented:
        return _try_all(tree, original, bench)
    first = _try_all(tree, original, bench) if bench.original(1).is_finite else None
    if first is None or first[0].comparison.is_unstable:
        with suppress(VerifyError):
            smaller = bench.with_inputs(replace(experiment.inputs, is_small=True))
            if smaller.original(1).is_finite:
                report, trials = _try_all(tree, original, smaller)
                report.comparison.notes.append("Inputs up to 1 make the original unstable.")
                return report, trials
    return first or _try_all(tree, original, bench)


def is_right(tree: ir.FileContainer, trials: list[Trial]) -> bool | None:
    """Whether a version passes some trials; None if it cannot be built."""
    # Without threads there is no race, and one run tells as much as many.
    for trial in trials if _has_threads(tree, trials[0].bench) else trials[:1]:
        comparison = trial.run(tree)[1]
        if not comparison.agrees:
            return False if comparison.was_built else None
    return True


def _try_all(tree: ir.FileContainer, original: ir.FileContainer, bench: Bench) -> Verdict:
    """The first trial that fails gives the verdict."""
    report, trials = _try_inputs(tree, bench)
    if not report.agrees:
        return report, trials
    benches = [bench]
    for other, comparison in _variants(tree, bench, report.comparison):
        if not comparison.agrees:
            return replace(report, subject=other.subject, comparison=comparison), [Trial(other)]
        benches.append(other)
    experiment, notes = bench.experiment, report.comparison.notes
    reached = experiment.subject.reached if isinstance(experiment, RoutineExperiment) else []
    # The Python host lowers all of a routine, whatever the steps were.
    log = tree.log if bench.setup.host == "fortran" else None
    runs = [each.coverage() for each in benches]
    notes += unreached_note(original, log, runs, {each.name.lower() for each in reached})
    if count := len(benches) - 1:
        notes.append(f"Also tried: {count} more set{'s' * (count > 1)} of random inputs.")
    return report, []


def _try_inputs(tree: ir.FileContainer, bench: Bench) -> Verdict:
    """On a bench's own inputs: once, then for its time, then on many threads."""
    is_driver = isinstance(bench.experiment, DriverExperiment)
    first = Trial(bench, 0 if is_driver else 1)
    outcome, comparison = bench.run(tree, first.repeats, count_launches=True)
    before = bench.original(first.repeats).seconds
    report = Report(bench.subject, comparison, before, None if outcome.failure else outcome.seconds)
    runs = _CROWD_RUNS_OF_DRIVER if is_driver else _CROWD_RUNS
    crowds = [first._replace(threads=_CROWD)] * runs * _has_threads(tree, bench)
    if not comparison.agrees:
        return report, [first, *crowds]
    report.evidence = _evidence(outcome, _has_threads(tree, bench))
    repeats = min(_MAX_REPEATS, int(_TIMING_SECONDS / max(before, outcome.seconds, 1e-6)))
    timed = first if is_driver else Trial(bench, max(1, repeats))
    # Counting launches made the program wait for each, which is neither usual nor quick.
    has_waited = bool(outcome.launches) and bench.setup.host == "fortran"
    for trial in [timed] * (timed.repeats != first.repeats or has_waited) + crowds:
        outcome, comparison = trial.run(tree)
        if not comparison.agrees:
            comparison.notes += [f"This was with {_CROWD} threads."] * bool(trial.threads)
            return replace(report, comparison=comparison), [trial, *crowds, *crowds]
        if trial is timed:
            report.original_time = bench.original(timed.repeats).seconds
            report.transformed_time = outcome.seconds
    return report, []


def _variants(
    tree: ir.FileContainer, bench: Bench, first: Comparison
) -> Iterator[tuple[Bench, Comparison]]:
    """The comparisons on other inputs, and any mismatch that wider reals bring out."""
    has_singles = _has_singles(tree)
    if has_singles:
        yield from _hidden_by_rounding(tree, bench, first)
    if isinstance(bench.experiment, DriverExperiment):
        return
    seen = {bench.subject}
    for inputs in _other_inputs(bench.experiment, has_singles):
        with suppress(VerifyError):  # The original cannot take them, or does nothing with them.
            other = bench.with_inputs(inputs)
            if other.subject not in seen and other.original().is_finite:
                seen.add(other.subject)
                comparison = other.run(tree)[1]
                if not comparison.may_be_rounding:
                    yield other, comparison
                if has_singles:
                    yield from _hidden_by_rounding(tree, other, comparison)


def _other_inputs(experiment: RoutineExperiment, has_singles: bool) -> Iterator[Inputs]:
    """Other settings of the switches, reals of both signs, and other sizes."""
    inputs = experiment.inputs
    has_arrays = any(item.rank and item.dtype().kind in "fc" for item in experiment.invented)
    for variant in range(1 + _VARIANTS * experiment.has_switches):
        for is_signed in {False, has_arrays}:
            yield replace(inputs, variant=variant, is_signed=is_signed)
    if inputs.given:
        return
    arrays = [data for data, _ in experiment.values.values() if data is not None]
    rank = max((data.ndim for data in arrays), default=0)
    if inputs.size is None and rank in _LARGE:
        yield replace(inputs, size=_LARGE[rank])
    if has_singles and any(data.size > _LONG_SUM for data in arrays):
        yield replace(inputs, sizes={}, size=_SMALL)


def _hidden_by_rounding(
    tree: ir.FileContainer, bench: Bench, comparison: Comparison
) -> Iterator[tuple[Bench, Comparison]]:
    """What rounding excuses shrinks once real(4) is real(8), and a lost term does not."""
    if comparison.excused and bench.setup.host == "fortran" and bench.builder.compiler.is_gnu:
        with suppress(VerifyError):  # The original has libraries or files that need real(4).
            widened = bench.widened()
            found = widened.run(tree)[1]
            if not (found.agrees or found.failure or found.may_be_rounding):
                yield widened, found


def _has_singles(tree: ir.FileContainer) -> bool:
    types = filter(None, map(numeric_of, tree.walk(ir.Reference)))
    return any(each.kind == 4 and (each.is_real or each.is_complex) for each in types)


def _has_threads(tree: ir.FileContainer, bench: Bench) -> bool:
    teams = (ir.OMPParallelDirective, ir.OMPParallelDoDirective)
    has_team = any(isinstance(directive, teams) for directive in ir.directives_in(tree))
    return has_team and bench.setup.host == "fortran"


def _evidence(outcome: Outcome, has_threads: bool) -> str:
    """That the parallel code ran. If it did not, the original was compared with itself."""
    if outcome.launches is not None:
        if not outcome.launches:
            raise NothingComparedError("no kernel was launched on these inputs")
        each = -(-outcome.launches // max(1, len(outcome.calls)))
        return f"{each} kernel launch{'es' * (each > 1)}"
    if has_threads and outcome.threads < 2:
        raise NothingComparedError(
            "no parallel region ran with more than one thread. "
            "These inputs may not reach one, or be too small"
        )
    return f"{outcome.threads} threads" if has_threads else ""
