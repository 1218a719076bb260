"""A tree's log as a JSON document, and back."""

import json
import re
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from psytrans import psyir as ir
from psytrans.compat.imports import lookup
from psytrans.config import DEFAULTS_FILE, ConfigError, current_config, load_config
from psytrans.emit import sketch
from psytrans.errors import Location, PsytransError
from psytrans.fortran.files import PathLike
from psytrans.gocean.nodes import PSyLayer
from psytrans.psyir.log import EDIT, SETTINGS, Log, Step, Target, Unrecorded
from psytrans.transformations import Transformation

FORMAT, VERSION = "psytrans log", 1
_OUTCOMES = ("applied", "refused", "failed", "undone")
#: Steps and options that are nested deeper than this are not a log that psytrans wrote.
_MAX_DEPTH = 50
_TOKEN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|\w+|\S""")


class LogError(PsytransError):
    """A recorded log that cannot be read, or replayed."""


@dataclass
class Recording:
    """A log, with what it takes to replay it or to compare it with another."""

    steps: Log
    #: The name of the Fortran file.
    source: str = ""
    #: "fuse", "openmp" or "opencl", if that automatic schedule took steps.
    schedule: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    #: A digest of the program, if the steps do not say all that was done to it.
    result: str | None = None
    #: What messages call it.
    name: str = "the log"

    @classmethod
    def of(cls, tree: ir.FileContainer, schedule: str | None = None) -> "Recording":
        config = current_config()
        recording = cls(Log(tree.log), Path(tree.conventions.path).name, schedule)
        recording.settings = {name: getattr(config, name) for name in SETTINGS}
        recording.settings |= next((s.settings for s in recording.applied if s.settings), {})
        algorithm = tree.algorithm if isinstance(tree, PSyLayer) else None
        if algorithm is not None and any(step.outcome == "applied" for step in algorithm.log):
            number = len(tree.log) + 1
            edit = Step(EDIT, [Target("<algorithm>")], number=number, outcome="applied")
            recording.steps.append(edit)
        if recording.why_not_replayable():
            text = " ".join(sketch(each) for each in (tree, algorithm) if each is not None)
            recording.result = sha256(ascii(_TOKEN.findall(text)).encode()).hexdigest()
        return recording

    @classmethod
    def read(cls, path: PathLike) -> "Recording":
        try:
            data = json.loads(Path(path).read_bytes())
            # JSON can escape half of a character, which could not be printed.
            json.dumps(data, ensure_ascii=False).encode("utf-8", "surrogateescape")
            return _Reader(str(path)).recording(data)
        except OSError as error:
            raise LogError(f"{path}: cannot be read: {error.strerror}") from None
        except json.JSONDecodeError as error:
            raise LogError(f"{path}:{error.lineno}: this is not JSON: {error.msg}") from None
        except (ValueError, RecursionError) as error:
            raise LogError(f"{path}: this is not a recorded log: {error}") from None

    @property
    def applied(self) -> list[Step]:
        return [step for step in self.steps if step.outcome == "applied"]

    def own_settings(self, step: Step) -> dict[str, Any]:
        """Those in which a step differs from the log as a whole."""
        return {k: value for k, value in step.settings.items() if value != self.settings.get(k)}

    def why_not_replayable(self) -> str | None:
        """The first step that only its script could take again."""
        for step in self.applied:
            if reason := why_not_repeatable(step):
                return f"step {step.number}, {step.call}, {reason}"
        return None

    def as_data(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "version": VERSION,
            "source": self.source,
            "schedule": self.schedule,
            "settings": self.settings,
            "result": self.result,
            "steps": [_step_data(step, self.own_settings(step)) for step in self.steps],
        }

    def as_json(self) -> str:
        return json.dumps(self.as_data(), indent=1) + "\n"


def record(tree: ir.FileContainer) -> dict[str, Any]:
    """A tree's log, as data for JSON."""
    return Recording.of(tree).as_data()


def transformation_named(name: str) -> type[Transformation] | None:
    """One of psytrans's own transformations. No other code can be reached from a log."""
    found = lookup(name)
    return found if isinstance(found, type) and issubclass(found, Transformation) else None


def why_not_repeatable(step: Step) -> str | None:
    if step.transformation == EDIT:
        return "edits the tree directly"
    if not step.is_builtin or not transformation_named(step.transformation):
        return "is not one of psytrans's transformations"
    if not _is_plain([step.arguments, step.options]):
        return "was given something that is neither a node of the tree nor a plain value"
    return None


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    is_detached = isinstance(value, Target) and value.address.startswith("<detached")
    return not is_detached and not isinstance(value, Unrecorded)


def _step_data(step: Step, settings: dict[str, Any]) -> dict[str, Any]:
    optional = {
        "options": {name: _value_data(value) for name, value in step.options.items()},
        "settings": settings,
        "own_class": not step.is_builtin and step.transformation != EDIT,
        "refusal": step.refusal,
        "overruled": step.overruled,
        "created": _value_data(step.created),
        "steps": [_step_data(inner, {}) for inner in step.steps],
    }
    return {
        "transformation": step.transformation,
        "arguments": _value_data(step.arguments),
        "outcome": step.outcome,
    } | {key: value for key, value in optional.items() if value}


def _value_data(value: Any) -> Any:
    match value:
        case Target(address, location, outline, text):
            line = location and location.line
            return {"node": address, "line": line, "outline": outline, "text": text}
        case Unrecorded(kind):
            return {"object": kind}
        case ir.Operator():
            return {"operator": value.name}
        case ir.Intrinsic():
            return {"intrinsic": value.name}
        case dict():
            return {"dict": {key: _value_data(item) for key, item in value.items()}}
        case list():
            return [_value_data(item) for item in value]
    return value


class _Reader:
    """Checks a document as it reads it, and says where it is at fault."""

    def __init__(self, path: str) -> None:
        self.path, self.place, self.source = path, "", ""

    def fault(self, reason: str) -> LogError:
        return LogError(f"{self.path}: {self.place}{reason}")

    def entry(self, data: dict[str, Any], key: str, kind: type, default: Any = None) -> Any:
        value = data.get(key)
        if value is not None and not isinstance(value, kind):
            words = {str: "text", list: "a list", dict: "an object", bool: "true or false"}
            raise self.fault(f"'{key}' must be {words.get(kind, 'a whole number')}")
        return default if value is None else value

    def recording(self, data: Any) -> Recording:
        if not isinstance(data, dict) or data.get("format") != FORMAT or "steps" not in data:
            raise self.fault("this is not a log that --record wrote")
        if data.get("version") != VERSION:
            raise self.fault(
                f"the log has format version {data.get('version')!r}, "
                f"and this psytrans reads version {VERSION}"
            )
        self.source = self.entry(data, "source", str, "")
        schedule, result = self.entry(data, "schedule", str), self.entry(data, "result", str)
        settings = self.settings(data)
        return Recording(Log(self.steps(data)), self.source, schedule, settings, result, self.path)

    def settings(self, data: dict[str, Any]) -> dict[str, Any]:
        settings: dict[str, Any] = self.entry(data, "settings", dict, {})
        if unknown := settings.keys() - SETTINGS:
            raise self.fault(f"a log cannot hold the setting '{min(unknown)}'")
        try:
            parsed = load_config(DEFAULTS_FILE, settings) if settings else None
        except ConfigError as error:
            raise self.fault(str(error)) from None
        return {name: getattr(parsed, name) for name in settings}

    def steps(self, data: dict[str, Any], outer: str = "") -> list[Step]:
        if outer.count(".") > _MAX_DEPTH:
            raise self.fault("the steps are nested too deeply")
        entries = enumerate(self.entry(data, "steps", list, []), 1)
        return [self.step(entry, number, outer) for number, entry in entries]

    def step(self, data: Any, number: int, outer: str) -> Step:
        self.place = f"step {outer}{number}: "
        if not isinstance(data, dict) or not self.entry(data, "transformation", str):
            raise self.fault("it names no transformation")
        if data.get("outcome") not in _OUTCOMES:
            raise self.fault(f"'outcome' must be one of {', '.join(_OUTCOMES)}")
        return Step(
            data["transformation"],
            self.value(self.entry(data, "arguments", list, [])),
            self.value({"dict": self.entry(data, "options", dict, {})}),
            is_builtin=not self.entry(data, "own_class", bool),
            number=number,
            outcome=data["outcome"],
            refusal=self.entry(data, "refusal", str, ""),
            overruled=list(map(str, self.entry(data, "overruled", list, []))),
            created=self.value(self.entry(data, "created", list, [])),
            settings=self.settings(data),
            steps=self.steps(data, f"{outer}{number}."),  # Last, as it changes `place`.
        )

    def value(self, data: Any, depth: int = 0) -> Any:
        if depth > _MAX_DEPTH:
            raise self.fault("a value is nested too deeply")
        match data:
            case {"node": str(address)}:
                line = self.entry(data, "line", int)
                location = Location(self.source, line) if line else None
                outline, text = (self.entry(data, key, str, "") for key in ("outline", "text"))
                return Target(address, location, outline, text)
            case {"object": str(kind)}:
                return Unrecorded(kind)
            case {"operator": str(name)} if name in ir.Operator.__members__:
                return ir.Operator[name]
            case {"intrinsic": str(name)} if name in ir.Intrinsic.__members__:
                return ir.Intrinsic[name]
            case {"dict": dict(items)}:
                return {key: self.value(item, depth + 1) for key, item in items.items()}
            case dict():
                raise self.fault(f"{json.dumps(data)[:80]} is not a node or a value")
            case list():
                return [self.value(item, depth + 1) for item in data]
        return data
