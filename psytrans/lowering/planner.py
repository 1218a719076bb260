"""A routine's host plan: which loops become kernels, and what the host does between them."""

from collections.abc import Callable

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError, effects_of
from psytrans.lowering.algebra import add, constant, greatest, trip_count, walk
from psytrans.lowering.code import Body, Expr, Set
from psytrans.lowering.functions import Library
from psytrans.lowering.host_scope import HostScope
from psytrans.lowering.nests import find_nest
from psytrans.lowering.offloading import NestOffload, offload_serially
from psytrans.lowering.places import unsupported
from psytrans.lowering.plan import (
    Allocate,
    Deallocate,
    HostCall,
    Offload,
    Point,
    RoutinePlan,
    Stop,
    Target,
    Unlowered,
)
from psytrans.lowering.statements import RETURN, block
from psytrans.psyir import Intrinsic


class Planner:
    """Plans routines for one target. Their kernels share device functions."""

    def __init__(
        self, target: Target, may_offload: Callable[[ir.Node], bool] = lambda _: True
    ) -> None:
        self.target, self.may_offload = target, may_offload
        self.library = Library()
        self._plans: dict[ir.Routine, RoutinePlan] = {}

    def plan(self, routine: ir.Routine) -> RoutinePlan:
        if routine not in self._plans:
            plan = self._plans[routine] = RoutinePlan(routine)
            scope = _RoutineScope(self, plan)
            name = scope.leavable([RETURN, routine.end_label], "done")
            plan.body = block(name, scope.body(routine.nodes))
        return self._plans[routine]

    def reachable(self, routine: ir.Routine) -> list[RoutinePlan]:
        """The plans of a routine and of all that the host calls from it."""
        found = {routine: self.plan(routine)}
        waiting = [routine]
        while waiting:
            for call in walk(found[waiting.pop()].body):
                if isinstance(call, HostCall) and call.routine not in found:
                    found[call.routine] = self.plan(call.routine)
                    waiting.append(call.routine)
        return list(found.values())

    def launches_in_parallel(self, body: Body) -> bool:
        """Whether host code launches a parallel kernel, itself or through its callees."""
        called = [item.routine for item in walk(body) if isinstance(item, HostCall)]
        bodies = (body, *(plan.body for routine in called for plan in self.reachable(routine)))
        return any(isinstance(item, Offload) and not item.serial_because for item in walk(bodies))


class _RoutineScope(HostScope):
    def __init__(self, planner: Planner, plan: RoutinePlan) -> None:
        super().__init__()
        self.planner, self.plan = planner, plan

    def statement(self, node: ir.Node) -> Body:
        try:
            if isinstance(node, ir.Loop | ir.WhileLoop) and self.planner.may_offload(node):
                return self._loop_anywhere(node)
            return self._on_host(node)
        except ObstacleError as error:
            bodies = [
                body
                for part in node.nodes
                for body in part.walk(ir.Schedule, stop_type=ir.Schedule)
            ]
            inner = tuple(statement for body in bodies for statement in self.body(body))
            return (Unlowered(node, error.obstacle, inner),)

    def _on_host(self, node: ir.Node) -> Body:
        if isinstance(node, ir.IntrinsicCall):
            return self._intrinsic_statement(node)
        if isinstance(node, ir.Assignment) and node.is_pointer:
            pointer, target = self.array_section(node.lhs), self.array_section(node.rhs)
            if pointer.spans or not pointer.place.rank:
                unsupported(node, "only an array pointer with no new bounds can be assigned")
            return (Point(pointer.place, target),)
        if isinstance(node, ir.CodeBlock) and node.kind in ("stop", "error stop"):
            return (Stop(f"{node.location}: {node.debug_string().strip()}"),)
        if isinstance(node, ir.BlockConstruct) and node.symbol_table.datasymbols:
            unsupported(node, "the host cannot declare the variables of a BLOCK")
        return super().statement(node)

    def _loop_anywhere(self, loop: ir.Loop | ir.WhileLoop) -> Body:
        """A parallel kernel; or else a host loop around some; or else a kernel of one work-item."""
        planner = self.planner
        try:
            if isinstance(loop, ir.WhileLoop):
                unsupported(loop, "a DO WHILE has no count of iterations to share out")
            if self.shadowed:
                unsupported(loop, "the DO CONCURRENT around this loop could not be offloaded")
            nest = find_nest(loop, planner.target.reproducible)
            region = loop.ancestor(ir.Statement, excluding=(ir.Construct, ir.Routine))
            offload = NestOffload(
                nest, self, planner.library, planner.target, getattr(region, "local_size", None)
            )
            overlapping = Obstacle("may-alias", loop, "its arrays overlap")
            fallback = (
                (offload_serially(loop, self, planner.library, planner.target, overlapping),)
                if nest.disjoint
                else ()
            )
            return (offload.offload(fallback),)
        except ObstacleError as error:
            obstacle = self.plan.kept_loops[loop] = error.obstacle
        on_host = super().statement(loop)
        touches_arrays = any(
            a.variable.path[-1] and a.variable.path[-1].is_array
            for a in effects_of(loop).distinct()
        )
        if self.shadowed or planner.launches_in_parallel(on_host) or not touches_arrays:
            return on_host
        try:
            return (offload_serially(loop, self, planner.library, planner.target, obstacle),)
        except ObstacleError:
            return on_host

    def _intrinsic_statement(self, call: ir.IntrinsicCall) -> Body:
        if not call.intrinsic.is_statement:
            unsupported(call, f"{call.intrinsic.name} has no OpenCL form")
        steps: list[Allocate | Deallocate | Set] = []
        for argument in call.arguments:
            if (argument.keyword or "").lower() == "stat":
                status = self.expression(argument)
                steps.append(Set(status, constant(0, status.type)))
                continue
            if argument.keyword or not isinstance(argument, ir.Reference):
                unsupported(argument, "this option of an allocation is not supported")
            place, subscripts = self.split(argument)
            place.type(argument)
            if not place.rank:
                unsupported(argument, "only an array can be allocated")
            if call.intrinsic is Intrinsic.ALLOCATE:
                steps.append(Allocate(place, tuple(map(self._allocated_bounds, subscripts))))
            else:
                steps.append(Deallocate(place))
        return tuple(steps)

    def _allocated_bounds(self, node: ir.DataNode) -> tuple[Expr, Expr]:
        if isinstance(node, ir.Range):
            return bounds_pair(self.expression(node.start), self.expression(node.stop))
        return bounds_pair(constant(1), self.expression(node))


def bounds_pair(lower: Expr, upper: Expr) -> tuple[Expr, Expr]:
    """The lower bound and the extent."""
    return add(lower), greatest(trip_count(lower, upper, 1), 0)
