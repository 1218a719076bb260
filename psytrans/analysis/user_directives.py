"""The user's own OpenMP and OpenACC lines, and what they govern."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from psytrans import psyir as ir
from psytrans.analysis.accesses import Access, Effects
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


def directive_obstacles(statements: Iterable[ir.Node]) -> Iterator[Obstacle]:
    """The user's own directives that moving, copying or reordering statements could falsify."""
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
            yield directive_obstacle(node, line)


def directive_obstacle(node: ir.Node, line: str) -> Obstacle:
    advice = "remove the directive, and add it again with a transformation"
    return Obstacle("user-directive", node, f"the directive '{line}' applies here", advice)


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
