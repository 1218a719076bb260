"""Declaring a smaller array in place of a work array, and removing the large one."""

from psytrans import psyir as ir
from psytrans.analysis import Mode, effects_of, invariance_obstacles, keeps_its_value
from psytrans.psyir import Intrinsic
from psytrans.transformations.fusion.stages import is_always_safe
from psytrans.transformations.primitives import declare, expression, insert_after, insert_before

Bounds = list[tuple[ir.DataNode, ir.DataNode]]


def _allocations(symbol: ir.Symbol, *intrinsics: Intrinsic) -> list[ir.Reference]:
    calls = [call for call in symbol.scope.walk(ir.IntrinsicCall) if call.intrinsic in intrinsics]
    return [
        a
        for call in calls
        for a in call.arguments
        if isinstance(a, ir.Reference) and a.symbol is symbol and not a.keyword
    ]


def bounds_of(symbol: ir.Symbol) -> Bounds:
    """New expressions for a local array's bounds, which if possible do not need the array."""
    given: list[tuple[object, object]] = list(symbol.shape)
    if symbol.has("allocatable"):
        allocated = _allocations(symbol, Intrinsic.ALLOCATE)
        reshaped = [
            a for a in effects_of(symbol.scope.nodes).touching(symbol) if a.mode is Mode.RESHAPE
        ]
        if len(allocated) == 1 and len(reshaped) == 1 + len(
            _allocations(symbol, Intrinsic.DEALLOCATE)
        ):
            indices = allocated[0].indices
            given = [
                (i.start, i.stop) if isinstance(i, ir.Range) else (ir.integer(1), i)
                for i in indices
            ] or given
    return [
        (lower.copy(), upper.copy())
        if isinstance(lower, ir.DataNode)
        and isinstance(upper, ir.DataNode)
        and keeps_its_value(lower)
        and keeps_its_value(upper)
        else (
            expression("lbound(a, d)", a=symbol, d=at),
            expression("ubound(a, d)", a=symbol, d=at),
        )
        for at, (lower, upper) in enumerate(given, 1)
    ]


def outermost_place(statements: list[ir.Node], expressions: list[ir.DataNode]) -> list[ir.Node]:
    """The statements, or else the outermost loop around them in which the expressions are fixed."""
    place = statements
    if not all(is_always_safe(node, is_allocated=False) for node in expressions):
        return place
    for loop in statements[0].ancestors():
        if isinstance(loop, ir.Routine) or (
            isinstance(loop, ir.Statement)
            and not isinstance(loop, ir.Loop | ir.WhileLoop | ir.IfBlock)
        ):
            break
        if isinstance(loop, ir.Loop | ir.WhileLoop):
            effects = effects_of(loop)
            if (
                effects.jumps
                or effects.labels
                or loop.directives
                or any(invariance_obstacles(node, [loop]) for node in expressions)
            ):
                break
            place = [loop]
    return place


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


def remove_if_unused(symbol: ir.Symbol) -> bool:
    """Remove a local that nothing uses but its own ALLOCATE and DEALLOCATE."""
    own = _allocations(symbol, Intrinsic.ALLOCATE, Intrinsic.DEALLOCATE)
    nodes = [n for n in symbol.scope.parsed_where(symbol.name.lower()) if symbol in n.symbols()]
    uses = [node for node in nodes if not isinstance(node, ir.Entity) and node not in set(own)]
    calls = [reference.ancestor(ir.Call) for reference in own]
    is_plain = all(call and not any(call.argument_names) and not call.label for call in calls)
    is_declared_here = not any(
        node.ancestor((ir.Branch, ir.Include)) for node in symbol.declarations
    )
    if uses or not is_plain or not is_declared_here or symbol.table is None:
        return False
    for reference, call in zip(own, calls, strict=True):
        assert call is not None
        (call if len(call.arguments) == 1 else reference).detach()
    symbol.table.remove(symbol)
    return True
