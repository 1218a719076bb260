"""Turning RETURN statements into structure."""

from typing import cast

from psytrans import psyir as ir


def fold_returns(body: ir.Node) -> None:
    """Remove the RETURNs that IFs can stand for, from statements that end a routine.

    if (c) return                if (.not. c) then
    x = 1                 ->       x = 1
                                 end if
    """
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
    is_labelled = any(getattr(statement, "label", None) for statement in statements)
    has_end_label = any(getattr(statement, "end_label", None) for statement in statements)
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
        if _is_tied([statement]):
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
        choice.condition = negation(choice.condition)
        choice.if_body.children = otherwise.pop_all_children()
        otherwise.detach()


def negation(condition: ir.DataNode) -> ir.DataNode:
    """A new condition. Comparisons are not turned round, which a NaN would tell apart."""
    if isinstance(condition, ir.UnaryOperation) and condition.operator is ir.Operator.NOT:
        return condition.operand.copy()
    copy = condition.copy()
    operand = ir.parenthesise(copy) if isinstance(copy, ir.Operation) else copy
    return ir.UnaryOperation.create(ir.Operator.NOT, operand)
