"""The variables that outlast a call: those of modules and COMMON blocks, and saved ones."""

from typing import Any

import numpy as np

from psytrans import psyir as ir
from psytrans.analysis import ObstacleError, RefusalError, value_of
from psytrans.lowering import evaluate
from psytrans.lowering.declared import declared
from psytrans.lowering.plan import Declared
from psytrans.opencl.arguments import ArgumentError, checked_scalar
from psytrans.opencl.memory import dtype_of
from psytrans.opencl.python_expressions import attribute_of


class ModuleState:
    """Module variables as attributes, or as items named "module.variable"."""

    def __init__(self, tree: ir.FileContainer) -> None:
        #: The values that have been set, and the lower bounds of allocated arrays.
        vars(self).update(_tree=tree, _values={}, _lowers={}, _common={})

    def _find(self, name: str) -> ir.Symbol:
        module_name, _, variable = name.lower().rpartition(".")
        modules = (
            [self._tree.find_module(module_name)]
            if module_name
            else self._tree.walk(ir.Container)[1:]
        )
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
        return value_of(symbol) if symbol.is_constant else self.value(self._declared(symbol))

    def __setitem__(self, name: str, value: Any) -> None:
        symbol = self._find(name)
        if symbol.is_constant:
            raise ArgumentError(f"'{name}' is a named constant")
        variable = self._declared(symbol)
        if variable.type is not None and not variable.bounds:
            value = checked_scalar(name, variable.type, value)
        self.keep(variable, value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    __setattr__ = __setitem__

    def keep(self, variable: Declared, value: Any, lowers: Any = None) -> None:
        key = attribute_of(variable.symbol)
        self._values[key], self._lowers[key] = value, lowers

    def lowers(self, variable: Declared) -> Any:
        if not variable.is_deferred:
            return [evaluate(lower, _no_value) for lower, _ in variable.bounds if lower]
        return self._lowers.get(attribute_of(variable.symbol))

    def value(self, variable: Declared) -> Any:
        key = attribute_of(variable.symbol)
        if key not in self._values:
            self._values[key] = _initial(variable)
        value = self._values[key]
        for part in variable.components if isinstance(value, _Defaults) else ():
            value.setdefault(part.symbol.name.lower(), _initial(part))
        return value

    def require_one_layout(self, symbol: ir.Symbol) -> None:
        """COMMON is held by name, which is right only if every routine declares a block alike."""
        clause = symbol.clause("common")
        if clause is None or symbol.table is None:
            return
        entities = [
            e for s in symbol.table.statements if isinstance(s, ir.Declaration) for e in s.entities
        ]
        members = [
            e.symbol
            for e in entities
            if any(c.word == "common" and c.detail == clause.detail for c in e.clauses)
        ]
        layout = [
            (s.name.lower(), self._declared(s).type, self._declared(s).bounds) for s in members
        ]
        if self._common.setdefault(clause.detail, layout) != layout:
            raise RefusalError(
                f"{clause.location}: COMMON /{clause.detail}/ is declared differently elsewhere"
            )


class _Defaults(dict[str, Any]):
    """A structure that Python has not set."""


def _no_value(_: object) -> None:
    return None


def _initial(variable: Declared) -> Any:
    """Static storage starts as zeros, unless it is initialised."""
    if variable.type is None:
        return _Defaults({part.symbol.name.lower(): _initial(part) for part in variable.components})
    if variable.is_deferred:
        return None
    shape = [evaluate(extent, _no_value) for _, extent in variable.bounds if extent]
    values = np.zeros(
        shape, bool if variable.type.is_logical else dtype_of(variable.type), order="F"
    )
    if variable.initial is not None:
        values.reshape(-1, order="F")[:] = variable.initial
    return values if variable.bounds else values.item()
