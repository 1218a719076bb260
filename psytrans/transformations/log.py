"""Keeping `FileContainer.log`: the steps of transformations, and a script's direct edits."""

import zlib
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum
from typing import Any

from psytrans import psyir as ir
from psytrans.config import current_config
from psytrans.errors import Location
from psytrans.psyir.addresses import unit_address
from psytrans.psyir.edits import Interruption, accounted_for, store
from psytrans.psyir.log import EDIT, SETTINGS, Step, Target, Unrecorded

_current: ContextVar[Step | None] = ContextVar("step", default=None)
_last_wanted: ContextVar[int | None] = ContextVar("last step", default=None)


def as_logged(value: Any) -> Any:
    """A target or option as plain data, which later edits cannot change."""
    if isinstance(value, ir.Node):
        return Target(value.address, _place(value), _outline(value), text_digest(value))
    if value is None or isinstance(value, bool | int | float | str | ir.Operator | ir.Intrinsic):
        return value
    if isinstance(value, dict):
        return {str(key): as_logged(item) for key, item in value.items()}
    if isinstance(value, Set):
        return sorted(map(as_logged, value), key=repr)
    if isinstance(value, Iterable) and not isinstance(value, Iterator):
        return [as_logged(item) for item in value]
    if hasattr(value, "__index__"):
        return int(value)  # NumPy's integers.
    name = None if isinstance(value, Enum) else getattr(value, "name", None)
    return name if isinstance(name, str) else Unrecorded(type(value).__name__)


def _place(node: ir.Node) -> Location | None:
    """A generated statement is placed at the first of the user's that it holds or computes."""
    for statement in [] if node.source else node.walk(ir.Statement):
        for original in (statement, *statement.derived_from):
            if original.source:
                return original.location
    return node.location


def _outline(node: ir.Node) -> str:
    if isinstance(node, ir.Container | ir.Routine):
        return ""  # Its address is its name.
    named = node.routine if isinstance(node, ir.Call) else getattr(node, "variable", node)
    written = {getattr(each.lhs, "name", "?").lower() for each in node.walk(ir.Assignment)}
    words = [type(node).__name__, getattr(named, "name", "").lower()]
    return " ".join(filter(None, [*words, "writing" * bool(written), ", ".join(sorted(written))]))


def text_digest(node: ir.Node) -> str:
    """Layout, comments and letter case do not count. An expression has that of its statement."""
    if isinstance(node, ir.Container | ir.Routine):
        return ""
    originals = (each for s in node.walk(ir.Statement) for each in (s, *s.derived_from))
    codes = [each.source.code for each in originals if each.source]
    codes = codes or [outer.source.code for outer in node.ancestors() if outer.source][:1]
    return f"{zlib.crc32(ascii(codes).lower().replace(' ', '').encode()):08x}"


@contextmanager
def recording(step: Step, root: ir.Node | None, keep: bool) -> Iterator[None]:
    """Log a step, in the step that is under way or else in its tree. A trial is logged nowhere."""
    enclosing = _current.get()
    if not keep:
        pass
    elif enclosing:
        _append(enclosing.steps, step)
    elif isinstance(root, ir.FileContainer):
        config = current_config()
        step.settings = {name: getattr(config, name) for name in SETTINGS}
        _begin(root, step)
    else:
        # It belongs to no tree, so whatever it does to one is logged there as the script's own.
        yield
        return
    token = _current.set(step)
    try:
        with accounted_for():
            yield
        _settle(step)
    finally:
        _current.reset(token)


def note_edit(node: ir.Node) -> None:
    """Log an edit that no transformation made. A run of them is one step."""
    tree = node.root
    assert isinstance(tree, ir.FileContainer)
    step = tree.log[-1] if tree.log else None
    if step is None or (step.transformation, step.outcome) != (EDIT, "applied"):
        _begin(tree, step := Step(EDIT))
        _settle(step)
    # Counting statements for each of thousands of edits would be slow, so the routine must do.
    unit = next(filter(None, map(unit_address, node.ancestors(include_self=True))))
    place = Target(unit, node.location)
    if place not in step.arguments[-8:]:
        step.arguments.append(place)


@contextmanager
def stopping_after(number: int) -> Iterator[None]:
    """End the block just before it would take a later step, and keep what it has done."""
    token = _last_wanted.set(number)
    try:
        with suppress(Interruption):
            yield
    finally:
        _last_wanted.reset(token)


def _begin(tree: ir.FileContainer, step: Step) -> None:
    last = _last_wanted.get()
    if last is not None and len(tree.log) >= last:
        raise Interruption
    _append(tree.log, step)


def _append(steps: list[Step], step: Step) -> None:
    steps.append(step)
    step.number = len(steps)


def _settle(step: Step) -> None:
    """Mark a step as applied, for as long as no transaction around it is rolled back."""
    step.outcome = "undone"
    store(step, vars(step), "outcome", "applied")
