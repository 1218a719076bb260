"""A Fortran file's routines, callable from Python."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from threading import RLock
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

from psytrans import psyir as ir
from psytrans.analysis import ObstacleError, RefusalError
from psytrans.errors import PsytransError, did_you_mean
from psytrans.lowering import Target
from psytrans.opencl.arguments import ArgumentError
from psytrans.opencl.devices import choose_device, kind_of
from psytrans.opencl.loaded_routine import LoadedRoutine
from psytrans.opencl.module_state import ModuleState
from psytrans.opencl.python_source import cannot_run
from psytrans.opencl.session import Session


class UnknownNameError(PsytransError, AttributeError, KeyError):
    """A model has no routine or variable of the name."""

    __str__ = Exception.__str__


class Model:
    """The routines of a file, as attributes. `model["name"]` reaches any name that is hidden."""

    def __init__(
        self,
        tree: ir.FileContainer,
        prepare: Callable[[ir.Routine, Target], object],
        device: str,
        device_kind: str | None,
        reproducible: bool,
    ) -> None:
        self._tree, self._prepare, self._wanted_device = tree, prepare, device
        kind = device_kind or kind_of(self.device)
        self._target = Target("gpu" if kind == "gpu" else "cpu", reproducible)
        self._routines: dict[ir.Routine, LoadedRoutine] = {}
        self._by_name: dict[str, LoadedRoutine] = {}
        self._lock = RLock()
        #: Module variables, as attributes that can be read and set.
        self.variables = ModuleState(tree)

    @cached_property
    def device(self) -> Any:
        return choose_device(self._wanted_device)

    @cached_property
    def _session(self) -> Session:
        return Session(self.device, shares_memory=self._target.kind == "cpu")

    @property
    def queue(self) -> cl.CommandQueue:
        return self._session.queue

    @property
    def counts(self) -> Mapping[str, int]:
        """The "launches", "uploads", "downloads", "upload bytes" and "download bytes" so far."""
        return self._session.counts

    def to_device(self, array: Any) -> Any:
        """A copy of an array that stays on the device between calls. `.get()` reads it back."""
        return cl_array.to_device(self.queue, np.asfortranarray(array))

    def _callable(self) -> Iterator[tuple[str, ir.Routine]]:
        for routine in self._tree.walk(ir.Routine, stop_type=ir.Routine):
            if routine.form in ("subroutine", "function"):
                yield routine.name.lower(), routine
                if isinstance(module := routine.host, ir.Container):
                    yield f"{module.name}.{routine.name}".lower(), routine

    def __getitem__(self, name: str) -> LoadedRoutine:
        """A routine, by "name" or "module.name"."""
        if name not in self._by_name:
            with self._lock:
                routine = self._find(name)
                if routine not in self._routines:
                    self._routines[routine] = self._load(routine)
                self._by_name[name] = self._routines[routine]
        return self._by_name[name]

    def _find(self, name: str) -> ir.Routine:
        found = [routine for key, routine in self._callable() if key == name.lower()]
        if len(found) == 1:
            return found[0]
        if found:
            problem = "more than one routine"
            advice = ' Name it as model["module.routine"], or settle #if with defines.'
        else:
            problem, advice = "no routine", did_you_mean(name.lower(), self._plain_names())
        raise UnknownNameError(f"{self._tree.name} has {problem} named '{name}'.{advice}")

    def _plain_names(self) -> list[str]:
        return [key for key, _ in self._callable() if "." not in key]

    def _load(self, routine: ir.Routine) -> LoadedRoutine:
        self._prepare(routine, self._target)
        try:
            return LoadedRoutine(
                routine, self._target, self.variables, lambda: self._session, self._lock
            )
        except ObstacleError as error:
            raise RefusalError(cannot_run(error.obstacle, routine), error.obstacle) from None

    def __getattr__(self, name: str) -> LoadedRoutine:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and (name != "variables" or name in vars(self)):
            raise ArgumentError(f"a module variable is set as model.variables.{name}")
        super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._plain_names()]
