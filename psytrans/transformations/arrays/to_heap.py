"""MakeAllocatableTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, numeric_of
from psytrans.transformations.arrays.allocation import deallocation_if_needed, make_allocatable
from psytrans.transformations.arrays.reference_to_range import whole_section
from psytrans.transformations.base import Transformation
from psytrans.transformations.loops.uses import uses_of
from psytrans.transformations.loops.variables import is_plain_local


@dataclass(eq=False, kw_only=True)
class MakeAllocatableTrans(Transformation):
    """Allocate an automatic array on entry, so that threads' copies cannot overflow their stacks.

        real :: t(n,m)       ->      real, allocatable :: t(:,:)
                                     if (allocated(t)) deallocate(t)
                                     allocate(t(n,m))

    Its target is any reference to the array.
    """

    action = "make this array allocatable"

    def check(self, array: ir.Reference) -> Iterator[Obstacle]:
        if not isinstance(array.symbol, ir.Symbol):
            yield Obstacle("wrong-target", array, "this is the name of an intrinsic")
            return
        routine, symbol = array.ancestor(ir.Routine), array.symbol
        is_array = symbol.is_array and numeric_of(symbol.datatype)
        if not routine or not is_array or not is_plain_local(symbol, routine):
            yield Obstacle("not-local", array, f"'{symbol.name}' is not a plain automatic array")
            return
        if routine.stray_declarations or uses_of(routine.routines, symbol):
            yield Obstacle("not-local", routine, "there may be other ways in, or other users")
        for use in uses_of(routine.nodes, symbol):
            if use.ancestor(ir.Specification):
                yield Obstacle("not-local", use, "a declaration may need its bounds")

    def rewrite(self, array: ir.Reference) -> None:
        routine, symbol = array.ancestor(ir.Routine), array.symbol
        assert routine is not None
        for use in uses_of(routine.nodes, symbol):
            # Assigning to the whole of an allocatable array would count as allocating it.
            if isinstance(use.parent, ir.Assignment) and use.parent.lhs is use and not use.nodes:
                use.replace_with(whole_section(use))
        routine.children[:0] = [*deallocation_if_needed(symbol), make_allocatable(symbol)]
