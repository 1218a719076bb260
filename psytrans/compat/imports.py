"""The import hook. Any `psyclone` module holds every public name of psytrans."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from psytrans.errors import PsytransError, did_you_mean

#: Where names are looked for. Each is imported only if those before it lack the name.
NAMESPACES = (
    "psytrans.psyir",
    "psytrans.errors",
    "psytrans.compat.classes",
    "psytrans.analysis",
    "psytrans.transformations",
    "psytrans.gocean",
)


class MissingNameError(PsytransError):
    """A script uses a name that psytrans lacks."""

    def __str__(self) -> str:
        name = self.args[0]
        return f"psytrans has no '{name}'.{did_you_mean(name, public_names(), 0.85)}"


class MissingImportError(MissingNameError, ImportError):
    """The name was imported. A script may catch this and do without."""


class MissingAttributeError(MissingNameError, AttributeError):
    """The name was fetched from a module. `hasattr` takes this for a no."""


def public_names() -> list[str]:
    """Every name that a script can import."""
    names = {name for namespace in NAMESPACES for name in _exports(import_module(namespace))}
    return sorted(name for name in names if lookup(name) is not None)


def lookup(name: str) -> Any:
    """What a public name of psytrans stands for, or None."""
    if name.startswith("_"):
        return None
    for module in map(import_module, NAMESPACES):
        if name in _exports(module) and not isinstance(getattr(module, name), ModuleType):
            return getattr(module, name)
    return None


def _exports(module: ModuleType) -> list[str]:
    return getattr(module, "__all__", None) or dir(module)


class _Module(ModuleType):
    """A `psyclone` module. A name that starts in lower case may also be a module inside it."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return public_names()
        if (found := lookup(name)) is not None:
            return found
        if name[0].islower():
            return import_module(f"{self.__name__}.{name}")
        raise MissingAttributeError(name)

    def __call__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """The name was meant as a function, not a module."""
        raise MissingAttributeError(self.__name__.rpartition(".")[2])


class _Importer:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not _is_psyclone(name):
            return None
        last = name.rpartition(".")[2]
        # `from module import Name` comes here once it has failed to find the attribute.
        if not last[0].islower():
            raise MissingImportError(last)
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def _is_psyclone(name: str) -> bool:
    return name.partition(".")[0] == "psyclone"


def _take_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if _is_psyclone(name)}


@contextmanager
def psyclone_imports() -> Iterator[None]:
    """Within the block, `psyclone` means psytrans, even where PSyclone is installed."""
    importer, earlier = _Importer(), _take_modules()
    sys.meta_path.insert(0, importer)
    try:
        yield
    finally:
        sys.meta_path.remove(importer)
        _take_modules()
        sys.modules.update(earlier)
