"""ALLOCATE, DEALLOCATE, NULLIFY, MOVE_ALLOC and pointer assignment, as the host's steps."""

from psytrans import psyir as ir
from psytrans.analysis.array_bounds import allocated_bounds
from psytrans.lowering.algebra import add, constant, convert, extent_of
from psytrans.lowering.code import Body, Expr, If, Set, Statement
from psytrans.lowering.host_scope import HostScope
from psytrans.lowering.places import Place, type_of, unsupported
from psytrans.lowering.plan import Allocate, Bounds, Deallocate, Point, Section
from psytrans.psyir import Intrinsic


def bounds_pair(lower: Expr, upper: Expr) -> tuple[Expr, Expr]:
    """The lower bound and the extent."""
    return add(lower), extent_of(lower, upper)


def pointer_assignment(host: HostScope, node: ir.Assignment) -> Body:
    pointer = _whole_array(host, node.lhs)
    if isinstance(node.rhs, ir.IntrinsicCall) and node.rhs.intrinsic is Intrinsic.NULL:
        return (Deallocate(pointer),)
    return (Point(pointer, host.array_section(node.rhs)),)


def move_allocation(host: HostScope, call: ir.IntrinsicCall) -> Body:
    arguments = call.by_name
    if len(arguments) != 2:
        unsupported(call, "this option of MOVE_ALLOC is not supported")
    source, target = (_whole_array(host, arguments[name]) for name in ("from", "to"))
    free = If(host.fact(target, "allocated", 0, call), (Deallocate(target),))
    return free, Point(target, Section(source)), Deallocate(source, frees=False)


def allocation(host: HostScope, call: ir.IntrinsicCall) -> Body:
    options = {node.keyword.lower(): node for node in call.arguments if node.keyword}
    for name, option in options.items():
        if name not in ("stat", "source", "mold"):
            unsupported(option, "this option of an allocation is not supported")
    status = host.expression(options["stat"]) if "stat" in options else None
    steps: list[Statement] = [Set(status, constant(0, status.type))] if status else []
    for argument in (node for node in call.arguments if not node.keyword):
        step: Allocate | Deallocate
        if call.intrinsic is Intrinsic.ALLOCATE:
            step = _allocate(host, argument, options)
        else:
            step = Deallocate(_whole_array(host, argument))
        steps.append(_with_status(host, step, status, argument) if status else step)
    return tuple(steps)


def _whole_array(host: HostScope, node: ir.DataNode) -> Place:
    section = host.array_section(node)
    if section.spans or not section.place.rank:
        unsupported(node, "the host can allocate or associate only a whole array")
    section.place.type(node)
    return section.place


def _allocate(host: HostScope, node: ir.DataNode, options: dict[str, ir.DataNode]) -> Allocate:
    if not isinstance(node, ir.Reference):
        unsupported(node, "this option of an allocation is not supported")
    place, _ = host.split(node)
    numeric = place.type(node)
    if not place.rank:
        unsupported(node, "only an array can be allocated")
    bounds: Bounds = tuple(
        bounds_pair(host.repeatable(low), host.expression(high))
        for low, high in allocated_bounds(node)
    )
    if not bounds:
        model = _whole_array(host, options.get("source") or options.get("mold") or node)
        bounds = tuple(
            (host.fact(model, "lower", at, node), host.fact(model, "extent", at, node))
            for at in range(model.rank)
        )
    if "source" not in options:
        return Allocate(place, bounds)
    type_of(options["source"])
    source = host.actual(options["source"])
    return Allocate(place, bounds, convert(source, numeric) if isinstance(source, Expr) else source)


def _with_status(
    host: HostScope, step: Allocate | Deallocate, status: Expr, node: ir.Node
) -> Statement:
    """With STAT=, allocating twice or freeing twice is no error."""
    is_allocated = host.fact(step.place, "allocated", 0, node)
    failure = Set(status, constant(1, status.type))
    if isinstance(step, Deallocate):
        return If(is_allocated, (step,), (failure,))
    return step if step.place.symbols[-1].has("pointer") else If(is_allocated, (failure,), (step,))
