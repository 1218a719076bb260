"""Host expressions as Python, with Fortran's arithmetic."""

from ctypes import c_float
from math import inf, nan
from types import SimpleNamespace
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import Numeric, Obstacle, ObstacleError, arithmetic
from psytrans.lowering import algebra, code, plan
from psytrans.lowering.naming import Namer
from psytrans.lowering.places import Inquiry, Place, Stored, Written, unsupported
from psytrans.opencl.memory import Array, RunError
from psytrans.opencl.runtime import LeaveBlock
from psytrans.psyir import Category, Intrinsic, Operator

#: All that generated code can name.
NAMESPACE: dict[str, Any] = {
    "Array": Array,
    "Intrinsic": Intrinsic,
    "LeaveBlock": LeaveBlock,
    "RunError": RunError,
    "Structure": SimpleNamespace,
    "arithmetic": arithmetic,
    "single": lambda value: c_float(value).value,
    "inf": inf,
    "nan": nan,
    **{f"{c.name}{kind}": Numeric(c, kind) for c in Category for kind in (1, 2, 4, 8)},
}
_SPELLINGS = {Operator.NE: "!=", Operator.NOT: "not ", Operator.AND: "and", Operator.OR: "or"}
_SPELLINGS |= {Operator.EQV: "==", Operator.NEQV: "!="}


def is_static(symbol: ir.Symbol) -> bool:
    """Whether a variable keeps its value between calls."""
    return symbol.is_modulevar or symbol.is_static or symbol.has("common")


def attribute_of(symbol: ir.Symbol) -> str:
    """A variable's name in its frame, structure or the model's state."""
    name = symbol.name.lower().replace("$", "S")
    if common := symbol.clause("common"):
        return f"{Namer().fresh(common.detail)}C{name}_"
    if not is_static(symbol) or isinstance(symbol.scope, ir.TypeDefinition):
        return f"{name}_"
    units = [getattr(node, "name", "") for node in symbol.scope.ancestors(include_self=True)][:-1]
    return "M".join([*(Namer().fresh(unit) for unit in units), name]) + "_"


def _type_name(numeric: Numeric) -> str:
    return f"{numeric.category.name}{numeric.kind}"


class Expressions:
    """Spells the expressions of one routine, and notes which variables they use."""

    constant = staticmethod(algebra.constant)

    def __init__(
        self,
        routine: ir.Routine,
        functions: dict[ir.Routine, str],
        used: dict[ir.Symbol, set[tuple[str, ...]]],
    ) -> None:
        self.routine, self.functions, self.used = routine, functions, used

    def place(self, place: Place) -> str:
        root, symbols = place.root, place.symbols
        if any(symbol.is_array for symbol in symbols[:-1]) or isinstance(root, ir.AssociateName):
            unsupported(
                self.routine,
                f"'{place}' is part of an array of structures, or an associate name",
            )
        if not place.rank and symbols[-1].has("pointer", "allocatable"):
            unsupported(
                self.routine, f"Python cannot hold '{place}', a scalar pointer or allocatable"
            )
        self.used[root].add(place.variable.components)
        frame = "run.state" if is_static(root) else "v" if root.scope is self.routine else "v.host"
        return ".".join([frame, *map(attribute_of, symbols)])

    def assignment(self, target: code.Expr, value: str) -> str:
        if isinstance(target, Stored) and target.indices:
            return f"{self.place(target.place)}.set({value}, {self._listed(target.indices)})"
        return f"{self.text(target)} = {value}"

    def _listed(self, operands: tuple[code.Expr, ...]) -> str:
        return ", ".join([self.text(operand) for operand in operands])

    def text(self, expr: code.Expr) -> str:
        match expr:
            case code.Constant():
                value = expr.value
                return (
                    f"complex({value.real!r}, {value.imag!r})"
                    if expr.type.is_complex
                    else f"({value!r})"
                )
            case code.Scalar():
                return expr.name
            case Stored():
                if not expr.indices:
                    return self.place(expr.place)
                value = f"{self.place(expr.place)}.get({self._listed(expr.indices)})"
                return f"bool({value})" if expr.type.is_logical else value
            case code.Element():
                return f"{expr.array.values!r}[{self.text(expr.offset)}]"
            case Inquiry():
                return self._inquiry(expr)
            case Written():
                if isinstance(expr.value, Obstacle):
                    raise ObstacleError(expr.value)
                return self.text(expr.value)
            case code.Query():
                return "run.compute_units"
            case code.Select():
                parts = map(self.text, (expr.chosen, expr.condition, expr.otherwise))
                return "({} if {} else {})".format(*parts)
            case code.Convert():
                source = expr.operand.type
                if source.category is expr.type.category and source.kind < expr.type.kind:
                    return self.text(expr.operand)
                return f"arithmetic.convert({self.text(expr.operand)}, {_type_name(expr.type)})"
            case code.Builtin():
                if expr.intrinsic in (Intrinsic.MAX, Intrinsic.MIN) and expr.type.is_integer:
                    return f"{expr.intrinsic.name.lower()}({self._listed(expr.operands)})"
                if expr.intrinsic.description.evaluate is None:
                    unsupported(
                        self.routine, f"Python cannot compute {expr.intrinsic.name} outside a loop"
                    )
                types = f"{_type_name(expr.type)}, {_type_name(expr.operands[0].type)}"
                operands = self._listed(expr.operands)
                return f"arithmetic.call(Intrinsic.{expr.intrinsic.name}, {types}, {operands})"
            case plan.HostCall():
                return self._call(expr)
        assert isinstance(expr, code.Operation)
        return self._operation(expr)

    def _operation(self, expr: code.Operation) -> str:
        operator, operands = expr.operator, [self.text(operand) for operand in expr.operands]
        sign = _SPELLINGS.get(operator, operator.spelling)
        if operator in (Operator.DIV, Operator.POW):
            text = f"arithmetic.{arithmetic.OPERATIONS[operator].__name__}({', '.join(operands)})"
        else:
            text = (
                f"({sign}{operands[0]})"
                if len(operands) == 1
                else f"({f' {sign} '.join(operands)})"
            )
        if expr.type.kind == 4 and expr.type.is_real:
            return f"single({text})"
        return (
            f"arithmetic.convert({text}, COMPLEX4)"
            if expr.type.is_complex and expr.type.kind == 4
            else text
        )

    def _inquiry(self, inquiry: Inquiry) -> str:
        place = self.place(inquiry.place)
        return {
            "present": f"{place}present",
            "allocated": f"({place}.data is not None)",
            "offset": f"{place}.offset",
        }.get(inquiry.fact, f"{place}.{inquiry.fact}({inquiry.dimension})")

    def spans(self, section: plan.Section) -> str:
        listed = (
            ", ".join(self.text(part) if part else "None" for part in span)
            for span in section.spans
        )
        return f"[{', '.join(f'({span})' for span in listed)}]"

    def _call(self, call: plan.HostCall) -> str:
        arguments = []
        for dummy, actual in call.arguments:
            if isinstance(actual, code.Expr):
                value = self.text(actual)
            else:
                value = (
                    f"({self.place(actual.place)}, {self.spans(actual)})"
                    if actual.spans
                    else self.place(actual.place)
                )
            arguments.append(f"{attribute_of(dummy)!r}: {value}")
        returned = [
            f"{attribute_of(dummy)!r}: {self._store(target)}" for dummy, target in call.returned
        ]
        callee, result = call.routine, call.routine.return_symbol
        host = (
            "v"
            if callee.host is self.routine
            else "v.host"
            if isinstance(callee.host, ir.Routine)
            else "None"
        )
        tables = f"{{{', '.join(arguments)}}}, {{{', '.join(returned)}}}"
        key = attribute_of(result) if result else None
        return f"run.call({self.functions[callee]}, {host}, {tables}, {key!r})"

    def _store(self, target: Stored) -> str:
        """A function that stores a value. The subscripts are evaluated before the call."""
        if target.indices:
            indices = self._listed(target.indices)
            return f"lambda x, at=({indices},): {self.place(target.place)}.set(x, *at)"
        owner, _, name = self.place(target.place).rpartition(".")
        return f"lambda x: setattr({owner}, {name!r}, x)"
