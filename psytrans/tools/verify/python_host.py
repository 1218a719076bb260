"""Running a tree through pyopencl, as `psytrans.load` does, on the harness's inputs."""

import contextlib
import io
import multiprocessing
import sys
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from psytrans import psyir as ir
from psytrans.config import current_config
from psytrans.errors import PsytransError
from psytrans.tools.verify.errors import VerifyError
from psytrans.tools.verify.process import Outcome, ending
from psytrans.tools.verify.variables import Item, Subject, Value, Values


def run_through_pyopencl(
    tree: ir.FileContainer, subject: Subject, values: Values, calls: int, time_limit: float
) -> Outcome:
    """The tree is lowered as it stands, with no more scheduling."""
    run = partial(_run, tree, subject, values, calls)
    # An OpenCL driver that has started does not survive a fork.
    return run() if "pyopencl" in sys.modules else _in_child(run, time_limit)


def _in_child(run: Callable[[], Outcome], time_limit: float) -> Outcome:
    """A kernel that crashes or hangs then costs only that process."""

    def serve(sender: Connection) -> None:
        try:
            sender.send(run())
        except Exception as error:
            sender.send(error)

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=serve, args=(sender,))
    child.start()
    sender.close()
    try:
        if not receiver.poll(time_limit):
            return Outcome(ending(None, time_limit))
        answer: Outcome | Exception = receiver.recv()
    except EOFError:
        child.join()
        return Outcome(ending(child.exitcode, time_limit) or "ended early")
    finally:
        child.kill()
        child.join()
        receiver.close()
    if isinstance(answer, Exception):
        raise answer
    return answer


def _run(tree: ir.FileContainer, subject: Subject, values: Values, calls: int) -> Outcome:
    # These load pyopencl, which must not happen before the fork.
    from psytrans.opencl.arguments import ArgumentError
    from psytrans.opencl.model import Model

    config = current_config()
    model = Model(tree, lambda *_: None, config.device, config.device_kind, config.reproducible)
    model.queue  # noqa: B018 - a missing device is not the fault of this version.
    host: Any = subject.routine.host
    try:
        routine = model[f"{host.name}.{subject.routine.name}" if host else subject.routine.name]
    except PsytransError as error:
        return Outcome(f"cannot run through pyopencl:\n{error}", was_built=False)
    outcome, times = Outcome(is_silent=True), []
    for turn in range(calls):
        held = {item: _to_python(item, values) for item in subject.inputs}
        statics = {item: _key(item) for item in subject.inputs if not item.symbol.is_argument}
        for item, key in statics.items():
            if item.name in values:
                model.variables.keep(key, held[item])
        arguments = {item.name: held[item] for item in subject.arguments}
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                began = time.perf_counter()
                written = vars(routine(**arguments))
                times.append(time.perf_counter() - began)
        except ArgumentError as error:
            raise VerifyError(f"the Python host cannot take these inputs: {error}") from None
        except PsytransError as error:
            return Outcome(f"failed: {error}")
        if turn < 2:
            after: Values = {}
            for item in subject.outputs:
                if item not in statics:
                    now = written.get(item.name, held.get(item))
                elif item.name in values:
                    now = model.variables.value(statics[item], None)  # type: ignore[arg-type]
                else:
                    now = model.variables[_qualified(item)]
                _from_python(item, now, values, after)
            outcome.calls.append(after)
    outcome.seconds, outcome.launches = min(times[1:] or times), model.counts["launches"]
    return outcome


def _key(item: Item) -> str:
    from psytrans.opencl.python_expressions import attribute_of

    return attribute_of(item.symbol)


def _qualified(item: Item) -> str:
    return f"{item.symbol.scope.name}.{item.symbol.name}"


def _to_python(item: Item, values: Values) -> Any:
    from psytrans.opencl.arguments import BoundedArray

    if item.name not in values and item.parent and item.symbol.initial_value:
        return _initial(item)
    data, lowers = values.get(item.name, Value(None))
    if data is None:
        return None
    if item.type is None:
        return {part.symbol.name.lower(): _to_python(part, values) for part in item.parts}
    data = np.array(data, bool if item.type.is_logical else None, order="F")
    if not data.ndim:
        return data.item()
    if item.is_deferred:
        bounded = data.view(BoundedArray)
        bounded.lowers = list(lowers)
        return bounded
    return data


def _initial(item: Item) -> Any:
    from psytrans.lowering.declared import declared
    from psytrans.opencl.arguments import initial_value

    return initial_value(declared(item.symbol, item.symbol.scope, set()))


def _from_python(item: Item, held: Any, before: Values, after: Values) -> None:
    if held is None:
        after[item.name] = Value(None)
    elif item.type is None:
        after[item.name] = Value(np.empty((), item.dtype()))
        for part in item.parts:
            _from_python(part, held.get(part.symbol.name.lower()), before, after)
    else:
        data = np.array(held, None if item.is_text else item.dtype(), order="F")
        lowers = getattr(held, "lowers", None) or (1,) * data.ndim
        if not item.is_deferred and item.name in before:
            lowers = before[item.name].lowers
        after[item.name] = Value(data, tuple(lowers))
