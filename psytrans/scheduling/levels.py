"""Freeing the nests that write one time level of an array, and read another."""

from contextlib import suppress

from psytrans import psyir as ir
from psytrans.scheduling.fusion import is_sequential
from psytrans.transformations import TransformationError
from psytrans.transformations.loops.version import LoopVersionTrans, levels_in


def separate_levels(code: ir.Node) -> None:
    """Give the outermost loops that need it a version for time levels that differ."""
    for statement in code.nodes:
        for loop in statement.walk(ir.Loop, stop_type=(ir.Loop, ir.Directive)):
            if is_sequential(loop) and not (levels_in(loop) and _versioned(loop)):
                separate_levels(loop.loop_body)


def _versioned(loop: ir.Loop) -> bool:
    with suppress(TransformationError), ir.transaction():
        LoopVersionTrans().apply(loop)
        if is_sequential(loop):
            raise TransformationError("its iterations would still depend on one another")
        return True
    return False
