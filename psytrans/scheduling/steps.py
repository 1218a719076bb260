"""What every recipe does first: bring out the loops in calls and in array syntax."""

from typing import Any

from psytrans import psyir as ir
from psytrans import transformations
from psytrans.analysis import resolve_call, user_calls
from psytrans.transformations import Transformation, TransformationError

#: Inlining stops once a routine has this many statements, to keep scheduling quick.
MAX_STATEMENTS = 400


def attempt(transformation: Transformation, *targets: Any, **options: Any) -> bool:
    """Apply a transformation if it is legal. A refusal is in the log."""
    try:
        transformation.apply(*targets, **options)
    except TransformationError:
        return False
    return True


def is_editable(routine: ir.Routine) -> bool:
    return not routine.root.read_only


def callees_in_file(routine: ir.Routine) -> list[ir.Routine]:
    found = (callee for call in user_calls(*routine.nodes) for callee in resolve_call(call) or ())
    return list(filter(is_editable, dict.fromkeys(found)))


def with_callees(routines: list[ir.Routine]) -> list[ir.Routine]:
    """Routines, and all in their file that they reach, callers first."""
    found = list(routines)
    for routine in found:
        found += [callee for callee in callees_in_file(routine) if callee not in set(found)]
    return found


def has_array_syntax(code: ir.Node) -> bool:
    for node in code.walk((ir.Assignment, ir.Where, ir.Forall, ir.IntrinsicCall)):
        if isinstance(node, ir.IntrinsicCall):
            if node.intrinsic.description.shape in ("reduced", "per dimension", "scalar"):
                return True
        elif not isinstance(node, ir.Assignment) or node.is_array_assignment:
            return True
    return False


def _size(routine: ir.Routine) -> int:
    return len(routine.walk((ir.Assignment, ir.Construct)))


def inline_loops(routine: ir.Routine) -> bool:
    """Inline the routines of the same file that hold loops, so that those can be fused."""
    tried: set[ir.Call] = set()
    is_changed = False
    while calls := [call for call in user_calls(*routine.nodes) if call not in tried]:
        for call in calls:
            tried.add(call)
            callees = resolve_call(call) or []
            if len(callees) != 1 or not is_editable(callees[0]):
                continue
            callee = callees[0]
            is_recursive = routine in set(with_callees(callees)) or "recursive" in callee.prefixes
            has_work = any(r.walk(ir.Loop) or has_array_syntax(r) for r in with_callees(callees))
            if has_work and not is_recursive and _size(routine) + _size(callee) <= MAX_STATEMENTS:
                is_changed |= attempt(transformations.InlineTrans(), call)
    return is_changed


def copy_in_array_syntax(routine: ir.Routine) -> None:
    """Copy in the routines of other files whose array syntax would keep a loop off the device."""
    for call in user_calls(*routine.nodes):
        foreign = [callee for callee in resolve_call(call) or () if not is_editable(callee)]
        if call.ancestor(ir.Loop) and any(map(has_array_syntax, foreign)):
            attempt(transformations.KernelModuleInlineTrans(), call)


def expose_loops(routine: ir.Routine, fuse: bool) -> None:
    """Turn array syntax into loops. With `fuse`, temporaries are first substituted away."""
    if has_array_syntax(routine):
        if not (fuse and attempt(transformations.FuseArrayExpressionsTrans(), routine)):
            attempt(transformations.ArraySyntax2LoopsTrans(), routine)
