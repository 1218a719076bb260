"""What a loop would put on each thread's stack, which is far smaller than the program's."""

from collections.abc import Iterator, Mapping

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, constant_size, integer_value, numeric_of, parallelism_of
from psytrans.analysis.control import routines_reached

#: Half of the 2 MiB that a thread gets when the program's own stack is unlimited.
SAFE_STACK_BYTES = 1 << 20


def stack_obstacles(loop: ir.Loop, most: int) -> Iterator[Obstacle]:
    """Why a thread might need more than so many bytes of stack to run a loop's iterations."""
    found = parallelism_of(loop)
    copied = [*found.private, *(reduction.symbol for reduction in found.reductions)]
    sizes = {symbol: stack_bytes(symbol) for symbol in copied}
    # OpenMP moves the fixed locals of callees to the stack. Those of varying size are on the heap.
    scopes = [*loop.walk(ir.Scope), *(routine for _, routine in routines_reached([loop]))]
    own = (symbol for scope in scopes for symbol in scope.symbol_table.datasymbols)
    sizes |= {symbol: stack_bytes(symbol) or 0 for symbol in own if symbol.is_automatic}
    for symbol in too_large(sizes, most):
        reason = f"a copy of '{symbol.name}' may not fit on a thread's stack"
        advice = f"make '{symbol.name}' an allocatable local variable"
        yield Obstacle("large-private", loop, reason, advice, proven=False, symbol=symbol)


def too_large(sizes: Mapping[ir.Symbol, int | None], most: int) -> Iterator[ir.Symbol]:
    """The variables of unknown size, and the largest ones, without which the rest would fit."""
    total = 0
    for symbol, size in sorted(sizes.items(), key=lambda item: item[1] or 0):
        total += size or 0
        if size is None or total > most:
            yield symbol


def stack_bytes(symbol: ir.Symbol) -> int | None:
    """The size of a variable, without what it keeps on the heap; None if it is not constant."""
    if symbol.has("allocatable", "pointer"):
        return 0
    count, each = constant_size(symbol), _element_bytes(symbol.datatype.element)
    return None if count is None or each is None else count * each


def _element_bytes(element: ir.DataType) -> int | None:
    if isinstance(element, ir.DataTypeSymbol) and (block := element.type_definition):
        parts = [stack_bytes(part) for part in block.symbol_table.datasymbols]
        parts += [_element_bytes(block.parent_type.datatype)] if block.parent_type else []
        return None if None in parts else sum(filter(None, parts))
    if isinstance(element, ir.ScalarType) and element.intrinsic is ir.Category.CHARACTER:
        length = element.length
        return integer_value(length) if isinstance(length, ir.Node) else length or 1
    numeric = numeric_of(element)
    return numeric.size if numeric else 16
