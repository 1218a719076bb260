"""Edits around a loop: what runs before it, after it, and whether it runs."""

from collections.abc import Callable, Iterable

from psytrans import psyir as ir
from psytrans.analysis.labels import jumps_to
from psytrans.transformations.loops.iterations import Iterations
from psytrans.transformations.loops.legality import directive_of, is_counter_live, variation_in
from psytrans.transformations.primitives import declare, insert_before

_BOUND_NAMES = ("loop_start", "loop_stop", "loop_step")


def site_of(loop: ir.Loop) -> ir.Statement:
    """The statement beside which others can be put: a loop, or the directive that governs it."""
    return directive_of(loop) or loop


def assign(symbol: ir.Symbol, value: ir.DataNode) -> ir.Assignment:
    return ir.Assignment.create(ir.Reference(symbol), value)


def if_it_runs(iterations: Iterations, nodes: Iterable[ir.Node]) -> list[ir.Node]:
    """Statements, made to run only if a loop has any trips."""
    if iterations.count is None:
        return [ir.IfBlock.create(iterations.has_trips(), nodes)]
    return list(nodes) if iterations.count else []


def start_counter(loop: ir.Loop, iterations: Iterations) -> None:
    """Before a loop whose header may be passed over, set its counter as making no trip would."""
    if is_counter_live(loop) and not iterations.count:
        insert_before(site_of(loop), [assign(loop.variable, iterations.start.copy())])


def enclose(statement: ir.Statement, construct: ir.Construct) -> None:
    """Put a statement inside a new construct, which takes its place."""
    insert_before(statement, [construct])
    construct.nodes[-1].addchild(statement.detach())


def skip_if_empty(loop: ir.Loop, iterations: Iterations) -> None:
    """Put a loop under a test that some iterations have any trips."""
    enclose(site_of(loop), ir.IfBlock.create(iterations.has_trips(), []))


def hoist_bounds(loop: ir.Loop, is_wanted: Callable[[ir.DataNode], bool]) -> list[ir.Node]:
    """Compute some of a loop's bounds before it, into new variables."""
    bounds = loop.start_expr, loop.stop_expr, loop.step_expr
    chosen = [pair for pair in zip(_BOUND_NAMES, bounds, strict=True) if is_wanted(pair[1])]
    assignments: list[ir.Node] = []
    for name, bound in chosen:
        symbol = declare(loop, name, loop.variable.datatype)
        bound.replace_with(ir.Reference(symbol))
        assignments.append(assign(symbol, bound))
    if assignments:
        insert_before(site_of(loop), assignments)
    return assignments


def settled(loop: ir.Loop) -> Iterations:
    """A loop's iterations, once the bounds that it may change have been saved before it."""
    hoist_bounds(loop, lambda bound: bool(variation_in(loop, bound)))
    return Iterations(loop)


def set_bounds(loop: ir.Loop, *bounds: ir.DataNode | None) -> None:
    """Replace the start, the stop and the step, as far as they are given."""
    for old, new in zip(loop.nodes, bounds, strict=False):
        if new is not None:
            old.replace_with(new)


def drop_unused_label(statement: ir.Node) -> None:
    """Remove a label that only marked the end of a DO loop."""
    is_format = isinstance(statement, ir.CodeBlock) and statement.kind == "format"
    if isinstance(statement, ir.Statement) and statement.label and not is_format:
        if not jumps_to(statement.label, statement):
            statement.label = None
