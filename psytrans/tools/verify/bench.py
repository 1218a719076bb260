"""Builds and runs the original and any transformed versions of it, all on the same inputs."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from copy import copy
from pathlib import Path
from typing import Any, Self

from psytrans import psyir as ir
from psytrans.config import current_config
from psytrans.errors import PsytransError
from psytrans.fortran import Project
from psytrans.opencl.fortran_expressions import RUNTIME_MODULE
from psytrans.tools.verify.compiler import BuildError, Compiler
from psytrans.tools.verify.coverage import Coverage, take_coverage
from psytrans.tools.verify.differences import Tolerance
from psytrans.tools.verify.errors import VerifyError
from psytrans.tools.verify.experiments import DriverExperiment, Experiment, RoutineExperiment
from psytrans.tools.verify.inputs import Driver, Inputs
from psytrans.tools.verify.judge import Comparison, Judge
from psytrans.tools.verify.process import Outcome, openmp_settings
from psytrans.tools.verify.program import COVERAGE, Builder, Version
from psytrans.tools.verify.python_host import run_through_pyopencl

HOSTS = ("fortran", "python")
#: Seconds for the original. Another version gets 20 times what that took, and at least the least.
_USUAL_LIMIT, _LEAST_LIMIT = 600.0, 10.0
_KERNEL_BUILD_LIMIT = 120.0


class Bench:
    """A context manager, which removes what it has built unless it is given a `folder`.

    `others` are more files to link. `directives` are the flags, from `directive_flags`, that the
    versions will need: the original is built with them too, so that `!$` lines count in both.
    `original` is the untransformed tree, if that is a PSy layer.
    """

    def __init__(
        self,
        path: Path,
        project: Project,
        routine: str | None,
        inputs: Inputs | Driver,
        *,
        tolerance: Tolerance | None = None,
        ignore: Sequence[str] = (),
        others: Sequence[Path] = (),
        directives: Sequence[str] = (),
        time_limit: float | None = None,
        folder: Path | None = None,
        original: ir.FileContainer | None = None,
    ) -> None:
        self._config, self._directives = current_config(), tuple(directives)
        self._tolerance = tolerance or Tolerance(is_exact=self._config.reproducible)
        self._ignore, self._time_limit = ignore, time_limit
        self._original_limit = time_limit or _USUAL_LIMIT
        original = project.read(path) if original is None else original
        self._version = Version.of(original)
        with ExitStack() as stack:
            if folder:
                self.folder = Path(_new_folder(folder))
            else:
                scratch = tempfile.TemporaryDirectory(prefix="psytrans-verify-")
                self.folder = Path(stack.enter_context(scratch))
            self.compiler = Compiler(self.folder, project, self._config.reproducible)
            files = [*others, *(inputs.files if isinstance(inputs, Driver) else ())]
            self._builder = Builder(path, original, project, self.compiler, files)
            self._start(
                DriverExperiment(self.folder, inputs)
                if isinstance(inputs, Driver)
                else RoutineExperiment(self._builder, self.folder, inputs, routine)
            )
            self._cleaning = stack.pop_all()

    def _start(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._originals: dict[tuple[int, int | None], Outcome] = {}
        self._coverage: Coverage | None = None
        self._judge = Judge(self.experiment, self._tolerance, self._ignore, self._run_original)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._cleaning.close()

    def with_inputs(self, inputs: Inputs) -> Self:
        """The same builds, for other values of the same arguments, which should take as long."""
        assert isinstance(self.experiment, RoutineExperiment)
        twin = copy(self)
        twin._original_limit = 2 + 50 * max(run.seconds for run in self._originals.values())
        twin._start(self.experiment.with_inputs(inputs))
        return twin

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

    def run(
        self,
        tree: ir.FileContainer,
        host: str = "fortran",
        repeats: int = 0,
        *,
        time_limit: float | None = None,
        threads: int | None = None,
        offload: str = "always",
        count_launches: bool = False,
    ) -> Outcome:
        """Build a version, and call it once, then `repeats` times more for its best time.

        Whatever goes wrong with that version is the outcome's `failure`. Counting the Fortran
        host's launches makes it wait for each. The Python host takes the tree as it is scheduled.
        """
        original = self.original(repeats, threads)
        repeats = repeats if len(original.calls) > 1 else 0
        limit = time_limit or self._time_limit
        usual = max(_LEAST_LIMIT, 20 * (1 + repeats) * original.seconds)
        if host == "python":
            if not isinstance(self.experiment, RoutineExperiment):
                raise VerifyError("the Python host runs one routine, so it cannot have a driver")
            subject, values = self.experiment.subject, self.experiment.values
            limit = limit or usual + _KERNEL_BUILD_LIMIT
            return run_through_pyopencl(tree, subject, values, self._config, 1 + repeats, limit)
        try:
            version = Version.of(tree)
        except PsytransError as error:
            return Outcome(f"cannot be written:\n{error}", was_built=False)
        flags = dict.fromkeys([*self._directives, *directive_flags(tree)])
        try:
            program = self._builder.build(version, list(flags))
        except BuildError as error:
            return Outcome(f"cannot be built: {error}", was_built=False)
        settings = self._settings(threads) | {"PSYTRANS_OFFLOAD": offload}
        if RUNTIME_MODULE in version.text.lower():
            usual += _KERNEL_BUILD_LIMIT
            settings["PSYTRANS_PROFILE"] = str(int(count_launches))
        outcome = self.experiment.run(program, settings, limit or usual, repeats)
        if outcome.is_late and not limit and "-fopenmp" in flags:
            # On a busy machine, threads that spin at barriers keep each other from running.
            settings["OMP_WAIT_POLICY"] = "passive"
            outcome = self.experiment.run(program, settings, usual, repeats)
        return outcome

    def compare(self, outcome: Outcome, repeats: int = 0, threads: int | None = None) -> Comparison:
        """An outcome beside the original's. It is a VerifyError if they agree on nothing at all."""
        return self._judge.compare(self.original(repeats, threads), outcome)

    def coverage(self) -> Coverage:
        """What the original reaches on these inputs; nothing, if the compiler cannot tell."""
        if self._coverage is None and self.compiler.gcov:
            with suppress(VerifyError):
                self._run_original(checks=[COVERAGE])
        return self._coverage or {}

    def _settings(self, threads: int | None) -> dict[str, str]:
        wanted = os.environ.get("OMP_NUM_THREADS", "")
        usual = int(wanted) if wanted.isdecimal() else len(os.sched_getaffinity(0))
        return openmp_settings(threads or max(2, usual)) | {"PSYTRANS_DEVICE": self._config.device}

    def _run_original(
        self, repeats: int = 0, threads: int | None = None, checks: Sequence[str] = (), **how: Any
    ) -> Outcome:
        try:
            program = self._builder.build(
                self._version, [*self._directives, *checks], how.get("rounding")
            )
        except BuildError as error:
            raise VerifyError(
                f"the original cannot be built: {error}\n{self.experiment.build_advice}"
            ) from None
        settings = self._settings(threads)
        outcome = self.experiment.run(program, settings, self._original_limit, repeats, **how)
        if COVERAGE in checks and (gcov := self.compiler.gcov):
            self._coverage = take_coverage(gcov, self._builder.units[program], self._version.text)
        return outcome

    def _require_valid_inputs(self) -> None:
        """Inputs that lead outside an array would make any comparison meaningless."""
        is_own_choice = any("check" in flag for flag in self.compiler.user_flags)
        if self.experiment.has_guesses and self.compiler.is_gnu and not is_own_choice:
            checks = ["-O0", "-fcheck=bounds,pointer", *[COVERAGE] * bool(self.compiler.gcov)]
            self._require_success(self._run_original(checks=checks))

    def _require_success(self, outcome: Outcome) -> None:
        if outcome.failure:
            lines = [f"the original {outcome.failure}", outcome.complaints]
            raise VerifyError("\n".join(filter(None, [*lines, self.experiment.run_advice])))


def directive_flags(tree: ir.FileContainer) -> list[str]:
    """The compiler's flags for the directives that transformations have added."""
    directives = ir.directives_in(tree)
    kinds = {"-fopenmp": ir.OMPDirective, "-fopenacc": ir.ACCDirective}
    return [flag for flag, kind in kinds.items() if any(isinstance(d, kind) for d in directives)]


def _new_folder(parent: Path) -> str:
    """A folder of its own, so that nothing of the user's is overwritten."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        return os.path.abspath(tempfile.mkdtemp(prefix="verify-", dir=parent))
    except OSError as error:
        raise VerifyError(f"{parent}: cannot be written: {error.strerror}") from None
