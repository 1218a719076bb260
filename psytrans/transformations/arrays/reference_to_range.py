"""Reference2ArrayRangeTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, may_reallocate
from psytrans.analysis.calls import dummies_for
from psytrans.analysis.shapes import array_part, with_subscripts
from psytrans.transformations.arrays.operands import require_rank
from psytrans.transformations.base import Transformation


@dataclass
class Reference2ArrayRangeTrans(Transformation):
    """Write a whole array as a section. A scalar or a section is left as it is.

    a = b + 1     ->     a = b(:,:) + 1
    """

    action = "write this array as a section"

    def check(self, node: ir.Reference) -> Iterator[Obstacle]:
        if isinstance(node.parent, ir.Call) and node.parent.routine is node:
            yield Obstacle("wrong-target", node, "this is the name of a routine")
        require_rank(node)
        if _is_whole_array(node) and (reason := _why_it_matters(node)):
            yield Obstacle("whole-array-needed", node, reason)

    def rewrite(self, node: ir.Reference) -> ir.Reference | None:
        if not _is_whole_array(node):
            return None
        section = whole_section(node)
        node.replace_with(section)
        return section


def whole_section(array: ir.Reference) -> ir.Reference:
    """All of an array as a section, whose lower bounds are 1."""
    ranges: list[ir.DataNode] = [ir.Range.create() for _ in range(array.datatype.rank or 0)]
    return with_subscripts(array, array_part(array), ranges)


def _is_whole_array(node: ir.Reference) -> bool:
    return bool(node.datatype.rank) and not node.path[array_part(node)].indices


def _why_it_matters(node: ir.Reference) -> str | None:
    """How the program can tell a whole array from a section of all of it."""
    parent, symbols = node.parent, [symbol for symbol in node.components() if symbol]
    if parent is None or node.ancestor((ir.CodeBlock, ir.Specification)):
        return "it is not in an executable statement that is understood"
    if any(upper is ir.Extent.ASSUMED_SIZE for _, upper in node.symbol.shape):
        return "an assumed-size array has no last upper bound"
    is_pointed_to = isinstance(parent, ir.Assignment) and parent.is_pointer
    if is_pointed_to or isinstance(parent, ir.Association):
        return "the name that is associated with it would get other bounds"
    if isinstance(parent, ir.Assignment) and not parent.ancestor((ir.Where, ir.Forall)):
        return "the assignment may reallocate, by its bounds" if _reallocates(parent) else None
    if not isinstance(parent, ir.Call):
        return None
    may_be_absent = any(symbol.has("optional", "allocatable", "pointer") for symbol in symbols)
    if isinstance(parent, ir.IntrinsicCall):
        intrinsic = parent.intrinsic
        is_special = intrinsic in (ir.Intrinsic.MOVE_ALLOC, ir.Intrinsic.NULL)
        if is_special or intrinsic.is_inquiry or intrinsic.is_statement:
            return f"{intrinsic.name} looks at the array itself, not at its elements"
        is_first = node is next(iter(parent.by_name.values()))
        return "it may be absent" if node.symbol.has("optional") and not is_first else None
    if not (dummies := dummies_for(node, parent)):
        return "the routine that it is passed to is not known"
    for dummy in dummies:
        if dummy.has("allocatable", "pointer") or (may_be_absent and dummy.has("optional")):
            return f"the argument '{dummy.name}' takes its allocation or presence too"
        if dummy.datatype.rank is None:
            return f"the argument '{dummy.name}' may take its bounds too"
    return None


def _reallocates(assignment: ir.Assignment) -> bool:
    target = assignment.lhs
    is_whole = not isinstance(target, ir.Reference) or not target.path[-1].indices
    return is_whole and may_reallocate(assignment)
