"""Calls across which arrays can stay on the device: those of offloaded routines."""

from collections.abc import Set
from hashlib import sha256
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import (
    Effects,
    bind_arguments,
    effects_of,
    numeric_of,
    resolve_call,
    summary_of,
    user_calls,
)
from psytrans.analysis.expression_effects import has_bindings, is_variable
from psytrans.lowering.callees import is_contiguous_section, is_vector_subscript, takes_sequence
from psytrans.psyir import Operator


class Handover(NamedTuple):
    """A call of an offloaded routine, which takes over the device's data and hands it back."""

    call: ir.Call
    routine: ir.Routine
    #: The arrays and structures that the callee sees where they are.
    in_place: list[ir.Reference]
    #: Those of them that the compiler copies if they turn out to have gaps.
    copied_if_gaps: list[ir.Reference]
    #: Those of them whose memory the call itself frees.
    freed: set[ir.Reference]


def public_number(routine: ir.Routine) -> int | None:
    """What stands for a routine in all files; None if callers there cannot hand over to it."""
    if routine.is_program or isinstance(routine.host, ir.Routine) or routine.is_pure:
        return None
    if _works_before_entry(routine):
        return None
    module = routine.host.name if isinstance(routine.host, ir.Container) else ""
    name = f"{module}:{routine.name}:{routine.binding}".lower()
    return int.from_bytes(sha256(name.encode("utf-8", "surrogateescape")).digest()[:7])


def _may_be_offloaded(routine: ir.Routine) -> bool:
    """For a routine of another file, only the run can tell."""
    summary = summary_of(routine) if public_number(routine) else Effects()
    return summary is None or any(
        (last := write.variable.path[-1]) and last.is_array for write in summary.accesses
    )


def handover_in(
    statement: ir.Node, offloaded: Set[ir.Routine], other_files: bool = True
) -> Handover | None:
    """The handover, if a statement is certain to enter one offloaded routine and nothing else."""
    if not isinstance(statement, ir.Call | ir.Assignment):
        return None
    calls = [call for call in user_calls(statement) if not call.is_pure]
    routines = resolve_call(calls[0]) if len(calls) == 1 else None
    if not routines or len(routines) > 1:
        return None
    (call,), (routine,) = calls, routines
    is_foreign = other_files and routine.root is not statement.root
    if routine not in offloaded and not (is_foreign and _may_be_offloaded(routine)):
        return None
    binding = bind_arguments(call, routine)
    if binding is None or "elemental" in routine.prefixes or _works_before_entry(routine):
        return None
    if call is not statement and not _is_always_called(call, statement):
        return None
    found = Handover(call, routine, [], [], set())
    for dummy, actual in binding.items():
        is_structure = isinstance(dummy.datatype.element, ir.DataTypeSymbol)
        if not dummy.is_array and not is_structure:
            continue
        if not isinstance(actual, ir.Reference) or not is_variable(actual) or dummy.has("value"):
            return None
        if dummy.is_array and not dummy.shape:
            return None
        if dummy.is_array and not _is_passed_in_place(dummy, actual):
            is_whole = type(actual) is ir.Reference and numeric_of(actual.datatype)
            if not is_whole or dummy.has("contiguous"):
                return None
            found.copied_if_gaps.append(actual)
        if dummy.intent is ir.Intent.WRITE and (is_structure or dummy.has("allocatable")):
            found.freed.add(actual)
        found.in_place.append(actual)
    return found


def _works_before_entry(routine: ir.Routine) -> bool:
    """Whether its declarations read an array, or run the user's code."""
    for symbol in routine.symbol_table.datasymbols:
        if symbol.is_import or symbol.is_constant:
            continue
        if symbol.intent is ir.Intent.WRITE and has_bindings(symbol.datatype.element):
            return True
        for bound in (node for clause in symbol.clauses for node in clause.operands):
            if user_calls(bound):
                return True
            parts = (part for read in effects_of(bound).reads for part in read.variable.path)
            if any(part and part.is_array for part in parts):
                return True
    return False


def _is_always_called(call: ir.Call, statement: ir.Node) -> bool:
    """Whether a function is called exactly once, after which no array is touched."""
    for outer in call.ancestors():
        if outer is statement:
            break
        if not isinstance(outer, ir.Operation) or outer.operator in (Operator.AND, Operator.OR):
            return False
    inside = set(call.walk(ir.Reference))
    others = [node for node in statement.walk(ir.Reference) if node not in inside]
    return all(type(node) is ir.Reference and node.datatype.rank == 0 for node in others)


def _is_passed_in_place(dummy: ir.Symbol, actual: ir.Reference) -> bool:
    *outer, (part, symbol) = zip(actual.path, actual.components(), strict=True)
    if symbol is None or not symbol.is_known or isinstance(symbol, ir.AssociateName):
        return False
    for each, holder in outer:
        is_section = any(
            index.datatype.rank != 0 or isinstance(index, ir.Range) for index in each.indices
        )
        if holder is None or is_section or (holder.is_array and not each.indices):
            return False
    if any(map(is_vector_subscript, part.indices)):
        return False
    if dummy.has("pointer", "allocatable"):
        return True
    if not takes_sequence(dummy) and not dummy.has("contiguous") and not symbol.has("pointer"):
        return True
    is_assumed_shape = any(upper is ir.Extent.ATTRIBUTE for _, upper in symbol.shape)
    may_have_gaps = symbol.has("pointer") or is_assumed_shape
    if may_have_gaps and not symbol.has("contiguous"):
        return False
    return is_contiguous_section(part.indices)
