"""What the names in a statement stand for, as it is read."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from psytrans import psyir as ir
from psytrans.psyir.binding import is_implicit
from psytrans.psyir.statements import INTRINSIC_NAMES


class Names:
    """Finds, and where Fortran allows creates, the symbols of one scope.

    With no table, each name gets a free symbol, which is bound when its node joins a tree.
    """

    def __init__(self, table: ir.SymbolTable | None) -> None:
        self.table = table
        self._found: dict[str, ir.Symbol] = {}
        self._is_array: dict[ir.Symbol, bool] = {}

    @cached_property
    def macros(self) -> frozenset[str]:
        """The names that may be macros. Their letter case matters."""
        file = self.table.file if self.table else None
        return frozenset(file.conventions.macros if file else ())

    def is_implicit(self, name: str) -> bool:
        """Whether a name with no declaration surely takes its type from its first letter."""
        table = self.table
        return (
            table is not None
            and table.implicit_clause(name) is not None
            and not _is_hidden(table, name)
        )

    def find(self, name: str) -> ir.Symbol | None:
        """The symbol that the name already has."""
        key = name.lower()
        symbol = self._found.get(key)
        if symbol is None and self.table is not None:
            symbol = self._resolve(key, self.table)
            if symbol is not None:
                symbol = self._unless_hidden(symbol, self.table)
                if type(symbol) is ir.Symbol and symbol.is_known:
                    symbol.specialise(type(symbol.definition))
                self._found[key] = symbol
        return symbol

    def _unless_hidden(self, symbol: ir.Symbol, own: ir.SymbolTable) -> ir.Symbol:
        """A host's symbol, or an unknown one if unseen text nearer by could declare the name."""
        for table in own.chain() if symbol.table is not own else ():
            if table is symbol.table or symbol is table.own_name:
                break
            if table.may_hide(symbol.name):
                unknown = table.enter(ir.Symbol(symbol.name))
                unknown.is_unresolved = True
                return unknown
        return symbol

    def _resolve(self, key: str, table: ir.SymbolTable) -> ir.Symbol | None:
        """Like `resolve`. A name that a host uses without declaring it belongs to the host."""
        symbol, unit = table.resolve(key), self._unit_table().node
        if not isinstance(unit, ir.Routine) or unit.host is None:
            return symbol
        is_undeclared = symbol is None or (
            symbol.scope is unit.host and type(symbol) is ir.DataSymbol and is_implicit(symbol)
        )
        if not is_undeclared or unit.host.symbol_table.implicit_clause(key) is None:
            return symbol
        counters = _counters_of(unit.host)
        symbol = table.resolve(key)
        return None if symbol in counters else symbol

    def _unit_table(self) -> ir.SymbolTable:
        assert self.table is not None
        units = (t for t in self.table.chain() if isinstance(t.node, ir.Routine | ir.Container))
        return next(units, self.table)

    def variable(self, name: str) -> ir.Symbol:
        return self.find(name) or self._create(name, ir.DataSymbol)

    def subroutine(self, name: str) -> Any:
        """The symbol, or intrinsic's name, in a CALL."""
        symbol = self.find(name)
        intrinsic = INTRINSIC_NAMES.get(name.lower())
        if intrinsic and intrinsic.intrinsic.is_subroutine and not intrinsic.intrinsic.is_statement:
            if symbol is None or symbol.has("intrinsic"):
                return intrinsic
        symbol = symbol or self._create(name, ir.RoutineSymbol)
        if type(symbol) in (ir.Symbol, ir.DataSymbol):
            symbol.specialise(ir.RoutineSymbol)
        return symbol

    def is_array(self, symbol: ir.Symbol) -> bool:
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
            return intrinsic or self._create(name, ir.RoutineSymbol)
        if type(symbol) is ir.DataSymbol and symbol.is_known:
            symbol.specialise(ir.RoutineSymbol)
            is_own = symbol.is_argument or symbol.is_modulevar
            symbol.names_intrinsic = intrinsic is not None and not is_own
        if intrinsic and (symbol.names_intrinsic or symbol.has("intrinsic")):
            return intrinsic
        return symbol

    def _create(self, name: str, kind: type[ir.Symbol]) -> ir.Symbol:
        table = self.table
        is_typed = table is not None and table.node is not None
        if table is not None and is_typed:
            is_external = kind is ir.RoutineSymbol and not _is_hidden(table, name)
            is_typed = is_external or self.is_implicit(name)
        symbol = kind(name) if is_typed else ir.Symbol(name)
        symbol.is_unresolved = not is_typed
        self._found[name.lower()] = symbol
        return self._unit_table().enter(symbol) if table is not None else symbol


def _is_hidden(table: ir.SymbolTable, name: str) -> bool:
    """Whether text that was not seen could give a name its meaning."""
    scopes = [*table.chain(), *([table.file.symbol_table] if table.file else [])]
    return any(scope.may_hide(name) for scope in scopes)


def _counters_of(host: ir.Scope) -> frozenset[ir.Symbol]:
    """The names that a host uses only as an index of a FORALL or the like, unseen by its routines.

    This parses all of the host's own statements, which enters every implicit name in its table.
    """
    if host.counters is None:
        bound: set[ir.Symbol] = set()
        free = {*host.symbol_table.argument_list, host.return_symbol}
        statements = host.nodes if isinstance(host, ir.Routine) else ()
        stack = [(node, frozenset[ir.Symbol]()) for node in (*host.specification, *statements)]
        while stack:
            node, local = stack.pop()
            parts, local = node.parts(True), local.union(_binds(node))
            for symbol in node.symbols():
                (bound if symbol in local else free).add(symbol)
            stack += [(part, local) for part in parts]
        host.counters = frozenset(bound - free)
    return host.counters


def _binds(node: ir.Node) -> Iterator[ir.Symbol]:
    match node:
        case ir.ImpliedDo() | ir.ConcurrentLoop():
            yield node.variable
        case ir.Forall():
            yield from (index.variable for index in node.indices)
        case ir.StatementFunction():
            yield from node.dummies
        case ir.CodeBlock(kind="data"):
            pairs = zip(node.references, node.pieces[1:], strict=True)
            yield from (name.symbol for name, after in pairs if after.lstrip().startswith("="))
