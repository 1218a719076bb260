"""Statements as the stages of a pipeline along an axis, and the proof that they may be."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from psytrans import psyir as ir
from psytrans.analysis import (
    Access,
    Mode,
    ObstacleError,
    Overlap,
    Variable,
    directive_obstacles,
    effects_of,
    integer_value,
    jump_obstacles,
    numeric_of,
    overlap,
    parallelism_of,
    reduction_of,
    refuse,
    refuse_any,
)
from psytrans.analysis.aliases import STAND_INS, stands_alone
from psytrans.transformations.fusion.axis import Axis
from psytrans.transformations.fusion.ends import Ends, rows_reached
from psytrans.transformations.fusion.pieces import Cutter, Piece, comes_in, outlasts
from psytrans.transformations.fusion.proofs import proven_around
from psytrans.transformations.fusion.speculation import is_always_safe
from psytrans.transformations.fusion.storage import has_bounds_at
from psytrans.transformations.fusion.wraps import Wraps
from psytrans.transformations.loops.iterations import Iterations


@dataclass(eq=False)
class Stage:
    statement: ir.Node
    #: The rows that it uses from afar.
    ends: Ends
    #: If there are none, it works only at the ends, through `end_uses`.
    pieces: list[Piece] = field(default_factory=list)
    end_uses: list[Access] = field(default_factory=list)
    #: The work arrays of which each row has a copy of its own.
    private: list[ir.Symbol] = field(default_factory=list)
    reduced: list[ir.Symbol] = field(default_factory=list)
    #: How many rows it runs behind the first stage, and so stops short of a tile's end.
    lag: int = 0
    #: How many rows into a tile it can start.
    lead: int = 0

    @property
    def is_late(self) -> bool:
        """Whether it uses rows that other stages work on at another time."""
        return bool(self.lag or self.lead or self.ends)

    def distances(self, only_writes: bool = False) -> dict[Variable, set[int]]:
        found = defaultdict(set)
        for access, distance in (use for piece in self.pieces for use in piece.uses):
            if access.writes or not only_writes:
                found[access.variable].add(distance)
        return found


def pipeline(statements: list[ir.Node], axis: Axis, may_regroup: bool) -> list[Stage]:
    """The statements as stages, with their lags. Raises ObstacleError if they cannot be."""
    for statement in statements:
        _check_movable(statement)
    accesses = [access for statement in statements for access in effects_of(statement).distinct()]
    distinct = list({access.variable: access for access in accesses}.values())
    written = {access.variable: access for access in accesses if access.writes}
    # Two variables that each stand alone overlap only as parts of one structure.
    doubtful = [a for a in distinct if a.variable.components or not stands_alone(a.variable)]
    for variable, write in written.items():
        is_plain = stands_alone(variable) and not variable.components
        _check_storage(write, doubtful if is_plain else distinct)
    shared = {variable for variable in written if variable.holds_array}
    # Within a tile there is no place for the tables that seams need.
    loops = [loop for statement in statements for loop in _loops_along(statement, axis)]
    grid = [] if proven_around(statements[0]) else loops
    stages = [_stage(statement, axis, shared, grid, may_regroup) for statement in statements]
    if not any(stage.pieces for stage in stages):
        refuse("not-along-axis", statements[0], "no statement has a loop along this direction")
    sure = _surely_defined(stages)
    for stage in stages:
        _check_values(stage, [other for other in stages if other is not stage], written)
        for piece in stage.pieces:
            _check_rows(piece, stage.statement, written, sure)
        for row in stage.ends.everything:
            _check_end(row.expression(), stage.statement, written, sure)
    _check_allocated(stages)
    _place(stages)
    return stages


def _variables(symbols: list[ir.Symbol]) -> set[Variable]:
    return set(map(Variable.of, symbols))


def _loops_along(statement: ir.Node, axis: Axis) -> list[ir.Loop]:
    return [loop for loop in statement.walk(ir.Loop) if loop in axis.loops]


def _check_movable(statement: ir.Node) -> None:
    refuse_any((*jump_obstacles([statement]), *directive_obstacles([statement])))
    unfit = statement.walk((ir.Directive, ir.ConditionalGroup, ir.ConcurrentLoop, ir.Scope))
    if unfit or effects_of(statement).labels:
        reason = "directives, #if groups, labels and inner scopes are not fused"
        refuse("not-fusable", unfit[0] if unfit else statement, reason)


def _stage(
    statement: ir.Node, axis: Axis, shared: set[Variable], grid: list[ir.Loop], may_regroup: bool
) -> Stage:
    """A statement cut into pieces, or else whole, if it works only at the grid's ends."""
    others = [
        loop for loop in grid if loop is not statement and not loop.is_descendant_of(statement)
    ]
    try:
        stage = _independent(Stage(statement, Ends(grid)), axis, may_regroup)
        _cut(stage, axis, shared)
    except ObstacleError:
        with suppress(ObstacleError):
            if others:
                return _at_ends(Stage(statement, Ends(others)), axis, shared)
        raise
    return stage


def _cut(stage: Stage, axis: Axis, shared: set[Variable]) -> None:
    def unwrap(access: Access, loop: ir.Loop) -> int:
        return Wraps(loop, stage.ends).distance(axis.only_row(access))

    shared, reduced = shared - _variables(stage.private), _variables(stage.reduced)
    cutter = Cutter(axis, shared, reduced, unwrap if stage.ends.loops else None)
    stage.pieces = list(cutter.pieces(stage.statement))
    if not stage.pieces:
        reason = "this statement has no loop along the same direction"
        refuse("not-along-axis", stage.statement, reason)
    uses = [(access, piece) for piece in stage.pieces for access, _ in piece.uses]
    wrapped = {access.variable for access, piece in uses if access.node in piece.wrapped}
    distances = stage.distances()
    for access, _ in uses:
        if access.writes and (len(distances[access.variable]) > 1 or access.variable in wrapped):
            reason = f"this statement both writes '{access.variable}' and uses other rows of it"
            refuse("not-along-axis", access.node, reason)


def _at_ends(stage: Stage, axis: Axis, shared: set[Variable]) -> Stage:
    for access in effects_of(stage.statement).accesses:
        if access.variable in shared and access.mode is not Mode.INQUIRE:
            index = axis.only_row(access)
            stage.ends.add(index, *rows_reached(index, stage.statement))
            stage.end_uses.append(access)
    if not stage.end_uses:
        refuse("not-along-axis", stage.statement, "this has nothing to do with the others")
    return stage


def _independent(stage: Stage, axis: Axis, may_regroup: bool) -> Stage:
    """Check what concerns one statement alone: its loops along the axis must be independent."""
    statement, loops = stage.statement, _loops_along(stage.statement, axis)
    for loop in loops:
        _check_loop(loop)
        found = parallelism_of(loop)
        for reduction in found.reductions:
            is_whole = isinstance(statement, ir.Loop) and reduction_of(statement, reduction.symbol)
            if reduction.symbol.is_array or not is_whole or not (may_regroup or loop is statement):
                refuse("regrouping", reduction.statements[0], "fusing would reorder this reduction")
            stage.reduced.append(reduction.symbol)
        stage.private += [symbol for symbol in found.private if symbol.is_array]
    for symbol in stage.private:
        owners = {loop for loop in loops if symbol in set(parallelism_of(loop).private)}
        for access in effects_of(statement).touching(symbol):
            if access.mode is not Mode.INQUIRE and owners.isdisjoint(access.node.ancestors()):
                reason = f"{access} needs values that another loop overwrites in every row"
                refuse("shared-value", access.node, reason)
    return stage


def _check_loop(loop: ir.Loop) -> None:
    found, default = parallelism_of(loop, enough=1), numeric_of(ir.INTEGER_TYPE)
    refuse_any(found.obstacles)
    bounds = numeric_of(loop.start_expr), numeric_of(loop.stop_expr)
    is_counted = all(bound is None or bound.is_integer for bound in bounds)
    is_default = numeric_of(loop.variable.datatype) == default
    if integer_value(loop.step_expr) != 1 or not is_counted or not is_default:
        refuse("not-fusable", loop, "only a loop of step 1 with a default integer counter is fused")
    for symbol in found.live_out:
        refuse("live-out", loop, f"the last value of '{symbol.name}' is read after this loop")


def _check_storage(write: Access, accesses: list[Access]) -> None:
    """Subscripts must tell which elements two uses share."""
    variable = write.variable
    if variable in STAND_INS or write.mode is Mode.RESHAPE:
        refuse("not-fusable", write.node, f"{write} has to stay in order with the rest")
    path = [symbol for symbol in variable.path if symbol]
    for at, symbol in enumerate(path):
        if symbol.has("pointer") and any(outer.is_array for outer in path[:at]):
            reason = f"{write} goes through one of many pointers, whose targets may overlap"
            refuse("may-alias", write.node, reason)
    for other in accesses:
        if other.variable != variable and overlap(other.variable, variable) is not Overlap.NO:
            reason = f"{write} and {other} may touch the same storage"
            refuse("may-alias", other.node, reason, related=(write.node,))


def _check_values(stage: Stage, others: list[Stage], written: dict[Variable, Access]) -> None:
    """No scalar, and no array that each row has to itself, may pass between stages."""
    statement, reduced = stage.statement, _variables(stage.reduced)
    unfinished = _variables([symbol for other in others for symbol in other.private])
    unfinished -= _variables(stage.private)
    unfinished |= _variables([symbol for other in others for symbol in other.reduced])
    for access in effects_of(statement).distinct():
        variable = access.variable
        if variable in unfinished and access.mode is not Mode.INQUIRE:
            reason = f"another of the statements is still computing '{variable}'"
            refuse("shared-value", access.node, reason)
        if variable in written and not variable.holds_array and variable not in reduced:
            if (outlasts if access.writes else comes_in)(statement, variable):
                reason = f"the value of '{variable}' passes from one statement to another"
                refuse("shared-value", access.node, reason)


def _tests_around(node: ir.Node, statement: ir.Node) -> list[ir.DataNode]:
    around = [outer for outer in node.ancestors() if outer.is_descendant_of(statement)]
    return [outer.condition for outer in (*around, statement) if isinstance(outer, ir.Choice)]


def _surely_defined(stages: list[Stage]) -> set[Variable]:
    """The variables that have values whichever way the IFs go, since they are needed anyway."""
    routine = stages[0].statement.ancestor(ir.Routine)
    assert routine is not None
    clauses = [c for c in routine.specification.walk(ir.Clause) if c.word == "dimension"]
    sizes = [use for clause in clauses for use in clause.walk(ir.Reference)]
    bounds = [
        bound
        for stage in stages
        for loop in stage.statement.walk(ir.Loop)
        if not _tests_around(loop, stage.statement)
        for bound in (loop.start_expr, loop.stop_expr)
    ]
    return _reads([*sizes, *bounds])


def _may_be_undefined(bound: ir.DataNode, sure: set[Variable]) -> bool:
    symbols = (variable.symbol for variable in _reads([bound]) - sure)
    return not all(symbol.is_static or symbol.is_constant for symbol in symbols)


def _check_fixed(bound: ir.DataNode, place: ir.Node, written: dict[Variable, Access]) -> None:
    for access in effects_of(bound).accesses:
        if access.writes or (access.variable in written and access.mode is not Mode.INQUIRE):
            refuse("not-invariant", place, f"{access} makes the rows depend on the statements")


def _check_rows(
    piece: Piece, statement: ir.Node, written: dict[Variable, Access], sure: set[Variable]
) -> None:
    """A piece's rows are worked out beforehand, whether or not it then runs."""
    for bound in (piece.first, piece.last):
        _check_fixed(bound, bound, written)
        tests = _tests_around(bound, statement)
        is_always_reached = piece.is_loop and piece.node is statement
        is_safe = is_always_reached or is_always_safe(bound, is_allocated=not tests)
        # A single row that is tested first may be a mark, far outside the grid, that there is none.
        is_mark = not piece.is_loop and _reads(tests) & _reads([bound])
        if not is_safe or is_mark or (tests and _may_be_undefined(bound, sure)):
            refuse("not-invariant", bound, "this row may be worked out only where it stands")


def _check_end(
    row: ir.DataNode, statement: ir.Node, written: dict[Variable, Access], sure: set[Variable]
) -> None:
    _check_fixed(row, statement, written)
    is_tested = bool(statement.walk(ir.Choice))
    if not is_always_safe(row, not is_tested) or (is_tested and _may_be_undefined(row, sure)):
        refuse("not-invariant", statement, "its rows may be worked out only where it stands")


def _check_allocated(stages: list[Stage]) -> None:
    """An array that gives the rows inside a loop need not exist when that loop makes no trip."""
    outer = [stage.statement for stage in stages if isinstance(stage.statement, ir.Loop)]
    known = {use.variable for loop in outer for use in effects_of(loop.nodes[:3]).accesses}
    for stage in stages:
        rows = [row.expression() for row in stage.ends.everything]
        for piece in stage.pieces:
            around = set(stage.statement.walk(ir.Loop)) & set(piece.node.ancestors())
            if not all(Iterations(loop).count for loop in around):
                rows += [piece.first, piece.last]
        for variable in (use.variable for row in rows for use in effects_of(row).accesses):
            if variable not in known and not _exists(variable, stage.statement):
                reason = f"'{variable}' gives its rows, and may be allocated only if it has any"
                refuse("not-invariant", stage.statement, reason)


def _exists(variable: Variable, statement: ir.Node) -> bool:
    is_part = any(part and part.has("allocatable") for part in variable.path[1:])
    return not is_part and has_bounds_at(variable.symbol, statement)


def _reads(expressions: list[ir.DataNode]) -> set[Variable]:
    return {read.variable for node in expressions for read in effects_of(node).reads}


def _place(stages: list[Stage]) -> None:
    """Work out how far each stage must keep behind the earlier ones, and inside a tile."""
    users: dict[Variable, list[tuple[Stage, set[int], bool]]] = defaultdict(list)
    for stage in stages:
        distances, writes = stage.distances(), stage.distances(only_writes=True)
        for variable, own in distances.items():
            for other, theirs, is_written in users[variable]:
                if is_written or variable in writes:
                    stage.lag = max(stage.lag, other.lag + max(own) - min(theirs))
                    stage.lead = max(stage.lead, other.lead + max(theirs) - min(own))
            users[variable].append((stage, own, variable in writes))
