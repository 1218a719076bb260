"""What DATA and list-directed PRINT say. The tree keeps both as text."""

import re
from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import constant_bounds, value_of
from psytrans.analysis.arithmetic import convert, trip_count
from psytrans.fortran import parse_expression
from psytrans.lowering.places import type_of, unsupported

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|.""", re.S)
_TO_THE_TERMINAL = re.compile(
    r"\s*(?:print\s*\*|write\s*\(\s*(?:unit\s*=\s*)?[*6]\s*,\s*(?:fmt\s*=\s*)?\*\s*\))\s*,?", re.I
)
#: A variable, and the subscripts of one of its elements.
Item = tuple[ir.Symbol, tuple[int, ...]]


def _split(text: str, separator: str) -> list[str]:
    """The parts between the separators that stand outside brackets and strings."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in "([") - (token in ")]")
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def printed_items(block: ir.CodeBlock) -> list[str | ir.DataNode]:
    """The strings and expressions of `PRINT *` or `WRITE (*,*)`."""
    text = block.text
    start = _TO_THE_TERMINAL.match(text)
    if start is None:
        unsupported(block, "Python can write only list-directed output, to the terminal")
    items: list[str | ir.DataNode] = []
    for item in filter(None, _split(text[start.end() :], ",")):
        if re.fullmatch(r"""(?:'[^']*')+|(?:"[^"]*")+""", item):
            items.append(item[1:-1].replace(2 * item[0], item[0]))
        else:
            items.append(parse_expression(item, block.scope.symbol_table))
    return items


def data_value(symbol: ir.Symbol, near: ir.Node) -> Any:
    """What DATA statements give a variable; for an array a list, with 0 where they give nothing."""
    scope, given = symbol.scope, dict[tuple[int, ...], Any]()
    for block in (*scope.symbol_table.statements, *scope.stray_declarations):
        if isinstance(block, ir.CodeBlock) and block.kind == "data":
            given |= _given_to(symbol, block)
    numeric = type_of(symbol, near)
    values = [convert(given.get(at, 0), numeric) for at in _all_subscripts(symbol, near)]
    return values if symbol.is_array else values[0]


def _given_to(symbol: ir.Symbol, block: ir.CodeBlock) -> dict[tuple[int, ...], Any]:
    table, given = symbol.scope.symbol_table, {}
    parts = _split(block.text.strip()[len("data") :], "/")
    for names, listed in zip(parts[::2], parts[1::2], strict=False):
        objects = parse_expression(f"[{names.lstrip(',')}]", table)
        if not any(node.symbol is symbol for node in objects.walk(ir.Reference)):
            continue
        items = [item for node in objects.operands for item in _items(node, {}, block)]
        values = list(_values(listed, block))
        for (owner, at), value in zip(items, values + [0] * len(items), strict=False):
            if owner is symbol:
                given[at] = value
    if any(not isinstance(value, int | float | complex) for value in given.values()):
        unsupported(block, f"the values that this gives '{symbol.name}' could not be worked out")
    return given


def _values(listed: str, block: ir.CodeBlock) -> Iterator[Any]:
    table = block.scope.symbol_table
    for entry in _split(listed, ","):
        *repeats, value = (value_of(parse_expression(part, table)) for part in _split(entry, "*"))
        if None in repeats:
            unsupported(block, "a count here could not be worked out")
        yield from [value] * prod(repeats)


def _items(node: ir.Node, known: dict[ir.Symbol, int], block: ir.Node) -> Iterator[Item]:
    def number(operand: ir.Node) -> int:
        value = value_of(operand, known)
        if not isinstance(value, int):
            unsupported(block, "a subscript here could not be worked out")
        return value

    if isinstance(node, ir.ImpliedDo):
        start, stop, step = map(number, node.bounds.operands)
        for trip in range(trip_count(start, stop, step)):
            for inner in node.values:
                yield from _items(inner, known | {node.variable: start + trip * step}, block)
    elif type(node) is ir.Reference:
        yield from ((node.symbol, at) for at in _all_subscripts(node.symbol, block))
    elif isinstance(node, ir.ArrayReference):
        yield node.symbol, tuple(map(number, node.indices))
    else:
        unsupported(block, "only variables and their elements can be given values here")


def _all_subscripts(symbol: ir.Symbol, near: ir.Node) -> list[tuple[int, ...]]:
    """In Fortran's order. A scalar has one element, with no subscripts."""
    bounds = constant_bounds(symbol)
    if bounds is None:
        unsupported(near, f"the bounds of '{symbol.name}' could not be worked out")
    ranges = [range(lower, lower + extent) for lower, extent in reversed(bounds)]
    return [at[::-1] for at in product(*ranges)]
