"""What a call reaches, and how its arguments are passed, on the device and on the host alike."""

from psytrans import psyir as ir
from psytrans.analysis import (
    Variable,
    bind_arguments,
    effects_of,
    numeric_of,
    resolve_call,
    summary_of,
)
from psytrans.analysis.aliases import is_indirect
from psytrans.analysis.calls import why_not_found
from psytrans.analysis.expression_effects import has_bindings
from psytrans.lowering.places import type_of, unsupported


def callee_of(call: ir.Call) -> tuple[ir.Routine, dict[ir.Symbol, ir.DataNode]]:
    """The one routine that a call reaches, and its dummies' actual arguments."""
    routines = resolve_call(call)
    if routines is None:
        unsupported(call, why_not_found(call))
    binding = bind_arguments(call, routines[0])
    if len(routines) > 1 or binding is None:
        unsupported(call, "this call does not match exactly one routine")
    if any(statement.kind == "entry" for statement in routines[0].stray_declarations):
        unsupported(call, f"'{routines[0].name}' has an ENTRY")
    for dummy, actual in binding.items():
        if dummy.is_array and not dummy.shape:
            unsupported(actual, f"the rank of '{dummy.name}' is not known")
        if not dummy.is_array and actual.datatype.rank:
            unsupported(actual, "this is an array, and its dummy argument is a scalar")
        require_no_copy(dummy, call)
        _require_one_name(dummy, actual)
        declared, given = numeric_of(dummy.datatype), numeric_of(actual.datatype)
        is_data = isinstance(dummy.datatype.element, ir.ScalarType)
        if is_data and not isinstance(dummy, ir.RoutineSymbol) and (not given or given != declared):
            wanted = type_of(dummy, call)
            unsupported(actual, f"this is {type_of(actual)}, but '{dummy.name}' is {wanted}")
    return routines[0], binding


def require_no_copy(dummy: ir.Symbol, near: ir.Node) -> None:
    """Arrays and structures are passed in place, so one with VALUE must stay as it is."""
    if dummy.has("value") and not isinstance(dummy.datatype, ir.ScalarType):
        if any(write.variable.symbol is dummy for write in effects_of(dummy.scope.nodes).writes):
            unsupported(near, f"'{dummy.name}' has VALUE and is changed, so it needs a copy")


def _require_one_name(dummy: ir.Symbol, actual: ir.DataNode) -> None:
    """Scalars, and scalar components, are copied in and out, which two names for one would show."""
    if dummy.is_array or not dummy.has("target", "pointer"):
        return
    if not isinstance(actual, ir.Reference) or not is_indirect(Variable.of(actual)):
        return
    accesses = effects_of(dummy.scope.nodes).touching(dummy)
    others = [a for a in accesses if a.variable.symbol is not dummy]
    if others and any(access.writes for access in accesses):
        unsupported(actual, f"'{dummy.name}' may also be reached by another name, in {others[0]}")


def require_no_finalisation(scope: ir.Scope) -> None:
    """FINAL routines run unseen, on entry and on leaving."""
    for symbol in scope.symbol_table.datasymbols:
        is_discarded = symbol.is_automatic or symbol.intent is ir.Intent.WRITE
        if is_discarded and not symbol.has("pointer") and has_bindings(symbol.datatype.element):
            unsupported(scope, f"'{symbol.name}' may have a FINAL routine")


def may_change(dummy: ir.Symbol) -> bool:
    """Whether a routine may write the actual argument of one of its dummies."""
    if dummy.has("value") or dummy.intent is ir.Intent.READ:
        return False
    summary = summary_of(dummy.scope)
    return summary is None or any(write.variable.symbol is dummy for write in summary.writes)


def takes_sequence(dummy: ir.Symbol) -> bool:
    """Whether a dummy is of explicit shape or assumed size, and so takes a run of elements."""
    return dummy.shape[-1].upper not in (ir.Extent.ATTRIBUTE, ir.Extent.DEFERRED)


def keeps_gaps(array: ir.Symbol) -> bool:
    """Whether a name may stand for a section with gaps, rather than for a copy of one."""
    if isinstance(array, ir.AssociateName) or array.has("pointer"):
        return True
    is_target = array.is_argument and array.has("target") and not array.has("contiguous", "value")
    return is_target and array.shape[-1].upper is ir.Extent.ATTRIBUTE


def is_vector_subscript(index: ir.DataNode) -> bool:
    """Whether it is, or may be, an array of subscripts."""
    return not isinstance(index, ir.Range) and index.datatype.rank != 0


def is_contiguous_section(subscripts: tuple[ir.DataNode, ...]) -> bool:
    """Whether subscripts pick neighbouring elements: whole dimensions, a range, single indices."""
    ranges = [index for index in subscripts if isinstance(index, ir.Range)]
    leads = all(isinstance(index, ir.Range) for index in subscripts[: len(ranges)])
    is_whole = all(isinstance(b, ir.Placeholder) for index in ranges[:-1] for b in index.nodes[:2])
    return leads and is_whole and all(ir.is_one(index.step) for index in ranges)
