"""Statements as the stages of a pipeline along an axis, and the proof that they may be."""

from collections import defaultdict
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
)
from psytrans.analysis.aliases import STAND_INS
from psytrans.transformations.fusion.axis import Axis
from psytrans.transformations.fusion.pieces import (
    Cutter,
    Piece,
    comes_in,
    is_array,
    outlasts,
    refuse,
)
from psytrans.transformations.fusion.speculation import is_always_safe


@dataclass(eq=False)
class Stage:
    statement: ir.Node
    pieces: list[Piece] = field(default_factory=list)
    #: The work arrays of which each row has a copy of its own.
    private: list[ir.Symbol] = field(default_factory=list)
    reduced: list[ir.Symbol] = field(default_factory=list)
    #: How many rows it runs behind the first stage, and so stops short of a tile's end.
    lag: int = 0
    #: How many rows into a tile it can start.
    lead: int = 0

    def distances(self, only_writes: bool = False) -> dict[Variable, set[int]]:
        found = defaultdict(set)
        for access, distance in (use for piece in self.pieces for use in piece.uses):
            if access.writes or not only_writes:
                found[access.variable].add(distance)
        return found


def pipeline(statements: list[ir.Node], axis: Axis, may_regroup: bool) -> list[Stage]:
    """The statements as stages, with their lags. Raises ObstacleError if they cannot be."""
    stages = [_stage(statement, axis, may_regroup) for statement in statements]
    accesses = [access for statement in statements for access in effects_of(statement).distinct()]
    written = {access.variable: access for access in accesses if access.writes}
    for write in written.values():
        _check_storage(write, accesses)
    shared = set(filter(is_array, written))
    for stage in stages:
        cutter = Cutter(axis, shared - _variables(stage.private), _variables(stage.reduced))
        stage.pieces = list(cutter.pieces(stage.statement))
        if not stage.pieces:
            reason = "this statement has no loop along the same direction"
            refuse("not-along-axis", stage.statement, reason)
        _check_values(stage, [other for other in stages if other is not stage], written)
        for piece in stage.pieces:
            _check_rows(piece, stage.statement, written)
    for at, stage in enumerate(stages):
        _place(stage, stages[:at])
    return stages


def _variables(symbols: list[ir.Symbol]) -> set[Variable]:
    return set(map(Variable.of, symbols))


def _stage(statement: ir.Node, axis: Axis, may_regroup: bool) -> Stage:
    """Check what concerns one statement alone: its loops along the axis must be independent."""
    for obstacle in (*jump_obstacles([statement]), *directive_obstacles([statement])):
        raise ObstacleError(obstacle)
    unfit = statement.walk((ir.Directive, ir.ConditionalGroup, ir.ConcurrentLoop, ir.Scope))
    if unfit or effects_of(statement).labels:
        reason = "directives, #if groups, labels and inner scopes are not fused"
        refuse("not-fusable", unfit[0] if unfit else statement, reason)
    stage, loops = Stage(statement), [x for x in statement.walk(ir.Loop) if x in axis.loops]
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
    found, default = parallelism_of(loop), numeric_of(ir.INTEGER_TYPE)
    for obstacle in found.obstacles:
        raise ObstacleError(obstacle)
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
            refuse("may-alias", other.node, reason, write.node)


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
        if variable in written and not is_array(variable) and variable not in reduced:
            if (outlasts if access.writes else comes_in)(statement, variable):
                reason = f"the value of '{variable}' passes from one statement to another"
                refuse("shared-value", access.node, reason)


def _check_rows(piece: Piece, statement: ir.Node, written: dict[Variable, Access]) -> None:
    """A piece's rows are worked out beforehand, whether or not it then runs."""
    for bound in (piece.first, piece.last):
        for access in effects_of(bound).accesses:
            if access.writes or (access.variable in written and access.mode is not Mode.INQUIRE):
                reason = f"{access} makes the rows depend on the statements"
                refuse("not-invariant", access.node, reason)
        around = [node for node in bound.ancestors() if node.is_descendant_of(statement)]
        tests = [node.condition for node in (*around, statement) if isinstance(node, ir.Choice)]
        is_always_reached = piece.is_loop and piece.node is statement
        is_safe = is_always_reached or is_always_safe(bound, is_allocated=not tests)
        # A single row that is tested first may be a mark, far outside the grid, that there is none.
        if not is_safe or (not piece.is_loop and _reads(tests) & _reads([bound])):
            refuse("not-invariant", bound, "this row may be worked out only where it stands")


def _reads(expressions: list[ir.DataNode]) -> set[Variable]:
    return {read.variable for node in expressions for read in effects_of(node).reads}


def _place(stage: Stage, earlier: list[Stage]) -> None:
    """Work out how far a stage must keep behind the earlier ones, and inside a tile."""
    distances, writes = stage.distances(), stage.distances(only_writes=True)
    for access, _ in (use for piece in stage.pieces for use in piece.uses):
        if access.writes and len(distances[access.variable]) > 1:
            reason = f"this statement both writes '{access.variable}' and uses other rows of it"
            refuse("not-along-axis", access.node, reason)
    for other in earlier:
        other_writes = other.distances(only_writes=True)
        for variable, theirs in other.distances().items():
            if variable in distances and (variable in writes or variable in other_writes):
                stage.lag = max(stage.lag, other.lag + max(distances[variable]) - min(theirs))
                stage.lead = max(stage.lead, other.lead + max(theirs) - min(distances[variable]))
