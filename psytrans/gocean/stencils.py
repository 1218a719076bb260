"""What a kernel's body does with each argument, and where its metadata says otherwise."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from psytrans import psyir as ir
from psytrans.analysis import Access, Mode, Obstacle, Variable, integer_value, may_overlap
from psytrans.analysis.footprints import Footprint, footprints_of
from psytrans.analysis.linear import Form
from psytrans.analysis.symbolic import State, Values
from psytrans.gocean.metadata import Argument, Kernel


@dataclass
class Usage:
    """The use of one argument."""

    #: How far from (i, j) it may be read.
    depth: int = 0
    #: The first of each.
    read: Access | None = None
    write: Access | None = None
    #: A write that is known to be at another point than (i, j).
    stray_write: Access | None = None
    #: The first way in which the metadata claims too little.
    mismatch: Obstacle | None = None

    @property
    def is_written(self) -> bool:
        return self.write is not None


def usages_of(kernel: Kernel) -> dict[Argument, Usage]:
    usages = {argument: Usage() for argument in kernel.arguments}
    for routine in kernel.code.routines:
        dummies = routine.symbol_table.argument_list
        centre = [Values([]).form(ir.Reference(index), State()) for index in dummies[:2]]
        for argument, dummy in zip(kernel.arguments, dummies[2:], strict=False):
            for footprint in () if argument.is_property else _footprints(routine, dummy):
                spans = _spans(footprint, dummy, centre) if argument.is_field else [range(1)] * 2
                _note(usages[argument], argument, dummy, footprint.access, spans)
    return usages


def _footprints(routine: ir.Routine, dummy: ir.Symbol) -> Iterator[Footprint]:
    variable = Variable.of(dummy)
    for footprint in footprints_of(routine.nodes):
        access = footprint.access
        if access.mode is not Mode.INQUIRE and may_overlap(access.variable, variable):
            yield footprint


def _spans(footprint: Footprint, dummy: ir.Symbol, centre: list[Form]) -> list[range]:
    """The offsets from i and from j that an access may have; none where they are not known."""
    is_plane = len(footprint.indices) == len(dummy.shape) == 2
    if footprint.access.variable.symbol is not dummy or not is_plane:
        return [range(0)] * 2
    spans = []
    for index, own, (lower, _) in zip(footprint.indices, centre, dummy.shape, strict=True):
        # The field's own array starts at 1, whatever the dummy's bounds.
        first = integer_value(lower) if isinstance(lower, ir.DataNode) else 1
        spans.append(range(0) if first is None else _span(index - own + (1 - first), footprint))
    return spans


def _span(offset: Form, footprint: Footprint) -> range:
    """The values of an offset, which a small loop or a section may bound."""
    if offset.value is not None:
        return range(offset.value, offset.value + 1)
    known = [condition.form for condition in footprint.conditions if condition.word == ">="]
    lowest = [value for form in known if (value := (offset - form).value) is not None]
    highest = [value for form in known if (value := (offset + form).value) is not None]
    return range(max(lowest), min(highest) + 1) if lowest and highest else range(0)


def _note(
    usage: Usage,
    argument: Argument,
    dummy: ir.Symbol,
    access: Access,
    spans: list[range],
) -> None:
    offsets = list(product(spans[0], spans[1]))
    reach = max((abs(step) for span in spans for step in span), default=0)
    problem = ""
    if not access.writes:
        usage.read = usage.read or access
        usage.depth = max(usage.depth, reach, 0 if offsets else max(argument.depth, 1))
        if not all(argument.covers(*offset) for offset in offsets):
            problem = f"the stencil that is declared for '{dummy.name}' leaves out {access}"
    elif dummy.intent is not ir.Intent.READ and not dummy.has("value"):
        usage.write = usage.write or access
        usage.stray_write = usage.stray_write or (access if reach else None)
        if argument.access == "go_read" and offsets and access.variable.symbol is dummy:
            problem = f"'{dummy.name}' is declared GO_READ, in spite of {access}"
    if problem and not usage.mismatch:
        advice = "mend the metadata; psytrans goes by the body"
        usage.mismatch = Obstacle(
            "metadata-mismatch", access.node, problem, advice, (argument.node,)
        )
