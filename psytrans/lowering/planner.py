"""A routine's host plan: which loops become kernels, and what the host does between them."""

from dataclasses import replace

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError, effects_of
from psytrans.lowering.algebra import walk
from psytrans.lowering.allocation import allocation, move_allocation, pointer_assignment
from psytrans.lowering.code import Body, Expr, Set
from psytrans.lowering.functions import DeviceCode
from psytrans.lowering.host_scope import HostScope
from psytrans.lowering.offloading import offload_nest, offload_serially
from psytrans.lowering.opaque import printed_items
from psytrans.lowering.places import unsupported
from psytrans.lowering.plan import (
    Clock,
    HostCall,
    Offload,
    Print,
    RoutinePlan,
    Scoped,
    Section,
    Stop,
    Target,
    Unlowered,
)
from psytrans.lowering.statements import RETURN, block
from psytrans.psyir import Intrinsic


class Planner:
    """Plans routines for one target. Their kernels share device functions."""

    def __init__(self, target: Target) -> None:
        self.device = DeviceCode(target)
        self._plans: dict[ir.Routine, RoutinePlan] = {}

    def plan(self, routine: ir.Routine) -> RoutinePlan:
        if routine not in self._plans:
            plan = self._plans[routine] = RoutinePlan(routine)
            scope = _RoutineScope(self, plan)
            name = scope.leavable([RETURN, routine.end_label], "done")
            plan.body = block(name, scope.body(routine.nodes))
        return self._plans[routine]

    def launches_in_parallel(self, body: Body) -> bool:
        """Whether host code launches a parallel kernel, itself or through its callees."""
        waiting, seen = [body], set[ir.Routine]()
        while waiting:
            for item in walk(waiting.pop()):
                if isinstance(item, Offload) and not item.serial_because:
                    return True
                if isinstance(item, HostCall) and item.routine not in seen:
                    seen.add(item.routine)
                    waiting.append(self.plan(item.routine).body)
        return False


def inner_bodies(statement: ir.Node) -> list[ir.Schedule]:
    return [b for part in statement.nodes for b in part.walk(ir.Schedule, stop_type=ir.Schedule)]


class _RoutineScope(HostScope):
    def __init__(self, planner: Planner, plan: RoutinePlan) -> None:
        super().__init__()
        self.planner, self.plan = planner, plan

    def statement(self, node: ir.Node) -> Body:
        try:
            if isinstance(node, ir.Loop | ir.WhileLoop):
                return self._loop_anywhere(node)
            return self._on_host(node)
        except ObstacleError as error:
            inner = tuple(step for body in inner_bodies(node) for step in self.body(body))
            return (Unlowered(node, error.obstacle, inner),)

    def _on_host(self, node: ir.Node) -> Body:
        if isinstance(node, ir.IntrinsicCall):
            return self._intrinsic_statement(node)
        if isinstance(node, ir.Assignment) and node.is_pointer:
            return pointer_assignment(self, node)
        if isinstance(node, ir.CodeBlock) and node.kind in ("stop", "error stop"):
            return (Stop(f"{node.location}: {node.debug_string().strip()}"),)
        if isinstance(node, ir.CodeBlock) and node.kind in ("print", "write"):
            return (self._print(node),)
        if isinstance(node, ir.BlockConstruct):
            return (Scoped(node, super().statement(node)),)
        if isinstance(node, ir.Associate) and node.form == "associate":
            names = tuple((each.symbol, self._selected(each)) for each in node.associations)
            end = self.leavable([("exit", node), node.end_label], "end")
            return (Scoped(node, block(end, self.body(node.body)), names),)
        return super().statement(node)

    def _print(self, node: ir.CodeBlock) -> Print:
        items = printed_items(node)
        try:
            return Print(tuple(i if isinstance(i, str) else self.actual(i) for i in items))
        except ObstacleError as error:
            unsupported(node, error.obstacle.reason)  # An item has no place in the file.

    def _selected(self, association: ir.Association) -> Expr | Section:
        """A scalar variable is named by a Section with no spans, or with those of an element."""
        selector = association.selector
        if isinstance(selector, ir.Reference) and not selector.symbol.is_constant:
            return self.array_section(selector)
        return self.expression(selector)

    def _loop_anywhere(self, loop: ir.Loop | ir.WhileLoop) -> Body:
        """A parallel kernel; or else a host loop around some; or else a kernel of one work-item."""
        planner, device = self.planner, self.planner.device
        try:
            if self.shadowed:
                unsupported(loop, "the DO CONCURRENT around this loop could not be offloaded")
            offload = offload_nest(loop, self, device)
            if offload.disjoint:
                why = Obstacle("may-alias", loop, "its arrays overlap")
                offload = replace(offload, fallback=offload_serially(loop, self, device, why))
            return (offload,)
        except ObstacleError as error:
            obstacle = self.plan.kept_loops[loop] = error.obstacle
        on_host = super().statement(loop)
        used = (access.variable.path[-1] for access in effects_of(loop).distinct())
        touches_arrays = any(symbol and symbol.is_array for symbol in used)
        if self.shadowed or planner.launches_in_parallel(on_host) or not touches_arrays:
            return on_host
        try:
            return (offload_serially(loop, self, device, obstacle),)
        except ObstacleError:
            return on_host

    def _intrinsic_statement(self, call: ir.IntrinsicCall) -> Body:
        if call.intrinsic.is_statement:
            return allocation(self, call)
        if call.intrinsic is Intrinsic.MOVE_ALLOC:
            return move_allocation(self, call)
        if call.intrinsic in (Intrinsic.CPU_TIME, Intrinsic.SYSTEM_CLOCK):
            targets = {name: self.expression(node) for name, node in call.by_name.items()}
            return tuple(Set(target, Clock(target.type, name)) for name, target in targets.items())
        unsupported(call, f"{call.intrinsic.name} has no OpenCL form")
