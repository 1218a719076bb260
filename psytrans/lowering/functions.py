"""Called routines, as device functions. Each is lowered once, however many kernels call it."""

from functools import partial, reduce
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import (
    Effects,
    Variable,
    summary_of,
)
from psytrans.analysis.accesses import is_covered
from psytrans.analysis.aliases import has_component
from psytrans.analysis.arithmetic import INTEGER, LOGICAL
from psytrans.analysis.shapes import has_own_bounds
from psytrans.lowering import algebra, code
from psytrans.lowering.algebra import (
    constant,
    convert,
    extent_of,
    multiply,
    operation,
    select,
)
from psytrans.lowering.callees import (
    callee_of,
    is_contiguous_section,
    require_no_finalisation,
    takes_sequence,
)
from psytrans.lowering.code import Address, Array, Body, Expr, Scalar, Set, Space
from psytrans.lowering.device_scope import UNKNOWN_EXTENT, DeviceScope, Layout, Need
from psytrans.lowering.naming import Namer
from psytrans.lowering.places import Place, unsupported
from psytrans.lowering.plan import Target
from psytrans.lowering.statements import RETURN, block
from psytrans.psyir import Operator

_DEFERRED = ("allocatable", "pointer")


class Lowered(NamedTuple):
    function: code.Function
    #: What each of its parameters stands for, in the callee's terms.
    needs: tuple[Need, ...]
    summary: Effects


class DeviceCode:
    """What the kernels of one program share: a target, names, functions and constant tables."""

    def __init__(self, target: Target) -> None:
        self.target, self.names = target, Namer()
        self.tables: dict[ir.Symbol, Array] = {}
        self._functions: dict[object, Lowered | None] = {}

    def kernel_name(self, stem: str, role: str = "") -> str:
        """The stem may be another kernel's name. No OpenCL built-in has this ending."""
        return self.names.fresh(
            f"{stem.removesuffix('_kernel') if role else stem} {role}", "_kernel"
        )

    def function(
        self, routine: ir.Routine, spaces: dict[ir.Symbol, Space], call: ir.Call
    ) -> Lowered:
        """A routine, for array arguments in these address spaces."""
        key = (
            routine,
            frozenset((dummy, space) for dummy, space in spaces.items() if space != "global"),
        )
        if key not in self._functions:
            self._functions[key] = None
            try:
                self._functions[key] = _FunctionScope(self, routine, spaces, call).lower()
            finally:
                if self._functions[key] is None:
                    del self._functions[key]
        lowered = self._functions[key]
        if lowered is None:
            unsupported(call, f"'{routine.name}' is recursive, which OpenCL forbids")
        return lowered


class CallingScope(DeviceScope):
    """A device scope that can call functions."""

    def __init__(self, device: DeviceCode, effects: Effects) -> None:
        super().__init__(device.tables, effects)
        self.device = device

    def function(self, call: ir.Call) -> Expr:
        invoke, before, after = self._call(call)
        if before or after:
            unsupported(call, "this function changes an array element that it is passed")
        return invoke

    def subroutine(self, call: ir.Call) -> Body:
        invoke, before, after = self._call(call)
        return (*before, invoke, *after)

    def _call(self, call: ir.Call) -> tuple[code.Invoke, list[Set], list[Set]]:
        routine, binding = callee_of(call)
        arrays = {
            dummy: self._passed(dummy, actual)
            for dummy, actual in binding.items()
            if dummy.is_array
        }
        lowered = self.device.function(routine, {d: a.array.space for d, a in arrays.items()}, call)
        before: list[Set] = []
        after: list[Set] = []
        arguments = []
        for need, parameter in zip(lowered.needs, lowered.function.parameters, strict=True):
            root = need.place.root
            if root.is_argument and root.scope is routine and root not in binding:
                value = _absent(parameter)
            else:
                value = self._argument(need, binding.get(root), arrays.get(root), call)
            if isinstance(parameter, Scalar) and parameter.is_reference:
                is_copy = isinstance(binding.get(root), ir.Operation)
                if not isinstance(value, Address) and (is_copy or not isinstance(value, Scalar)):
                    value = self._copy(value, need.place.variable, lowered.summary, before, after)
                value = Address(value.type, value) if isinstance(value, Scalar) else value
            elif isinstance(value, Scalar) and value.is_reference:
                value = self._unless_absent(value, call)
            arguments.append(value)
        result = lowered.function.result
        invoke = code.Invoke(result.type if result else INTEGER, lowered.function, tuple(arguments))
        return invoke, before, after

    def _unless_absent(self, reference: Scalar, call: ir.Call) -> Expr:
        """A parameter's value. It may be passed on while it is absent, and so a null pointer."""
        root = next(need.place.root for need, held in self.parameters.items() if held == reference)
        if not root.has("optional"):
            return reference
        return select(self.fact(Place.of(root), "present", 0, call), reference, 0, reference.type)

    def _copy(
        self, value: Expr, dummy: Variable, summary: Effects, before: list[Set], after: list[Set]
    ) -> Scalar:
        """A variable to pass in place of a value or an element, which is copied in and out."""
        held = self.temporary(dummy.symbol.name, value.type)
        if isinstance(value, code.Element):
            # The callee may change a variable of the subscripts.
            offset = self.temporary("offset", algebra.LONG)
            before.append(Set(offset, value.offset))
            value = code.Element(value.type, value.array, offset)
            after.append(Set(value, held))
        is_read = any(read.variable == dummy for read in summary.exposed)
        if is_read or not is_covered(dummy, summary.defined):
            before.append(Set(held, value))
        return held

    def _argument(
        self, need: Need, actual: ir.DataNode | None, passed: Layout | None, call: ir.Call
    ) -> Expr:
        place = need.place
        if need.what == "present":
            return (
                self._presence(place.root, actual)
                if actual
                else self.fact(place, "present", 0, call)
            )
        if actual is not None and (place.variable.components or need.what == "allocated"):
            outer, subscripts = (
                self.split(actual) if isinstance(actual, ir.Reference) else (None, ())
            )
            if outer is None or subscripts or (outer.rank and place.variable.components):
                unsupported(actual, "this structure cannot be passed to a device function")
            place, actual, passed = place.within(outer), None, None
        if need.what == "value":
            return self.expression(actual) if actual else self.scalar(place, call)
        if need.what == "allocated":
            return self.fact(place, "allocated", 0, call)
        layout = passed or self.layout(place, call)
        if need.what == "elements":
            if passed is None and layout.array.space != "global":
                unsupported(
                    call, f"the callee reaches '{place}', which is private, without being passed it"
                )
            return Address(layout.array.type, layout.first)
        if need.what == "extent":
            return layout.extent(need.dimension)
        if need.what == "stride":
            return layout.strides[need.dimension]
        return (
            constant(1) if actual and not has_own_bounds(actual) else layout.lowers[need.dimension]
        )

    def _presence(self, dummy: ir.Symbol, actual: ir.DataNode) -> Expr:
        """An actual that is not allocated is absent too, unless its dummy can be allocated."""
        facts = []
        if type(actual) is ir.Reference and actual.symbol.has("optional"):
            facts.append(self.fact(Place.of(actual.symbol), "present", 0, actual))
        if isinstance(actual, ir.Reference) and not actual.path[-1].indices:
            last = actual.components()[-1]
            if last and last.has(*_DEFERRED) and not dummy.has(*_DEFERRED):
                facts.append(self.fact(self.split(actual)[0], "allocated", 0, actual))
        return reduce(partial(operation, Operator.AND), facts or [constant(True, LOGICAL)])

    def _passed(self, dummy: ir.Symbol, actual: ir.DataNode) -> Layout:
        """The elements that an array dummy is given."""
        if not isinstance(actual, ir.Reference):
            unsupported(actual, "this passes an array value, which needs a temporary")
        place, subscripts = self.split(actual)
        whole = self.layout(place, actual)
        is_sequence = takes_sequence(dummy)
        if not subscripts and (not is_sequence or len(dummy.shape) == place.rank == 1):
            return whole
        spans = (
            self.section(place, subscripts, actual)
            if subscripts
            else [(low, low, constant(1)) for low in whole.lowers]
        )
        first = whole.element([start for start, _, _ in spans]).offset
        ranges = [(at, span) for at, span in enumerate(spans) if span[1] is not None]
        strides = tuple(multiply(whole.strides[at], step) for at, (_, _, step) in ranges)
        if is_sequence and len(dummy.shape) == place.rank == 1 and not ranges:
            strides = whole.strides
        elif is_sequence and not len(dummy.shape) == len(ranges) == 1:
            if not (whole.is_contiguous and is_contiguous_section(subscripts)):
                unsupported(actual, "this section is not contiguous, so passing it needs a copy")
            strides = (constant(1),)

        def extent(at: int) -> Expr:
            start, stop, step = ranges[at][1]
            return extent_of(start, stop or start, step)

        return Layout(whole.array, first, strides, (constant(0),) * len(strides), extent)


def _absent(parameter: Scalar | code.Pointer) -> Expr:
    if isinstance(parameter, code.Pointer):
        return Address(parameter.array.type, None)
    return Address(parameter.type, None) if parameter.is_reference else constant(0, parameter.type)


class _FunctionScope(CallingScope):
    def __init__(
        self, device: DeviceCode, routine: ir.Routine, spaces: dict[ir.Symbol, Space], call: ir.Call
    ) -> None:
        summary = summary_of(routine)
        if summary is None:
            unsupported(call, f"'{routine.name}' holds a statement that is not understood")
        super().__init__(device, summary)
        self.routine, self.spaces = routine, spaces

    def lower(self) -> Lowered:
        routine = self.routine
        result = routine.return_symbol
        if result is not None and result.datatype.rank != 0:
            unsupported(routine, "this function's result is an array")
        require_no_finalisation(routine)
        for dummy in routine.symbol_table.argument_list:
            is_reset = dummy.has("allocatable") or has_component(dummy, "=", "=>", "allocatable")
            if is_reset and dummy.intent is ir.Intent.WRITE:
                unsupported(routine, f"'{dummy.name}' is reset on entry, as it is INTENT(OUT)")
        returned = self.scalar(Place.of(result), routine) if result else None
        assert returned is None or isinstance(returned, Scalar)
        name = self.leavable([RETURN, routine.end_label], "done")
        body = block(name, self.body(routine.nodes))
        parameters = tuple(
            code.Pointer(p, self.is_written(need.place)) if isinstance(p, Array) else p
            for need, p in self.parameters.items()
        )
        name = self.device.names.fresh(f"fn {routine.name}")
        function = code.Function(
            name, parameters, tuple(self.variables), (*self.preamble, *body), returned
        )
        return Lowered(function, tuple(self.parameters), self.effects)

    def owns(self, place: Place) -> bool:
        root = place.root
        routine = root.scope and root.scope.ancestor(ir.Routine, include_self=True)
        return routine is self.routine and root.is_automatic

    def fixed_subscript(self, node: ir.DataNode) -> Expr | None:
        return None

    def outer_scalar(self, place: Place, node: ir.Node) -> Expr:
        is_reference = self.is_written(place)
        return self.parameter(Need(place, "value"), place.type(node), is_reference)

    def outer_layout(self, place: Place, node: ir.Node) -> Layout:
        symbol = place.array
        assert symbol is not None
        is_dummy = symbol.is_argument and symbol.scope is self.routine
        array = self.pointer(
            place, self.spaces.get(symbol, "global") if is_dummy else "global", node
        )
        ranks = range(place.rank)
        if is_dummy and symbol.shape[0].lower is not ir.Extent.DEFERRED:
            lowers = [self._on_entry("lower", lower) for lower, _ in symbol.shape]
        else:
            lowers = [self.bound_parameter(place, "lower", at) for at in ranks]
        if not is_dummy or not takes_sequence(symbol):
            strides = [self.bound_parameter(place, "stride", at) for at in ranks]
            given = partial(self.bound_parameter, place, "extent")
            return self.strided(array, constant(0), lowers, given, strides, is_contiguous=False)

        def extent(at: int) -> Expr:
            upper = symbol.shape[at].upper
            if not isinstance(upper, ir.DataNode):
                return UNKNOWN_EXTENT
            return self.computed("extent", extent_of(lowers[at], self._on_entry("upper", upper)))

        stride = self.bound_parameter(place, "stride", 0) if place.rank == 1 else None
        return self.dense(array, constant(0), lowers, extent, stride)

    def _on_entry(self, stem: str, bound: ir.DataNode) -> Expr:
        """A declared bound. The variables in it may change later."""
        value = convert(self.expression(bound), algebra.LONG)
        if isinstance(value, Scalar):
            value = code.Convert(value.type, value)
        return self.computed(stem, value)

    def sized_at_run_time(self, place: Place, node: ir.Node) -> Layout:
        reason = f"'{place}' is local to '{self.routine.name}', and is large or sized at run time"
        unsupported(node, reason, "apply InlineTrans to the call")
