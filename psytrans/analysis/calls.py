"""Which routine a call reaches, and which actual argument each dummy gets."""

from collections.abc import Sequence

from psytrans import psyir as ir
from psytrans.errors import SymbolError


def resolve_call(call: ir.Call, bodies: bool = True) -> list[ir.Routine] | None:
    """The routines that a call may reach; None if some are not known.

    There are several if the arguments' types do not settle a generic name, or under #if.
    With `bodies` false an interface body will do in place of the routine.
    """
    if isinstance(call, ir.IntrinsicCall) or type(call.routine) is not ir.Reference:
        return None
    candidates = specifics_of(call.routine.symbol, call.nearest_scope())
    if candidates is None:
        return None
    if call.routine.symbol.is_generic:
        fitting = [routine for routine in candidates if may_accept(routine, call.arguments)]
        # An elemental specific is taken only if no other fits.
        exact = [r for r in fitting if not r.is_elemental and _surely_accepts(r, call)]
        candidates = exact or fitting
        is_shared = is_shared_generic(call.routine.symbol)
        if is_shared and not any(_surely_accepts(routine, call) for routine in candidates):
            return None
    return _all_bodies(candidates) if bodies else list(candidates) or None


def is_shared_generic(symbol: ir.Symbol) -> bool:
    """Whether a structure constructor or an intrinsic takes what fits none of the specifics."""
    is_intrinsic = symbol.name.upper() in ir.Intrinsic.__members__
    return symbol.is_generic and (is_intrinsic or isinstance(symbol, ir.DataTypeSymbol))


def is_hidden_intrinsic(intrinsic: ir.Intrinsic, near: ir.Node) -> bool:
    """Whether the name of an intrinsic means something else at a node."""
    symbol = near.scope.symbol_table.resolve(intrinsic.name.lower())
    if not isinstance(symbol, ir.Symbol) or not symbol.is_known:
        return False
    return not (symbol.names_intrinsic or symbol.has("intrinsic"))


def user_calls(*code: ir.Node) -> list[ir.Call]:
    """The calls in some code, without those of intrinsics."""
    return [call for node in code for call in node.walk(ir.Call) if type(call) is ir.Call]


def callees_of(call: ir.Call) -> list[ir.Routine]:
    """Every routine behind a call's name. Raises SymbolError if they cannot be found."""
    symbol = call.routine.symbol
    is_plain = not isinstance(call, ir.IntrinsicCall) and type(call.routine) is ir.Reference
    specifics = specifics_of(symbol, call.nearest_scope()) if is_plain else None
    if (found := _all_bodies(specifics or [])) is None:
        raise SymbolError(f"{call.location}: {why_not_found(call)}")
    return found


def _all_bodies(routines: list[ir.Routine]) -> list[ir.Routine] | None:
    found = [bodies_of(routine) for routine in routines]
    return [body for bodies in found for body in bodies] if found and all(found) else None


def why_not_found(call: ir.Call) -> str:
    """The reason that a call's routine is not known, and what would help."""
    symbol = call.routine.symbol
    if type(call.routine) is not ir.Reference:
        return f"'{call.routine.debug_string()}' is chosen only when the program runs"
    if isinstance(call, ir.IntrinsicCall):
        return f"'{symbol.name}' is an intrinsic"
    if symbol.is_argument or symbol.has("pointer"):
        return f"'{symbol.name}' is chosen only when the program runs"
    return f"the source of '{symbol.name}' was not found; {include_advice(symbol)}"


def include_advice(symbol: ir.Symbol) -> str:
    """What would make an unknown name known."""
    definition = symbol.definition
    if definition.table is None:
        return "give the folder that holds it with -I"
    return definition.table.advice_on(definition)


def specifics_of(symbol: ir.Symbol, scope: ir.Scope | None = None) -> list[ir.Routine] | None:
    """The routines or interface bodies behind a name, as seen from a scope."""
    definition = symbol.definition
    if definition.is_unresolved:
        return None
    if definition.is_generic:
        return _generic_specifics(symbol, scope or symbol.scope)
    if definition.is_argument or definition.has("pointer") or definition.is_import:
        return None
    if definition.routines:
        return definition.routines
    is_external = isinstance(definition, ir.RoutineSymbol) and not definition.is_array
    is_external = is_external and not statement_functions(definition)
    file = definition.scope.file if definition.scope else None
    return (file.find_routines(definition.name) or None) if file and is_external else None


def statement_functions(symbol: ir.Symbol) -> list[ir.StatementFunction]:
    """The statements that define a name as a statement function; several only under #if."""
    return [n for n in symbol.definition.declarations if isinstance(n, ir.StatementFunction)]


def bodies_of(routine: ir.Routine) -> list[ir.Routine]:
    """The routine itself, or the external routine that an interface body describes."""
    if not routine.is_interface_body:
        return [routine]
    file, symbol = routine.file, routine.symbol
    if file is None or routine.binding or "module" in routine.prefixes or symbol.is_argument:
        return []
    return file.find_routines(routine.name)


def generic_blocks(symbol: ir.Symbol, scope: ir.Scope | None) -> list[ir.Interface] | None:
    """Every interface block that adds to a generic name; None if one may not have been found."""
    key = symbol.name.lower()
    blocks: dict[ir.Interface, None] = {}
    for table in scope.symbol_table.chain() if scope else ():
        local = table.entries.get(key)
        sources: list[ir.Symbol | None] = [exported for _, exported in table.wildcard_sources(key)]
        for module_symbol, remote in local.imports if local else ():
            module = table.find_module(module_symbol)
            sources.append(module.symbol_table.exported(remote) if module else None)
        if table.own_unknown_sources() and not symbol.is_import:
            return None
        for source in sources:
            inherited = generic_blocks(source, source.scope) if source else None
            if inherited is None:
                return None
            blocks |= dict.fromkeys(inherited)
        blocks |= {
            n: None for n in (local.declarations if local else ()) if isinstance(n, ir.Interface)
        }
    return list(blocks)


def _generic_specifics(symbol: ir.Symbol, scope: ir.Scope | None) -> list[ir.Routine] | None:
    found: dict[ir.Routine, None] = {}
    for block in generic_blocks(symbol, scope) or ():
        for node in block.walk((ir.Routine, ir.ProcedureList, ir.CodeBlock), stop_type=ir.Routine):
            if isinstance(node, ir.Routine):
                found[node] = None
                continue
            for reference in node.nodes if isinstance(node, ir.ProcedureList) else [None]:
                routines = next(reference.symbols()).routines if reference else []
                if not routines:
                    return None
                found |= dict.fromkeys(routines)
    return list(found) or None


def bind_arguments(call: ir.Call, routine: ir.Routine) -> dict[ir.Symbol, ir.DataNode] | None:
    """The actual argument of each dummy that has one; None if the call does not fit."""
    return _bind(call.arguments, routine)


def dummies_for(argument: ir.Node, call: ir.Call) -> list[ir.Symbol]:
    """The dummies that an argument may be passed for; none if the callee is not known."""
    bindings = (bind_arguments(call, r) or {} for r in resolve_call(call, bodies=False) or ())
    return [dummy for pairs in bindings for dummy, actual in pairs.items() if actual is argument]


def _bind(
    actuals: Sequence[ir.DataNode], routine: ir.Routine
) -> dict[ir.Symbol, ir.DataNode] | None:
    dummies = routine.symbol_table.arguments
    by_name = {dummy.name.lower(): dummy for dummy in dummies if dummy}
    bound: dict[ir.Symbol, ir.DataNode] = {}
    for position, actual in enumerate(actuals):
        positional = dummies[position] if position < len(dummies) else None
        dummy = by_name.get(actual.keyword.lower()) if actual.keyword else positional
        if dummy is None or dummy in bound:
            return None
        bound[dummy] = actual
    missing = [dummy for dummy in by_name.values() if dummy not in bound]
    return bound if all(dummy.has("optional") for dummy in missing) else None


def _fits(routine: ir.Routine, actuals: Sequence[ir.DataNode]) -> list[bool | None]:
    """Whether each actual has its dummy's type, kind and rank; None where that is not known."""
    bound = _bind(actuals, routine)
    if bound is None:
        return [False]
    answers: list[bool | None] = []
    for dummy, actual in bound.items():
        wanted, given = dummy.datatype, actual.datatype
        if not routine.is_elemental:
            answers.append(None if None in (wanted.rank, given.rank) else wanted.rank == given.rank)
        answers.append(same_element(wanted.element, given.element, dummy.has("class")))
    return answers


def same_element(wanted: ir.DataType, given: ir.DataType, polymorphic: bool = False) -> bool | None:
    """Whether two scalar types have the same type and kind; None if that is not known."""
    known = (ir.ScalarType, ir.DataTypeSymbol)
    if not isinstance(wanted, known) or not isinstance(given, known):
        return None
    if isinstance(wanted, ir.DataTypeSymbol) and isinstance(given, ir.DataTypeSymbol):
        if wanted.identity == given.identity:
            return True
        return None if polymorphic or not (wanted.is_known and given.is_known) else False
    if not isinstance(wanted, ir.ScalarType) or not isinstance(given, ir.ScalarType):
        return False
    if wanted.intrinsic is not given.intrinsic:
        return False
    kinds = wanted.kind, given.kind
    return None if None in kinds else kinds[0] == kinds[1]


def may_accept(routine: ir.Routine, actuals: Sequence[ir.DataNode]) -> bool:
    """Whether a generic could resolve to the routine, for these arguments or operands."""
    return False not in _fits(routine, actuals)


def _surely_accepts(routine: ir.Routine, call: ir.Call) -> bool:
    return all(_fits(routine, call.arguments))


def mismatch_in(call: ir.Call, routine: ir.Routine) -> str | None:
    """A way in which a call is known not to fit a routine, as one with no interface may not."""
    if (routine.form == "function") == call.is_statement:
        return f"'{routine.name}' is a {routine.form}"
    if None in routine.symbol_table.arguments:
        fits = len(call.arguments) == len(routine.symbol_table.arguments)
        return None if fits else "the number of arguments differs"
    bound = bind_arguments(call, routine)
    if bound is None:
        return "the number of arguments differs"
    for dummy, actual in bound.items():
        wanted, given = dummy.datatype, actual.datatype
        if isinstance(dummy, ir.RoutineSymbol) or _names_procedure(actual):
            continue
        if same_element(wanted.element, given.element, dummy.has("class")) is False:
            return f"the argument for '{dummy.name}' has another type or kind"
        # An element or a string may start the sequence that an array dummy is given.
        is_text = given.category is ir.Category.CHARACTER
        starts_sequence = is_text or (isinstance(actual, ir.Reference) and actual.path[-1].indices)
        too_many = wanted.rank == 0 and given.rank and not routine.is_elemental
        if too_many or (wanted.rank and given.rank == 0 and not starts_sequence):
            return f"the argument for '{dummy.name}' has another rank"
    result = routine.return_symbol
    declared = call.routine.symbol.datatype.element
    if result and same_element(result.datatype.element, declared) is False:
        return f"the caller gives '{routine.name}' another type"
    return None


def _names_procedure(actual: ir.DataNode) -> bool:
    return type(actual) is ir.Reference and not isinstance(actual.symbol, ir.DataSymbol)


def returns_pointer(node: ir.Node) -> bool:
    """Whether an expression is a function's pointer result, and so stands for its target."""
    routines = resolve_call(node, bodies=False) if type(node) is ir.Call else None
    return any(r.return_symbol and r.return_symbol.has("pointer") for r in routines or ())
