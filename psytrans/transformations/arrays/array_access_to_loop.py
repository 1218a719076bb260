"""ArrayAccess2LoopTrans and AllArrayAccess2LoopTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    directive_obstacles,
    effects_of,
    invariance_obstacles,
    jump_obstacles,
    refuse_any,
)
from psytrans.analysis.failures import may_fail
from psytrans.transformations import primitives
from psytrans.transformations.arrays.expansion import attempt
from psytrans.transformations.base import Transformation


@dataclass
class ArrayAccess2LoopTrans(Transformation):
    """Turn one fixed subscript of an assignment's target into a loop of one trip.

        a(i,n) = b(i,n)     ->     do idx = n, n; a(i,idx) = b(i,idx); end do

    The loop goes outside those over earlier dimensions, if they hold nothing else.
    """

    action = "turn this subscript into a loop"

    def check(self, node: ir.DataNode) -> Iterator[Obstacle]:
        target, statement = node.parent, node.ancestor(ir.Assignment)
        is_subscript = isinstance(target, ir.ArrayReference) and target.datatype.rank is not None
        if not is_subscript or not statement or statement.lhs is not target or statement.is_pointer:
            yield Obstacle("wrong-target", node, "it is not a subscript of an assignment's target")
        if node.datatype.rank != 0 or node.datatype.category is not ir.Category.INTEGER:
            yield Obstacle("not-fixed", node, "it is not known to be one integer")
        if node.ancestor((ir.Where, ir.Forall)):
            yield Obstacle("no-evaluation-point", node, "no loop can stand in a WHERE or FORALL")
        counters = {loop.variable for loop in node.ancestors() if isinstance(loop, ir.Loop)}
        if any(used.symbol in counters for used in node.walk(ir.Reference)):
            yield Obstacle("not-fixed", node, "it depends on the counter of a loop already")
        if effects_of(node).writes:
            yield Obstacle("side-effect", node, "evaluating it changes something")

    def rewrite(self, node: ir.DataNode) -> ir.Loop:
        statement = primitives.enclosing_statement(node)
        dimension, value = node.position, node.copy()
        body = _outermost_body(statement, node)
        counter = primitives.declare(statement, "idx", node.datatype)
        # A function in the statement could change the subscript between its uses.
        is_steady = all(a.node is node.parent for a in effects_of(statement).writes)
        arrays = statement.walk(ir.ArrayReference, stop_type=ir.ImpliedDo) if is_steady else []
        twins = [index for array in arrays for index in array.indices[dimension : dimension + 1]]
        for twin in dict.fromkeys([node, *(twin for twin in twins if twin == value)]):
            twin.replace_with(ir.Reference(counter))
        loop = ir.Loop.create(counter, value, value.copy(), ir.integer(1), [])
        primitives.insert_before(body, [loop])
        loop.loop_body.addchild(body.detach())
        return loop


def _outermost_body(statement: ir.Statement, subscript: ir.DataNode) -> ir.Statement:
    """The statement, or the loops over earlier dimensions that hold only it."""
    earlier = subscript.siblings[: subscript.position]
    counters = {used.symbol for index in earlier for used in index.walk(ir.Reference)}
    # Outside a loop it is evaluated even if there is no trip, so it must be unable to fail.
    if may_fail(subscript):
        return statement
    while statement.parent and type(loop := statement.parent.parent) is ir.Loop:
        if len(statement.siblings) > 1 or loop.variable not in counters or loop.end_label:
            break
        obstacles = invariance_obstacles(subscript, [loop])
        if obstacles or any(directive_obstacles([loop])) or any(jump_obstacles([loop])):
            break
        statement = loop
    return statement


@dataclass
class AllArrayAccess2LoopTrans(Transformation):
    """Turn every fixed subscript of an assignment's target into a loop of one trip."""

    action = "turn the subscripts into loops"

    def rewrite(self, node: ir.Assignment) -> list[ir.Loop]:
        created: list[ir.Loop] = []

        def convert(subscript: ir.DataNode) -> None:
            refuse_any(ArrayAccess2LoopTrans().check(subscript))
            created.append(ArrayAccess2LoopTrans().rewrite(subscript))

        for subscript in node.lhs.operands:
            attempt(convert, subscript)
        return created
