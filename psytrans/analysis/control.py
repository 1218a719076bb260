"""Where control can go from some statements: by jumps, and through calls."""

from collections.abc import Iterable, Iterator

from psytrans import psyir as ir
from psytrans.analysis.accesses import Effects, Jump
from psytrans.analysis.calls import resolve_call, user_calls
from psytrans.analysis.causes import advice_on_opaque
from psytrans.analysis.effects import effects_of, iteration_effects
from psytrans.analysis.labels import ENTRY, jumps_to
from psytrans.analysis.obstacles import Obstacle


def jump_obstacles(statements: Iterable[ir.Node]) -> Iterator[Obstacle]:
    """The ways into a run of statements other than its start, and out of it other than its end."""
    nodes = list(statements)
    return _jump_obstacles(effects_of(nodes), nodes)


def early_exits(loop: ir.Loop | ir.WhileLoop) -> Iterator[Obstacle]:
    """What may end a loop before its last trip, or enter it from outside. A CYCLE does neither."""
    yield from _jump_obstacles(iteration_effects(loop), [loop], "the loop")
    for jump in jumps_to(loop.end_label, loop) if loop.end_label else ():
        if not jump.is_descendant_of(loop):
            yield Obstacle("jump-in", jump, "this jumps to the end of the loop from outside it")


def _jump_obstacles(
    effects: Effects, nodes: list[ir.Node], code: str = "the code concerned"
) -> Iterator[Obstacle]:
    for jump in effects.jumps:
        if jump.kind == "unknown":
            reason = "this statement is not understood, so it may do anything"
            yield Obstacle(
                "opaque-statement", jump.node, reason, advice_on_opaque(jump.node), proven=False
            )
        else:
            yield _jump_out(jump, code)
    inside = set(nodes)
    for label in effects.labels:
        if label == ENTRY:
            yield Obstacle("jump-in", nodes[0], "an ENTRY statement leads into the code concerned")
        for source in jumps_to(label, nodes[0]):
            if inside.isdisjoint(source.ancestors(include_self=True)):
                yield Obstacle("jump-in", source, f"this jumps to label {label}, in {code}")


def _jump_out(jump: Jump, code: str) -> Obstacle:
    node, is_stop = jump.node, jump.kind == "stop"
    word = (isinstance(node, ir.CodeBlock) and node.kind) or jump.kind
    subject = f"call of '{node.routine.name}'" if isinstance(node, ir.Call) else word.upper()
    line = f" at line {node.location.line}" if node.location else ""
    verb = "stop the program" if is_stop else f"leave {code}"
    advice = "note the failure in a flag, as in `bad = bad .or. ...`, and stop afterwards"
    if not is_stop:
        advice = "if it ends a search, let every iteration run and reduce with .or., min or max"
    return Obstacle(
        "jump-out", node, f"the {subject}{line} can {verb} before the rest has run", advice
    )


def jumps_of(construct: ir.Construct, kind: type[ir.ExitOrCycle]) -> list[ir.ExitOrCycle]:
    """The EXIT or CYCLE statements that act on a construct."""
    return [jump for jump in construct.walk(kind) if jump.target is construct]


def routines_reached(statements: Iterable[ir.Node]) -> Iterator[tuple[ir.Call, ir.Routine]]:
    """Each known routine that some statements may run, with their own call that leads to it."""
    seen: set[ir.Routine] = set()
    for call in (call for statement in statements for call in _calls_that_matter(statement)):
        waiting = [call]
        while waiting:
            for routine in resolve_call(waiting.pop()) or ():
                if routine not in seen:
                    seen.add(routine)
                    waiting += _calls_that_matter(routine)
                    yield call, routine


def _calls_that_matter(node: ir.Node) -> list[ir.Call]:
    if not isinstance(node, ir.Routine) and effects_of(node).is_self_contained:
        return []
    return user_calls(node)
