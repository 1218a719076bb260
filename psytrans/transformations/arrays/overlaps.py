"""Whether storing an array's elements one at a time could change what is still to be read."""

from collections.abc import Iterator

from psytrans import psyir as ir
from psytrans.analysis import Access, Mode, Variable, dependences, effects_of, may_overlap
from psytrans.analysis.aliases import is_indirect
from psytrans.analysis.array_bounds import array_of
from psytrans.analysis.expression_effects import is_whole
from psytrans.analysis.shapes import Triplet, array_part
from psytrans.transformations.arrays.elements import Elements
from psytrans.transformations.arrays.operands import Use, operands_of


def accesses_of(nodes: list[ir.DataNode], elements: Elements) -> Iterator[tuple[Access, bool]]:
    """Each access of some expressions, and whether it is made only at the current position."""
    waiting, seen = [(node, True) for node in nodes], set()
    while waiting:
        node, is_aligned = entry = waiting.pop()
        if entry in seen:
            continue
        seen.add(entry)
        is_plain = node.datatype.rank and not isinstance(node, ir.Range | ir.ImpliedDo)
        operands = operands_of(node) if is_plain or isinstance(node, ir.Call) else None
        if operands is None:
            yield from ((access, False) for access in effects_of(node).accesses)
            continue
        waiting += [(part, is_aligned and use is Use.ALIGNED) for part, use in operands]
        if node in elements.definitions:
            assert isinstance(node, ir.Reference)
            yield Access(Variable.of(node), Mode.INQUIRE, node), is_aligned
            waiting.append((elements.definitions[node].rhs, is_aligned and is_whole(node)))
        elif isinstance(node, ir.Reference):
            yield Access(Variable.of(node), Mode.READ, node), is_aligned
        elif type(node) is ir.Call:
            yield from ((a, False) for a in effects_of(node).accesses if a.node is node)


def overtaken_access(
    statement: ir.Node, targets: list[ir.Reference], operands: list[ir.DataNode], elements: Elements
) -> Access | None:
    """An access to an element that a target may have overwritten at another position."""
    for access, is_aligned in accesses_of([*targets, *operands], elements):
        for target in targets:
            if access.mode is Mode.INQUIRE or access.node is target:
                continue
            if not may_overlap(access.variable, Variable.of(target)):
                continue
            if is_aligned and _in_step(target, access.node, elements):
                continue
            if not access.node.is_descendant_of(statement):
                return access
            if any(dependences([statement], [target], [access.node])):
                return access
    return None


def _in_step(target: ir.Reference, other: ir.Node, elements: Elements) -> bool:
    """Whether two sections can share an element only at one position in both."""
    if not isinstance(other, ir.Reference) or Variable.of(target) != Variable.of(other):
        return False
    if (at := array_part(target)) != array_part(other):
        return False
    if is_indirect(Variable.of(target)) and array_of(target, at) != array_of(other, at):
        return False
    for first, second in zip(*map(elements.shapes.subscripts, (target, other)), strict=True):
        if isinstance(first, Triplet) and isinstance(second, Triplet):
            is_alike = (first.start, first.step) == (second.start, second.step)
        elif isinstance(first, Triplet) or isinstance(second, Triplet):
            is_alike = False
        else:
            is_alike = first == second or first.datatype.rank == second.datatype.rank == 0
        if not is_alike:
            return False
    return True
