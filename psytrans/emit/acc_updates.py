"""Data that stays on an OpenACC device, and the updates that keep the host's statements right.

Wherever an array is on the device, that copy is the current one. The host fetches it before a
run of its own statements, and sends back what they wrote.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from psytrans import psyir as ir
from psytrans.analysis import Effects, Mode, Obstacle, effects_of
from psytrans.analysis.control import routines_reached
from psytrans.emit.device import Datum, data_of, mapping_obstacles
from psytrans.emit.waits import FOLLOWED, blocks_of, header_effects


def compute_regions(statements: Sequence[ir.Node]) -> list[ir.Directive]:
    directives = (directive for node in statements for directive in ir.directives_in(node))
    return [directive for directive in directives if isinstance(directive, ir.ACCComputeDirective)]


def resident_data(statements: Sequence[ir.Node]) -> list[Datum]:
    """The arrays and structures that the compute regions among some statements use."""
    accesses = [a for region in compute_regions(statements) for a in effects_of(region).accesses]
    inner = {scope for node in statements for scope in node.walk(ir.Scope)}
    data = data_of(Effects(accesses))
    return [d for d in data if not d.is_scalar and d.variable.symbol.scope not in inner]


def span_of(directive: ir.ACCDataDirective | ir.ACCEnterDataDirective) -> list[ir.Node]:
    """A data region's statements, or those after an `enter data` up to the last compute region."""
    if isinstance(directive, ir.ACCDataDirective):
        return list(directive.dir_body.nodes)
    rest = directive.siblings[directive.position + 1 :]
    while rest and not compute_regions(rest[-1:]):
        rest.pop()
    return rest


def residency_obstacles(statements: Sequence[ir.Node]) -> Iterator[Obstacle]:
    data = resident_data(statements)
    yield from mapping_obstacles(data, statements[0])
    for datum in data:
        symbol = datum.variable.symbol
        for access in effects_of(statements).touching(datum.variable):
            if access.mode is Mode.RESHAPE and not access.node.ancestor(ir.ACCComputeDirective):
                reason = f"'{datum.name}' may be reallocated while it is on the device"
                yield Obstacle("host-only", access.node, reason, proven=False, symbol=symbol)
    yield from update_obstacles(statements, data)


def update_obstacles(statements: Sequence[ir.Node], data: list[Datum]) -> Iterator[Obstacle]:
    """Why updates could not keep some data right for the host's statements."""
    for node in _host_statements(statements):
        effects = header_effects(node) if _is_followed(node) else effects_of(node)
        for datum in data:
            if any(access.mode is not Mode.INQUIRE for access in effects.touching(datum.variable)):
                yield from _update_obstacles(node, effects, datum)


def _update_obstacles(node: ir.Node, effects: Effects, datum: Datum) -> Iterator[Obstacle]:
    """Why updates beside a host statement would not keep a datum that it uses right."""
    is_written = effects.write_to(datum.variable) is not None
    leaves = any(jump.kind != "stop" for jump in effects.jumps)
    holds_regions = bool(compute_regions([node]))
    is_tangled = holds_regions and (is_written or not _is_followed(node))
    if effects.labels or (is_written and leaves) or is_tangled or _skips_update(node):
        reason = f"there is no place here for the updates that '{datum.name}' needs"
        yield Obstacle("no-update-point", node, reason, "make the region smaller")
    for call, routine in routines_reached([] if holds_regions else [node]):
        if compute_regions([routine]):
            reason = f"'{routine.name}' may use '{datum.name}' on both the host and the device"
            yield Obstacle("callee-directive", call, reason, "inline the call first")


def _skips_update(node: ir.Node) -> bool:
    """Whether a jump can reach a construct's own statement without passing the update for it."""
    if not isinstance(node, ir.Statement) or not _is_followed(node):
        return False
    if node.label in effects_of(node).labels:
        return True
    return isinstance(node, ir.WhileLoop) and any(
        (jump.kind == "cycle" and jump.target is node) or node.end_label in jump.labels
        for jump in effects_of(node.loop_body).jumps
    )


def _is_followed(node: ir.Node) -> bool:
    return isinstance(node, (*FOLLOWED, ir.ACCDataDirective)) and bool(compute_regions([node]))


def _host_statements(statements: Sequence[ir.Node]) -> Iterator[ir.Node]:
    for node in statements:
        if not isinstance(node, ir.ACCComputeDirective):
            yield node
        for body in blocks_of(node) if _is_followed(node) else ():
            yield from _host_statements(body.nodes)


def _is_host_only(node: ir.Node) -> bool:
    return not any(isinstance(inner, ir.ACCDirective) for inner in ir.directives_in(node))


def _is_update(node: ir.Node | None, direction: str) -> bool:
    return isinstance(node, ir.ACCUpdateDirective) and node.direction == direction


def add_updates(statements: Sequence[ir.Node]) -> None:
    """Put updates around every run of host statements. One that has nothing to move is left out."""
    for node in statements:
        if _is_followed(node):
            _add_update(node, "self", after=False)
            for body in blocks_of(node):
                add_updates(body.nodes)
            if isinstance(node, ir.WhileLoop):
                _add_update(node.loop_body.nodes[-1], "self", after=True)
    for is_host, group in groupby(statements, _is_host_only):
        for run in _straight_runs(list(group)) if is_host else ():
            _add_update(run[-1], "device", after=True)
            _add_update(run[0], "self", after=False)


def _straight_runs(statements: list[ir.Node]) -> Iterator[list[ir.Node]]:
    """A statement that may jump, or be jumped to, is a run of its own."""
    run: list[ir.Node] = []
    for node in statements:
        effects = effects_of(node)
        if effects.labels or any(jump.kind != "stop" for jump in effects.jumps):
            yield from filter(None, [run, [node]])
            run = []
        else:
            run.append(node)
    yield from filter(None, [run])


def _add_update(node: ir.Node, direction: str, after: bool) -> None:
    if node.parent is None or _is_update(node, direction):
        return
    if _is_update(node.next_sibling if after else node.previous_sibling, direction):
        return
    update = ir.ACCUpdateDirective(direction=direction)
    node.parent.addchild(update, node.position + after)
    if not updated_data(update):
        update.detach()


def _effects_served(update: ir.ACCUpdateDirective) -> Effects:
    """What the host does with the values that an update moves."""
    siblings, at = update.siblings, update.position
    if update.direction == "device":
        return effects_of(list(takewhile(_is_host_only, reversed(siblings[:at])))[::-1])
    run = list(takewhile(_is_host_only, siblings[at + 1 :]))
    if run:
        return effects_of(run)
    following = update.next_sibling or (update.parent and update.parent.parent)
    repeats = following is update.next_sibling or isinstance(following, ir.WhileLoop)
    return (
        header_effects(following)
        if following and repeats and _is_followed(following)
        else Effects()
    )


def updated_data(update: ir.ACCUpdateDirective) -> list[Datum]:
    effects, routine = _effects_served(update), update.ancestor(ir.Routine)
    regions = compute_regions([routine] if routine else [])
    accesses = [access for region in regions for access in effects_of(region).accesses]
    table = update.scope.symbol_table
    modes = {Mode.WRITE, Mode.RESHAPE} if update.direction == "device" else {Mode.READ, Mode.WRITE}
    return [
        datum
        for datum in data_of(Effects([*effects.accesses, *accesses]))
        if not datum.is_scalar
        and table.resolve(datum.name.partition("%")[0])
        and not any(mapping_obstacles([datum], update))
        and any(access.mode in modes for access in effects.touching(datum.variable))
    ]
