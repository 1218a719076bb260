"""What ties statements to their place, apart from data: jumps, labels and the user's directives."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from psytrans import psyir as ir
from psytrans.analysis.accesses import Access, Effects, Jump
from psytrans.analysis.calls import resolve_call, user_calls
from psytrans.analysis.carried import advice_on_opaque
from psytrans.analysis.effects import effects_of, iteration_effects
from psytrans.analysis.labels import ENTRY, jumps_to
from psytrans.analysis.obstacles import Obstacle

_PARALLEL = re.compile(
    r"\S\$(?:omp|acc)\s*(end\s*)?(parallel|target|teams|task\b|kernels|serial)?(.*)", re.I
)
_ON_ONE_LOOP = re.compile(
    r"\s*(?:teams\s*|parallel\s*)*(?:do|loop|distribute|simd|taskloop)\b", re.I
)
_NO_REGION = re.compile(r"\s*(?:data|enter|exit|update)\b", re.I)
_BINDS = re.compile(
    r"\S\$omp\s*(?:do|loop|single|sections|workshare|master|barrier|ordered)\b", re.I
)
_THREADPRIVATE = re.compile(r"threadprivate\s*\(([^)]*)\)")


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
    word = getattr(node, "kind", "") or jump.kind
    subject = f"call of '{node.routine.name}'" if isinstance(node, ir.Call) else word.upper()
    line = f" at line {node.location.line}" if node.location else ""
    verb = "stop the program" if is_stop else f"leave {code}"
    advice = "note the failure in a flag, as in `bad = bad .or. ...`, and stop afterwards"
    if not is_stop:
        advice = "if it ends a search, let every iteration run and reduce with .or., min or max"
    return Obstacle(
        "jump-out", node, f"the {subject}{line} can {verb} before the rest has run", advice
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
    return next(_user_regions(node), None)


def _user_regions(node: ir.Node) -> Iterator[str]:
    """The user's directives that govern a node, innermost first."""
    for outer in node.ancestors(include_self=True):
        body = outer.parent
        if isinstance(outer, ir.Routine):
            return
        if isinstance(body, ir.Schedule):
            if line := body.cached("user regions", partial(_governed, body)).get(outer):
                yield line


def _governed(body: ir.Schedule) -> dict[ir.Node, str]:
    governed: dict[ir.Node, str] = {}
    open_regions: list[str] = []
    for statement in body.nodes:
        if open_regions:
            governed[statement] = open_regions[-1]
        for line in statement.cached("directive lines", partial(_lines_of, statement)):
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


def _lines_of(statement: ir.Node) -> list[str]:
    """The directives that stand beside a statement, and not those inside it."""
    parts = statement.walk(ir.Statement, stop_type=(ir.Construct, ir.DataNode))
    texts = [text for part in parts for text in (part.source, part.closing)]
    if isinstance(statement, ir.IfBlock) and statement.closing is None:
        texts += [action.source for action in statement.if_body.nodes]
    # A directive before a `#` line is also listed by the statement that follows.
    own = [text for text in texts if text and not text.keyword.startswith("#")]
    return [line for text in own for line in text.directives]


def user_orphaned_directive(routine: ir.Routine) -> str | None:
    """A directive of the user's in a routine that binds to whichever threads call it."""

    def find() -> str | None:
        statements = routine.walk(ir.Statement, stop_type=(ir.DataNode, ir.Assignment))
        lines = ((node, line) for node in statements for line in node.directives)
        loose = (line for n, line in lines if _BINDS.match(line) and not _is_in_user_team(n))
        return next(loose, None)

    return routine.cached("orphaned directive", find)


def _is_in_user_team(node: ir.Node) -> bool:
    return any("parallel" in line.lower() for line in _user_regions(node))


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


def threadprivate_accesses(effects: Effects) -> Iterator[Access]:
    """The accesses to variables of which, by the user's directive, each thread has its own."""
    for access in effects.distinct():
        symbol = access.variable.symbol
        if symbol.table is not None and (names := _threadprivate_names(symbol.scope)):
            common = symbol.clause("common")
            if symbol.name.lower() in names or (common and f"/{common.detail.lower()}/" in names):
                yield access


def _threadprivate_names(scope: ir.Scope) -> set[str]:
    """The directive belongs to the statement after it, which may be past the declarations."""

    def find() -> set[str]:
        declarations = scope.specification.walk(ir.Node, stop_type=(ir.Declaration, ir.Scope))
        texts = [text for node in declarations for text in (node.source, node.closing)]
        if isinstance(scope, ir.Routine):
            leaves = ir.DataNode, ir.Assignment
            texts += [node.source for node in scope.walk(ir.Statement, stop_type=leaves)]
        texts += [scope.closing, getattr(scope, "contains", None)]
        lines = [line.lower() for text in texts if text for line in text.directives]
        joined = "".join(re.sub(r"^\S\$omp\S?|!.*|[\s&]", "", line) for line in lines)
        return {name for listed in _THREADPRIVATE.findall(joined) for name in listed.split(",")}

    return scope.specification.cached("threadprivate", find)
