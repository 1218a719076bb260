"""The recipe behind --opencl: schedule and mark routines, and say what became of their loops."""

from collections.abc import Iterator

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, resolve_call
from psytrans.emit.offload_survey import (
    Survey,
    is_offloaded,
    own_nodes,
    routine_obstacles,
    survey,
    survey_of,
)
from psytrans.lowering import Target
from psytrans.lowering.functions import Library
from psytrans.scheduling.device import schedule_for_device
from psytrans.transformations import TransformationError
from psytrans.transformations.opencl import OpenCLTrans


def offload_routines(chosen: list[ir.Routine], target: Target) -> list[str]:
    """Offload routines, and those of their file that they call. Returns the lines of a summary."""
    trans = OpenCLTrans(device_kind=target.kind, reproducible=target.reproducible)
    order = [r for r in _callers_first(chosen) if r.nodes]
    wanted, reports, refused = set(chosen), {}, []
    for routine in order:
        if routine not in wanted:
            continue  # Its only calls have been inlined.
        reports[routine] = list(_offload(routine, trans, target))
        refused += [routine] * (not is_offloaded(routine))
        wanted.update(_callees(routine))
    # A routine with no kernels may yet keep arrays on the device for those that it calls.
    for routine in reversed(refused):
        if any(map(is_offloaded, _callees(routine))):
            try:
                trans.apply(routine)
            except TransformationError:
                continue
            reports[routine].append(
                f"{routine.location}: {routine.name}: keeps arrays on the device between its calls"
            )
    in_file_order = sorted(reports, key=lambda r: r.location.line if r.location else 0)
    return [line for routine in in_file_order for line in reports[routine]]


def _offload(routine: ir.Routine, trans: OpenCLTrans, target: Target) -> Iterator[str]:
    """A routine that would have no kernel is left as it was."""
    if obstacle := next(routine_obstacles(routine), None):
        if own_nodes(routine, ir.Loop):
            yield _kept(routine, routine, obstacle)
        return
    lines: list[str] = []
    try:
        with ir.transaction():
            if not is_offloaded(routine):
                schedule_for_device(routine, target)
            try:
                lines += _summary(routine, survey_of(trans.apply(routine)))
            except TransformationError:
                lines += _summary(routine, survey(routine, target, Library(), lambda _: True))
                raise
    except TransformationError:
        pass
    yield from lines


def _summary(routine: ir.Routine, found: Survey) -> list[str]:
    rows = [
        (_line(node), _kept(routine, node, why))
        for node, why in found.kept.items()
        if not _holds_kernel(node, found)
    ]
    for offload in found.offloads:
        kernel = offload.launches[0].kernel
        place = f"{kernel.path}:{kernel.lines[0]}"
        rows.append((kernel.lines[0], f"{place}: {routine.name}: offloaded as {kernel.name}"))
    return [text for _, text in sorted(dict.fromkeys(rows))]


def _holds_kernel(node: ir.Node, found: Survey) -> bool:
    return any(offload.node.is_descendant_of(node) for offload in found.offloads)


def _line(node: ir.Node) -> int:
    return node.location.line if node.location else 0


def _kept(routine: ir.Routine, node: ir.Node, why: Obstacle) -> str:
    advice = f"; {why.advice}" * bool(why.advice)
    doubt = "" if why.proven else "could not be ruled out: "
    head = f"{node.location}: {routine.name}: stays on the host [{why.code}]"
    return f"{head}: {doubt}{why.reason}{advice}"


def _callees(routine: ir.Routine) -> list[ir.Routine]:
    found = (callee for call in own_nodes(routine, ir.Call) for callee in resolve_call(call) or ())
    return [callee for callee in dict.fromkeys(found) if callee.root is routine.root]


def _callers_first(chosen: list[ir.Routine]) -> list[ir.Routine]:
    """So that a routine is inlined as the user wrote it."""
    seen: set[ir.Routine] = set()
    finished: list[ir.Routine] = []

    def visit(routine: ir.Routine) -> None:
        if routine not in seen:
            seen.add(routine)
            for callee in _callees(routine):
                visit(callee)
            finished.append(routine)

    for routine in chosen:
        visit(routine)
    return finished[::-1]
