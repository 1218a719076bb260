"""Names that a routine does not declare, and whose meaning a new host could change."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import refuse
from psytrans.analysis.calls import generic_blocks
from psytrans.psyir.declarations import TYPE_WORDS
from psytrans.psyir.statements import INTRINSIC_NAMES, IntrinsicName
from psytrans.transformations.calls.generics import generic_usages, listed_specifics, may_be_chosen


class Protection(NamedTuple):
    """A declaration that keeps a name's meaning: a type, EXTERNAL or INTRINSIC."""

    scope: ir.Scope
    symbol: Any
    type_clause: ir.Clause | None = None
    attribute: str = ""

    def declaration(self, scope: ir.Scope, symbols: dict[Any, Any]) -> ir.Declaration:
        """The statement, for a copy of the scope that was made with a map of `symbols`."""
        name, table = symbols.get(self.symbol, self.symbol).name, scope.symbol_table
        symbol = table.entries.get(name.lower()) or table.enter(ir.RoutineSymbol(name))
        clauses = [self.type_clause.copy(symbols)] if self.type_clause else []
        clauses += [ir.Clause(word=self.attribute)] if self.attribute else []
        return ir.Declaration([*clauses, ir.Entity(symbol=symbol)])


def protections(
    routine: ir.Routine,
    destination: ir.Scope,
    is_lost: Callable[[ir.Node], bool],
    declares_all: bool,
) -> list[Protection]:
    """What a routine must declare in a new host. `is_lost` picks IMPLICIT statements that go."""
    table, found = destination.symbol_table, []
    is_exposed = bool(_new_unknown_sources(routine, destination))

    def is_captured(name: str) -> bool:
        return (is_exposed and _may_hide(name, table)) or table.resolve(name) is not None

    forbids_externals = any(
        "external" in statement.detail for t in table.chain() for statement in t.implicit_statements
    )
    for scope, symbol, clause in untyped_names(routine):
        if symbol.is_unresolved:
            continue
        is_undeclared = not symbol.declarations and not symbol.is_result
        may_change = is_undeclared and not symbol.is_argument and is_captured(symbol.name)
        is_external = isinstance(symbol, ir.RoutineSymbol) and is_undeclared
        attribute = "external" * (is_external and (may_change or forbids_externals))
        may_stay = not may_change and not declares_all
        if clause is not None and may_stay and _keeps_type(clause, symbol, routine, table):
            statement = clause.ancestor(ir.Implicit)
            clause = clause if statement and is_lost(statement) else None
        if clause or attribute:
            found.append(Protection(scope, symbol, clause, attribute))
    for name in _intrinsics(routine):
        if is_captured(name) and routine.symbol_table.resolve(name) is None:
            found.append(Protection(routine, INTRINSIC_NAMES[name], attribute="intrinsic"))
    return found


def untyped_names(routine: ir.Routine) -> Iterator[tuple[ir.Scope, ir.Symbol, ir.Clause | None]]:
    """The names that no statement gives a type, with the implicit one if they need a type."""
    called = {
        reference.symbol
        for reference in routine.walk(ir.Reference, declarations=True)
        if _is_function_name(reference)
    }
    for scope in routine.walk((ir.Routine, ir.BlockConstruct), stop_type=ir.Interface):
        table = scope.symbol_table
        for symbol in list(table.entries.values()):
            is_other = isinstance(symbol, ir.ContainerSymbol | ir.DataTypeSymbol)
            if is_other or symbol.is_import or symbol.routines or symbol.is_generic:
                continue
            if symbol.has(*TYPE_WORDS, "intrinsic") or _is_namelist_group(symbol):
                continue
            if not symbol.is_known and not symbol.is_unresolved:
                continue
            needs_type = not isinstance(symbol, ir.RoutineSymbol) or symbol in called
            yield scope, symbol, table.implicit_clause(symbol.name) if needs_type else None


def undeclared_unknowns(routine: ir.Routine) -> list[ir.Symbol]:
    """The names in a routine that may come from a module or an include file that was not found."""
    names = (symbol for _, symbol, _ in untyped_names(routine))
    return [s for s in names if s.is_unresolved and not s.declarations and not s.is_argument]


def _may_hide(name: str, table: ir.SymbolTable) -> bool:
    return any(outer.may_hide(name) for outer in table.chain())


def _is_function_name(reference: ir.Reference) -> bool:
    parent = reference.parent
    if isinstance(parent, ir.Call):
        return parent.routine is reference and not parent.is_statement
    return isinstance(parent, ir.CodeBlock) and parent.kind != "call"


def _is_namelist_group(symbol: ir.Symbol) -> bool:
    if not symbol.is_named_in("namelist"):
        return False
    blocks = symbol.scope.walk(ir.CodeBlock, declarations=True)
    return any(
        symbol in node.symbols() and "".join(block.pieces[: at + 1]).count("/") % 2
        for block in blocks
        if block.kind == "namelist"
        for at, node in enumerate(block.nodes)
    )


def _keeps_type(
    clause: ir.Clause, symbol: ir.Symbol, routine: ir.Routine, table: ir.SymbolTable
) -> bool:
    if clause.is_descendant_of(routine):
        return True
    return not clause.walk(ir.Reference) and clause == table.implicit_clause(symbol.name)


def _intrinsics(routine: ir.Routine) -> list[str]:
    nodes = routine.walk(ir.Reference, declarations=True)
    names = [name for node in nodes for name in node.symbols() if isinstance(name, IntrinsicName)]
    return sorted({name.name.lower() for name in names if not name.intrinsic.is_statement})


def _new_unknown_sources(routine: ir.Routine, destination: ir.Scope) -> list[str]:
    """The modules, not found, whose names the routine would see only in its new host."""
    known = {name.lower() for name in routine.symbol_table.unknown_sources()}
    return [n for n in destination.symbol_table.unknown_sources() if n.lower() not in known]


def check_unknown_names(routine: ir.Routine, destination: ir.Scope) -> None:
    """Refuse where no declaration could keep a name's meaning, since that meaning is not known."""
    table, exposed = destination.symbol_table, _new_unknown_sources(routine, destination)
    for _, symbol, clause in untyped_names(routine):
        if not symbol.is_unresolved:
            continue
        # Under IMPLICIT NONE a variable must come from a USE, and that hides the host's names.
        may_be_local = clause is not None or isinstance(symbol, ir.RoutineSymbol)
        seen = table.resolve(symbol.name)
        sources = {name.lower() for name in routine.symbol_table.unknown_sources()}
        modules = {module.name.lower() for module, _ in seen.imports} if seen else set()
        is_same = seen is None or seen.is_unresolved or bool(modules & sources)
        is_captured = may_be_local and ((exposed and _may_hide(symbol.name, table)) or not is_same)
        if is_captured or (clause and not _keeps_type(clause, symbol, routine, table)):
            reason = f"'{symbol.name}' is declared nowhere in sight, and may change its meaning"
            missing = " and ".join([*routine.symbol_table.unknown_sources(), *exposed])
            advice = f"give the folder that holds {missing or 'its declaration'} with -I"
            user = next(iter(routine.symbol_table.nodes_naming(symbol.name)), (routine,))[0]
            refuse("captured-name", user, reason, advice, proven=False)
    _check_generics(routine, destination)


def _check_generics(routine: ir.Routine, destination: ir.Scope) -> None:
    """A host's generic can take over what the routine leaves to Fortran, as in `a = b`."""
    for name, usages in generic_usages(routine.walk(ir.Node, declarations=True)).items():
        old = routine.symbol_table.resolve(name)
        is_overridable = name.startswith(("assignment(", "read(", "write("))
        is_overridable |= name in INTRINSIC_NAMES and old is not None and old.is_generic
        new = destination.symbol_table.resolve(name) if is_overridable else None
        if new is None or (old is not None and old.identity == new.identity):
            continue
        seen = set(generic_blocks(old, routine) or ()) if old else set()
        blocks = generic_blocks(new, destination)
        specifics = [s for b in blocks or () if b not in seen for _, s in listed_specifics(b)]
        if blocks is None or any(may_be_chosen(specific, usages) for specific in specifics):
            reason = f"the caller's module has its own {name}, which the copy would start to use"
            operands = next(filter(None, usages), [routine])
            refuse("captured-name", operands[0], reason, proven=False)
