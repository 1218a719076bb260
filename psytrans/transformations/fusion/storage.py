"""Where the arrays that fusion makes are allocated."""

from psytrans import psyir as ir
from psytrans.analysis import effects_of, invariance_obstacles
from psytrans.psyir import Intrinsic
from psytrans.transformations.fusion.speculation import is_always_safe
from psytrans.transformations.primitives import declare, insert_after, insert_before

Bounds = list[tuple[ir.DataNode, ir.DataNode]]


def outermost_place(statements: list[ir.Node], expressions: list[ir.DataNode]) -> list[ir.Node]:
    """The statements, or else the outermost loop around them in which the expressions are fixed.

    It stops at an IF, whose test may be what says that the expressions have values.
    """
    place = statements
    if not all(is_always_safe(node, is_allocated=False) for node in expressions):
        return place
    for loop in statements[0].ancestors():
        if isinstance(loop, ir.Routine):
            break
        if isinstance(loop, ir.Statement):
            if not _can_hoist_from(loop, expressions):
                break
            place = [loop]
    return place


def _can_hoist_from(loop: ir.Statement, expressions: list[ir.DataNode]) -> bool:
    if not isinstance(loop, ir.Loop | ir.WhileLoop) or loop.directives:
        return False
    effects = effects_of(loop)
    varies = any(invariance_obstacles(node, [loop]) for node in expressions)
    return not (effects.jumps or effects.labels or varies)


def work_array(
    place: list[ir.Node], name: str, element: ir.DataType, bounds: Bounds
) -> ir.DataSymbol:
    """A new array that exists while some statements run; a scalar if it has no dimensions.

    It is allocatable, because a thread's stack may be too small for a copy of an automatic one.
    """
    first, last = place[0], place[-1]
    assert isinstance(first, ir.Statement)
    assert isinstance(last, ir.Statement)
    if not bounds:
        return declare(first, name, element)
    symbol = declare(first, name, ir.ArrayType(element, [ir.Extent.DEFERRED] * len(bounds)))
    ranges = [
        upper if ir.is_one(lower) else ir.Range.create(lower, upper) for lower, upper in bounds
    ]
    insert_before(
        first, [ir.IntrinsicCall.create(Intrinsic.ALLOCATE, [ir.ArrayReference(symbol, ranges)])]
    )
    insert_after(last, [ir.IntrinsicCall.create(Intrinsic.DEALLOCATE, [ir.Reference(symbol)])])
    return symbol
