"""OpenACC's loop directive."""

from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.config import current_config
from psytrans.transformations.base import OptionError
from psytrans.transformations.parallel_loop import ParallelLoopTrans


@dataclass(eq=False)
class ACCLoopTrans(ParallelLoopTrans):
    """Put `!$acc loop` on a loop. If it is not `independent`, the compiler decides."""

    #: Add `independent`.
    independent: bool = True
    #: Add `gang`.
    gang: bool = False
    #: Add `vector`.
    vector: bool = False

    def directive(self) -> ir.LoopDirective:
        if self.sequential and (self.gang or self.vector):
            raise OptionError(f"{self.name}: a 'sequential' loop cannot be 'gang' or 'vector'")
        return ir.ACCLoopDirective(
            independent=self.independent,
            sequential=self.sequential,
            gang=self.gang,
            vector=self.vector,
            reprod=current_config().reproducible_reductions,
        )
