"""As few parallel regions as can hold a routine's worksharing loops."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from psytrans import psyir as ir
from psytrans.emit.nesting import is_collective
from psytrans.transformations.maximal_region import MaximalRegionTrans
from psytrans.transformations.openmp.regions import OMPParallelTrans


@dataclass(eq=False)
class MaximalOMPParallelRegionTrans(MaximalRegionTrans):
    """Enclose worksharing directives, with the assignments, loops and branches between them."""

    #: Variables of which each thread has its own, whatever the analysis finds.
    force_private: Iterable[Any] = ()

    _transformation = OMPParallelTrans
    _allowed_contiguous_statements = (ir.Assignment,)

    def _node_allowed(self, node: ir.Node) -> bool:
        return is_collective(node) or super()._node_allowed(node)

    def _is_required(self, node: ir.Node) -> bool:
        return any(map(is_collective, ir.directives_in(node)))

    def _apply_to(self, region: list[ir.Node]) -> Any:
        # What the user vouched for in a loop still holds in the region around it.
        waivers = [inner.waiver for node in region for inner in ir.directives_in(node)]
        return OMPParallelTrans().apply(
            region,
            force_private=self.force_private,
            force=len(region) == 1 and is_collective(region[0]) and waivers[0].everything,
            node_type_check=self.node_type_check and not any(w.opaque_code for w in waivers),
        )
