"""Moving the bounds of an invoke's loops: into scalars, or into the kernel."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError, bind_arguments, invariance_obstacles
from psytrans.fortran import parse_expression
from psytrans.gocean.grid import SPACES
from psytrans.gocean.nodes import GOKern, GOLoop, HaloExchange, InvokeSchedule, RangeGuard
from psytrans.transformations.base import Transformation
from psytrans.transformations.calls.imports_to_arguments import (
    caller_obstacles,
    calls_of,
    pass_last,
)
from psytrans.transformations.calls.kernel_module_inline import KernelModuleInlineTrans
from psytrans.transformations.loops.legality import is_counter_live
from psytrans.transformations.primitives import declare, expression, statements

#: A kernel's dummies for its bounds, in the order of a Region. Each is also its symbol's tag.
_LIMITS = ("ystart", "ystop", "xstart", "xstop")


@dataclass(eq=False)
class GOConstLoopBoundsTrans(Transformation):
    """Read each of an invoke's bounds once, at its start. The points visited stay the same.

    do j = u%whole%ystart, ...   ->   u_whole_ystart = u%whole%ystart
                                      do j = u_whole_ystart, ...
    """

    action = "read this invoke's bounds at its start"

    def check(self, node: InvokeSchedule) -> Iterator[Obstacle]:
        others = [statement for statement in node.nodes if not isinstance(statement, HaloExchange)]
        for bound in _looked_up(node):
            yield from invariance_obstacles(bound, others)

    def rewrite(self, node: InvokeSchedule) -> list[ir.Assignment]:
        assignments: list[ir.Assignment] = []
        for bound in _looked_up(node):
            assignment = next((each for each in assignments if each.rhs == bound), None)
            if assignment is None:
                name = "_".join(re.findall(r"\w+", bound.debug_string()))
                scalar = declare(node, name, ir.INTEGER_TYPE)
                assignment = ir.Assignment.create(ir.Reference(scalar), bound.copy())
                assignments.append(assignment)
            bound.replace_with(assignment.lhs.copy())
        node.children[:0] = assignments
        return assignments


def _looked_up(invoke: InvokeSchedule) -> list[ir.DataNode]:
    """The components and sizes in the bounds of loops, and in their guards."""
    pending = [bound for loop in invoke.walk(GOLoop) for bound in loop.nodes[:2]]
    pending += [guard.condition for guard in invoke.walk(RangeGuard)]
    found: list[ir.DataNode] = []
    for node in pending:
        is_size = isinstance(node, ir.IntrinsicCall) and node.intrinsic is ir.Intrinsic.SIZE
        if is_size or isinstance(node, ir.StructureReference):
            found.append(cast(ir.DataNode, node))
        else:
            pending += node.nodes
    return found


@dataclass(eq=False)
class GOMoveIterationBoundariesInsideKernelTrans(Transformation):
    """Loop over all of a field's array, and let the kernel return at the points outside its own.

        do j = 2, n                     do j = 1, size(u%data, 2)
          ... call k(i, j, ...)   ->      ... call k(i, j, ..., 2, n, ...)
                                        subroutine k(i, j, ..., ystart, ystop, ...)
                                          if (j < ystart .or. j > ystop .or. ...) return

    The other calls of a shared copy pass their own point for the bounds, until their turn comes.
    """

    action = "move the bounds into this kernel"

    def check(self, node: GOKern) -> Iterator[Obstacle]:
        loops = _loops_around(node)
        if [ir.Reference(loop.variable) for loop in loops] != list(node.arguments[1::-1]):
            reason = "the kernel is not alone in its two loops, as it was generated"
            yield Obstacle("shared-loop", node, reason, "move the bounds before changing the loops")
        for loop in loops:
            if not ir.is_one(loop.step_expr) or is_counter_live(loop):
                yield Obstacle("changed-loop", loop, "this loop no longer just visits each point")
            for bound in loop.nodes[:2]:
                yield from invariance_obstacles(bound, [loops[0]])

    def rewrite(self, node: GOKern) -> list[ir.Routine]:
        routines = KernelModuleInlineTrans().apply(node) or node.get_callees()
        if len(routines) > 1:
            reason = f"'{node.name}' has a body for each branch of an #if"
            raise ObstacleError(
                Obstacle("unknown-callee", node, reason, "choose one with -D or -U")
            )
        limits = _limits_of(routines[0])
        actuals = bind_arguments(node, routines[0]) or {}
        if actuals[limits[0]] != node.arguments[1]:
            return []
        bounds = [cast(ir.DataNode, b) for loop in _loops_around(node) for b in loop.nodes[:2]]
        for limit, bound, wider in zip(limits, bounds, _widened(node, bounds), strict=True):
            actuals[limit].replace_with(bound.copy())
            bound.replace_with(wider)
        return cast("list[ir.Routine]", routines)


def _loops_around(kernel: GOKern) -> list[GOLoop]:
    """The loops that hold nothing but a kernel, the outer one first."""
    loops: list[GOLoop] = []
    for node in kernel.ancestors():
        if isinstance(node, ir.Schedule) and len(node.nodes) > 1:
            break
        if isinstance(node, GOLoop):
            loops.insert(0, node)
    return loops


def _widened(kernel: GOKern, bounds: list[ir.DataNode]) -> Iterator[ir.DataNode]:
    table = kernel.scope.symbol_table
    sides = zip(bounds, kernel.region, kernel.storage, ["min", "max"] * 2, strict=True)
    for bound, generated, text, extreme in sides:
        edge = parse_expression(text, table)
        # Only the library's own bounds are known to lie within the array.
        is_within = kernel.iterates_over in SPACES and bound == parse_expression(generated, table)
        yield edge if is_within else expression(f"{extreme}(a, b)", a=edge, b=bound)


def _limits_of(routine: ir.Routine) -> list[ir.Symbol]:
    """The dummies for a kernel's bounds. It is given them, and their test, if it has none yet."""
    table = routine.symbol_table
    if _LIMITS[0] not in table.tags_dict:
        for obstacle in caller_obstacles(routine):
            raise ObstacleError(obstacle)
        calls, (i, j) = calls_of(routine), table.argument_list[:2]
        for name, index in zip(_LIMITS, (j, j, i, i), strict=True):
            limit = table.new_symbol(name, ir.DataSymbol, tag=name, datatype=ir.INTEGER_TYPE)
            limit.redeclare(add=[ir.Clause(word="intent", detail="in")])
            points = [(bind_arguments(call, routine) or {})[index] for call in calls]
            table.append_argument(limit)
            for call, point in zip(calls, points, strict=True):
                pass_last(call, limit, point.copy())
        test = "if (j < ystart .or. j > ystop .or. i < xstart .or. i > xstop) return"
        markers = (ir.ACCRoutineDirective, ir.OMPDeclareTargetDirective)
        start = sum(isinstance(node, markers) for node in routine.nodes)
        routine.children[start:start] = statements(test, i=i, j=j, **table.tags_dict)
    return [table.tags_dict[name] for name in _LIMITS]
