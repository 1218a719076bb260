"""The gangs of an `acc parallel` region, which all run its statements and can never meet."""

from psytrans import psyir as ir
from psytrans.analysis import Effects, effects_of
from psytrans.emit.device import scratch_scalars
from psytrans.emit.sharing import runs_in_order, sharing_of
from psytrans.emit.waits import FOLLOWED, Gap, Work, blocks_of, header_effects, missing_waits


def _is_shared_out(node: ir.Node) -> bool:
    if not isinstance(node, ir.ACCLoopDirective) or runs_in_order(node):
        return False
    return node.gang or not node.vector


def _is_followed(node: ir.Node) -> bool:
    return isinstance(node, FOLLOWED) and bool(ir.directives_in(node))


def _meetings(region: ir.ACCParallelDirective) -> list[Gap]:
    scratch = scratch_scalars(region)

    def work_of(node: ir.Node, effects: Effects) -> Work:
        unseen = scratch
        if isinstance(node, ir.LoopDirective):
            sharing = sharing_of(node)
            reduced = {reduction.symbol.definition for reduction in sharing.reductions}
            unseen = [symbol for symbol in scratch if symbol not in reduced] + sharing.unseen
        return Work(effects.without(unseen), lingers=True)

    return missing_waits(region.dir_body, _is_followed, work_of, at_end=False)


def _repeats_a_write(body: ir.Node, scratch: list[ir.Symbol]) -> bool:
    for node in body.nodes:
        if _is_followed(node) and any(_repeats_a_write(b, scratch) for b in blocks_of(node)):
            return True
        effects = header_effects(node) if _is_followed(node) else effects_of(node)
        if not _is_shared_out(node) and effects.without(scratch).writes:
            return True
    return False


def split_at_dependences(region: ir.ACCParallelDirective) -> None:
    """End a region of loops, and start another, wherever a loop needs an earlier one's results."""
    if not all(map(_is_shared_out, region.dir_body.nodes)):
        return
    assert region.parent is not None
    for gap in reversed(_meetings(region)):
        rest = region.dir_body.nodes[gap.before.position :] if gap.before else ()
        fields = region.fields() | {"preceding_comment": "", "label": None}
        later = type(region).create([node.detach() for node in rest], **fields)
        region.parent.addchild(later, region.position + 1)


def needs_one_gang(region: ir.ACCParallelDirective) -> bool:
    scratch = scratch_scalars(region)
    has_loops = any(map(_is_shared_out, ir.directives_in(region)))
    return not has_loops or _repeats_a_write(region.dir_body, scratch) or bool(_meetings(region))
