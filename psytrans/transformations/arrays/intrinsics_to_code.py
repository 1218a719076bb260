"""The transformations that turn a scalar intrinsic into plain statements."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, numeric_of, refuse
from psytrans.psyir import Category, Intrinsic
from psytrans.transformations import primitives
from psytrans.transformations.arrays.intrinsics_to_loops import (
    ArrayIntrinsic2LoopTrans,
    IntrinsicTrans,
)
from psytrans.transformations.arrays.operands import PRODUCTS
from psytrans.transformations.primitives import statements


@dataclass
class Intrinsic2CodeTrans(IntrinsicTrans):
    """Turn ABS, SIGN, MIN or MAX of scalars, DOT_PRODUCT or MATMUL into plain statements.

    y = 2*min(a, b)     ->     r = a; t = b; if (t < r) r = t
                               y = 2*r
    """

    intrinsics = PRODUCTS | {Intrinsic.ABS, Intrinsic.SIGN, Intrinsic.MIN, Intrinsic.MAX}

    def check(self, node: ir.IntrinsicCall) -> Iterator[Obstacle]:
        yield from super().check(node)
        for argument in () if node.intrinsic in PRODUCTS else node.arguments:
            if argument.datatype.rank:
                advice = "apply ArrayAssignment2LoopsTrans first"
                yield Obstacle("array-valued", argument, "this is an array", advice)
            if argument.datatype.category not in (Category.INTEGER, Category.REAL):
                yield Obstacle("unknown-type", argument, "it is not known to be integer or real")
            may_be_absent = type(argument) is ir.Reference and argument.symbol.has("optional")
            if may_be_absent and len(node.arguments) > 2:
                yield Obstacle("unsupported-form", argument, "this argument may be absent")

    def rewrite(self, node: ir.IntrinsicCall) -> list[ir.Node]:
        if node.intrinsic in PRODUCTS:
            return ArrayIntrinsic2LoopTrans().rewrite(node)
        statement, name = primitives.evaluation_point(node), node.intrinsic.name.lower()
        result = primitives.declare(statement, f"res_{name}", node.datatype)
        first, *others = node.by_name.values()
        created = statements("r = x", r=result, x=first)
        if node.intrinsic in (Intrinsic.ABS, Intrinsic.SIGN):
            # `0 - r` makes either zero positive, which `-r` would not.
            created += statements("if (r <= 0) r = 0 - r", r=result)
        if others:
            datatype = others[0].datatype if node.intrinsic is Intrinsic.SIGN else node.datatype
            operand = primitives.declare(statement, f"tmp_{name}", datatype)
            for other in others:
                created += statements(f"t = x\n{_update(node)}", r=result, t=operand, x=other)
        primitives.insert_before(statement, created)
        node.replace_with(ir.Reference(result))
        return created


def _update(node: ir.IntrinsicCall) -> str:
    """How the result `r` takes in a further argument `t`."""
    is_real = node.datatype.category is Category.REAL
    if node.intrinsic is not Intrinsic.SIGN:
        beats = "t < r" if node.intrinsic is Intrinsic.MIN else "t > r"
        return f"if ({beats}{' .or. r /= r' * is_real}) r = t"
    if not is_real:
        return "if (t < 0) r = -r"
    # No comparison sees the sign of a zero or a NaN, but an integer of the same bits has it.
    numeric = numeric_of(node.by_name["b"])
    if numeric is None or numeric.kind not in (4, 8):
        refuse("unknown-type", node, "no integer is known to have the size of this real")
    return f"if (transfer(t, 0_{numeric.kind}) < 0) r = -r"


class Abs2CodeTrans(Intrinsic2CodeTrans):
    """Turn ABS into plain statements."""

    intrinsics = frozenset({Intrinsic.ABS})


class Sign2CodeTrans(Intrinsic2CodeTrans):
    """Turn SIGN into plain statements."""

    intrinsics = frozenset({Intrinsic.SIGN})


class Min2CodeTrans(Intrinsic2CodeTrans):
    """Turn MIN into plain statements."""

    intrinsics = frozenset({Intrinsic.MIN})


class Max2CodeTrans(Intrinsic2CodeTrans):
    """Turn MAX into plain statements."""

    intrinsics = frozenset({Intrinsic.MAX})
