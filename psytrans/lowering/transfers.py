"""What a Fortran host must tell the runtime before it touches memory that may be on the device.

The runtime knows where the current values are, and moves them only if it has to.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import (
    Access,
    Mode,
    Variable,
    effects_of,
    may_overlap,
    numeric_of,
    user_calls,
)
from psytrans.analysis.aliases import (
    ANYTHING,
    GLOBALS,
    OUTSIDE,
    STAND_INS,
    any_component,
    is_indirect,
    selected_by,
)
from psytrans.analysis.expression_effects import is_variable
from psytrans.fortran import parse_expression
from psytrans.lowering.code import Expr
from psytrans.lowering.handover import Handover
from psytrans.lowering.mpi import MPI_BUFFERS, MPI_SIZES, mpi_name, waits_for_own_requests
from psytrans.lowering.places import Place
from psytrans.lowering.reach import Box, Reach
from psytrans.psyir import Intrinsic


class Touch(NamedTuple):
    """One call of the runtime. `action` is the name of its procedure."""

    action: str
    place: Place | None = None
    box: Box = ()
    #: If given, it covers so many elements from the one at the box's corner.
    length: Expr | None = None


#: Everything goes back to the host, except local work arrays; and those too.
FLUSH, FLUSH_ALL = Touch("flush"), Touch("flush_all")
_CLOCKS = (Intrinsic.SYSTEM_CLOCK, Intrinsic.CPU_TIME, Intrinsic.DATE_AND_TIME)


def is_device_type(symbol: ir.Symbol | None) -> bool:
    if symbol is None or isinstance(symbol, ir.RoutineSymbol):
        return False
    numeric = numeric_of(symbol.datatype)
    is_text = numeric is not None and numeric.category is ir.Category.CHARACTER
    return numeric is not None and numeric.kind <= 8 and not is_text


def behind(variable: Variable) -> Variable:
    """The same variable, under the name that it has outside any ASSOCIATE."""
    symbol = variable.symbol
    outer = selected_by(symbol) if isinstance(symbol, ir.AssociateName) else None
    if outer is None:
        return variable
    return behind(outer.extended(variable.components))


def subscripts_of(access: Access) -> tuple[ir.DataNode, ...]:
    """The subscripts that bound an access to the last part of its variable, if any do."""
    node = access.node
    if not isinstance(node, ir.Reference) or Variable.of(node) != access.variable:
        return ()
    if type(node.parent) is ir.Call and not (mpi_name(node.parent) and node.datatype.rank):
        # An element that is passed for an array gives the callee all that follows it, and old
        # programs pass a column to the same end.
        shape = access.inner.variable.symbol.shape if access.inner else None
        if shape is None or (shape and shape[-1].upper is not ir.Extent.ATTRIBUTE):
            return ()
    return node.path[-1].indices


class Residency:
    """Knows which variables of a file may be on the device, and so what host statements need."""

    def __init__(self, variables: Iterable[Variable], is_open: bool = False) -> None:
        #: Whether routines of other files may leave arrays there too.
        self.is_open = is_open
        self.variables = {behind(v) for v in variables if is_device_type(v.path[-1])}
        self._components = {v.path[-1] for v in self.variables if v.components}
        self._answers: dict[Variable, bool] = {}

    def may_hold(self, variable: Variable) -> bool:
        if variable not in self._answers:
            self._answers[variable] = self._may_hold(behind(variable))
        return self._answers[variable]

    def _may_hold(self, variable: Variable) -> bool:
        path = variable.path
        last = path[-1]
        if self.is_open and _is_seen_elsewhere(variable):
            return True
        if last is not None and isinstance(last.datatype.element, ir.DataTypeSymbol):
            if self._components:
                return True
        elif last is not None and last.is_known:
            if isinstance(last.datatype.element, ir.ScalarType) and not is_device_type(last):
                return False
            if last in self._components or is_indirect(variable):
                return True
            if not last.is_array and not variable.symbol.has("common"):
                return False
        return any(may_overlap(variable, other) for other in self.variables)

    def before(
        self, statement: ir.Node, parts: Collection[ir.Node] = (), handover: Handover | None = None
    ) -> list[Touch]:
        """What the host needs to run a statement, or to evaluate only some `parts` of it."""
        nodes = list(parts) or [statement]
        touches: list[Touch] = []
        settled: set[ir.Node] = set()
        if handover:
            settled |= {handover.call, *handover.in_place} - handover.freed
        for call in user_calls(*nodes):
            if mpi_name(call) in MPI_BUFFERS or waits_for_own_requests(call):
                settled |= {call, call.routine, *call.arguments}
                touches += self._for_mpi(call, Reach(statement))
        effects = effects_of(nodes)
        accesses = [
            access
            for access in effects.accesses
            if access.node not in settled or not _is_made_by_callee(access)
        ]
        touches += self.for_accesses(statement, accesses)
        intrinsics = (call.intrinsic for node in nodes for call in node.walk(ir.IntrinsicCall))
        stops = not handover and any(jump.kind == "stop" for jump in effects.jumps)
        if stops or any(intrinsic in _CLOCKS for intrinsic in intrinsics):
            touches.append(Touch("wait"))
        return touches

    def for_accesses(self, statement: ir.Node, accesses: Iterable[Access]) -> list[Touch]:
        reach, touches = Reach(statement), []
        grouped: dict[tuple[str, Place], list[tuple[ir.DataNode, ...]]] = defaultdict(list)
        for access in map(_with_subscripts, accesses):
            action = _action_for(access, statement)
            if access.variable in (GLOBALS, ANYTHING):
                touches.append(FLUSH if access.variable == GLOBALS else FLUSH_ALL)
            elif action and access.variable != OUTSIDE and self.may_hold(access.variable):
                place = None if _is_repointed(access, reach) else _place_of(access, reach)
                if place is None:
                    touches.append(FLUSH_ALL if is_device_type(access.variable.symbol) else FLUSH)
                else:
                    grouped[action, place].append(subscripts_of(access))
        for (action, place), subscripts in sorted(grouped.items(), key=lambda item: item[0][0]):
            if action not in ("host_reads", "host_writes"):
                touches.append(Touch(action, place))
                continue
            # Separate elements and sections, such as two edges, are far smaller than their box.
            groups = [[each] for each in subscripts] if statement.is_simple else [subscripts]
            touches += [Touch(action, place, reach.box(group, place.rank)) for group in groups]
        return touches

    def _for_mpi(self, call: ir.Call, reach: Reach) -> Iterator[Touch]:
        name = mpi_name(call)
        if name not in MPI_BUFFERS:
            yield Touch("completes")
        elif name == "wtime":
            yield Touch("wait")
        buffers = MPI_BUFFERS.get(name, {})
        for position, actual in enumerate(call.arguments):
            if not isinstance(actual, ir.Reference) or not is_variable(actual):
                continue
            variable = Variable.of(actual)
            if not self.may_hold(variable) or actual.name.lower().startswith("mpi_"):
                continue
            access = Access(variable, Mode.WRITE, actual, is_exact=False)
            place, action = _place_of(access, reach), buffers.get(position, "host_writes")
            if place is None:
                yield FLUSH_ALL
                if action == "receives":
                    yield Touch("loses_track")
                continue
            corner = reach.box([actual.path[-1].indices], place.rank)
            is_element = actual.datatype.rank == 0 and all(b and b[0] == b[1] for b in corner)
            count = _count_of(call.arguments[position:]) if position in buffers else None
            if count and is_element and reach.statement is call:
                yield Touch(action, place, corner, count)
            else:
                yield Touch(action, place, reach.box([subscripts_of(access)], place.rank))


def can_be_open(routines: Iterable[ir.Routine], on_device: Iterable[Variable]) -> bool:
    """Whether a file's routines could find every array that another file leaves on the device."""
    # Other files take a scalar component to be on the host.
    scalars = filter(_is_scalar, map(behind, on_device))
    if any(part and part.is_array for scalar in scalars for part in scalar.path[:-1]):
        return False
    used = {a.variable for routine in routines for a in effects_of(routine.nodes).accesses}
    symbols = (v.symbol for v in used if v not in STAND_INS)
    return not any(
        s.has("common") or not (s.is_known or s.name.lower().startswith("mpi_")) for s in symbols
    )


def _is_scalar(variable: Variable) -> bool:
    last = variable.path[-1]
    return last is None or not last.is_array


def _is_seen_elsewhere(variable: Variable) -> bool:
    last = variable.path[-1]
    if last is None:
        return True
    if isinstance(last.datatype.element, ir.DataTypeSymbol):
        return is_indirect(variable) or any_component(last, lambda part: part.is_array)
    is_own = variable.symbol.is_automatic and not variable.components
    return is_device_type(last) and (is_indirect(variable) or (last.is_array and not is_own))


def _is_repointed(access: Access, reach: Reach) -> bool:
    """Whether a pointer may have another target by the time of the access."""
    if reach.statement.is_simple and not access.inner:
        return False
    is_pointer = any(part and part.has("pointer") for part in access.variable.path)
    reshaped = (a.variable for a in reach.effects.writes if a.mode is Mode.RESHAPE)
    return is_pointer and any(variable.holds(access.variable) for variable in reshaped)


def _calls_unknown_code(block: ir.Node | None) -> bool:
    if not isinstance(block, ir.CodeBlock):
        return False
    return any(access.variable == GLOBALS for access in effects_of(block).accesses)


def _is_made_by_callee(access: Access) -> bool:
    """As opposed to a use in working out an argument that is itself an expression."""
    return isinstance(access.node, ir.Reference) or not access.is_exact


def _count_of(arguments: tuple[ir.DataNode, ...]) -> Expr | None:
    """How many of the buffer's own elements an MPI buffer, count and datatype stand for."""
    if len(arguments) < 3:
        return None
    numeric, datatype = numeric_of(arguments[0].datatype), arguments[2].debug_string().lower()
    if numeric is None or MPI_SIZES.get(datatype) != numeric.size:
        return None
    # MPI changes no count, though an unknown routine might.
    return Reach(arguments[1]).fixed(arguments[1])


def _action_for(access: Access, statement: ir.Node) -> str:
    parent = access.node.parent
    if access.mode is Mode.INQUIRE:
        return ""
    if access.mode is Mode.READ:
        return "host_reads"
    if access.mode is Mode.RESHAPE and not access.inner:
        intrinsic = parent.intrinsic if isinstance(parent, ir.IntrinsicCall) else None
        starts_anew = intrinsic in (Intrinsic.ALLOCATE, Intrinsic.NULLIFY)
        if starts_anew or (isinstance(parent, ir.Assignment) and parent.is_pointer):
            return ""
        if intrinsic is Intrinsic.DEALLOCATE and parent is statement:
            return "forget"
    # A callee may be offloaded too, and use the device before it writes on the host.
    call = access.node if type(access.node) is ir.Call else parent
    is_called = (type(call) is ir.Call and not call.is_pure) or _calls_unknown_code(call)
    return "release" if access.mode is Mode.RESHAPE or is_called else "host_writes"


def _with_subscripts(access: Access) -> Access:
    """An access in an input or output list, with the subscripts and components written there."""
    node, block = access.node, access.node.parent
    if not isinstance(block, ir.CodeBlock) or block.kind not in ("print", "write", "read"):
        return access
    pieces = block.pieces[node.position + 1 :]
    if not isinstance(node, ir.Reference) or not re.match(r"\s*[(%]", pieces[0]):
        return access
    names = [*block.get_symbol_names(), ""][node.position :]
    text = "".join(name + piece for name, piece in zip(names, pieces, strict=False))
    designator = re.match(r"\w+(?:\s*%\s*\w+|\s*\([\w\s,:+*-]*\))+(?!\s*[(%\w])", text)
    parsed = parse_expression(designator[0], block.scope.symbol_table) if designator else None
    if not isinstance(parsed, ir.Reference) or not all(map(_is_data, parsed.components())):
        return access
    # The name may be an argument of a function, which is then given all that follows it.
    if _calls_unknown_code(block):
        return access
    mode = Mode.WRITE if access.writes and is_device_type(parsed.components()[-1]) else access.mode
    return Access(Variable.of(parsed), mode, parsed, is_exact=False)


def _is_data(symbol: ir.Symbol | None) -> bool:
    return isinstance(symbol, ir.DataSymbol) and symbol.is_known


def _place_of(access: Access, reach: Reach) -> Place | None:
    """The array or scalar of an access; None if the host cannot name just one beforehand."""
    variable, node = access.variable, access.node
    *outer, last = variable.path
    if not is_device_type(last) or None in outer:
        return None
    is_written = isinstance(node, ir.Reference) and node.symbol.definition is variable.symbol
    parts = node.path if isinstance(node, ir.Reference) and is_written else []
    picked: list[tuple[Expr, ...]] = []
    for at, symbol in enumerate(outer):
        indices = parts[at].indices if at < len(parts) else ()
        values = [None if isinstance(i, ir.Range) else reach.fixed(i) for i in indices]
        # Under a condition, the subscripts may be out of bounds.
        is_fixed = values and None not in values and reach.statement.is_simple
        if symbol and symbol.is_array and not is_fixed:
            return None
        picked.append(tuple(filter(None, values)))
    return Place(variable, (*picked, ()))
