"""Which temporary arrays need not be stored, because their readers can compute them instead."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import (
    Mode,
    Variable,
    directive_obstacles,
    effects_of,
    is_live_after,
    may_overlap,
)
from psytrans.analysis.aliases import is_indirect
from psytrans.analysis.array_bounds import excess
from psytrans.analysis.expression_effects import is_overloaded, is_whole
from psytrans.analysis.shapes import Shapes, Triplet, UnknownShapeError
from psytrans.transformations.arrays.operands import (
    Use,
    cost_of,
    is_reduction,
    is_stored_first,
    operands_of,
)

#: The most positions at which an element is computed for one of its readers' elements. This
#: bounds how often a statement's code is repeated, so code grows linearly along a chain.
MAX_EVALUATIONS = 4
#: The most work for an element that is worth repeating, to save storing and loading it.
MAX_EXTRA_COST = 6


class Evaluation(NamedTuple):
    """One place in the final code at which a temporary's element is computed."""

    #: The statement that stays, and becomes the nest.
    root: ir.Node
    #: Equal for two evaluations at the same position.
    route: Hashable = ()
    #: Whether each element is computed many times over, as under SPREAD.
    is_repeated: bool = False


@dataclass
class Substitution:
    """An assignment to a temporary, and every reference that reads what it stores."""

    definition: ir.Assignment
    uses: list[ir.Reference] = field(default_factory=list)
    evaluations: set[Evaluation] = field(default_factory=set)


def substitutions_in(body: ir.Node, kept: set[ir.Node], once: bool = False) -> list[Substitution]:
    """The assignments in a list of statements that can go, last first.

    Those in `kept` stay, and take nothing in. With `once`, nothing is written out twice.
    """
    found: dict[ir.Node, Substitution] = {}
    shapes = Shapes()
    for statement in reversed(body.nodes):
        if not isinstance(statement, ir.Assignment) or statement in kept:
            continue
        with suppress(UnknownShapeError):
            substitution = (
                _substitution(statement, found, kept) if _defines(statement, shapes) else None
            )
            if substitution and _pays(substitution, once) and _is_undisturbed(substitution, found):
                found[statement] = substitution
    return list(found.values())


def _defines(statement: ir.Assignment, shapes: Shapes) -> bool:
    """Whether a statement does nothing but store, element by element, all of a local array."""
    target = statement.lhs
    if type(target) not in (ir.Reference, ir.ArrayReference) or not statement.is_array_assignment:
        return False
    assert isinstance(target, ir.Reference)
    symbol = target.symbol
    if not symbol.is_automatic or is_indirect(Variable.of(target)) or symbol.has("volatile"):
        return False
    if target.datatype.category in (None, ir.Category.CHARACTER) or is_overloaded(statement):
        return False
    if statement.label or statement.directives or not _is_elementwise(statement.rhs):
        return False
    writes = effects_of(statement).writes
    if any(access.node is not target for access in writes):
        return False
    if any(access.mode is Mode.RESHAPE for access in writes):
        allocation = shapes.allocation(target)
        return allocation is not None and allocation.is_in_force_at(statement)
    pairs = zip(shapes.subscripts(target), shapes.bounds(target), strict=True)
    return all(
        isinstance(index, Triplet)
        and index.step == 1
        and excess(index.start, lower) == excess(index.extent, upper - lower + 1) == 0
        for index, (lower, upper) in pairs
    )


def _is_elementwise(node: ir.DataNode, use: Use = Use.ALIGNED) -> bool:
    """Whether any one element can be computed without storing another array first."""
    if use is Use.SHAPE or node.datatype.rank == 0 or isinstance(node, ir.Range):
        return True
    if node.datatype.rank is None or is_stored_first(node, use):
        return False
    return all(_is_elementwise(*operand) for operand in operands_of(node) or ())


def _substitution(
    definition: ir.Assignment, found: dict[ir.Node, Substitution], kept: set[ir.Node]
) -> Substitution | None:
    """Where the stored value is read, if all of those places can compute it instead."""
    assert isinstance(definition.lhs, ir.Reference)
    symbol, result = definition.lhs.symbol, Substitution(definition)
    last, is_overwritten = None, False
    for statement in definition.siblings[definition.position + 1 :]:
        effects = effects_of(statement)
        accesses = effects.touching(symbol)
        reads = [access.node for access in accesses if access.reads]
        writes = [access for access in accesses if access.writes]
        if reads:
            routes = dict(_routes(statement)) if statement not in kept else {}
            if not all(read in routes for read in reads) or (writes and statement.walk(ir.Where)):
                return None
            outer = found[statement].evaluations if statement in found else {Evaluation(statement)}
            for read in reads:
                assert isinstance(read, ir.Reference)
                if read.member:
                    return None  # An expression has no `%re` or `%im`.
                result.uses.append(read)
                result.evaluations |= {_followed(each, routes[read]) for each in outer}
            last = statement
            is_overwritten = Variable.of(symbol) in effects.defined
        if writes:
            break
    if last is None or not (is_overwritten or not is_live_after(last, symbol)):
        return None
    return result


class _Route(NamedTuple):
    """How a statement's position leads to an operand's: through the last gather on the way."""

    gather: ir.Node | None = None
    is_repeated: bool = False


def _followed(outer: Evaluation, route: _Route) -> Evaluation:
    steps = outer.route if route.gather is None else hash((outer.route, route.gather))
    return Evaluation(outer.root, steps, outer.is_repeated or route.is_repeated)


def _routes(statement: ir.Node) -> Iterator[tuple[ir.Node, _Route]]:
    """The array references that expanding a statement reads an element at a time."""
    if not isinstance(statement, ir.Assignment | ir.Where) or statement.directives:
        return
    waiting = []
    for node in statement.walk((ir.Assignment, ir.Where)):
        if isinstance(node, ir.Where):
            waiting.append((node.condition, _Route()))
        elif isinstance(node, ir.Assignment) and not node.is_pointer:
            waiting.append((node.rhs, _Route()))
            # A vector subscript of the target: the producer is fused into a scatter.
            waiting += [(index, _Route()) for index in node.lhs.operands if index.datatype.rank]
    while waiting:
        part, route = waiting.pop()
        if isinstance(part, ir.Reference) and part.datatype.rank:
            yield part, route if is_whole(part) else route._replace(gather=part)
        if isinstance(part, ir.Range) or part.datatype.rank is None:
            continue
        if not part.datatype.rank and is_reduction(part):
            route = _Route(part)  # It is computed once, before the statement.
        elif not part.datatype.rank and not isinstance(part, ir.Operation | ir.IntrinsicCall):
            continue
        for operand, use in operands_of(part) or ():
            if use is not Use.SHAPE:
                gather = route.gather if use is Use.ALIGNED else operand
                waiting.append((operand, _Route(gather, route.is_repeated or use is Use.REPEATED)))


def _pays(substitution: Substitution, once: bool) -> bool:
    count, cost = len(substitution.evaluations), cost_of(substitution.definition.rhs)
    if any(evaluation.is_repeated for evaluation in substitution.evaluations) and cost:
        return False
    if once:
        return len(substitution.uses) == 1 or isinstance(substitution.definition.rhs, ir.Reference)
    # A reduction ends a sweep, so what is read both in it and after it would go through memory.
    roots = [evaluation.root for evaluation in substitution.evaluations]
    is_reduced = any(isinstance(r, ir.Assignment) and not r.is_array_assignment for r in roots)
    return count <= MAX_EVALUATIONS and cost * (count - 1) <= MAX_EXTRA_COST * (1 + is_reduced)


def _is_undisturbed(substitution: Substitution, found: dict[ir.Node, Substitution]) -> bool:
    """Whether the definition's operands are still the same wherever it comes to be evaluated."""
    definition = substitution.definition
    assert isinstance(definition.lhs, ir.Reference)
    operands, own = effects_of(definition.rhs), Variable.of(definition.lhs)
    roots = {evaluation.root for evaluation in substitution.evaluations}
    end = max(root.position for root in roots)
    for statement in definition.siblings[definition.position + 1 : end + 1]:
        effects = effects_of(statement)
        if effects.jumps or effects.labels:
            return False
        # Across a barrier or its like, another thread may have changed an operand.
        if statement.walk(ir.Directive) or any(directive_obstacles([statement])):
            return False
        if statement in found:
            continue
        # An assignment reads all that it needs before it stores, unless a function intervenes.
        if statement.position == end and isinstance(statement, ir.Assignment):
            if all(access.node is statement.lhs for access in effects.writes):
                continue
        if operands.conflict_with(effects):
            return False
        if any(a.mode is Mode.RESHAPE and may_overlap(a.variable, own) for a in effects.writes):
            return False
    return True
