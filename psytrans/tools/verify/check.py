"""One whole check: transform, run both versions in several ways, and bisect if they differ."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from psytrans import psyir as ir
from psytrans.config import current_config
from psytrans.emit import sketch
from psytrans.emit.offload_survey import is_offloaded
from psytrans.errors import PsytransError
from psytrans.fortran import Project
from psytrans.lowering import Target
from psytrans.scheduling import schedule_for_device
from psytrans.scheduling.choices import Choices
from psytrans.scheduling.device import marker
from psytrans.scheduling.steps import attempt
from psytrans.tools.script import Script
from psytrans.tools.steps import Steps
from psytrans.tools.verify.bench import HOSTS, Bench, directive_flags
from psytrans.tools.verify.bisection import bisect
from psytrans.tools.verify.coverage import unreached_note
from psytrans.tools.verify.errors import NothingComparedError, VerifyError
from psytrans.tools.verify.experiments import RoutineExperiment, find_routine
from psytrans.tools.verify.inputs import Driver, Inputs
from psytrans.tools.verify.judge import Comparison
from psytrans.tools.verify.process import Outcome
from psytrans.tools.verify.report import Report
from psytrans.transformations.log import stopping_after

#: More threads than cores, and a prime number of them, bring out races and remainders.
_CROWD = 7
_CROWD_RUNS, _CROWD_RUNS_OF_DRIVER = 4, 1
#: A routine is timed for about this many seconds, or calls.
_TIMING_SECONDS, _MAX_REPEATS = 0.2, 20
#: How many more settings of its switches a routine is tried with.
_VARIANTS = 6
#: By the highest rank: a size that spans several of the schedules' blocks and tiles.
_LARGE = {1: 2503, 2: 149, 3: 71}
_INEXACT = re.compile(r"D?(EXP$|A?LOG(10)?$|A?(SIN|COS|TAN)[H2]?$|ERF|(LOG_)?GAMMA|HYPOT)")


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
    """What to verify, and on what. Its methods work under the current settings."""

    path: Path
    project: Project
    steps: Steps
    #: With none, a file's own program is the driver, or else the inputs are random.
    inputs: Inputs | Driver | None = None
    host: str = "fortran"
    #: A function of the user's, which runs before `steps`.
    transform: Callable[[ir.FileContainer], object] | None = None
    bisects: bool = True
    #: Makes the tree, if that is not the file's own but a PSy layer, which a script may influence.
    generate: Callable[[Script | None], ir.FileContainer] | None = None

    def __post_init__(self) -> None:
        if self.host not in HOSTS:
            raise VerifyError(f"the host must be {' or '.join(HOSTS)}, not {self.host!r}")
        if self.host == "python" and (self.generate or isinstance(self.inputs, Driver)):
            raise VerifyError("the Python host runs one routine, and not a driver or an algorithm")
        if self.host == "python" and self.steps.schedule == "openmp":
            raise VerifyError("the Python host runs OpenCL, and not OpenMP")
        if self.generate and isinstance(self.inputs, Inputs):
            raise VerifyError("an algorithm is its own driver, and makes its own inputs")

    def tree(self) -> ir.FileContainer:
        """The file, read anew and transformed."""
        tree = self._read(self.steps.script)
        self._apply(tree)
        return tree

    def bench(self, tree: ir.FileContainer, **options: Any) -> Bench:
        """A bench for versions with the directives of this one. `options` are those of `Bench`."""
        options = {"directives": directive_flags(tree), "original": self._original, **options}
        return Bench(self.path, self.project, self._routine, self._inputs, **options)

    def run(self, **options: Any) -> Report:
        tree = self._read(self.steps.script)
        summary = self._apply(tree)
        with self.bench(tree, **options) as bench:
            try:
                self._require_change(tree, bench)
                report, trials = self._compare_stably(bench, tree)
            except NothingComparedError as error:
                raise NothingComparedError("\n".join([error.reason, *summary])) from None
            if not report.agrees and self.bisects:
                report.blame = bisect(tree.log, lambda last: self._is_right_after(last, trials))
            if not report.agrees and self._has_other_functions(tree):
                report.comparison.notes.append(
                    "Kernels have their own mathematical functions, whose last bits may differ "
                    "even with --reproducible. Allow for that with --rtol."
                )
            if options.get("folder"):
                report.comparison.notes.append(f"The builds are kept in {bench.folder}")
            return report

    # The two versions

    def _read(self, script: Script | None = None) -> ir.FileContainer:
        return self.generate(script) if self.generate else self.project.read(self.path)

    @cached_property
    def _original(self) -> ir.FileContainer:
        with redirect_stderr(io.StringIO()):  # Any warnings come with the other version too.
            return self._read()

    @property
    def _routine(self) -> str | None:
        return self.steps.routines[0] if self.steps.routines else None

    @cached_property
    def _inputs(self) -> Inputs | Driver:
        has_program = any(getattr(unit, "is_program", False) for unit in self._original.units)
        is_own_driver = self.generate or (has_program and self.host == "fortran")
        inputs = self.inputs or (Driver() if is_own_driver else Inputs())
        if isinstance(inputs, Inputs) and len(self.steps.routines) > 1:
            raise VerifyError("without --driver, one routine is called at a time")
        return inputs

    def _apply(self, tree: ir.FileContainer) -> list[str]:
        if self.transform:
            self.transform(tree)
        steps = replace(self.steps, routines=[n.rpartition(".")[2] for n in self.steps.routines])
        if self.host == "fortran":
            return steps.apply(tree)
        # This is what `psytrans.load` does.
        replace(steps, schedule=None if steps.schedule == "opencl" else steps.schedule).apply(tree)
        config, routine = current_config(), find_routine(tree, self._routine)
        target = Target(config.device_kind, config.reproducible)
        choices = steps.choices or Choices(fuse=config.fuse)
        schedule_for_device(routine, target, choices=choices)
        if steps.choices and not is_offloaded(routine):
            # Without a mark, loading the replayed tree would schedule it again, with the defaults.
            attempt(marker(target, choices), routine)
        return []

    def _require_change(self, tree: ir.FileContainer, bench: Bench) -> None:
        if self.host == "python":
            return
        old, new = _pieces(self._original), _pieces(tree)
        changed = {name for name in old | new if old.get(name) != new.get(name)}
        if not changed:
            raise NothingComparedError(f"no step changed {self.path}")
        if isinstance(bench.experiment, RoutineExperiment):
            subject = bench.experiment.subject
            if changed.isdisjoint({"", *(routine.name.lower() for routine in subject.reached)}):
                name = subject.routine.name
                raise NothingComparedError(f"no step changed '{name}', or a routine that it calls")

    # Trials

    def _compare_stably(self, bench: Bench, tree: ir.FileContainer) -> tuple[Report, list[_Trial]]:
        """If random inputs make the original blow up, smaller ones are tried."""
        experiment = bench.experiment
        if not isinstance(experiment, RoutineExperiment) or not experiment.invented:
            return self._compare(bench, tree)
        is_finite = bench.original(1).is_finite
        first = self._compare(bench, tree) if is_finite else None
        if first is None or first[0].comparison.is_unstable:
            with suppress(VerifyError):
                smaller = bench.with_inputs(replace(experiment.inputs, is_small=True))
                if smaller.original(1).is_finite:
                    report, trials = self._compare(smaller, tree)
                    report.comparison.notes.append("Inputs up to 1 make the original unstable.")
                    return report, trials
        return first or self._compare(bench, tree)

    def _compare(self, bench: Bench, tree: ir.FileContainer) -> tuple[Report, list[_Trial]]:
        """The report of the first trial that fails, with the trials that may show that failure."""
        is_driver = isinstance(self._inputs, Driver)
        first = _Trial(bench, 0 if is_driver else 1)
        outcome, comparison = first.run(tree, self.host, count_launches=True)
        evidence = self._evidence(tree, outcome) if comparison.agrees else ""
        before = bench.original(first.repeats).seconds
        after = None if outcome.failure else outcome.seconds
        report = Report(self._subject(bench), comparison, before, after, evidence)
        runs = _CROWD_RUNS_OF_DRIVER if is_driver else _CROWD_RUNS
        crowds = [first._replace(threads=_CROWD)] * runs * self._has_threads(tree)
        if not comparison.agrees:
            return report, [first, *crowds]
        repeats = min(_MAX_REPEATS, int(_TIMING_SECONDS / max(before, outcome.seconds, 1e-6)))
        timed = first if is_driver else _Trial(bench, max(1, repeats))
        # Counting launches made the program wait for each, which is neither usual nor quick.
        again = [timed] * (timed != first or bool(outcome.launches and self.host == "fortran"))
        for trial in [*again, *crowds]:
            outcome, comparison = trial.run(tree, self.host)
            if not comparison.agrees:
                comparison.notes += [f"This was with {_CROWD} threads."] * bool(trial.threads)
                return replace(report, comparison=comparison), [trial, *crowds, *crowds]
            if trial is timed:
                report.original_time = bench.original(timed.repeats).seconds
                report.transformed_time = outcome.seconds
        benches = [bench]
        for trial, comparison in self._variants(bench, tree):
            if not comparison.agrees:
                subject = self._subject(trial.bench)
                return replace(report, subject=subject, comparison=comparison), [trial]
            benches.append(trial.bench)
        report.comparison.notes += self._unreached(benches, tree)
        if variants := len(benches) - 1:
            sets = f"{variants} more set{'s' * (variants > 1)}"
            report.comparison.notes.append(f"Also tried: {sets} of random inputs.")
        return report, []

    def _unreached(self, benches: list[Bench], tree: ir.FileContainer) -> list[str]:
        experiment = benches[0].experiment
        reached = experiment.subject.reached if isinstance(experiment, RoutineExperiment) else []
        # The Python host lowers all of a routine, whatever the steps were.
        log = tree.log if self.host == "fortran" else None
        runs = [bench.coverage() for bench in benches]
        return unreached_note(self._original, log, runs, {each.name.lower() for each in reached})

    def _variants(
        self, bench: Bench, tree: ir.FileContainer
    ) -> Iterator[tuple[_Trial, Comparison]]:
        """Other settings of the switches, reals of both signs, and a larger size."""
        experiment = bench.experiment
        if not isinstance(experiment, RoutineExperiment):
            return
        has_arrays = any(item.rank and item.dtype().kind in "fc" for item in experiment.invented)
        others = [
            replace(experiment.inputs, variant=variant, is_signed=is_signed)
            for variant in range(1 + _VARIANTS * experiment.has_switches)
            for is_signed in {False, has_arrays}
        ]
        rank = (
            max(np.ndim(data) for data, _ in experiment.values.values()) if experiment.values else 0
        )
        if experiment.inputs.size is None and not experiment.inputs.given and rank in _LARGE:
            others.append(replace(experiment.inputs, size=_LARGE[rank]))
        seen = {experiment.description}
        for other in others:
            with suppress(VerifyError):  # The original cannot take them, or does nothing with them.
                trial = _Trial(bench.with_inputs(other), 0)
                if (
                    trial.bench.experiment.description not in seen
                    and trial.bench.original().is_finite
                ):
                    seen.add(trial.bench.experiment.description)
                    comparison = trial.run(tree, self.host)[1]
                    if not comparison.may_be_rounding:
                        yield trial, comparison

    def _subject(self, bench: Bench) -> str:
        return f"{self.path}: {bench.experiment.description}"

    def _has_threads(self, tree: ir.FileContainer) -> bool:
        teams = (ir.OMPParallelDirective, ir.OMPParallelDoDirective)
        return self.host == "fortran" and any(isinstance(d, teams) for d in ir.directives_in(tree))

    def _has_other_functions(self, tree: ir.FileContainer) -> bool:
        """Whether results that are to be exact may come from a kernel's `exp` or the like."""
        is_opencl = self.host == "python" or tree.walk(ir.OpenCLRegion)
        names = {call.intrinsic.name for call in tree.walk(ir.IntrinsicCall)}
        has_power = any(each.operator is ir.Operator.POW for each in tree.walk(ir.Operation))
        is_inexact = has_power or any(map(_INEXACT.match, names))
        return bool(current_config().reproducible and is_opencl and is_inexact)

    def _evidence(self, tree: ir.FileContainer, outcome: Outcome) -> str:
        """That the parallel code ran. If it did not, the original was compared with itself."""
        if outcome.launches is not None:
            if not outcome.launches:
                raise NothingComparedError("no kernel was launched on these inputs")
            each = -(-outcome.launches // max(1, len(outcome.calls)))
            return f"{each} kernel launch{'es' * (each > 1)}"
        if not self._has_threads(tree):
            return ""
        if outcome.threads < 2:
            raise NothingComparedError(
                "no parallel region ran with more than one thread. "
                "These inputs may not reach one, or be too small"
            )
        return f"{outcome.threads} threads"

    def _is_right_after(self, last: int, trials: list[_Trial]) -> bool | None:
        silence = io.StringIO()
        try:
            with redirect_stdout(silence), redirect_stderr(silence):
                tree = self._read(self.steps.script)
                with stopping_after(last):
                    self._apply(tree)
        except PsytransError:
            return None
        # Without threads there is no race, and one run tells as much as many.
        for trial in trials if self._has_threads(tree) else trials[:1]:
            comparison = trial.run(tree, self.host)[1]
            if not comparison.agrees:
                return False if comparison.was_built else None
        return True


def _pieces(tree: ir.FileContainer) -> dict[str, list[str]]:
    """The text of each routine, by name; and under "", of declarations and any algorithm."""
    shared = [module.specification for module in tree.walk(ir.Container)[1:]]
    pieces = {
        "": [
            sketch(node) for node in [*shared, getattr(tree, "algorithm", None)] if node is not None
        ]
    }
    for routine in tree.walk(ir.Routine):
        marks = [type(directive).__name__ for directive in ir.directives_in(routine)]
        pieces.setdefault(routine.name.lower(), []).extend([sketch(routine), *marks])
    return pieces
