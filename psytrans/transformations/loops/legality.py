"""The few questions on which every loop transformation rests."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from psytrans import psyir as ir
from psytrans.analysis import (
    Effects,
    Mode,
    Obstacle,
    Reduction,
    Variable,
    dependences,
    directive_obstacles,
    early_exits,
    effects_of,
    invariance_obstacles,
    is_live_after,
    iteration_effects,
    numeric_of,
    reduction_of,
    uncovered_read,
)
from psytrans.analysis.accesses import is_covered
from psytrans.analysis.aliases import STAND_INS
from psytrans.analysis.control import jumps_of
from psytrans.analysis.dependences import Instances
from psytrans.psyir import Intrinsic

#: One trip of a loop, or a run of statements.
Code = ir.Loop | Sequence[ir.Node]


def loop_obstacles(loop: ir.Loop) -> Iterator[Obstacle]:
    """What stops any transformation from rewriting a loop's header."""
    if loop.variable.datatype.category is not ir.Category.INTEGER:
        reason = f"the counter '{loop.variable.name}' is not known to be an integer"
        yield Obstacle("counter-type", loop, reason, proven=loop.variable.is_known)
    yield from directive_obstacles([loop])


def counting_obstacles(loop: ir.Loop) -> Iterator[Obstacle]:
    """For a change whose arithmetic on the bounds holds only in the commonest case."""
    kinds = {numeric_of(p) for p in (loop.variable.datatype, loop.start_expr, loop.stop_expr)}
    if not ir.is_one(loop.step_expr) or kinds != {numeric_of(ir.INTEGER_TYPE)}:
        yield Obstacle("wrong-target", loop, "it must count default integers in steps of 1")


def exits_but_for_stops(loop: ir.Loop) -> Iterator[Obstacle]:
    """Early exits, for a change that keeps the order of everything, so that a STOP is harmless."""
    jumps = iteration_effects(loop).jumps
    others = {jump.node for jump in jumps if jump.kind != "stop"}
    stops = {jump.node for jump in jumps} - others
    return (obstacle for obstacle in early_exits(loop) if obstacle.node not in stops)


def exits_past_its_end(loop: ir.Loop) -> Iterator[Obstacle]:
    """The early exits after which the statement that follows a loop does not run."""
    own = set(jumps_of(loop, ir.Exit))
    return (obstacle for obstacle in exits_but_for_stops(loop) if obstacle.node not in own)


def directive_of(loop: ir.Loop) -> ir.LoopDirective | None:
    """The directive, added by a transformation, that shares out a loop's iterations."""
    holder = loop.parent.parent if loop.parent else None
    return holder if isinstance(holder, ir.LoopDirective) else None


def undivided_obstacles(loop: ir.Loop) -> Iterator[Obstacle]:
    """Why a loop must remain one loop."""
    if directive := directive_of(loop):
        reason = f"'{directive.spelling}' applies to exactly this loop"
        yield Obstacle("under-directive", loop, reason, "add the directive afterwards")


def is_continue(node: ir.Node) -> bool:
    return isinstance(node, ir.CodeBlock) and node.kind == "continue"


def perfect_nest(loop: ir.Loop) -> list[ir.Loop]:
    """A loop, the loop that is all of its body, and so on."""
    match loop.loop_body.nodes:
        case [ir.Loop() as inner, *rest] if all(map(is_continue, rest)):
            return [loop, *perfect_nest(inner)]
    return [loop]


def variation_in(loop: ir.Loop, node: ir.Node) -> list[Obstacle]:
    """Why an expression might not have the same value before, throughout and after a loop."""
    # The index of a DO CONCURRENT is private to it, and so is not among its effects.
    for inner in loop.walk(ir.ConcurrentLoop):
        if reads := effects_of(node).touching(inner.variable):
            reason = f"{reads[0]} gives another value in each iteration"
            return [Obstacle("not-invariant", reads[0].node, reason)]
    return invariance_obstacles(node, [loop])


def varying_bounds(loop: ir.Loop, within: ir.Loop) -> Iterator[Obstacle]:
    for bound in loop.nodes[:3]:
        yield from variation_in(within, bound)


def is_counter_live(loop: ir.Loop, after: ir.Node | None = None) -> bool:
    """Whether the value that a loop leaves in its counter may be read."""
    return not isinstance(loop, ir.ConcurrentLoop) and is_live_after(after or loop, loop.variable)


def reversed_dependences(
    region: Sequence[ir.Node],
    first: Sequence[ir.Node],
    second: Sequence[ir.Node],
    when: Callable[[Instances], str],
    ignore: Iterable[ir.Symbol],
    consequence: str,
    advice: str = "",
) -> Iterator[Obstacle]:
    """The dependences between the iterations, given by `when`, whose order would change."""
    for dependence in dependences(region, first, second, when, ignore):
        yield dependence.obstacle("reversed-dependence", consequence, advice)


def order_free(parts: Sequence[Code], last: ir.Node) -> list[ir.Symbol]:
    """The variables for which the order of some pieces of code does not matter.

    A temporary is set in every part that reads it, and is not read once `last` has ended. An exact
    reduction can be regrouped freely.
    """
    effects = [_effects(part) for part in parts]
    written = dict.fromkeys(a.variable.symbol for part in effects for a in part.writes)
    if len(parts) > 1:
        used = [{access.variable.symbol for access in part.accesses} for part in effects]
        written = dict.fromkeys(s for s in written if sum(s in names for names in used) > 1)
    return [
        symbol
        for symbol in written
        if (is_temporary(symbol, parts) and not is_live_after(last, symbol))
        or _is_exact_reduction(symbol, parts)
    ]


def set_last_by(parts: Sequence[Code]) -> list[ir.Symbol]:
    """The temporaries that the last part always sets wholly, so that it gives their last values."""
    defined = _effects(parts[-1]).defined
    symbols = {v.symbol for v in defined if is_covered(Variable(v.symbol), defined)}
    return [symbol for symbol in symbols if is_temporary(symbol, parts)]


def is_temporary(symbol: ir.Symbol, parts: Sequence[Code]) -> bool:
    """Whether each part reads only those elements of a variable that it has just set."""
    variable = Variable.of(symbol)
    if variable in STAND_INS or not symbol.is_known or symbol.has("pointer", "volatile"):
        return False
    for part in parts:
        effects = _effects(part)
        for access in effects.touching(symbol):
            if access.variable != variable or access.mode is Mode.RESHAPE:
                return False
        if any(read.variable == variable for read in effects.exposed):
            statements = part.loop_body.nodes if isinstance(part, ir.Loop) else part
            if not symbol.is_array or uncovered_read(statements, symbol):
                return False
    return True


def _effects(part: Code) -> Effects:
    return iteration_effects(part) if isinstance(part, ir.Loop) else effects_of(part)


def _is_exact_reduction(symbol: ir.Symbol, parts: Sequence[Code]) -> bool:
    category = symbol.datatype.category
    is_rounded = category not in (ir.Category.INTEGER, ir.Category.BOOLEAN)
    if symbol.has("volatile"):
        return False
    loops = [part if isinstance(part, ir.Loop) else part[0].ancestor(ir.Loop) for part in parts]
    reductions = [reduction_of(loop, symbol) if loop else None for loop in loops]
    exact = [found for found in reductions if found and (not is_rounded or _only_selects(found))]
    return len(exact) == len(parts) and len({found.operator for found in exact}) == 1


def _only_selects(reduction: Reduction) -> bool:
    """MAX and MIN do not round. Unlike an IF, they leave open which zero or NaN they give."""
    return reduction.operator in (Intrinsic.MAX, Intrinsic.MIN) and all(
        isinstance(statement.rhs, ir.IntrinsicCall)
        and statement.rhs.intrinsic is reduction.operator
        and any(argument == statement.lhs for argument in statement.rhs.arguments)
        for statement in reduction.statements
    )
