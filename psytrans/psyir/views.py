"""Nodes, symbols and lowered code in four formats, all derived from their declared fields.

A thing is first flattened into lines of plain data, with no recursion: expressions can be deep.
"""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

from psytrans.errors import PsytransError
from psytrans.psyir import services
from psytrans.psyir.fields import Attribute, Child, Named

FORMATS = ("default", "names", "debug", "json")
#: The formats that leave nothing out.
DETAILED = ("debug", "json")
_BARE = re.compile(r"[\w$%./:*#@+-]+(?:\([^\n]*\))?")

#: Gives what the analyses know of a thing.
Details = Callable[[Any], dict[str, Any]]
Parts = list[tuple[str, Any]]


class Line(NamedTuple):
    """One thing, without its parts. They are the deeper lines that follow."""

    thing: Any
    depth: int
    #: The field of its parent that holds it, if that has a name.
    role: str
    name: str
    fields: dict[str, Any]
    details: dict[str, Any]


class Viewable:
    """A node or a symbol."""

    def view(
        self, depth: int = 0, colour: bool = True, indent: str = "    ", *, format: str = "default"
    ) -> str:
        """It and all beneath it, one to a line, in one of `FORMATS`.

        `colour` is accepted for scripts, and has no effect.
        """
        return view([self], format, depth, indent)

    def node_str(self, colour: bool = True) -> str:
        """Its own line of `view`."""
        return repr(self)

    def __repr__(self) -> str:
        return _label(_Flattener(None, False).line(self, 0, "")[0])


def view(things: list[Any], format: str, depth: int = 0, indent: str = "    ") -> str:
    """Things of one tree. In JSON, one thing is an object and any other number a list."""
    require_format(format)
    details = services.details_for(things[0]) if things and format in DETAILED else None
    lines = list(flatten(things, details, declarations=format in DETAILED))
    if format == "json":
        return as_json(lines, as_list=len(things) != 1) + "\n"
    return "".join(f"{indent * depth}{text}\n" for text in as_text(lines, format, indent))


def require_format(format: str) -> None:
    if format not in FORMATS:
        raise PsytransError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")


def flatten(things: Iterable[Any], details: Details | None, declarations: bool) -> Iterator[Line]:
    """`declarations` brings in the symbols and declarations of each scope."""
    flattener = _Flattener(details, declarations)
    stack = [(thing, 0, "") for thing in things][::-1]
    while stack:
        line, parts = flattener.line(*stack.pop())
        yield line
        stack += [(part, line.depth + 1, role) for role, part in reversed(parts)]


class _Flattener:
    def __init__(self, details: Details | None, declarations: bool) -> None:
        self.details, self.declarations = details, declarations
        #: The device functions that have been shown. A later call only names its function.
        self.shown: set[int] = set()

    def line(self, thing: Any, depth: int, role: str) -> tuple[Line, Parts]:
        parts: Parts = []
        spelling: dict[str, Any] = {}
        if _is_record(thing):
            fields, parts = self._record(thing)
        elif isinstance(thing, Named):
            fields = {name: getattr(thing, name) for name in thing.shown}
        elif _is_node(thing):
            fields, spelling = _node_fields(thing)
            # Lowered code only refers to the nodes that it came from.
            parts = self._node_parts(thing) if "." not in role else []
        else:
            fields = {"value": thing}
        fields = {name: plain(value) for name, value in fields.items() if value is not None}
        texts = (text for name, text in fields.items() if name != "type" and isinstance(text, str))
        details = plain(spelling | self.details(thing)) if self.details else {}
        role = role if self.details or not _is_node(thing) else ""
        return Line(
            thing, depth, role, fields.get("name") or next(texts, ""), fields, details
        ), parts

    def _node_parts(self, node: Any) -> Parts:
        children, parts = node.nodes, []
        roles = {
            children[field.position]: name
            for name, field in _declared(node.__class__, Child).items()
            if -len(children) <= field.position < len(children)
        }
        if self.declarations and node.nearest_scope() is node:
            parts += [("", symbol) for symbol in symbols_of(node.symbol_table)]
        return parts + [(roles.get(part, ""), part) for part in node.parts(self.declarations)]

    def _record(self, record: Any) -> tuple[dict[str, Any], Parts]:
        is_function = hasattr(record, "parameters")
        if is_function:
            if id(record) in self.shown:
                return {"name": record.name}, []
            self.shown.add(id(record))
        fields, parts = {}, []
        for field in dataclasses.fields(record):
            value = getattr(record, field.name)
            own = list(_items(field.name, value))
            if any(_is_record(item) for _, item in own):
                parts += own
            elif own and value != field.default and not callable(value):
                fields[field.name] = value
                # A place reads as its name, but may hold the subscripts that pick it.
                picks = _items(f"{field.name}.subscripts", getattr(value, "subscripts", ()))
                parts += [(role, item) for role, item in picks if _is_record(item)]
        return fields, parts


def symbols_of(table: Any) -> list[Any]:
    """A table's symbols, whichever statements were parsed first and whatever was looked up."""
    own = (s for s in table.symbols if not s.unlisted_import or any(table.nodes_naming(s.name)))
    return sorted(own, key=lambda symbol: symbol.name.lower())


def can_view(thing: Any) -> bool:
    return isinstance(thing, Viewable) or _is_record(thing)


def _is_node(thing: Any) -> bool:
    return isinstance(thing, Viewable) and not isinstance(thing, Named)


def _is_record(thing: Any) -> bool:
    """Whether it is a dataclass that has no way of its own to be written on one line."""
    return dataclasses.is_dataclass(thing) and not _has_spelling(thing)


def _has_spelling(thing: Any) -> bool:
    return thing.__class__.__str__ is not object.__str__


@cache
def _declared(kind: type, sort: type) -> dict[str, Any]:
    bases = reversed(kind.__mro__)
    return {name: f for base in bases for name, f in vars(base).items() if isinstance(f, sort)}


def _node_fields(node: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields that are set: those that bear on meaning, and those that only affect spelling."""
    node.expand()
    is_call = "routine" in _declared(node.__class__, Child) and node.nodes
    name = "%".join(part.name for part in node.routine.path) if is_call else None
    meaning: dict[str, Any] = {"name": name or getattr(node, "name", None)}
    spelling: dict[str, Any] = {}
    for key, field in _declared(node.__class__, Attribute).items():
        value = vars(node)[key]
        if value != field.default:
            if field.shown_as:
                key, value = field.shown_as, getattr(node, field.shown_as)
            key = "name" if key == "symbol" else key
            (meaning if field.compare or key == "name" else spelling)[key] = value
    return meaning, spelling


def _items(role: str, value: Any, is_inner: bool = False) -> Iterator[tuple[str, Any]]:
    """What a field holds. The items of an inner tuple are told apart by their positions."""
    value = list(value.items()) if isinstance(value, dict) else value
    if type(value) not in (tuple, list):
        yield role, value
        return
    for at, item in enumerate(value):
        yield from _items(f"{role}.{at}" if is_inner else role, item, True)


def plain(value: Any) -> Any:
    """A value as data for JSON. A node stands as its Fortran, or else as its place."""
    if isinstance(value, Named | Enum):
        return value.name
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if _is_node(value):
        is_expression = not getattr(value, "is_statement", value.holds_statements)
        return value.debug_string().strip() if is_expression else _mention(value)
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=str)
    if type(value) in (tuple, list):
        return list(map(plain, value))
    if hasattr(value, "_asdict") and not _has_spelling(value):
        return plain(value._asdict())
    return str(value)


def _mention(node: Any) -> str:
    name = _Flattener(None, False).line(node, 0, "")[0].name if not node.is_simple else ""
    return " ".join(filter(None, [type(node).__name__, name, str(node.location or "")]))


def spelt(value: Any) -> str:
    """Plain data on one line. Text is quoted unless it is one word."""
    if isinstance(value, list):
        return f"[{', '.join(map(spelt, value))}]"
    if isinstance(value, dict):
        return f"{{{_pairs(value)}}}"
    return value if isinstance(value, str) and _BARE.fullmatch(value) else repr(value)


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={spelt(value)}" for name, value in values.items())


def _label(line: Line) -> str:
    return f"{type(line.thing).__name__}[{_pairs(line.fields)}]"


def as_text(lines: Iterable[Line], format: str, indent: str) -> Iterator[str]:
    for line in lines:
        if format == "names":
            text = f"{type(line.thing).__name__} {line.name}".rstrip().partition("\n")[0]
        else:
            text = f"{line.role}: " * bool(line.role) + _label(line)
            text += f" {spelt(line.details)}" * bool(line.details)
        yield indent * line.depth + text


def as_json(lines: list[Line], as_list: bool) -> str:
    """Nested objects, one to a line. `json.dumps` alone would recurse."""
    import json  # Every run loads this module, and few need JSON.

    texts = []
    for at, line in enumerate(lines, 1):
        head = {"kind": type(line.thing).__name__, "name": line.name, "role": line.role}
        own = json.dumps(head | {"fields": line.fields, "details": line.details})
        text = f'{" " * line.depth}{own[:-1]}, "children": ['
        following = lines[at].depth if at < len(lines) else 0
        if following <= line.depth:
            text += "]}" * (line.depth - following + 1) + "," * (at < len(lines))
        texts.append(text)
    return "\n".join(["[", *texts, "]"] if as_list else texts)
