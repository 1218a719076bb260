"""Aligning two logs. Only what was applied counts: not refusals, reasons or line numbers."""

from collections.abc import Hashable, Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from psytrans.psyir.log import SETTINGS, Step, Target, shown
from psytrans.tools.record import Recording


def log_differences(first: Recording, second: Recording) -> list[str]:
    """The two logs side by side as in a unified diff; nothing if they are the same."""
    lines = [
        f"~ setting {name}: {first.settings[name]} | {second.settings[name]}"
        for name in SETTINGS
        if name in first.settings and first.settings[name] != second.settings.get(name)
        if name in second.settings
    ]
    lines += _aligned(first, second)
    is_same = all(line.startswith(" ") for line in lines)
    if is_same and first.result != second.result:
        lines.append("~ the steps are alike, but the scripts' own edits gave different programs")
    elif is_same:
        return []
    return [f"--- {first.name}", f"+++ {second.name}", *lines]


def _aligned(first: Recording, second: Recording) -> Iterator[str]:
    ours, theirs = first.applied, second.applied
    keys = [_key(step, first) for step in ours], [_key(step, second) for step in theirs]
    for tag, i, i_end, j, j_end in SequenceMatcher(None, *keys, autojunk=False).get_opcodes():
        if tag == "equal":
            yield from (f"  {_line(step)}" for step in ours[i:i_end])
            continue
        # Steps that differ are paired up again, by transformation alone.
        old, new = ours[i:i_end], theirs[j:j_end]
        names = [step.transformation for step in old], [step.transformation for step in new]
        for tag, a, a_end, b, b_end in SequenceMatcher(None, *names, autojunk=False).get_opcodes():
            if tag != "equal":
                yield from (f"- {_line(step)}" for step in old[a:a_end])
                yield from (f"+ {_line(step)}" for step in new[b:b_end])
                continue
            for one, other in zip(old[a:a_end], new[b:b_end], strict=True):
                yield from (f"- {_line(one)}", f"+ {_line(other)}")
                yield from (f"?   {note}" for note in _contrast(one, first, other, second))


def _line(step: Step) -> str:
    return f"{step.number} {step.call}"


def _options(step: Step, recording: Recording) -> dict[str, Any]:
    """Those that bear on the result. One that repeats a setting is as good as left out."""
    settings = recording.settings | step.settings
    chosen = {k: v for k, v in step.options.items() if k not in settings or v != settings[k]}
    chosen.pop("why", None)
    return recording.own_settings(step) | chosen


def _key(step: Step, recording: Recording) -> Hashable:
    inner = tuple(_key(each, recording) for each in step.steps if each.outcome == "applied")
    return step.transformation, _plain(step.arguments), _plain(_options(step, recording)), inner


def _plain(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _plain(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_plain, value))
    return (value.address, value.outline) if isinstance(value, Target) else repr(value)


def _contrast(one: Step, first: Recording, other: Step, second: Recording) -> list[str]:
    """What differs between two uses of one transformation."""
    notes = []
    for at, (old, new) in enumerate(zip_longest(one.arguments, other.arguments), 1):
        if _plain(old) != _plain(new):
            notes.append(f"argument {at}: {_only(old, new)} | {_only(new, old)}")
    ours, theirs = _options(one, first), _options(other, second)
    for name in dict.fromkeys([*ours, *theirs]):
        values = [shown(side[name]) if name in side else "default" for side in (ours, theirs)]
        if name not in ours or name not in theirs or _plain(ours[name]) != _plain(theirs[name]):
            notes.append(f"{name}: {' | '.join(values)}")
    return notes or ["their inner steps differ"]


def _only(value: Any, other: Any) -> str:
    """The nodes of an argument that another lacks, each with its outline."""
    items, others = ([v] if not isinstance(v, list) else v for v in (value, other))
    known = set(map(_plain, others))
    own = [item for item in items if _plain(item) not in known]
    return ", ".join(map(_outlined, own)) or "-"


def _outlined(item: Any) -> str:
    return f"{item} ({item.outline})" if isinstance(item, Target) and item.outline else shown(item)
