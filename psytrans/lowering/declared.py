"""The variables that a host must keep, if it is not itself a Fortran program."""

from psytrans import psyir as ir
from psytrans.analysis import value_of
from psytrans.lowering.algebra import add
from psytrans.lowering.code import Expr
from psytrans.lowering.host_scope import HostScope
from psytrans.lowering.places import type_of, unsupported
from psytrans.lowering.plan import Declared
from psytrans.lowering.planner import bounds_pair


def declared(symbol: ir.Symbol, near: ir.Node, wanted: set[tuple[str, ...]]) -> Declared:
    """How a variable is declared. Of a structure, only the `wanted` components are described."""
    if symbol.is_named_in("data"):
        unsupported(near, f"'{symbol.name}' gets its value from a DATA statement")
    if isinstance(symbol.datatype.element, ir.DataTypeSymbol):
        if symbol.is_array or symbol.initial_value:
            unsupported(near, f"'{symbol.name}' is an array of structures, or is initialised")
        names = sorted({path[0] for path in wanted if path})
        parts = [(symbol.component(n), {p[1:] for p in wanted if p[:1] == (n,)}) for n in names]
        components = tuple(declared(part, near, paths) for part, paths in parts if part)
        return Declared(symbol, None, components=components)
    host = HostScope()
    bounds: list[tuple[Expr | None, Expr | None]] = []
    for lower, upper in symbol.shape:
        start = host.expression(lower) if isinstance(lower, ir.DataNode) else None
        if start is not None and isinstance(upper, ir.DataNode):
            bounds.append(bounds_pair(start, host.expression(upper)))
        else:
            bounds.append((start and add(start), None))
    initial = symbol.clause("=")
    value = value_of(initial.operands[0]) if initial else None
    if initial and value is None:
        unsupported(near, f"the initial value of '{symbol.name}' could not be worked out")
    return Declared(symbol, type_of(symbol, near), tuple(bounds), value)
