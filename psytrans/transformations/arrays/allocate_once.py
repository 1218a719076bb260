"""AllocateOnceTrans."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from psytrans import psyir as ir
from psytrans.analysis import (
    Mode,
    Obstacle,
    directive_obstacles,
    effects_of,
    integer_value,
    is_live_before,
    plain_type_of,
    refuse,
    simplified,
)
from psytrans.analysis.array_bounds import Bounds, allocated_bounds, excess, index_form, top_level
from psytrans.analysis.calls import dummies_for
from psytrans.analysis.expression_effects import is_overloaded
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import Shapes, UnknownShapeError, has_own_bounds
from psytrans.psyir import Intrinsic
from psytrans.transformations.arrays.allocation import (
    allocation,
    deallocation,
    is_listed_in,
    keywords_of,
)
from psytrans.transformations.base import Transformation
from psytrans.transformations.fusion.speculation import is_always_safe
from psytrans.transformations.loops.variables import is_plain_local
from psytrans.transformations.primitives import (
    expression,
    insert_after,
    insert_before,
    replace_statement,
)


@dataclass
class _History:
    """All that allocates or frees a local array."""

    #: The array in each ALLOCATE, and in each assignment that may allocate it.
    sites: list[ir.Reference] = field(default_factory=list)
    releases: list[ir.Reference] = field(default_factory=list)
    #: Statements such as `if (allocated(a)) deallocate(a)`.
    tests: list[ir.IfBlock] = field(default_factory=list)
    #: Each LBOUND of a dimension that stands in that dimension's own subscript.
    inquiries: list[ir.IntrinsicCall] = field(default_factory=list)


@dataclass(eq=False, kw_only=True)
class AllocateOnceTrans(Transformation):
    """Give each local array that only ever has one set of bounds a single, explicit ALLOCATE.

        do step = 1, steps              allocate(t(n))
          t = 2*a(1:n)           ->     do step = 1, steps
        end do                            t(:) = 2*a(1:n)
                                        end do
                                        deallocate(t)

    Loops over such arrays have plain subscripts, and nothing between them holds fusion up.
    """

    action = "allocate the arrays once"

    def check(self, routine: ir.Routine) -> Iterator[Obstacle]:
        yield from directive_obstacles(routine.nodes)
        for directive in routine.own_nodes(ir.Directive):
            yield Obstacle("directive", directive, "threads may allocate copies of their own")
        effects = effects_of(routine.nodes)
        leaving = [jump.node for jump in effects.jumps if jump.kind in ("go to", "return")]
        if effects.labels or not all(isinstance(node, ir.Return) for node in leaving):
            yield Obstacle("jump-in", routine, "a jump could pass over or repeat what is added")

    def rewrite(self, routine: ir.Routine) -> None:
        histories = histories_in(routine)
        bounds = _steady_bounds(routine, histories)
        if all(is_settled(histories[symbol], routine) for symbol in bounds):
            refuse("not-invariant", routine, "no array is known to keep one set of bounds")
        for symbol, known in bounds.items():
            _fold_inquiries(histories[symbol], known)
        changed = [
            symbol for symbol in bounds if not _is_allocated_once(histories[symbol], routine)
        ]
        allocations = {symbol: allocation(symbol, bounds[symbol]) for symbol in changed}
        for symbol, statement in allocations.items():
            insert_before(top_level(histories[symbol].sites[0], routine), [statement])
        for symbol, statement in allocations.items():
            _forget(histories[symbol], routine)
            _free_on_leaving(symbol, routine.nodes[statement.position :], routine)


def histories_in(routine: ir.Routine) -> dict[ir.Symbol, _History]:
    """The local allocatable arrays whose allocation nothing else can see, in the order of use."""
    found: dict[ir.Symbol, _History | None] = {}
    for access in effects_of(routine.nodes).accesses:
        symbol, node = access.variable.symbol, access.node
        if symbol not in found:
            is_array = (
                symbol.has("allocatable") and symbol.is_array and plain_type_of(symbol.datatype)
            )
            is_plain = is_array and is_plain_local(symbol, routine, "allocatable")
            found[symbol] = _History() if is_plain else None
        history = found[symbol]
        if history and not _note(history, node, access.mode, routine):
            found[symbol] = None
    return {symbol: history for symbol, history in found.items() if history and history.sites}


def _note(history: _History, use: ir.Node, mode: Mode, routine: ir.Routine) -> bool:
    """Add a use to its array's history. False if it is not understood."""
    parent = use.parent
    if not isinstance(use, ir.Reference) or use.scope is not routine or use.ancestor(ir.CodeBlock):
        return False
    if use.ancestor((ir.ConditionalGroup, ir.Include, ir.OpaqueConstruct), limit=routine):
        return False
    intrinsic = parent.intrinsic if isinstance(parent, ir.IntrinsicCall) else None
    if intrinsic is Intrinsic.ALLOCATED:
        test = _status_test(use)
        if test is None:
            return False
        history.tests.append(test)
        # `if (.not. allocated(a))` is how a program whose locals are saved keeps an array's values.
        return test.condition is parent or not is_live_before(routine.nodes[0], use.symbol)
    if isinstance(parent, ir.IntrinsicCall) and _subscript_around(parent, use.symbol):
        history.inquiries.append(parent)
    if mode is Mode.RESHAPE:
        if isinstance(parent, ir.Assignment):
            history.sites.append(use)
            return not is_overloaded(parent) and not parent.ancestor((ir.Where, ir.Forall))
        if is_listed_in(use, Intrinsic.ALLOCATE):
            history.sites.append(use)
            return bool(use.indices or _model(use))
        history.releases.append(use)
        return is_listed_in(use, Intrinsic.DEALLOCATE)
    if type(parent) is ir.Call and not use.indices:
        dummies = dummies_for(use, parent)
        if not dummies or any(dummy.has("optional", "allocatable") for dummy in dummies):
            return False
    return True


def _status_test(use: ir.Reference) -> ir.IfBlock | None:
    """The IF around a use, if it only frees the array, or only allocates it."""
    test = use.ancestor(ir.IfBlock)
    if test is None or test.else_body or len(test.if_body.nodes) != 1:
        return None
    (action,) = test.if_body.nodes
    if not isinstance(action, ir.IntrinsicCall) or len(action.arguments) != 1:
        return None
    forms = {Intrinsic.DEALLOCATE: "allocated(a)", Intrinsic.ALLOCATE: ".not. allocated(a)"}
    if action.intrinsic not in forms or use.symbol not in action.arguments[0].symbols():
        return None
    is_plain = test.condition == expression(forms[action.intrinsic], a=use.symbol)
    return test if is_plain and use.is_descendant_of(test.condition) else None


def _subscript_around(call: ir.IntrinsicCall, symbol: ir.Symbol) -> ir.DataNode | None:
    """The subscript that holds an LBOUND. Its element exists, so the dimension is not empty."""
    element, arguments = call.ancestor(ir.ArrayReference), call.by_name
    if call.intrinsic is not Intrinsic.LBOUND or arguments.keys() != {"array", "dim"}:
        return None
    if (
        element is None
        or element.symbol is not symbol
        or type(arguments["array"]) is not ir.Reference
    ):
        return None
    index = next(
        index for index in element.indices if index is call or call.is_descendant_of(index)
    )
    is_own = integer_value(arguments["dim"]) == index.position + 1
    return index if is_own and not element.datatype.rank and not effects_of(index).writes else None


def _fold_inquiries(history: _History, bounds: Bounds) -> None:
    symbol, subscripts = history.sites[0].symbol, []
    for call in history.inquiries:
        if index := _subscript_around(call, symbol):
            subscripts.append((index.parent, index.position))
            call.replace_with(bounds[index.position][0].expression())
    for element, at in subscripts:
        assert isinstance(element, ir.ArrayReference)
        element.indices[at].replace_with(simplified(element.indices[at]))


def is_settled(history: _History, routine: ir.Routine) -> bool:
    return _is_allocated_once(history, routine) and not history.inquiries


def _is_allocated_once(history: _History, routine: ir.Routine) -> bool:
    """Whether there is already just one plain ALLOCATE, outside any loop."""
    first, *others = history.sites
    statement = first.parent
    is_plain = isinstance(statement, ir.Call) and not keywords_of(statement)
    places = [use.parent for use in (first, *history.releases) if use.parent]
    is_outside = all(place.parent is routine or _leads_to_return(place) for place in places)
    return not others and is_plain and is_outside


def _leads_to_return(statement: ir.Node) -> bool:
    return isinstance(statement.siblings[-1], ir.Return)


def _steady_bounds(
    routine: ir.Routine, histories: dict[ir.Symbol, _History]
) -> dict[ir.Symbol, Bounds]:
    """All arrays are taken to keep their first bounds, and then each that may not is given up."""
    trusted = sorted(histories, key=lambda s: top_level(histories[s].sites[0], routine).position)
    while True:
        shapes = Shapes(follows_allocations=False)
        for symbol in trusted:
            with suppress(UnknownShapeError):
                first = histories[symbol].sites[0]
                for bounds in _bounds_given(first, shapes):
                    if _can_come_first(bounds, histories[symbol], routine):
                        shapes.allocated[symbol] = bounds
                        break
        known = shapes.allocated
        steady = [
            s for s in known if all(_keeps(u, histories[s], shapes) for u in histories[s].sites)
        ]
        if len(steady) == len(trusted):
            return known
        trusted = steady


def _bounds_given(site: ir.Reference, shapes: Shapes) -> Iterator[Bounds]:
    """Ways to write the bounds that a statement gives to an array that has none."""
    statement = site.parent
    if site.indices:
        yield [(index_form(low), index_form(high)) for low, high in allocated_bounds(site)]
        return
    value = statement.rhs if isinstance(statement, ir.Assignment) else _model(site)
    if value is None or effects_of(value).writes:
        return
    if has_own_bounds(value):
        yield shapes.bounds(value)
    else:
        for extents in shapes.spellings(value):
            yield [(Form(1), extent) for extent in extents]


def _model(
    site: ir.Reference, keywords: Collection[str] = ("source", "mold")
) -> ir.DataNode | None:
    """The SOURCE or MOLD of the ALLOCATE that lists an array."""
    arguments = site.parent.arguments if isinstance(site.parent, ir.Call) else ()
    return next((a for a in arguments if a.keyword and a.keyword.lower() in keywords), None)


def _can_come_first(bounds: Bounds, history: _History, routine: ir.Routine) -> bool:
    """Whether bounds can be worked out ahead of the loops around the first site, and then hold."""
    site = history.sites[0]
    top, ends = top_level(site, routine), [end.expression() for pair in bounds for end in pair]
    around = [n for n in site.ancestors() if n is top or n.is_descendant_of(top)]
    tests = set(history.tests)
    for node in around[1:]:
        if not isinstance(node, ir.Loop | ir.WhileLoop | ir.Schedule) and node not in tests:
            return False
    # A jump that comes first may be what says that the bounds have values.
    earlier = [other for node in around[:-1] for other in node.siblings[: node.position]]
    if any(effects_of(node).jumps for node in earlier if isinstance(node.parent, ir.Schedule)):
        return False
    is_safe = all(is_always_safe(end, is_allocated=site.parent is top) for end in ends)
    is_fixed = effects_of(ends).conflict_with(effects_of(routine.nodes[top.position :])) is None
    return len(bounds) == len(site.symbol.shape) and is_safe and is_fixed


def _keeps(site: ir.Reference, history: _History, shapes: Shapes) -> bool:
    """Whether a statement leaves an array with the bounds that it is taken to have."""
    wanted = shapes.allocated[site.symbol]
    # Assignment changes the bounds of an allocated array only if its shape differs.
    is_allocated = isinstance(site.parent, ir.Assignment) and _is_allocated_at(site, history)
    if (source := _model(site, ["source"])) and effects_of(source).writes:
        return False
    with suppress(UnknownShapeError):
        for bounds in _bounds_given(site, shapes):
            if len(bounds) == len(wanted) and all(
                excess(high - low, last - first) == 0 and (is_allocated or excess(low, first) == 0)
                for (low, high), (first, last) in zip(bounds, wanted, strict=True)
            ):
                return True
    return False


def _is_allocated_at(site: ir.Reference, history: _History) -> bool:
    routine, first = site.ancestor(ir.Routine), history.sites[0].parent
    assert routine is not None
    assert first is not None
    top = top_level(site, routine).position
    comes_later = first.parent is routine and first.position < top
    return comes_later and all(top_level(u, routine).position > top for u in history.releases)


def _forget(history: _History, routine: ir.Routine) -> None:
    """Remove the old allocations, and make the assignments leave the bounds alone."""
    for test in history.tests:
        replace_statement(test, [])
    for use in (*history.sites, *history.releases):
        statement = use.parent
        assert isinstance(statement, ir.Statement)
        whole = ir.ArrayReference(use.symbol, [ir.Range.create() for _ in use.symbol.shape])
        if not use.is_descendant_of(routine):
            continue
        if isinstance(statement, ir.Assignment):
            use.replace_with(whole)
            continue
        assert isinstance(statement, ir.Call)
        if source := _model(use, ["source"]):
            insert_after(statement, [ir.Assignment.create(whole, source.copy().named(None))])
        use.detach()
        if all(argument.keyword for argument in statement.arguments):
            replace_statement(statement, [])


def _free_on_leaving(symbol: ir.Symbol, statements: Sequence[ir.Node], routine: ir.Routine) -> None:
    """Free an array wherever the last statements of its routine return."""
    effects = effects_of(statements)
    for jump in effects.jumps:
        if isinstance(jump.node, ir.Return):
            insert_before(jump.node, [deallocation(symbol)])
    if effects.reaches_end:
        routine.addchild(deallocation(symbol))
