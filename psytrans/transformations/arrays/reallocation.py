"""What assigning to a whole allocatable array does to its bounds, written out."""

from functools import partial, reduce

from psytrans import psyir as ir
from psytrans.analysis import refuse
from psytrans.analysis.array_bounds import inquiry
from psytrans.analysis.empty_ranges import safe_upper
from psytrans.analysis.linear import Form, extreme
from psytrans.analysis.shapes import Shapes
from psytrans.psyir import Intrinsic, Operator
from psytrans.transformations.arrays.allocation import allocation
from psytrans.transformations.arrays.blocks import binary, call
from psytrans.transformations.arrays.elements import Elements
from psytrans.transformations.arrays.overlaps import accesses_of
from psytrans.transformations.primitives import expression


def is_reallocated(statement: ir.Assignment) -> bool:
    """Whether an array assignment gives its target the shape of its value."""
    target = statement.lhs
    assert isinstance(target, ir.Reference)
    last = target.components()[-1]
    if target.path[-1].indices or last is None or not last.has("allocatable"):
        return False
    if last.has("class") or target.datatype.category is ir.Category.CHARACTER:
        refuse("reallocation", target, "the assignment may also change its type or its length")
    return bool(statement.rhs.datatype.rank)


def keeps_its_shape(statement: ir.Assignment, elements: Elements) -> bool:
    """Whether the target is certain to have the value's shape already, as in `a = a + b`."""
    assert isinstance(statement.lhs, ir.Reference)
    allocation = elements.shapes.allocation(statement.lhs) if not statement.lhs.member else None
    if allocation and allocation.is_in_force_at(statement):
        return True
    accesses = accesses_of([statement.rhs], elements)
    return any(is_aligned and access.node == statement.lhs for access, is_aligned in accesses)


def reallocation(statement: ir.Assignment, shapes: Shapes) -> list[ir.Node]:
    """The statements that make the target conform. The value must not depend on it."""
    target, value = statement.lhs, statement.rhs
    assert isinstance(target, ir.Reference)
    differences, bounds = [], []
    pairs = zip(shapes.lower_bounds(value), shapes.extents(value), strict=True)
    for at, (lower, extent) in enumerate(pairs):
        sizes = (
            inquiry(Intrinsic.SIZE, target, at),
            extreme("max", [safe_upper(Form(1), extent), Form(0)]),
        )
        differences.append(binary(Operator.NE, sizes[0].expression(), sizes[1].expression()))
        bounds.append((lower, lower + extent - 1))
    differs = reduce(partial(binary, Operator.OR), differences)
    release = ir.IfBlock.create(differs, [call(Intrinsic.DEALLOCATE, target.copy())])
    return [
        ir.IfBlock.create(expression("allocated(a)", a=target), [release]),
        ir.IfBlock.create(expression(".not. allocated(a)", a=target), [allocation(target, bounds)]),
    ]
