"""The cost model of fusion: which statements to fuse, and along which direction."""

from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

from psytrans import psyir as ir
from psytrans.analysis import (
    ObstacleError,
    Variable,
    effects_of,
    integer_value,
    is_live_after,
    parallelism_of,
)
from psytrans.lowering.nests import is_leading_dimension, is_too_coarse
from psytrans.scheduling.choices import Choices
from psytrans.transformations.fusion.axis import Axis, dimensions_along, find_axis
from psytrans.transformations.fusion.ordering import clear_the_way
from psytrans.transformations.fusion.shrinking import work_arrays
from psytrans.transformations.fusion.stages import Stage, pipeline

#: A group is looked for among this many statements, and ends after this many that cannot join.
_WINDOW, _PATIENCE = 48, 8
#: Extents are not known, so each dimension is taken to have this many elements.
_EXTENT = 100
#: A direction that is known to be shorter than this is not worth fusing along.
_LEAST_ROWS = 16


@dataclass
class Group:
    """Statements that can be fused, and what that is estimated to gain."""

    statements: list[ir.Node]
    along: list[ir.Loop]
    #: The rank of the largest array.
    rank: int
    #: Whether the direction is the contiguous one.
    is_innermost: bool
    is_in_step: bool
    #: The elements of memory traffic that it saves, after allowing for the form that it takes.
    gain: float
    why: str

    def block(self, choices: Choices) -> int:
        if not self.is_innermost:
            return 1
        is_vector = self.rank == 1 and not self.column_loops()
        return choices.vector_block if is_vector else choices.columns

    def column_loops(self) -> list[ir.Loop]:
        return [loop for loop in self.along if _needs_columns(loop, self.statements)]


def candidate_groups(
    statements: list[ir.Node], may_regroup: bool, innermost: bool = True
) -> list[Group]:
    """The profitable groups that start with the first statement, one a direction, best first."""
    window, groups = statements[:_WINDOW], []
    seen: set[ir.Loop] = set()
    for seed in window[0].walk(ir.Loop):
        if seed in seen or not dimensions_along(seed, window[0]) or _has_few_rows(seed):
            continue
        along = dimensions_along(seed, window[0])
        is_innermost = all(at == 0 or is_leading_dimension(array.symbol, at) for array, at in along)
        # A loop that holds others gains from blocks in any case, since they become vectors.
        is_wanted = innermost or not is_innermost or _holds_loops(seed)
        if is_too_coarse(seed) or not is_wanted:
            continue
        axis = find_axis(window, [seed])
        seen |= axis.loops
        weighed = [_weighed(stages, axis) for stages in _grow(window, axis, may_regroup)]
        groups += sorted(weighed, key=lambda group: -group.gain)[:1]
    wanted = [group for group in groups if group.gain > 0]
    if not innermost:
        wanted = [g for g in wanted if not g.is_innermost or _holds_loops(g.along[0])]
    return sorted(wanted, key=lambda group: -group.gain)


def _has_few_rows(loop: ir.Loop) -> bool:
    """Whether a loop has few trips, or has been cut down to the row of a tile already."""
    tiles = {outer.variable for outer in loop.ancestors() if isinstance(outer, ir.TileLoop)}
    if any(use.symbol in tiles for use in loop.stop_expr.walk(ir.Reference)):
        return True
    first, last = integer_value(loop.start_expr), integer_value(loop.stop_expr)
    return first is not None and last is not None and last - first < _LEAST_ROWS


def _arrays(statement: ir.Node, axis: Axis) -> set[Variable]:
    accesses = effects_of(statement).distinct()
    return {a.variable for a in accesses if (a.reads or a.writes) and a.variable in axis.dimensions}


def _grow(window: list[ir.Node], axis: Axis, may_regroup: bool) -> list[list[Stage]]:
    """The longest group that uses no row from afar, and the longest of all.

    Statements are added in runs that grow longer, and one at a time after a failure.
    """
    waiting = [node for node in window if _arrays(node, axis) or node.walk(ir.Loop)]
    chosen: list[ir.Node] = []
    longest: dict[bool, list[Stage]] = {}
    misses, count = 0, 1
    while waiting and misses <= _PATIENCE:
        run = list(takewhile(lambda node: _arrays(node, axis), waiting[:count]))
        stages = _stages([*chosen, *run], axis, may_regroup) if run else []
        has_ends = any(stage.ends for stage in stages)
        if len(run) > 1 and (not stages or (has_ends and True not in longest)):
            count = 1
            continue
        del waiting[: max(len(run), 1)]
        if stages:
            chosen, longest[has_ends], misses, count = [*chosen, *run], stages, 0, 4 * len(run)
        elif not chosen:
            break
        else:
            misses += 1
    return list(longest.values())


def _stages(statements: list[ir.Node], axis: Axis, may_regroup: bool) -> list[Stage]:
    try:
        clear_the_way(statements)
        return pipeline(statements, axis, may_regroup)
    except ObstacleError:
        return []


def _rank(variable: Variable) -> int:
    return sum(len(symbol.shape) for symbol in variable.path if symbol)


def _size(variable: Variable) -> int:
    return int(_EXTENT ** _rank(variable))


def _weighed(stages: list[Stage], axis: Axis) -> Group:
    loops = [(p.node, stage) for stage in stages for p in stage.pieces if p.is_loop]
    pieces = [node for node, _ in loops if isinstance(node, ir.Loop)]
    nests = {_nest_of(node, stage.statement) for node, stage in loops}
    sweeps = Counter(variable for nest in nests for variable in _arrays(nest, axis))
    written = {a.variable for piece in pieces for a in effects_of(piece).writes}
    work = [v for v in sweeps if v in written and v.symbol.is_automatic]
    work = [v for v in work if not is_live_after(stages[-1].statement, v.symbol)]
    if len(nests) == 1 and work:
        work = [Variable.of(array.symbol) for array in work_arrays(stages, axis)]
    # Each array is swept once instead of once a loop, and a work array that shrinks not at all.
    saved = sum(_size(variable) * (count - 1) for variable, count in sweeps.items())
    saved += sum(2 * _size(variable) for variable in work)
    largest = max(sweeps, key=lambda variable: (_size(variable), sweeps[variable], str(variable)))
    rank, dimension = _rank(largest), axis.dimensions[largest]
    is_innermost = dimension == 0 or is_leading_dimension(largest.symbol, dimension)
    # Slabs that each row has to itself can shrink too, once the nests in the row are fused.
    slabs = [symbol for stage in stages for symbol in stage.private if len(symbol.shape) > 1]
    saved += sum(_size(Variable.of(symbol)) for symbol in slabs)
    is_in_step = not any(stage.is_late for stage in stages)
    notes = [
        f"{len(nests)} nests make {sweeps.total()} sweeps of {len(sweeps)} arrays, now one of each"
    ]
    statements = [stage.statement for stage in stages]
    has_columns = is_innermost and is_in_step and any(_needs_columns(p, statements) for p in pieces)
    if has_columns:
        saved += sum(map(_size, sweeps))
        notes.append("a block of columns goes through the sequential loops as a vector")
    weight = 1.0 if is_in_step else 0.7
    if is_innermost and rank > 1:
        # Short runs of a row are slow to fetch, and rows that lag cannot shrink.
        weight *= 0.5 if has_columns or (is_in_step and work) else 0
    elif not is_in_step and dimension > 1:
        weight *= 0.8  # Levels are few, so most would lie in seams.
    notes.append(
        "no row waits for another" if is_in_step else "later loops lag rather than recompute"
    )
    return Group(
        statements, pieces, rank, is_innermost, is_in_step, saved * weight, "; ".join(notes)
    )


def _nest_of(loop: ir.Node, statement: ir.Node) -> ir.Node:
    """The outermost loop, at or around one in a statement, that steps through arrays."""
    around = [
        n for n in loop.ancestors() if isinstance(n, ir.Loop) and dimensions_along(n, statement)
    ]
    return around[-1] if around else loop


def _holds_loops(loop: ir.Node) -> bool:
    return len(loop.walk(ir.Loop)) > 1


def _needs_columns(loop: ir.Loop, statements: list[ir.Node]) -> bool:
    """Whether a loop along the first dimension holds a loop, or is in a group's sequential one."""
    outer = loop.ancestor(ir.Loop)
    if _holds_loops(loop):
        return True
    if outer is None or statements[0].is_descendant_of(outer) or not dimensions_along(outer, outer):
        return False
    verdict = parallelism_of(outer, enough=1)
    return bool(verdict.obstacles) or any(r.symbol.is_array for r in verdict.reductions)
