"""Edits that let a loop's body be moved, copied, or run for another value of its counter."""

from collections.abc import Iterator, Sequence

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, effects_of, refuse, user_parallel_region
from psytrans.analysis.control import jumps_of
from psytrans.analysis.labels import jumps_to, labels_of
from psytrans.transformations.calls.labels import separate_construct_names, separate_labels
from psytrans.transformations.loops.legality import (
    exits_but_for_stops,
    loop_obstacles,
    undivided_obstacles,
)
from psytrans.transformations.loops.surroundings import assign, drop_unused_label
from psytrans.transformations.loops.uses import (
    hiding_obstacles,
    renaming_obstacles,
    substitute,
    symbols_in,
    uses_of,
)
from psytrans.transformations.primitives import declare, expression, statements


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
    obstacles = *renaming_obstacles(nodes, counter), *hiding_obstacles(nodes, symbols_in(value))
    if obstacles or substitute(uses_of(nodes, counter), value):
        nodes.insert(0, assign(counter, value.copy()))
        body.addchild(nodes[0], position)
    return nodes
