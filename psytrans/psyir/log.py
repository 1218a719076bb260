"""The entries of `FileContainer.log`, and how they read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from psytrans.errors import Location

#: What stands in place of a transformation's name for a run of direct edits.
EDIT = "edit"
#: The settings that transformations read.
SETTINGS = ("device_kind", "reproducible", "reproducible_reductions")


@dataclass(frozen=True)
class Target:
    """A node as it was when a step met it."""

    address: str
    location: Location | None = None
    #: Enough to tell it from its neighbours, such as "Loop j writing flux, u".
    outline: str = ""
    #: A digest of the user's statements in it, which tells it from a node of the same outline.
    text: str = ""

    def __repr__(self) -> str:
        return self.address + (f"@{self.location.line}" if self.location else "")


@dataclass(frozen=True)
class Unrecorded:
    """An option's value that only the script which gave it could make again."""

    kind: str

    def __repr__(self) -> str:
        return f"<{self.kind}>"


@dataclass(eq=False)
class Step:
    """One use of a transformation, or one run of direct edits."""

    transformation: str
    #: What `apply` was given by position: for each parameter, a Target or a list of them.
    arguments: list[Any] = field(default_factory=list)
    #: The options that differ from their defaults, with Targets for nodes and names for symbols.
    options: dict[str, Any] = field(default_factory=dict)
    #: Whether the transformation is one of psytrans's own.
    is_builtin: bool = False
    #: Its place, from 1, in the log or in the step that took it.
    number: int = 0
    #: "applied", "refused" or "failed"; "undone" if it was applied and then rolled back.
    outcome: str = "failed"
    #: The code of the obstacle, if it was refused.
    refusal: str = ""
    #: The codes of the obstacles that the user's options overruled.
    overruled: list[str] = field(default_factory=list)
    created: list[Target] = field(default_factory=list)
    #: The steps that it took in turn.
    steps: list["Step"] = field(default_factory=list)
    #: The SETTINGS that it ran under, which a script may change. An edit or inner step has none.
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def targets(self) -> list[Target]:
        return list(targets_in(self.arguments))

    @property
    def call(self) -> str:
        """What was asked for, such as `ChunkLoopTrans(step.loop1@12, chunksize=8)`."""
        options = [f"{name}={shown(value)}" for name, value in self.options.items()]
        return f"{self.transformation}({', '.join([*map(shown, self.arguments), *options])})"

    @property
    def result(self) -> str:
        words = [f"-> {', '.join(map(repr, self.created))}"] if self.created else []
        words += [f"overruling [{', '.join(self.overruled)}]"] if self.overruled else []
        words += [self.outcome] if self.outcome != "applied" else []
        words += [f"[{self.refusal}]"] if self.refusal else []
        return " ".join(words)

    def __str__(self) -> str:
        return f"{self.number} {self.call} {self.result}".rstrip()

    def lines(self, outer: str = "") -> Iterator[str]:
        """Its own line, and those of its inner steps beneath it."""
        yield f"{'  ' * outer.count('.')}{outer}{self}"
        for inner in self.steps:
            yield from inner.lines(f"{outer}{self.number}.")

    def changed(self, key: str) -> None:
        """Its outcome is stored like an edit, so that a rollback shows. Nothing derives from it."""


class Log(list[Step]):
    """Every step taken on a tree, in order."""

    def __str__(self) -> str:
        return "\n".join(line for step in self for line in step.lines())


def targets_in(value: Any) -> Iterator[Target]:
    if isinstance(value, Target):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from targets_in(item)


def shown(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(shown, value))}]"
    return f"{type(value).__name__}.{value.name}" if isinstance(value, Enum) else repr(value)
