"""Which halos must be exchanged before a kernel runs."""

from psytrans import psyir as ir
from psytrans.analysis import Access, Obstacle, RefusalError, effects_of
from psytrans.gocean.metadata import Argument
from psytrans.gocean.stencils import Usage

_HEADLINE = "this invoke cannot run on several ranks"
_SERIAL = "or pass -nodm, if the program has one rank"


class Halos:
    """The state of the halos within one invoke. At its start, any of them may be stale."""

    def __init__(self, invoke: ir.Call) -> None:
        self.invoke = invoke
        #: To what depth each field's halo is up to date.
        self.fresh: dict[str, int] = {}
        #: The write to each scalar that now holds only what this rank's points gave it.
        self.partial: dict[str, Access] = {}

    def needed_by(
        self, passed: dict[Argument, str], usages: dict[Argument, Usage]
    ) -> list[tuple[str, int]]:
        """The fields and depths to exchange before the next kernel, which is then taken to run."""
        needed: dict[str, int] = {}
        for argument, field in passed.items():
            self._check(argument, usages[argument], self.partial.get(field))
            if usages[argument].depth > self.fresh.get(field, 0):
                needed[field] = self.fresh[field] = usages[argument].depth
        self.fresh |= {field: 0 for entry, field in passed.items() if usages[entry].is_written}
        for argument, name in passed.items():
            if argument.is_scalar and (write := usages[argument].write):
                self.partial[name] = write
        return list(needed.items())

    def _check(self, argument: Argument, usage: Usage, partial: Access | None) -> None:
        if write := usage.stray_write:
            reason = f"{write} may fall in a halo, from which it would never reach its owner"
            advice = f"let the kernel write only the point (i, j), {_SERIAL}"
            obstacle = Obstacle("halo-write", write.node, reason, advice, (self.invoke,))
        elif usage.depth > 1 and not self._has_deep_halos():
            reason = f"the kernel reads {usage.depth} points away, and the library exchanges only 1"
            advice = f"name a field_mod whose halo_exchange heeds its depth with -I, {_SERIAL}"
            obstacle = Obstacle("halo-depth", argument.node, reason, advice, (self.invoke,))
        elif partial and usage.read and not usage.is_written:
            reason = f"{usage.read} would see only what this rank's points gave it"
            advice = f"split the invoke and combine the ranks' values in between, {_SERIAL}"
            related = self.invoke, partial.node
            obstacle = Obstacle("partial-scalar", usage.read.node, reason, advice, related)
        else:
            return
        raise RefusalError(obstacle.explain(_HEADLINE), obstacle)

    def _has_deep_halos(self) -> bool:
        """dl_esm_inf's `halo_exchange` never looks at the depth that it is given."""
        module = self.invoke.scope.file.find_module("field_mod")
        routine = module and module.find_routine_psyir("halo_exchange")
        depths = routine.symbol_table.argument_list[1:2] if routine else []
        return any(effects_of(routine.nodes).touching(depth) for depth in depths)
