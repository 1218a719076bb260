"""How each array operation uses its operands, and which operations can be taken apart."""

from enum import Enum

from psytrans import psyir as ir
from psytrans.analysis import (
    effects_of,
    integer_value,
    refuse,
    value_of,
)
from psytrans.analysis.calls import dummies_for
from psytrans.analysis.expression_effects import is_overloaded
from psytrans.analysis.shapes import Shapes, UnknownShapeError, dimension_of, is_elemental
from psytrans.psyir import Intrinsic, Operator
from psytrans.psyir.intrinsics import DIVISION_COST, FUNCTION_COST

GATHERS = frozenset(
    {Intrinsic.RESHAPE, Intrinsic.TRANSPOSE, Intrinsic.SPREAD, Intrinsic.CSHIFT, Intrinsic.EOSHIFT}
)
LOCATIONS = frozenset({Intrinsic.MAXLOC, Intrinsic.MINLOC, Intrinsic.FINDLOC})
PRODUCTS = frozenset({Intrinsic.DOT_PRODUCT, Intrinsic.MATMUL})
REDUCTIONS = LOCATIONS | PRODUCTS | {i for i in Intrinsic if i.description.shape == "reduced"}
_DEAR_OPERATORS = {Operator.DIV: DIVISION_COST, Operator.POW: FUNCTION_COST}
#: Choosing among more items of a constructor than this takes too many branches.
MAX_CHOICES = 4
#: An operand that is used many times over is stored first if it costs more than this.
MAX_REPEATED_COST = 2


class Use(Enum):
    """How the elements of a result draw on those of an operand."""

    ALIGNED = "each on the one at its own position"
    MOVED = "on each at most once, at some position"
    REPEATED = "on each many times"
    SHAPE = "not at all: it gives the result's shape"


def require_rank(node: ir.DataNode) -> None:
    if node.datatype.rank is None:
        reason = "it is not known whether this is a scalar or an array"
        refuse("unknown-rank", node, reason, "give the folders of its modules with -I")


def is_reduction(node: ir.Node) -> bool:
    return isinstance(node, ir.IntrinsicCall) and node.intrinsic in REDUCTIONS


def operands_of(node: ir.DataNode) -> list[tuple[ir.DataNode, Use]] | None:
    """The operands of an array expression or a reduction; None if it has to be computed whole."""
    if isinstance(node, ir.Reference):
        use = Use.MOVED if node.datatype.rank == 1 else Use.REPEATED
        return [(index, use) for part in node.path for index in part.indices]
    if isinstance(node, ir.ImpliedDo):
        return [(node.bounds, Use.SHAPE)]
    if isinstance(node, ir.ArrayConstructor):
        return [(item, Use.MOVED) for item in node.operands] if _is_regular(node) else None
    if isinstance(node, ir.Operation):
        return None if is_overloaded(node) else [(part, Use.ALIGNED) for part in node.operands]
    if not isinstance(node, ir.Call) or _passes_on_absence(node):
        return None
    if is_elemental(node):
        is_pure = (
            isinstance(node, ir.IntrinsicCall) or node.is_statement or not effects_of(node).writes
        )
        return [(argument, Use.ALIGNED) for argument in node.arguments] if is_pure else None
    if isinstance(node, ir.IntrinsicCall) and _is_understood(node):
        return [(argument, _use(node, name)) for name, argument in node.by_name.items()]
    return None


def _use(call: ir.IntrinsicCall, name: str) -> Use:
    if name in ("shape", "order", "dim", "kind"):
        return Use.SHAPE
    repeats = call.intrinsic in (Intrinsic.SPREAD, Intrinsic.MATMUL, Intrinsic.NORM2)
    repeats = repeats or call.intrinsic in (Intrinsic.MAXLOC, Intrinsic.MINLOC)
    return Use.REPEATED if repeats or name in ("shift", "boundary", "pad") else Use.MOVED


def _is_regular(constructor: ir.ArrayConstructor) -> bool:
    """Whether each implied DO gives a fixed number of scalars a trip, without side effects."""
    for loop in constructor.walk(ir.ImpliedDo):
        if any(v.datatype.rank != 0 and not isinstance(v, ir.ImpliedDo) for v in loop.values):
            return False
        outer = {n.variable for n in loop.ancestors() if isinstance(n, ir.ImpliedDo)}
        if any(used.symbol in outer | {loop.variable} for used in loop.bounds.walk(ir.Reference)):
            return False
        if loop.walk(ir.CodeBlock) or effects_of(loop).writes:
            return False
        if any(other.variable is loop.variable for other in loop.walk(ir.ImpliedDo)[1:]):
            return False
    return bool(constructor.nodes)


def _is_understood(call: ir.IntrinsicCall) -> bool:
    arguments = call.by_name
    if call.intrinsic not in GATHERS | REDUCTIONS or call.datatype.rank is None:
        return False
    if "dim" in arguments and integer_value(arguments["dim"]) is None:
        return False
    if any(value_of(arguments[name]) is None for name in ("order", "back") if name in arguments):
        return False
    if call.intrinsic is Intrinsic.RESHAPE:
        try:
            Shapes().vector(arguments["shape"])
        except UnknownShapeError:
            return False
        return not effects_of(arguments["shape"]).writes
    first = next(iter(arguments.values()))
    is_numeric = first.datatype.category not in (None, ir.Category.CHARACTER)
    return is_numeric or call.intrinsic in GATHERS - {Intrinsic.EOSHIFT}


def _passes_on_absence(call: ir.Call) -> bool:
    """Whether an argument may be absent, so that it cannot be subscripted or tested."""
    words = ["optional"]
    if isinstance(call, ir.IntrinsicCall):
        required = {"shift", "shape", "ncopies", "value", "matrix_b", "vector_b"}
        named = list(call.by_name.items())[1:]
        if call.intrinsic.is_elemental:
            named = [(n, a) for n, a in named if a.datatype.rank and n != "a2"]
            named = named if call.intrinsic in (Intrinsic.MAX, Intrinsic.MIN) else []
        optional = [argument for name, argument in named if name not in required]
    else:
        arrays = [argument for argument in call.arguments if argument.datatype.rank]
        optional = [a for a in arrays if any(d.has("optional") for d in dummies_for(a, call))]
        words += ["allocatable", "pointer"]
    whole = [a for a in optional if isinstance(a, ir.Reference) and not a.path[-1].indices]
    return any(symbol and symbol.has(*words) for a in whole for symbol in a.components())


def needs_own_nest(node: ir.DataNode) -> bool:
    """Whether an array is much cheaper to compute whole than one element at a time."""
    if isinstance(node, ir.ArrayConstructor):
        return len(node.nodes) > MAX_CHOICES
    if not isinstance(node, ir.IntrinsicCall) or not is_reduction(node) or not node.datatype.rank:
        return False
    if node.intrinsic is Intrinsic.MATMUL:
        return node.by_name["matrix_a"].datatype.rank == 2
    return dimension_of(node) != 0


def is_stored_first(node: ir.DataNode, use: Use) -> bool:
    """Whether an array operand cannot be computed an element at a time, or should not be."""
    is_dear = use is Use.REPEATED and cost_of(node) > MAX_REPEATED_COST
    return is_dear or operands_of(node) is None or needs_own_nest(node)


def cost_of(node: ir.DataNode) -> int:
    """Roughly the work that one element of an array expression takes, apart from loads."""
    if not node.datatype.rank or isinstance(node, ir.Range):
        return 0
    operands = operands_of(node)
    if operands is None or is_reduction(node) or type(node) is ir.Call:
        return 8 * FUNCTION_COST
    own = 0
    if isinstance(node, ir.Operation) and node.operator is not Operator.PARENTHESES:
        is_square = node.operator is Operator.POW and integer_value(node.operands[1]) == 2
        own = 1 if is_square else _DEAR_OPERATORS.get(node.operator, 1)
    elif isinstance(node, ir.IntrinsicCall) and node.intrinsic.is_elemental:
        own = node.intrinsic.description.cost
    return own + sum(cost_of(operand) for operand, _ in operands)
