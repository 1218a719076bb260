"""The bounds that a local allocatable array keeps from its ALLOCATE, wherever it is used."""

from contextlib import suppress
from typing import cast

from psytrans import psyir as ir
from psytrans.analysis.accesses import Mode
from psytrans.analysis.effects import effects_of
from psytrans.analysis.linear import Form, difference
from psytrans.analysis.shapes import Bounds, Shapes, UnknownShapeError, index_form, is_elemental
from psytrans.psyir import Intrinsic


def excess(a: Form, b: Form) -> int | None:
    """`a - b`, if that is a known constant once named constants are given their values."""
    return 0 if a == b else difference(a.expression(), b.expression())


class AllocatedShapes(Shapes):
    """Shapes that look through ALLOCATE, and through assignments that cannot reallocate."""

    def __init__(self) -> None:
        super().__init__()
        self._examined: set[ir.Symbol] = set()

    def bounds(self, node: ir.Reference) -> Bounds:
        symbol = node.symbol
        is_local = isinstance(symbol.scope, ir.Routine) and symbol.is_automatic
        if len(node.path) > 1:
            return Shapes().bounds(node)
        if is_local and symbol.has("allocatable") and symbol not in self._examined:
            self._examined.add(symbol)
            before = dict(self.allocated)
            if not self._has_lasting_bounds(symbol):
                self.allocated = before  # Whatever was shown on the strength of these goes too.
        return super().bounds(node)

    def _has_lasting_bounds(self, symbol: ir.Symbol) -> bool:
        """Take the ALLOCATE's bounds, and show that no statement is the first to change them."""
        touching = effects_of(symbol.scope.nodes).touching(symbol)
        changes = [access.node for access in touching if access.mode is Mode.RESHAPE]
        allocations = [node for node in changes if _is_listed_in(node, Intrinsic.ALLOCATE)]
        found = [_bounds_in(cast(ir.Reference, node), symbol.scope) for node in allocations]
        if not found or not found[0] or any(other != found[0] for other in found):
            return False
        self.allocated[symbol] = found[0]
        for node in changes:
            statement = node.parent
            if isinstance(statement, ir.Assignment) and statement.lhs is node:
                if not self._gives_bounds(statement.rhs, found[0]):
                    return False
            elif not _is_listed_in(node, Intrinsic.ALLOCATE, Intrinsic.DEALLOCATE):
                return False
        return True

    def _gives_bounds(self, value: ir.DataNode, bounds: Bounds) -> bool:
        """Whether assigning a value leaves these bounds, even to an unallocated array."""
        with suppress(UnknownShapeError):
            is_whole = isinstance(value, ir.Reference) and not value.path[-1].indices
            own = self.bounds(cast(ir.Reference, value)) if is_whole else []
            if all(lower == 1 for lower, _ in [*bounds, *own]):
                return self._has_extents(value, [upper for _, upper in bounds])
        return False

    def _has_extents(self, value: ir.DataNode, extents: list[Form]) -> bool:
        """The operands of an elemental operation conform, so any one of them settles it."""
        if is_elemental(value):
            operands = value.arguments if isinstance(value, ir.Call) else value.operands
            return any(self._has_extents(operand, extents) for operand in operands)
        with suppress(UnknownShapeError):
            own = self.extents(value)
            pairs = zip(own, extents, strict=False)
            return len(own) == len(extents) and all(excess(a, b) == 0 for a, b in pairs)
        return False


def _is_listed_in(node: ir.Node, *intrinsics: Intrinsic) -> bool:
    return isinstance(node.parent, ir.IntrinsicCall) and node.parent.intrinsic in intrinsics


def _bounds_in(allocation: ir.Reference, routine: ir.Routine) -> Bounds:
    """The bounds in an ALLOCATE; none if their variables may change after it."""
    statement = next(node for node in allocation.ancestors() if node.parent is routine)
    whole = effects_of(routine.nodes)
    later = whole if whole.labels else effects_of(routine.nodes[statement.position :])
    if effects_of(allocation.indices).conflict_with(later):
        return []
    return [
        (index_form(index.start), index_form(index.stop))
        if isinstance(index, ir.Range)
        else (Form(1), index_form(index))
        for index in allocation.indices
    ]
