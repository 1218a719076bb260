"""ChooseElementsTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    directive_obstacles,
    effects_of,
    is_live_after,
    jump_obstacles,
    plain_type_of,
    refuse,
)
from psytrans.analysis.functional import keep_originals
from psytrans.psyir import Intrinsic, Operator
from psytrans.transformations.base import Transformation
from psytrans.transformations.loops.surroundings import assign
from psytrans.transformations.loops.uses import symbols_in
from psytrans.transformations.loops.variables import scalar_set_by
from psytrans.transformations.primitives import (
    declare,
    insert_before,
    replace_statement,
    statements,
)

Values = dict[ir.Symbol, ir.DataNode]

_CHOICE = "if (flag) then\n value = first\n else\n value = second\n end if"


@dataclass(eq=False, kw_only=True)
class ChooseElementsTrans(Transformation):
    """Where an IF chooses subscripts, as in an upwind scheme, choose the elements instead.

        if (u(i) > 0) then; d = i - 1            is_first = u(i) > 0
        else; d = i; end if               ->     if (is_first) then; q_d = q(i-1)
        f(i) = u(i)*q(d)                         else; q_d = q(i); end if
                                                 f(i) = u(i)*q_d

    Vector loops then need no gathers, and fusion can see which rows are read.
    """

    action = "choose elements instead of subscripts"

    def check(self, branch: ir.IfBlock) -> Iterator[Obstacle]:
        if not chooses_subscripts(branch):
            reason = "both arms must only set the same local integers"
            yield Obstacle("wrong-target", branch, reason)
            return
        rest = branch.siblings[branch.position + 1 :]
        yield from jump_obstacles([branch, *rest])
        yield from directive_obstacles([branch, *rest])
        later = effects_of(rest)
        if later.labels:
            yield Obstacle("not-invariant", branch, "a jump may pass over the choice")
        for access in effects_of(branch.nodes[1:]).distinct():
            if write := later.write_to(access.variable):
                yield Obstacle("not-invariant", write.node, f"{write} changes a chosen subscript")

    def rewrite(self, branch: ir.IfBlock) -> None:
        arms = [_values(arm) for arm in branch.nodes[1:]]
        rest = branch.siblings[branch.position + 1 :]
        reads = [node for statement in rest for node in _reads(statement, arms[0])]
        if not reads:
            refuse("wrong-target", branch, "no later assignment reads an element that it chooses")
        later = effects_of(rest)
        steady = {node for node in reads if not effects_of(node).conflict_with(later)}
        flag = declare(branch, "is_first", ir.BOOLEAN_TYPE)
        keep_originals([branch, *rest])
        test = assign(flag, branch.condition.copy())
        test.derived_from = branch.derived_from
        insert_before(branch, [test])
        branch.condition.replace_with(ir.Reference(flag))
        known: list[tuple[ir.Reference, ir.Symbol]] = []
        for node in reads:
            value = next((symbol for seen, symbol in known if seen == node), None)
            if value is None:
                statement = node.ancestor(ir.Assignment)
                assert statement is not None
                value = declare(branch, f"{node.name}_chosen", node.datatype)
                first, second = (_substituted(node, arm) for arm in arms)
                choice = statements(_CHOICE, flag=flag, value=value, first=first, second=second)
                insert_before(statement, choice)
                if statement.parent is branch.parent and node in steady:
                    known.append((node, value))
            node.replace_with(ir.Reference(value))
        if not any(is_live_after(branch, symbol) for symbol in arms[0]):
            replace_statement(branch, [])


def chooses_subscripts(branch: ir.IfBlock) -> bool:
    arms = branch.nodes[1:]
    if len(arms) != 2 or branch.continues_parent or not all(map(_sets_integers, arms)):
        return False
    first, second = map(_values, arms)
    used = symbols_in(*first.values(), *second.values())
    return bool(first) and first.keys() == second.keys() and used.isdisjoint(first)


def _sets_integers(arm: ir.Node) -> bool:
    symbols = map(scalar_set_by, arm.nodes)
    is_integer = all(s and s.datatype.category is ir.Category.INTEGER for s in symbols)
    return is_integer and all(map(_is_plain, arm.walk(ir.DataNode)))


def _is_plain(node: ir.Node) -> bool:
    """Whether it only computes a value, and always from all of its operands."""
    if isinstance(node, ir.IntrinsicCall):
        return node.intrinsic.is_elemental and node.intrinsic is not Intrinsic.MERGE
    if isinstance(node, ir.Operation):
        return plain_type_of(node) is not None and node.operator not in (Operator.AND, Operator.OR)
    return isinstance(node, ir.Literal | ir.Reference)


def _values(arm: ir.Node) -> Values:
    values: Values = {}
    for node in arm.walk(ir.Assignment):
        assert isinstance(node.lhs, ir.Reference)
        values[node.lhs.symbol] = _substituted(node.rhs, values)
    return values


def _substituted(node: ir.DataNode, values: Values) -> ir.DataNode:
    holder = ir.ArrayConstructor([node.copy()])
    for reference in holder.walk(ir.Reference):
        if type(reference) is ir.Reference and reference.symbol in values:
            reference.replace_with(values[reference.symbol].copy())
    return holder.operands[0].detach()


def _reads(statement: ir.Node, values: Values) -> Iterator[ir.ArrayReference]:
    """The elements with chosen subscripts that assignments are certain to read when they run."""
    if isinstance(statement, ir.IfBlock):
        for inner in (node for arm in statement.nodes[1:] for node in arm.nodes):
            yield from _reads(inner, values)
    elif isinstance(statement, ir.Assignment) and not statement.is_pointer:
        if statement.lhs.datatype.rank == 0 and all(map(_is_plain, statement.walk(ir.DataNode))):
            for node in statement.rhs.walk(ir.ArrayReference, stop_type=ir.Reference):
                if plain_type_of(node) and not symbols_in(node).isdisjoint(values):
                    yield node
