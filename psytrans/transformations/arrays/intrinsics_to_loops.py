"""The transformations that turn one reduction or product of arrays into loops."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.psyir import Intrinsic
from psytrans.transformations import primitives
from psytrans.transformations.arrays.expansion import Expansion, created_by
from psytrans.transformations.arrays.operands import REDUCTIONS
from psytrans.transformations.base import Transformation


@dataclass
class IntrinsicTrans(Transformation):
    """The base of transformations that replace the call of some intrinsics."""

    #: Accepted for scripts. The log holds every refusal, and the text is left alone.
    verbose: bool = False

    intrinsics: ClassVar[frozenset[Intrinsic]] = frozenset()
    action = "replace this intrinsic"

    def check(self, node: ir.IntrinsicCall) -> Iterator[Obstacle]:
        if node.intrinsic not in self.intrinsics:
            names = ", ".join(sorted(intrinsic.name for intrinsic in self.intrinsics))
            yield Obstacle("wrong-target", node, f"it works on {names}, not {node.intrinsic.name}")
        if node.ancestor(ir.Routine) is None:
            yield Obstacle("not-executable", node, "it is not in a routine")
        for outer in node.ancestors():
            if isinstance(outer, ir.IntrinsicCall) and outer.intrinsic.is_inquiry:
                yield Obstacle("no-evaluation-point", node, "an inquiry need not evaluate it")
        for part in node.ancestors(include_self=True):
            if (
                isinstance(part.parent, ir.IntrinsicCall)
                and part.parent.by_name.get("kind") is part
            ):
                yield Obstacle("no-evaluation-point", node, "a KIND must be a constant")

    def rewrite(self, node: ir.IntrinsicCall) -> object:
        raise NotImplementedError


@dataclass
class ArrayIntrinsic2LoopTrans(IntrinsicTrans):
    """Turn any reduction, with its DIM and MASK, or a product of arrays into loops.

    t = t + sum(a, a > 0)   ->   s = 0
                                 do i = 1, n; if (a(i) > 0) s = s + a(i); end do
                                 t = t + s
    """

    intrinsics = frozenset(REDUCTIONS)

    def rewrite(self, node: ir.IntrinsicCall) -> list[ir.Node]:
        statement = primitives.evaluation_point(node)
        return created_by(partial(Expansion(statement).reduction, node), statement)


class Sum2LoopTrans(ArrayIntrinsic2LoopTrans):
    """Turn SUM into loops."""

    intrinsics = frozenset({Intrinsic.SUM})


class Product2LoopTrans(ArrayIntrinsic2LoopTrans):
    """Turn PRODUCT into loops."""

    intrinsics = frozenset({Intrinsic.PRODUCT})


class Minval2LoopTrans(ArrayIntrinsic2LoopTrans):
    """Turn MINVAL into loops."""

    intrinsics = frozenset({Intrinsic.MINVAL})


class Maxval2LoopTrans(ArrayIntrinsic2LoopTrans):
    """Turn MAXVAL into loops."""

    intrinsics = frozenset({Intrinsic.MAXVAL})


class DotProduct2CodeTrans(ArrayIntrinsic2LoopTrans):
    """Turn DOT_PRODUCT into a loop."""

    intrinsics = frozenset({Intrinsic.DOT_PRODUCT})


class Matmul2CodeTrans(ArrayIntrinsic2LoopTrans):
    """Turn MATMUL into loops, with the first index innermost."""

    intrinsics = frozenset({Intrinsic.MATMUL})
