"""The scope of a kernel, and the map from the host's values to its parameters."""

from collections.abc import Hashable, Iterable
from typing import Literal, cast

from psytrans import psyir as ir
from psytrans.analysis import (
    Variable,
    effects_of,
    integer_value,
    invariance_obstacles,
    linear,
    may_overlap,
)
from psytrans.analysis.arithmetic import LONG
from psytrans.analysis.functional import functional_expression, source_range
from psytrans.lowering import code
from psytrans.lowering.algebra import constant, element_of, multiply
from psytrans.lowering.code import Array, Expr, Query, Scalar
from psytrans.lowering.device_scope import UNKNOWN_EXTENT, Layout, Need
from psytrans.lowering.functions import CallingScope, DeviceCode
from psytrans.lowering.host_scope import HostScope
from psytrans.lowering.nests import can_be_vector, may_fail_on_host
from psytrans.lowering.places import Fact, Inquiry, Place, Stored, unsupported
from psytrans.lowering.plan import Argument, Buffer, Launch, Scratch


class KernelScope(CallingScope):
    """Lowers the statements of one kernel."""

    def __init__(
        self, device: DeviceCode, host: HostScope, node: ir.Statement, private: Iterable[ir.Symbol]
    ) -> None:
        super().__init__(device, effects_of(node))
        self.host, self.node, self.private = host, node, frozenset(private)
        #: The parameters that stand for no place, with their arguments.
        self.extra: dict[Scalar | Array, Argument] = {}
        #: The arrays of which each work-item has a copy in scratch memory, with their sizes.
        self.copies: dict[Place, tuple[Array, Expr]] = {}
        #: The host's variables that it leaves values for.
        self.results: list[tuple[Stored, Scratch]] = []
        self._shared_bounds: dict[Hashable, Expr] = {}

    def is_vector(self, loop: ir.Loop) -> bool:
        target = self.device.target
        return target.kind == "cpu" and can_be_vector(loop, target.reproducible)

    def owns(self, place: Place) -> bool:
        scope = place.root.scope
        is_inner = (
            scope is not None and scope.is_descendant_of(self.node) and place.root.is_automatic
        )
        return is_inner or place.root in self.private

    def fixed_subscript(self, node: ir.DataNode) -> Expr | None:
        names = {reference.symbol for reference in node.walk(ir.Reference)}
        varying = {*self.shadowed, *(loop.variable for loop in self.node.walk(ir.Loop))}
        if node.datatype.rank != 0 or names & varying or invariance_obstacles(node, [self.node]):
            return None
        # The host works it out even if the kernel never would.
        return None if may_fail_on_host(node) else self.host.written(node)

    def given(self, stem: str, value: Expr) -> Expr:
        """A value that the host works out."""
        if isinstance(value, code.Constant):
            return value
        known = next((p for p, other in self.extra.items() if other == value), None)
        if not isinstance(known, Scalar):
            known = Scalar(value.type, self.names.user(stem))
            self.extra[known] = value
        return known

    def scratch(self, scratch: Scratch) -> Array:
        array = Array(scratch.type, self.names.user(scratch.name))
        self.extra[array] = scratch
        return array

    def result(self, place: Place) -> code.Set:
        """The statement that leaves a scalar's value for the host."""
        value = self.scalar(place, self.node)
        slot = Scratch(self.host.names.fresh(f"final {place}"), value.type, constant(1))
        self.results.append((Stored(value.type, place), slot))
        return code.Set(element_of(self.scratch(slot), 0), value)

    def outer_scalar(self, place: Place, node: ir.Node) -> Expr:
        for write in self.effects.touching(place.variable):
            if write.writes and write.variable != place.variable:
                unsupported(node, f"'{place}' may be changed through another name, by {write}")
        return self.parameter(Need(place, "value"), place.type(node))

    def outer_layout(self, place: Place, node: ir.Node) -> Layout:
        array = self.pointer(place, "global", node)
        return self._laid_out(place, array, self.parameter(Need(place, "offset"), LONG))

    def sized_at_run_time(self, place: Place, node: ir.Node) -> Layout:
        if place.root.scope.is_descendant_of(self.node):
            unsupported(
                node, f"'{place}' is declared inside the loop, and is large or sized at run time"
            )
        array = Array(place.type(node), self.names.user(str(place)))
        extents = range(place.rank)
        self.copies[place] = (
            array,
            multiply(*(Inquiry(LONG, place, "extent", at) for at in extents)),
        )
        size = multiply(*(self._bound(place, "extent", at) for at in extents))
        return self._laid_out(place, array, multiply(Query(LONG, "global_id"), size))

    def _laid_out(self, place: Place, array: Array, first: Expr) -> Layout:
        lowers = [self._bound(place, "lower", at) for at in range(place.rank)]
        return self.dense(array, first, lowers, lambda at: self._bound(place, "extent", at))

    def _bound(self, place: Place, what: Literal["lower", "extent"], at: int) -> Expr:
        """A lower bound or an extent. Arrays that are declared alike share one parameter."""
        symbol = place.array
        assert symbol is not None
        lower, upper = symbol.shape[at]
        declared = [lower] if what == "lower" else [lower, upper]
        key: Hashable = place, what, at
        is_declared = all(isinstance(bound, ir.DataNode) for bound in declared)
        if is_declared and not isinstance(symbol, ir.AssociateName):
            values = [integer_value(bound) for bound in declared]
            form = linear(lower) if what == "lower" else linear(upper) - linear(lower) + 1
            if form.value is not None and (what == "extent" or values[0] is not None):
                return constant(form.value if what == "lower" else max(0, form.value))
            # An empty array reports a lower bound of 1, so only arrays of one extent agree.
            if not symbol.has("optional") and isinstance(upper, ir.DataNode):
                key = symbol.scope, what, form, linear(upper) - linear(lower)
        if upper is ir.Extent.ASSUMED_SIZE and what == "extent":
            return UNKNOWN_EXTENT
        if key not in self._shared_bounds:
            self._shared_bounds[key] = self.bound_parameter(place, what, at)
        return self._shared_bounds[key]

    def arrays(self) -> list[Place]:
        return [need.place for need in self.parameters if need.what == "elements"]

    def launch(
        self,
        name: str,
        body: Iterable[code.Statement],
        items: Expr,
        group_size: int,
        disjoint: Iterable[tuple[Variable, Variable]] = (),
    ) -> Launch:
        """The finished kernel, with the host's argument for each of its parameters."""
        tested = {frozenset(pair) for pair in disjoint}
        pairs = [self._passing(need, held, tested) for need, held in self.parameters.items()]
        for held, argument in self.extra.items():
            parameter = code.Pointer(held, True, True) if isinstance(held, Array) else held
            pairs.append((parameter, argument))
        parameters = tuple(parameter for parameter, _ in pairs)
        path, lines = source_range(self.node)
        region = self.node.ancestor(ir.OpenCLRegion)
        kernel = code.Kernel(
            name,
            parameters,
            tuple(self.variables),
            (*self.preamble, *body),
            lines=lines,
            path=path,
            expression=self._expression(),
            vector_bytes=region.vector_bytes if region else None,
        )
        return Launch(kernel, items, group_size, tuple(argument for _, argument in pairs))

    def _passing(
        self, need: Need, held: Scalar | Array, tested: set[frozenset[Variable]]
    ) -> tuple[Scalar | code.Pointer, Argument]:
        """The parameter that stands for a place, and the host's argument for it."""
        place = need.place
        if isinstance(held, Array):
            is_written = self.is_written(place)
            is_alone = not any(self._may_clash(place, other, tested) for other in self.arrays())
            return code.Pointer(held, is_written, is_alone), Buffer(place, is_written)
        if need.what == "value":
            return held, Stored(held.type, place)
        return held, Inquiry(held.type, place, cast(Fact, need.what), need.dimension)

    def _expression(self) -> str:
        written = (write.variable.symbol for write in self.effects.writes)
        kept = [s.name for s in written if s not in self.private or s in self.reduced]
        return functional_expression([self.node], kept)

    def _may_clash(self, place: Place, other: Place, tested: set[frozenset[Variable]]) -> bool:
        pair = place.variable, other.variable
        if other == place or not may_overlap(*pair) or frozenset(pair) in tested:
            return False
        return self.is_written(place) or self.is_written(other)
