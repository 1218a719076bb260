"""One routine, ready to be called from Python."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from difflib import get_close_matches
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyopencl as cl

from psytrans import psyir as ir
from psytrans.analysis import Variable, effects_of, may_overlap
from psytrans.lowering import Offload, RoutinePlan, Target, evaluate
from psytrans.lowering.algebra import walk
from psytrans.lowering.plan import Declared
from psytrans.opencl.arguments import ArgumentError, Binder, check_extents
from psytrans.opencl.c_source import c_source
from psytrans.opencl.devices import DeviceError
from psytrans.opencl.memory import Array, RunError, dtype_of
from psytrans.opencl.module_state import ModuleState
from psytrans.opencl.python_expressions import NAMESPACE, attribute_of, is_static
from psytrans.opencl.python_source import HostProgram
from psytrans.opencl.runtime import Run
from psytrans.opencl.session import BuiltKernel, Session


class Result(SimpleNamespace):
    """What a routine writes, by Fortran's names in any letter case."""

    def __getattr__(self, name: str) -> Any:
        if name.lower() in vars(self):
            return vars(self)[name.lower()]
        raise AttributeError(
            f"the routine writes no '{name}'; it writes {', '.join(vars(self)) or 'nothing'}"
        )


class LoadedRoutine:
    """Call it with Fortran's arguments, by position or by name."""

    def __init__(
        self,
        plans: list[RoutinePlan],
        target: Target,
        state: ModuleState,
        session: Callable[[], Session],
        lock: AbstractContextManager[Any],
    ) -> None:
        routine = plans[0].routine
        program = HostProgram(plans)
        self.name, self._state, self._session, self._lock = routine.name, state, session, lock
        #: Its kernels, each with a `name`, an `expression` and the `lines` that it came from.
        self.kernels = program.kernels
        #: The OpenCL C, and the Python that launches it.
        self.source, self.host_source = c_source(self.kernels, target), program.source
        launches = [
            launch
            for p in plans
            for o in walk(p.body)
            if isinstance(o, Offload)
            for launch in o.launches
        ]
        #: For each kernel, the host's value of each of its scalar parameters.
        self.values = {launch.kernel.name: launch.values for launch in launches}
        #: Why each loop that is not a parallel kernel is not.
        self.sequential = [
            o.explain("this loop runs in order", loop)
            for p in plans
            for loop, o in p.kept_loops.items()
        ]
        self._dummies = {
            s.name.lower(): program.declared(s, routine) for s in routine.symbol_table.argument_list
        }
        self._extents = compile(program.extents(routine), f"<extents of {routine.name}>", "eval")
        self._statics = [program.declared(s, routine) for s in list(program.used) if is_static(s)]
        for variable in self._statics:
            state.require_one_layout(variable.symbol)
        self._result = routine.return_symbol
        effects = effects_of(routine.nodes)
        self._written = {access.variable for access in effects.writes}
        needed = {read.variable.symbol for read in effects.exposed} | program.in_bounds
        self._may_omit = {
            name
            for name, variable in self._dummies.items()
            if variable.symbol.intent is ir.Intent.WRITE
            or (
                variable.symbol not in needed
                and Variable(variable.symbol) in effects.defined
                and not variable.bounds
            )
        }
        self._is_written = cache(self._may_write)
        self._arguments = [(name, v, attribute_of(v.symbol)) for name, v in self._dummies.items()]
        self._outputs = [entry for entry in self._arguments if self._is_written(entry[1].symbol)]
        namespace = dict(NAMESPACE)
        exec(compile(program.source, f"<host plan of {routine.name}>", "exec"), namespace)
        self._function, self._namespace = namespace[program.functions[routine]], namespace
        self._built: list[BuiltKernel] | None = None

    def _may_write(self, symbol: ir.Symbol, *components: str) -> bool:
        variable = Variable(symbol, components)
        is_reset = symbol.intent is ir.Intent.WRITE
        return not symbol.has("value") and (
            is_reset or any(may_overlap(variable, w) for w in self._written)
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
                guess = "".join(
                    f" Did you mean '{n}'?" for n in get_close_matches(name, self._dummies, 1)
                )
                raise ArgumentError(
                    f"{self.name} has no argument '{keyword}'.{guess} "
                    f"It takes: {', '.join(self._dummies)}"
                )
            given[name] = value
        missing = [
            n
            for n, v in self._dummies.items()
            if n not in given and n not in self._may_omit and not v.symbol.has("optional")
        ]
        if missing:
            raise ArgumentError(f"{self.name} needs the argument(s) {', '.join(missing)}")
        return given

    def _run(self, run: Run, given: dict[str, Any]) -> Result:
        binder, frame = Binder(run), SimpleNamespace(host=None)
        self._bind(binder, frame, given)
        try:
            self._function(run, frame)
            found = {
                name: binder.result(variable, getattr(frame, key, None), given.get(name))
                for name, variable, key in self._outputs
            }
            for variable in self._statics:
                if self._is_written(variable.symbol):
                    held = getattr(run.state, attribute_of(variable.symbol))
                    value = binder.result(variable, held, self._state.value(variable))
                    self._state.keep(variable, value, getattr(held, "lowers", None))
            for step in binder.structures:
                step()
        finally:
            run.close()
            for step in binder.afterwards:
                step()
        if self._result is not None:
            found[self.name.lower()] = found[self._result.name.lower()] = getattr(
                frame, attribute_of(self._result)
            )
        return Result(**found)

    def _bind(self, binder: Binder, frame: SimpleNamespace, given: dict[str, Any]) -> None:
        for variable in self._statics:
            symbol = variable.symbol
            value = self._state.value(variable)
            held = binder.bind(symbol.name, variable, value, partial(self._is_written, symbol))
            if isinstance(held, Array) and held.data:
                wanted: list[Any] = [
                    extent and evaluate(extent, lambda _: None) for _, extent in variable.bounds
                ]
                check_extents(symbol.name, symbol, tuple(held.extents), wanted)
                held.lowers = self._state.lowers(variable) or held.lowers
            setattr(binder.run.state, attribute_of(symbol), held)
        for name, variable, key in self._arguments:
            value = given.get(name)
            if value is not None or (variable.is_deferred and not variable.symbol.has("optional")):
                setattr(
                    frame,
                    key,
                    binder.bind(name, variable, value, partial(self._is_written, variable.symbol)),
                )
            elif name in given and not variable.symbol.has("optional"):
                raise ArgumentError(f"'{name}' is not optional, so it cannot be None")
            else:
                setattr(frame, key, None)
        extents = eval(self._extents, self._namespace, {"run": binder.run, "v": frame})
        for name, variable, key in self._arguments:
            held = getattr(frame, key)
            if isinstance(held, Array) and held.data:
                check_extents(name, variable.symbol, tuple(held.extents), extents[name])
            elif held is None and not variable.symbol.has("optional"):
                setattr(frame, key, self._omitted(binder, name, variable, extents[name], given))

    def _omitted(
        self,
        binder: Binder,
        name: str,
        variable: Declared,
        extents: list[Any],
        given: dict[str, Any],
    ) -> Any:
        """An output that the caller left out."""
        if variable.type is None or None in extents:
            raise ArgumentError(
                f"{self.name} needs the argument {name}, as only the caller knows its shape"
            )
        value = np.zeros(
            extents, bool if variable.type.is_logical else dtype_of(variable.type), order="F"
        )
        given[name] = value
        return binder.bind(name, variable, value, lambda: True)
