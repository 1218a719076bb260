"""Turning RETURN statements into structure."""

from dataclasses import dataclass
from typing import cast

from psytrans import psyir as ir
from psytrans.transformations.base import Transformation


@dataclass
class FoldConditionalReturnExpressionsTrans(Transformation):
    """Put the statements after a conditional RETURN under the opposite condition.

        if (i > n) return            if (.not. (i > n)) then
        a(i) = 0              ->       a(i) = 0
                                     end if

    A RETURN that no IF can stand for, such as one in a loop, stays.
    """

    action = "fold this routine's returns"

    def rewrite(self, node: ir.Routine) -> ir.Routine:
        fold_returns(node)
        return node


def fold_returns(body: ir.Node) -> None:
    """Remove the RETURNs that IFs can stand for, from statements that end a routine."""
    for position, statement in enumerate(body.nodes):
        if not statement.walk(ir.Return):
            continue
        rest = list(body.nodes[position + 1 :])
        if isinstance(statement, ir.Return):
            _drop_return(statement, rest)
            return
        if isinstance(statement, ir.IfBlock) and _take_in(statement, rest):
            rest = []
        if not rest and isinstance(statement, ir.IfBlock | ir.SelectCase | ir.BlockConstruct):
            for branch in statement.walk(ir.Schedule, stop_type=ir.Schedule):
                fold_returns(branch)
            if isinstance(statement, ir.IfBlock):
                _tidy(statement)
            return


def _is_tied(statements: list[ir.Node]) -> bool:
    """Whether a label, an ENTRY or a directive could lead into statements, or enclose them."""
    nodes = [node for statement in statements for node in statement.walk(ir.Statement)]
    kinds = [node.kind for node in nodes if isinstance(node, ir.CodeBlock)]
    is_labelled = any(isinstance(node, ir.Statement) and node.label for node in statements)
    has_end_label = any(isinstance(node, ir.Construct) and node.end_label for node in statements)
    return is_labelled or has_end_label or not {"entry", "data", "#"}.isdisjoint(kinds)


def _drop_return(statement: ir.Return, rest: list[ir.Node]) -> None:
    is_last = all(isinstance(node, ir.CodeBlock) and node.kind == "format" for node in rest)
    if statement.label or statement.directives:
        return
    if is_last:
        statement.detach()
    elif not _is_tied(rest):
        for node in (statement, *rest):
            node.detach()


def _always_returns(body: ir.Node | None) -> bool:
    for statement in reversed(body.nodes) if body is not None else ():
        if isinstance(statement, ir.Return):
            return True
        # An EXIT can leave a named construct, passing over its RETURNs.
        if _is_tied([statement]) or (
            isinstance(statement, ir.Construct) and statement.construct_name
        ):
            return False
        if isinstance(statement, ir.IfBlock) and _always_returns(statement.if_body):
            if _always_returns(statement.else_body):
                return True
    return False


def _take_in(choice: ir.IfBlock, rest: list[ir.Node]) -> bool:
    """Move the statements after an IF into the only branch of it that can reach them."""
    if not rest or _is_tied(rest) or choice.end_label or choice.construct_name:
        return False
    if _always_returns(choice.if_body):
        if choice.else_body is None:
            choice.addchild(ir.Schedule())
        branch = cast(ir.Schedule, choice.else_body)
    elif _always_returns(choice.else_body):
        branch = choice.if_body
    else:
        return False
    del cast(ir.Node, choice.parent).children[choice.position + 1 :]
    branch.children.extend(rest)
    return True


def _tidy(choice: ir.IfBlock) -> None:
    """Leave no empty branch."""
    otherwise = choice.else_body
    if otherwise is not None and not otherwise.nodes:
        otherwise.detach()
    elif otherwise is not None and not choice.if_body.nodes:
        choice.condition = _negation(choice.condition)
        choice.if_body.children = otherwise.pop_all_children()
        otherwise.detach()


def _negation(condition: ir.DataNode) -> ir.DataNode:
    """A new condition. Comparisons are not turned round, which a NaN would tell apart."""
    if isinstance(condition, ir.UnaryOperation) and condition.operator is ir.Operator.NOT:
        return condition.operand.copy()
    copy = condition.copy()
    operand = ir.parenthesise(copy) if isinstance(copy, ir.Operation) else copy
    return ir.UnaryOperation.create(ir.Operator.NOT, operand)
