"""Writing and removing the statements that allocate and free arrays.

Whatever a transformation allocates it also frees, and does not leave that to the return: a
compiler may be told to save all local variables, as by -fno-automatic.
"""

from collections.abc import Iterable
from contextlib import suppress

from psytrans import psyir as ir
from psytrans.analysis import user_calls
from psytrans.analysis.empty_ranges import safe_upper
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import with_subscripts
from psytrans.errors import SymbolError
from psytrans.transformations import primitives

_Bound = Form | ir.DataNode


def allocation(
    array: ir.Symbol | ir.Reference, bounds: Iterable[tuple[_Bound, _Bound]]
) -> ir.IntrinsicCall:
    """An ALLOCATE, from the lower and upper bound of each dimension."""
    ranges = []
    for first, last in bounds:
        pair = first, last
        if isinstance(first, Form) and isinstance(last, Form):
            pair = first, safe_upper(first, last)
        lower, upper = (end.expression() if isinstance(end, Form) else end.copy() for end in pair)
        ranges.append(upper if ir.is_one(lower) else ir.Range.create(lower, upper))
    whole = array if isinstance(array, ir.Reference) else ir.Reference(array)
    shaped = with_subscripts(whole, len(whole.path) - 1, ranges)
    return ir.IntrinsicCall.create(ir.Intrinsic.ALLOCATE, [shaped])


def deallocation(symbol: ir.Symbol) -> ir.IntrinsicCall:
    return ir.IntrinsicCall.create(ir.Intrinsic.DEALLOCATE, [ir.Reference(symbol)])


def deallocation_if_needed(array: ir.Symbol | ir.Reference) -> list[ir.Node]:
    return primitives.statements("if (allocated(a)) deallocate(a)", a=array)


def make_allocatable(symbol: ir.Symbol) -> ir.IntrinsicCall:
    """Redeclare an array of explicit shape, and return the ALLOCATE that gives it that shape."""
    statement = allocation(symbol, symbol.shape)
    deferred = ir.Clause([ir.Range.create() for _ in symbol.shape], word="dimension")
    symbol.redeclare(add=[ir.Clause(word="allocatable"), deferred])
    return statement


def takes_bounds(assignment: ir.Assignment) -> bool:
    """Whether the target may be allocated by the assignment, with the bounds of its value."""
    target = assignment.lhs
    if not isinstance(target, ir.Reference) or target.path[-1].indices:
        return False
    last = target.components()[-1]
    return last is None or last.has("allocatable")


def keywords_of(call: ir.Call) -> set[str]:
    return {name.lower() for name in call.argument_names if name}


def is_listed_in(array: ir.DataNode, intrinsic: ir.Intrinsic) -> bool:
    """Whether an ALLOCATE or DEALLOCATE acts on an array, and has no STAT to tell if it fails."""
    call = array.parent
    if not isinstance(call, ir.IntrinsicCall) or call.intrinsic is not intrinsic:
        return False
    return not array.keyword and keywords_of(call) <= {"source", "mold"}


def remove_unused(symbols: list[ir.Symbol]) -> None:
    """Drop local arrays that are at most allocated and freed."""
    for symbol in dict.fromkeys(symbols):
        with suppress(SymbolError), ir.transaction():
            assert symbol.table is not None
            for node, other in list(symbol.table.nodes_naming(symbol.name)):
                call = node.parent
                if other is symbol and isinstance(call, ir.IntrinsicCall) and _only_allocates(call):
                    node.detach()
                    if not call.arguments:
                        primitives.replace_statement(call, [])
            symbol.table.remove(symbol)


def _only_allocates(call: ir.IntrinsicCall) -> bool:
    is_plain = call.intrinsic.is_statement and not any(call.argument_names)
    return is_plain and not call.directives and not user_calls(call)
