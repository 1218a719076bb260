"""The element of an array expression at a position. Every expansion is built on this.

A gather is a map from the result's position to one in its operand. A position is always within
its array, so no subscript that is written here can be out of range.
"""

from psytrans import psyir as ir
from psytrans.analysis import numeric_of, value_of
from psytrans.analysis.arithmetic import INTEGER
from psytrans.analysis.array_bounds import Bounds, index_form
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import (
    Shapes,
    Triplet,
    array_part,
    dimension_of,
    element_count,
    elemental_operands,
    is_elemental,
    with_subscripts,
)
from psytrans.psyir import Intrinsic
from psytrans.transformations.arrays.blocks import Block, Position, is_long, offset_of
from psytrans.transformations.arrays.reductions import reduced

#: For a reference to an array that is never stored, the assignment that would have defined it.
Definitions = dict[ir.Node, ir.Assignment]


class Elements:
    """Writes scalar expressions, and into a block whatever statements they need first."""

    def __init__(self, shapes: Shapes, definitions: Definitions) -> None:
        self.shapes, self.definitions = shapes, definitions

    def copy(self, node: ir.DataNode) -> ir.DataNode:
        """A copy of an array expression, whose references have the same definitions."""
        clone = node.copy()
        for old, new in zip(node.walk(ir.Reference), clone.walk(ir.Reference), strict=True):
            if old in self.definitions:
                self.definitions[new] = self.definitions[old]
        return clone

    def at(self, node: ir.DataNode, position: Position, block: Block) -> ir.DataNode:
        if not node.datatype.rank:
            return block.scalar(node)
        if isinstance(node, ir.Reference):
            if node in self.definitions:
                return self._defined(node, position, block)
            return self._stored(node, position, block)
        if isinstance(node, ir.ArrayConstructor):
            return self._item(node.operands, position[0], block)
        if isinstance(node, ir.ImpliedDo):
            return self._implied(node, position[0], block)
        if is_elemental(node):
            return self.applied(node, position, block)
        assert isinstance(node, ir.IntrinsicCall)
        source = next(iter(node.by_name.values()))
        match node.intrinsic:
            case Intrinsic.TRANSPOSE:
                return self.at(source, position[::-1], block)
            case Intrinsic.SPREAD:
                return self.at(source, _without(position, dimension_of(node) or 0), block)
            case Intrinsic.RESHAPE:
                return self._reshaped(node, position, block)
            case Intrinsic.CSHIFT | Intrinsic.EOSHIFT:
                return self._shifted(node, position, block)
        return reduced(self, node, position, block)

    def loop_bounds(self, node: ir.DataNode) -> Bounds:
        """Bounds for loops over an expression, whose counters are subscripts of its first array."""
        extents = self.shapes.extents(node)
        if not extents:
            return []
        while is_elemental(node):
            node = next(part for part in elemental_operands(node) if part.datatype.rank)
        starts = [Form(1)] * len(extents)
        if isinstance(node, ir.Reference):
            starts = [
                index.start if isinstance(index, Triplet) and index.step == 1 else Form(1)
                for index in self.shapes.subscripts(node)
                if isinstance(index, Triplet) or index.datatype.rank
            ]
        return [(start, start + n - 1) for start, n in zip(starts, extents, strict=True)]

    def applied(self, node: ir.DataNode, position: Position, block: Block) -> ir.DataNode:
        """An operation or an elemental call, on the elements of its operands."""
        elements: list[ir.DataNode] = [node.routine.copy()] if isinstance(node, ir.Call) else []
        for operand in elemental_operands(node):
            elements.append(self.at(operand, position, block).named(operand.keyword))
        if isinstance(node, ir.Operation):
            return type(node)(elements, **node.fields() | {"keyword": None})
        return type(node)(elements)

    def _subscripts(
        self, node: ir.Reference, position: Position, block: Block
    ) -> list[Form | ir.DataNode]:
        indices, subscripts = iter(position), list[Form | ir.DataNode]()
        for subscript in self.shapes.subscripts(node):
            if isinstance(subscript, Triplet):
                subscripts.append(subscript.start + next(indices) * subscript.step)
            else:
                own = [next(indices)] if subscript.datatype.rank else []
                subscripts.append(self.at(subscript, own, block))
        return subscripts

    def _stored(self, node: ir.Reference, position: Position, block: Block) -> ir.DataNode:
        subscripts = self._subscripts(node, position, block)
        indices = [s.expression() if isinstance(s, Form) else s for s in subscripts]
        return with_subscripts(node, array_part(node), indices)

    def _defined(self, node: ir.Reference, position: Position, block: Block) -> ir.DataNode:
        definition, inner = self.definitions[node], []
        subscripts = self._subscripts(node, position, block)
        for subscript, (lower, _) in zip(subscripts, self.shapes.bounds(node), strict=True):
            index = subscript if isinstance(subscript, Form) else block.gathered(subscript)
            inner.append(block.short(index - lower))
        key = definition, *inner
        if key not in block.values:
            value = self.at(definition.rhs, inner, block)
            block.values[key] = block.stored(f"{node.name}_value", node.datatype.element, value)
        return block.values[key].copy()

    def _item(self, items: tuple[ir.DataNode, ...], index: Form, block: Block) -> ir.DataNode:
        """An element of the array that some items of a constructor make."""
        first, length = items[0], self.shapes.length(items[:1])
        if len(items) == 1:
            return self.flat(first, index, block)
        return block.choose(
            first.datatype,
            [-index + length - 1],
            lambda inner: self.flat(first, index, inner),
            lambda inner: self._item(items[1:], index - length, inner),
        )

    def flat(self, node: ir.DataNode, offset: Form, block: Block) -> ir.DataNode:
        """The element that has `offset` others before it."""
        return self.at(node, block.position_at(offset, self.shapes.extents(node)), block)

    def _implied(self, loop: ir.ImpliedDo, index: Form, block: Block) -> ir.DataNode:
        trip, within = block.divide(index, self.shapes.length(loop.values))
        trips = self.shapes.trips(loop)
        counter = trips.start + trip * trips.step
        value = counter.expression()
        if numeric_of(loop.variable.datatype) != INTEGER or numeric_of(value) != INTEGER:
            value = block.bind(loop.variable.name, loop.variable.datatype, value)
        outer = block.implied
        block.implied = outer | {loop.variable: value}
        element = self._item(loop.values, within, block)
        block.implied = outer
        return element

    def _reshaped(self, call: ir.IntrinsicCall, position: Position, block: Block) -> ir.DataNode:
        arguments, extents = call.by_name, self.shapes.extents(call)
        for index, extent in zip(position, extents, strict=True):
            block.ranges.assume(index, extent - index - 1, extent - 1)
        if "order" in arguments:
            order = [dimension - 1 for dimension in value_of(arguments["order"])]
            position, extents = [position[d] for d in order], [extents[d] for d in order]
        source, offset = arguments["source"], offset_of(position, extents)
        if "pad" not in arguments:
            return self.flat(source, offset, block)
        pad, offset = arguments["pad"], block.short(offset)
        size, period = (element_count(self.shapes.extents(array)) for array in (source, pad))
        return block.choose(
            call.datatype,
            [-offset + size - 1],
            lambda inner: self.flat(source, offset, inner),
            lambda inner: self.flat(
                pad, inner.divide(offset - size, period, is_long(offset))[1], inner
            ),
        )

    def _shifted(self, call: ir.IntrinsicCall, position: Position, block: Block) -> ir.DataNode:
        arguments, dimension = call.by_name, dimension_of(call) or 0
        array, shift, others = arguments["array"], arguments["shift"], _without(position, dimension)
        extent = self.shapes.extents(array)[dimension]
        block.ranges.assume(position[dimension], extent - position[dimension] - 1, extent - 1)
        distance = block.gathered(self.at(shift, others, block)) if shift.datatype.rank else None
        index = block.short(position[dimension] + (distance or index_form(shift)))
        if call.intrinsic is Intrinsic.CSHIFT:
            return self.at(array, _with(others, dimension, block.wrap(index, extent)), block)
        moved = _with(others, dimension, index)

        def boundary(inner: Block) -> ir.DataNode:
            if "boundary" in arguments:
                return self.at(arguments["boundary"], others, inner)
            is_logical = call.datatype.category is ir.Category.BOOLEAN
            zero = ir.Literal("false", ir.BOOLEAN_TYPE) if is_logical else ir.integer(0)
            # In a branch of its own, the assignment converts it.
            return inner.bind("boundary_value", call.datatype, zero) if inner is block else zero

        tests = [index, -index + extent - 1]
        block.wishes += [test for test in tests if not block.ranges.proves(test)]
        return block.choose(
            call.datatype, tests, lambda inner: self.at(array, moved, inner), boundary
        )


def _without(position: Position, dimension: int) -> Position:
    return position[:dimension] + position[dimension + 1 :]


def _with(position: Position, dimension: int, index: Form) -> Position:
    return [*position[:dimension], index, *position[dimension:]]
