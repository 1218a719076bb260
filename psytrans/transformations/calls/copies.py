"""Putting copies of routines in a module, or finding equal ones that are there already."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple, cast

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, refuse, refuse_any
from psytrans.psyir.symbol_table import MAX_NAME_LENGTH
from psytrans.transformations.calls.directive_text import require_unedited_where_pinned
from psytrans.transformations.calls.guards import Guard, guard_of, guarded
from psytrans.transformations.calls.portability import obstacles_to_copying, obstacles_to_moving
from psytrans.transformations.calls.standalone import Standalone

SUFFIX = "_inlined_"


def fresh_name(name: str, scopes: Iterable[ir.Scope], taken: Iterable[str] = ()) -> str:
    """`<name>_inlined_`, numbered and cut short until it is free in all the scopes."""
    tables, avoided = [scope.symbol_table for scope in scopes], {n.lower() for n in taken}
    suffixes = (f"{SUFFIX}_{number}" if number else SUFFIX for number in count())
    names = (name[: MAX_NAME_LENGTH - len(suffix)] + suffix for suffix in suffixes)
    return next(n for n in names if n.lower() not in avoided and all(t.is_free(n) for t in tables))


def unit_of(node: ir.Node) -> ir.Scope:
    """The module, main program or external routine that holds a node, or is that node."""
    return [scope for scope in node.ancestors(True) if isinstance(scope, ir.Scope)][-2]


def routines_behind(symbol: ir.Symbol) -> list[ir.Routine]:
    """A routine's definitions: several if they are in #if branches."""
    return [routine for routine in symbol.routines if not routine.is_interface_body]


class _Outcome(NamedTuple):
    """The copies that an earlier request got, and the state of each routine involved."""

    symbols: list[ir.Symbol]
    stamps: dict[ir.Node, object]

    def still_holds(self) -> bool:
        is_placed = all(symbol.routines for symbol in self.symbols)
        return is_placed and all(node.stamp is stamp for node, stamp in self.stamps.items())


class Copies:
    """Detached copies of some routines, and of the private ones that those call."""

    def __init__(self, module: ir.Container, caller: ir.Scope, guard: Guard) -> None:
        self.module, self.caller, self.guard = module, caller, guard
        #: For the symbol of each original, that of its copy.
        self.symbols: dict[ir.Symbol, ir.Symbol] = {}
        #: For the symbol of each copy, its definitions, each with its own #if conditions.
        self.definitions: dict[ir.Symbol, list[tuple[Guard, ir.Routine]]] = {}
        #: The routines in the module that take the place of copies.
        self.reused: dict[ir.Symbol, ir.Symbol] = {}

    def obtain(
        self,
        originals: list[ir.Symbol],
        visibility: ir.Visibility,
        reusable: Iterable[ir.Container],
    ) -> list[ir.Symbol]:
        """What the caller can call in place of some routines. Equal ones in `reusable` will do."""
        modules, key = tuple(reusable), (self.module, self.guard, *originals)
        earlier: dict[Hashable, _Outcome] = routines_behind(originals[0])[0].cached("copies", dict)
        if modules and (outcome := earlier.get(key)) and outcome.still_holds():
            pairs = zip(outcome.symbols, originals, strict=True)
            if all(self._can_name(symbol, original, True) for symbol, original in pairs):
                return outcome.symbols
        called = [self.copy_of(original) for original in originals]
        self._reuse(modules, called)
        symbols = self._install(called, visibility)
        # With this, a further call of a long routine need not copy it only to compare it.
        final = [self.reused.get(symbol, symbol) for symbol in self.symbols.values()]
        nodes = [
            routine for symbol in [*self.symbols, *final] for routine in routines_behind(symbol)
        ]
        hosts = [r.host.specification for r in nodes if r.host and r.host is not self.module]
        earlier[key] = _Outcome(symbols, {node: node.stamp for node in [*nodes, *hosts]})
        return symbols

    def copy_of(self, original: ir.Symbol) -> ir.Symbol:
        """The symbol of a routine's copy. The first request makes the copy."""
        if original.scope is self.module:
            return original
        if original not in self.symbols:
            routines = routines_behind(original)
            for routine in routines:
                refuse_any(_obstacles(routine, self.module))
            scopes = [self.module, self.caller, *(routine.host or routine for routine in routines)]
            name = fresh_name(original.name, scopes, (s.name for s in self.symbols.values()))
            symbol = self.symbols[original] = ir.RoutineSymbol(name)
            copies = [
                Standalone(routine, self.module, self.copy_of).build() for routine in routines
            ]
            for copy in copies:
                require_unedited_where_pinned(copy.walk(ir.Node, declarations=True))
            guards = [guard_of(routine, routine.host) for routine in routines]
            self.definitions[symbol] = list(zip(guards, copies, strict=True))
        return self.symbols[original]

    # Reuse

    def _reuse(self, modules: Sequence[ir.Container], called: list[ir.Symbol]) -> None:
        """Let equal routines stand in for copies. The caller will name the `called` ones."""
        for original, symbol in self.symbols.items():
            for module in modules if symbol in called else modules[:1]:
                for candidate in () if symbol in self.reused else self._candidates(symbol, module):
                    pairs = dict(self.reused)
                    is_usable = self._can_name(candidate, original, symbol in called)
                    if is_usable and self._matches(symbol, candidate, pairs, called):
                        self.reused = pairs
                        break

    def _candidates(self, symbol: ir.Symbol, module: ir.Container) -> Iterator[ir.Symbol]:
        """Cheap tests come first, so that most of a large module is never parsed."""
        copy = self.definitions[symbol][0][1]
        for candidate, (routine, *_) in module.routines_by_symbol.items():
            if routine.signature == copy.signature and len(routine.nodes) == len(copy.nodes):
                if _outline(routine)[0] == _outline(copy)[0]:
                    yield candidate

    def _can_name(self, candidate: ir.Symbol, original: ir.Symbol, is_called: bool) -> bool:
        """Whether nothing hides the name from the caller, or from the copies that are new."""
        seen = self.caller.symbol_table.resolve(candidate.name)
        if seen is not None and seen.definition is not candidate:
            return False
        if candidate.scope is not self.module:
            is_public = candidate.visibility is ir.Visibility.PUBLIC
            return is_public and is_called
        home = routines_behind(original)[0].host
        is_alone = len(self.definitions) == 1 or home is None
        return is_alone or cast(ir.Scope, home).symbol_table.is_free(candidate.name)

    def _matches(
        self,
        symbol: ir.Symbol,
        candidate: ir.Symbol,
        pairs: dict[ir.Symbol, ir.Symbol],
        called: list[ir.Symbol],
    ) -> bool:
        """Whether a copy equals a routine, given that `pairs` do. Routines may call each other."""
        if symbol in pairs or symbol not in self.definitions:
            return pairs.get(symbol, symbol) is candidate
        pairs[symbol] = candidate
        copies, routines = self.definitions[symbol], routines_behind(candidate)
        if len(copies) != len(routines) or candidate.is_generic:
            return False
        for (guard, copy), routine in zip(copies, routines, strict=True):
            conditions = set(guard_of(routine, routine.host))
            if not set(guard) <= conditions <= {*guard, *self.guard}:
                return False
            (key, peers), (other_key, others) = _outline(copy), _outline(routine)
            # Only the caller's own keyword arguments are respelt.
            is_named_alike = _dummy_names(copy) == _dummy_names(routine)
            may_differ = called == [symbol] and len(self.definitions) == 1
            if key != other_key or not (is_named_alike or may_differ):
                return False
            for peer, other in zip(peers, others, strict=True):
                if not self._matches(peer, other, pairs, called):
                    return False
        return True

    # Installing

    def _install(self, called: list[ir.Symbol], visibility: ir.Visibility) -> list[ir.Symbol]:
        """Add the copies that are needed to the module. Return what stands for the `called`."""
        needed = [symbol for symbol in called if symbol in self.definitions]
        needed = [symbol for symbol in needed if symbol not in self.reused]
        for symbol in needed:
            peers = [p for _, copy in self.definitions[symbol] for p in _outline(copy)[1]]
            new = [p for p in peers if p in self.definitions and p not in self.reused]
            needed += [peer for peer in dict.fromkeys(new) if peer not in needed]
        for symbol in needed:
            self.module.symbol_table.add(symbol)
        for symbol in needed:
            for guard, copy in self.definitions[symbol]:
                copy.substitute(self.reused)
                self.module.addchild(guarded(copy, (*self.guard, *guard)))
                set_access(symbol, visibility if symbol in called else None, (*self.guard, *guard))
                check_module_order(copy, self.module)
        return [self.reused.get(symbol, symbol) for symbol in called]


def set_access(symbol: ir.Symbol, visibility: ir.Visibility | None, guard: Guard) -> None:
    """Make a new name public or private, under the conditions in which it exists."""
    module, word = symbol.scope, (visibility or ir.Visibility.PRIVATE).value
    is_private = word == "private"
    is_default = module.symbol_table.has_default("private", always=is_private) == is_private
    if not is_default and not module.parent_name:
        statement = ir.Declaration([ir.Clause(word=word), ir.Entity(symbol=symbol)])
        module.specification.addchild(guarded(statement, guard))


def _obstacles(routine: ir.Routine, module: ir.Container) -> Iterator[Obstacle]:
    yield from obstacles_to_copying(routine)
    yield from obstacles_to_moving(routine, module)


def _dummy_names(routine: ir.Routine) -> list[str]:
    return [dummy.name.lower() for dummy in routine.symbol_table.argument_list]


def _outline(routine: ir.Routine) -> tuple[Hashable, list[ir.Symbol]]:
    """A routine's structure, and the routines of its own module that it names, in order."""

    def outline() -> tuple[Hashable, list[ir.Symbol]]:
        peers: list[ir.Symbol] = []

        def stand_in(symbol: ir.Symbol) -> Hashable:
            is_copy = isinstance(symbol, ir.RoutineSymbol) and symbol.table is None
            is_beside = isinstance(symbol.scope, ir.Container) and not symbol.is_import
            if is_copy or (is_beside and routines_behind(symbol)):
                peers.append(symbol)
                return "peer"
            return None

        return routine.key_but_for_names(stand_in), peers

    return routine.cached("outline", outline)


def check_module_order(copy: ir.Routine, destination: ir.Scope) -> None:
    """Every module that the copy uses must be compiled before the unit that holds it."""
    module = unit_of(destination)
    file = cast(ir.FileContainer, module.file)
    units = file.units
    position = next(at for at, unit in enumerate(units) if unit is module)
    later = {unit.name.lower() for unit in units[position:] if isinstance(unit, ir.Container)}
    for use in copy.walk(ir.Use, declarations=True):
        for name in later & _modules_needed(use.module.name.lower(), file):
            is_own = isinstance(module, ir.Container) and name == module.name.lower()
            problem = "would hold the copy" if is_own else "comes later in this file"
            reason = f"'{copy.name}' would depend on module '{name}', which {problem}"
            advice = "" if is_own else f"move '{name}' ahead of the caller"
            refuse("module-order", use, reason, advice)


def _modules_needed(name: str, file: ir.FileContainer) -> set[str]:
    needed, waiting = {name}, [name]
    while waiting:
        module = file.find_module(waiting.pop())
        for used in _modules_used(module) - needed if module else ():
            needed.add(used)
            waiting.append(used)
    return needed


def _modules_used(module: ir.Container) -> set[str]:
    def find() -> set[str]:
        uses = (node for node in module.parsed_where("use") if isinstance(node, ir.Use))
        return {use.module.name.lower() for use in uses}

    return module.cached("modules used", find)
