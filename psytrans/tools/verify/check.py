"""One whole check: transform, run both versions in several ways, and bisect if they differ."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from psytrans import psyir as ir
from psytrans.config import current_config
from psytrans.emit import sketch
from psytrans.errors import PsytransError
from psytrans.fortran import Project
from psytrans.lowering import Target
from psytrans.scheduling import schedule_for_device
from psytrans.tools.steps import Steps
from psytrans.tools.verify.bench import HOSTS, Bench, directive_flags
from psytrans.tools.verify.bisection import bisect
from psytrans.tools.verify.errors import VerifyError
from psytrans.tools.verify.experiments import RoutineExperiment, find_routine
from psytrans.tools.verify.inputs import Driver, Inputs
from psytrans.tools.verify.judge import Comparison
from psytrans.tools.verify.process import Outcome
from psytrans.tools.verify.report import Report
from psytrans.transformations.log import stopping_after

#: More threads than cores, and a prime number of them, bring out races and remainders.
_CROWD = 7
_CROWD_RUNS, _CROWD_RUNS_OF_DRIVER = 4, 1
_REPEATS = 3
_SLOW_CALL = 1.0


class _Trial(NamedTuple):
    """One way to run a version."""

    bench: Bench
    repeats: int
    threads: int | None = None

    def run(self, tree: ir.FileContainer, host: str, **how: Any) -> tuple[Outcome, Comparison]:
        outcome = self.bench.run(tree, host, self.repeats, threads=self.threads, **how)
        return outcome, self.bench.compare(outcome, self.repeats, self.threads)


@dataclass(frozen=True)
class Check:
    """`transform` is a function of the user's, which runs before `steps`."""

    path: Path
    project: Project
    steps: Steps
    inputs: Inputs | Driver | None = None
    host: str = "fortran"
    transform: Callable[[ir.FileContainer], object] | None = None
    bisects: bool = True

    def run(self, **options: Any) -> Report:
        """`options` are those of `Bench`."""
        if self.host not in HOSTS:
            raise VerifyError(f"the host must be {' or '.join(HOSTS)}, not {self.host!r}")
        tree = self.project.read(self.path)
        inputs, unchanged = self._inputs(tree), sketch(tree)
        summary = self._apply(tree)
        if self.host == "fortran" and sketch(tree) == unchanged and not ir.directives_in(tree):
            lines = [f"nothing was compared: no step changed {self.path}", *summary]
            raise VerifyError("\n".join(lines))
        flags = directive_flags(tree)
        with Bench(
            self.path, self.project, self._routine, inputs, directives=flags, **options
        ) as bench:
            report, trials = self._compare(bench, inputs, tree, summary)
            if not report.agrees and self.bisects:
                report.blame = bisect(tree.log, lambda last: self._is_right_after(last, trials))
            if options.get("folder"):
                report.comparison.notes.append(f"The builds are kept in {bench.folder}")
            return report

    @property
    def _routine(self) -> str | None:
        return self.steps.routines[0] if self.steps.routines else None

    def _inputs(self, tree: ir.FileContainer) -> Inputs | Driver:
        has_program = any(isinstance(u, ir.Routine) and u.is_program for u in tree.units)
        is_own_driver = has_program and self.host == "fortran"
        inputs = self.inputs or (Driver() if is_own_driver else Inputs())
        if isinstance(inputs, Inputs) and len(self.steps.routines) > 1:
            raise VerifyError("without --driver, verify calls one routine at a time")
        return inputs

    def _apply(self, tree: ir.FileContainer) -> list[str]:
        if self.transform:
            self.transform(tree)
        steps = replace(self.steps, routines=[n.rpartition(".")[2] for n in self.steps.routines])
        if self.host == "fortran":
            return steps.apply(tree)
        # This is what `psytrans.load` does.
        replace(steps, schedule=None if steps.schedule == "opencl" else steps.schedule).apply(tree)
        if not (steps.replay and steps.replay.schedule == "opencl"):
            config = current_config()
            target = Target(config.device_kind, config.reproducible)
            schedule_for_device(find_routine(tree, self._routine), target, config.fuse)
        return []

    def _compare(
        self, bench: Bench, inputs: Inputs | Driver, tree: ir.FileContainer, summary: list[str]
    ) -> tuple[Report, list[_Trial]]:
        """The report of the first trial that fails, with the trials that may show that failure."""
        is_driver = isinstance(inputs, Driver)
        repeats = 0 if is_driver else 1 if bench.original(1).seconds > _SLOW_CALL else _REPEATS
        first = _Trial(bench, repeats)
        outcome, comparison = first.run(tree, self.host, count_launches=True)
        evidence = self._evidence(tree, outcome, summary) if comparison.agrees else ""
        seconds = None if outcome.failure else outcome.seconds
        subject = f"{self.path}: {bench.experiment.description}"
        report = Report(subject, comparison, bench.original(repeats).seconds, seconds, evidence)
        runs = _CROWD_RUNS_OF_DRIVER if is_driver else _CROWD_RUNS
        crowds = [_Trial(bench, min(repeats, 1), _CROWD)] * runs * self._has_threads(tree)
        trials = [first, *crowds]
        if not comparison.agrees:
            return report, trials
        # Counting launches made the program wait for each, which is neither usual nor quick.
        again = [first] * bool(outcome.launches and self.host == "fortran")
        for trial in [*again, *crowds]:
            outcome, comparison = trial.run(tree, self.host)
            if not comparison.agrees:
                comparison.notes += [f"This was with {_CROWD} threads."] * bool(trial.threads)
                return replace(report, comparison=comparison), [trial, *crowds, *crowds]
            if trial is first:
                report.transformed_time = outcome.seconds
        for trial, comparison in self._with_both_signs(bench, inputs, tree):
            if not comparison.agrees:
                subject = f"{self.path}: {trial.bench.experiment.description}"
                return replace(report, subject=subject, comparison=comparison), [trial]
            report.comparison.notes.append("Random inputs of both signs agree too.")
        return report, trials

    def _with_both_signs(
        self, bench: Bench, inputs: Inputs | Driver, tree: ir.FileContainer
    ) -> Iterator[tuple[_Trial, Comparison]]:
        """Positive values suit most routines, but leave some branches untaken."""
        experiment = bench.experiment
        if isinstance(inputs, Driver) or not isinstance(experiment, RoutineExperiment):
            return
        if not any(item.rank and item.dtype().kind in "fc" for item in experiment.invented):
            return
        with suppress(VerifyError):  # The original cannot take them.
            twin = bench.with_inputs(replace(inputs, is_signed=True))
            if twin.original().is_finite:
                trial = _Trial(twin, 0)
                comparison = trial.run(tree, self.host)[1]
                if not comparison.is_unstable:
                    yield trial, comparison

    def _has_threads(self, tree: ir.FileContainer) -> bool:
        teams = (ir.OMPParallelDirective, ir.OMPParallelDoDirective)
        return self.host == "fortran" and any(isinstance(d, teams) for d in ir.directives_in(tree))

    def _evidence(self, tree: ir.FileContainer, outcome: Outcome, summary: list[str]) -> str:
        """That the parallel code ran. If it did not, the original was compared with itself."""
        if self.host == "python" or outcome.launches is not None:
            if not outcome.launches:
                lines = ["nothing was compared: no kernel was launched on these inputs", *summary]
                raise VerifyError("\n".join(lines))
            return f"{outcome.launches} kernel launch{'es' * (outcome.launches > 1)}"
        if not self._has_threads(tree):
            return ""
        if outcome.threads < 2:
            raise VerifyError(
                "nothing was compared: no parallel region ran with more than one thread. "
                "These inputs may not reach one, or be too small"
            )
        return f"{outcome.threads} threads"

    def _is_right_after(self, last: int, trials: list[_Trial]) -> bool | None:
        tree, silence = self.project.read(self.path), io.StringIO()
        try:
            with redirect_stdout(silence), redirect_stderr(silence), stopping_after(last):
                self._apply(tree)
        except PsytransError:
            return None
        # Without threads there is no race, and one run tells as much as many.
        for trial in trials if self._has_threads(tree) else trials[:1]:
            comparison = trial.run(tree, self.host)[1]
            if not comparison.agrees:
                return False if comparison.was_built else None
        return True
