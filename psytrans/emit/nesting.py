"""Where a directive may stand: among other directives, the user's included, and in Fortran."""

import re
from collections.abc import Iterator, Sequence

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, effects_of, user_parallel_region
from psytrans.analysis.control import routines_reached
from psytrans.analysis.effects import has_deferred_length, sizes_declared
from psytrans.analysis.user_directives import (
    directive_obstacle,
    threadprivate_accesses,
    user_orphaned_directive,
)

#: The user's directives that mean the same on any thread.
_HARMLESS = re.compile(r"\S(?!\$(?:omp|acc))|\S\$omp\s*(?:&|(?:end\s*)?(?:simd|atomic))", re.I)
_FLOATING_POINT_STATE = "ieee_get_flag", "ieee_set_rounding_mode", "ieee_set_underflow_mode"


def is_teams(directive: ir.Node) -> bool:
    return isinstance(directive, ir.Directive) and directive.spelling.startswith("omp teams")


def starts_team(directive: ir.Node) -> bool:
    """Whether the directives inside it bind to other threads than those around it."""
    return isinstance(directive, ir.OMPParallelDirective | ir.OMPTargetDirective)


def is_collective(node: ir.Node) -> bool:
    """Whether it is a directive that every thread of the enclosing team must reach."""
    kinds = ir.OMPDoDirective, ir.OMPLoopDirective, ir.OMPSerialDirective, ir.OMPBarrierDirective
    return isinstance(node, kinds) and not starts_team(node) and not is_teams(node)


def is_team_region(node: ir.Node | None) -> bool:
    """Whether it is a `parallel` that is not combined with a loop."""
    return isinstance(node, ir.OMPParallelDirective) and not isinstance(node, ir.LoopDirective)


def around(directive: ir.Directive, first: ir.Node) -> list[ir.Directive]:
    """The directives around one whose body starts, or would start, at a statement."""
    return [n for n in first.ancestors() if isinstance(n, ir.Directive) and n is not directive]


def placement_obstacles(
    directive: ir.Directive, statements: Sequence[ir.Node]
) -> Iterator[Obstacle]:
    first = statements[0]
    routine = first.ancestor(ir.Routine)
    if routine is None:
        yield Obstacle("not-executable", first, "a directive must be inside a routine")
        return
    if routine.may_be_pure:
        verb = "is" if routine.is_pure else "may be"
        reason = f"'{routine.name}' {verb} PURE or ELEMENTAL, and so cannot hold this directive"
        yield Obstacle("pure-routine", first, reason, "transform the loop that calls it")
    if construct := first.ancestor((ir.ConcurrentLoop, ir.Where, ir.Forall)):
        reason = "no directive can stand inside DO CONCURRENT, WHERE or FORALL"
        yield Obstacle("bad-nesting", construct, reason)
    outer = around(directive, first)
    if fault := _nesting_fault(directive, outer):
        yield Obstacle("bad-nesting", first, fault)
    for inner in (d for node in statements for d in ir.directives_in(node) if d is not directive):
        between = [d for d in around(directive, inner) if not any(d is o for o in outer)]
        if fault := _nesting_fault(inner, [*between, directive, *outer]):
            yield Obstacle("bad-nesting", inner, fault)
    yield from _user_directive_obstacles(statements)


def _nesting_fault(inner: ir.Directive, outer: list[ir.Directive]) -> str | None:
    for at, directive in enumerate(outer):
        if _cannot_hold(directive, inner) or (at == 0 and _cannot_directly_hold(directive, inner)):
            return f"'{inner.spelling}' cannot be inside '{directive.spelling}'"
    return None


def _cannot_hold(outer: ir.Directive, inner: ir.Directive) -> bool:
    if isinstance(outer, ir.OMPDirective) != isinstance(inner, ir.OMPDirective):
        return True
    if isinstance(outer, ir.OMPSimdDirective):
        return True
    if isinstance(outer, ir.ACCComputeDirective | ir.ACCLoopDirective):
        if not isinstance(inner, ir.ACCLoopDirective):
            return True
        if isinstance(outer, ir.ACCLoopDirective):
            is_shared_out = outer.vector or (outer.independent and not outer.sequential)
            return (inner.gang and (outer.gang or is_shared_out)) or (inner.vector and outer.vector)
    if isinstance(inner, ir.OMPTargetDirective):
        return isinstance(outer, ir.OMPTargetDirective | ir.LoopDirective)
    if isinstance(inner, ir.OMPCriticalDirective):
        return isinstance(outer, ir.OMPCriticalDirective)
    return is_team_region(inner) and isinstance(outer, ir.OMPParallelDirective)


def _cannot_directly_hold(outer: ir.Directive, inner: ir.Directive) -> bool:
    if is_teams(inner):
        return not isinstance(outer, ir.OMPTargetDirective)
    if type(inner) is ir.OMPLoopDirective:
        return not (starts_team(outer) or isinstance(outer, ir.OMPLoopDirective))
    if isinstance(outer, ir.OMPLoopDirective):
        return not isinstance(inner, ir.OMPParallelDirective)
    return is_collective(inner) and isinstance(outer, ir.LoopDirective | ir.OMPSerialDirective)


def context_obstacles(directive: ir.Directive) -> Iterator[Obstacle]:
    """What a directive lacks around it. A later step may supply it, so only writing asks."""
    outer = directive.ancestor(ir.Directive)
    if is_collective(directive) and not is_team_region(outer):
        is_loop = isinstance(directive, ir.OMPLoopDirective)
        if not is_loop or outer is None:
            reason = f"'{directive.spelling}' is not directly inside a parallel region"
            advice = "apply OMPParallelTrans or MaximalOMPParallelRegionTrans around it"
            yield Obstacle("orphaned-directive", directive, reason, advice)
    if isinstance(directive, ir.ACCLoopDirective):
        routine = directive.ancestor(ir.Routine)
        is_marked = routine and any(isinstance(n, ir.ACCRoutineDirective) for n in routine.nodes)
        if not is_marked and not directive.ancestor(ir.ACCComputeDirective):
            reason = "'acc loop' is not inside a compute region or a device routine"
            advice = "apply ACCParallelTrans or ACCKernelsTrans around it"
            yield Obstacle("orphaned-directive", directive, reason, advice)
    if is_teams(directive) and isinstance(outer, ir.OMPTargetDirective):
        if directive.parent is not outer.dir_body or len(outer.dir_body.nodes) > 1:
            reason = "a target region that holds 'teams' can hold nothing else"
            yield Obstacle("bad-nesting", directive, reason, "give the loop a region of its own")


def _user_directive_obstacles(statements: Sequence[ir.Node]) -> Iterator[Obstacle]:
    first = statements[0]
    if line := user_parallel_region(first):
        yield directive_obstacle(first, line)
    for statement in statements:
        for node in statement.walk(ir.Statement, stop_type=(ir.DataNode, ir.Assignment)):
            for line in node.directives:
                if node is first or not _HARMLESS.match(line):
                    yield directive_obstacle(node, line)


def thread_obstacles(statements: Sequence[ir.Node]) -> Iterator[Obstacle]:
    """What would mean something else if other threads ran the statements."""
    for access in threadprivate_accesses(effects_of(statements)):
        reason = f"'{access.variable}' is THREADPRIVATE, so each thread would use its own"
        advice = "remove that directive, or leave the threading to the callers that it is meant for"
        yield Obstacle("threadprivate", access.node, reason, advice, symbol=access.variable.symbol)
    for access in effects_of(statements).distinct():
        symbol = access.variable.symbol
        is_local = not symbol.is_argument and not symbol.is_modulevar
        if has_deferred_length(symbol) and (symbol.is_array or is_local):
            reason = f"'{symbol.name}' has a deferred length, which gfortran loses in a region"
            advice = "declare its length"
            yield Obstacle("deferred-length", access.node, reason, advice, symbol=symbol)
        is_copied = is_local and symbol.has("allocatable") and not symbol.has("target", "class")
        if is_copied and symbol.is_scalar and access.writes:
            reason = f"gfortran has each thread write to a copy of the allocatable '{symbol.name}'"
            advice = "give it the TARGET attribute"
            yield Obstacle("allocatable-scalar", access.node, reason, advice, symbol=symbol)
    host = statements[0].ancestor(ir.Routine) or statements[0]
    for name in _FLOATING_POINT_STATE:
        for use in host.holding(name):
            reason = "each thread has its own floating-point flags and modes, which this misses"
            yield Obstacle("floating-point-state", use, reason, proven=False)
    for symbol in _varying_in_blocks(statements):
        reason = f"gfortran lets threads share the size of '{symbol.name}', and it may vary"
        advice = "make it allocatable, or a local of a routine that is called"
        yield Obstacle("varying-size", symbol.scope, reason, advice, proven=False, symbol=symbol)
    for call, routine in routines_reached(statements):
        unbound = (d for d in ir.directives_in(routine) if not d.ancestor(ir.Directive))
        line = next((d.spelling for d in unbound if is_collective(d)), None)
        if line := line or user_orphaned_directive(routine):
            reason = f"'{line}' in '{routine.name}' would bind to the new threads"
            yield Obstacle("callee-directive", call, reason)


def _varying_in_blocks(statements: Sequence[ir.Node]) -> Iterator[ir.Symbol]:
    """The variables of BLOCKs whose bounds or lengths depend on what the statements set."""
    blocks = [block for statement in statements for block in statement.walk(ir.BlockConstruct)]
    for symbol in (symbol for block in blocks for symbol in block.symbol_table.datasymbols):
        sizes = effects_of(sizes_declared(symbol))
        is_inner = any(read.variable.symbol.scope in set(blocks) for read in sizes.reads)
        if is_inner or sizes.conflict_with(effects_of(statements)):
            yield symbol
