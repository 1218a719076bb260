"""A program that loads a routine's inputs from a file, calls it, and saves all its variables.

The code for a module's routine or variables goes into that module, where private names can be seen.
It is BIND(C), which lets the program call it even if the module hides every name by default.

In the files, each variable has a header of 8-byte integers (whether it is there, the length of a
string, its lower bounds and its upper bounds), and then its elements or components. In an array of
structures, each component has one header for all the elements.
"""

from collections.abc import Iterator
from itertools import count
from math import prod
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from psytrans import psyir as ir
from psytrans.analysis import integer_value, value_of
from psytrans.tools.verify.errors import needs_driver
from psytrans.tools.verify.variables import Item, Subject, Value, Values

#: The line that is printed after the first call. What follows it is not compared.
END_OF_FIRST_CALL = "<psytrans: end of the first call>"
ROUNDING_MODES = ("nearest", "up", "down")

_MAIN = f"""\
program vfy_main
use, intrinsic :: ieee_arithmetic
implicit none
integer :: calls, mode, turn, source, sink, times
integer(8) :: ticks, rate
interface
{{interfaces}}
end interface
open (newunit=source, file='vfy_plan', action='read')
read (source, *) calls, mode
close (source)
open (newunit=times, file='vfy_times')
call system_clock(count_rate=rate)
do turn = 1, calls
open (newunit=source, file='vfy_inputs', access='stream', action='read')
sink = 0
if (turn <= 2) open (newunit=sink, file='vfy_outputs'//achar(48 + turn), access='stream')
{{loads}}
if (mode == 1) call ieee_set_rounding_mode(ieee_up)
if (mode == 2) call ieee_set_rounding_mode(ieee_down)
call vfy_call(source, sink, ticks)
close (source)
if (sink /= 0) then
{{saves}}
close (sink)
end if
write (times, *) ticks, rate
flush (times)
if (turn == 1) print '(a)', '{END_OF_FIRST_CALL}'
end do
end program"""
_TRANSFER = ["integer :: vfy_in, vfy_out", "integer(8) :: vfy_ticks"]
_LOCALS = [
    "intrinsic :: allocated, any, associated, lbound, len, system_clock, ubound",
    "integer(8) :: vfy_head(32), vfy_last(32), vfy_start",
    f"integer :: {', '.join(f'vfy_i{n}' for n in range(15))}",
]


class Harness:
    """The Fortran that calls one routine, with some of its optional arguments."""

    def __init__(self, subject: Subject, values: Values) -> None:
        self._subject = subject
        #: The statements to add to each module, by its lower-case name.
        self.additions: dict[str, list[str]] = {}
        #: The program, with the routines that belong to no module.
        self.main: list[str] = []
        names = ["vfy_call"]
        self._add(subject.routine.host, "vfy_call", self._call(values))
        for number, (home, items) in enumerate(subject.statics.items()):
            common = _common(home, items) if isinstance(home, str) else []
            for verb, transfer in (("load", _load), ("save", _save)):
                body = [line for item in items for line in transfer(item, _Place(item.symbol.name))]
                names.append(f"vfy_{verb}{number}")
                self._add(home, names[-1], [*common, *_TRANSFER, *_LOCALS, *body])
        calls = [f"call {name}(source, sink, ticks)" for name in names]
        self.main += _MAIN.format(
            interfaces="\n".join(line for name in names for line in _routine(name, _TRANSFER)),
            loads="\n".join(calls[1::2]),
            saves="\n".join(calls[2::2]),
        ).splitlines()

    def _add(self, home: Any, name: str, body: list[str]) -> None:
        is_module = isinstance(home, ir.Container)
        lines = self.additions.setdefault(home.name.lower(), []) if is_module else self.main
        lines += _routine(name, body)

    def _call(self, values: Values) -> list[str]:
        routine, result = self._subject.routine, self._subject.result
        arguments, own = self._subject.arguments, self._subject.own
        local = {item: f"vfy_{number}" for number, item in enumerate(own)}
        uses = [line for item in own for line in _import(item, routine.host)]
        lines = [*dict.fromkeys(uses), *_TRANSFER, *_LOCALS]
        for item in own:
            is_pointer = item.symbol.has("pointer") and item is not result
            storage = "pointer" if is_pointer else "allocatable, target"
            storage += ", contiguous" * (is_pointer and item.rank > 0)
            declared = _type(item, routine.host, ":")
            lines.append(f"{declared}, {storage} :: {local[item]}{_colons(item.rank)}")
        if routine.host is None:
            lines += _interface(self._subject)
        for item in arguments:
            lines += _load(item, _Place(local[item], is_local=True))
        actuals = ", ".join(
            f"{item.symbol.name}={local[item]}"
            for item in arguments
            if values[item.name].data is not None or not item.symbol.has("optional")
        )
        return [
            *lines,
            "call system_clock(vfy_start)",
            f"{f'{local[result]} =' if result else 'call'} {routine.name}({actuals})",
            "call system_clock(vfy_ticks)",
            "vfy_ticks = vfy_ticks - vfy_start",
            "if (vfy_out == 0) return",
            *(line for item in own for line in _save(item, _Place(local[item], is_local=True))),
        ]

    def write_inputs(self, path: Path, values: Values) -> None:
        with path.open("wb") as file:
            for item in self._subject.inputs:
                _write(file, item, values)

    def read_outputs(self, path: Path) -> Values:
        values: Values = {}
        with path.open("rb") as file:
            for item in self._subject.outputs:
                _read(file, item, values)
        return values


# Declarations


def _routine(name: str, body: list[str]) -> list[str]:
    return [f"subroutine {name}(vfy_in, vfy_out, vfy_ticks) bind(c)", *body, "end subroutine"]


def _colons(rank: int) -> str:
    return f"({','.join(':' * rank)})" if rank else ""


def _import(item: Item, host: Any) -> list[str]:
    kind = item.derived_type
    if kind is None or kind.scope is host:
        return []
    return [f"use {kind.scope.name}, only: {_type_name(item, host)} => {kind.name}"]


def _type_name(item: Item, host: Any) -> str:
    return f"{'' if item.derived_type.scope is host else 'vfy_'}{item.derived_type.name}"


def _type(item: Item, host: Any, open_length: str) -> str:
    if item.type is None:
        is_class = item.symbol.has("class") and (item.is_deferred or open_length == "*")
        return f"{'class' if is_class else 'type'}({_type_name(item, host)})"
    if item.is_text:
        length = _length(item)
        is_open = length is None or (open_length == ":" and not item.is_deferred)
        return f"character({(':' if item.is_deferred else open_length) if is_open else length})"
    return str(item.type)


def _interface(subject: Subject) -> list[str]:
    """An external routine's interface, which assumed-shape and optional arguments need."""
    routine, result, own = subject.routine, subject.result, subject.own
    lines = list(dict.fromkeys(line for item in own for line in _import(item, None)))
    for item in own:
        words = ("optional", "value", "allocatable", "pointer", "contiguous", "target")
        attributes = "".join(f", {word}" for word in words if item.symbol.has(word))
        attributes += ", intent(out)" * (item.symbol.intent is ir.Intent.WRITE)
        uppers = {upper for _, upper in item.symbol.shape if isinstance(upper, ir.Extent)}
        if uppers - {ir.Extent.ASSUMED_SIZE} or not item.rank:
            shape = _colons(item.rank)
        else:
            shape = _constant_shape(item) if item is result else f"({'1,' * (item.rank - 1)}*)"
        lines.append(f"{_type(item, None, '*')}{attributes} :: {item.name}{shape}")
    dummies = ", ".join(item.name for item in subject.arguments)
    header = f"{routine.form} {routine.name}({dummies}) {routine.binding}"
    return ["interface", header, *lines, f"end {routine.form}", "end interface"]


def _constant_shape(item: Item) -> str:
    pairs = [(value_of(lower), value_of(upper)) for lower, upper in item.symbol.shape]
    if any(None in pair for pair in pairs):
        raise needs_driver(f"verify cannot declare '{item.name}', whose bounds are not constant")
    return f"({','.join(f'{lower}:{upper}' for lower, upper in pairs)})" if pairs else ""


def _common(block: str, items: list[Item]) -> list[str]:
    lines = [line for item in items for line in _import(item, None)]
    for item in items:
        shape = _colons(item.rank) if item.is_deferred else _constant_shape(item)
        pointer = ", pointer" * item.is_deferred
        lines.append(f"{_type(item, None, '*')}{pointer} :: {item.symbol.name}{shape}")
    return [*lines, f"common /{block}/ {', '.join(item.symbol.name for item in items)}"]


# Transfers


class _Place(NamedTuple):
    """A variable, or a component of each element of the arrays that some loops run through."""

    text: str
    loops: tuple[str, ...] = ()
    #: Whether it is the harness's own variable, which is allocated whatever the dummy is.
    is_local: bool = False

    def part(self, item: Item, part: Item) -> "_Place":
        counters = [f"vfy_i{len(self.loops) + at}" for at in range(item.rank)]
        loops = [
            f"do {counter} = lbound({self.text}, {at}), ubound({self.text}, {at})"
            for at, counter in enumerate(counters, 1)
        ]
        subscripts = f"({','.join(counters)})" * bool(counters)
        return _Place(f"{self.text}{subscripts}%{part.symbol.name}", (*self.loops, *loops[::-1]))

    def each(self, *statements: str) -> list[str]:
        return [*self.loops, *statements, *["end do"] * len(self.loops)]


def _load(item: Item, place: _Place) -> Iterator[str]:
    name, rank = place.text, item.rank
    if item.symbol.has("pointer"):
        yield from place.each(f"nullify ({name})")
    elif item.is_deferred:
        yield from place.each(f"if (allocated({name})) deallocate ({name})")
    yield f"read (vfy_in) vfy_head(:{2 + 2 * rank})"
    yield "if (vfy_head(1) == 1) then"
    if item.is_deferred or place.is_local:
        bounds = ",".join(f"vfy_head({3 + at}):vfy_head({3 + rank + at})" for at in range(rank))
        is_fixed = item.is_deferred and _length(item) is not None
        length = "character(vfy_head(2)) :: " if item.is_text and not is_fixed else ""
        yield from place.each(f"allocate ({length}{name}{f'({bounds})' * bool(rank)})")
    if item.type:
        yield from place.each(f"read (vfy_in) {name}")
    for part in item.parts:
        yield from _load(part, place.part(item, part))
    yield "end if"


def _save(item: Item, place: _Place) -> Iterator[str]:
    name = place.text
    is_pointer = item.symbol.has("pointer") and (item.symbol.is_argument or not place.is_local)
    inquiry = "associated" if is_pointer else "allocated"
    condition = f"if ({inquiry}({name})) " if item.is_deferred or place.is_local else ""
    length = f"len({name})" if item.is_text else "0"
    bounds = f", lbound({name}), ubound({name})" * bool(item.rank)
    head = f"vfy_head(:{2 + 2 * item.rank})"
    describe = ["vfy_head = 0", f"{condition}{head} = [1, {length}{bounds}]"]
    yield "vfy_head = 0"
    yield from place.each(*describe)
    if place.loops and item.is_deferred:
        yield "vfy_last = vfy_head"
        stop = f"error stop 'the size of {item.name} varies between elements'"
        yield from place.each(*describe, "if (any(vfy_head /= vfy_last)) then", stop, "end if")
    yield f"write (vfy_out) {head}"
    yield "if (vfy_head(1) == 1) then"
    if item.type:
        yield from place.each(f"write (vfy_out) {name}")
    for part in item.parts:
        yield from _save(part, place.part(item, part))
    yield "end if"


def _axes_in_file(item: Item) -> list[int]:
    """From the fastest to the slowest: its own, and then those of each array that holds it."""
    axes = count()
    groups = [[next(axes) for _ in range(outer.rank)] for outer in item.path]
    return [axis for group in reversed(groups) for axis in group]


def _write(file: BinaryIO, item: Item, values: Values) -> None:
    data, lowers = values.get(item.name, Value(None))
    if data is None:
        file.write(np.zeros(2 + 2 * item.rank, np.int64).tobytes())
        return
    own = slice(data.ndim - item.rank, None)
    uppers = np.add(lowers[own], data.shape[own]) - 1
    file.write(np.array([1, data.dtype.itemsize, *lowers[own], *uppers], np.int64).tobytes())
    if item.type:
        file.write(data.transpose(_axes_in_file(item)).tobytes("F"))
    for part in item.parts:
        _write(file, part, values)


def _read(file: BinaryIO, item: Item, values: Values) -> None:
    has, length, *bounds = np.fromfile(file, np.int64, 2 + 2 * item.rank).tolist()
    if not has:
        values[item.name] = Value(None)
        return
    outer = values[item.parent.name] if item.parent else Value(np.empty(()))
    lowers, uppers = bounds[: item.rank], bounds[item.rank :]
    extents = (max(0, upper - lower + 1) for lower, upper in zip(lowers, uppers, strict=True))
    shape, axes = (*outer.data.shape, *extents), _axes_in_file(item)
    if item.type is None or (item.is_text and not length):
        data = np.zeros(shape, item.dtype())
    else:
        stored = np.fromfile(file, item.dtype(length), prod(shape))
        data = stored.reshape([shape[axis] for axis in axes], order="F").transpose(np.argsort(axes))
    values[item.name] = Value(data, (*outer.lowers, *lowers))
    for part in item.parts:
        _read(file, part, values)


def _length(item: Item) -> int | None:
    """A string's length, if it is constant."""
    return integer_value(item.length) if item.length else 1
