"""What the names in a statement stand for, as it is read."""

from functools import cached_property
from typing import Any

from psytrans.fortran.counters import counters_of
from psytrans.psyir import (
    Container,
    DataSymbol,
    Routine,
    RoutineSymbol,
    Symbol,
    SymbolTable,
    binding,
)
from psytrans.psyir.statements import INTRINSIC_NAMES


class Names:
    """Finds, and where Fortran allows creates, the symbols of one scope.

    With no table, each name gets a free symbol, which is bound when its node joins a tree.
    """

    def __init__(self, table: SymbolTable | None) -> None:
        self.table = table
        self._found: dict[str, Symbol] = {}
        self._is_array: dict[Symbol, bool] = {}

    @cached_property
    def macros(self) -> frozenset[str]:
        """The names that may be macros. Their letter case matters."""
        file = self.table.node.file if self.table and self.table.node else None
        return frozenset(file.macros if file else ())

    def is_implicit(self, name: str) -> bool:
        """Whether a name with no declaration surely takes its type from its first letter."""
        table = self.table
        return (
            table is not None
            and table.implicit_clause(name) is not None
            and not _is_hidden(table, name)
        )

    def find(self, name: str) -> Symbol | None:
        """The symbol that the name already has."""
        key = name.lower()
        symbol = self._found.get(key)
        if symbol is None and self.table is not None:
            symbol = self._resolve(key, self.table)
            if symbol is not None:
                symbol = self._unless_hidden(symbol, self.table)
                if type(symbol) is Symbol and symbol.is_known:
                    symbol.specialise(type(symbol.definition))
                self._found[key] = symbol
        return symbol

    def _unless_hidden(self, symbol: Symbol, own: SymbolTable) -> Symbol:
        """A host's symbol, or an unknown one if unseen text nearer by could declare the name."""
        for table in own.chain() if symbol.table is not own else ():
            if table is symbol.table or symbol is getattr(table.node, "own_name", None):
                break
            if table.may_hide(symbol.name):
                unknown = table.enter(Symbol(symbol.name))
                unknown.is_unresolved = True
                return unknown
        return symbol

    def _resolve(self, key: str, table: SymbolTable) -> Symbol | None:
        """Like `resolve`. A name that a host uses without declaring it belongs to the host."""
        symbol, unit = table.resolve(key), self._unit_table().node
        if not isinstance(unit, Routine) or unit.host is None:
            return symbol
        is_undeclared = symbol is None or (
            symbol.scope is unit.host and type(symbol) is DataSymbol and binding.is_implicit(symbol)
        )
        if not is_undeclared or unit.host.symbol_table.implicit_clause(key) is None:
            return symbol
        counters = counters_of(unit.host)
        symbol = table.resolve(key)
        return None if symbol in counters else symbol

    def _unit_table(self) -> SymbolTable:
        assert self.table is not None
        units = (t for t in self.table.chain() if isinstance(t.node, Routine | Container))
        return next(units, self.table)

    def variable(self, name: str) -> Symbol:
        return self.find(name) or self._create(name, DataSymbol)

    def subroutine(self, name: str) -> Any:
        """The symbol, or intrinsic's name, in a CALL."""
        symbol = self.find(name)
        intrinsic = INTRINSIC_NAMES.get(name.lower())
        if intrinsic and intrinsic.intrinsic.is_subroutine and not intrinsic.intrinsic.is_statement:
            if symbol is None or symbol.has("intrinsic"):
                return intrinsic
        symbol = symbol or self._create(name, RoutineSymbol)
        if type(symbol) in (Symbol, DataSymbol):
            symbol.specialise(RoutineSymbol)
        return symbol

    def is_array(self, symbol: Symbol) -> bool:
        if symbol not in self._is_array:
            self._is_array[symbol] = symbol.is_array
        return self._is_array[symbol]

    def function(self, name: str) -> Any:
        """The symbol, or intrinsic's name, before an argument list that is not a subscript."""
        symbol = self.find(name)
        intrinsic = INTRINSIC_NAMES.get(name.lower())
        if intrinsic and intrinsic.intrinsic.is_subroutine:
            intrinsic = None
        if symbol is None:
            return intrinsic or self._create(name, RoutineSymbol)
        if type(symbol) is DataSymbol and symbol.is_known:
            symbol.specialise(RoutineSymbol)
            is_own = symbol.is_argument or symbol.is_modulevar
            symbol.names_intrinsic = intrinsic is not None and not is_own
        if intrinsic and (symbol.names_intrinsic or symbol.has("intrinsic")):
            return intrinsic
        return symbol

    def _create(self, name: str, kind: type[Symbol]) -> Symbol:
        table = self.table
        is_typed = table is not None and table.node is not None
        if table is not None and is_typed:
            is_external = kind is RoutineSymbol and not _is_hidden(table, name)
            is_typed = is_external or self.is_implicit(name)
        symbol = kind(name) if is_typed else Symbol(name)
        symbol.is_unresolved = not is_typed
        self._found[name.lower()] = symbol
        return self._unit_table().enter(symbol) if table is not None else symbol


def _is_hidden(table: SymbolTable, name: str) -> bool:
    """Whether text that was not seen could give a name its meaning."""
    file = table.node.file if table.node else None
    scopes = [*table.chain(), *([file.symbol_table] if file else [])]
    return any(scope.may_hide(name) for scope in scopes)
