"""Where the arrays that fusion makes are allocated."""

from psytrans import psyir as ir
from psytrans.analysis import Mode, effects_of, invariance_obstacles
from psytrans.analysis.linear import Form
from psytrans.transformations.arrays.allocation import allocation, deallocation
from psytrans.transformations.fusion.speculation import is_always_safe
from psytrans.transformations.primitives import declare, expression, insert_after, insert_before

Bounds = list[tuple[Form, Form]]


def outermost_place(statements: list[ir.Node], sizes: list[Form]) -> list[ir.Node]:
    """The statements, or else the outermost loop around them in which some sizes are fixed.

    It stops at an IF, whose test may be what says that the sizes have values.
    """
    place, expressions = statements, [size.expression() for size in sizes]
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


def has_bounds_at(array: ir.Symbol, place: ir.Node) -> bool:
    """Whether an array has surely been given bounds by a node, even if no loop there makes a trip.

    Otherwise the expressions in its ALLOCATE may have no values, and an inquiry no answer.
    """
    around = (node for node in place.ancestors(True) if isinstance(node.parent, ir.Schedule))
    earlier = (other for node in around for other in node.siblings[: node.position])
    return not array.has("allocatable") or any(_allocates(node, array) for node in earlier)


def _allocates(statement: ir.Node, array: ir.Symbol) -> bool:
    if isinstance(statement, ir.IfBlock):
        arms = [any(_allocates(node, array) for node in arm.nodes) for arm in statement.nodes[1:]]
        if statement.condition == expression(".not. allocated(a)", a=array):
            return arms[0]
        return arms == [True, True]
    match statement:
        case ir.Assignment() | ir.IntrinsicCall(intrinsic=ir.Intrinsic.ALLOCATE):
            uses = effects_of(statement).touching(array)
            return any(use.mode is Mode.RESHAPE and use.node.parent is statement for use in uses)
    return False


def declare_scratch(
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
    insert_before(first, [allocation(symbol, bounds)])
    insert_after(last, [deallocation(symbol)])
    return symbol
