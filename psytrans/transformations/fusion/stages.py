"""Statements as the stages of a pipeline along an axis, and the proof that they may be.

A stage is cut into pieces: loops along the axis, and statements that work on one fixed row. Every
array that some stage writes must be used only in pieces, at a constant distance from their row.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NoReturn

from psytrans import psyir as ir
from psytrans.analysis import (
    Access,
    Mode,
    Obstacle,
    ObstacleError,
    Overlap,
    Variable,
    directive_obstacles,
    effects_of,
    integer_value,
    is_live_after,
    jump_obstacles,
    linear,
    numeric_of,
    overlap,
    parallelism_of,
    reduction_of,
)
from psytrans.analysis.aliases import STAND_INS
from psytrans.analysis.footprints import footprints_of
from psytrans.analysis.symbolic import counter_of
from psytrans.transformations.fusion.axis import Axis, stepped_by


def refuse(code: str, node: ir.Node, reason: str, *related: ir.Node) -> NoReturn:
    raise ObstacleError(Obstacle(code, node, reason, related=related))


@dataclass(eq=False)
class Piece:
    #: A loop along the axis, or a statement that works on the one row `first`.
    node: ir.Statement
    first: ir.DataNode
    last: ir.DataNode
    #: Each use of a written array, with its distance from the piece's row.
    uses: list[tuple[Access, int]] = field(default_factory=list)

    @property
    def is_loop(self) -> bool:
        return self.first is not self.last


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


def is_array(variable: Variable) -> bool:
    return any(symbol is not None and symbol.is_array for symbol in variable.path)


def pipeline(statements: list[ir.Node], axis: Axis, may_regroup: bool) -> list[Stage]:
    """The statements as stages, with their lags. Raises ObstacleError if they cannot be."""
    stages = [_own_loops(statement, axis, may_regroup) for statement in statements]
    accesses = [access for statement in statements for access in effects_of(statement).distinct()]
    written = {access.variable: access for access in accesses if access.writes}
    for variable, write in written.items():
        if variable in STAND_INS or write.mode is Mode.RESHAPE:
            refuse("not-fusable", write.node, f"{write} has to stay in order with the rest")
    for other in {access.variable: access for access in accesses}.values():
        for variable, write in written.items():
            if other.variable != variable and overlap(other.variable, variable) is not Overlap.NO:
                refuse(
                    "may-alias",
                    other.node,
                    f"{write} and {other} may touch the same storage",
                    write.node,
                )
    shared = {variable for variable in written if is_array(variable)}
    for stage in stages:
        _cut(stage, stage.statement, axis, shared - set(map(Variable.of, stage.private)))
        _check_values(stage, stages, written)
    for at, stage in enumerate(stages):
        _place(stage, stages[:at])
    return stages


def _own_loops(statement: ir.Node, axis: Axis, may_regroup: bool) -> Stage:
    """Check what concerns one statement alone: its loops along the axis must be independent."""
    stage = Stage(statement)
    for obstacle in (*jump_obstacles([statement]), *directive_obstacles([statement])):
        raise ObstacleError(obstacle)
    for inner in statement.walk(ir.Statement):
        is_marked = getattr(inner, "is_directive", False) or isinstance(
            inner, ir.ConditionalGroup | ir.ConcurrentLoop | ir.Scope
        )
        if is_marked or effects_of(statement).labels:
            refuse(
                "not-fusable",
                inner,
                "directives, #if groups, labels and inner scopes are not fused",
            )
    for loop in (loop for loop in statement.walk(ir.Loop) if loop in axis.loops):
        found = parallelism_of(loop)
        for obstacle in found.obstacles:
            raise ObstacleError(obstacle)
        if integer_value(loop.step_expr) != 1 or numeric_of(loop.variable.datatype) != numeric_of(
            ir.INTEGER_TYPE
        ):
            refuse(
                "not-fusable", loop, "only a loop of step 1 with a default integer counter is fused"
            )
        for symbol in found.live_out:
            refuse("live-out", loop, f"the last value of '{symbol.name}' is read after this loop")
        for reduction in found.reductions:
            is_whole = isinstance(statement, ir.Loop) and reduction_of(statement, reduction.symbol)
            if reduction.symbol.is_array or not is_whole or not (may_regroup or loop is statement):
                refuse("regrouping", reduction.statements[0], "fusing would reorder this reduction")
            stage.reduced.append(reduction.symbol)
        stage.private += [symbol for symbol in found.private if symbol.is_array]
    return stage


def _cut(stage: Stage, node: ir.Node, axis: Axis, shared: set[Variable]) -> None:
    """Find the pieces in a part of a stage. What lies around them is repeated for every row."""
    if node in axis.loops:
        assert isinstance(node, ir.Loop)
        for bound in node.nodes[:3]:
            _require_none(bound, shared)
        stage.pieces.append(_measured(Piece(node, node.start_expr, node.stop_expr), axis, shared))
    elif any(loop in axis.loops for loop in node.walk(ir.Loop)):
        if not isinstance(node, ir.Loop | ir.IfBlock | ir.Schedule) or effects_of(node).jumps:
            refuse("not-fusable", node, "only counted loops and IFs may lie around a fused loop")
        for part in node.nodes:
            if isinstance(node, ir.Schedule) or isinstance(part, ir.Schedule):
                _cut(stage, part, axis, shared)
            else:
                _require_none(part, shared)
    elif uses := _uses(node, shared):
        row = _fixed_row(uses[0], axis)
        assert isinstance(node, ir.Statement)
        stage.pieces.append(_measured(Piece(node, row, row), axis, shared))
        for write in effects_of(node).writes:
            if write.variable not in shared and (
                effects_of(node).jumps or _outlasts(node, write.variable)
            ):
                refuse("live-out", write.node, f"the value from {write} is needed by other rows")
    elif arrays := [write for write in effects_of(node).writes if is_array(write.variable)]:
        refuse("not-along-axis", arrays[0].node, f"{arrays[0]} would be repeated for every row")


def _uses(node: ir.Node, shared: set[Variable]) -> list[Access]:
    found = [
        a for a in effects_of(node).accesses if a.variable in shared and a.mode is not Mode.INQUIRE
    ]
    return sorted(found, key=lambda access: not access.writes)


def _require_none(node: ir.Node, shared: set[Variable]) -> None:
    for access in _uses(node, shared):
        refuse("not-along-axis", access.node, f"{access} needs the whole array to be ready")


def _fixed_row(access: Access, axis: Axis) -> ir.DataNode:
    node, dimension = access.node, axis.dimensions.get(access.variable)
    indices = (
        [index for part in node.path for index in part.indices]
        if isinstance(node, ir.Reference)
        else []
    )
    if dimension is None or dimension >= len(indices) or indices[dimension].datatype.rank != 0:
        refuse("not-along-axis", node, f"{access} does not follow the loops being fused")
    return indices[dimension]


def _measured(piece: Piece, axis: Axis, shared: set[Variable]) -> Piece:
    """Find how far from a piece's row each of its uses of a written array lies."""
    found = [
        f
        for f in footprints_of([piece.node])
        if f.access.variable in shared and f.access.mode is not Mode.INQUIRE
    ]
    own_row = None
    for footprint in sorted(found, key=lambda f: not piece.first.is_descendant_of(f.access.node)):
        access, dimension = footprint.access, axis.dimensions.get(footprint.access.variable)
        distance = None
        if dimension is not None and dimension < len(footprint.indices):
            index = footprint.indices[dimension]
            if piece.is_loop:
                counter, offset = stepped_by(index) or (None, 0)
                distance = offset if counter == counter_of(piece.node) else None
            elif not index.counters:
                own_row = index if own_row is None else own_row
                distance = (index - own_row).value
        if distance is None:
            refuse(
                "not-along-axis",
                access.node,
                f"{access} is not at a constant distance from the row being computed",
            )
        piece.uses.append((access, distance))
    return piece


def _outlasts(statement: ir.Node, variable: Variable) -> bool:
    """Whether a value of a variable comes into a statement, or is needed after it."""
    comes_in = any(read.variable == variable for read in effects_of(statement).exposed)
    return comes_in or is_live_after(statement, variable.symbol)


def _check_values(stage: Stage, stages: list[Stage], written: dict[Variable, Access]) -> None:
    """No scalar may pass between stages or rows, and the rows must be known beforehand."""
    statement, reduced = stage.statement, set(map(Variable.of, stage.reduced))
    if not stage.pieces:
        refuse("not-along-axis", statement, "this statement has no loop along the same direction")
    effects, private = effects_of(statement), set(map(Variable.of, stage.private))
    others = [other for other in stages if other is not stage]
    unfinished = {Variable.of(symbol) for other in others for symbol in other.reduced}
    unfinished |= {Variable.of(symbol) for other in others for symbol in other.private} - private
    for access in effects.distinct():
        variable = access.variable
        if variable in unfinished and access.mode is not Mode.INQUIRE:
            refuse(
                "shared-value",
                access.node,
                f"another of the statements is still computing '{variable}'",
            )
        if variable in written and not is_array(variable) and variable not in reduced:
            is_needed = _outlasts(statement, variable) if access.writes else False
            if is_needed or any(read.variable == variable for read in effects.exposed):
                refuse(
                    "shared-value",
                    access.node,
                    f"the value of '{variable}' passes from one statement to another",
                )
    for piece in stage.pieces:
        for bound in (piece.first, piece.last):
            for access in effects_of(bound).accesses:
                if access.writes or (
                    access.variable in written and access.mode is not Mode.INQUIRE
                ):
                    refuse(
                        "not-invariant",
                        access.node,
                        f"{access} makes the rows depend on the statements",
                    )
            if piece.node is not statement and not is_always_safe(
                bound, piece.node.ancestor(ir.IfBlock, limit=statement) is None
            ):
                refuse("not-invariant", bound, "this bound may be evaluated only where it stands")


def is_always_safe(bound: ir.DataNode, is_allocated: bool) -> bool:
    """Whether an integer expression can be evaluated on paths where it was not."""
    for node in bound.walk(ir.DataNode):
        if isinstance(node, ir.Call) and not isinstance(node, ir.IntrinsicCall):
            return False
        is_division = getattr(node, "operator", None) in (ir.Operator.DIV, ir.Operator.POW)
        is_remainder = getattr(node, "intrinsic", None) in (ir.Intrinsic.MOD, ir.Intrinsic.MODULO)
        if (is_division or is_remainder) and not linear(node.operands[-1]).value:
            return False
        if isinstance(node, ir.Reference) and isinstance(node.symbol, ir.Symbol):
            risky = (
                ("optional", "pointer") if is_allocated else ("optional", "pointer", "allocatable")
            )
            if any(part.indices for part in node.path) or any(
                s is None or s.has(*risky) for s in node.components()
            ):
                return False
    return True


def _place(stage: Stage, earlier: list[Stage]) -> None:
    """Work out how far a stage must keep behind the earlier ones, and inside a tile."""
    distances, writes = stage.distances(), stage.distances(only_writes=True)
    for variable in writes:
        if len(distances[variable]) > 1:
            access = next(
                a for piece in stage.pieces for a, _ in piece.uses if a.variable == variable
            )
            refuse(
                "not-along-axis",
                access.node,
                f"this statement both writes '{variable}' and uses other rows of it",
            )
    for other in earlier:
        other_writes = other.distances(only_writes=True)
        for variable, theirs in other.distances().items():
            if variable in distances and (variable in writes or variable in other_writes):
                stage.lag = max(stage.lag, other.lag + max(distances[variable]) - min(theirs))
                stage.lead = max(stage.lead, other.lead + max(theirs) - min(distances[variable]))
