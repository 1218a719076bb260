"""Builds and runs the original and any transformed versions of it, all on the same inputs."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from psytrans import psyir as ir
from psytrans.config import current_config
from psytrans.errors import PsytransError
from psytrans.fortran import USERS_STACK_LIMIT, Project
from psytrans.opencl.fortran_expressions import RUNTIME_MODULE
from psytrans.tools.saving import WriteError
from psytrans.tools.verify.compiler import BuildError, Compiler
from psytrans.tools.verify.coverage import Coverage, take_coverage
from psytrans.tools.verify.differences import Tolerance
from psytrans.tools.verify.errors import VerifyError
from psytrans.tools.verify.experiments import Driver, DriverExperiment, RoutineExperiment
from psytrans.tools.verify.inputs import Inputs
from psytrans.tools.verify.judge import Comparison, Judge
from psytrans.tools.verify.process import Conditions, Outcome
from psytrans.tools.verify.program import COVERAGE, Builder, Version, serial
from psytrans.tools.verify.python_host import run_through_pyopencl
from psytrans.tools.verify.variables import Subject, find_routine

#: Seconds for the original. Another version gets 20 times what that took, and at least the least.
_USUAL_LIMIT, _LEAST_LIMIT = 600.0, 10.0
_KERNEL_BUILD_LIMIT = 120.0
_WIDEN = "-freal-4-real-8"


class Setup(NamedTuple):
    """The file under test, and how its versions are built, run and judged."""

    path: Path
    project: Project
    #: "fortran" or "python".
    host: str
    tolerance: Tolerance
    #: Patterns for the printed lines and the files that are not compared.
    ignore: Sequence[str]
    #: More files to link.
    others: Sequence[Path]
    time_limit: float | None
    #: Where the builds are kept, if they are.
    keep: Path | None


@contextmanager
def bench_for(
    setup: Setup,
    original: ir.FileContainer,
    transformed: ir.FileContainer,
    routine: str | None,
    inputs: Inputs | Driver,
) -> Iterator["Bench"]:
    """A bench for versions with the directives of `transformed`."""
    with _new_folder(setup.keep) as folder:
        compiler = Compiler(folder, setup.project, current_config().reproducible)
        files = [*setup.others, *(inputs.files if isinstance(inputs, Driver) else ())]
        builder = Builder(setup.path, original, setup.project, compiler, files)
        experiment: RoutineExperiment | DriverExperiment
        if isinstance(inputs, Driver):
            experiment = DriverExperiment(inputs, folder)
        else:
            called = find_routine(builder.tree, routine)
            subject = Subject(called, transformed, compiler.default_real)
            experiment = RoutineExperiment(subject, inputs, folder)
            builder.harness = experiment.harness
        version, flags = Version.of(original), _directive_flags(transformed)
        yield Bench(setup, builder, experiment, version, flags, setup.time_limit or _USUAL_LIMIT)


@dataclass
class Bench:
    setup: Setup
    builder: Builder
    experiment: RoutineExperiment | DriverExperiment
    original_version: Version
    #: For every version. The original has those for directives too, so `!$` lines count in both.
    flags: list[str]
    original_limit: float

    def __post_init__(self) -> None:
        self._originals: dict[tuple[int, int | None], Outcome] = {}
        self._coverage: Coverage | None = None
        tolerance, ignore = self.setup.tolerance, self.setup.ignore
        self._judge = Judge(self.experiment, tolerance, ignore, self._run_original)

    def with_inputs(self, inputs: Inputs) -> Self:
        """The same builds, for other values of the same arguments."""
        assert isinstance(self.experiment, RoutineExperiment)
        return self._twin(experiment=self.experiment.with_inputs(inputs))

    def widened(self) -> Self:
        """The same inputs, for builds in which real(4) is real(8). That takes gfortran."""
        return self._twin(experiment=self.experiment.widened(), flags=[*self.flags, _WIDEN])

    def _twin(self, **changes: Any) -> Self:
        """Its original should take about as long."""
        longest = max(run.seconds for run in self._originals.values())
        return replace(self, original_limit=2 + 50 * longest, **changes)

    @property
    def subject(self) -> str:
        """What is run, and on what."""
        widened = ", with real(4) compiled as real(8)" * (_WIDEN in self.flags)
        return f"{self.setup.path}: {self.experiment.description}{widened}"

    # The transformed versions

    def run(
        self,
        tree: ir.FileContainer,
        repeats: int = 0,
        *,
        time_limit: float | None = None,
        threads: int | None = None,
        offload: str = "always",
        count_launches: bool = False,
    ) -> tuple[Outcome, Comparison]:
        """Build a version, call it once, then `repeats` times more for its best time, and judge it.

        Whatever goes wrong with that version is a `failure`. It is a VerifyError if it and the
        original agree on nothing at all. Counting the Fortran host's launches makes it wait for
        each. The Python host takes the tree as it is scheduled.
        """
        original = self.original(repeats, threads)
        repeats = repeats if len(original.calls) > 1 else 0
        limit = time_limit or self.setup.time_limit
        usual = max(_LEAST_LIMIT, 20 * (1 + repeats) * original.seconds)
        if self.setup.host == "python":
            assert isinstance(self.experiment, RoutineExperiment)
            subject, values = self.experiment.subject, self.experiment.values
            limit = limit or usual + _KERNEL_BUILD_LIMIT
            outcome = run_through_pyopencl(tree, subject, values, 1 + repeats, limit)
            return outcome, self._judge.compare(original, outcome)
        flags = list(dict.fromkeys([*self.flags, *_directive_flags(tree)]))
        try:
            version = Version.of(tree)
            program = self.builder.build(version, flags)
        except PsytransError as error:
            verb = "built: " if isinstance(error, BuildError) else "written:\n"
            outcome = Outcome(f"cannot be {verb}{error}", was_built=False)
            return outcome, self._judge.compare(original, outcome)
        # Kernels cannot be widened, so the statements that they stand for are run.
        settings = {"PSYTRANS_OFFLOAD": "never" if _WIDEN in flags else offload}
        if RUNTIME_MODULE in version.text.lower():
            usual += _KERNEL_BUILD_LIMIT
            settings["PSYTRANS_PROFILE"] = str(int(count_launches))
            settings["PSYTRANS_DEVICE"] = current_config().device
        conditions = Conditions(limit or usual, threads, settings)
        # -fopenmp takes stack by itself, which is no fault of the steps before the first directive.
        is_early = flags != serial(flags) and not _directive_flags(tree)
        run = self.experiment.run if is_early else self._run_on_users_stack
        outcome = run(program, conditions, repeats)
        if outcome.is_late and not limit and "-fopenmp" in flags:
            # On a busy machine, threads that spin at barriers keep each other from running.
            passive = conditions._replace(settings=settings | {"OMP_WAIT_POLICY": "passive"})
            outcome = run(program, passive, repeats)
        return outcome, self._judge.compare(original, outcome)

    def _run_on_users_stack(self, program: Path, conditions: Conditions, repeats: int) -> Outcome:
        """A version gets a large stack only if the original needs one too."""
        outcome = self.experiment.run(program, conditions._replace(has_large_stack=False), repeats)
        if not outcome.failure or outcome.is_late:
            return outcome
        roomy = self.experiment.run(program, conditions, repeats)
        if roomy.failure or not self._original_fits_stack:
            return roomy
        size = f"{USERS_STACK_LIMIT >> 10} KiB" if USERS_STACK_LIMIT >= 0 else "unlimited"
        return Outcome(
            f"{outcome.failure} on your stack (ulimit -s: {size}), where the original runs.\n"
            "It runs with a larger one. Raise `ulimit -s` and OMP_STACKSIZE, or make its large "
            "local arrays allocatable."
        )

    # The original

    def original(self, repeats: int = 0, threads: int | None = None) -> Outcome:
        """The original's outcome. It is a VerifyError if that fails."""
        key = repeats, threads if isinstance(self.experiment, DriverExperiment) else None
        if key not in self._originals:
            if not self._originals:
                self._require_valid_inputs()
            outcome = self._run_original(repeats, key[1])
            if (outcome.failure or outcome.files) and repeats and outcome.calls:
                # It can be called only once, or its files would tell of every call.
                outcome = self._run_original(0, key[1])
            self._require_success(outcome)
            self._originals[key] = outcome
        return self._originals[key]

    def coverage(self) -> Coverage:
        """What the original reaches on these inputs; nothing, if the compiler cannot tell."""
        if self._coverage is None and self.builder.compiler.gcov:
            with suppress(VerifyError):
                self._run_original(checks=[COVERAGE])
        return self._coverage or {}

    @cached_property
    def _original_fits_stack(self) -> bool:
        """As the user builds it: -fopenmp alone moves local arrays to the stack."""
        with suppress(BuildError):
            program = self.builder.build(self.original_version, serial(self.flags))
            conditions = Conditions(self.original_limit, has_large_stack=False)
            return not self.experiment.run(program, conditions).failure
        return False

    def _run_original(
        self, repeats: int = 0, threads: int | None = None, checks: Sequence[str] = (), **how: Any
    ) -> Outcome:
        version = self.original_version
        try:
            program = self.builder.build(version, [*self.flags, *checks], how.get("rounding"))
        except BuildError as error:
            raise VerifyError(
                f"the original cannot be built: {error}\n{self.experiment.build_advice}"
            ) from None
        outcome = self.experiment.run(
            program, Conditions(self.original_limit, threads), repeats, **how
        )
        if COVERAGE in checks and (gcov := self.builder.compiler.gcov):
            self._coverage = take_coverage(gcov, self.builder.units[program], version.text)
        return outcome

    def _require_valid_inputs(self) -> None:
        """Inputs that lead outside an array would make any comparison meaningless."""
        compiler = self.builder.compiler
        is_own_choice = any("check" in flag for flag in compiler.user_flags)
        is_unchecked = self.experiment.has_guesses and _WIDEN not in self.flags
        if is_unchecked and compiler.is_gnu and not is_own_choice:
            checks = ["-O0", "-fcheck=bounds,pointer", *[COVERAGE] * bool(compiler.gcov)]
            self._require_success(self._run_original(checks=checks))

    def _require_success(self, outcome: Outcome) -> None:
        if outcome.failure:
            lines = [f"the original {outcome.failure}", outcome.complaints]
            raise VerifyError("\n".join(filter(None, [*lines, self.experiment.run_advice])))


def _directive_flags(tree: ir.FileContainer) -> list[str]:
    """The compiler's flags for the directives that transformations have added."""
    directives = ir.directives_in(tree)
    kinds = {"-fopenmp": ir.OMPDirective, "-fopenacc": ir.ACCDirective}
    return [flag for flag, kind in kinds.items() if any(isinstance(d, kind) for d in directives)]


@contextmanager
def _new_folder(parent: Path | None) -> Iterator[Path]:
    """A folder of its own, so that nothing of the user's is overwritten. In a parent, it stays."""
    if parent is None:
        with tempfile.TemporaryDirectory(prefix="psytrans-verify-") as name:
            yield Path(name)
        return
    try:
        parent.mkdir(parents=True, exist_ok=True)
        name = tempfile.mkdtemp(prefix="verify-", dir=parent)
    except OSError as error:
        raise WriteError(parent, error.strerror) from None
    yield Path(os.path.abspath(name))
