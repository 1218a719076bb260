"""Routines that OpenACC regions call."""

from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.transformations.base import OptionError
from psytrans.transformations.device import DeviceRoutineTrans

_LEVELS = ("seq", "vector", "worker", "gang")


@dataclass(eq=False)
class ACCRoutineTrans(DeviceRoutineTrans):
    """Put `!$acc routine` in a routine."""

    #: seq, vector, worker or gang.
    parallelism: str = "seq"

    def directive(self) -> ir.Directive:
        if self.parallelism not in _LEVELS:
            raise OptionError(f"{self.name}: 'parallelism' must be one of {', '.join(_LEVELS)}")
        return ir.ACCRoutineDirective(parallelism=self.parallelism)
