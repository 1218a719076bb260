"""Taking the steps of a recorded log again."""

from dataclasses import fields, replace
from types import UnionType
from typing import Any, get_args, get_origin

from psytrans import psyir as ir
from psytrans.config import (
    DEFAULTS_FILE,
    Config,
    ConfigError,
    current_config,
    load_config,
    using_config,
)
from psytrans.errors import PsytransError
from psytrans.fortran.files import PathLike
from psytrans.psyir.log import Step, Target
from psytrans.tools.record import LogError, Recording, transformation_named
from psytrans.transformations.log import as_logged


def replay(tree: ir.FileContainer, log: Recording | PathLike) -> None:
    """Apply a log's steps to a tree. If one does not fit, the tree is left as it was."""
    recording = log if isinstance(log, Recording) else Recording.read(log)
    if reason := recording.why_not_replayable():
        raise LogError(f"{recording.name}: this log can be compared but not replayed: {reason}")
    with using_config(recorded_config(recording, current_config())), ir.transaction():
        for step in recording.applied:
            try:
                _repeat(step, tree)
            except PsytransError as error:
                raise LogError(
                    f"{recording.name}: step {step.number} does not fit {tree.conventions.path}\n"
                    f"  {step.call}\n{error}\n"
                    "Try: record the log again from this source."
                ) from None


def recorded_config(recording: Recording, config: Config) -> Config:
    """The settings under which a log was recorded. They overrule defaults, but not the user."""
    defaults = load_config(DEFAULTS_FILE)
    try:
        recorded = load_config(DEFAULTS_FILE, recording.settings)
    except ConfigError as error:
        raise LogError(f"{recording.name}: {error}") from None
    for name in recording.settings:
        wanted = getattr(config, name)
        if wanted not in (getattr(recorded, name), getattr(defaults, name)):
            raise LogError(
                f"{recording.name}: this was recorded with {name}={getattr(recorded, name)}, "
                f"so it cannot give {name}={wanted}"
            )
    return replace(config, **{name: getattr(recorded, name) for name in recording.settings})


def _repeat(step: Step, tree: ir.FileContainer) -> None:
    kind = transformation_named(step.transformation)
    assert kind is not None
    options = _resolved(step.options, tree)
    for option in (option for option in fields(kind) if option.name in options):
        if not _fits(options[option.name], option.type):
            raise LogError(f"'{option.name}' cannot be {step.options[option.name]!r}.")
    try:
        kind().apply(*_resolved(step.arguments, tree), options=options)
    except NotImplementedError:
        raise LogError(f"{step.transformation} is only a base class.") from None
    if new := [code for code in tree.log[-1].overruled if code not in step.overruled]:
        raise LogError(f"Its options would now overrule an obstacle that is new: [{new[0]}].")


def _resolved(value: Any, tree: ir.FileContainer) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(item, tree) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, tree) for item in value]
    if not isinstance(value, Target):
        return value
    node = tree.find(value.address)
    if (outline := as_logged(node).outline) != value.outline:
        raise LogError(
            f"{node.location}: {value.address} was '{value.outline}', and is now '{outline}'."
        )
    return node


def _fits(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return any(_fits(value, part) for part in parts)
    if origin in (dict, None) or not isinstance(origin, type):
        kind = origin or kind
        return kind is Any or not isinstance(kind, type) or isinstance(value, kind)
    return isinstance(value, list) and all(_fits(item, parts[0]) for item in value)
