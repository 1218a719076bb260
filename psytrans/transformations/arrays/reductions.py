"""Reductions as loops that `parallelism_of` recognises: plain updates, and no early exit.

Each algorithm is written once, against a sweep. A sweep computes one result in scalars or, so
that the first index stays innermost, a whole column of results at a time.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from psytrans import psyir as ir
from psytrans.analysis import numeric_of, value_of
from psytrans.analysis.array_bounds import Bounds
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import dimension_of
from psytrans.psyir import Category, Intrinsic, Operator
from psytrans.transformations.arrays.blocks import (
    Block,
    Position,
    binary,
    call,
    may_be_huge,
    offset_of,
    variable,
    widened,
)
from psytrans.transformations.arrays.operands import LOCATIONS, PRODUCTS
from psytrans.transformations.arrays.variables import LONG
from psytrans.transformations.primitives import expression, statements

#: The variable that holds something for the result at a position.
Cell = Callable[[Position], ir.DataNode]

#: The value of `s` before any element, and its value once it has taken in `x`.
_FOLDS = {
    Intrinsic.SUM: ("0", "s + x"),
    Intrinsic.PRODUCT: ("1", "s * x"),
    Intrinsic.COUNT: ("0", "s + 1"),
    Intrinsic.ANY: (".false.", "s .or. x"),
    Intrinsic.ALL: (".true.", "s .and. x"),
    Intrinsic.PARITY: (".false.", "s .neqv. x"),
    Intrinsic.IALL: ("-1", "iand(s, x)"),
    Intrinsic.IANY: ("0", "ior(s, x)"),
    Intrinsic.IPARITY: ("0", "ieor(s, x)"),
    Intrinsic.MAXVAL: ("-huge(s) - 1", "max(s, x)"),
    Intrinsic.MINVAL: ("huge(s)", "min(s, x)"),
}
_EXTREMES = {Intrinsic.MAXLOC: Intrinsic.MAXVAL, Intrinsic.MINLOC: Intrinsic.MINVAL}


class Source(Protocol):
    """What gives the elements of the operands."""

    def at(self, node: ir.DataNode, position: Position, block: Block) -> ir.DataNode: ...
    def loop_bounds(self, node: ir.DataNode) -> Bounds: ...


class _Sweep:
    """The loops for the one result at a position."""

    def __init__(self, source: Source, node: ir.IntrinsicCall, at: Position, block: Block) -> None:
        self.source, self.node, self.at, self.block = source, node, at, block
        self.first, *others = node.by_name.values()
        self.bounds, self.dimension = source.loop_bounds(self.first), dimension_of(node)
        if node.intrinsic is Intrinsic.MATMUL:
            self.dimension = len(self.bounds) - 1
            self.bounds += source.loop_bounds(others[0])[1:]
        self.extents = [high - low + 1 for low, high in self.bounds]

    def cell(self, root: str, datatype: ir.DataType) -> Cell:
        symbol = self.block.variables.new(root, datatype)
        return lambda _: ir.Reference(symbol)

    @contextmanager
    def results(self, outer: Block | None = None) -> Iterator[tuple[Block, Position]]:
        yield outer or self.block, self.at

    @contextmanager
    def elements(self) -> Iterator[tuple[Block, Position, Position]]:
        """For each element that the mask selects: its result's position, and its own."""
        dimension = self.dimension
        bounds = self.bounds if dimension is None else [self.bounds[dimension]]
        with ExitStack() as stack:
            block, own = stack.enter_context(self.block.nest(bounds, dimension or 0))
            block, at = stack.enter_context(self.results(block))
            position = own if dimension is None else [*at[:dimension], *own, *at[dimension:]]
            mask = self.node.by_name.get("mask")
            if mask and (mask is not self.first or self.node.intrinsic is Intrinsic.COUNT):
                block = stack.enter_context(block.when(self.source.at(mask, position, block)))
            yield block, at, position

    def value(self, position: Position, block: Block) -> ir.DataNode:
        if self.node.intrinsic not in PRODUCTS:
            return self.source.at(self.first, position, block)
        rank = self.first.datatype.rank or 0
        left = self.source.at(self.first, position[:rank], block)
        right = self.source.at([*self.node.by_name.values()][1], position[rank - 1 :], block)
        category = self.first.datatype.category
        if category is Category.COMPLEX and self.node.intrinsic is Intrinsic.DOT_PRODUCT:
            left = call(Intrinsic.CONJG, left)
        return binary(Operator.AND if category is Category.BOOLEAN else Operator.MUL, left, right)

    def each_result(self, template: str, **cells: Cell) -> None:
        with self.results() as (block, at):
            block.add(*statements(template, **{name: cell(at) for name, cell in cells.items()}))


class _ColumnSweep(_Sweep):
    """The loops for all the results that differ only in their first index."""

    #: Makes an array of the result's shape.
    new_array: Callable[[str, ir.DataType], ir.Symbol]
    column: tuple[Form, Form]

    def cell(self, root: str, datatype: ir.DataType) -> Cell:
        symbol = self.new_array(root, datatype)
        return lambda at: ir.ArrayReference(symbol, [(index + 1).expression() for index in at])

    @contextmanager
    def results(self, outer: Block | None = None) -> Iterator[tuple[Block, Position]]:
        with (outer or self.block).nest([self.column]) as (block, own):
            yield block, own + self.at


def reduced(
    source: Source, node: ir.IntrinsicCall, at: Position, block: Block, into: Cell | None = None
) -> ir.DataNode:
    """One element of a reduction's result. `into` is a variable of its type to compute it in."""
    sweep = _Sweep(source, node, at, block)
    result = into or sweep.cell(f"{node.intrinsic.name.lower()}_value", node.datatype)
    _reduce(sweep, result)
    return result(at)


def reduce_by_columns(
    source: Source,
    node: ir.IntrinsicCall,
    target: ir.DataNode,
    block: Block,
    new_array: Callable[[str, ir.DataType], ir.Symbol],
) -> None:
    """Compute a reduction along a later dimension, in an array of its type and shape."""
    column, *others = source.loop_bounds(target)
    with block.nest(others, 1) as (inner, at):
        sweep = _ColumnSweep(source, node, at, inner)
        sweep.new_array, sweep.column = new_array, column
        _reduce(sweep, lambda position: source.at(target, position, inner))


def locate(source: Source, node: ir.IntrinsicCall, target: ir.DataNode, block: Block) -> None:
    """Store the subscripts that MAXLOC, MINLOC or FINDLOC gives without DIM."""
    sweep = _Sweep(source, node, [], block)
    datatype = LONG if may_be_huge(sweep.extents) else ir.INTEGER_TYPE
    symbol = block.variables.new("found_at", datatype)
    _location(sweep, lambda _: ir.Reference(symbol))
    some, none = block.nested(), block.nested()
    for at, index in enumerate(some.position_at(variable(symbol) - 1, sweep.extents)):
        some.assign(source.at(target, [Form(at)], some), (index + 1).expression())
        none.assign(source.at(target, [Form(at)], none), ir.integer(0))
    block.add(ir.IfBlock.create(expression("f > 0", f=symbol), some.statements, none.statements))


def _reduce(sweep: _Sweep, result: Cell) -> None:
    intrinsic = sweep.node.intrinsic
    if intrinsic is Intrinsic.NORM2:
        _norm(sweep, result)
    elif intrinsic in LOCATIONS:
        _location(sweep, result)
    elif intrinsic in PRODUCTS:
        is_logical = sweep.node.datatype.category is Category.BOOLEAN
        _fold(sweep, Intrinsic.ANY if is_logical else Intrinsic.SUM, result)
    else:
        _fold(sweep, intrinsic, result)


def _fold(sweep: _Sweep, intrinsic: Intrinsic, result: Cell) -> None:
    if intrinsic in _EXTREMES.values() and sweep.first.datatype.category is Category.REAL:
        _real_extreme(sweep, intrinsic, result)
        return
    initial, update = _FOLDS[intrinsic]
    sweep.each_result(f"s = {initial}", s=result)
    with sweep.elements() as (block, at, position):
        parts: dict[str, Any] = {"s": result(at)}
        if intrinsic is not Intrinsic.COUNT:
            parts["x"] = sweep.value(position, block)
        block.assign(result(at), expression(update, **parts))


def _real_extreme(sweep: _Sweep, intrinsic: Intrinsic, result: Cell) -> None:
    """As gfortran has it: NaNs are passed over, unless there is nothing else.

    The search starts from HUGE, which is right if nothing is selected. `seen` tells when all was
    NaN (1), or the best was infinite (2), and those values are then made from it.
    """
    beats, sign = (">", "-") if intrinsic is Intrinsic.MAXVAL else ("<", "")
    seen = sweep.cell("values_seen", ir.INTEGER_TYPE)
    sweep.each_result(f"s = {sign}huge(s); seen = 0", s=result, seen=seen)
    with sweep.elements() as (block, at, position):
        value = block.stored(
            "candidate", sweep.first.datatype.element, sweep.value(position, block)
        )
        update = f"""if (x {beats} s) s = x
            seen = max(seen, merge(3, merge(2, 1, x == x), x {beats}= {sign}huge(x)))"""
        block.add(*statements(update, s=result(at), seen=seen(at), x=value))
    ending = "if (seen == 1 .or. seen == 2) s = 2*s\nif (seen == 1) s = 0*s"
    sweep.each_result(ending, s=result, seen=seen)


def _norm(sweep: _Sweep, result: Cell) -> None:
    """The squares are scaled by the largest magnitude, so that they cannot overflow."""
    largest = sweep.cell("norm_scale", sweep.node.datatype)
    sweep.each_result("m = 1; s = 0", m=largest, s=result)
    with sweep.elements() as (block, at, position):
        value = sweep.value(position, block)
        block.add(*statements("if (abs(x) > m) m = abs(x)", m=largest(at), x=value))
    sweep.each_result("m = min(m, huge(m))", m=largest)
    with sweep.elements() as (block, at, position):
        value = sweep.value(position, block)
        block.add(*statements("s = s + (x/m)**2", s=result(at), m=largest(at), x=value))
    sweep.each_result("s = m*sqrt(s)", m=largest, s=result)


def _location(sweep: _Sweep, result: Cell) -> None:
    """First the value that is sought, then the least place that has it, counted from 1."""
    node, dimension, category = sweep.node, sweep.dimension, sweep.first.datatype.category
    test = "x .eqv. m" if category is Category.BOOLEAN else "x == m"
    best = sweep.cell("best_value", sweep.first.datatype) if node.intrinsic in _EXTREMES else None
    if best:
        _fold(sweep, _EXTREMES[node.intrinsic], best)
        test += " .or. m /= m" * (category is Category.REAL)
    is_backward = "back" in node.by_name and value_of(node.by_name["back"])
    sweep.each_result("s = 0" if is_backward else "s = huge(s)", s=result)
    with sweep.elements() as (block, at, position):
        before = offset_of(position, sweep.extents) if dimension is None else position[dimension]
        is_wide = dimension is None and may_be_huge(sweep.extents)
        number = widened(before + 1) if is_wide else (before + 1).expression()
        if (numeric := numeric_of(result(at))) != numeric_of(number):
            kind = numeric.kind if numeric else call(Intrinsic.KIND, result(at))
            number = expression("int(p, k)", p=number, k=kind)
        update = f"if ({test}) s = {'max' if is_backward else 'min'}(s, p)"
        value, sought = sweep.value(position, block), best(at) if best else node.by_name["value"]
        block.add(*statements(update, s=result(at), m=sought, x=value, p=number))
    if not is_backward:
        sweep.each_result("if (s == huge(s)) s = 0", s=result)
