"""The bounds that an array has wherever its routine uses it, and the extents of expressions."""

from typing import NamedTuple, cast

from psytrans import psyir as ir
from psytrans.analysis.accesses import Mode
from psytrans.analysis.datatypes import integer_value
from psytrans.analysis.effects import effects_of
from psytrans.analysis.linear import Form, difference, linear
from psytrans.analysis.symbolic import keeps_its_value
from psytrans.psyir import Intrinsic

_Assumed = dict[ir.Symbol, list["Dimension"]]


class Dimension(NamedTuple):
    """One dimension. An extent below zero stands for none."""

    lower: Form
    extent: Form

    @property
    def upper(self) -> Form:
        return self.lower + self.extent - 1


def written(node: ir.DataNode) -> Form:
    """A form that keeps the names of constants, so that it prints as the user would write it."""
    return linear(node, fold=False)


def excess(a: Form, b: Form) -> int | None:
    """`a - b`, if that is a known constant."""
    return 0 if a == b else difference(a.expression(), b.expression())


def dimensions_of(array: ir.Reference, assumed: _Assumed | None = None) -> list[Dimension]:
    """The dimensions of the last part of a designator, whatever subscripts that part has.

    They are in the terms of its declaration or ALLOCATE where those still hold, else inquiries.
    """
    symbol = cast(ir.Symbol, array.components()[-1]).definition
    if len(array.path) == 1 and symbol.has("allocatable"):
        if found := _allocated(symbol, dict(assumed or {})):
            return found
    dimensions = []
    is_own = symbol.scope is not None and array.is_descendant_of(symbol.scope)
    for number, (first, last) in enumerate(symbol.shape or [(None, None)] * _rank(symbol), 1):
        lower, upper = (_declared(bound, is_own) for bound in (first, last))
        if lower is None or upper is None:
            lower = _inquiry(Intrinsic.LBOUND, array, number) if lower is None else lower
            dimensions.append(Dimension(lower, _inquiry(Intrinsic.SIZE, array, number)))
        else:
            dimensions.append(Dimension(lower, upper - lower + 1))
    return dimensions


def _rank(symbol: ir.Symbol) -> int:
    return symbol.datatype.rank or 0


def _declared(bound: object, is_own: bool) -> Form | None:
    if not isinstance(bound, ir.DataNode):
        return None
    value = integer_value(bound)
    if value is not None and (not is_own or isinstance(bound, ir.Literal)):
        return Form(value)
    is_local = is_own and bound.ancestor(ir.BlockConstruct) is None
    return written(bound) if value is not None or (is_local and keeps_its_value(bound)) else None


def _inquiry(intrinsic: Intrinsic, array: ir.Reference, number: int) -> Form:
    whole = array.copy()
    last = [(part.name, [index.copy() for index in part.indices]) for part in whole.path]
    last[-1] = last[-1][0], []
    subject = ir.designator(array.symbol, last[0][1], last[1:])
    return written(ir.IntrinsicCall.create(intrinsic, [subject, ir.integer(number)]))


def _allocated(symbol: ir.Symbol, assumed: _Assumed) -> list[Dimension] | None:
    """The dimensions of a local allocatable array, if nothing can give it any others."""
    routine = symbol.scope
    if symbol in assumed or not isinstance(routine, ir.Routine) or not symbol.is_automatic:
        return assumed.get(symbol)
    touching = effects_of(routine.nodes).touching(symbol)
    changes = [access.node for access in touching if access.mode is Mode.RESHAPE]
    allocations = [n for n in changes if _is_listed_in(n, Intrinsic.ALLOCATE)]
    found = [_bounds_in(cast(ir.Reference, node), routine) for node in allocations]
    dimensions = found[0] if found else None
    if not dimensions or any(other != dimensions for other in found):
        return None
    assumed[symbol] = dimensions
    for node in changes:
        assignment = node.parent
        if isinstance(assignment, ir.Assignment) and assignment.lhs is node:
            if not _keeps_bounds(assignment.rhs, dimensions, assumed):
                return None
        elif not _is_listed_in(node, Intrinsic.ALLOCATE, Intrinsic.DEALLOCATE):
            return None
    return dimensions


def _is_listed_in(node: ir.Node, *intrinsics: Intrinsic) -> bool:
    return isinstance(node.parent, ir.IntrinsicCall) and node.parent.intrinsic in intrinsics


def _bounds_in(allocation: ir.Reference, routine: ir.Routine) -> list[Dimension] | None:
    statement = next(node for node in allocation.ancestors() if node.parent is routine)
    whole = effects_of(routine.nodes)
    later = whole if whole.labels else effects_of(routine.nodes[statement.position :])
    if effects_of(allocation.indices).conflict_with(later):
        return None
    ranges = [
        i.operands[:2] if isinstance(i, ir.Range) else (ir.integer(1), i)
        for i in allocation.indices
    ]
    return [Dimension(written(a), written(b) - written(a) + 1) for a, b in ranges]


def _keeps_bounds(value: ir.DataNode, dimensions: list[Dimension], assumed: _Assumed) -> bool:
    """Whether assigning a value leaves these bounds, even to an array that was not allocated."""
    starts = [dimension.lower for dimension in dimensions]
    if isinstance(value, ir.Reference) and not value.path[-1].indices:
        starts += [dimension.lower for dimension in dimensions_of(value, assumed)]
    wanted = [dimension.extent for dimension in dimensions]
    return all(start == 1 for start in starts) and any(
        all(is_same_extent(a, b) for a, b in zip(wanted, extents, strict=True))
        for extents in extents_of(value, assumed)
    )


def extents_of(node: ir.DataNode, assumed: _Assumed | None = None) -> list[list[Form]]:
    """Ways to write an array expression's extents. Its operands conform, so each gives one."""
    is_elemental = isinstance(node, ir.Call) and node.is_elemental
    if isinstance(node, ir.Operation) or is_elemental:
        operands = node.arguments if isinstance(node, ir.Call) else node.operands
        return [way for part in operands if part.datatype.rank for way in extents_of(part, assumed)]
    if type(node) not in (ir.Reference, ir.ArrayReference) or not node.datatype.rank:
        return []
    array, extents = cast(ir.Reference, node), []
    for at, dimension in enumerate(dimensions_of(array, assumed)):
        index = array.indices[at] if array.indices else ir.Range.create()
        if isinstance(index, ir.Range) and ir.is_one(index.step):
            first, last = range_ends(index, dimension)
            extents.append(last - first + 1)
        elif index.datatype.rank != 0:
            return []
    return [extents]


def range_ends(index: ir.Range, dimension: Dimension) -> tuple[Form, Form]:
    """The start and stop of a section, with those that it leaves out."""
    start = dimension.lower if isinstance(index.start, ir.Placeholder) else written(index.start)
    return start, dimension.upper if isinstance(index.stop, ir.Placeholder) else written(index.stop)


def is_same_extent(a: Form, b: Form) -> bool:
    return excess(a, b) == 0
