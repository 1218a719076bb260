"""Expressions and calls as the host evaluates them."""

from collections.abc import Sequence
from typing import cast

from psytrans import psyir as ir
from psytrans.analysis import Numeric, ObstacleError, constant_bounds, value_of
from psytrans.analysis.arithmetic import INTEGER, LOGICAL, LONG
from psytrans.analysis.expression_effects import is_variable
from psytrans.lowering.algebra import constant
from psytrans.lowering.callees import callee_of, is_vector_subscript, may_change
from psytrans.lowering.code import Body, Constant, Expr, Scalar
from psytrans.lowering.expressions import table_element, table_of
from psytrans.lowering.naming import Namer
from psytrans.lowering.places import Fact, Inquiry, Place, Stored, Written, type_of, unsupported
from psytrans.lowering.plan import HostCall, Section, Table
from psytrans.lowering.statements import Statements


class HostScope(Statements):
    """Lowers code that the host runs."""

    def __init__(self) -> None:
        super().__init__()
        self.names = Namer()

    def temporary(self, stem: str, numeric: Numeric) -> Scalar:
        return Scalar(numeric, self.names.fresh(f"t {stem}"))

    def written(self, node: ir.DataNode) -> Expr:
        """An expression that keeps its Fortran, so that either host can evaluate it."""
        try:
            value = self.expression(node)
        except ObstacleError as error:
            return Written(type_of(node), error.obstacle, node)
        return value if isinstance(value, Constant) else Written(value.type, value, node)

    def fixed_subscript(self, node: ir.DataNode) -> Expr | None:
        return self.written(node) if node.datatype.rank == 0 else None

    def scalar(self, place: Place, node: ir.Node) -> Expr:
        return Stored(place.type(node), place)

    def element(self, place: Place, indices: Sequence[Expr], node: ir.Node) -> Expr:
        if place.root.is_constant:
            return table_element(table_of(place.root, "table", node), place.root, indices)
        return Stored(place.type(node), place, tuple(indices))

    def fact(self, place: Place, fact: Fact, dimension: int, node: ir.Node) -> Expr:
        if fact in ("present", "allocated"):
            return Inquiry(LOGICAL, place, fact)
        if place.root.is_constant and (bounds := constant_bounds(place.root)):
            return constant(bounds[dimension][fact == "extent"])
        return Inquiry(LONG, place, fact, dimension)

    def function(self, call: ir.Call) -> Expr:
        return self._call(call)

    def subroutine(self, call: ir.Call) -> Body:
        return (self._call(call),)

    def array_section(self, node: ir.DataNode) -> Section:
        if not isinstance(node, ir.Reference) or not is_variable(node):
            unsupported(node, "this array or structure is not a variable, so it needs a temporary")
        place, subscripts = self.split(node)
        if place.root.is_constant:
            unsupported(node, "the host cannot pass on a named constant that is an array")
        spans = [
            self.array_section(index)
            if is_vector_subscript(index)
            else self.span(place, at, index, node)
            for at, index in enumerate(subscripts)
        ]
        return Section(place, tuple(spans))

    def actual(self, node: ir.DataNode) -> Expr | Section:
        """A scalar's value, or else the array or structure."""
        if node.datatype.rank and (table := _table(node)):
            return table
        if node.datatype.rank or isinstance(node.datatype, ir.DataTypeSymbol):
            return self.array_section(node)
        return self.expression(node)

    def _call(self, call: ir.Call) -> HostCall:
        routine, binding = callee_of(call)
        arguments: list[tuple[ir.Symbol, Expr | Section]] = []
        returned = []
        for dummy, actual in binding.items():
            is_text = dummy.datatype.category is ir.Category.CHARACTER
            if is_text and not dummy.has("optional") and not actual.walk(ir.Call):
                continue  # Such as a label for messages. Any use of it is refused where it stands.
            is_element = dummy.is_array and not actual.datatype.rank
            value = self.array_section(actual) if is_element else self.actual(actual)
            arguments.append((dummy, value))
            if isinstance(value, Stored) and isinstance(actual, ir.Reference) and may_change(dummy):
                returned.append((dummy, cast(Stored, self.repeatable(actual))))
        numeric = type_of(call) if routine.return_symbol else INTEGER
        return HostCall(numeric, routine, tuple(arguments), tuple(returned))


def _table(node: ir.DataNode) -> Table | None:
    values = value_of(node)
    if not isinstance(values, list):
        return None
    bounds = constant_bounds(node.symbol) if type(node) is ir.Reference else None
    if bounds is None and node.datatype.rank != 1:
        return None
    extents = [extent for _, extent in bounds] if bounds else [len(values)]
    return Table(type_of(node), tuple(values), tuple(extents))
