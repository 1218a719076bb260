"""Sums and products that are the same on every run, however many threads there are.

The iterations are cut into a fixed number of parts. Threads share out the parts, and one then
combines their results in order.
"""

from psytrans import psyir as ir
from psytrans.analysis import numeric_of, simplified
from psytrans.emit.sharing import Sharing, is_regrouped
from psytrans.errors import GenerationError
from psytrans.fortran import parse_statements

PARTS = 256


def fix_order(directive: ir.OMPDoDirective, sharing: Sharing) -> Sharing:
    """Rewrite a directive's loop, and return the sharing of the loop over its parts."""
    (loop,) = sharing.nest
    table, counter = loop.scope.symbol_table, loop.variable
    part, size, trips = (_like(counter, name, loop) for name in ("part", "part_size", "trips"))
    start, stop, step = (f"({bound.debug_string()})" for bound in loop.nodes[:3])
    opening, closing, combining = [], [], []
    private = [*sharing.private, counter, size, trips]
    for reduction in filter(is_regrouped, sharing.reductions):
        total, is_sum = reduction.symbol, reduction.operator is ir.Operator.ADD
        own = _like(total, f"{total.name[:50]}_part", loop)
        parts = _like(total, f"{total.name[:50]}_parts", loop, PARTS)
        loop.loop_body.substitute({total: own})
        private.append(own)
        opening.append(f"{own.name} = {0 if is_sum else 1}")
        closing.append(f"{parts.name}({part.name}) = {own.name}")
        operator = "+" if is_sum else "*"
        combining.append(f"{total.name} = {total.name} {operator} {parts.name}({part.name})")

    def over_parts(lines: list[str]) -> ir.Loop:
        text = "\n".join([f"do {part.name} = 1, {PARTS}", *lines, "end do"])
        (parsed,) = parse_statements(text, table)
        assert isinstance(parsed, ir.Loop)
        return parsed

    first = f"{start} + ({part.name} - 1)*{size.name}*{step}"
    last = f"{start} + (min({part.name}*{size.name}, {trips.name}) - 1)*{step}"
    outer = over_parts(
        [
            f"{trips.name} = ({stop} - {start} + {step})/{step}",
            f"{size.name} = ({trips.name} + {PARTS - 1})/{PARTS}",
            *opening,
            f"do {counter.name} = {first}, {last}\nend do",
            *closing,
        ]
    )
    bounds = outer.walk(ir.Loop)[1]
    loop.start_expr, loop.stop_expr = simplified(bounds.start_expr), simplified(bounds.stop_expr)
    loop.replace_with(outer)
    bounds.replace_with(loop)
    combination: ir.Node = over_parts(combining)
    if not isinstance(directive, ir.OMPParallelDirective):
        combination = ir.OMPSingleDirective.create([combination])
    assert directive.parent is not None
    directive.parent.addchild(combination, directive.position + 1)
    directive.nowait = False
    exact = [reduction for reduction in sharing.reductions if not is_regrouped(reduction)]
    return Sharing([outer], private, sharing.firstprivate, reductions=exact)


def _like(model: ir.Symbol, name: str, near: ir.Node, size: int = 0) -> ir.Symbol:
    """A new variable of the routine, of another's type and kind."""
    routine, numeric = near.ancestor(ir.Routine), numeric_of(model.datatype)
    if routine is None or numeric is None:
        raise GenerationError(f"{near.location}: the kind of '{model.name}' is not known")
    is_local = model.scope is routine and not model.is_import
    element = model.datatype if is_local else ir.ScalarType(numeric.category, numeric.kind)
    datatype = ir.ArrayType(element, [size]) if size else element
    symbol: ir.Symbol = routine.symbol_table.new_symbol(name, datatype=datatype)
    return symbol
