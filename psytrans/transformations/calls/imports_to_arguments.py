"""Pass the module variables that a routine imports as arguments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from psytrans import psyir as ir
from psytrans.analysis import (
    Access,
    Obstacle,
    Variable,
    effects_of,
    integer_value,
    refuse,
    resolve_call,
    value_of,
)
from psytrans.analysis.calls import include_advice, why_not_found
from psytrans.transformations.base import Transformation
from psytrans.transformations.calls.directive_text import directive_names
from psytrans.transformations.calls.guards import guard_of
from psytrans.transformations.calls.kernel_module_inline import (
    KernelModuleInlineTrans,
    is_generated,
)
from psytrans.transformations.primitives import expressible

_COPY_FIRST = "apply KernelModuleInlineTrans to the call first, which makes a private copy"


@dataclass
class KernelImportsToArguments(Transformation):
    """Make each variable that a called routine imports an argument, and update every caller.

        call step(u)                     use physics, only: dt
        ...                              call step(u, dt)
        subroutine step(u)        ->     ...
          use physics, only: dt          subroutine step(u, dt)
                                           real, intent(in) :: dt

    Named constants stay imported, since declarations may depend on them.
    """

    action = "pass this routine's imports as arguments"

    def check(self, node: ir.Call) -> Iterator[Obstacle]:
        routines = resolve_call(node)
        if routines is None or len(routines) > 1:
            yield Obstacle("unknown-callee", node, why_not_found(node))
            return
        routine = routines[0]
        if _needs_copy(node, routine):
            return
        if routine.root is not node.root:
            reason = f"'{routine.name}' was read through an include path, so it is never written"
            yield Obstacle("read-only", node, reason, _COPY_FIRST)
        for symbol in (imports := _imported_variables(routine)):
            yield from _variable_obstacles(symbol, routine)
        if imports:
            yield from caller_obstacles(routine)

    def rewrite(self, node: ir.Call) -> ir.Routine:
        (routine,) = cast("list[ir.Routine]", resolve_call(node))
        if _needs_copy(node, routine):
            KernelModuleInlineTrans().apply(node)
            return cast(ir.Routine, self.apply(node))
        calls = calls_of(routine)
        for symbol in _imported_variables(routine):
            module, remote = symbol.imports[0]
            name, identity = symbol.name, symbol.identity
            dummy = _make_dummy(symbol, routine)
            if dummy.name != name and _is_in_namelist(dummy, routine):
                reason = f"the argument cannot be called '{name}', as a NAMELIST needs"
                refuse("captured-name", routine, reason, "import it with ONLY")
            for call in calls:
                is_inside = call.is_descendant_of(routine)
                actual = dummy if is_inside else _imported(module.name, remote, identity, call)
                pass_last(call, dummy, ir.Reference(actual))
        return routine


def _needs_copy(call: ir.Call, routine: ir.Routine) -> bool:
    """Older scripts change a DSL's kernel where it stands, and mean a copy of it."""
    return routine.root is not call.root and bool(call.kernels())


def pass_last(call: ir.Call, dummy: ir.Symbol, actual: ir.DataNode) -> None:
    """Give a call the argument for the dummy that was last added to its routine."""
    is_in_place = len(call.arguments) + 1 == len(dummy.scope.symbol_table.arguments)
    call.append_named_arg(
        None if is_in_place and not any(call.argument_names) else dummy.name, actual
    )


def calls_of(routine: ir.Routine) -> list[ir.Call]:
    """Every call of a routine that `caller_obstacles` has passed."""
    return [cast(ir.Call, reference.parent) for reference in _references_to(routine)]


def _imported_variables(routine: ir.Routine) -> list[ir.Symbol]:
    references = routine.walk(ir.Node, declarations=True)
    named = {s: None for n in references if not isinstance(n, ir.Import) for s in n.symbols()}
    return [
        symbol
        for symbol in named
        if (symbol.is_import or symbol.is_unresolved)
        and (symbol.scope is routine or routine.is_descendant_of(symbol.scope))
        and not isinstance(symbol, ir.RoutineSymbol | ir.DataTypeSymbol)
        and not symbol.is_constant
        and not _is_only_a_kind(symbol, routine)
    ]


def _is_only_a_kind(symbol: ir.Symbol, routine: ir.Routine) -> bool:
    """Even where its module is not found, a name that gives a kind or a type is no variable."""
    if symbol.is_known:
        return False
    uses = [
        node for node, other in routine.symbol_table.nodes_naming(symbol.name) if other is symbol
    ]
    words = ("integer", "real", "complex", "logical", "type", "class")
    in_types = [n for n in uses if isinstance(n.parent, ir.Clause) and n.parent.word in words]
    return bool(in_types) or any(isinstance(node, ir.Literal) for node in uses)


def _variable_obstacles(symbol: ir.Symbol, routine: ir.Routine) -> Iterator[Obstacle]:
    name, definition = symbol.name, symbol.definition
    if not symbol.is_known or symbol.datatype.rank is None:
        reason = f"the declaration of '{name}' is not known"
        yield Obstacle("unknown-type", routine, reason, include_advice(symbol))
        return
    declarations = definition.scope.specification.walk(ir.Statement)
    tied = directive_names([definition.scope, *declarations])
    is_guarded = any(guard_of(node, symbol.scope) for node in symbol.declarations)
    if symbol.has("volatile", "asynchronous") or definition.name.lower() in tied or is_guarded:
        reason = f"an attribute, directive or #if applies to '{name}', and would not to a dummy"
        yield Obstacle("argument-attribute", routine, reason)
    is_plain_scalar = not symbol.is_array and not symbol.has("allocatable", "pointer")
    if "elemental" in routine.prefixes and not is_plain_scalar:
        yield Obstacle("elemental-call", routine, f"an elemental routine cannot be given '{name}'")
    # While a variable is an argument, nothing may reach it by another way if either one writes.
    accesses = _accesses(symbol, routine)
    others = [access for access in accesses if symbol not in access.node.symbols()]
    if others and any(access.writes for access in accesses):
        reason = f"as an argument, '{name}' would be an alias that {others[0]} gets around"
        is_proven = others[0].variable == Variable.of(symbol)
        yield Obstacle("alias", others[0].node, reason, proven=is_proven)


def _accesses(symbol: ir.Symbol, routine: ir.Routine) -> list[Access]:
    """What the routine does to a variable. A call of itself only does the same again."""
    bodies = routine.walk(ir.Routine)
    found = (access for body in bodies for access in effects_of(body.nodes).touching(symbol))
    own = [body.symbol for body in bodies]
    return [a for a in found if not (isinstance(a.node, ir.Call) and a.node.routine.symbol in own)]


def _references_to(routine: ir.Routine) -> list[ir.Node]:
    table = cast(ir.FileContainer, routine.file).symbol_table
    return [
        node
        for name in sorted({routine.name.lower(), *table.renamed_imports()})
        for node, symbol in table.nodes_naming(name)
        if symbol.identity == routine.symbol.identity
        and not isinstance(node, ir.Entity | ir.Import | ir.Routine)
    ]


def caller_obstacles(routine: ir.Routine) -> Iterator[Obstacle]:
    """Every call must be in sight."""
    host = routine.host
    is_private = isinstance(host, ir.Routine)
    if isinstance(host, ir.Container):
        declared = host.specification.walk(ir.Routine)
        has_submodules = any("module" in other.prefixes for other in [*declared, routine])
        is_private = routine.symbol.visibility is ir.Visibility.PRIVATE or is_generated(host)
        is_private = is_private and not has_submodules
    if not is_private or (routine.binding and '""' not in routine.binding):
        reason = f"other files may call '{routine.name}', and they cannot be updated"
        advice = f"make it private, or {_COPY_FIRST}"
        yield Obstacle("unseen-callers", routine, reason, advice, proven=False)
    for reference in _references_to(routine):
        call = reference.parent
        if not isinstance(call, ir.Call) or call.routine is not reference:
            reason = f"'{routine.name}' is named here, where its arguments cannot be changed"
            yield Obstacle("unseen-callers", reference, reason)


def _make_dummy(symbol: ir.Symbol, routine: ir.Routine) -> ir.Symbol:
    table, name = routine.symbol_table, symbol.name
    is_written = any(access.writes for access in _accesses(symbol, routine))
    clauses = [
        ir.Clause(word=word) for word in ("allocatable", "pointer", "target") if symbol.has(word)
    ]
    clauses.append(ir.Clause(word="intent", detail="inout" if is_written else "in"))
    dummy = ir.DataSymbol(table.next_available_name(name), _dummy_type(symbol, routine))
    dummy.redeclare(add=clauses, drop=["allocatable"])
    table.append_argument(dummy)
    uses = [node for node, other in table.nodes_naming(name) if other is symbol]
    for node in uses:
        if not isinstance(node, ir.Import):
            node.substitute({symbol: dummy})
    dummy.redeclare()  # This puts it ahead of the declarations that use it.
    if symbol.scope is routine and symbol.unlisted_import:
        return dummy
    if symbol.scope is routine:
        statements = [cast(ir.Use, item.parent) for item in symbol.declarations]
        table.remove(symbol)
        for use in statements:
            if use.only and not use.nodes:
                use.detach()
    if not any(table.wildcard_sources(name.lower())):
        table.rename_symbol(dummy, name)
    return dummy


def _is_in_namelist(symbol: ir.Symbol, routine: ir.Routine) -> bool:
    places = (node.parent for node, _ in routine.symbol_table.nodes_naming(symbol.name))
    return any(isinstance(place, ir.CodeBlock) and place.kind == "namelist" for place in places)


def _dummy_type(symbol: ir.Symbol, routine: ir.Routine) -> ir.DataType:
    element = symbol.datatype.element
    if isinstance(element, ir.DataTypeSymbol) and not symbol.has("class"):
        definition = element.definition
        if definition.visibility is ir.Visibility.PUBLIC:
            name = _imported(definition.scope.name, definition.name, definition.identity, routine)
            element = cast(ir.DataTypeSymbol, name)
    if isinstance(element, ir.ScalarType) and element.intrinsic is ir.Category.CHARACTER:
        length: ir.Node = ir.Placeholder(text="*")
        if isinstance(element.length, ir.Range):
            length = ir.Range.create()
        elif (known := integer_value(element.length) if element.length else 1) is not None:
            length = ir.integer(known)
        kind = element.precision if isinstance(element.precision, ir.Precision) else element.kind
        element = ir.ScalarType(element.intrinsic, kind or ir.Precision.UNDEFINED, length)
    elif symbol.has("class"):
        refuse("unknown-type", routine, f"'{symbol.name}' is polymorphic")
    else:
        element = expressible(element, routine)
    return ir.ArrayType(element, _dummy_shape(symbol, routine)) if symbol.is_array else element


def _dummy_shape(symbol: ir.Symbol, routine: ir.Routine) -> Sequence[object]:
    """Explicit if it can be, for use in constant expressions and for passing on an element."""
    if symbol.has("allocatable", "pointer"):
        return [ir.Extent.DEFERRED for _ in symbol.shape]
    bounds = [(value_of(lower), value_of(upper)) for lower, upper in symbol.shape]
    if any(lower is None for lower, _ in bounds):
        reason = f"the bounds of '{symbol.name}' are not known"
        refuse("unknown-type", routine, reason, include_advice(symbol))
    if any(upper is None for _, upper in bounds):
        return [(lower, ir.Extent.ATTRIBUTE) for lower, _ in bounds]
    return bounds


def _imported(module: str, name: str, identity: object, near: ir.Node) -> ir.Symbol:
    """The symbol that a node's scope has for a module's name, importing it if need be."""
    seen = near.scope.symbol_table.resolve(name)
    if seen is not None and seen.identity == identity:
        return cast(ir.Symbol, seen)
    table = cast(ir.Routine, near.ancestor(ir.Routine, include_self=True)).symbol_table
    renamed = (s for s in table.entries.values() if s.is_import and s.identity == identity)
    return next(renamed, None) or table.import_symbol(module, name, table.next_available_name(name))
