"""A tree's log as a script that `-s` runs, for a user to read and edit."""

from collections.abc import Iterator
from enum import Enum
from itertools import groupby
from textwrap import indent
from typing import Any

from psytrans import psyir as ir
from psytrans import transformations
from psytrans.config import DEFAULTS_FILE, load_config
from psytrans.psyir.log import Step, Target
from psytrans.tools.record import Recording, why_not_repeatable

_WIDTH = 92


def recipe(tree: ir.FileContainer) -> str:
    recording, defaults = Recording.of(tree), load_config(DEFAULTS_FILE)
    script = _Script()
    blocks = []
    for settings, steps in groupby(recording.applied, lambda s: recording.settings | s.settings):
        block = "\n".join(line for step in steps for line in script.statement(step))
        if changed := {k: v for k, v in settings.items() if v != getattr(defaults, k)}:
            script.imports |= {("psytrans.config", n) for n in ("load_config", "using_config")}
            opening = f"with using_config(load_config(overrides={changed!r})):"
            block = f"{opening}\n{indent(block, '    ')}"
        blocks.append(block)
    body = "\n".join(["at = psyir.find", *blocks]) if blocks else "pass"
    head = f"# The steps that were applied to {recording.source!a}. Run this with psytrans -s."
    sections = [head, "\n".join(script.import_lines())]
    return (
        "\n\n".join(filter(None, sections)) + f"\n\n\ndef trans(psyir):\n{indent(body, '    ')}\n"
    )


class _Script:
    def __init__(self) -> None:
        self.imports: set[tuple[str, str]] = set()

    def import_lines(self) -> Iterator[str]:
        for module in sorted({module for module, _ in self.imports}):
            names = sorted(name for its, name in self.imports if its == module)
            line = f"from {module} import {', '.join(names)}"
            yield line if len(line) <= _WIDTH else _call(f"from {module} import ", names)

    def statement(self, step: Step) -> Iterator[str]:
        name = step.transformation
        if reason := why_not_repeatable(step):
            self.imports.add(("psytrans", "PsytransError"))
            message = f"write step {step.number} by hand: {step.call} {reason}"
            yield _call("raise PsytransError", [ascii(message)])
            return
        package = "transformations" if name in transformations.__all__ else "gocean"
        self.imports.add((f"psytrans.{package}", name))
        lines = sorted({target.location.line for target in step.targets if target.location})
        if lines:
            yield f"# Line {lines[0]}" if len(lines) == 1 else f"# Lines {lines[0]} to {lines[-1]}"
        options = [f"{option}={self.literal(value)}" for option, value in step.options.items()]
        yield _call(f"{name}().apply", [*map(self.literal, step.arguments), *options])

    def literal(self, value: Any) -> str:
        if isinstance(value, Target):
            return f"at({value.address!a})"
        if isinstance(value, list):
            return _call("", list(map(self.literal, value)), "[]")
        if isinstance(value, dict):
            return _call("", [f"{key!a}: {self.literal(v)}" for key, v in value.items()], "{}")
        if isinstance(value, Enum):
            self.imports.add(("psytrans.psyir", type(value).__name__))
            return f"{type(value).__name__}.{value.name}"
        return ascii(value)


def _call(head: str, items: list[str], brackets: str = "()") -> str:
    """On one line if that is short enough, and else an item to a line."""
    line = f"{head}{brackets[0]}{', '.join(items)}{brackets[1]}"
    if len(line) <= _WIDTH and "\n" not in line:
        return line
    inner = indent("".join(f"{item},\n" for item in items), "    ")
    return f"{head}{brackets[0]}\n{inner}{brackets[1]}"
