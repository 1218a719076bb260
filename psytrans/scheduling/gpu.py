"""The fusion recipe for GPUs: few kernels, with a work-item for every point or column."""

from psytrans import psyir as ir
from psytrans import transformations
from psytrans.analysis import parallelism_of
from psytrans.scheduling.fusion import is_sequential
from psytrans.scheduling.grouping import candidate_groups
from psytrans.scheduling.steps import attempt
from psytrans.transformations import TransformationError


def fuse_for_gpu(body: ir.Node, may_regroup: bool) -> None:
    done: set[ir.Node] = set()
    while waiting := [node for node in body.nodes if node not in done]:
        statement = waiting[0]
        done.add(statement)
        if not statement.walk(ir.Loop) or statement.is_directive:
            continue
        # Later nests may use neighbouring columns, and so spoil the longer group.
        if loops := _as_columns(waiting, may_regroup) or _as_columns([statement], may_regroup):
            done.update(loops)
        elif is_sequential(statement):
            for inner in (part for part in statement.nodes if isinstance(part, ir.Schedule)):
                fuse_for_gpu(inner, may_regroup)
        elif _split_side_by_side(statement):
            done.remove(statement)
        else:
            while _fuse_with_next(statement):
                pass
            attempt(transformations.ScalarisationTrans(), statement.walk(ir.Loop)[-1])


def _as_columns(statements: list[ir.Node], may_regroup: bool) -> list[ir.Loop]:
    """Give each column one work-item for all its levels and stages, instead of a launch a level."""
    for group in candidate_groups(statements, may_regroup):
        is_stepped = any(len(loop.walk(ir.Loop)) == 1 for loop in group.column_loops())
        if group.is_innermost and group.is_in_step and is_stepped:
            fuse = transformations.FuseNestsTrans(shrink=False, regroup=may_regroup, why=group.why)
            try:
                return list(fuse.apply(group.statements, group.along))
            except TransformationError:
                break
    return []


def _split_side_by_side(nest: ir.Node) -> bool:
    """Loops that stand side by side in another would each run whole in one work-item."""
    for loop in nest.walk(ir.Loop):
        inner = [node for node in loop.loop_body.nodes if isinstance(node, ir.Loop)]
        if len(inner) > 1 and not any(map(is_sequential, (loop, *inner))):
            if attempt(transformations.LoopFissionTrans(), loop, at=inner[0].position + 1):
                return True
    return False


def _fuse_with_next(loop: ir.Node) -> bool:
    """Fuse two nests at every depth, if they then stay one independent nest."""
    try:
        with ir.transaction():
            first, second = loop, loop.next_sibling
            while isinstance(first, ir.Loop) and isinstance(second, ir.Loop):
                is_perfect = len(first.loop_body.nodes) == len(second.loop_body.nodes) == 1
                if len(first.walk(ir.Loop)) != len(second.walk(ir.Loop)) or is_sequential(second):
                    break
                transformations.LoopFuseTrans().apply(first, second)
                if parallelism_of(first, enough=1).obstacles:
                    break
                if len(first.walk(ir.Loop)) == 1:
                    return True
                first, second = first.loop_body.nodes if is_perfect else (loop, None)
            raise TransformationError("the nests would not stay one independent nest")
    except TransformationError:
        return False
