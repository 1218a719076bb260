"""Words for a dependence between a loop's iterations: its cause, and what would help.

Nothing here decides whether a loop is parallel. It looks only at what has already been found.
"""

from dataclasses import replace

from psytrans import psyir as ir
from psytrans.analysis.accesses import Access, Mode
from psytrans.analysis.aliases import OUTSIDE, STAND_INS, Overlap, Variable, is_indirect, overlap
from psytrans.analysis.calls import bind_arguments, include_advice, resolve_call, why_not_found
from psytrans.analysis.dependences import Dependence
from psytrans.analysis.effects import effects_of
from psytrans.analysis.labels import IO_STATEMENTS
from psytrans.analysis.obstacles import Obstacle

_VOUCH = "if you know that no two iterations meet, name it in a script's ignore_dependencies_for"


def carried_obstacle(dependence: Dependence) -> Obstacle:
    """The obstacle for a variable that no copy for each iteration would mend."""
    first, second = pair = dependence.first, dependence.second
    plain = dependence.obstacle("carried-dependence", "in different iterations")
    plain = replace(plain, within=_within(*pair))
    for access in sorted(pair, key=lambda access: not access.writes):
        if cause := opaque_cause(access):
            return _hidden_effect(access, cause, plain)
    named = (access.variable for access in pair if access.variable not in STAND_INS)
    if unknown := next((each.symbol for each in named if not each.symbol.is_known), None):
        return replace(plain, reason=f"{plain.reason}, as it is not known what '{unknown.name}' is")
    if plain.advice:
        return plain
    if overlap(first.variable, second.variable) is not Overlap.YES:
        return _aliased(first, second, plain)
    write = first if first.writes else second
    if write.mode is Mode.RESHAPE and not write.inner:
        reason = f"all iterations share '{write.variable}', and line {_line(write.node)} may "
        reason += "allocate it, free it or point it elsewhere"
        return replace(plain, reason=reason, advice=_advice_on_reshaping(write))
    if _is_callees_own(write):
        symbol = write.variable.symbol
        reason = f"all iterations share the {_kind_of(symbol)} '{symbol.name}', "
        reason += f"and {write} may change it"
        advice = f"make '{symbol.name}' a local variable, and pass it to the routines that need it"
        return replace(plain, reason=reason, advice=advice)
    if not dependence.is_proven:
        return _undecided(first, second, plain)
    if first.writes and second.writes:
        subject = f"{first} sets" if first.node is second.node else f"{first} and {second} set"
        reason = f"{subject} the same storage in different iterations"
        advice = "give each iteration an element of its own, or set it outside the loop"
    elif first.writes:
        reason = f"{second} uses storage that {first} sets in an earlier iteration"
        advice = _advice_on_recurrence(first)
    else:
        reason = f"{second} replaces what {first} needs in an earlier iteration"
        advice = f"read from a copy of '{first.variable}' that is made before the loop"
    return replace(plain, reason=reason, advice=advice)


def unset_obstacle(plain: Obstacle, read: Access, write: Access, is_write_first: bool) -> Obstacle:
    """The obstacle for a variable that would be private, if it were always set before `read`."""
    symbol = read.variable.symbol
    reason = f"{read} may see a value that another iteration left in '{symbol.name}'"
    if not is_write_first:
        reason += f", since {write} comes after it"
    elif symbol.is_array:
        reason += f", since the writes before it, such as {write}, may not cover what it reads"
    else:
        reason += f", since {write} or another may not have run before it"
    whole = f"{'all of ' * symbol.is_array}'{symbol.name}'"
    advice = f"if no value is meant to carry over, set {whole} as each iteration starts"
    return replace(
        plain,
        node=read.node,
        related=(write.node,),
        within=_within(write, read),
        reason=reason,
        advice=advice,
        proven=False,
    )


def outliving_obstacle(plain: Obstacle, write: Access) -> Obstacle:
    """The obstacle for a variable that would be private, if nothing read it after the loop."""
    symbol = write.variable.symbol
    whole = "set all of it" if symbol.is_array or write.variable.components else "set it"
    reason = (
        f"'{symbol.name}' cannot be private: the last iteration may not {whole} ({write}), "
        f"and this {_kind_of(symbol)} may be read after the loop"
    )
    advice = f"use a local variable that only the loop uses, or {whole} in every iteration"
    if not symbol.is_array and not write.variable.components:
        advice += "; a flag or an index can be a reduction, with .or. or max"
    return replace(plain, node=write.node, related=(), reason=reason, advice=advice, proven=False)


def why_unknown(call: ir.Call) -> tuple[str, str]:
    """Why the effects of a call cannot be told from a body, and what would help."""
    routines, name = resolve_call(call), call.routine.debug_string()
    if not routines:
        reason, _, advice = why_not_found(call).partition("; ")
        return reason, advice or "call the routine by its own name"
    for routine in routines:
        if bind_arguments(call, routine) is None:
            return f"its arguments do not fit '{name}' at {routine.location}", "mend the call"
        for jump in effects_of(routine.nodes).jumps:
            if jump.kind == "unknown":
                reason = (
                    f"'{name}' holds a statement that is not understood, at {jump.node.location}"
                )
                return reason, advice_on_opaque(jump.node)
    return f"'{name}' is recursive", "write the recursion as a loop"


def advice_on_opaque(node: ir.Node) -> str:
    """What would let a statement that is kept as text be understood."""
    source = node.origin
    if isinstance(node, ir.Include):
        return f"give the folder that holds '{node.path}' with -I"
    if source and source.is_pinned:
        return "settle the #if groups that cut it with -D or -U, or move the `!$` line out of it"
    return "expand the macros with --preprocess" if source and source.macros else ""


def _within(*accesses: Access) -> tuple[tuple[ir.Node, ir.Node], ...]:
    return tuple((access.node, access.innermost.node) for access in accesses if access.inner)


def _line(node: ir.Node) -> int:
    return node.location.line if node.location else 0


def _advice_on_recurrence(write: Access) -> str:
    statement, symbol = write.node.parent, write.variable.symbol
    if symbol.is_scalar and isinstance(statement, ir.Assignment) and not write.variable.components:
        if any(node == write.node for node in statement.rhs.walk(ir.Reference)):
            return (
                f"work '{symbol.name}' out from the counter; or, if it is a total, "
                "keep to one operation and use its value only after the loop"
            )
    return "keep this loop in order, and share out one around it or inside it"


def opaque_cause(access: Access) -> ir.Node | None:
    """The input, output or unknown code on whose account an access is only assumed."""
    leaf = access.innermost
    node, holder = leaf.node, leaf.node.parent
    if leaf.variable in STAND_INS:
        return node if leaf.writes or _acts_outside(node) else None
    is_handed_over = type(holder) is ir.Call or isinstance(holder, ir.CodeBlock)
    if holder and is_handed_over and not leaf.is_exact and _acts_outside(holder):
        return holder
    return None


def _acts_outside(node: ir.Node) -> bool:
    return any(a.variable == OUTSIDE and a.node is node for a in effects_of(node).accesses)


def _hidden_effect(access: Access, node: ir.Node, plain: Obstacle) -> Obstacle:
    """Input, output and unknown code, as the one cause of all that they are taken to use."""
    own = access.node.ancestor(ir.Call, excluding=ir.IntrinsicCall, include_self=True)
    top = own if access.inner and own else node
    place = f"line {_line(node)}"
    if top is not node:
        place = f"{node.location}, reached through '{top.nodes[0].debug_string()}',"
    plain = replace(plain, node=top, related=(), within=((top, node),), proven=False)
    if isinstance(node, ir.Call) and not isinstance(node, ir.IntrinsicCall):
        cause, advice = why_unknown(node)
        reason = f"the call at {place} may change its arguments and any module variable: {cause}"
        return replace(plain, reason=reason, advice=advice)
    if kind := _outside_statement(node):
        reason = f"the {kind} at {place} acts outside the program, so its order must be kept"
        advice = "move it out of the loop: note what happens in a flag or an array, and act after"
        if kind.startswith("RANDOM"):
            advice = "fill an array with random numbers before the loop"
        return replace(plain, reason=reason, advice=advice, proven=True)
    if isinstance(node, ir.Reference) and node.symbol.is_known:
        if node.symbol.has("volatile", "asynchronous"):
            reason = f"'{node.name}' at {place} is VOLATILE or ASYNCHRONOUS, so its uses keep order"
            return replace(plain, reason=reason, advice="copy it to a plain variable", proven=True)
    unknown = [r.symbol for r in node.walk(ir.Reference) if _is_unknown(r.symbol)]
    is_operator = isinstance(node, ir.Operation | ir.Assignment)
    what = "a defined operator or assignment" if is_operator else "a routine"
    reason = f"the code at {place} is not understood, and may call {what} that changes anything"
    advice = advice_on_opaque(node) or (include_advice(unknown[0]) if unknown else "")
    return replace(plain, reason=reason, advice=advice or "write it with plain calls and operators")


def _is_unknown(symbol: object) -> bool:
    if not isinstance(symbol, ir.Symbol):
        return False
    element = symbol.datatype.element
    return not symbol.is_known or (isinstance(element, ir.DataTypeSymbol) and not element.is_known)


def _outside_statement(node: ir.Node) -> str:
    if isinstance(node, ir.IntrinsicCall) and not node.intrinsic.is_statement:
        return node.intrinsic.name
    if isinstance(node, ir.CodeBlock) and node.kind in {*IO_STATEMENTS, "stop", "error stop"}:
        return node.kind.upper()
    return ""


def _aliased(first: Access, second: Access, plain: Obstacle) -> Obstacle:
    if first.variable in STAND_INS or second.variable in STAND_INS:
        return replace(plain, advice="give the folder that holds the routine's source with -I")
    reason = f"{plain.reason}, as '{first.variable}' and '{second.variable}' may be aliases"
    advice = "pass them to a routine whose dummy arguments are neither POINTER nor TARGET"
    return replace(plain, reason=reason, advice=advice)


def _undecided(first: Access, second: Access, plain: Obstacle) -> Obstacle:
    if first.node is second.node and first.mode is second.mode:
        plain = replace(plain, reason=f"{first} may set the same storage in different iterations")
    inexact = next((a for a in (first, second) if not a.is_exact), None)
    if inexact is None:
        cause, advice = "their subscripts are not known until the program runs", _VOUCH
    elif inexact.inner:
        cause = f"the callee is taken to use any element of '{inexact.variable}'"
        advice = "pass the callee only the elements that belong to the iteration"
        if isinstance(inexact.node, ir.Reference) and any(p.indices for p in inexact.node.path):
            cause, advice = f"{cause}, whatever the subscripts of the argument", _VOUCH
    else:
        cause = f"all of '{inexact.variable}' is taken to be used there"
        advice = "name the elements in a plain assignment"
    return replace(plain, reason=f"{plain.reason}: {cause}", advice=advice)


def _advice_on_reshaping(write: Access) -> str:
    statement = write.node.parent
    if isinstance(statement, ir.Assignment) and statement.is_pointer:
        return "use ASSOCIATE, or name the target itself"
    if isinstance(statement, ir.Assignment) and statement.lhs.datatype.rank:
        section = ",".join(":" * statement.lhs.datatype.rank)
        return f"assign to {write.variable}({section}), which does not reallocate"
    return "do this before the loop, or give each iteration its own variable in a BLOCK"


def _is_callees_own(access: Access) -> bool:
    """Whether a callee reaches a variable without being passed it."""
    return access.inner is not None and access.inner.variable.symbol is access.variable.symbol


def _kind_of(symbol: ir.Symbol) -> str:
    if symbol.is_argument:
        return "dummy argument"
    if symbol.is_modulevar:
        return "module variable"
    if symbol.has("common"):
        return "COMMON variable"
    if symbol.is_static:
        return "saved variable"
    return "pointer or target" if is_indirect(Variable.of(symbol)) else "variable"
