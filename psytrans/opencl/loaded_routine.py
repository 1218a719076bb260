"""One routine, ready to be called from Python."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from psytrans import psyir as ir
from psytrans.analysis import Effects, Variable, effects_of, may_overlap
from psytrans.errors import did_you_mean
from psytrans.lowering import Offload, Planner, Target
from psytrans.lowering.algebra import walk
from psytrans.lowering.plan import Declared
from psytrans.opencl.arguments import (
    ArgumentError,
    Binder,
    fitted,
    initial_value,
)
from psytrans.opencl.c_source import c_source
from psytrans.opencl.devices import DeviceError
from psytrans.opencl.memory import Array, RunError, dtype_of
from psytrans.opencl.module_state import ModuleState
from psytrans.opencl.python_expressions import NAMESPACE, attribute_of, is_static
from psytrans.opencl.python_source import HostProgram, bounds_use
from psytrans.opencl.run import Run
from psytrans.opencl.session import BuiltKernel, Session


class Result(SimpleNamespace):
    """What a routine writes, by Fortran's names in any letter case."""

    def __getattr__(self, name: str) -> Any:
        if name.lower() in vars(self):
            return vars(self)[name.lower()]
        raise AttributeError(
            f"the routine writes no '{name}'; it writes {', '.join(vars(self)) or 'nothing'}"
        )


class _Slot(NamedTuple):
    """A variable that is bound for each call."""

    name: str
    variable: Declared
    #: Its name in the frame, or in the model's state.
    key: str
    is_optional: bool
    #: Whether the routine may change it, or the component with the given names.
    is_written: Callable[..., bool]


def _has_pointer(variable: Declared) -> bool:
    return variable.symbol.has("pointer") or any(map(_has_pointer, variable.components))


def _required(dummies: list[Declared], effects: Effects) -> list[str]:
    """The names of the arguments that are neither optional nor mere outputs."""
    needed = {read.variable.symbol for read in effects.exposed}
    needed.update(symbol for variable in dummies for symbol in bounds_use(variable))
    names = []
    for variable in dummies:
        symbol = variable.symbol
        is_set = Variable(symbol) in effects.defined and not variable.bounds
        is_output = symbol.intent is ir.Intent.WRITE or (is_set and symbol not in needed)
        if not is_output and not symbol.has("optional"):
            names.append(symbol.name.lower())
    return names


class LoadedRoutine:
    """Call it with Fortran's arguments, by position or by name."""

    def __init__(
        self,
        routine: ir.Routine,
        target: Target,
        state: ModuleState,
        session: Callable[[], Session],
        lock: AbstractContextManager[Any],
    ) -> None:
        program = HostProgram(Planner(target), routine)
        plans = program.plans
        self.name, self._state, self._session, self._lock = routine.name, state, session, lock
        #: The host plans, its own first, and what they were made for.
        self.plans, self.target = plans, target
        #: Its kernels, each with a `name`, an `expression` and the `lines` that it came from.
        self.kernels = program.kernels
        #: The OpenCL C, and the Python that launches it.
        self.source, self.host_source = c_source(self.kernels, target), program.source
        offloads = [step for plan in plans for step in walk(plan.body) if isinstance(step, Offload)]
        launches = [launch for offload in offloads for launch in offload.launches]
        #: For each kernel, the host's value of each of its scalar parameters.
        self.values = {launch.kernel.name: launch.values for launch in launches}
        #: Why each loop that is not a parallel kernel is not.
        self.sequential = [
            obstacle.explain("this loop runs in order", loop)
            for plan in plans
            for loop, obstacle in plan.kept_loops.items()
        ]
        effects = effects_of(routine.nodes)
        self._written = {access.variable for access in effects.writes}
        self._dummies = {
            symbol.name.lower(): self._slot(program.declared(symbol, routine))
            for symbol in routine.symbol_table.argument_list
        }
        self._statics = self._static_slots(program, routine)
        result = routine.return_symbol
        self._result = result and self._slot(program.declared(result, routine))
        self._required = _required([slot.variable for slot in self._dummies.values()], effects)
        slots = (*self._dummies.values(), *self._statics)
        self._has_pointers = any(_has_pointer(slot.variable) for slot in slots)
        namespace = dict(NAMESPACE)
        exec(compile(program.source, f"<host plan of {routine.name}>", "exec"), namespace)
        self._function, self._shape = namespace[program.function_for(routine)], namespace["shape"]
        self._built: list[BuiltKernel] | None = None

    def _slot(self, variable: Declared) -> _Slot:
        symbol = variable.symbol
        is_written = cache(partial(self._may_write, symbol))
        return _Slot(
            symbol.name, variable, attribute_of(symbol), symbol.has("optional"), is_written
        )

    def _static_slots(self, program: HostProgram, routine: ir.Routine) -> list[_Slot]:
        """One for each variable, though each routine has its own name for a member of COMMON."""
        slots: dict[str, _Slot] = {}
        for symbol in filter(is_static, list(program.used)):
            self._state.require_one_layout(symbol)
            slot = self._slot(program.declared(symbol, routine))
            if slot.key not in slots or slot.is_written():
                slots[slot.key] = slot
        return list(slots.values())

    def _may_write(self, symbol: ir.Symbol, *components: str) -> bool:
        variable = Variable(symbol, components)
        is_plain = isinstance(symbol.datatype.element, ir.ScalarType) and not symbol.has("pointer")
        if is_plain and (symbol.has("value") or symbol.intent is ir.Intent.READ):
            return False
        return symbol.intent is ir.Intent.WRITE or any(
            may_overlap(variable, written) for written in self._written
        )

    def __repr__(self) -> str:
        return f"<routine {self.name}({', '.join(self._dummies)})>"

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Result:
        given = self._by_name(arguments, keywords)
        with self._lock:
            session = self._session()
            if self._built is None:
                self._built = session.build(self.source, self.kernels)
            session.age()
            run = Run(session, self._built, SimpleNamespace())
            try:
                return self._run(run, given)
            except cl.Error as error:
                raise DeviceError(f"{self.name}: {error}") from None
            except ArithmeticError as error:
                raise RunError(f"{self.name}: {error}") from None

    def _by_name(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        if len(arguments) > len(self._dummies):
            raise ArgumentError(
                f"{self.name} takes {len(self._dummies)} arguments, not {len(arguments)}"
            )
        given = dict(zip(self._dummies, arguments, strict=False))
        for keyword, value in keywords.items():
            name = keyword.lower()
            if name in given:
                raise ArgumentError(f"{self.name} was given '{keyword}' twice")
            if name not in self._dummies:
                guess = did_you_mean(name, self._dummies)
                raise ArgumentError(
                    f"{self.name} has no argument '{keyword}'.{guess} "
                    f"It takes: {', '.join(self._dummies)}"
                )
            given[name] = value
        if missing := [name for name in self._required if name not in given]:
            raise ArgumentError(f"{self.name} needs the argument(s) {', '.join(missing)}")
        return given

    def _run(self, run: Run, given: dict[str, Any]) -> Result:
        binder, frame = Binder(run, self._has_pointers), SimpleNamespace(host=None)
        self._bind_statics(binder)
        self._bind_arguments(binder, frame, given)
        try:
            self._function(run, frame)
            return self._results(binder, frame, given)
        finally:
            run.close()
            for step in binder.afterwards:
                step()

    def _results(self, binder: Binder, frame: SimpleNamespace, given: dict[str, Any]) -> Result:
        found = {}
        for name, slot in self._dummies.items():
            if slot.is_written():
                is_absent = slot.is_optional and given.get(name) is None
                held = None if is_absent else getattr(frame, slot.key)
                found[name] = binder.result(slot.variable, held, given.get(name))
        if self._result:
            name, variable, key, *_ = self._result
            value = binder.result(variable, getattr(frame, key), None)
            found[self.name.lower()] = found[name.lower()] = value
        for _, variable, key, _, is_written in self._statics:
            if is_written():
                held, before = getattr(binder.run.state, key), self._state.value(key, variable)
                self._state.keep(key, binder.result(variable, held, before))
        for step in binder.structures:
            step()
        return Result(**found)

    def _bind_statics(self, binder: Binder) -> None:
        for name, variable, key, _, is_written in self._statics:
            held = binder.bind(name, variable, self._state.value(key, variable), is_written)
            if variable.bounds:
                held = fitted(held, variable, variable.constant_bounds)
            setattr(binder.run.state, key, held)

    def _bind_arguments(
        self, binder: Binder, frame: SimpleNamespace, given: dict[str, Any]
    ) -> None:
        for name, (_, variable, key, is_optional, is_written) in self._dummies.items():
            held = value = given.get(name)
            if value is not None or (variable.is_deferred and not is_optional):
                held = binder.bind(name, variable, value, is_written)
            elif name in given and not is_optional:
                raise ArgumentError(f"'{name}' is not optional, so it cannot be None")
            elif not is_optional and not variable.bounds:
                given[name] = initial_value(variable)
                held = binder.bind(name, variable, given[name], is_written)
            setattr(frame, key, held)
        self._shape(binder.run, frame, partial(self._fit, binder, given))

    def _fit(
        self, binder: Binder, given: dict[str, Any], name: str, held: Array | None, bounds: Any
    ) -> Array | None:
        """Check an array against its declaration. An output that was left out is made here."""
        _, variable, _, is_optional, is_written = self._dummies[name]
        if held is None and not is_optional:
            shape = [extent for _, extent in bounds]
            if variable.type is None or None in shape:
                raise ArgumentError(
                    f"{self.name} needs the argument {name}, as only the caller knows its shape"
                )
            dtype = bool if variable.type.is_logical else dtype_of(variable.type)
            given[name] = np.zeros(shape, dtype, order="F")
            held = binder.bind(name, variable, given[name], is_written)
        return held and fitted(held, variable, bounds)
