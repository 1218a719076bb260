"""The last step before writing: check every directive, and add what each needs around it."""

from psytrans import psyir as ir
from psytrans.analysis import RefusalError
from psytrans.emit.acc_updates import add_updates, resident_data, span_of, updated_data
from psytrans.emit.clauses import Lines, lines_around, lines_of
from psytrans.emit.conditional_lines import disable_stray_ends
from psytrans.emit.fixed_order import fix_order
from psytrans.emit.gangs import split_at_dependences
from psytrans.emit.legality import final_obstacles
from psytrans.emit.nesting import is_team_region
from psytrans.emit.sharing import Sharing, needs_fixed_order, runs_in_order, sharing_of
from psytrans.emit.tasks import add_task_waits
from psytrans.emit.team import Team, add_barriers, add_singles, missing_barriers, team_of
from psytrans.emit.trip_counts import limit_stop
from psytrans.emit.waivers import is_waived
from psytrans.fortran import parse_statements


class DirectiveError(RefusalError):
    """A directive cannot be written, most often because of an edit made after it was added."""


def finish(root: ir.Node) -> dict[ir.Node, Lines]:
    """The text of each directive. This edits the tree, so call it in a transaction, and undo."""
    for directive in reversed(ir.directives_in(root)):
        _tidy(directive)
    openmp = (node for node in ir.directives_in(root) if isinstance(node, ir.OMPDirective))
    for routine in filter(None, dict.fromkeys(node.ancestor(ir.Routine) for node in openmp)):
        disable_stray_ends(routine)
    for directive in ir.directives_in(root):
        for obstacle in final_obstacles(directive):
            if not is_waived(obstacle, directive.waiver):
                headline = f"'!${directive.spelling}' cannot be written"
                raise DirectiveError(obstacle.explain(headline, _subject(directive)), obstacle)
    plans: dict[ir.Node, Sharing | Team] = {}
    lines: dict[ir.Node, Lines] = {}
    for directive in ir.directives_in(root):
        if isinstance(directive, ir.OMPParallelDirective) and is_team_region(directive):
            plans[directive] = _organise_team(directive)
        elif isinstance(directive, ir.ACCParallelDirective):
            split_at_dependences(directive)
    for directive in ir.directives_in(root):
        lines |= _keep_data_current(directive)
    add_task_waits(ir.directives_in(root))
    loops = [node for node in ir.directives_in(root) if isinstance(node, ir.LoopDirective)]
    # The text of the others must be found before any loop is rewritten.
    others = [node for node in ir.directives_in(root) if not isinstance(node, ir.LoopDirective)]
    lines = {node: lines_of(node, plans.get(node)) for node in others} | lines
    for node, sharing in [(node, sharing_of(node)) for node in loops]:
        plans[node] = _complete_loop(node, sharing)
    return {
        node: lines.get(node) or lines_of(node, plans.get(node)) for node in ir.directives_in(root)
    }


def _subject(directive: ir.Directive) -> ir.Node:
    return next((node for node in directive.walk(ir.Statement) if node.source), directive)


def _tidy(directive: ir.Directive) -> None:
    """Drop a directive with nothing left to govern. One for a whole routine goes first in it."""
    routine = directive.ancestor(ir.Routine)
    match directive:
        case ir.RegionDirective() if not directive.dir_body.nodes:
            directive.detach()
        case ir.ACCEnterDataDirective() if not resident_data(span_of(directive)):
            directive.detach()
        case ir.ACCUpdateDirective() if not updated_data(directive):
            directive.detach()
        case ir.ACCDataDirective() if not resident_data(directive.dir_body.nodes):
            directive.replace_with_all(directive.dir_body.pop_all_children())
        case ir.OMPDeclareTargetDirective() | ir.ACCRoutineDirective() if routine:
            routine.addchild(directive.detach(), 0)


def _organise_team(region: ir.OMPParallelDirective) -> Team:
    team = team_of(region, region.dir_body.nodes)
    add_singles(team)
    add_barriers(missing_barriers(region, team))
    return team


def _keep_data_current(directive: ir.Directive) -> dict[ir.Node, Lines]:
    if not isinstance(directive, ir.ACCDataDirective | ir.ACCEnterDataDirective):
        return {}
    span, is_region = span_of(directive), isinstance(directive, ir.ACCDataDirective)
    last, stays = (directive, False) if is_region else (span[-1], directive.waiver.everything)
    before, after = lines_around(directive)
    entries: dict[ir.Node, Lines] = {ir.ACCEnterDataDirective(): (line, None) for line in before}
    exits: dict[ir.Node, Lines] = {ir.ACCExitDataDirective(): (line, None) for line in after}
    if parent := directive.parent:
        parent.children[last.position + 1 : last.position + 1] = [] if stays else list(exits)
        parent.children[directive.position : directive.position] = list(entries)
    add_updates(span)
    return entries | exits


def _complete_loop(directive: ir.LoopDirective, sharing: Sharing) -> Sharing:
    for each in () if runs_in_order(directive) else sharing.nest:
        limit_stop(directive, each)
    loop = sharing.nest[0]
    if isinstance(directive, ir.OMPDoDirective) and needs_fixed_order(directive, sharing):
        return fix_order(directive, sharing)
    if type(directive) is ir.OMPParallelDoDirective and loop.variable in sharing.lastprivate:
        assert directive.parent is not None
        directive.parent.addchild(_counter_with_no_trips(loop), directive.position + 1)
    return sharing


def _counter_with_no_trips(loop: ir.Loop) -> ir.Node:
    """A DO with no iteration still sets its counter, where `lastprivate` leaves it undefined."""
    start, stop, step = (bound.debug_string() for bound in loop.nodes[:3])
    if ir.is_one(loop.step_expr):
        is_empty = f"{stop} < {start}"
    else:
        is_empty = f"(({stop}) - ({start}) + ({step}))/({step}) < 1"
    text = f"if ({is_empty}) {loop.variable.name} = {start}"
    return parse_statements(text, loop.scope.symbol_table)[0]
