"""What code on a device may do, and which data it needs there."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import (
    Access,
    Effects,
    Mode,
    Obstacle,
    Variable,
    effects_of,
    is_live_after,
    statement_functions,
)
from psytrans.analysis.accesses import is_covered
from psytrans.analysis.aliases import OUTSIDE, STAND_INS, has_component, is_indirect
from psytrans.analysis.parallelism import local_symbol


class Datum(NamedTuple):
    """A variable or component that a data clause can name."""

    name: str
    variable: Variable
    is_scalar: bool

    @property
    def is_embedded(self) -> bool:
        """Whether it is a component that lies within its structure's own storage."""
        return bool(self.variable.components) and not _lies_apart(self.variable.path[-1])

    def holders(self) -> list["Datum"]:
        """The blocks of storage through which a component is reached, the outermost first."""
        names, (symbol, components) = self.name.split("%"), self.variable
        return [
            Datum("%".join(names[: at + 1]), Variable(symbol, components[:at]), is_scalar=False)
            for at, part in enumerate(self.variable.path[:-1])
            if at == 0 or _lies_apart(part)
        ]


def _lies_apart(component: ir.Symbol | None) -> bool:
    return component is None or component.has("pointer", "allocatable")


def _datum(access: Access) -> Datum | None:
    """The designator of an access, up to its first array. None if the text does not name it."""
    symbol, node = local_symbol(access), access.node
    if symbol is None or isinstance(symbol, ir.AssociateName):
        return None
    if not isinstance(node, ir.Reference):
        return Datum(symbol.name, Variable.of(symbol), is_scalar=True)
    if isinstance(node.parent, ir.Call) and node.parent.routine is node:
        # What a bound procedure uses is its object, or a part of that.
        node = ir.designator(symbol, members=access.variable.components)
    names, is_array = [], False
    for part, declared in zip(node.path, node.components(), strict=True):
        names.append(part.name)
        is_array = declared.is_array if declared and declared.is_known else bool(part.indices)
        if is_array:
            break
    variable = Variable(symbol.definition, tuple(name.lower() for name in names[1:]))
    is_intrinsic = not isinstance(symbol.datatype.element, ir.DataTypeSymbol)
    return Datum("%".join(names), variable, is_intrinsic and len(names) == 1 and not is_array)


def data_of(effects: Effects) -> list[Datum]:
    """What some code names, in order, without the components of what it names as a whole."""
    found = {d.variable: d for d in filter(None, map(_datum, effects.accesses))}
    return [d for v, d in found.items() if not any(o != v and o.holds(v) for o in found)]


def direction_of(datum: Datum, effects: Effects) -> str:
    """Which way the values must go: "to", "from" or "tofrom"."""
    variable = datum.variable
    if effects.write_to(variable) is None:
        return "to"
    is_read = any(a.variable.holds(variable) or variable.holds(a.variable) for a in effects.exposed)
    is_new = is_covered(variable, effects.defined) and not is_read and not is_indirect(variable)
    return "from" if is_new else "tofrom"


def _written_scalars(region: ir.RegionDirective) -> list[Datum]:
    effects = effects_of(region)
    return [d for d in data_of(effects) if d.is_scalar and effects.write_to(d.variable)]


def result_scalars(region: ir.RegionDirective) -> list[Datum]:
    """The scalars that must come back from the device. By default none does."""
    return [d for d in _written_scalars(region) if is_live_after(region, d.variable.symbol)]


def scratch_scalars(region: ir.RegionDirective) -> list[ir.Symbol]:
    """The scalars that are written only in the device's own copy."""
    results = result_scalars(region)
    return [d.variable.symbol for d in _written_scalars(region) if d not in results]


def device_obstacles(effects: Effects, near: ir.Node) -> Iterator[Obstacle]:
    """What a device cannot do as the host would."""
    for access in effects.accesses:
        variable, node = access.variable, access.node
        if variable in STAND_INS:
            reason = f"{access} cannot be relied on to work on a device"
            yield Obstacle("host-only", node, reason, proven=variable == OUTSIDE)
        elif access.mode is Mode.RESHAPE and not _is_plain_structure(variable):
            reason = f"'{variable}' may be allocated or associated here, which the host must do"
            advice = "leave it out of the region, or assign to a section such as a(:)"
            yield Obstacle("host-only", node, reason, advice, proven=False, symbol=variable.symbol)
        elif access.writes and _is_scalar_associate(variable.symbol):
            reason = f"no clause can bring the associate name '{variable}' back from the device"
            yield Obstacle("associate-name", node, reason, "enclose the whole ASSOCIATE")
        elif (
            access.inner
            and isinstance(node, ir.Call)
            and not statement_functions(node.routine.symbol)
        ):
            reason = f"{access} is not through an argument, so it would not be of the mapped copy"
            advice = "apply KernelImportsToArguments or InlineTrans to the call"
            yield Obstacle("hidden-variable", node, reason, advice, symbol=variable.symbol)
    yield from mapping_obstacles(data_of(effects), near)


def mapping_obstacles(data: Sequence[Datum], near: ir.Node) -> Iterator[Obstacle]:
    for datum in data:
        last, symbol = datum.variable.path[-1], datum.variable.symbol
        if last and any(upper is ir.Extent.ASSUMED_SIZE for _, upper in last.shape):
            reason = f"'{datum.name}' has an assumed size, so how much to copy is not known"
            yield Obstacle("assumed-size", near, reason, "declare its last extent")
        elif has_component(last, "pointer", "allocatable"):
            reason = f"copying '{datum.name}' would leave behind what its components point to"
            yield Obstacle("deep-copy", near, reason, proven=False, symbol=symbol)


def _is_plain_structure(variable: Variable) -> bool:
    last = variable.path[-1]
    if last is None or not isinstance(last.datatype.element, ir.DataTypeSymbol):
        return False
    return not _lies_apart(last) and not has_component(last, "pointer", "allocatable")


def _is_scalar_associate(symbol: ir.Symbol) -> bool:
    return isinstance(symbol, ir.AssociateName) and not symbol.is_array
