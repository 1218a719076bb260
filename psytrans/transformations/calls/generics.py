"""The generic names that a routine relies on, including operators, which it never names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis.calls import may_accept
from psytrans.fortran.tokens import STRING, comparable

#: The actual arguments at each place where a generic is used; None where they are not known.
Usages = list[Sequence[ir.DataNode] | None]

_OPERATOR = re.compile(r"\.[a-z]+\.|\*\*|//|[=/<>]=|[-+*/<>]", re.I)


def generic_usages(nodes: list[ir.Node]) -> dict[str, Usages]:
    """By lower-case name, such as "operator(+)", how the nodes may use a generic."""
    usages: dict[str, Usages] = defaultdict(list)
    for node in nodes:
        if isinstance(node, ir.Operation) and node.operator is not ir.Operator.PARENTHESES:
            usages[f"operator({node.operator.spelling})"].append(node.operands)
        elif isinstance(node, ir.Assignment) and not node.is_pointer:
            usages["assignment(=)"].append((node.lhs, node.rhs))
        elif isinstance(node, ir.CodeBlock):
            for name in _opaque_generics(node):
                usages[name].append(None)
        elif type(node) is ir.Reference:
            call = node.parent
            actuals = call.arguments if isinstance(call, ir.Call) and call.routine is node else None
            usages[node.name.lower()].append(actuals)
    return dict(usages)


def _opaque_generics(block: ir.CodeBlock) -> Iterator[str]:
    if block.kind in ("format", "#"):
        return
    code = re.sub(STRING, "", " ".join(block.pieces))
    yield from (f"operator({comparable(token)})" for token in _OPERATOR.findall(code))
    types = [name.symbol.datatype.element for name in _names_in(block)]
    if all(isinstance(datatype, ir.ScalarType) for datatype in types):
        return
    if block.kind in ("read", "write", "print"):
        direction = "read" if block.kind == "read" else "write"
        yield from (f"{direction}(formatted)", f"{direction}(unformatted)")
    elif block.is_statement and block.kind in ("", "!$"):
        yield "assignment(=)"


def _names_in(block: ir.CodeBlock) -> list[ir.Reference]:
    return [name for name in block.walk(ir.Reference) if isinstance(name.symbol, ir.Symbol)]


def listed_specifics(block: ir.Interface) -> list[tuple[ir.Node, ir.Symbol]]:
    """The specific procedures of a generic interface block, each with the node that lists it."""
    nodes: list[Any] = block.walk((ir.Routine, ir.Reference), stop_type=ir.Routine)
    return [(node, node.symbol) for node in nodes]


def may_be_chosen(specific: ir.Symbol, usages: Usages) -> bool:
    """Whether one of the usages could resolve to a specific procedure."""
    return not specific.routines or any(
        actuals is None or may_accept(routine, actuals)
        for routine in specific.routines
        for actuals in usages
    )
