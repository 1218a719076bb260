"""The two ways to run a version: as one call of a routine, or under the user's own program."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from psytrans.tools.verify.differences import comparable, shown_value
from psytrans.tools.verify.errors import VerifyError
from psytrans.tools.verify.harness import END_OF_FIRST_CALL, ROUNDING_MODES, Harness
from psytrans.tools.verify.inputs import Inputs, Maker
from psytrans.tools.verify.process import Conditions, Outcome, execute
from psytrans.tools.verify.roles import Roles
from psytrans.tools.verify.variables import Item, Subject, Values

_FINDING = "Other sources are found with -I, or named with --with. FFLAGS and LDFLAGS are used."
_MAX_SHOWN = 12


class RoutineExperiment:
    build_advice = f"{_FINDING} If the fault is in code named vfy_, use --driver."

    def __init__(
        self, subject: Subject, inputs: Inputs, folder: Path, roles: Roles | None = None
    ) -> None:
        self.subject, self.inputs, self.folder = subject, inputs, folder
        self._roles = roles or Roles(subject)
        maker = Maker(subject, self._roles, inputs)
        self.values, self.invented = maker.values, maker.invented
        self.harness = Harness(subject, self.values)
        self.has_guesses = inputs.allows_random or bool(self.invented)
        self.has_switches = bool(maker.switches)
        #: The routine, and enough of the values that were chosen to tell them from others.
        self.description = self._describe(inputs, maker.switches)
        self.run_advice = (
            f"It was {self.description}. Give it other inputs with --size, --set or --inputs, "
            "or call it from a --driver."
        )

    def with_inputs(self, inputs: Inputs) -> "RoutineExperiment":
        return RoutineExperiment(self.subject, inputs, self.folder, self._roles)

    def widened(self) -> "RoutineExperiment":
        """For builds in which real(4) is real(8)."""
        return RoutineExperiment(self.subject.widened(), self.inputs, self.folder)

    def _describe(self, inputs: Inputs, switches: list[Item]) -> str:
        if not self.invented:
            return f"{self.subject.routine.name}, on the given inputs"
        scalars = [item for item in self.invented if not self.values[item.name].data.ndim]
        sizes = [item for item in scalars if item.dtype().kind == "i" and item not in switches]
        shown = [
            f"{item.name}={shown_value(comparable(item, self.values[item.name].data)[0])}"
            for item in [*switches, *sizes[:_MAX_SHOWN]]
        ]
        arrays = (self.values[item.name].data for item in self.invented)
        is_shown = any(text.endswith(f"={inputs.size}") for text in shown)
        if not is_shown and any(inputs.size in data.shape for data in arrays):
            shown.append(f"size {inputs.size}")
        listed = ", ".join(shown + ["..."] * (len(sizes) > _MAX_SHOWN))
        signs = " of both signs" * inputs.is_signed
        kind = f"{'small ' * inputs.is_small}random inputs{signs}"
        text = f"{self.subject.routine.name}, on {kind} (seed {inputs.seed or 0}"
        return f"{text}; {listed})" if listed else f"{text})"

    def run(
        self,
        program: Path,
        conditions: Conditions,
        repeats: int = 0,
        rounding: str = "nearest",
        values: Values | None = None,
    ) -> Outcome:
        """`values` stand in for its own."""
        with _empty_folder(self.folder) as folder:
            self.harness.write_inputs(folder / "vfy_inputs", values or self.values)
            (folder / "vfy_plan").write_text(f"{1 + repeats} {ROUNDING_MODES.index(rounding)}\n")
            outcome = execute([program], folder, conditions)
            outcome.printed = outcome.printed.partition(END_OF_FIRST_CALL)[0]
            clock = folder / "vfy_times"
            rows = map(str.split, clock.read_text().splitlines() if clock.exists() else [])
            times = [int(ticks) / int(rate) for ticks, rate in rows]
            for turn in range(min(2, len(times))):
                outcome.calls.append(self.harness.read_outputs(folder / f"vfy_outputs{turn + 1}"))
        if len(times) <= repeats:
            outcome.failure = outcome.failure or f"stopped, with exit status {outcome.status}"
            outcome.failure += f", in call {len(times) + 1}" * bool(times)
            outcome.complaints = outcome.complaints or "\n".join(outcome.printed.splitlines()[-4:])
        outcome.seconds = min(times[1:] or times, default=outcome.seconds)
        return outcome


@dataclass(frozen=True)
class Driver:
    """The user's own program. It runs in an empty folder, into which `data` are copied."""

    #: With none, the program is in the file under test.
    files: Sequence[Path] = ()
    arguments: Sequence[str] = ()
    stdin: Path | None = None
    data: Sequence[Path] = ()


class DriverExperiment:
    build_advice = _FINDING
    run_advice = (
        "Give its arguments with --driver-args. "
        "It runs in an empty folder: name the files that it reads with --data."
    )
    has_guesses = False

    def __init__(self, driver: Driver, folder: Path) -> None:
        self.folder, self._driver = folder, driver
        for path in filter(None, [*driver.files, *driver.data, driver.stdin]):
            if not os.access(path, os.R_OK):
                raise VerifyError(f"{path}: cannot be read")
        program = ", ".join(map(str, driver.files)) or "its own program"
        self.description = " ".join(["run by", program, *driver.arguments])

    def widened(self) -> Self:
        return self

    def run(
        self, program: Path, conditions: Conditions, repeats: int = 0, rounding: str = "nearest"
    ) -> Outcome:
        """A program runs once, and rounds as it was built to."""
        with _empty_folder(self.folder) as folder:
            for path in self._driver.data:
                is_inside = not path.is_absolute() and ".." not in path.parts
                target = folder / (path if is_inside else path.resolve().name)
                target.parent.mkdir(parents=True, exist_ok=True)
                if path.is_dir():
                    shutil.copytree(path, target, dirs_exist_ok=True, ignore=self._own_files)
                else:
                    shutil.copy2(path, target)
            command = [str(program), *self._driver.arguments]
            return execute(command, folder, conditions, self._driver.stdin)

    def _own_files(self, folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name).resolve() == self.folder.resolve()]


Experiment = RoutineExperiment | DriverExperiment


@contextmanager
def _empty_folder(parent: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix="run-", dir=parent) as name:
        folder = Path(name, "here")
        folder.mkdir()
        yield folder
