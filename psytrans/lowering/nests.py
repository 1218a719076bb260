"""Which loops of a nest are shared out among work-items."""

from dataclasses import dataclass
from math import prod

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    ObstacleError,
    Reduction,
    Variable,
    effects_of,
    integer_value,
    invariance_obstacles,
    is_live_after,
    numeric_of,
    parallelism_of,
)
from psytrans.analysis.failures import may_fail, may_fail_given
from psytrans.analysis.parallelism import Parallelism
from psytrans.psyir import Operator


@dataclass(frozen=True)
class Nest:
    """Independent loops, one inside the other, whose bounds do not depend on each other."""

    loops: tuple[ir.Loop, ...]
    #: The scalar assignments between the loops. Every work-item repeats them.
    prologue: tuple[ir.Node, ...]
    private: frozenset[ir.Symbol]
    reductions: tuple[Reduction, ...]
    #: The private scalars whose values from the last iteration are needed afterwards.
    live_out: tuple[ir.Symbol, ...]
    #: Arrays that the run must show not to overlap.
    disjoint: tuple[tuple[Variable, Variable], ...]


#: A loop of fewer trips than this is over the components of something, and not over a grid.
FEW_TRIPS = 10


def _parallelism(loop: ir.Loop) -> Parallelism:
    """One obstacle is enough, and arrays that may overlap are tested when the program runs."""
    return parallelism_of(loop, at_run_time=True, enough=1)


def is_short(loop: ir.Loop) -> bool:
    first, last, step = map(integer_value, loop.nodes[:3])
    if first is None or last is None or not step:
        return False
    return (last - first) // step + 1 < FEW_TRIPS


def _depth(node: ir.Node) -> int:
    inner = [loop for part in node.nodes for loop in part.walk(ir.Loop, stop_type=ir.Loop)]
    return (isinstance(node, ir.Loop) and not is_short(node)) + max(map(_depth, inner), default=0)


def _is_over_tiles(node: ir.Node) -> bool:
    return isinstance(node, ir.TileLoop) and integer_value(node.step_expr) is None


def _holds_tiles(loop: ir.Loop) -> bool:
    """Tiles are made only to be shared out, and the loop around them is slow to analyse."""
    return any(map(_is_over_tiles, loop.loop_body.nodes))


def is_too_coarse(loop: ir.Loop) -> bool:
    """Whether each trip sweeps whole grids, as for a few species. The grids share out better."""
    if isinstance(loop, ir.TileLoop):
        return False
    if _holds_tiles(loop):
        return True
    nests = loop.loop_body.walk(ir.Loop, stop_type=ir.Loop)
    grids = [nest for nest in nests if _depth(nest) >= (2 if is_short(loop) else 3)]
    if len(grids) < 2 and not any(isinstance(nest, ir.TileLoop) for nest in grids):
        return False
    return all(not parallelism_of(nest, at_run_time=True).obstacles for nest in grids)


def find_nest(loop: ir.Loop, reproducible: bool) -> Nest:
    """The nest that starts at a loop. Raises ObstacleError if its iterations must run in order."""
    if not _holds_tiles(loop) and (obstacle := _obstacle(loop, reproducible)):
        raise ObstacleError(obstacle)
    if is_too_coarse(loop):
        raise ObstacleError(Obstacle("too-coarse", loop, "the nests in it are shared out instead"))
    outer = _parallelism(loop)
    loops, prologue = [loop], list[ir.Node]()
    private, disjoint = set(outer.private), list(outer.disjoint)
    while inner := _collapsible(loops, reproducible):
        found = _parallelism(inner)
        counters = {other.variable for other in (*loops, inner)}
        reduced = [{each.symbol for each in side.reductions} for side in (found, outer)]
        if reduced[0] != reduced[1] or not counters.issuperset([*outer.live_out, *found.live_out]):
            break
        prologue += loops[-1].loop_body.nodes[:-1]
        loops.append(inner)
        private |= set(found.private)
        disjoint += found.disjoint
    counters = {other.variable for other in loops}
    live_out = tuple(symbol for symbol in outer.live_out if symbol not in counters)
    own = frozenset(symbol.definition for symbol in private | counters)
    return Nest(
        tuple(loops),
        tuple(prologue),
        own,
        tuple(outer.reductions),
        live_out,
        tuple(dict.fromkeys(disjoint)),
    )


def _obstacle(loop: ir.Loop, reproducible: bool) -> Obstacle | None:
    found = _parallelism(loop)
    if found.obstacles:
        return found.obstacles[0]
    for symbol in found.live_out:
        if symbol.datatype.rank != 0 or not isinstance(symbol.datatype, ir.ScalarType):
            reason = f"'{symbol.name}' is a work array or structure whose last value is needed"
            return Obstacle("last-value", loop, reason)
    for reduction in found.reductions:
        numeric, first = numeric_of(reduction.symbol.datatype), reduction.statements[0]
        is_exact = numeric is not None and numeric.is_integer
        if reproducible and not is_exact and reduction.operator in (Operator.ADD, Operator.MUL):
            return Obstacle("regrouping", first, "sharing this out would change its rounding")
        # A copy of the whole array for each work-item is a last resort.
        inner = loop.loop_body.walk(ir.Loop, stop_type=ir.Loop) if reduction.symbol.is_array else []
        for other in (other for other in inner if first.is_descendant_of(other)):
            within = _parallelism(other)
            if not within.obstacles and not any(r.symbol.is_array for r in within.reductions):
                reason = (
                    f"every iteration adds to '{reduction.symbol.name}', and an inner loop does not"
                )
                return Obstacle("array-reduction", first, reason)
    return None


def is_leading_dimension(array: ir.Symbol, dimension: int) -> bool:
    """Whether a dimension is the first, or follows only a few components."""
    ends = [end for pair in array.shape[:dimension] for end in pair]
    values = [integer_value(end) for end in ends if isinstance(end, ir.DataNode)]
    known = [value for value in values if value is not None]
    extents = (last - first + 1 for first, last in zip(known[::2], known[1::2], strict=False))
    return len(known) == 2 * dimension and prod(extents) < FEW_TRIPS


def can_be_vector(loop: ir.Loop, reproducible: bool) -> bool:
    """Whether an innermost loop is independent, and mostly steps through neighbouring elements."""
    if loop.loop_body.walk((ir.Loop, ir.WhileLoop)) or abs(integer_value(loop.step_expr) or 0) != 1:
        return False
    moving = [
        is_leading_dimension(reference.symbol, at)
        for reference in loop.loop_body.walk(ir.ArrayReference)
        for at, index in enumerate(reference.indices)
        if any(inner.symbol is loop.variable for inner in index.walk(ir.Reference))
    ]
    if 2 * sum(moving) < len(moving) or _obstacle(loop, reproducible):
        return False
    found = _parallelism(loop)
    copied = [*found.private, *(reduction.symbol for reduction in found.reductions)]
    return not found.disjoint and not any(symbol.is_array for symbol in copied)


def _collapsible(loops: list[ir.Loop], reproducible: bool) -> ir.Loop | None:
    """The loop that fills the innermost one, if the two can be shared out together."""
    *prologue, inner = loops[-1].loop_body.nodes or [None]
    # The rows of a tile run in order, and proving so is slow.
    if _is_over_tiles(loops[-1]):
        return None
    if not isinstance(inner, ir.Loop) or _obstacle(inner, reproducible):
        return None
    if any(invariance_obstacles(bound, [loops[0]]) for bound in inner.nodes[:3]):
        return None
    # The host works out the bounds even if an outer loop makes no trip.
    if any(map(may_fail_on_host, inner.nodes[:3])):
        return None
    if any(
        isinstance(loop, ir.ConcurrentLoop) and loop.variable in _named(inner) for loop in loops
    ):
        return None
    # Only the innermost loop may be cycled, since only its iterations are separate pieces of work.
    changed = effects_of(inner)
    if changed.jumps:
        return None
    private = set(_parallelism(loops[0]).private)
    for statement in prologue:
        if not isinstance(statement, ir.Assignment) or type(statement.lhs) is not ir.Reference:
            return None
        own = effects_of(statement)
        is_scalar = statement.lhs.symbol in private and not statement.lhs.symbol.is_array
        is_changed = any(changed.write_to(access.variable) for access in own.accesses)
        if not is_scalar or len(own.writes) > 1 or is_changed:
            return None
    return inner


def may_fail_on_host(expression: ir.Node) -> bool:
    """The host can test subscripts and allocation before it reads a variable, but no more."""

    def is_risky(use: ir.Reference) -> bool:
        calls = (outer for outer in use.ancestors() if isinstance(outer, ir.IntrinsicCall))
        if any(call.intrinsic is ir.Intrinsic.MERGE for call in calls):
            return may_fail(use)  # The result may exist though this does not.
        subscripts = (index for part in use.path for index in part.indices)
        values = (n for i in subscripts for n in (i.nodes if isinstance(i, ir.Range) else [i]))
        given = (value for value in values if not isinstance(value, ir.Placeholder))
        return use.symbol.has("optional") or any(map(may_fail_on_host, given))

    return may_fail_given(expression, is_risky)


def _named(loop: ir.Loop) -> set[ir.Symbol]:
    return {reference.symbol for bound in loop.nodes[:3] for reference in bound.walk(ir.Reference)}


def needs_final_value(loop: ir.Loop, nest: Nest) -> bool:
    """Whether the host must set a counter to what the loop would have left in it."""
    return not isinstance(loop, ir.ConcurrentLoop) and is_live_after(nest.loops[0], loop.variable)
