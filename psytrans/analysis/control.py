"""What ties statements to their place, apart from data: jumps, labels and the user's directives."""

import re
from collections.abc import Iterable, Iterator

from psytrans import psyir as ir
from psytrans.analysis.accesses import Effects
from psytrans.analysis.effects import effects_of, iteration_effects
from psytrans.analysis.labels import jumps_to
from psytrans.analysis.obstacles import Obstacle

_PARALLEL = re.compile(
    r"\S\$(?:omp|acc)\s*(end\s*)?(parallel|target|teams|task\b|kernels|serial)?(.*)", re.I
)
_ON_ONE_LOOP = re.compile(
    r"\s*(?:teams\s*|parallel\s*)*(?:do|loop|distribute|simd|taskloop)\b", re.I
)
_NO_REGION = re.compile(r"\s*(?:data|enter|exit|update)\b", re.I)


def jump_obstacles(statements: Iterable[ir.Node]) -> Iterator[Obstacle]:
    """The ways into a run of statements other than its start, and out of it other than its end."""
    nodes = list(statements)
    return _jump_obstacles(effects_of(nodes), nodes)


def early_exits(loop: ir.Loop | ir.WhileLoop) -> Iterator[Obstacle]:
    """What may end a loop before its last trip, or enter it from outside. A CYCLE does neither."""
    yield from _jump_obstacles(iteration_effects(loop), [loop])
    for jump in jumps_to(loop.end_label, loop) if loop.end_label else ():
        if not jump.is_descendant_of(loop):
            yield Obstacle("jump-in", jump, "this jumps to the end of the loop from outside it")


def _jump_obstacles(effects: Effects, nodes: list[ir.Node]) -> Iterator[Obstacle]:
    for jump in effects.jumps:
        if jump.kind == "unknown":
            reason = "this statement is not understood, so it may do anything"
            yield Obstacle("opaque-statement", jump.node, reason, proven=False)
        else:
            verb = "stop the program" if jump.kind == "stop" else "jump out of the code concerned"
            yield Obstacle("jump-out", jump.node, f"this may {verb} before the rest has run")
    inside = set(nodes)
    for label in effects.labels:
        if not label:
            yield Obstacle("jump-in", nodes[0], "an ENTRY statement leads into the code concerned")
        for source in jumps_to(label, nodes[0]):
            if inside.isdisjoint(source.ancestors(include_self=True)):
                yield Obstacle(
                    "jump-in", source, f"this jumps to label {label}, in the code concerned"
                )


def directive_obstacles(statements: Iterable[ir.Node]) -> Iterator[Obstacle]:
    """The user's own directives that moving, copying or reordering statements could falsify."""
    advice = "remove the directive, and add it again with a transformation"
    for statement in statements:
        governing = [
            (loop, line)
            for loop in statement.ancestors()
            for line in (loop.directives if isinstance(loop, ir.Loop) else ())
            if re.search(r"(?i)\b(?:collapse|tile|ordered)\s*\(", line)
        ]
        own = [
            (node, line)
            for node in statement.walk(ir.Statement, stop_type=ir.DataNode)
            for line in node.directives
        ]
        for node, line in (*own, *governing):
            yield Obstacle("user-directive", node, f"the directive '{line}' applies here", advice)


def user_parallel_region(node: ir.Node) -> str | None:
    """The user's own directive under which several threads run a node, if there is one.

    A variable that is new there would be shared between them.
    """
    routine = node.ancestor(ir.Routine)
    if routine is None:
        return None
    regions = routine.cached("user regions", lambda: _regions(routine))
    return next(
        (regions[outer] for outer in node.ancestors(include_self=True) if outer in regions), None
    )


def _regions(routine: ir.Routine) -> dict[ir.Node, str]:
    governed: dict[ir.Node, str] = {}
    for body in routine.walk(ir.Schedule):
        open_regions: list[str] = []
        for statement in body.nodes:
            if open_regions:
                governed[statement] = open_regions[-1]
            texts = [
                part
                for n in statement.walk(ir.Statement, stop_type=ir.Construct)
                for part in (n.source, n.closing)
            ]
            if isinstance(statement, ir.IfBlock) and statement.closing is None:
                texts += [action.source for action in statement.if_body.nodes]
            for line in (line for text in texts if text for line in text.directives):
                match = _PARALLEL.match(line)
                if match is None or _NO_REGION.match(match[3]):
                    continue
                on_one_loop = _ON_ONE_LOOP.match(match[3])
                if not match[1] and (match[2] or on_one_loop):
                    governed[statement] = line
                    open_regions += [] if on_one_loop else [line]
                elif match[2] and not on_one_loop and open_regions:
                    open_regions.pop()
    return governed
