"""Getting an invoke's loops into the form in which the OpenCL scheduler can fuse them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

from psytrans import psyir as ir
from psytrans.analysis import Mode, Obstacle, effects_of, simplified
from psytrans.transformations.base import Transformation
from psytrans.transformations.primitives import expression, statements

_CHECK = "if (is_shifted) error stop 'the arrays of fields and grids must start at 1'"


@dataclass(eq=False, kw_only=True)
class GOArraysFromOneTrans(Transformation):
    """Take the arrays of an invoke's fields and grids to start at 1, and check that on entry.

    An inlined kernel's `u(i,j)` is `u%data(lbound(u%data, 1) + i - 1, ...)`, which hides from
    fusion that two fields have the same rows. It becomes `u%data(i,j)`.
    """

    action = "take these arrays to start at 1"

    def check(self, invoke: ir.Routine) -> Iterator[Obstacle]:
        effects = effects_of(invoke.nodes)
        for _, array in _lower_bounds(invoke):
            for access in effects_of(array).accesses:
                for other in effects.touching(access.variable):
                    if other.mode is Mode.RESHAPE and other.node.ancestor(ir.Loop):
                        yield Obstacle("not-invariant", other.node, f"{other} may move the array")

    def rewrite(self, invoke: ir.Routine) -> None:
        found = list(_lower_bounds(invoke))
        tests: dict[str, dict[str, ir.DataNode]] = defaultdict(dict)
        for call, array in found:
            test = expression("lower /= 1", lower=call)
            tests[array.debug_string().lower()][call.debug_string().lower()] = test
        subscripts = dict.fromkeys(_subscript_around(call) for call, _ in found)
        for call, _ in found:
            call.replace_with(ir.integer(1))
        for subscript in filter(None, subscripts):
            subscript.replace_with(simplified(subscript))
        either = partial(ir.BinaryOperation.create, ir.Operator.OR)
        for each in tests.values():
            invoke.children[0:0] = statements(_CHECK, is_shifted=reduce(either, each.values()))


def _lower_bounds(invoke: ir.Routine) -> Iterator[tuple[ir.IntrinsicCall, ir.Reference]]:
    """Each LBOUND(x, dim) of a whole array within one of the invoke's arguments."""
    for call in invoke.walk(ir.IntrinsicCall):
        if call.intrinsic is ir.Intrinsic.LBOUND and call.by_name.keys() == {"array", "dim"}:
            array = call.by_name["array"]
            if isinstance(array, ir.Reference) and array.member and array.symbol.is_argument:
                if not any(part.indices for part in array.path):
                    yield call, array


def _subscript_around(node: ir.Node) -> ir.DataNode | None:
    """The outermost of the operations around a node, if any are."""
    found = None
    while isinstance(node.parent, ir.Operation) and node.parent.operator.name in ("ADD", "SUB"):
        found = node = node.parent
    return found
