"""Keeping a routine's work arrays from one call to the next."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    ObstacleError,
    effects_of,
    integer_value,
    may_reallocate,
    refuse,
    user_parallel_region,
)
from psytrans.analysis.array_bounds import allocated_bounds
from psytrans.analysis.calls import dummies_for
from psytrans.analysis.control import routines_reached
from psytrans.analysis.labels import ENTRY
from psytrans.errors import GenerationError, SymbolError
from psytrans.psyir import Intrinsic
from psytrans.transformations.base import Transformation
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.uses import uses_of
from psytrans.transformations.loops.variables import is_plain_local
from psytrans.transformations.primitives import (
    expressible,
    insert_before,
    replace_statement,
    statements,
)

_ALLOCATION = (Intrinsic.ALLOCATE, Intrinsic.DEALLOCATE)
_ON_DEVICE = re.compile(r"(?i)acc\s+routine|omp\s+declare\s+target")


@dataclass(eq=False)
class HoistLocalArraysTrans(Transformation):
    """Make a routine's local arrays allocatable arrays of its module. Return their allocations.

    real :: t(n)     ->     if (allocated(t)) then
                              if (lbound(t, 1) /= 1 .or. ubound(t, 1) /= n) deallocate(t)
                            end if
                            if (.not. allocated(t)) allocate(t(n))

    All calls then share the arrays, so no two threads may be in the routine at once.
    """

    action = "hoist the routine's arrays"

    #: Accept a routine that is compiled for a device.
    allow_accroutine: bool = False

    def overrules(self, obstacle: Obstacle) -> bool:
        return self.allow_accroutine and obstacle.code == "device-routine"

    def check(self, node: ir.Routine) -> Iterator[Obstacle]:
        if node.is_program:
            return
        if not isinstance(node.host, ir.Container):
            yield Obstacle("no-module", node, "the routine is not directly in a module")
        if not _arrays(node):
            return
        if node.may_be_pure:
            yield Obstacle("pure-routine", node, "a pure routine may not set a module's variables")
        if "recursive" in node.prefixes or _reaches(node, node):
            yield Obstacle("recursive", node, "each level of a recursion needs arrays of its own")
        if ENTRY in effects_of(node.nodes).labels:
            yield Obstacle("jump-in", node, "an ENTRY statement would pass over the allocations")
        if any(map(_ON_DEVICE.search, _directives(node))):
            yield Obstacle("device-routine", node, "the routine is compiled for a device")
        for call in node.root.walk(ir.Call):
            if _may_run_in_parallel(call) and _reaches(call, node):
                yield Obstacle("parallel-call", call, "several threads may make this call at once")

    @keeping_directives
    def rewrite(self, node: ir.Routine) -> list[ir.Node]:
        on_entry: list[ir.Node] = []
        in_place: list[ir.Node] = []
        for symbol in [] if node.is_program else _arrays(node):
            with suppress(ObstacleError), ir.transaction():
                if symbol.has("allocatable"):
                    in_place += _keep_allocated(_hoist(symbol, node), node)
                else:
                    bounds = [(lower.copy(), upper.copy()) for lower, upper in symbol.shape]
                    allocation = _allocation(_hoist(symbol, node), bounds)
                    node.children[len(on_entry) : len(on_entry)] = allocation
                    on_entry += allocation
        return on_entry + in_place


def _directives(routine: ir.Routine) -> list[str]:
    nodes = routine.walk(ir.Statement, stop_type=ir.DataNode, declarations=True)
    added = [node.spelling for node in nodes if isinstance(node, ir.Directive)]
    return [*added, *(line for node in nodes for line in node.directives)]


def _arrays(routine: ir.Routine) -> list[ir.Symbol]:
    named = set(re.findall(r"\w+", " ".join(_directives(routine)).lower()))
    arrays = [symbol for symbol in routine.symbol_table.datasymbols if symbol.is_array]
    return [
        symbol
        for symbol in arrays
        if symbol.name.lower() not in named
        and is_plain_local(symbol, routine, "allocatable", "target")
        and all(map(_is_indifferent, uses_of([routine], symbol)))
    ]


def _is_indifferent(use: ir.Reference) -> bool:
    """Whether a use cannot tell that the array is allocatable, and was allocated long ago."""
    parent = use.parent
    if use.ancestor(ir.Specification):
        return False
    if not use.symbol.has("allocatable"):
        return True
    if isinstance(parent, ir.IntrinsicCall) and parent.intrinsic in _ALLOCATION:
        is_plain = not any(parent.argument_names) and not parent.directives
        return is_plain and not effects_of(use).writes
    if use.indices or not isinstance(parent, ir.Statement):
        return True
    if isinstance(parent, ir.Assignment):
        return use is parent.rhs or not may_reallocate(parent)
    if isinstance(parent, ir.IntrinsicCall):
        return parent.intrinsic not in (Intrinsic.ALLOCATED, Intrinsic.MOVE_ALLOC)
    dummies = dummies_for(use, parent) if isinstance(parent, ir.Call) else []
    return bool(dummies) and not any(d.has("allocatable", "optional") for d in dummies)


def _may_run_in_parallel(call: ir.Call) -> bool:
    is_added = call.ancestor((ir.RegionDirective, ir.ConcurrentLoop)) is not None
    return type(call) is ir.Call and (is_added or user_parallel_region(call) is not None)


def _reaches(code: ir.Node, routine: ir.Routine) -> bool:
    """Whether some code is known to call a routine, however indirectly."""
    return any(callee is routine for _, callee in routines_reached([code]))


def _hoist(symbol: ir.Symbol, routine: ir.Routine) -> ir.Symbol:
    """Replace a local array by an allocatable one of the module."""
    module = routine.host
    assert module is not None
    element = _with_constant_length(symbol) or expressible(symbol.datatype.element, module)
    datatype = ir.ArrayType(element, [ir.Extent.DEFERRED] * len(symbol.shape))
    table, is_target = module.symbol_table, symbol.has("target")
    # A module that was not read may have a name that the local one was hiding.
    names = [symbol.name] * (not table.unknown_sources() and not table.resolve(symbol.name))
    for name in (*names, table.next_available_name(f"{routine.name}_{symbol.name}")):
        with suppress(GenerationError, SymbolError, KeyError), ir.transaction():
            hoisted = ir.DataSymbol(name, datatype, visibility=ir.Visibility.PRIVATE)
            for use in uses_of([routine], symbol):
                use.substitute({symbol: hoisted})
            routine.symbol_table.remove(symbol)
            table.add(hoisted)
            if is_target:
                hoisted.redeclare(add=[ir.Clause(word="target")])
            return hoisted
    refuse("name-clash", routine, f"'{symbol.name}' cannot be moved")


def _with_constant_length(symbol: ir.Symbol) -> ir.ScalarType | None:
    """The type of a string of default kind, if its length is the same in every call."""
    element = symbol.datatype.element
    if not isinstance(element, ir.ScalarType) or element.intrinsic is not ir.Category.CHARACTER:
        return None
    length = integer_value(element.length) if isinstance(element.length, ir.DataNode) else None
    if length is None or element.precision is not ir.Precision.UNDEFINED:
        return None
    return ir.ScalarType(ir.Category.CHARACTER, length=ir.integer(length))


def _keep_allocated(array: ir.Symbol, routine: ir.Routine) -> list[ir.Node]:
    """Allocate an array only when its bounds change, and never free it."""
    created: list[ir.Node] = []
    for use in uses_of([routine], array):
        call = use.parent
        if not isinstance(call, ir.IntrinsicCall) or call.intrinsic not in _ALLOCATION:
            continue
        bounds = allocated_bounds(use)
        allocation = _allocation(array, bounds) if bounds else []
        if len(call.arguments) == 1:
            replace_statement(call, allocation)
        else:
            use.detach()
            insert_before(call, allocation)
        created += allocation
    return created


def _allocation(array: ir.Symbol, bounds: list[tuple[ir.DataNode, ir.DataNode]]) -> list[ir.Node]:
    parts: dict[str, ir.DataNode] = {}
    tests, ranges = [], []
    for at, (lower, upper) in enumerate(bounds, start=1):
        parts |= {f"lower{at}": lower, f"upper{at}": upper}
        tests += [f"lbound(array, {at}) /= lower{at}", f"ubound(array, {at}) /= upper{at}"]
        ranges.append(f"upper{at}" if ir.is_one(lower) else f"lower{at}:upper{at}")
    text = f"""\
        if (allocated(array)) then
          if ({" .or. ".join(tests)}) deallocate(array)
        end if
        if (.not. allocated(array)) allocate(array({", ".join(ranges)}))"""
    return statements(text, array=array, **parts)
