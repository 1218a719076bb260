"""Which routines a recipe works on, and in what order."""

from collections.abc import Iterator

from psytrans import psyir as ir
from psytrans.scheduling.steps import callees_in_file


def entry_points(routines: list[ir.Routine]) -> list[ir.Routine]:
    """A file's routines, without the private and internal ones that the others call."""
    called = {callee for r in routines for callee in callees_in_file(r) if callee is not r}
    return [routine for routine in routines if routine not in called or not _is_hidden(routine)]


def _is_hidden(routine: ir.Routine) -> bool:
    is_private = routine.symbol.visibility is ir.Visibility.PRIVATE
    return isinstance(routine.host, ir.Routine) or is_private


def in_turn(chosen: list[ir.Routine]) -> Iterator[ir.Routine]:
    """Routines, and those that they still call once each has had its turn.

    Callers come first, so that a routine is inlined as the user wrote it.
    """
    seen: set[ir.Routine] = set()
    finished: list[ir.Routine] = []

    def visit(routine: ir.Routine) -> None:
        if routine not in seen:
            seen.add(routine)
            for callee in callees_in_file(routine):
                visit(callee)
            finished.append(routine)

    for routine in chosen:
        visit(routine)
    wanted = set(chosen)
    while finished:
        routine = finished.pop()
        if routine in wanted and routine.nodes:
            yield routine
            # Its turn may have copied routines in from other files.
            for callee in callees_in_file(routine):
                wanted.add(callee)
                visit(callee)
