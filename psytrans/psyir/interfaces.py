"""Where a symbol's value comes from, in the terms that scripts use."""

from enum import Enum
from typing import Any, ClassVar


class Visibility(Enum):
    """Whether other units can USE a module's name."""

    PUBLIC = "public"
    PRIVATE = "private"


class Intent(Enum):
    """A dummy argument's INTENT."""

    READ = "in"
    WRITE = "out"
    READWRITE = "inout"
    UNKNOWN = ""


class SymbolInterface:
    """The base of the interfaces. They are values, made afresh from the declarations."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, vars(self).values()))})"

    def __str__(self) -> str:
        """Such as "argument(in)" or "import(constants, pi)"."""
        words = [
            v.value if isinstance(v, Enum) else getattr(v, "name", v) for v in vars(self).values()
        ]
        listed = ", ".join(filter(None, words))
        kind = type(self).__name__.removesuffix("Interface").removeprefix("Default").lower()
        return f"{kind}({listed})" if listed else kind


class AutomaticInterface(SymbolInterface):
    """A local that lasts for one call."""


class StaticInterface(SymbolInterface):
    """A local that keeps its value between calls."""


class DefaultModuleInterface(SymbolInterface):
    """A name that a module declares."""


class CommonBlockInterface(SymbolInterface):
    """A variable in a COMMON block."""


class UnresolvedInterface(SymbolInterface):
    """A name whose declaration was not found."""


class ArgumentInterface(SymbolInterface):
    """A dummy argument."""

    Access: ClassVar = Intent

    __slots__ = ("_symbol",)  # Out of `vars`, by which interfaces are compared.

    def __init__(self, access: Intent = Intent.UNKNOWN, symbol: Any = None) -> None:
        self._access, self._symbol = access, symbol

    @property
    def access(self) -> Intent:
        return self._access

    @access.setter
    def access(self, access: Intent) -> None:
        """If this interface was read from a symbol, that is redeclared."""
        self._access = access
        if self._symbol is not None:
            self._symbol.interface = self


class ImportInterface(SymbolInterface):
    """A name from another module, which knows it as `orig_name` if that is given."""

    def __init__(self, container_symbol: Any, orig_name: str | None = None) -> None:
        self.container_symbol, self.orig_name = container_symbol, orig_name
