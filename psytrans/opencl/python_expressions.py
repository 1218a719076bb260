"""Host expressions as Python, with Fortran's arithmetic."""

from collections.abc import Callable
from ctypes import c_float
from itertools import takewhile
from math import inf, isfinite, nan
from types import SimpleNamespace
from typing import Any

import numpy as np

from psytrans import psyir as ir
from psytrans.analysis import Numeric, Obstacle, ObstacleError, arithmetic
from psytrans.lowering import code, plan
from psytrans.lowering.algebra import walk
from psytrans.lowering.callees import keeps_gaps
from psytrans.lowering.declared import common_block
from psytrans.lowering.places import Inquiry, Place, Stored, Written, unsupported
from psytrans.opencl.memory import Array, RunError, dtype_of
from psytrans.opencl.run import LeaveBlock, clock, print_list
from psytrans.psyir import Category, Intrinsic, Operator


def _whole(value: Any, numeric: Numeric) -> Any:
    """A real as an integer. NaN and infinity give the least one, as on common processors."""
    if isfinite(value.real):
        return arithmetic.convert(value, numeric)
    return -(2 ** (8 * numeric.kind - 1))


#: All that generated code can name.
NAMESPACE: dict[str, Any] = {
    "Array": Array,
    "Intrinsic": Intrinsic,
    "LeaveBlock": LeaveBlock,
    "RunError": RunError,
    "Structure": SimpleNamespace,
    "arithmetic": arithmetic,
    "single": lambda value: c_float(value).value,
    "clock": clock,
    "whole": _whole,
    "wrap": lambda value, half: (value + half) % (2 * half) - half,
    "print_list": print_list,
    "float32": np.float32,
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
    """A variable's name in its frame, structure or the model's state. Capitals join its parts."""
    if common := symbol.has("common") and common_block(symbol):
        block, members = common
        return f"C{_plain(block)}C{members.index(symbol)}_"
    name, scope = _plain(symbol.name), symbol.scope
    if isinstance(scope, ir.TypeDefinition):
        return f"{name}_"
    nodes = list(scope.ancestors(include_self=True))
    units = [node for node in nodes if isinstance(node, ir.Routine | ir.Container)]
    for construct in takewhile(lambda node: node is not units[0], nodes):
        name += f"B{construct.position}"
    for unit in units[:-1] if is_static(symbol) else ():
        name += f"M{_plain(unit.name)}"
    return f"{name}_"


def _plain(name: str) -> str:
    return name.lower().replace("$", "S")


def routine_of(symbol: ir.Symbol) -> ir.Routine | None:
    """The routine in whose frame a variable is."""
    routine: ir.Routine | None = symbol.scope.ancestor(ir.Routine, include_self=True)
    return routine


def _type_name(numeric: Numeric) -> str:
    return f"{numeric.category.name}{numeric.kind}"


def _may_overflow(expr: code.Operation) -> bool:
    """Hashes and random numbers rely on it. The sums of indices, which are 64-bit, cannot."""
    if expr.type.kind < 8 or expr.operator in (Operator.MUL, Operator.POW):
        return True
    wide = (part for part in walk(expr) if isinstance(part, code.Expr) and part.type == expr.type)
    return any(
        abs(part.value) >= 2**31
        if isinstance(part, code.Constant)
        else isinstance(part, Stored | plan.HostCall)
        for part in wide
    )


class PythonExpressions:
    """Spells the expressions of one routine, and notes which variables they use."""

    def __init__(
        self,
        routine: ir.Routine,
        function_for: Callable[[ir.Routine], str],
        used: dict[ir.Symbol, set[tuple[str, ...]]],
    ) -> None:
        self.routine, self.function_for, self.used = routine, function_for, used
        #: The associate names of scalars and structures, with what each stands for.
        self.aliases: dict[ir.Symbol, Place] = {}
        #: The associate names of elements. Each is held as an array that starts there.
        self.elements: set[ir.Symbol] = set()

    def resolved(self, place: Place) -> Place:
        return place.within(self.aliases[place.root]) if place.root in self.aliases else place

    def place(self, place: Place) -> str:
        place = self.resolved(place)
        root, symbols = place.root, place.symbols
        if any(symbol.is_array for symbol in symbols[:-1]):
            unsupported(self.routine, f"'{place}' is part of an array of structures")
        if not place.rank and symbols[-1].has("pointer", "allocatable"):
            unsupported(
                self.routine, f"Python cannot hold '{place}', a scalar pointer or allocatable"
            )
        if not isinstance(root, ir.AssociateName):
            self.used[root].add(place.variable.components)
        frame = "v" if routine_of(root) is self.routine else "v.host"
        return ".".join(["run.state" if is_static(root) else frame, *map(attribute_of, symbols)])

    def _indices(self, stored: Stored) -> str:
        """The subscripts of an element; "" for a plain scalar."""
        is_element = self.resolved(stored.place).root in self.elements
        return "1" if is_element else self._listed(stored.indices)

    def assignment(self, target: code.Expr, value: str) -> str:
        if isinstance(target, Stored) and (indices := self._indices(target)):
            return f"{self.place(target.place)}.set({value}, {indices})"
        return f"{self.text(target)} = {value}"

    def _listed(self, operands: tuple[code.Expr, ...]) -> str:
        return ", ".join([self.text(operand) for operand in operands])

    def text(self, expr: code.Expr) -> str:
        match expr:
            case code.Constant() if expr.type.is_complex:
                return f"complex({expr.value.real!r}, {expr.value.imag!r})"
            case code.Constant():
                return f"({expr.value!r})"
            case code.Scalar():
                return expr.name
            case Stored():
                if not (indices := self._indices(expr)):
                    return self.place(expr.place)
                value = f"{self.place(expr.place)}.get({indices})"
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
                is_truncated = expr.type.is_integer and not source.is_integer
                function = "whole" if is_truncated else "arithmetic.convert"
                return f"{function}({self.text(expr.operand)}, {_type_name(expr.type)})"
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
            case plan.Table():
                bounds = [(1, extent) for extent in expr.extents]
                return f"run.table({dtype_of(expr.type).str!r}, {bounds}, {list(expr.values)!r})"
            case plan.Clock():
                return f"clock({expr.reading!r}, {_type_name(expr.type)})"
            case plan.HostCall():
                return self._call(expr)
        assert isinstance(expr, code.Operation)
        return self._operation(expr)

    def _operation(self, expr: code.Operation) -> str:
        operator, operands = expr.operator, [self.text(operand) for operand in expr.operands]
        sign = _SPELLINGS.get(operator, operator.spelling)
        if operator in (Operator.DIV, Operator.POW):
            text = f"arithmetic.{arithmetic.OPERATIONS[operator].__name__}({', '.join(operands)})"
        elif len(operands) == 1:
            text = f"({sign}{operands[0]})"
        else:
            text = f"({operands[0]} {sign} {operands[1]})"
        if expr.type.kind == 4 and expr.type.is_real:
            return f"single({text})"
        if expr.type.kind == 4 and expr.type.is_complex:
            return f"arithmetic.convert({text}, COMPLEX4)"
        if expr.type.is_integer and _may_overflow(expr):
            return f"wrap({text}, {2 ** (8 * expr.type.kind - 1):#x})"
        return text

    def _inquiry(self, inquiry: Inquiry) -> str:
        place = self.place(inquiry.place)
        return {
            "present": f"{place}present",
            "allocated": f"({place}.data is not None)",
            "offset": f"{place}.offset",
        }.get(inquiry.fact, f"{place}.{inquiry.fact}({inquiry.dimension})")

    def section(self, section: plan.Section) -> str:
        spans = [
            f"{self.section(span)}.values().tolist()"
            if isinstance(span, plan.Section)
            else f"({', '.join(self.text(part) if part else 'None' for part in span)})"
            for span in section.spans
        ]
        whole = self.place(section.place)
        return f"{whole}.section([{', '.join(spans)}])" if spans else whole

    def value(self, thing: code.Expr | plan.Section) -> str:
        return self.text(thing) if isinstance(thing, code.Expr) else self.section(thing)

    def _actual(self, dummy: ir.Symbol, actual: code.Expr | plan.Section) -> str:
        text = self.value(actual)
        if dummy.is_array and not dummy.has("allocatable") and not keeps_gaps(dummy):
            text = f"[{text}]"
        if isinstance(actual, Stored | plan.Section) and dummy.has("optional"):
            root = self.resolved(actual.place).root
            if root.has("optional"):
                return f"({text} if {self.place(Place.of(root))}present else None)"
        return text

    def _call(self, call: plan.HostCall) -> str:
        arguments = [
            f"{attribute_of(dummy)!r}: {self._actual(dummy, actual)}"
            for dummy, actual in call.arguments
        ]
        returned = [
            f"{attribute_of(dummy)!r}: {self._store(target)}" for dummy, target in call.returned
        ]
        callee, result = call.routine, call.routine.return_symbol
        host = "None"
        if isinstance(callee.host, ir.Routine):
            host = "v" if callee.host is self.routine else "v.host"
        tables = f"{{{', '.join(arguments)}}}, {{{', '.join(returned)}}}"
        key = attribute_of(result) if result else None
        return f"run.call({self.function_for(callee)}, {host}, {tables}, {key!r})"

    def _store(self, target: Stored) -> str:
        """A function that stores a value. The subscripts are evaluated before the call."""
        if indices := self._indices(target):
            return f"lambda x, at=({indices},): {self.place(target.place)}.set(x, *at)"
        owner, _, name = self.place(target.place).rpartition(".")
        return f"lambda x: setattr({owner}, {name!r}, x)"
