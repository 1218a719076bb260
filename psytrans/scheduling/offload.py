"""The recipe behind --opencl: schedule and mark routines, and say what became of their loops."""

from collections.abc import Iterator
from contextlib import suppress

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.emit.offload_survey import (
    Survey,
    is_offloaded,
    keeps_data,
    routine_obstacles,
    survey,
    survey_of,
)
from psytrans.lowering import DeviceCode, Target
from psytrans.scheduling.choices import DEFAULTS, Choices
from psytrans.scheduling.device import marker, restructure
from psytrans.scheduling.order import in_turn
from psytrans.scheduling.steps import attempt
from psytrans.transformations import TransformationError
from psytrans.transformations.opencl import OpenCLTrans


def offload_routines(
    chosen: list[ir.Routine], target: Target, choices: Choices = DEFAULTS
) -> list[str]:
    """Offload routines, and those of their file that they call. Returns the lines of a summary."""
    trans = marker(target, choices)
    reports = {
        routine: list(_offload(routine, trans, target, choices)) for routine in in_turn(chosen)
    }
    # A routine with no kernels may yet keep arrays on the device: for the routines that it calls,
    # or for its callers while it exchanges halos.
    for routine in reversed(reports):
        if not is_offloaded(routine) and keeps_data(routine) and attempt(trans, routine):
            reports[routine].append(
                f"{routine.location}: {routine.name}: keeps arrays on the device"
            )
    in_file_order = sorted(reports, key=_line)
    return [line for routine in in_file_order for line in reports[routine]]


def _offload(
    routine: ir.Routine, trans: OpenCLTrans, target: Target, choices: Choices
) -> Iterator[str]:
    """A routine that would have no kernel is left as it was."""
    if obstacle := next(routine_obstacles(routine), None):
        if routine.own_nodes(ir.Loop):
            yield _kept(routine, routine, obstacle)
        return
    lines: list[str] = []
    with suppress(TransformationError), ir.transaction():
        if not is_offloaded(routine):
            restructure(routine, target, choices)
        try:
            found = survey_of(trans.apply(routine))
        except TransformationError:
            lines += _summary(routine, survey(routine, DeviceCode(target)))
            raise
        lines += _summary(routine, found)
        if not found.offloads:
            raise TransformationError("it has no kernel of its own")
    yield from lines


def _summary(routine: ir.Routine, found: Survey) -> list[str]:
    # Inlining may have made several copies of one loop.
    kept = {
        (_line(node), why.code): _kept(routine, node, why)
        for node, why in found.kept.items()
        if not _holds_kernel(node, found) and not _is_fallback(node, found)
    }
    rows = [(line, text) for (line, _), text in kept.items()]
    for offload in found.offloads:
        kernel = offload.main.kernel
        place = f"{kernel.path}:{kernel.lines[0]}"
        rows.append((kernel.lines[0], f"{place}: {routine.name}: offloaded as {kernel.name}"))
    return [text for _, text in sorted(dict.fromkeys(rows))]


def _holds_kernel(node: ir.Node, found: Survey) -> bool:
    return any(offload.node.is_descendant_of(node) for offload in found.offloads)


def _is_fallback(node: ir.Node, found: Survey) -> bool:
    """Whether a loop is the copy that runs if a generated test keeps a kernel from running."""
    return any(
        isinstance(branch := body.parent, ir.IfBlock)
        and not branch.source
        and body is branch.else_body
        and _holds_kernel(branch.if_body, found)
        for body in node.ancestors()
    )


def _line(node: ir.Node) -> int:
    return node.location.line if node.location else 0


def _kept(routine: ir.Routine, node: ir.Node, why: Obstacle) -> str:
    advice = f"; {why.advice}" * bool(why.advice)
    doubt = "" if why.proven else "could not be ruled out: "
    head = f"{node.location}: {routine.name}: stays on the host [{why.code}]"
    return f"{head}: {doubt}{why.reason}{advice}"
