"""What the threads of a parallel region do with the statements outside its worksharing loops.

Each thread repeats a statement that only sets private variables. One thread runs any other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from psytrans import psyir as ir
from psytrans.analysis import Effects, Obstacle, effects_of, is_live_after, jump_obstacles
from psytrans.analysis.parallelism import can_be_copied, local_symbol
from psytrans.emit.nesting import is_collective, starts_team
from psytrans.emit.sharing import needs_fixed_order, sharing_of
from psytrans.emit.waits import FOLLOWED, Gap, Work, blocks_of, header_effects, missing_waits
from psytrans.emit.waivers import only_stops, symbols_named


@dataclass
class Team:
    """The clauses of a parallel region."""

    private: list[ir.Symbol] = field(default_factory=list)
    firstprivate: list[ir.Symbol] = field(default_factory=list)
    #: Counters, which would be private unless listed.
    shared: list[ir.Symbol] = field(default_factory=list)
    #: The statements that only one thread may run.
    serial: list[ir.Node] = field(default_factory=list)
    obstacles: list[Obstacle] = field(default_factory=list)


def _holds_collective(node: ir.Node) -> bool:
    if is_collective(node) or starts_team(node) or node.is_simple:
        return is_collective(node)
    return any(map(_holds_collective, node.nodes))


def _is_followed(node: ir.Node) -> bool:
    """Whether it is a construct that every thread must go through."""
    if not isinstance(node, FOLLOWED):
        return False
    return _holds_collective(node) or any(jump.target for jump in effects_of(node).jumps)


def _steps(statements: Sequence[ir.Node]) -> Iterator[ir.Node]:
    for node in statements:
        yield node
        for body in blocks_of(node) if _is_followed(node) else ():
            yield from _steps(body.nodes)


def team_of(directive: ir.OMPParallelDirective, statements: Sequence[ir.Node]) -> Team:
    steps, effects = list(_steps(statements)), effects_of(statements)
    controls = [node for node in steps if _is_followed(node)]
    collective = [node for node in steps if is_collective(node)]
    plain = [node for node in steps if not _is_followed(node) and not is_collective(node)]
    counters = {a.variable.symbol for a in effects.writes if isinstance(a.node, ir.Loop)}
    written = {a.variable.symbol: s for a in effects.writes if (s := local_symbol(a))}
    written = {key: s for key, s in written.items() if _is_in_sight(s, statements[0])}
    wanted = counters | {a.variable.symbol for node in plain for a in effects_of(node).writes}
    own = {
        key
        for key, symbol in written.items()
        if key in wanted
        and symbol.is_scalar
        and can_be_copied(symbol, effects)
        and not is_live_after(statements[-1], symbol)
    }
    forced = {s.definition: s for s in symbols_named(directive.force_private, statements[0])}
    own |= set(forced)
    while True:
        serial = [node for node in plain if not _can_be_repeated(node, own)]
        lost = {key for node in (*collective, *serial) for key in _needs_shared(node, own)}
        if lost <= set(forced):
            break
        own -= lost - set(forced)
    team = Team(serial=serial, obstacles=list(_obstacles(controls, plain, collective, own)))
    exposed = {access.variable.symbol for access in effects.exposed}
    for key, symbol in (written | forced).items():
        if key in own:
            (team.firstprivate if key in exposed else team.private).append(symbol)
        elif key in counters:
            team.shared.append(symbol)
    for key in lost:
        reason = f"'{key.name}' cannot be private, since one thread sets it for the others"
        team.obstacles.append(Obstacle("must-be-shared", statements[0], reason))
    return team


def _is_in_sight(symbol: ir.Symbol, node: ir.Node) -> bool:
    return node.parent is not None and node.parent.scope.symbol_table.resolve(symbol.name) is symbol


def _can_be_repeated(statement: ir.Node, own: set[ir.Symbol]) -> bool:
    writes = effects_of(statement).writes
    return all(a.variable.symbol in own for a in writes) and not ir.directives_in(statement)


def _needs_shared(step: ir.Node, own: set[ir.Symbol]) -> set[ir.Symbol]:
    """The variables that would be wrong as private, given that not all threads run a step."""
    written = {access.variable.symbol for access in effects_of(step).writes} & own
    if isinstance(step, ir.LoopDirective):
        sharing = sharing_of(step)
        clauses = {symbol.definition for symbol in sharing.must_be_shared}
        return (written - set(sharing.unseen)) | (clauses & own)
    return {symbol for symbol in written if is_live_after(step, symbol)}


def _obstacles(
    controls: list[ir.Node], plain: list[ir.Node], collective: list[ir.Node], own: set[ir.Symbol]
) -> Iterator[Obstacle]:
    for node in controls:
        for access in header_effects(node).writes:
            if access.variable.symbol not in own:
                reason = f"every thread would repeat {access}"
                yield Obstacle("repeated-statement", access.node, reason, "make the region smaller")
    for node in plain:
        if _holds_collective(node):
            reason = "the threads cannot share out work from inside this construct"
            yield Obstacle("bad-nesting", node, reason, "put the region inside it")
    for node in (*plain, *collective):
        if not isinstance(node, ir.ExitOrCycle):
            for obstacle in jump_obstacles([node]):
                if obstacle.code != "opaque-statement" and not only_stops(obstacle):
                    yield obstacle


def add_singles(team: Team) -> None:
    """Give each run of statements that only one thread may execute to one thread."""
    serial = set(team.serial)
    for body in dict.fromkeys(node.parent for node in team.serial):
        for is_serial, run in groupby(body.nodes if body else (), serial.__contains__):
            if is_serial:
                ir.OMPSingleDirective().enclose(list(run))


def missing_barriers(region: ir.OMPParallelDirective, team: Team) -> list[Gap]:
    """Where the threads must meet, once `add_singles` has been done."""
    own = [symbol.definition for symbol in (*team.private, *team.firstprivate)]

    def work_of(node: ir.Node, effects: Effects) -> Work:
        unseen, synchronises = own, isinstance(node, ir.OMPBarrierDirective)
        if isinstance(node, ir.OMPDoDirective | ir.OMPSingleDirective):
            synchronises = not node.nowait
        if isinstance(node, ir.LoopDirective):
            unseen = own + sharing_of(node).unseen
            synchronises |= needs_fixed_order(node, sharing_of(node))
        return Work(effects.without(unseen), lingers=True, synchronises=synchronises)

    return missing_waits(region.dir_body, _is_followed, work_of, at_end=False)


def add_barriers(gaps: list[Gap]) -> None:
    for gap in gaps:
        last = gap.after
        if isinstance(last, ir.OMPDoDirective | ir.OMPSingleDirective) and last.nowait:
            last.nowait = False
        else:
            gap.fill(ir.OMPBarrierDirective())
