"""Getting a routine, and all that it calls, into the form that lowering takes."""

from psytrans import psyir as ir
from psytrans.lowering import Target


def schedule_for_device(routine: ir.Routine, target: Target) -> None:
    pass
