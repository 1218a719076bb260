"""Whether a directive keeps the meaning of its statements. Applying it and writing it both ask."""

from collections.abc import Iterator, Sequence

from psytrans import psyir as ir
from psytrans.analysis import (
    Dependence,
    Obstacle,
    effects_of,
    jump_obstacles,
    resolve_call,
    summary_of,
    user_calls,
)
from psytrans.analysis.aliases import OUTSIDE, STAND_INS
from psytrans.emit.acc_updates import residency_obstacles, span_of
from psytrans.emit.device import device_obstacles
from psytrans.emit.nesting import (
    context_obstacles,
    is_team_region,
    placement_obstacles,
    thread_obstacles,
)
from psytrans.emit.sharing import runs_in_order, sharing_of
from psytrans.emit.team import team_of
from psytrans.emit.waivers import is_waived, only_stops


def region_obstacles(directive: ir.Directive, statements: Sequence[ir.Node]) -> Iterator[Obstacle]:
    """Why a directive, which need not be in place yet, cannot govern some statements."""
    yield from placement_obstacles(directive, statements)
    if isinstance(directive, ir.LoopDirective) and not runs_in_order(directive):
        yield from (o for o in _plain_obstacles(statements) if not is_waived(o, directive.waiver))
    for obstacle in jump_obstacles(statements):
        if not only_stops(obstacle):
            yield obstacle
    if isinstance(directive, ir.LoopDirective):
        loop = statements[0] if len(statements) == 1 else None
        yield from sharing_of(directive, loop if isinstance(loop, ir.Loop) else None).obstacles
    if isinstance(directive, ir.OMPParallelDirective) and is_team_region(directive):
        yield from team_of(directive, statements).obstacles
    if isinstance(directive, ir.OMPTargetDirective | ir.ACCComputeDirective):
        yield from device_obstacles(effects_of(statements), statements[0])
    if isinstance(directive, ir.ACCDataDirective | ir.ACCEnterDataDirective):
        yield from residency_obstacles(statements)
    if isinstance(directive, ir.OMPDirective):
        yield from thread_obstacles(statements)


def _plain_obstacles(statements: Sequence[ir.Node]) -> Iterator[Obstacle]:
    """Input, output and unknown calls in a loop. They settle most refusals, and cost little."""

    def parts() -> Iterator[ir.Node]:
        for statement in statements:
            yield from statement.walk(ir.CodeBlock)
            yield from (call for call in user_calls(statement) if not resolve_call(call))
            yield statement

    for part in parts():
        for access in effects_of(part).writes:
            if access.variable in STAND_INS:
                dependence = Dependence(access, access, access.variable == OUTSIDE)
                yield dependence.obstacle("carried-dependence", "in different iterations")


def device_routine_obstacles(routine: ir.Routine) -> Iterator[Obstacle]:
    """Why a routine cannot be called on a device."""
    summary = summary_of(routine)
    if summary is None:
        reason = f"'{routine.name}' holds a statement that is not understood"
        yield Obstacle("opaque-statement", routine, reason, proven=False)
        return
    arguments = routine.symbol_table.argument_list
    outer = summary.without([*arguments, *filter(None, [routine.return_symbol])])
    yield from (o for o in device_obstacles(outer, routine) if o.code == "host-only")
    for access in outer.accesses:
        symbol = access.variable.symbol
        if symbol.table is not None and not symbol.is_automatic:
            reason = f"'{access.variable}' is not an argument, so the device would use its own copy"
            advice = "apply KernelImportsToArguments first"
            yield Obstacle("hidden-variable", access.node, reason, advice, symbol=symbol)


def final_obstacles(directive: ir.Directive) -> Iterator[Obstacle]:
    """Why a directive cannot be written where it now stands."""
    routine = directive.ancestor(ir.Routine)
    if isinstance(directive, ir.RegionDirective):
        yield from region_obstacles(directive, directive.dir_body.nodes)
    elif isinstance(directive, ir.ACCEnterDataDirective):
        yield from region_obstacles(directive, span_of(directive))
    elif isinstance(directive, ir.OMPDeclareTargetDirective | ir.ACCRoutineDirective):
        yield from device_routine_obstacles(routine) if routine else ()
    else:
        yield from placement_obstacles(directive, [directive])
    yield from context_obstacles(directive)
