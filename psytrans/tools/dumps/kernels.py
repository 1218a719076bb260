"""The `kernels` and `values` dumps: each launch, and what the host passes to it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from textwrap import indent
from typing import Any

from psytrans import psyir as ir
from psytrans.emit.offload import offloads_by_target
from psytrans.lowering import Offload, Target, code
from psytrans.lowering.nests import Nest, find_nest
from psytrans.lowering.places import Inquiry, Place, Stored, Written
from psytrans.lowering.plan import Buffer, Launch, Scratch
from psytrans.opencl.c_source import c_source
from psytrans.psyir.views import plain, spelt, view

NO_VALUES = "no values in the map"
_ATOM = 10
_INQUIRIES = {"lower": "lbound", "extent": "size"}


def marked_offloads(tree: ir.Node) -> list[tuple[Offload, Target]]:
    """What writing the tree would launch."""

    def lower() -> list[tuple[Offload, Target]]:
        return [(each, target) for target, own in offloads_by_target(tree).items() for each in own]

    return tree.cached("dumped offloads", lower)


def nest_of(offload: Offload, target: Target) -> Nest | None:
    """The loops whose iterations are shared out, unless there is one work-item."""
    if offload.serial_because or not isinstance(offload.node, ir.Loop):
        return None
    return find_nest(offload.node, target.reproducible)


def launches_in(offloads: Iterable[tuple[Offload, Target]]) -> list["Launched"]:
    return [Launched(each, o, target) for o, target in offloads for each in o.launches]


@dataclass
class Launched:
    """A launch, with what surrounds it, as plain data."""

    launch: Launch
    offload: Offload
    target: Target

    @property
    def mapping(self) -> dict[str, Any]:
        offload, launch = self.offload, self.launch
        found: dict[str, Any] = {"device_kind": self.target.kind}
        if offload.serial_because:
            found["one_work_item_because"] = offload.serial_because.reason
        elif launch is offload.main and (nest := nest_of(offload, self.target)):
            counters = [loop.variable for loop in nest.loops]
            found["loops"], found["points"] = counters, self._host.text(offload.points)
            found["private"] = nest.private - {symbol.definition for symbol in counters}
            found["reductions"] = [{r.symbol.name: r.operator} for r in nest.reductions]
        found["work_items"], found["group_size"] = self._host.text(launch.items), launch.group_size
        return {name: plain(value) for name, value in found.items()}

    @cached_property
    def _host(self) -> "_HostSpeller":
        return _HostSpeller({step.target: step.value for step in self.offload.setup})

    @property
    def arguments(self) -> list[dict[str, Any]]:
        pairs = zip(self.launch.kernel.parameters, self.launch.arguments, strict=True)
        return [self._argument(at, *pair) for at, pair in enumerate(pairs)]

    def _argument(
        self, position: int, parameter: code.Scalar | code.Pointer, argument: Any
    ) -> dict[str, Any]:
        held = parameter.array if isinstance(parameter, code.Pointer) else parameter
        found = {"position": position, "name": held.name, "type": str(held.type)}
        if isinstance(argument, Buffer):
            kind = "written array" if argument.is_written else "array"
            return found | {"kind": kind, "value": self._host.place(argument.place)}
        if isinstance(argument, Scratch):
            size = self._host.text(argument.size)
            return found | {"kind": "scratch", "value": f"{argument.name}({size})"}
        kind = argument.fact if isinstance(argument, Inquiry) else "scalar"
        return found | {"kind": kind, "value": self._host.text(argument)}

    @property
    def values(self) -> list[dict[str, Any]]:
        return [entry for entry in self.arguments if entry["name"] in self.launch.values]

    @property
    def summary(self) -> dict[str, Any]:
        kernel = self.launch.kernel
        return {
            "name": kernel.name,
            "path": kernel.path,
            "lines": list(kernel.lines),
            "expression": kernel.expression,
            "mapping": self.mapping,
            "arguments": self.arguments,
            "source": c_source([kernel], self.target),
        }


def kernel_lines(launches: list[Launched], format: str) -> Iterator[str]:
    if not launches:
        yield "no kernels"
    for each in launches:
        kernel = each.launch.kernel
        if format == "names":
            yield kernel.name
            continue
        first, last = kernel.lines
        yield f"{kernel.name}  {kernel.path}:{first}" + f"-{last}" * (last > first)
        yield from (f"  {line}" for line in kernel.expression.splitlines())
        if format == "debug":
            summary = each.summary
            yield "  mapping:"
            for name, value in summary["mapping"].items():
                yield f"    {name}: {value if isinstance(value, str) else spelt(value)}"
            yield "  arguments:"
            yield from (f"    {_argument_line(entry, format)}" for entry in summary["arguments"])
            yield "  source:"
            yield indent(summary["source"].rstrip(), "    ")


def value_lines(launches: list[Launched], format: str) -> Iterator[str]:
    if not launches:
        yield NO_VALUES
    for each in launches:
        yield each.launch.kernel.name
        lines = [_argument_line(entry, format) for entry in each.values]
        yield from (f"  {line}" for line in lines or [NO_VALUES])


def _argument_line(entry: dict[str, Any], format: str) -> str:
    line = "{name}" if format == "names" else "{value} -> {name}"
    line += " {{position={position}, type={type}, kind={kind}}}" * (format == "debug")
    return line.format(**entry)


class _HostSpeller:
    """The host's expressions in the user's terms, with its temporaries written out."""

    def __init__(self, temporaries: dict[code.Expr, code.Expr]) -> None:
        self.temporaries = temporaries

    def text(self, value: code.Expr, level: int = 0) -> str:
        """In brackets, unless it binds at least as tightly as `level`."""
        text, own = self._spelling(value)
        return text if own >= level else f"({text})"

    def place(self, place: Place) -> str:
        parts = zip(place.symbols, place.subscripts, strict=False)
        return "%".join(self._applied(symbol.name, picks) for symbol, picks in parts)

    def _applied(self, name: str, operands: Iterable[code.Expr]) -> str:
        listed = ", ".join(map(self.text, operands))
        return f"{name}({listed})" if listed else name

    def _spelling(self, value: code.Expr) -> tuple[str, int]:
        match value:
            case code.Scalar() if value in self.temporaries:
                return self._spelling(self.temporaries[value])
            case code.Convert(operand=operand):
                return self._spelling(operand)
            case Written(node=ir.Operation(has_explicit_grouping=False) as node):
                return plain(node), node.operator.precedence
            case Written(node=other):
                return plain(other), _ATOM
            case code.Constant(value=number):
                return str(number), 0 if str(number)[0] == "-" else _ATOM
            case code.Operation(operator=ir.Operator.PARENTHESES, operands=(operand,)):
                return self._spelling(operand)
            case code.Operation(operator=operator, operands=(*lefts, right)):
                level = operator.precedence
                left = "".join(f"{self.text(each, level)} " for each in lefts)
                sign = operator.spelling + " " * bool(left)
                return f"{left}{sign}{self.text(right, level + 1)}", level
        return self._atom(value), _ATOM

    def _atom(self, value: code.Expr) -> str:
        match value:
            case code.Scalar(name=name) | code.Query(name=name):
                return name
            case Stored(place=place, indices=indices):
                return self._applied(self.place(place), indices)
            case Inquiry(place=place, fact=fact, dimension=dimension) if fact in _INQUIRIES:
                return f"{_INQUIRIES[fact]}({self.place(place)}, {dimension + 1})"
            case Inquiry(place=place, fact=fact):
                return f"{fact}({self.place(place)})"
            case code.Builtin(intrinsic=intrinsic, operands=operands):
                return self._applied(intrinsic.name.lower(), operands)
            case code.Select(condition=condition, chosen=chosen, otherwise=otherwise):
                return self._applied("merge", (chosen, otherwise, condition))
        return " ".join(view([value], "default").split())
