"""Expressions and calls as the host evaluates them."""

from collections.abc import Sequence

from psytrans import psyir as ir
from psytrans.analysis import Numeric, ObstacleError, Variable, summary_of
from psytrans.analysis.arithmetic import INTEGER, LOGICAL, LONG
from psytrans.analysis.expression_effects import is_variable
from psytrans.lowering.algebra import constant
from psytrans.lowering.code import Body, Constant, Expr, Scalar
from psytrans.lowering.expressions import constant_bounds, table_element, table_of
from psytrans.lowering.functions import callee_of
from psytrans.lowering.naming import Namer
from psytrans.lowering.places import Fact, Inquiry, Place, Stored, Written, type_of, unsupported
from psytrans.lowering.plan import HostCall, Section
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
        return Section(place, tuple(self.section(place, subscripts, node)) if subscripts else ())

    def _call(self, call: ir.Call) -> HostCall:
        routine, binding = callee_of(call)
        summary = summary_of(routine)
        arguments: list[tuple[ir.Symbol, Expr | Section]] = []
        returned = []
        for dummy, actual in binding.items():
            if dummy.is_array or isinstance(dummy.datatype, ir.DataTypeSymbol):
                arguments.append((dummy, self.array_section(actual)))
                continue
            value = self.expression(actual)
            arguments.append((dummy, value))
            writes = [write.variable for write in summary.writes] if summary else [Variable(dummy)]
            if (
                Variable(dummy) in writes
                and isinstance(value, Stored)
                and isinstance(actual, ir.Reference)
            ):
                returned.append((dummy, value))
        numeric = type_of(call) if routine.return_symbol else INTEGER
        return HostCall(numeric, routine, tuple(arguments), tuple(returned))
