"""A loop, as kernels and the host's steps around them."""

from functools import partial
from itertools import product

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    Reduction,
    Variable,
    effects_of,
    is_live_after,
    jump_obstacles,
)
from psytrans.analysis.arithmetic import LONG
from psytrans.analysis.functional import name_for
from psytrans.lowering import code
from psytrans.lowering.algebra import (
    add,
    below,
    constant,
    convert,
    element_of,
    extent_of,
    greatest,
    multiply,
    operation,
    select,
    subtract,
)
from psytrans.lowering.code import Body, Expr, Set
from psytrans.lowering.costs import ASSUMED_TRIPS, Cost
from psytrans.lowering.distribution import GPU_GROUP_SIZE, Axis, distribute, group_count
from psytrans.lowering.functions import DeviceCode
from psytrans.lowering.host_scope import HostScope
from psytrans.lowering.kernel_scope import KernelScope
from psytrans.lowering.nests import Nest, find_nest, needs_final_value
from psytrans.lowering.packing import within_limit
from psytrans.lowering.places import Inquiry, Place, Stored, unsupported
from psytrans.lowering.plan import Launch, Offload, Scratch
from psytrans.lowering.reducing import gather, identity, store_partial
from psytrans.lowering.transfers import is_device_type
from psytrans.psyir import Operator


def _kernel_name(device: DeviceCode, node: ir.Statement, skipped: frozenset[ir.Symbol]) -> str:
    """The routine, and the first things that the kernel writes."""
    written = [a.variable for a in effects_of(node).writes if a.variable.symbol not in skipped]
    names = [_short_name(variable) for variable in written]
    return device.kernel_name(name_for(node, names))


def _short_name(variable: Variable) -> str:
    """Its last part; but a structure that holds a single array of numbers gives its own name."""
    *outer, last = variable.path
    holder = outer[-1] if outer else None
    if holder and last and last.scope:
        arrays = [
            s for s in last.scope.symbol_table.datasymbols if s.is_array and is_device_type(s)
        ]
        if arrays == [last]:
            return holder.name
    return [variable.symbol.name, *variable.components][-1]


def _may_not_exist(bound: ir.DataNode) -> bool:
    """Whether a bound may be read only once the loops around it have started."""
    return any(
        part.indices or (symbol and symbol.has("pointer", "allocatable"))
        for node in bound.walk(ir.Reference)
        if isinstance(node.symbol, ir.DataSymbol)
        for part, symbol in zip(node.path, node.components(), strict=True)
    )


def offload_serially(
    loop: ir.Statement, host: HostScope, device: DeviceCode, because: Obstacle
) -> Offload:
    """A loop whose iterations run in order, as a kernel of one work-item."""
    for obstacle in jump_obstacles([loop]):
        unsupported(obstacle.node, obstacle.reason)
    effects = effects_of(loop)
    counters = frozenset(inner.variable.definition for inner in loop.walk(ir.Loop))
    written = dict.fromkeys(access.variable.symbol for access in effects.writes)
    needed = {read.variable.symbol for read in effects.exposed}
    own = [s for s in written if s.is_scalar and s not in needed and not is_live_after(loop, s)]
    private = [symbol for symbol in own if isinstance(symbol.datatype, ir.ScalarType)]
    scope = KernelScope(device, host, loop, private)
    body = scope.statement(loop)
    changed = [p for p in scope.scalars if scope.is_written(p) and not scope.owns(p)]
    body += tuple(map(scope.result, changed))
    name = _kernel_name(device, loop, counters | scope.private)
    launches = within_limit(scope.launch(name, body, constant(1), 1), loop, device, host.names)
    return Offload(loop, (), constant(1), launches, tuple(scope.results), serial_because=because)


def offload_nest(loop: ir.Loop | ir.WhileLoop, host: HostScope, device: DeviceCode) -> Offload:
    """The loops from this one inwards, shared out among work-items."""
    if isinstance(loop, ir.WhileLoop):
        unsupported(loop, "a DO WHILE has no count of iterations to share out")
    return _NestLowering(find_nest(loop, device.target.reproducible), host, device).offload()


class _NestLowering:
    def __init__(self, nest: Nest, host: HostScope, device: DeviceCode) -> None:
        self.nest, self.host, self.device, self.target = nest, host, device, device.target
        self.loop = nest.loops[0]
        region = self.loop.ancestor(ir.OpenCLRegion)
        chosen = region.local_size if region else None
        self.group_size = (chosen or GPU_GROUP_SIZE) if self.target.kind == "gpu" else 1
        reduced = [reduction.symbol.definition for reduction in nest.reductions]
        self.scope = KernelScope(device, host, self.loop, [*nest.private, *reduced])
        self.scope.reduced = set(reduced)
        self.setup: list[Set] = []
        #: What the kernels that finish reductions leave for the host.
        self.totals: list[tuple[Stored, Scratch]] = []

    def _held(self, stem: str, value: Expr) -> Expr:
        if isinstance(value, code.Constant):
            return value
        held = self.host.temporary(stem, value.type)
        self.setup.append(Set(held, value))
        return held

    def _host_axis(self, loop: ir.Loop, outer: list[Axis]) -> Axis:
        counter = self.host.counter(loop)
        is_reached = below(0, multiply(*(axis.trips for axis in outer)))

        def held(stem: str, bound: ir.DataNode) -> Expr:
            value = convert(self.host.written(bound), counter.type)
            if _may_not_exist(bound) and not isinstance(value, code.Constant):
                value = select(is_reached, value, 1, counter.type)
            return self._held(stem, value)

        start, stop, step = map(
            held, ("start", "stop", "step"), (loop.start_expr, loop.stop_expr, loop.step_expr)
        )
        trips = self._held("trips", extent_of(start, stop, step))
        return Axis(counter, start, step, trips)

    def _device_axis(self, loop: ir.Loop, axis: Axis) -> Axis:
        scope, name = self.scope, loop.variable.name
        start, step = (
            scope.given(f"{name} start", axis.start),
            scope.given(f"{name} step", axis.step),
        )
        trips = scope.given(f"{name} trips", axis.trips)
        return Axis(scope.scalar(Place.of(loop.variable), loop), start, step, trips)

    def offload(self) -> Offload:
        nest, scope = self.nest, self.scope
        host_axes: list[Axis] = []
        for loop in nest.loops:
            host_axes.append(self._host_axis(loop, host_axes))
        axes = [self._device_axis(*pair) for pair in zip(nest.loops, host_axes, strict=True)]
        prologue, body = scope.body(nest.prologue), scope.iteration(nest.loops[-1])
        cost, is_vector = Cost(nest.loops), self._is_vector()
        body += self._last_values(axes[0])
        work = [statement for reduction in nest.reductions for statement in self._start(reduction)]
        points = self._held("points", multiply(*(axis.trips for axis in host_axes)))
        groups = self._groups(points, cost)
        items = multiply(groups, self.group_size)
        copies = self._copies(items)
        work += distribute(scope, self.target, axes, prologue, body, is_vector)
        name = _kernel_name(self.device, self.loop, nest.private)
        finishing = []
        for reduction in nest.reductions:
            place = Place.of(reduction.symbol)
            if place.rank:
                finishing.append(self._finish_array(reduction, copies[place], items, name))
                continue
            partials = Scratch(self.host.names.fresh(f"partials {place}"), place.type(), groups)
            value, array = scope.scalar(place, self.loop), scope.scratch(partials)
            work += store_partial(scope, reduction.operator, value, array, self.group_size)
            finishing.append(self._finish_scalar(reduction, partials, name))
        main = scope.launch(name, work, items, self.group_size, nest.disjoint)
        pairs = product(scope.arrays(), repeat=2)
        return Offload(
            self.loop,
            setup=tuple(self.setup),
            points=points,
            launches=(
                *within_limit(main, self.loop, self.device, self.host.names),
                *finishing,
            ),
            results=(*scope.results, *self.totals),
            afterwards=self._final_counters(host_axes),
            cost=partial(cost.on_host, self.host.written),
            disjoint=tuple((a, b) for a, b in pairs if (a.variable, b.variable) in nest.disjoint),
        )

    def _is_vector(self) -> bool:
        """Whether the lowered body has neither a loop nor an array of its own."""
        has_loop = self.nest.loops[-1].loop_body.walk((ir.Loop, ir.WhileLoop))
        return not has_loop and not any(map(self.scope.owns, self.scope.layouts))

    def _groups(self, points: Expr, cost: Cost) -> Expr:
        sizes = (multiply(size, array.type.size) for array, size in self.scope.copies.values())
        count = group_count(self.target, points, cost.assumed(), self.group_size, add(*sizes))
        return self._held("groups", count)

    def _copies(self, items: Expr) -> dict[Place, Scratch]:
        """Scratch memory for each work-item's own arrays."""
        copies = {}
        for place, (array, size) in self.scope.copies.items():
            name = self.host.names.fresh(f"copies {place}")
            copies[place] = Scratch(name, array.type, multiply(items, size))
            self.scope.extra[array] = copies[place]
        return copies

    def _last_values(self, axis: Axis) -> Body:
        stores = tuple(self.scope.result(Place.of(symbol)) for symbol in self.nest.live_out)
        is_last = operation(Operator.EQ, axis.counter, axis.value(subtract(axis.trips, 1)))
        return (code.If(is_last, stores),) if stores else ()

    def _final_counters(self, axes: list[Axis]) -> Body:
        inner: Body = ()
        for loop, axis in reversed(list(zip(self.nest.loops, axes, strict=True))):
            inner = (code.If(below(0, axis.trips), inner),) if inner else ()
            if needs_final_value(loop, self.nest):
                inner = (Set(axis.counter, axis.value(axis.trips)), *inner)
        return inner

    def _start(self, reduction: Reduction) -> Body:
        """Set a work-item's own copy of a reduction's variable to the identity."""
        scope, place = self.scope, Place.of(reduction.symbol)
        neutral = identity(reduction.operator, place.type(self.loop))
        if not place.rank:
            return (Set(scope.scalar(place, self.loop), neutral),)
        layout, index = scope.layout(place, self.loop), scope.temporary("index", LONG)
        size = multiply(*map(layout.extent, range(place.rank)))
        first = layout.first.offset
        return (
            code.For(
                index, first, constant(1), size, (Set(element_of(layout.array, index), neutral),)
            ),
        )

    def _finish_scalar(self, reduction: Reduction, partials: Scratch, name: str) -> Launch:
        scope, place = (
            KernelScope(self.device, self.host, self.loop, ()),
            Place.of(reduction.symbol),
        )
        total, count = scope.scalar(place, self.loop), scope.given("parts", partials.size)
        combined = gather(scope, reduction.operator, total, scope.scratch(partials), 0, 1, count)
        body = [combined, scope.result(place)]
        self.totals += scope.results
        return scope.launch(self.device.kernel_name(name, "total"), body, constant(1), 1)

    def _finish_array(
        self, reduction: Reduction, copies: Scratch, items: Expr, name: str
    ) -> Launch:
        scope, place = (
            KernelScope(self.device, self.host, self.loop, ()),
            Place.of(reduction.symbol),
        )
        layout = scope.layout(place, self.loop)
        size = multiply(*(Inquiry(LONG, place, "extent", axis) for axis in range(place.rank)))
        index, given = scope.temporary("index", LONG), scope.given("size", size)
        total = element_of(layout.array, add(layout.first.offset, index))
        partials, count = scope.scratch(copies), scope.given("parts", items)
        combined = gather(scope, reduction.operator, total, partials, index, given, count)
        axis = Axis(index, constant(0), constant(1), given)
        work = distribute(scope, self.target, [axis], (), (combined,), is_vector=False)
        groups = greatest(
            group_count(self.target, size, ASSUMED_TRIPS, self.group_size, constant(0)), 1
        )
        name = self.device.kernel_name(name, "total")
        return scope.launch(name, work, multiply(groups, self.group_size), self.group_size)
