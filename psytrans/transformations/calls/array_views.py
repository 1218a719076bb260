"""Where the elements of a dummy array lie in its actual argument."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn, cast

from psytrans import psyir as ir
from psytrans.analysis import integer_value, refuse
from psytrans.analysis.array_bounds import excess
from psytrans.analysis.calls import dummies_for
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import Bounds, array_part, index_form, triplet
from psytrans.psyir import Intrinsic
from psytrans.transformations.arrays.allocation import takes_bounds
from psytrans.transformations.primitives import expression

#: The parts of a designator: each one's name and subscripts.
Parts = list[tuple[str, list[ir.DataNode]]]


def parts_of(reference: ir.Reference) -> Parts:
    return [(part.name, [index.copy() for index in part.indices]) for part in reference.path]


def joined(symbol: ir.Symbol, parts: Parts) -> ir.Reference:
    return ir.designator(symbol, parts[0][1], parts[1:])


def subscripted_part(actual: ir.Reference) -> int:
    """Which part of a designator gives it its rank; the last, for an element."""
    return array_part(actual) if actual.datatype.rank else len(actual.path) - 1


@dataclass
class _Axis:
    """A dimension of the actual, along which the dummy runs."""

    position: int
    start: Form
    step: Form
    extent: Form
    #: Whether it begins, and ends, where that dimension does.
    from_start: bool
    to_end: bool


class ArrayView:
    """Rewrites references to a dummy array as references to the actual.

    `dimensions` are those of the actual's array. `declared` are the dummy's lower bounds and
    extents: an extent is ATTRIBUTE for an assumed shape, and ASSUMED_SIZE for a `*`.
    `argument` is the actual as the user wrote it.
    """

    def __init__(
        self,
        actual: ir.Reference,
        dimensions: Bounds,
        declared: list[tuple[Form, Form | ir.Extent]],
        dummy: ir.Symbol,
        argument: ir.Node | None,
    ) -> None:
        self.actual, self.part = actual, subscripted_part(actual)
        self.dummy, self.argument = dummy, argument
        self.lowers = [lower for lower, _ in declared]
        indices = actual.path[self.part].indices or [ir.Range.create() for _ in dimensions]
        is_element = not any(isinstance(index, ir.Range) for index in indices)
        axes = [
            _axis(at, index, *dimension)
            for at, (index, dimension) in enumerate(zip(indices, dimensions, strict=True))
            if is_element or isinstance(index, ir.Range)
        ]
        #: The actual's subscripts for the dummy's first element.
        self.first = [index.copy() for index in indices]
        for axis in axes[len(declared) :]:
            self.first[axis.position] = axis.start.expression()
        self.axes, self.extents = axes[: len(declared)], [extent for _, extent in declared]
        self.is_flat = len(axes) < len(declared)
        if self.extents[0] is not ir.Extent.ATTRIBUTE:
            self._fit_sequence(axes)
        is_whole = not actual.path[self.part].indices and len(axes) == len(declared)
        self.is_whole = is_whole and all(axis.to_end for axis in axes)
        self.has_same_bounds = self.is_whole and all(map(self._is_unshifted, range(len(axes))))
        self.has_same_bounds &= self.part == len(actual.path) - 1

    def _refuse(self, problem: str) -> NoReturn:
        name = self.dummy.name
        advice = f"give '{name}' an assumed shape, or the shape of its actual argument"
        reason = f"the dummy argument '{name}' {problem}"
        refuse("array-shape", self.argument, reason, advice, proven=False)

    def _fit_sequence(self, axes: list[_Axis]) -> None:
        """An explicit-shape dummy takes the actual's elements in order, whatever its shape."""
        if self.is_flat:
            if len(axes) > 1:
                self._refuse("has more dimensions than its actual argument")
            return
        for at, (axis, extent) in enumerate(zip(self.axes, self.extents, strict=True)):
            spare = excess(axis.extent, extent) if isinstance(extent, Form) else None
            if at < len(self.axes) - 1:
                fits = spare == 0 and (axis.from_start or self.actual.datatype.rank != 0)
            else:
                fits = len(axes) == len(self.axes) or (spare is not None and spare >= 0)
            if not fits:
                self._refuse(f"may not have the extent of its actual in dimension {at + 1}")
            axis.to_end = axis.to_end and (spare == 0 or extent is ir.Extent.ASSUMED_SIZE)
            axis.extent = extent if isinstance(extent, Form) else axis.extent

    def _is_unshifted(self, at: int) -> bool:
        axis = self.axes[at]
        return axis.step == 1 and excess(axis.start, self.lowers[at]) == 0

    def _is_contiguous(self) -> bool:
        """Whether the elements that follow one in the dummy also follow it in the actual."""
        array = self.actual.components()[-1]
        if array is None or self.part < len(self.actual.path) - 1 or array.has("pointer"):
            return False
        if any(upper is ir.Extent.ATTRIBUTE for _, upper in array.shape):
            return False
        is_leading = all(
            axis.position == at and axis.step == 1 for at, axis in enumerate(self.axes)
        )
        return is_leading and all(axis.from_start and axis.to_end for axis in self.axes[:-1])

    def _has_no_end(self) -> bool:
        """Whether both arrays have an assumed size, so that no section can stand for the dummy."""
        uppers = [upper for _, upper in self.actual.symbol.shape]
        return ir.Extent.ASSUMED_SIZE in uppers and ir.Extent.ASSUMED_SIZE in self.extents

    def _subscript(self, at: int, index: ir.DataNode) -> ir.DataNode:
        axis = self.axes[at]
        if isinstance(index, ir.Range):
            return self._range(at, index)
        if self._is_unshifted(at):
            return index.copy()
        return (axis.start + (index_form(index) - self.lowers[at]) * axis.step).expression()

    def _range(self, at: int, index: ir.Range) -> ir.Range:
        axis = self.axes[at]
        ends: list[ir.DataNode | None] = [
            None if axis.from_start else axis.start.expression(),
            None if axis.to_end else (axis.start + (axis.extent - 1) * axis.step).expression(),
        ]
        for end, bound in enumerate((index.start, index.stop)):
            if not isinstance(bound, ir.Placeholder):
                ends[end] = self._subscript(at, bound)
        return ir.Range.create(ends[0], ends[1], (index_form(index.step) * axis.step).expression())

    def _flat_subscript(self, indices: Sequence[ir.DataNode]) -> ir.DataNode:
        if not indices or any(index.datatype.rank != 0 for index in indices):
            self._refuse("has more dimensions than its actual, and is used as an array")
        offset, stride = Form(0), Form(1)
        for index, lower, extent in zip(indices, self.lowers, self.extents, strict=True):
            offset += (index_form(index) - lower) * stride
            stride *= extent if isinstance(extent, Form) else 1
        return (self.axes[0].start + offset * self.axes[0].step).expression()

    def designator(self, use: ir.Reference, as_section: bool = False) -> ir.Reference:
        """The actual's counterpart of a reference to the dummy."""
        parts, subscripts = parts_of(self.actual), [index.copy() for index in self.first]
        if self.is_flat:
            subscripts[self.axes[0].position] = self._flat_subscript(use.indices)
        elif use.indices or as_section or not self.is_whole:
            for at, axis in enumerate(self.axes):
                index = use.indices[at] if use.indices else ir.Range.create()
                subscripts[axis.position] = self._subscript(at, index)
        else:
            subscripts = []
        parts[self.part] = parts[self.part][0], subscripts
        return joined(self.actual.symbol, parts + parts_of(use)[1:])

    def replacement(self, use: ir.Reference) -> tuple[ir.DataNode, ir.DataNode]:
        """The node to replace, which is the use or an inquiry about it, and what replaces it."""
        parent = cast(ir.DataNode, use.parent)
        if type(use) is not ir.Reference:
            is_sequence = self.extents[0] is not ir.Extent.ATTRIBUTE or self.dummy.has("contiguous")
            if is_sequence and not self._is_contiguous() and _may_start_sequence(use):
                self._refuse("is passed on from one element, and its actual has gaps")
            return use, self.designator(use)
        if type(parent) is ir.Call and self._has_no_end() and not self.is_whole:
            first = ir.ArrayReference(use.symbol, [lower.expression() for lower in self.lowers])
            return use, self.designator(first)
        if isinstance(parent, ir.IntrinsicCall) and parent.intrinsic is Intrinsic.IS_CONTIGUOUS:
            self._refuse("may be a contiguous copy of an actual that has gaps")
        if isinstance(parent, ir.IntrinsicCall) and not self.has_same_bounds:
            if (answer := self._inquiry(parent, use)) is not None:
                return parent, answer
        if isinstance(parent, ir.Assignment) and parent.lhs is use:
            # A whole allocatable array could be given new bounds here, which the dummy could not.
            last = self.actual.components()[-1]
            return use, self.designator(use, as_section=bool(last and last.has("allocatable")))
        if self.has_same_bounds or not _passes_bounds_on(use):
            return use, self.designator(use)
        if any(lower != 1 for lower in self.lowers):
            self._refuse("has other bounds than its actual, and a statement takes them over")
        return use, self.designator(use, as_section=True)

    def _inquiry(self, call: ir.IntrinsicCall, use: ir.Reference) -> ir.DataNode | None:
        arguments, intrinsic = call.by_name, call.intrinsic
        is_bound = intrinsic in (Intrinsic.LBOUND, Intrinsic.UBOUND)
        if not is_bound or arguments["array"] is not use or "kind" in arguments:
            return None
        every = range(1, len(self.axes) + 1)
        dims = [integer_value(arguments["dim"])] if "dim" in arguments else every
        if None in dims or self.is_flat:
            return None
        answers = [self._bound(intrinsic, cast(int, dim), use) for dim in dims]
        return answers[0] if "dim" in arguments else ir.ArrayConstructor.create(answers)

    def _bound(self, intrinsic: Intrinsic, dim: int, use: ir.Reference) -> ir.DataNode:
        """An empty dimension runs from 1 to 0, whatever its declared bounds."""
        lower, is_lower = self.lowers[dim - 1], intrinsic is Intrinsic.LBOUND
        if is_lower and (lower == 1 or self.extents[dim - 1] is ir.Extent.ASSUMED_SIZE):
            return lower.expression()
        size = expression("size(array, d)", array=self.designator(use), d=dim)
        if lower == 1:
            return size
        known = excess(self.axes[dim - 1].extent, Form(0))
        bound = (lower if is_lower else lower + (known or index_form(size)) - 1).expression()
        if known is not None and known > 0:
            return bound
        return expression(
            "merge(int(bound), empty, n > 0)", bound=bound, empty=int(is_lower), n=size
        )


def _axis(position: int, index: ir.DataNode, lower: Form, upper: Form) -> _Axis:
    if not isinstance(index, ir.Range):
        start = index_form(index)
        return _Axis(position, start, Form(1), upper - start + 1, excess(start, lower) == 0, True)
    from_start, to_end = (isinstance(end, ir.Placeholder) for end in (index.start, index.stop))
    start = lower if from_start else index_form(index.start)
    run = triplet(start, upper if to_end else index_form(index.stop), index.step)
    is_dense = run.step == 1
    return _Axis(position, *run, from_start and is_dense, to_end and is_dense)


def _may_start_sequence(use: ir.Reference) -> bool:
    """Whether it is an element that a call may take as the start of an array."""
    call = use.parent
    if not isinstance(call, ir.Call) or isinstance(call, ir.IntrinsicCall) or use.datatype.rank:
        return False
    if use.member or isinstance(call.routine.symbol, ir.DataTypeSymbol):
        return False
    dummies = dummies_for(use, call)
    return not dummies or any(dummy.is_array for dummy in dummies)


def _passes_bounds_on(use: ir.Reference) -> bool:
    """Whether something may see the bounds of a whole array where it stands."""
    parent = use.parent
    if isinstance(parent, ir.Assignment):
        return parent.is_pointer or takes_bounds(parent)
    if isinstance(parent, ir.IntrinsicCall):
        return parent.intrinsic in (Intrinsic.LBOUND, Intrinsic.UBOUND, Intrinsic.ALLOCATE)
    if isinstance(parent, ir.Call):
        return isinstance(parent.routine.symbol, ir.DataTypeSymbol) or use.symbol.has("target")
    if isinstance(parent, ir.CodeBlock):
        names = {name.lower() for name in parent.get_symbol_names()}
        return parent.kind == "allocate" or not names.isdisjoint({"lbound", "ubound"})
    return isinstance(parent, ir.Association)
