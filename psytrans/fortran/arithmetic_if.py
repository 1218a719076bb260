"""The arithmetic IF, which the tree holds as the comparisons and jumps that it stands for.

if (e) 10, 20, 30    <->    if (e < 0) then; go to 10
                            else if (e == 0) then; go to 20
                            else; go to 30; end if
"""

import re

from psytrans import psyir as ir
from psytrans.psyir import Operator

_GO_TO = re.compile(r"go to (\d+)")


def as_branches(value: ir.DataNode, negative: str, zero: str, positive: str) -> ir.IfBlock | None:
    """The IF construct; None if it would evaluate something twice that may have effects."""
    if int(zero) == int(positive):
        return _branch(value, Operator.LT, negative, _jump(positive))
    if int(zero) == int(negative):
        return _branch(value, Operator.LE, negative, _jump(positive))
    if int(negative) == int(positive):
        return _branch(value, Operator.EQ, zero, _jump(positive))
    if value.walk(ir.CodeBlock) or not all(call.is_pure for call in value.walk(ir.Call)):
        return None
    rest = _branch(value.copy(), Operator.EQ, zero, _jump(positive))
    return _branch(value, Operator.LT, negative, rest.preset(continues_parent=True))


def _branch(value: ir.DataNode, operator: Operator, label: str, otherwise: ir.Node) -> ir.IfBlock:
    condition = ir.BinaryOperation([value, ir.integer(0)], operator=operator)
    return ir.IfBlock.create(condition, [_jump(label)], [otherwise])


def _jump(label: str) -> ir.Node:
    return ir.CodeBlock(kind="go to", pieces=(f"go to {label}",))


def as_arithmetic_if(node: ir.Node) -> tuple[ir.Node, list[str]] | None:
    """The expression and labels of what was an arithmetic IF, if it can still be written so."""
    if node.source is None or node.source.keyword != "arithmetic if":
        return None
    match _parts(node):
        case Operator.LT, value, negative, str(other):
            return value, [negative, other, other]
        case Operator.LE, value, negative, str(positive):
            return value, [negative, negative, positive]
        case Operator.EQ, value, zero, str(other):
            return value, [other, zero, other]
        case Operator.LT, value, negative, ir.IfBlock() as rest if _is_bare(rest):
            match _parts(rest):
                case Operator.EQ, same, zero, str(positive) if same == value:
                    return value, [negative, zero, positive]
    return None


def _parts(node: ir.Node) -> tuple[Operator, ir.Node, str, str | ir.Node] | None:
    """Of a comparison with zero: the operator, its operand, and where each outcome leads."""
    if not isinstance(node, ir.IfBlock) or node.else_body is None or node.construct_name:
        return None
    test, bodies = node.condition, (node.if_body.nodes, node.else_body.nodes)
    if not isinstance(test, ir.BinaryOperation) or test.right != ir.integer(0):
        return None
    if any(len(body) != 1 for body in bodies) or not (label := _target(bodies[0][0])):
        return None
    return test.operator, test.left, label, _target(bodies[1][0]) or bodies[1][0]


def _target(node: ir.Node) -> str | None:
    if not isinstance(node, ir.CodeBlock) or not _is_bare(node):
        return None
    jump = _GO_TO.fullmatch(" ".join(node.pieces))
    return jump[1] if jump else None


def _is_bare(node: ir.Statement) -> bool:
    return not (node.label or node.source or node.preceding_comment or node.inline_comment)
