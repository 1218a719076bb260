"""The variables that outlast a call: those of modules and COMMON blocks, and saved ones."""

from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import ObstacleError, RefusalError, value_of
from psytrans.lowering.declared import common_block, common_members, declared
from psytrans.lowering.plan import Declared
from psytrans.opencl.arguments import ArgumentError, checked_scalar, initial_value
from psytrans.opencl.python_expressions import attribute_of


class ModuleState:
    """Module variables as attributes, or as items named "module.variable"."""

    def __init__(self, tree: ir.FileContainer) -> None:
        vars(self).update(_tree=tree, _values={}, _common={})

    def _find(self, name: str) -> ir.Symbol:
        module_name, _, variable = name.lower().rpartition(".")
        modules: list[ir.Container | None] = [*self._tree.walk(ir.Container)[1:]]
        if module_name:
            modules = [self._tree.find_module(module_name)]
        found = {m.symbol_table.resolve(variable) for m in modules if m}
        symbols = {s.definition for s in found if s and isinstance(s.definition, ir.DataSymbol)}
        if len(symbols) != 1:
            problem = "more than one module has" if symbols else "no module has"
            raise ArgumentError(
                f"{problem} a variable '{name}'; it can be named as \"module.variable\""
            )
        return symbols.pop()

    def _declared(self, symbol: ir.Symbol) -> Declared:
        try:
            return declared(symbol, symbol.scope, set())
        except ObstacleError as error:
            raise RefusalError(
                error.obstacle.explain("Python cannot hold this"), error.obstacle
            ) from None

    def __getitem__(self, name: str) -> Any:
        symbol = self._find(name)
        if symbol.is_constant:
            return value_of(symbol)
        return self.value(attribute_of(symbol), self._declared(symbol))

    def __setitem__(self, name: str, value: Any) -> None:
        symbol = self._find(name)
        if symbol.is_constant:
            raise ArgumentError(f"'{name}' is a named constant")
        variable = self._declared(symbol)
        if variable.type is not None and not variable.bounds:
            value = checked_scalar(name, variable.type, value)
        self.keep(attribute_of(symbol), value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    __setattr__ = __setitem__

    def keep(self, key: str, value: Any) -> None:
        self._values[key] = value

    def value(self, key: str, variable: Declared) -> Any:
        """The value that is kept under a variable's `attribute_of`."""
        if key not in self._values:
            self._values[key] = initial_value(self._initialised(variable))
        return self._values[key]

    def _initialised(self, variable: Declared) -> Declared:
        """A member of COMMON, as the BLOCK DATA or other unit that gives it a value has it."""
        if common := common_block(variable.symbol):
            block, own = common
            for unit in self._tree.walk((ir.Routine, ir.Container))[1:]:
                members = common_members(unit, block)
                if any(member.is_named_in("data") or member.has("=") for member in members):
                    self.require_one_layout(members[0])
                    other = self._declared(members[own.index(variable.symbol)])
                    variable = variable if other.initial is None else other
        return variable

    def require_one_layout(self, symbol: ir.Symbol) -> None:
        """COMMON is held member by member, so all must give a block the same types and sizes."""
        if common := common_block(symbol):
            block, members = common
            layout = [(each.type, each.bounds) for each in map(self._declared, members)]
            if self._common.setdefault(block, layout) != layout:
                where = symbol.scope.location
                raise RefusalError(f"{where}: COMMON /{block}/ is laid out differently elsewhere")
