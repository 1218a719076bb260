"""One whole check: transform, run both versions in several ways, and bisect if they differ."""

import io
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property

from psytrans import psyir as ir
from psytrans.config import current_config
from psytrans.emit import sketch
from psytrans.emit.offload_survey import is_offloaded
from psytrans.errors import PsytransError
from psytrans.gocean.nodes import PSyLayer
from psytrans.lowering import Target
from psytrans.scheduling import schedule_for_device
from psytrans.scheduling.choices import Choices
from psytrans.scheduling.device import marker
from psytrans.scheduling.steps import attempt
from psytrans.tools.script import Script
from psytrans.tools.steps import Steps
from psytrans.tools.verify.bench import Bench, Setup, bench_for
from psytrans.tools.verify.bisection import bisect
from psytrans.tools.verify.errors import NothingComparedError, VerifyError
from psytrans.tools.verify.experiments import Driver, RoutineExperiment
from psytrans.tools.verify.inputs import Inputs
from psytrans.tools.verify.report import Report
from psytrans.tools.verify.trials import Trial, is_right, verdict_on
from psytrans.tools.verify.variables import find_routine
from psytrans.transformations.log import stopping_after

HOSTS = ("fortran", "python")
_INEXACT = re.compile(r"D?(EXP$|A?LOG(10)?$|A?(SIN|COS|TAN)[H2]?$|ERF|(LOG_)?GAMMA|HYPOT)")


@dataclass(frozen=True)
class Check:
    """What to verify, and on what. Its methods work under the current settings."""

    setup: Setup
    steps: Steps
    #: With none, a file's own program is the driver, or else the inputs are random.
    inputs: Inputs | Driver | None
    #: A function of the user's, which runs before `steps`.
    transform: Callable[[ir.FileContainer], object] | None
    bisects: bool
    #: Makes the tree, if that is not the file's own but a PSy layer, which a script may influence.
    generate: Callable[[Script | None], ir.FileContainer] | None

    def __post_init__(self) -> None:
        if self.setup.host not in HOSTS:
            raise VerifyError(f"the host must be {' or '.join(HOSTS)}, not {self.setup.host!r}")
        if self.setup.host == "python" and (self.generate or isinstance(self.inputs, Driver)):
            raise VerifyError("the Python host runs one routine, and not a driver or an algorithm")
        if self.setup.host == "python" and self.steps.schedule == "openmp":
            raise VerifyError("the Python host runs OpenCL, and not OpenMP")
        if self.generate and isinstance(self.inputs, Inputs):
            raise VerifyError("an algorithm is its own driver, and makes its own inputs")

    def tree(self) -> ir.FileContainer:
        """The file, read anew and transformed."""
        tree = self._read(self.steps.script)
        self._apply(tree)
        return tree

    def bench(self, tree: ir.FileContainer) -> AbstractContextManager[Bench]:
        """A bench for versions with the directives of this one."""
        return bench_for(self.setup, self._original, tree, self._routine, self._inputs)

    def run(self) -> Report:
        tree = self._read(self.steps.script)
        summary = self._apply(tree)
        with self.bench(tree) as bench:
            try:
                self._require_change(tree, bench)
                report, trials = verdict_on(tree, self._original, bench)
            except NothingComparedError as error:
                raise NothingComparedError("\n".join([error.reason, *summary])) from None
            if not report.agrees and self.bisects:
                report.blame = bisect(tree.log, lambda last: self._is_right_after(last, trials))
            if not report.agrees and self._has_other_functions(tree):
                report.comparison.notes.append(
                    "Kernels have their own mathematical functions, whose last bits may differ "
                    "even with --reproducible. Allow for that with --rtol."
                )
            if self.setup.keep:
                report.comparison.notes.append(f"The builds are kept in {bench.experiment.folder}")
            return report

    def _read(self, script: Script | None = None) -> ir.FileContainer:
        return self.generate(script) if self.generate else self.setup.project.read(self.setup.path)

    @cached_property
    def _original(self) -> ir.FileContainer:
        with redirect_stderr(io.StringIO()):  # Any warnings come with the other version too.
            return self._read()

    @property
    def _routine(self) -> str | None:
        return self.steps.routines[0] if self.steps.routines else None

    @cached_property
    def _inputs(self) -> Inputs | Driver:
        has_program = any(routine.is_program for routine in self._original.routines)
        is_own_driver = self.generate or (has_program and self.setup.host == "fortran")
        inputs = self.inputs or (Driver() if is_own_driver else Inputs())
        if isinstance(inputs, Inputs) and len(self.steps.routines) > 1:
            raise VerifyError("without --driver, one routine is called at a time")
        return inputs

    def _apply(self, tree: ir.FileContainer) -> list[str]:
        if self.transform:
            self.transform(tree)
        steps = replace(self.steps, routines=[n.rpartition(".")[2] for n in self.steps.routines])
        if self.setup.host == "fortran":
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
        if self.setup.host == "python":
            return
        old, new = _pieces(self._original), _pieces(tree)
        changed = {name for name in old | new if old.get(name) != new.get(name)}
        if not changed:
            raise NothingComparedError(f"no step changed {self.setup.path}")
        if isinstance(bench.experiment, RoutineExperiment):
            subject = bench.experiment.subject
            if changed.isdisjoint({"", *(routine.name.lower() for routine in subject.reached)}):
                name = subject.routine.name
                raise NothingComparedError(f"no step changed '{name}', or a routine that it calls")

    def _has_other_functions(self, tree: ir.FileContainer) -> bool:
        """Whether results that are to be exact may come from a kernel's `exp` or the like."""
        is_opencl = self.setup.host == "python" or tree.walk(ir.OpenCLRegion)
        names = {call.intrinsic.name for call in tree.walk(ir.IntrinsicCall)}
        has_power = any(each.operator is ir.Operator.POW for each in tree.walk(ir.Operation))
        is_inexact = has_power or any(map(_INEXACT.match, names))
        return bool(current_config().reproducible and is_opencl and is_inexact)

    def _is_right_after(self, last: int, trials: list[Trial]) -> bool | None:
        silence = io.StringIO()
        try:
            with redirect_stdout(silence), redirect_stderr(silence):
                tree = self._read(self.steps.script)
                with stopping_after(last):
                    self._apply(tree)
        except PsytransError:
            return None
        return is_right(tree, trials)


def _pieces(tree: ir.FileContainer) -> dict[str, list[str]]:
    """The text of each routine, by name; and under "", of declarations and any algorithm."""
    shared = [module.specification for module in tree.walk(ir.Container)[1:]]
    algorithms = [tree.algorithm] if isinstance(tree, PSyLayer) else []
    pieces = {"": [sketch(node) for node in (*shared, *algorithms)]}
    for routine in tree.walk(ir.Routine):
        marks = [type(directive).__name__ for directive in ir.directives_in(routine)]
        pieces.setdefault(routine.name.lower(), []).extend([sketch(routine), *marks])
    return pieces
