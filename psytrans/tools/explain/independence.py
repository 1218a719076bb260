"""Whether each loop and array statement is parallel as it is written."""

from collections.abc import Iterable, Iterator, Sequence

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError, Reduction, parallelism_of
from psytrans.analysis.calls import include_advice
from psytrans.analysis.causes import advice_on_opaque
from psytrans.emit.offload_survey import is_array_syntax
from psytrans.errors import GenerationError, SymbolError
from psytrans.scheduling.steps import expose_loops
from psytrans.tools.explain.images import Images, Subject, is_loop, statements_in
from psytrans.tools.explain.report import Parallel, Reason, Reduced
from psytrans.transformations.arrays.array_syntax_to_loops import expand
from psytrans.transformations.arrays.expansion import Expansion

#: A long loop may have hundreds, which would be slow to find and which no one would read.
MOST_OBSTACLES = 10
_SPELLINGS = {
    "ADD": "+",
    "MUL": "*",
    "AND": ".and.",
    "OR": ".or.",
    "EQV": ".eqv.",
    "NEQV": ".neqv.",
}


def judge(tree: ir.FileContainer, routines: Sequence[ir.Routine]) -> list[tuple[Subject, Parallel]]:
    """The loops and array statements of some routines, in order. The tree is left as it is."""
    arrays = _array_verdicts(tree, routines)
    subjects: dict[ir.Node, Subject] = {}
    for node in (statement for routine in routines for statement in statements_in(routine)):
        if is_loop(node) or node in arrays:
            outer = next(filter(None, map(subjects.get, filter(is_loop, node.ancestors()))), None)
            subjects[node] = Subject(node, outer)
    return [(each, arrays.get(each.node) or _loop_verdict(each.node)) for each in subjects.values()]


def _loop_verdict(loop: ir.Statement) -> Parallel:
    if isinstance(loop, ir.Loop):
        return _verdict([loop])
    if isinstance(loop, ir.WhileLoop):
        reason = "its iterations cannot be counted before it starts"
        advice = "write it as a counted DO, or share out a loop around it or inside it"
        return _refused([Obstacle("no-count", loop, reason, advice)], loop)
    reason, advice = "its DO statement is not understood", advice_on_opaque(loop.nodes[0])
    return _refused(
        [Obstacle("opaque-statement", loop.nodes[0], reason, advice, proven=False)], loop
    )


def _verdict(loops: list[ir.Loop], named: set[str] | None = None) -> Parallel:
    """The verdict on some loops together. Variables that are not `named` are not the user's."""
    found = [parallelism_of(loop, at_run_time=True, enough=MOST_OBSTACLES) for loop in loops]
    if obstacles := [obstacle for each in found for obstacle in each.obstacles]:
        return _refused(obstacles, loops[0])

    def names(symbols: Iterable[ir.Symbol]) -> tuple[str, ...]:
        own = (s.name for s in symbols if named is None or s.name.lower() in named)
        return tuple(dict.fromkeys(own))

    def reduced(reduction: Reduction) -> Reduced:
        word = reduction.operator.name
        return Reduced("".join(names([reduction.symbol])), _SPELLINGS.get(word, word.lower()))

    pairs = (sorted(map(str, pair)) for each in found for pair in each.disjoint)
    disjoint = tuple(dict.fromkeys((first, second) for first, second in pairs))
    doubts = (
        [o for loop in loops for o in parallelism_of(loop, enough=MOST_OBSTACLES).obstacles]
        if disjoint
        else []
    )
    return Parallel(
        "if-disjoint" if disjoint else "yes",
        private=names(symbol for each in found for symbol in each.private),
        last_values=names(symbol for each in found for symbol in each.live_out),
        reductions=tuple(dict.fromkeys(reduced(r) for each in found for r in each.reductions)),
        disjoint=disjoint,
        reasons=_reasons(doubts, loops[0]),
    )


def _refused(obstacles: list[Obstacle], subject: ir.Node) -> Parallel:
    verdict = any(obstacle.proven for obstacle in obstacles)
    return Parallel("no" if verdict else "unproven", reasons=_reasons(obstacles, subject))


def _reasons(obstacles: list[Obstacle], subject: ir.Node) -> tuple[Reason, ...]:
    """Proven ones first. One call or PRINT may be the cause of many, and is given once."""
    distinct: dict[object, Obstacle] = {}
    not_understood = {o.node for o in obstacles if o.code == "opaque-statement"}
    for obstacle in sorted(obstacles, key=lambda obstacle: not obstacle.proven):
        if obstacle.code == "opaque-statement" or not_understood.isdisjoint(obstacle.nodes()):
            key = obstacle.reason, obstacle.node if obstacle.symbol is None else None
            distinct.setdefault(key, obstacle)
    return tuple(Reason.of(obstacle, subject) for obstacle in distinct.values())


def _array_verdicts(
    tree: ir.FileContainer, routines: Sequence[ir.Routine]
) -> dict[ir.Node, Parallel]:
    """Array syntax is judged by the loops that the schedules turn it into."""
    copy, wanted = tree.copy(), set(routines)
    written = set(copy.walk(ir.Loop))
    for routine, twin in zip(tree.walk(ir.Routine), copy.walk(ir.Routine), strict=True):
        if routine in wanted:
            expose_loops(twin, fuse=False)
    images, verdicts = Images(copy), dict[ir.Node, Parallel]()
    for node in (statement for routine in routines for statement in statements_in(routine)):
        if is_loop(node) or node.ancestor((ir.Where, ir.Forall)):
            continue
        own = images.of(node)
        left = [image for image in own if is_array_syntax(image)]
        loops = dict.fromkeys(loop for image in own for loop in _new_loop_around(image, written))
        if left:
            verdicts[node] = _refused([_why_unexpanded(left[0])], left[0])
        elif loops:
            named = {reference.name.lower() for reference in node.walk(ir.Reference)}
            verdicts[node] = _verdict(list(loops), named)
    return verdicts


def _new_loop_around(image: ir.Node, written: set[ir.Loop]) -> Iterator[ir.Loop]:
    new = [n for n in image.ancestors() if isinstance(n, ir.Loop) and n not in written]
    yield from new[-1:]


def _why_unexpanded(statement: ir.Statement) -> Obstacle:
    reason = "it could not be turned into loops"
    try:
        with ir.transaction(keep=False):
            expand(Expansion(statement), statement)
    except ObstacleError as error:
        found = error.obstacle
        names = found.node.walk(ir.Reference) if found.node else []
        unknown = [
            n.symbol for n in names if isinstance(n.symbol, ir.Symbol) and not n.symbol.is_known
        ]
        reason += f": {found.reason}"
        if unknown:
            reason += f", since the declaration of '{unknown[0].name}' was not found"
        advice = include_advice(unknown[0]) if unknown else found.advice
        return Obstacle(found.code, found.node or statement, reason, advice, proven=False)
    except (GenerationError, SymbolError) as error:
        reason = f"{reason}: {error}"
    return Obstacle("invalid-edit", statement, reason, proven=False)
