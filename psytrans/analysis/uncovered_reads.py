"""Whether some statements write each element of an array before they read it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis.accesses import Access, Mode
from psytrans.analysis.aliases import Overlap, Variable, overlap
from psytrans.analysis.array_bounds import allocation_of
from psytrans.analysis.constraints import IslNames, all_of, is_empty
from psytrans.analysis.effects import effects_of
from psytrans.analysis.footprints import Footprint, footprints_of
from psytrans.analysis.linear import Atom, Form
from psytrans.analysis.symbolic import Condition, State, Values, at_least, keeps_its_value


def uncovered_read(
    statements: Iterable[ir.Node], symbol: ir.Symbol, components: tuple[str, ...] = ()
) -> Access | None:
    """A read of an array that may see an element which these statements have not written yet."""
    variable, nodes = Variable(symbol.definition, components), list(statements)
    everything = footprints_of(nodes)
    found = [f for f in everything if overlap(f.access.variable, variable) is not Overlap.NO]
    writes = [
        f
        for f in found
        if f.is_exact and f.access.mode is Mode.WRITE and f.access.variable == variable
    ]
    distinct = {(f.indices, f.conditions, f.loops): f for f in reversed(found) if f.access.reads}
    for read in reversed(distinct.values()):
        if read.access.variable != variable:
            return read.access
        bounded = _within_bounds(read)
        if not _is_written_first(bounded, writes) and not _is_set_in_its_trip(
            read.access, nodes, symbol
        ):
            given = _ever_given_values(symbol.definition, read.access.node)
            narrowed = given and replace(bounded, conditions=(*bounded.conditions, given))
            if not narrowed or not _is_written_first(narrowed, writes):
                return read.access
    return None


def _is_set_in_its_trip(read: Access, statements: list[ir.Node], symbol: ir.Symbol) -> bool:
    """No write in a loop that may end early is certain, yet each trip may write all it reads."""
    for body in read.node.ancestors(include_self=True):
        loop = body.parent
        if body in set(statements):
            break
        if isinstance(body, ir.Schedule) and isinstance(loop, ir.Loop | ir.WhileLoop):
            if isinstance(loop, ir.WhileLoop) or effects_of(body).jumps:
                key = "uncovered", body, symbol
                return not body.root.cached(key, partial(uncovered_read, body.nodes, symbol))
    return False


def _ever_given_values(symbol: ir.Symbol, use: ir.Node) -> Condition | None:
    """What holds if a local array gets any values, other than by copies within itself.

    Otherwise, as when halos are copied round an empty grid, it has nothing worth keeping.
    """
    routine = use.ancestor(ir.Routine)
    if (
        routine is None
        or symbol.scope is not routine
        or not (symbol.is_automatic and symbol.is_array)
    ):
        return None
    whole = effects_of(routine.nodes)
    accesses = whole.touching(symbol)
    if not any(_is_copy_within(access, symbol) for access in accesses):
        return None
    values, ways = Values([]), []
    for access in accesses:
        if access.writes and not _is_copy_within(access, symbol) and not _only_allocates(access):
            loops = [n for n in access.node.ancestors() if isinstance(n, ir.Loop)]
            fixed = [n for n in loops if not effects_of(n.nodes[:3]).conflict_with(whole)]
            spans = [
                at_least(values.form(n.stop_expr, State()), values.form(n.start_expr, State()))
                for n in fixed
                if ir.is_one(n.step_expr) and not isinstance(n, ir.ConcurrentLoop)
            ]
            ways.append(Condition("and", (Condition(">="), *spans)))
    return Condition("or", tuple(ways)) if ways else None


def _is_copy_within(access: Access, array: ir.Symbol) -> bool:
    statement = access.node.parent
    if not isinstance(statement, ir.Assignment) or statement.lhs is not access.node:
        return False
    return isinstance(statement.rhs, ir.Reference) and statement.rhs.symbol is array


def _only_allocates(access: Access) -> bool:
    call = access.node.parent
    if not isinstance(call, ir.IntrinsicCall):
        return False
    return call.intrinsic.is_statement and not any(call.argument_names)


def _within_bounds(read: Footprint) -> Footprint:
    """Whatever its subscripts say, a read lies within the array's bounds."""
    symbol = read.access.variable.symbol
    if symbol.is_argument or symbol.has("common"):
        return read  # Old programs declare a dummy as `a(1)`, and read on past it.
    shape = _lasting_bounds(symbol, read.access.node)
    if shape is None:
        return read
    values, conditions = Values([]), list(read.conditions)
    indices = read.indices or tuple(
        Form(Atom("counter", (symbol, at))) for at in range(len(symbol.shape))
    )
    for index, (lower, upper) in zip(indices, shape, strict=False):
        conditions.append(at_least(index, values.form(lower, State())))
        conditions.append(at_least(values.form(upper, State()), index))
    return replace(read, indices=indices, conditions=tuple(conditions))


def _lasting_bounds(symbol: ir.Symbol, use: ir.Node) -> list[tuple[Any, Any]] | None:
    """Expressions for an array's bounds, if they have the same values wherever it is used."""
    if symbol.has("allocatable"):
        allocation = use.root.cached(("allocation", symbol), lambda: allocation_of(symbol, use))
        if allocation is None or allocation.assignments:
            return None
        return [(lower.expression(), upper.expression()) for lower, upper in allocation.bounds]
    bounds = [bound for pair in symbol.shape for bound in pair]
    is_lasting = all(isinstance(b, ir.DataNode) and keeps_its_value(b) for b in bounds)
    return list(symbol.shape) if is_lasting else None


def _is_written_first(read: Footprint, writes: list[Footprint]) -> bool:
    read_loops = [counter.atom for counter in read.loops]
    # A value that is not understood is the same for both only within one iteration.
    names = IslNames(lambda atom: not atom.counters or atom.kind == "value")
    domain, covers = names.domain(read, 0), []
    for write in writes:
        forms = [*write.indices, *(form for test in write.conditions for form in test.forms())]
        opaque = [atom for form in forms for atom in form.atoms() if atom.is_opaque]
        pinned = frozenset().union(*(atom.counters for atom in opaque))
        if len(write.indices) != len(read.indices) or not pinned.issubset(read_loops):
            continue
        if any(atom.kind == "times" and atom.counters for atom in opaque):
            continue
        same = [f"{names.atom(atom, 0)} = {names.atom(atom, 1)}" for atom in pinned]
        meeting = [
            f"{names.form(r, 0)} = {names.form(w, 1)}"
            for r, w in zip(read.indices, write.indices, strict=True)
        ]
        cover = [*names.domain(write, 1), *same, *meeting, _precedes(write, read, names)]
        hidden = ", ".join(names.of_side(1)) or "unused"
        covers.append(f"exists {hidden} : ({all_of([*cover, *names.definitions[1]])})")
        names.forget_second()
    left = all_of([*domain, *names.definitions[0]])
    return is_empty(tuple(names.of_side(0)), left, tuple(covers))


def _precedes(write: Footprint, read: Footprint, names: IslNames) -> str:
    """That the write runs before the read: earlier in a common loop, or else in the text."""
    ways, same = [], ["true"]
    for counter, other in zip(write.loops, read.loops, strict=False):
        if counter != other:
            break
        at_read, at_write = names.atom(counter.atom, 0), names.atom(counter.atom, 1)
        if counter.direction:
            ways.append([*same, f"{at_write} {'<' if counter.direction > 0 else '>'} {at_read}"])
        same.append(f"{at_write} = {at_read}")
    ways.append(same if write.order < read.order else ["false"])
    return "({})".format(" or ".join(f"({' and '.join(way)})" for way in ways))
