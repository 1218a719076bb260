"""ArraySyntax2LoopsTrans."""

from dataclasses import dataclass
from functools import partial

from psytrans import psyir as ir
from psytrans.analysis import refuse
from psytrans.analysis.shapes import Shapes, is_elemental
from psytrans.transformations import primitives
from psytrans.transformations.arrays.expansion import Expansion, attempt, created_by
from psytrans.transformations.arrays.forall import expand_forall
from psytrans.transformations.arrays.operands import is_reduction
from psytrans.transformations.arrays.where import expand_where
from psytrans.transformations.base import Transformation


@dataclass
class ArraySyntax2LoopsTrans(Transformation):
    """Turn every array operation in a routine or statement into parallel loops, where it can be.

        if (any(a < 0)) a = -a   ->   any_value = .false.
                                      do i = 1, n; any_value = any_value .or. a(i) < 0; end do
                                      if (any_value) then; do i = 1, n; a(i) = -a(i); end do; end if

    Whatever cannot be expanded stays as it is.
    """

    #: Split the innermost loop, so that CSHIFT and EOSHIFT leave a clean interior.
    split_edges: bool = True

    action = "expand the array syntax"

    def rewrite(self, node: ir.Statement | ir.Schedule) -> list[ir.Node]:
        if isinstance(node, ir.Schedule):
            return expand_all(list(node.nodes), self.split_edges)
        if isinstance(node, ir.Container):
            return [new for routine in node.walk(ir.Routine) for new in self.rewrite(routine)]
        return expand_all(
            [outermost_masked(primitives.enclosing_statement(node))], self.split_edges
        )


def outermost_masked(statement: ir.Statement) -> ir.Statement:
    """The whole WHERE or FORALL that a statement is part of, or else the statement."""
    around = [node for node in statement.ancestors() if isinstance(node, ir.Where | ir.Forall)]
    return around[-1] if around else statement


def expand(expansion: Expansion, statement: ir.Node) -> None:
    """Expand an array assignment, a WHERE, a FORALL or an elemental call."""
    match statement:
        case ir.Where():
            expand_where(expansion, statement)
        case ir.Forall():
            expand_forall(expansion, statement)
        case ir.Assignment():
            expansion.assignment(statement)
        case ir.Call():
            expansion.elemental_call(statement)


def expand_all(statements: list[ir.Node], split_edges: bool) -> list[ir.Node]:
    """Expand what can be in some statements and their bodies. Returns the new statements."""
    created, waiting, shapes = list[ir.Node](), statements[::-1], Shapes()
    while waiting:
        statement = waiting.pop()
        new = []
        if _may_hold_array_syntax(statement):
            expansion = Expansion(statement, split_edges, shapes=shapes)
            new = created_by(partial(expand_statement, expansion, statement), statement)
        created += new
        # A new simple statement has had its turn, but new loops may hold array syntax.
        constructs = [node for node in (*new, statement) if isinstance(node, ir.Construct)]
        for construct in constructs:
            if construct.parent and not isinstance(construct, ir.Where | ir.Forall):
                waiting += _inner_statements(construct)[::-1]
    inside = set(created)
    return [node for node in created if node.parent and inside.isdisjoint(node.ancestors())]


def expand_statement(expansion: Expansion, statement: ir.Node) -> None:
    """Expand as much as possible of one statement, but nothing in its bodies."""
    if _is_array_statement(statement) and attempt(expand, expansion, statement):
        return
    if isinstance(statement, ir.WhileLoop):
        attempt(_test_inside, expansion, statement)
    elif not isinstance(statement, ir.Where | ir.Forall):
        expansion.within(statement)


def _inner_statements(construct: ir.Node) -> list[ir.Node]:
    bodies = construct.walk(ir.Schedule, stop_type=(ir.Schedule, ir.DataNode))
    return [statement for body in bodies for statement in body.nodes]


def _is_array_statement(statement: ir.Node) -> bool:
    if isinstance(statement, ir.Assignment):
        return statement.is_array_assignment
    if type(statement) is ir.Call:
        return any(a.datatype.rank for a in statement.arguments) and is_elemental(statement)
    return isinstance(statement, ir.Where | ir.Forall)


def _may_hold_array_syntax(statement: ir.Node) -> bool:
    kinds = (ir.Assignment, ir.Call, ir.Choice, ir.Forall, ir.Loop, ir.WhileLoop, ir.SelectCase)
    is_pointer = isinstance(statement, ir.Assignment) and statement.is_pointer
    if is_pointer or not isinstance(statement, kinds):
        return False
    if type(statement) is ir.Call or _is_array_statement(statement):
        return True
    calls = statement.walk(ir.Call, stop_type=ir.Schedule)
    return any(type(call) is ir.Call or is_reduction(call) for call in calls)


def _test_inside(expansion: Expansion, loop: ir.WhileLoop) -> None:
    """`do while (c)` becomes `do; if (.not. c) exit`, so that loops can compute `c` each trip."""
    (test,) = primitives.statements("if (.not. c) exit", c=loop.condition)
    loop.condition.replace_with(ir.Literal("true", ir.BOOLEAN_TYPE))
    loop.loop_body.addchild(test, 0)
    if not created_by(partial(expansion.within, test), test):
        refuse("no-array-syntax", loop, "nothing in its condition can be expanded")
