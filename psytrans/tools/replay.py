"""Taking the steps of a recorded log again."""

from dataclasses import fields, replace
from inspect import signature
from types import UnionType
from typing import Any, get_args, get_origin

from psytrans import psyir as ir
from psytrans.config import DEFAULTS_FILE, Config, current_config, load_config, using_config
from psytrans.errors import PsytransError
from psytrans.fortran.files import PathLike
from psytrans.psyir.log import Step, Target
from psytrans.tools.record import LogError, Recording, transformation_named
from psytrans.transformations.log import as_logged, text_digest


def replay(tree: ir.FileContainer, log: Recording | PathLike) -> None:
    """Apply a log's steps to a tree. If one does not fit, the tree is left as it was."""
    recording = log if isinstance(log, Recording) else Recording.read(log)
    if reason := recording.why_not_replayable():
        raise LogError(f"{recording.name}: this log can be compared but not replayed: {reason}")
    config = recorded_config(recording, current_config())
    with ir.transaction():
        for step in recording.applied:
            try:
                with using_config(replace(config, **step.settings)):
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
    for name, recorded in recording.settings.items():
        wanted = getattr(config, name)
        if wanted not in (recorded, getattr(defaults, name)):
            raise LogError(
                f"{recording.name}: this was recorded with {name}={recorded}, "
                f"so it cannot give {name}={wanted}"
            )
    return replace(config, **recording.settings)


def _repeat(step: Step, tree: ir.FileContainer) -> None:
    kind = transformation_named(step.transformation)
    assert kind is not None
    options = _resolved(step.options, tree, step)
    for option in (option for option in fields(kind) if option.name in options):
        if not _fits(options[option.name], option.type):
            raise LogError(f"'{option.name}' cannot be {step.options[option.name]!r}.")
    # A log names every option, so that none escapes the check above.
    if kind.positional and len(step.arguments) >= len(signature(kind.rewrite).parameters):
        raise LogError("It has too many arguments.")
    logged = len(tree.log)
    try:
        kind().apply(*_resolved(step.arguments, tree, step), options=options)
    except NotImplementedError:
        raise LogError(f"{step.transformation} is only a base class.") from None
    if len(tree.log) == logged:
        raise LogError("It names no node of this file.")
    if new := [code for code in tree.log[-1].overruled if code not in step.overruled]:
        raise LogError(f"Its options would now overrule an obstacle that is new: [{new[0]}].")


def _resolved(value: Any, tree: ir.FileContainer, step: Step) -> Any:
    if isinstance(value, dict):
        return {key: _resolved(item, tree, step) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolved(item, tree, step) for item in value]
    if not isinstance(value, Target):
        return value
    node = tree.find(value.address)
    now, place = as_logged(node), f"{node.location}: {value.address}"
    if now.outline != value.outline:
        raise LogError(f"{place} was '{value.outline}', and is now '{now.outline}'.")
    if value.text and now.text != value.text:
        for peer in (node.ancestor(ir.Routine) or tree).walk(type(node)):
            if text_digest(peer) == value.text and as_logged(peer).outline == value.outline:
                raise LogError(f"{place} is other code now. What it was is at {peer.location}.")
        if step.overruled:
            raise LogError(f"{place} has changed since [{step.overruled[0]}] was overruled there.")
    return node


def _fits(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return any(_fits(value, part) for part in parts)
    if origin in (dict, None) or not isinstance(origin, type):
        kind = origin or kind
        return kind is Any or not isinstance(kind, type) or isinstance(value, kind)
    return isinstance(value, list) and all(_fits(item, parts[0]) for item in value)
