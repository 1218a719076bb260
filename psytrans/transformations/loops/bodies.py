"""Edits that let a loop's body be moved, copied, or run for another value of its counter."""

from collections.abc import Iterator, Sequence

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    effects_of,
    refuse,
    simplified,
    user_parallel_region,
    value_of,
)
from psytrans.analysis.calls import dummies_for
from psytrans.analysis.expression_effects import is_variable
from psytrans.analysis.labels import jumps_to, labels_of
from psytrans.psyir import Operator
from psytrans.transformations.calls.labels import (
    separate_construct_names,
    separate_labels,
)
from psytrans.transformations.constants import may_not_compile
from psytrans.transformations.loops.legality import (
    exits_but_for_stops,
    loop_obstacles,
    undivided_obstacles,
)
from psytrans.transformations.loops.surroundings import assign, drop_unused_label
from psytrans.transformations.primitives import declare, expression, statements

_BINDERS: tuple[type[ir.ImpliedDo | ir.IndexRange | ir.Loop], ...] = (
    ir.ImpliedDo,
    ir.IndexRange,
    ir.Loop,
)
_INDEX_ARITHMETIC = (Operator.ADD, Operator.SUB, Operator.MUL, Operator.MINUS, Operator.PARENTHESES)


def jumps_of(construct: ir.Construct, kind: type[ir.ExitOrCycle]) -> list[ir.ExitOrCycle]:
    """The EXIT or CYCLE statements that act on a construct."""
    return [jump for jump in construct.walk(kind) if jump.target is construct]


def name_construct(construct: ir.Construct, root_name: str) -> str:
    if not construct.construct_name:
        table = (construct.ancestor(ir.Routine) or construct.scope).symbol_table
        construct.construct_name = table.next_available_name(root_name)
    return construct.construct_name


def release_body(loop: ir.Loop) -> None:
    """Make a body independent of its loop's name and label, so that another loop can hold it."""
    for jump in jumps_of(loop, ir.Cycle):
        if jump.construct_name and jump.ancestor((ir.Loop, ir.WhileLoop)) is loop:
            if not jump.ancestor(ir.OpaqueConstruct, limit=loop):
                jump.construct_name = None
    if any(jump.construct_name for jump in jumps_of(loop, ir.Cycle)):
        remove_cycles(loop)
    label = loop.end_label
    if label and jumps_to(label, loop):
        if label not in labels_of(loop.loop_body.walk(ir.Statement, stop_type=ir.DataNode)):
            loop.loop_body.children.extend(statements(f"{label} continue"))
            loop.end_label = None
    for statement in loop.loop_body.nodes[-1:]:
        drop_unused_label(statement)


def if_ended_by(cycle: ir.Node, loop: ir.Loop) -> ir.IfBlock | None:
    """The IF in a loop's body, if any, whose test alone says whether a CYCLE skips the rest."""
    test = cycle.parent.parent if cycle.parent else None
    if not isinstance(test, ir.IfBlock) or test.parent is not loop.loop_body:
        return None
    is_last = test.else_body is None and cycle.next_sibling is None
    return test if is_last and not jumps_of(test, ir.Exit) else None


def fold_cycles(loop: ir.Loop) -> None:
    """Where an IF in a loop's body ends with CYCLE, make the rest of the body its other branch."""
    body = loop.loop_body
    for jump in () if effects_of(body).labels else reversed(jumps_of(loop, ir.Cycle)):
        if (test := if_ended_by(jump, loop)) is not None:
            rest = [statement.detach() for statement in body.nodes[test.position + 1 :]]
            jump.detach()
            if test.if_body.nodes:
                test.addchild(ir.Schedule(rest))
            else:
                test.condition.replace_with(expression(".not. (skip)", skip=test.condition))
                test.if_body.children = rest


def remove_cycles(loop: ir.Loop) -> None:
    """Rewrite a loop's CYCLE statements, so that more code can follow its body."""
    body = loop.loop_body
    fold_cycles(loop)
    if jumps := jumps_of(loop, ir.Cycle):
        block = ir.BlockConstruct([ir.Schedule()])
        moved = body.pop_all_children()
        body.addchild(block)
        block.body.children = moved
        name = name_construct(block, "trip")
        for jump in jumps:
            jump.replace_with(ir.Exit(construct_name=name, label=jump.label))


def copy_obstacles(loop: ir.Loop) -> Iterator[Obstacle]:
    """Why copies of a loop's body cannot stand for some of its trips."""
    yield from loop_obstacles(loop)
    if isinstance(loop, ir.ConcurrentLoop):
        reason = "the index of a DO CONCURRENT has no value outside it"
        yield Obstacle("concurrent-loop", loop, reason, "write it as an ordinary DO loop")
    yield from undivided_obstacles(loop)
    yield from exits_but_for_stops(loop)
    reason = "a copy of this would be a second variable, or set one twice"
    for block in loop.walk(ir.BlockConstruct):
        if any(symbol.is_static for symbol in block.symbol_table.datasymbols):
            yield Obstacle("saved-variable", block, reason)
    for node in loop.walk(ir.CodeBlock):
        if node.kind in ("data", "namelist"):
            yield Obstacle("saved-variable", node, reason)


def copy_of(nodes: Sequence[ir.Node], near: ir.Node) -> list[ir.Node]:
    """Copies of statements, with labels and construct names that are new to a node's routine."""
    holder = ir.Schedule([node.copy() for node in nodes])
    if routine := near.ancestor(ir.Routine):
        separate_labels(holder, routine)
        separate_construct_names(holder, routine)
    return holder.pop_all_children()


def uses_of(nodes: Sequence[ir.Node], symbol: ir.Symbol) -> list[ir.Reference]:
    """The references to a scalar in some statements."""
    found = (use for node in nodes for use in node.walk(ir.Reference, declarations=True))
    return [use for use in found if use.symbol is symbol]


def counters_in(nodes: Sequence[ir.Node]) -> dict[ir.Symbol, ir.Node]:
    """The counter of each DO, implied DO and FORALL in some code, with the first that has it."""
    binders = [binder for node in nodes for binder in node.walk(_BINDERS)]
    return {binder.variable: binder for binder in reversed(binders)}


def renaming_obstacles(nodes: Sequence[ir.Node], symbol: ir.Symbol) -> Iterator[Obstacle]:
    """Why changing the references to a variable would not change all that uses it."""
    named = set(uses_of(nodes, symbol))
    for access in effects_of(nodes).touching(symbol):
        if access.node not in named:
            reason = f"{access} may reach '{symbol.name}' without naming it here"
            yield Obstacle("shared-counter", access.node, reason, proven=False, symbol=symbol)
    if (binder := counters_in(nodes).get(symbol)) is not None:
        reason = f"'{symbol.name}' is the name of another counter here"
        yield Obstacle("counter-conflict", binder, reason, symbol=symbol)


def can_be_expression(use: ir.Reference, value: ir.DataNode) -> bool:
    """Whether an equal expression may stand where a scalar is read."""
    parent = use.parent
    if isinstance(parent, ir.CodeBlock) or type(use) is not ir.Reference:
        return False
    if value_of(value) is not None:
        # Only in a subscript does a constant tell the analyses more than the variable did.
        return _subscript_around(use) is not None and not may_not_compile(use, value)
    if isinstance(parent, ir.IntrinsicCall):
        return parent.intrinsic.is_pure
    if isinstance(parent, ir.Call):
        wanted = dummies_for(use, parent)
        return all(dummy.intent in (ir.Intent.READ, ir.Intent.UNKNOWN) for dummy in wanted)
    return not (isinstance(parent, ir.Assignment) and parent.is_pointer)


def _subscript_around(node: ir.DataNode) -> ir.DataNode | None:
    """The subscript of a variable that an expression is a term or factor of."""
    parent = node.parent
    if isinstance(parent, ir.Operation) and parent.operator in _INDEX_ARITHMETIC:
        return _subscript_around(parent)
    is_subscript = isinstance(parent, ir.ArrayReference) and parent.symbol.is_array
    return node if is_subscript and parent and is_variable(parent) else None


def substitute(uses: Sequence[ir.Reference], value: ir.DataNode) -> list[ir.Reference]:
    """Put a value in place of references where it may stand, and return the other references."""
    chosen = {use for use in uses if can_be_expression(use, value)}
    copies = {use: value.copy() for use in uses if use in chosen}
    for use, copy in copies.items():
        use.replace_with(copy)
    subscripts = dict.fromkeys(filter(None, map(_subscript_around, copies.values())))
    for subscript in subscripts:
        if subscript.datatype == ir.INTEGER_TYPE and not effects_of(subscript).writes:
            if not any(outer in subscripts for outer in subscript.ancestors()):
                subscript.replace_with(simplified(subscript))
    return [use for use in uses if use not in chosen]


def run_at(nodes: Sequence[ir.Node], counter: ir.Symbol, value: ir.DataNode) -> None:
    """Make statements see another value for a counter, which is left as it is."""
    if left := substitute(uses_of(nodes, counter), value):
        stand_in = declare(nodes[0], f"{counter.name}_value", counter.datatype)
        for use in left:
            use.substitute({counter: stand_in})
        # Unlike `insert_before`, this leaves a label where it is.
        assert nodes[0].parent is not None
        nodes[0].parent.addchild(assign(stand_in, value.copy()), nodes[0].position)


def add_trip(loop: ir.Loop, value: ir.DataNode, body: ir.Node, position: int) -> list[ir.Node]:
    """Put a copy of a loop's body somewhere outside it, for one value of its counter."""
    if directive := user_parallel_region(loop):
        reason = f"outside its loop the counter may be shared by the threads of '{directive}'"
        refuse("user-directive", loop, reason, "remove the directive")
    counter, nodes = loop.variable, copy_of(loop.loop_body.nodes, loop)
    body.children[position:position] = nodes
    is_by_name = next(renaming_obstacles(nodes, counter), None) is None
    if not is_by_name or substitute(uses_of(nodes, counter), value):
        nodes.insert(0, assign(counter, value.copy()))
        body.addchild(nodes[0], position)
    return nodes
