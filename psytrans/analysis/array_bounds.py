"""The bounds that an array has where it is used: as declared or allocated, or by inquiry."""

from itertools import takewhile
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis.accesses import Mode
from psytrans.analysis.datatypes import integer_value
from psytrans.analysis.effects import effects_of
from psytrans.analysis.labels import jumps_to, labels_of
from psytrans.analysis.linear import Form, as_written, difference, linear
from psytrans.analysis.symbolic import keeps_its_value
from psytrans.errors import GenerationError
from psytrans.psyir import Intrinsic

#: The lower and upper bound of each dimension.
Bounds = list[tuple[Form, Form]]
WITH_OWN_INDICES = (ir.Forall, ir.ImpliedDo, ir.ConcurrentLoop)


def index_form(node: ir.DataNode) -> Form:
    """A form that keeps the names of constants, so that it prints as the user would write it."""
    return linear(node, fold=False)


def excess(a: Form, b: Form) -> int | None:
    """`a - b`, if that is a known constant."""
    return 0 if a == b else difference(a.expression(), b.expression())


def array_of(node: ir.Reference, at: int) -> ir.Reference:
    """A new designator that ends with the whole of one part."""
    parts = [(part.name, [index.copy() for index in part.indices]) for part in node.path[:at]]
    parts.append((node.path[at].name, []))
    return ir.designator(node.symbol, parts[0][1], parts[1:])


def inquiry(intrinsic: Intrinsic, array: ir.DataNode, dimension: int) -> Form:
    arguments = [array.copy(), ir.integer(dimension + 1)]
    # The form is cached, and a rollback would take apart any node but a copy.
    return as_written(ir.IntrinsicCall.create(intrinsic, arguments).copy())


def declared_bounds(node: ir.Reference, at: int) -> Bounds:
    """The bounds of one part of a designator, in the declaration's terms where those still hold."""
    array, symbol = array_of(node, at), node.components()[at]
    shape = symbol.shape if symbol else []
    if not shape or any(_may_be_macro(upper) for _, upper in shape):
        shape = [(None, None)] * len(node.path[at].indices)
    bounds = []
    for dimension, declared in enumerate(shape):
        lower, upper = (_declared(bound, node, is_component=at > 0) for bound in declared)
        if lower is None:
            lower = inquiry(Intrinsic.LBOUND, array, dimension)
            upper = inquiry(Intrinsic.UBOUND, array, dimension)
        elif upper is None:
            # UBOUND will not do: it is 0 for an empty dimension, wherever that starts.
            upper = lower + inquiry(Intrinsic.SIZE, array, dimension) - 1
        bounds.append((lower, upper))
    return bounds


def _may_be_macro(bound: object) -> bool:
    """Whether the preprocessor may turn a bound into `lower:upper`, or into several dimensions."""
    if type(bound) is ir.Call:
        return not bound.routine.symbol.routines and not bound.routine.symbol.is_import
    return isinstance(bound, ir.CodeBlock)


def _declared(bound: object, use: ir.Node, is_component: bool) -> Form | None:
    if not isinstance(bound, ir.DataNode):
        return None
    if isinstance(bound, ir.Literal):
        return index_form(bound)
    if not is_component and keeps_its_value(bound) and (form := _repeated(bound, use)):
        return form
    value = integer_value(bound)
    return None if value is None else Form(value)


def _repeated(bound: ir.DataNode, use: ir.Node) -> Form | None:
    """A bound as it can be written again at a use, if its names mean the same there."""
    scope, calls = use.nearest_scope(), bound.walk((ir.Call, ir.CodeBlock))
    if scope is None or not all(isinstance(call, ir.IntrinsicCall) for call in calls):
        return None
    try:
        copy = bound.copy(scope.symbol_table.bindings_for(bound))
    except GenerationError:
        return None
    around = (outer for outer in use.ancestors() if isinstance(outer, WITH_OWN_INDICES))
    hidden = {
        i for outer in around if not bound.is_descendant_of(outer) for i in own_indices(outer)
    }
    is_hidden = hidden and any(used.symbol in hidden for used in copy.walk(ir.Reference))
    return None if is_hidden else index_form(copy)


def own_indices(node: ir.Node) -> list[ir.Symbol]:
    """The indices that are private to a node. Each shares the symbol of the variable it hides."""
    if isinstance(node, ir.Forall):
        return [index.variable for index in node.indices]
    return [node.variable] if isinstance(node, ir.ImpliedDo | ir.ConcurrentLoop) else []


def allocated_bounds(array: ir.Reference) -> list[tuple[ir.DataNode, ir.DataNode]]:
    """The bounds that an ALLOCATE lists for an array; none if SOURCE or MOLD gives them."""
    return [
        (index.start, index.stop) if isinstance(index, ir.Range) else (ir.integer(1), index)
        for index in array.path[-1].indices
    ]


class Allocation(NamedTuple):
    """All that can allocate or free a local array, where every ALLOCATE gives the same bounds."""

    bounds: Bounds
    allocations: list[ir.Node]
    deallocations: list[ir.Node]
    #: The assignments to the whole array. The bounds hold only if these keep them.
    assignments: list[ir.Assignment]

    def is_in_force_at(self, use: ir.Node) -> bool:
        """Whether the array is certain to be allocated when a node runs."""
        routine = use.ancestor(ir.Routine)
        if routine is None or _has_other_ways_in(routine):
            return False
        inside = takewhile(lambda outer: outer is not routine, use.ancestors(include_self=True))
        places = {outer.parent: outer.position for outer in inside}
        is_made = any(
            statement.position < places.get(statement.parent, 0)
            for statement in self.allocations
            if isinstance(statement, ir.Call) and not any(statement.argument_names)
        )
        releases = (top_level(statement, routine).position for statement in self.deallocations)
        return is_made and all(place > places[routine] for place in releases)


def allocation_of(symbol: ir.Symbol, use: ir.Node) -> Allocation | None:
    """How a local array is allocated, with its bounds as they can be written at a node."""
    routine = use.ancestor(ir.Routine)
    if routine is None or symbol.scope is not routine:
        return None
    # A main program runs once, so nothing that it saves comes from an earlier call.
    starts_free = symbol.is_automatic or (routine.is_program and not symbol.is_import)
    if not symbol.has("allocatable") or not starts_free or len(symbol.declarations) > 1:
        return None
    whole = effects_of(routine.nodes)
    changes = [access.node for access in whole.touching(symbol) if access.mode is Mode.RESHAPE]
    found, spellings = Allocation([], [], [], []), list[list[Form | None]]()
    for node in changes:
        statement = node.parent
        if not isinstance(node, ir.Reference) or node.symbol is not symbol or node.member:
            return None
        if isinstance(statement, ir.Assignment) and statement.lhs is node:
            found.assignments.append(statement)
        elif not isinstance(statement, ir.IntrinsicCall):
            return None
        elif statement.intrinsic is Intrinsic.DEALLOCATE:
            found.deallocations.append(statement)
        elif statement.intrinsic is Intrinsic.ALLOCATE and node.indices:
            first = 0 if whole.labels else top_level(changes[0], routine).position
            if effects_of(node.indices).conflict_with(effects_of(routine.nodes[first:])):
                return None
            found.allocations.append(statement)
            given = allocated_bounds(node)
            spellings.append([_repeated(end, use) for pair in given for end in pair])
        else:
            return None
    ends = [end for end in spellings[0] if end is not None] if spellings else []
    if not ends or any(spelling != ends for spelling in spellings):
        return None
    return found._replace(bounds=list(zip(ends[::2], ends[1::2], strict=True)))


def _has_other_ways_in(routine: ir.Routine) -> bool:
    """Whether a jump or an ENTRY may reach a statement, passing over those before it."""
    statements = routine.walk(ir.Statement, stop_type=(ir.Assignment, ir.DataNode))
    is_entered = any(block.kind == "entry" for block in routine.stray_declarations)
    return is_entered or any(jumps_to(label, routine) for label in labels_of(statements))


def top_level(node: ir.Node, routine: ir.Routine) -> ir.Statement:
    """The statement of a routine's own list that is, or holds, a node."""
    found = next(outer for outer in node.ancestors(include_self=True) if outer.parent is routine)
    assert isinstance(found, ir.Statement)
    return found
