"""LocaliseArrayTrans."""

from collections.abc import Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import (
    Obstacle,
    Variable,
    directive_obstacles,
    effects_of,
    plain_type_of,
    refuse,
)
from psytrans.analysis.aliases import is_indirect
from psytrans.analysis.expression_effects import has_bindings
from psytrans.psyir import Intrinsic
from psytrans.transformations.arrays.allocation import is_listed_in
from psytrans.transformations.base import Transformation
from psytrans.transformations.primitives import declare


@dataclass(eq=False, kw_only=True)
class LocaliseArrayTrans(Transformation):
    """Put a local array in place of a module's, or a component, that lasts for only one call.

        allocate(w%flux(n))             allocate(w_flux(n))
        w%flux = 2*a             ->     w_flux = 2*a

    Its target is the array as ALLOCATE names it. Local arrays can shrink when nests are fused.
    """

    action = "make this array local"

    def check(self, array: ir.Reference) -> Iterator[Obstacle]:
        if not isinstance(array.symbol, ir.Symbol):
            yield Obstacle("wrong-target", array, "this is the name of an intrinsic")
            return
        routine, variable = array.ancestor(ir.Routine), Variable.of(array)
        *holders, last = variable.path
        if routine is None or not is_listed_in(array, Intrinsic.ALLOCATE):
            yield Obstacle("wrong-target", array, "it must stand in an ALLOCATE without STAT")
            return
        is_plain = (
            last and last.is_array and last.has("allocatable") and plain_type_of(last.datatype)
        )
        is_single = all(h and h.is_scalar and not h.has("pointer", "allocatable") for h in holders)
        is_special = any(
            symbol and symbol.has("volatile", "codimension") for symbol in variable.path
        )
        if not is_plain or not is_single or is_special or is_indirect(variable):
            yield Obstacle("not-local", array, f"'{variable}' is not a plain allocatable array")
            return
        span = _lifetime(array, routine)
        yield from directive_obstacles(span)
        for directive in (inner for node in span for inner in node.walk(ir.Directive)):
            yield Obstacle("directive", directive, "its clauses may name the array")
        named = set(_uses(variable, span))
        for access in effects_of(span).touching(variable):
            if access.node not in named or access.variable != variable:
                reason = f"{access} may reach '{variable}' without naming it here"
                yield Obstacle("not-local", access.node, reason, proven=False)
        for use in named:
            if use.scope is not routine or use.ancestor(ir.CodeBlock):
                yield Obstacle("not-local", use, "this use cannot be given another name")

    def rewrite(self, array: ir.Reference) -> None:
        variable, last = Variable.of(array), array.components()[-1]
        assert last is not None
        datatype = ir.ArrayType(last.datatype.element, [ir.Extent.DEFERRED] * len(last.shape))
        name = "_".join(part.name for part in array.path) + "_work" * (not array.member)
        local = declare(array, name[-55:].lstrip("_0123456789"), datatype)
        for use in reversed(_uses(variable, _lifetime(array, array.scope))):
            use.replace_with(ir.designator(local, [i.copy() for i in use.path[-1].indices]))


def _uses(variable: Variable, statements: list[ir.Node]) -> list[ir.Reference]:
    found = (use for node in statements for use in node.walk(ir.Reference, declarations=True))
    return [u for u in found if isinstance(u.symbol, ir.Symbol) and Variable.of(u) == variable]


def _lifetime(array: ir.Reference, routine: ir.Node) -> list[ir.Node]:
    """The statements outside which the array is not allocated."""
    symbol, allocation = array.symbol, array.parent
    if symbol.scope is routine and symbol.is_automatic and symbol is not routine.return_symbol:
        if has_bindings(symbol.datatype.element) or symbol.is_named_in("namelist"):
            refuse("not-local", array, f"a procedure of its type may use '{symbol.name}'")
        return list(routine.nodes)
    assert allocation is not None
    later = list(allocation.siblings[allocation.position :])
    for at, statement in enumerate(later):
        uses = _uses(Variable.of(array), [statement])
        if any(use.parent is statement and is_listed_in(use, Intrinsic.DEALLOCATE) for use in uses):
            effects = effects_of(later[: at + 1])
            if not effects.labels and all(jump.kind == "stop" for jump in effects.jumps):
                return later[: at + 1]
            break
    refuse("live-out", array, "it is not certain to be freed again in the same block")
