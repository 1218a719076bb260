"""The variables that a host must keep, if it is not itself a Fortran program."""

from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import numeric_of, value_of
from psytrans.analysis.arithmetic import convert
from psytrans.lowering.algebra import add
from psytrans.lowering.allocation import bounds_pair
from psytrans.lowering.code import Expr
from psytrans.lowering.host_scope import HostScope
from psytrans.lowering.opaque import data_value
from psytrans.lowering.places import type_of, unsupported
from psytrans.lowering.plan import Declared


def declared(
    symbol: ir.Symbol, near: ir.Node, wanted: set[tuple[str, ...]], in_target: bool = False
) -> Declared:
    """How a variable is declared. Of a structure, only the `wanted` components are described."""
    is_shared = in_target or symbol.has("pointer", "target")
    if isinstance(symbol.datatype.element, ir.DataTypeSymbol):
        if symbol.is_array or symbol.initial_value or symbol.is_named_in("data"):
            unsupported(near, f"'{symbol.name}' is an array of structures, or is initialised")
        names = sorted({path[0] for path in wanted if path})
        parts = [(symbol.component(n), {p[1:] for p in wanted if p[:1] == (n,)}) for n in names]
        components = tuple(declared(part, near, paths, is_shared) for part, paths in parts if part)
        return Declared(symbol, None, components=components)
    host = HostScope()
    bounds: list[tuple[Expr | None, Expr | None]] = []
    for lower, upper in symbol.shape:
        start = host.expression(lower) if isinstance(lower, ir.DataNode) else None
        if start is not None and isinstance(upper, ir.DataNode):
            bounds.append(bounds_pair(start, host.expression(upper)))
        else:
            bounds.append((start and add(start), None))
    initial = _initial_value(symbol, near)
    return Declared(symbol, type_of(symbol, near), tuple(bounds), initial, is_shared=is_shared)


def _initial_value(symbol: ir.Symbol, near: ir.Node) -> Any:
    if symbol.is_named_in("data"):
        return data_value(symbol, near)
    initial = symbol.clause("=")
    if initial is None:
        return None
    value, numeric = value_of(initial.operands[0]), type_of(symbol, near)
    if value is None:
        unsupported(near, f"the initial value of '{symbol.name}' could not be worked out")
    if isinstance(value, list):
        return [convert(element, numeric) for element in value]
    return convert(value, numeric)


def reset_components(symbol: ir.Symbol) -> set[tuple[str, ...]]:
    """The components that INTENT(OUT) frees or sets, of those that a host can keep."""
    paths: set[tuple[str, ...]] = set()
    for part in () if symbol.is_array else _components(symbol.datatype.element):
        name = part.name.lower()
        is_deferred = part.is_array and part.has("allocatable", "=>")
        if numeric_of(part.datatype) and (is_deferred or part.has("=")):
            paths.add((name,))
        elif not part.has("pointer", "allocatable"):
            paths |= {(name, *path) for path in reset_components(part)}
    return paths


def _components(datatype: object) -> list[ir.Symbol]:
    """Those that a type inherits, then its own."""
    block = datatype.type_definition if isinstance(datatype, ir.DataTypeSymbol) else None
    return [*_components(block.parent_type), *block.symbol_table.datasymbols] if block else []


def common_block(symbol: ir.Symbol) -> tuple[str, list[ir.Symbol]] | None:
    """The name of a variable's COMMON block, and the members that its scope lists."""
    clause = symbol.clause("common")
    if clause is None:
        return None
    return clause.detail.lower(), common_members(symbol.scope, clause.detail.lower())


def common_members(scope: ir.Scope, block: str) -> list[ir.Symbol]:
    declarations = (s for s in scope.symbol_table.statements if isinstance(s, ir.Declaration))
    return [
        entity.symbol
        for declaration in declarations
        for entity in declaration.entities
        if any(c.word == "common" and c.detail.lower() == block for c in entity.clauses)
    ]
