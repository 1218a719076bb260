"""The few edits that transformations are built from. Each raises ObstacleError if it is unsafe."""

from collections.abc import Iterable
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import numeric_of, refuse, user_parallel_region
from psytrans.analysis.labels import jumps_to
from psytrans.errors import GenerationError
from psytrans.fortran import parse_expression, parse_statements
from psytrans.psyir.type_clauses import as_expression


def expression(template: str, **parts: Any) -> ir.DataNode:
    """A new expression, such as `expression("min(a + 1, b)", a=loop.stop_expr, b=symbol)`.

    Each part is an expression (which is copied), a symbol or an integer.
    """
    holder = ir.ArrayConstructor([parse_expression(template)])
    _fill(holder, parts)
    return holder.operands[0].detach()


def statements(template: str, **parts: Any) -> list[ir.Node]:
    """New statements from free-form text, with parts as for `expression`."""
    holder = ir.Schedule(parse_statements(template))
    _fill(holder, parts)
    return holder.pop_all_children()


def _fill(holder: ir.Node, parts: dict[str, Any]) -> None:
    free = {
        symbol for node in holder.walk(ir.Node) for symbol in node.symbols() if symbol.name in parts
    }
    for node in reversed(holder.walk((ir.Reference, ir.Call))):
        # With no scope to look in, the reader took `a(i)` for a function reference.
        if isinstance(node, ir.Call) and node.routine.symbol in free:
            if not isinstance(parts[node.routine.name], ir.RoutineSymbol):
                indices = [index.detach() for index in node.arguments]
                node.replace_with(ir.ArrayReference(node.routine.symbol, indices))
        elif type(node) is ir.Reference and node.symbol in free:
            if not isinstance(parts[node.name], ir.Symbol):
                node.replace_with(as_expression(parts[node.name]))
    holder.substitute({s: parts[s.name] for s in free if isinstance(parts[s.name], ir.Symbol)})


def declare(near: ir.Node, root_name: str, datatype: ir.DataType) -> ir.DataSymbol:
    """A new local variable, for use at a node."""
    require_room_for_variables(near)
    if isinstance(datatype, ir.ArrayType):
        datatype = ir.ArrayType(expressible(datatype.element, near), datatype.shape)
    else:
        datatype = expressible(datatype, near)
    symbol: ir.DataSymbol = near.scope.symbol_table.new_symbol(root_name, datatype=datatype)
    return symbol


def require_room_for_variables(near: ir.Node) -> None:
    """Refuse if threads or recursive calls would share a new variable that is used at a node."""
    if directive := user_parallel_region(near):
        reason = f"a new variable would be shared by the threads of '{directive}'"
        refuse("user-directive", near, reason, "remove the directive")
    table, routine = near.scope.symbol_table, near.ancestor(ir.Routine, include_self=True)
    if routine is not None and table.has_default("save") and "recursive" in routine.prefixes:
        reason = "a new variable would be saved, and so shared between recursive calls"
        refuse("saved-temporary", near, reason)


def expressible(datatype: ir.DataType, near: ir.Node) -> ir.DataType:
    """A scalar type, spelt so that a declaration at a node can have it."""
    table = near.scope.symbol_table
    if isinstance(datatype, ir.DataTypeSymbol):
        visible = table.resolve(datatype.name)
        if isinstance(visible, ir.DataTypeSymbol) and visible.identity == datatype.identity:
            return visible
    elif isinstance(datatype, ir.ScalarType) and datatype.intrinsic is not ir.Category.CHARACTER:
        if isinstance(datatype.precision, ir.Precision | int):
            return datatype
        try:
            kind = as_expression(datatype.precision)
            kind.substitute(table.bindings_for(kind))
            return ir.ScalarType(datatype.intrinsic, kind)
        except GenerationError:
            if numeric := numeric_of(datatype):
                return ir.ScalarType(numeric.category, numeric.kind)
    reason = "a variable of this type is needed, and its type cannot be declared here"
    refuse("unknown-type", near, reason, "give its modules' folders with -I")


def enclosing_statement(node: ir.Node) -> ir.Statement:
    """The statement that holds an expression; a statement itself."""
    for outer in node.ancestors(include_self=True):
        if isinstance(outer, ir.Statement) and isinstance(outer.parent, ir.Schedule):
            return outer
    refuse("not-executable", node, "this is not in an executable statement")


def evaluation_point(node: ir.DataNode) -> ir.Statement:
    """The statement before which an expression can be computed, being evaluated once with it."""
    statement = enclosing_statement(node)
    repeating = (ir.ImpliedDo, ir.Forall, ir.Where, ir.Specification, ir.CodeBlock)
    reason = None
    if outer := node.ancestor(repeating):
        reason = f"it is inside {type(outer).__name__}, where no statement can compute it first"
    elif isinstance(statement, ir.WhileLoop):
        reason = "the condition of a DO WHILE is evaluated again before every trip"
    elif isinstance(statement, ir.ConcurrentLoop) and not statement.source:
        reason = "it is in the header of a DO CONCURRENT"
    elif node.ancestor(ir.Case, limit=statement):
        reason = "the value of a CASE must be a constant"
    if reason:
        refuse("no-evaluation-point", node, reason)
    # Nothing may come between a directive and the loops that it covers.
    directive = statement.ancestor(ir.LoopDirective)
    if directive and isinstance(statement, ir.Loop):
        if statement.parent is directive.nodes[0]:
            return directive
    return statement


def insert_before(statement: ir.Statement, nodes: Iterable[ir.Node]) -> None:
    """Put statements where they run whenever, and just before, another does."""
    new, body = list(nodes), _body_of(statement)
    if lines := statement.directives:
        reason = f"the directive '{lines[0]}' applies to exactly this statement"
        refuse("user-directive", statement, reason, "remove the directive")
    if new and isinstance(new[0], ir.Statement) and statement.label:
        if jumps_to(statement.label, statement):
            new[0].label, statement.label = statement.label, None
    body.children[statement.position : statement.position] = new


def insert_after(statement: ir.Statement, nodes: Iterable[ir.Node]) -> None:
    body, position = _body_of(statement), statement.position + 1
    body.children[position:position] = list(nodes)


def _body_of(statement: ir.Statement) -> ir.Node:
    if statement.parent is None:
        raise GenerationError("the statement is in no tree; put it in place, then transform it")
    return statement.parent


def replace_statement(statement: ir.Statement, nodes: Iterable[ir.Node]) -> None:
    """Put statements in place of one. Its comments, and any label that is jumped to, stay."""
    new = list(nodes)
    is_target = bool(statement.label and jumps_to(statement.label, statement))
    if not new and is_target:
        new = parse_statements("continue")
    insert_before(statement, new)
    heir = new[0] if new else statement.next_sibling
    if isinstance(heir, ir.Statement):
        comments = [statement.preceding_comment, heir.preceding_comment]
        heir.preceding_comment = "\n".join(filter(None, comments))
    statement.detach()


def note_origin(nodes: Iterable[ir.Node], originals: Iterable[ir.Node]) -> None:
    """Say of each generated assignment in some statements which of the user's it computes."""
    statements = [node for node in originals if isinstance(node, ir.Statement)]
    origin = tuple(dict.fromkeys(first for s in statements for first in s.derived_from or (s,)))
    for assignment in (a for node in nodes for a in node.walk(ir.Assignment)):
        if not assignment.source and not assignment.derived_from:
            assignment.derived_from = origin
