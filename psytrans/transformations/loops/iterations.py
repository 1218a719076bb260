"""Expressions for the values that a loop's counter takes. None overflows unless the loop does."""

from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import difference, effects_of, integer_value, numeric_of, simplified
from psytrans.psyir.type_clauses import as_expression
from psytrans.transformations.primitives import expression

WIDE = ir.ScalarType(ir.Category.INTEGER, 8)


def in_kind(value: ir.DataNode | int, counter: ir.Symbol) -> ir.DataNode:
    """A new expression for a value, converted as assigning it to a counter would convert it."""
    node = as_expression(value)
    # A node knows its type best where it stands.
    typed = value if isinstance(value, ir.Node) else node
    wanted = numeric_of(counter.datatype)
    if typed.datatype == counter.datatype or (wanted and numeric_of(typed) == wanted):
        return node
    if wanted and isinstance(node, ir.Literal) and node.category is ir.Category.INTEGER:
        kind: Any = ir.Precision.UNDEFINED if wanted.kind == 4 else wanted.kind
        return ir.Literal(node.value, ir.ScalarType(ir.Category.INTEGER, kind))
    if wanted and wanted.kind == 4:
        return expression("int(value)", value=node)
    return expression("int(value, kind(counter))", value=node, counter=counter)


def fits(value: int, counter: ir.Symbol) -> bool:
    """Whether a counter can hold a value. One of unknown kind is taken to be a small one."""
    numeric = numeric_of(counter.datatype)
    return bool(abs(value) < 2 ** (8 * (numeric.kind if numeric else 2) - 1))


def _widened(value: ir.DataNode | ir.Symbol | int) -> ir.DataNode:
    node = as_expression(value)
    if isinstance(node, ir.Literal):
        return ir.Literal(node.value, WIDE)
    return node if node.datatype == WIDE else expression("int(value, 8)", value=node)


class Iterations:
    """A loop's bounds, as they are now. What it builds is right wherever they keep their values."""

    def __init__(self, loop: ir.Loop) -> None:
        self.counter = loop.variable
        self.start = in_kind(loop.start_expr, self.counter)
        self.stop = in_kind(loop.stop_expr, self.counter)
        self.step = in_kind(loop.step_expr, self.counter)
        #: The step, if it is constant.
        self.stride = integer_value(loop.step_expr)
        self.first = integer_value(loop.start_expr)
        #: The number of trips, if it is constant.
        self.count: int | None = None
        gap = difference(loop.stop_expr, loop.start_expr)
        if gap is not None and self.stride and not effects_of(loop.nodes[:2]).writes:
            self.count = max(0, gap // self.stride + 1)
        lowest = integer_value(loop.stop_expr) if (self.stride or 0) < 0 else self.first
        is_one_sided = bool(self.stride) and lowest is not None and lowest >= 0
        is_short = gap is not None and fits(gap, self.counter)
        is_wide = fits(2**62, self.counter)
        #: Whether the counter can hold `stop - start`. It cannot, from -100_1 to 100_1.
        self.holds_span = is_one_sided or is_short or is_wide or self.first in (0, 1)

    def build(self, template: str, **parts: ir.DataNode | ir.Symbol | int) -> ir.DataNode:
        """An expression in `start`, `stop` and `step`. Integers take the counter's kind.

        `nearer` and `further` stand for MIN and MAX, as seen along a constant step.
        """
        template = self._directed(template)
        typed = {
            name: in_kind(part, self.counter) if isinstance(part, int) else part
            for name, part in parts.items()
        }
        return expression(template, start=self.start, stop=self.stop, step=self.step, **typed)

    def _directed(self, template: str) -> str:
        nearer, further = ("max", "min") if (self.stride or 0) < 0 else ("min", "max")
        return template.replace("nearer", nearer).replace("further", further)

    def spanning(self, template: str, **parts: ir.DataNode | ir.Symbol | int) -> ir.DataNode:
        """As `build`, in a kind that can hold `stop - start`."""
        if self.holds_span:
            return self.build(template, **parts)
        parts |= {"start": self.start, "stop": self.stop, "step": self.step}
        wide = {name: _widened(part) for name, part in parts.items()}
        return expression(self._directed(template), **wide)

    def across(self, template: str, **parts: ir.DataNode | ir.Symbol | int) -> ir.DataNode:
        """A value of the counter's kind, on the way to which `stop - start` is needed."""
        value = self.spanning(template, **parts)
        return value if self.holds_span else in_kind(value, self.counter)

    def moved(self, value: ir.DataNode, steps: int) -> ir.DataNode:
        """A value that lies some steps further on."""
        if self.stride:
            return self.offset(value, steps * self.stride)
        return simplified(self.build("value + steps*step", value=value, steps=steps))

    def offset(self, value: ir.DataNode, distance: int) -> ir.DataNode:
        if not distance:
            return value.copy()
        template = "value + distance" if distance > 0 else "value - distance"
        if not fits(distance, self.counter):
            total = expression(template, value=_widened(value), distance=_widened(abs(distance)))
            return in_kind(total, self.counter)
        total = self.build(template, value=value, distance=abs(distance))
        return simplified(total) if self.counter.datatype == ir.INTEGER_TYPE else total

    def has_trips(self) -> ir.DataNode:
        if not self.stride:
            return self.build("merge(start <= stop, start >= stop, step > 0)")
        return self.build("start <= stop" if self.stride > 0 else "start >= stop")

    def last(self) -> ir.DataNode:
        """The counter's value in the last trip, if there is one."""
        if self.stride in (1, -1):
            return self.stop.copy()
        if self.count:
            return self.moved(self.start, self.count - 1)
        return self.across("stop - mod(stop - start, step)")

    def final(self) -> ir.DataNode:
        """The value that the loop leaves in its counter."""
        if self.count is not None:
            return self.moved(self.start, self.count)
        beyond = self.moved(self.last(), 1)
        if self.stride in (1, -1):
            return self.build("further(start, beyond)", beyond=beyond)
        return self.build("merge(beyond, start, runs)", beyond=beyond, runs=self.has_trips())
