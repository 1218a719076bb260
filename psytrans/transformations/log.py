"""The record of every step taken on a tree. It is kept in `FileContainer.log`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from psytrans import psyir as ir
from psytrans.errors import Location


@dataclass(frozen=True)
class Target:
    """A node as it was when a step began."""

    kind: str
    name: str
    location: Location | None
    #: Positions among `parts`, from the root down.
    path: tuple[int, ...]

    @classmethod
    def of(cls, node: ir.Node) -> "Target":
        path = []
        for inner in node.ancestors(include_self=True):
            siblings = inner.parent.parts(True) if inner.parent else ()
            path += [at for at, sibling in enumerate(siblings) if sibling is inner]
        named = node.routine if isinstance(node, ir.Call) else getattr(node, "variable", node)
        return cls(
            type(node).__name__, getattr(named, "name", ""), node.location, tuple(path[::-1])
        )


@dataclass
class Step:
    """One use of a transformation."""

    transformation: str
    targets: tuple[Target, ...]
    #: The options that differ from their defaults.
    options: dict[str, Any]
    #: "applied", "refused" or "failed".
    outcome: str = "failed"
    #: The code of the obstacle, if it was refused.
    refusal: str = ""
    #: The codes of the obstacles that the user's options overruled.
    overruled: list[str] = field(default_factory=list)
    created: tuple[Target, ...] = ()
    #: The steps that it took in turn.
    steps: list["Step"] = field(default_factory=list)


_current: ContextVar[Step | None] = ContextVar("step", default=None)


@contextmanager
def recording(step: Step, root: ir.Node | None) -> Iterator[None]:
    """Log a step, in the step that is under way or else in its tree; with no root, nowhere."""
    if root is not None:
        enclosing = _current.get()
        (enclosing.steps if enclosing else getattr(root, "log", [])).append(step)
    token = _current.set(step)
    try:
        yield
    finally:
        _current.reset(token)
