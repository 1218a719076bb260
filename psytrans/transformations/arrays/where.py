"""WHERE as loops: one nest of IFs if the order cannot matter, or else a nest for each statement."""

from functools import partial

from psytrans import psyir as ir
from psytrans.analysis import Variable, directive_obstacles, effects_of, refuse, refuse_any
from psytrans.psyir import Operator
from psytrans.transformations import primitives
from psytrans.transformations.arrays.blocks import Block, Position, binary
from psytrans.transformations.arrays.expansion import Expansion, attempt, target_of
from psytrans.transformations.arrays.overlaps import overtaken_access


def expand_where(expansion: Expansion, where: ir.Where) -> None:
    refuse_any(directive_obstacles([where]))
    for body in where.walk(ir.Schedule):
        for node in body:
            if not isinstance(node, ir.Assignment | ir.Where):
                refuse("opaque-statement", node, "a WHERE that holds this cannot be expanded")
    stored = {target_of(assignment) for assignment in where.walk(ir.Assignment)}
    if any(access.node not in stored for access in effects_of(where).writes):
        refuse("side-effect", where, "compilers differ on how often it calls its impure functions")
    if len(where.walk(ir.Assignment)) == len(where.walk(ir.Where)) == 1:
        _one_assignment(expansion, where)
    elif not attempt(_together, expansion, where):
        _apart(expansion, where, where, None)
        primitives.replace_statement(where, [])


def _settle(expansion: Expansion, where: ir.Where) -> list[ir.Reference]:
    targets = [target_of(assignment) for assignment in where.walk(ir.Assignment)]
    for node in where.walk((ir.Where, ir.Assignment)):
        if isinstance(node, ir.Assignment):
            expansion.settle_target(target_of(node), where, targets)
        expansion.settle_operand(_operand(node), where, targets)
    return targets


def _operand(node: ir.Node) -> ir.DataNode:
    assert isinstance(node, ir.Where | ir.Assignment)
    return node.condition if isinstance(node, ir.Where) else node.rhs


def _together(expansion: Expansion, where: ir.Where) -> None:
    """Run the whole construct for one position at a time."""
    body, first = where.parent, where.position
    assert body is not None
    targets = _settle(expansion, where)
    # What is now computed first must not have depended on the construct's own assignments.
    early = effects_of(body.nodes[first : where.position])
    if any(a.reads for t in targets for a in early.touching(Variable.of(t))):
        refuse("overlap", where, "a part of it cannot be computed first")
    operands = [_operand(node) for node in where.walk((ir.Where, ir.Assignment))]
    if access := overtaken_access(where, targets, operands, expansion.elements):
        refuse("overlap", access.node, "this may be overwritten at another position first")
    _nest(expansion, where)


def _one_assignment(expansion: Expansion, where: ir.Where) -> None:
    (target,), (assignment,) = _settle(expansion, where), where.walk(ir.Assignment)
    if overtaken_access(where, [target], [where.condition], expansion.elements):
        expansion.compute_first(where.condition, where)
    if overtaken_access(where, [target], [assignment.rhs], expansion.elements):
        value, mask = assignment.rhs, expansion.elements.copy(where.condition)
        if assignment.parent is not where.if_body:
            mask = ir.UnaryOperation.create(Operator.NOT, mask)
        extents = expansion.shapes.extents(target)
        symbol = expansion.variables.array("tmp_value", value.datatype, extents, where)
        value.replace_with(ir.Reference(symbol))
        first = ir.Where.create(mask, [ir.Assignment.create(ir.Reference(symbol), value)])
        primitives.insert_before(where, [first])
        _nest(expansion, first)
    _nest(expansion, where)


def _nest(expansion: Expansion, where: ir.Where) -> None:
    def write(node: ir.Node, block: Block, position: Position) -> None:
        if isinstance(node, ir.Assignment):
            expansion.store(node, block, position)
            return
        assert isinstance(node, ir.Where)
        condition, branches = expansion.elements.at(node.condition, position, block), []
        for body in node.nodes[1:]:
            inner = block.nested()
            for statement in body.nodes:
                write(statement, inner, position)
            branches.append(inner.statements)
        choice = ir.IfBlock.create(condition, *branches)
        block.add(choice.preset(continues_parent=node.continues_parent))

    assignments = where.walk(ir.Assignment)
    over = assignments[0].lhs if assignments else where.condition
    expansion.nest(where, over, partial(write, where))


def _apart(
    expansion: Expansion, whole: ir.Where, where: ir.Where, control: ir.DataNode | None
) -> None:
    """Store each mask, and run each statement to its end before the next starts."""

    def run(assignment: ir.Assignment, mask: ir.DataNode | None) -> None:
        statement = ir.Where.create(mask.copy(), [assignment]) if mask else assignment
        primitives.insert_before(whole, [statement])
        if isinstance(statement, ir.Where):
            _one_assignment(expansion, statement)
        else:
            expansion.assignment(statement)

    if control is None:
        expansion.settle_operand(where.condition, whole, [])
    extents = expansion.shapes.extents(control or where.condition)
    mask = ir.Reference(expansion.variables.array("tmp_mask", ir.BOOLEAN_TYPE, extents, whole))
    # Its extents may name variables that the construct goes on to change.
    if effects_of([e.expression() for e in extents]).conflict_with(effects_of(whole)):
        del expansion.shapes.allocated[mask.symbol]
    condition = where.condition
    condition.replace_with(mask.copy())
    section = ir.ArrayReference.create(mask.symbol, [":"] * len(extents))
    if control is not None:
        run(ir.Assignment.create(section.copy(), ir.Literal("false", ir.BOOLEAN_TYPE)), None)
    run(ir.Assignment.create(section, condition), control)
    rest: ir.DataNode = ir.UnaryOperation.create(Operator.NOT, mask.copy())
    rest = binary(Operator.AND, control.copy(), rest) if control else rest
    for body, selected in zip(where.nodes[1:], (mask, rest), strict=False):
        for node in body.nodes:
            if isinstance(node, ir.Where):
                _apart(expansion, whole, node, selected)
            else:
                assert isinstance(node, ir.Assignment)
                run(node.detach(), selected)
