"""Whether a loop's iterations can run at once, and what each then needs a copy of."""

import sys
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import takewhile

from psytrans import psyir as ir
from psytrans.analysis.accesses import Access, Effects, Mode, is_covered
from psytrans.analysis.aliases import STAND_INS, Overlap, Variable, has_component, overlap
from psytrans.analysis.causes import (
    carried_obstacle,
    opaque_cause,
    outliving_obstacle,
    unset_obstacle,
)
from psytrans.analysis.control import early_exits
from psytrans.analysis.datatypes import plain_type_of
from psytrans.analysis.dependences import Dependence, carried_dependences
from psytrans.analysis.effects import effects_of, has_deferred_length, iteration_effects
from psytrans.analysis.expression_effects import has_bindings
from psytrans.analysis.liveness import is_live_after
from psytrans.analysis.obstacles import Obstacle
from psytrans.analysis.reductions import Reduction, reduction_of
from psytrans.analysis.uncovered_reads import uncovered_read

_DYNAMIC = "allocatable", "pointer"


@dataclass
class Parallelism:
    """The iterations are independent if there are no obstacles, given all of the rest."""

    #: Scalars and work arrays of which each iteration needs its own. Inner counters are here too.
    private: list[ir.Symbol] = field(default_factory=list)
    #: Those of them, and perhaps the loop's own counter, whose last value is read afterwards.
    #: Every iteration defines them wholly. If there is no iteration, they keep their old values.
    live_out: list[ir.Symbol] = field(default_factory=list)
    reductions: list[Reduction] = field(default_factory=list)
    #: Pairs of arrays, such as two pointers, that a test at run time must show not to overlap.
    disjoint: list[tuple[Variable, Variable]] = field(default_factory=list)
    obstacles: list[Obstacle] = field(default_factory=list)


def parallelism_of(
    loop: ir.Loop, at_run_time: bool = False, enough: int | None = None
) -> Parallelism:
    """The result is shared, so treat it as read-only.

    With `at_run_time`, arrays that merely may be aliases are listed in `disjoint`, and are no
    obstacle. The search ends once it has `enough` obstacles, and its lists are then incomplete.
    """

    def find(at_run_time: bool, enough: int | None) -> Parallelism:
        key = "parallelism", loop, at_run_time, enough
        return loop.root.cached(key, lambda: _analyse(loop, at_run_time, enough or sys.maxsize))

    # For most loops, one search answers every way of asking.
    found = find(True, 1)
    found = find(False, 1) if found.disjoint and not at_run_time else found
    return find(at_run_time, enough) if found.obstacles and enough != 1 else found


def _analyse(loop: ir.Loop, at_run_time: bool, enough: int) -> Parallelism:
    result, body = Parallelism(obstacles=list(early_exits(loop))), iteration_effects(loop)
    if len(result.obstacles) >= enough:
        return result
    counter = loop.variable
    if not isinstance(loop, ir.ConcurrentLoop) and is_live_after(loop, counter):
        result.live_out.append(counter)
    for access in body.touching(counter):
        if (
            access.node is not loop
            and not _is_by_name(access, counter)
            and access.variable not in STAND_INS
        ):
            is_sure = access.variable == Variable.of(counter)
            verb = "reaches" if is_sure else "may reach"
            reason = f"{access} {verb} the counter '{counter.name}' without being passed it"
            result.obstacles.append(
                Obstacle("shared-counter", access.node, reason, proven=is_sure, symbol=counter)
            )
    written = {access.variable.symbol: local_symbol(access) for access in body.writes}
    scalars = [s for s in written.values() if s and not s.is_array and s is not counter]
    settled = [counter, *(symbol for symbol in scalars if _settle(loop, symbol, body, result))]
    if isinstance(loop, ir.TileLoop) and loop.is_proven:
        arrays = [symbol for symbol in written.values() if symbol and symbol.is_array]
        others = (write for write in body.writes if local_symbol(write) not in set(settled))
        if all(local_symbol(write) and write.variable.holds_array for write in others):
            result.private += [symbol for symbol in arrays if symbol.name in loop.private]
            return result
    blocked: set[ir.Symbol] = set()
    tested: set[tuple[Variable, Variable]] = set()

    @cache
    def is_tested_later(first: Variable, second: Variable) -> bool:
        may_be_aliases = at_run_time and overlap(first, second) is Overlap.MAYBE
        return may_be_aliases and _is_array(first) and _is_array(second)

    def is_news(first: Access, second: Access) -> bool:
        if is_tested_later(first.variable, second.variable):
            return (first.variable, second.variable) not in tested
        return _written_symbol(first, second) not in blocked

    for dependence in carried_dependences(loop, ignore=settled, wanted=is_news):
        first, second = dependence.first, dependence.second
        if is_tested_later(first.variable, second.variable):
            tested.add((first.variable, second.variable))
            result.disjoint.append((first.variable, second.variable))
            continue
        blocked.add(key := _written_symbol(first, second))
        symbol = written.get(key)
        if not (symbol and symbol.is_array and _settle(loop, symbol, body, result)):
            result.obstacles.append(_carried(dependence, loop, symbol, body))
            if len(result.obstacles) >= enough:
                break
    return result


def _written_symbol(first: Access, second: Access) -> ir.Symbol:
    return (first if first.writes else second).variable.symbol


def _is_array(variable: Variable) -> bool:
    last = variable.path[-1]
    return last is not None and last.is_known and last.is_array


def local_symbol(access: Access) -> ir.Symbol | None:
    """The name under which the loop's own text makes an access."""
    node = access.node
    symbol = node.variable if isinstance(node, ir.Loop) else getattr(node, "symbol", None)
    is_own = isinstance(symbol, ir.Symbol) and symbol.definition is access.variable.symbol
    return symbol if is_own else None


def _is_by_name(access: Access, symbol: ir.Symbol) -> bool:
    """Whether an access would follow the name to a private copy."""
    local = local_symbol(access)
    return local is not None and local.definition is symbol.definition


def can_be_copied(symbol: ir.Symbol, body: Effects) -> bool:
    if not symbol.is_known or symbol.has("pointer", "volatile"):
        return False
    if isinstance(symbol, ir.AssociateName) or symbol.is_named_in("equivalence", "namelist"):
        return False
    if has_deferred_length(symbol):
        return False  # gfortran gives the copy no length.
    if has_bindings(symbol.datatype.element):
        return False  # Each copy would be finalised.
    accesses = body.touching(symbol)
    keeps_shape = all(
        access.mode is not Mode.RESHAPE or _only_copies(access) for access in accesses
    )
    has_size = all(upper is not ir.Extent.ASSUMED_SIZE for _, upper in symbol.shape)
    return keeps_shape and has_size and all(_is_by_name(access, symbol) for access in accesses)


def _only_copies(reshape: Access) -> bool:
    """Whether setting a structure leaves no bounds or status that a later iteration could see."""
    last, node = reshape.variable.path[-1], reshape.node
    if last is None or not isinstance(last.datatype.element, ir.DataTypeSymbol):
        return False
    is_assigned = isinstance(node.parent, ir.Assignment) and isinstance(node, ir.ArrayReference)
    is_fixed = is_assigned or not last.has(*_DYNAMIC)
    return is_fixed and not has_component(last, *_DYNAMIC)


def _unset_read(loop: ir.Loop, symbol: ir.Symbol, body: Effects) -> Access | None:
    """A read that may see a value from before its iteration."""
    reads = [read for read in body.exposed if read.variable.symbol is symbol.definition]
    for read in {read.variable: read for read in reversed(reads)}.values():
        is_own_array = read.variable.holds_array and not has_component(symbol, *_DYNAMIC)
        if not (symbol.is_array or is_own_array or _may_share_a_test(read, loop, body)):
            return reads[0]
        parts = () if symbol.is_array else read.variable.components
        search = partial(uncovered_read, loop.loop_body.nodes, symbol, parts)
        if found := loop.root.cached(("unset", loop, symbol, parts), search):
            return found
    return None


def _may_share_a_test(read: Access, loop: ir.Loop, body: Effects) -> bool:
    """Whether a number is set and then read under IFs, which may have the same condition."""
    symbol = read.variable.symbol
    first = body.touching(symbol)[0]
    is_tested = all(access.node.ancestor(ir.IfBlock, limit=loop) for access in (first, read))
    return first.writes and is_tested and plain_type_of(symbol.datatype) is not None


def _settle(loop: ir.Loop, symbol: ir.Symbol, body: Effects, result: Parallelism) -> bool:
    """Make a variable private or a reduction, if it can be either."""
    if not can_be_copied(symbol, body):
        return False
    if not _unset_read(loop, symbol, body):
        is_live = is_live_after(loop, symbol)
        if not is_live or is_covered(Variable.of(symbol), body.defined):
            result.live_out += [symbol] * is_live
            result.private.append(symbol)
            return True
    reduction = reduction_of(loop, symbol)
    result.reductions += [reduction] if reduction else []
    return reduction is not None


def _carried(
    dependence: Dependence, loop: ir.Loop, symbol: ir.Symbol | None, body: Effects
) -> Obstacle:
    """If a variable looks like scratch space, the cause is whatever keeps it from being private."""
    pair = dependence.first, dependence.second
    write = next(access for access in pair if access.writes)
    is_plain = all(a.variable == write.variable and (a.is_exact or a.inner) for a in pair)
    if not is_plain or write.variable in STAND_INS or any(map(opaque_cause, pair)):
        return carried_obstacle(dependence)
    own = [access for access in body.accesses if access.variable == write.variable]
    if not symbol or not can_be_copied(symbol, body) or _moves(write, loop, body):
        return carried_obstacle(_flow(dependence, loop))
    if read := _unset_read(loop, symbol, body):
        before = takewhile(lambda access: read.node not in set(access.node.ancestors(True)), own)
        earlier = next((a for a in before if a.writes and not opaque_cause(a)), None)
        found = dependence if earlier else _flow(dependence, loop)
        if found.is_proven and found.second.reads and not earlier:
            return carried_obstacle(found)
        return unset_obstacle(carried_obstacle(found), read, earlier or write, bool(earlier))
    if symbol.is_scalar or any(access.reads for access in own):
        return outliving_obstacle(carried_obstacle(dependence), write)
    return carried_obstacle(dependence)


def _flow(dependence: Dependence, loop: ir.Loop) -> Dependence:
    """A value that passes between iterations is the deeper cause, if the variable has one."""
    variable = dependence.first.variable
    if dependence.second.reads or not dependence.is_proven:
        return dependence

    def is_flow(first: Access, second: Access) -> bool:
        return first.variable == variable == second.variable and second.reads

    flows = carried_dependences(loop, wanted=is_flow, only=variable.symbol)
    return next((flow for flow in flows if flow.is_proven), dependence)


def _moves(write: Access, loop: ir.Loop, body: Effects) -> bool:
    """Whether the elements that it sets may be others in each iteration."""
    if not write.variable.holds_array:
        return False
    counters = {inner.variable.definition for inner in loop.loop_body.walk(ir.Loop)}
    changing = {access.variable.symbol for access in body.writes} - counters
    changing = {symbol for symbol in changing if symbol.is_scalar} | {loop.variable.definition}
    call = write.node.ancestor(ir.Call, include_self=True) if write.inner else None
    named = (call or write.node).walk(ir.Reference)
    return any(
        isinstance(reference.symbol, ir.Symbol) and reference.symbol.definition in changing
        for reference in named
        if reference is not write.node
    )


def invariance_obstacles(expression: ir.Node, statements: list[ir.Node]) -> list[Obstacle]:
    """Why an expression might not have one value, and no effect, throughout some statements."""
    own = effects_of(expression)
    if own.writes:
        return [
            Obstacle("side-effect", own.writes[0].node, f"evaluating it includes {own.writes[0]}")
        ]
    conflict = own.conflict_with(effects_of(statements))
    if conflict is None:
        return []
    is_proven = (
        conflict[0].variable == conflict[1].variable and not conflict[0].variable.symbol.is_array
    )
    return [
        Dependence(*conflict, is_proven).obstacle("not-invariant", "and so its value may change")
    ]
