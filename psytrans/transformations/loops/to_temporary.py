"""Computing part of a statement before it."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Mode, Obstacle, effects_of, invariance_obstacles
from psytrans.analysis.expression_effects import is_variable
from psytrans.analysis.failures import may_fail
from psytrans.psyir import Intrinsic, Operator
from psytrans.psyir.types import with_rank
from psytrans.transformations.loops.base import VerboseTrans
from psytrans.transformations.loops.directives import keeping_directives
from psytrans.transformations.loops.surroundings import assign, site_of
from psytrans.transformations.primitives import declare, evaluation_point, insert_before

_NOT_VALUES = (ir.Range, ir.Placeholder, ir.Member, ir.ImpliedDo, ir.IndexRange, ir.Association)
_NEED_THE_ORIGINAL = (ir.CodeBlock, ir.ComplexLiteral, ir.Association)


@dataclass(eq=False, kw_only=True)
class DataNodeToTempTrans(VerboseTrans):
    """Compute an expression into a new variable before its statement, and return the assignment.

    call smooth(a + b)     ->     tmp = a + b; call smooth(tmp)
    """

    action = "put the expression in a temporary"
    positional = ("storage_name",)

    #: The stem of the new variable's name.
    storage_name: str = ""

    def check(self, node: ir.DataNode) -> Iterator[Obstacle]:
        statement = evaluation_point(node)
        if node.parent is statement.parent or not _is_only_a_value(node):
            reason = "more than the value of this is used here"
            yield Obstacle("not-a-value", node, reason)
        if node.datatype.rank is None:
            advice = "give its modules' folders with -I"
            yield Obstacle("unknown-type", node, "its type is not known", advice, proven=False)
        if may_fail(node) and any(map(_may_skip_operand, node.ancestors())):
            reason = "a compiler may skip this where it cannot be evaluated"
            yield Obstacle("may-fail", node, reason, proven=False)
        yield from invariance_obstacles(node, [])
        # A function elsewhere in the statement may run first, and change an operand.
        for part in statement.nodes:
            calls = part.walk(ir.Call) if isinstance(part, ir.DataNode) else []
            others = [call for call in calls if not node.is_descendant_of(call)]
            yield from invariance_obstacles(node, list(others))

    @keeping_directives
    def rewrite(self, node: ir.DataNode) -> ir.Assignment:
        statement, datatype = evaluation_point(node), node.datatype
        # An array is allocated by the assignment.
        datatype = with_rank(datatype.element, datatype.rank)
        symbol = declare(statement, self.storage_name or "tmp", datatype)
        node.replace_with(ir.Reference(symbol))
        assignment = assign(symbol, node)
        site = site_of(statement) if isinstance(statement, ir.Loop) else statement
        insert_before(site, [assignment])
        return assignment


def _is_only_a_value(node: ir.DataNode) -> bool:
    parent = node.parent
    if isinstance(node, _NOT_VALUES) or isinstance(parent, _NEED_THE_ORIGINAL):
        return False
    if isinstance(parent, ir.Range) and node is parent.step and ir.is_one(node):
        return False  # It is not written, and in an ALLOCATE it cannot be.
    if isinstance(parent, ir.Assignment):
        return node is parent.rhs and not parent.is_pointer
    for inner in node.ancestors(include_self=True):
        call = inner.parent
        if isinstance(call, ir.IntrinsicCall):
            # A kind must be a constant, and what is inquired about is not evaluated.
            is_subject = call.intrinsic.is_inquiry and inner.position == 1
            if call.by_name.get("kind") is inner or is_subject:
                return False
    if not isinstance(parent, ir.Call):
        return True
    if node is parent.routine:
        return False
    if isinstance(parent, ir.IntrinsicCall):
        if node is parent.by_name.get("shape"):
            return False  # The rank of RESHAPE's result is the constant size of this.
        own = (access for access in effects_of(parent).accesses if access.node is node)
        is_read = all(access.mode is Mode.READ for access in own) and parent.intrinsic.is_pure
        return is_read and not (isinstance(node, ir.Reference) and node.symbol.has("optional"))
    # The callee may set a variable, and a function's result may be a pointer to one.
    return not is_variable(node) and type(node) not in (ir.Call, ir.CodeBlock)


def _may_skip_operand(node: ir.Node) -> bool:
    if isinstance(node, ir.IntrinsicCall):
        return node.intrinsic is Intrinsic.MERGE
    return isinstance(node, ir.Operation) and node.operator in (Operator.AND, Operator.OR)
