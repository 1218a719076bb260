"""Loading a transformation script, and calling it."""

import gc
import inspect
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

from psytrans.compat import psyclone_imports
from psytrans.errors import PsytransError
from psytrans.fortran.files import PathLike
from psytrans.psyir import FileContainer, separate_loop_types

_MODULE_NAME = "__script__"
#: A script's imports go through `sys.path` and `sys.modules`, so threads take turns with scripts.
_IMPORT_STATE = RLock()


class Script:
    """A Python file with a function `trans(psyir, **keywords)`."""

    def __init__(self, path: PathLike, keywords: dict[str, Any] | None = None) -> None:
        self.path, self.keywords = Path(path), keywords or {}
        self._is_loaded = False
        self.module = ModuleType(_MODULE_NAME)
        self.module.__file__ = str(path)
        self._folder = self.path.resolve().parent
        self._earlier_modules: set[str] = set()

    @contextmanager
    def loaded(self) -> Iterator[None]:
        """Run the script's top level. Its imports work within the block, and are gone after it."""
        with _IMPORT_STATE, self._own_imports(), psyclone_imports(), separate_loop_types():
            self._execute()
            self._check_protocol()
            self._is_loaded = True
            try:
                yield
            finally:
                self._is_loaded = False

    @contextmanager
    def _own_imports(self) -> Iterator[None]:
        self._earlier_modules, earlier_path = set(sys.modules), list(sys.path)
        sys.path.insert(0, str(self._folder))
        sys.path_importer_cache.pop(str(self._folder), None)
        sys.modules[_MODULE_NAME] = self.module
        try:
            yield
        finally:
            packages = {name.partition(".")[0] for name in [_MODULE_NAME, *self._own_modules()]}
            for name in set(sys.modules) - self._earlier_modules:
                if name.partition(".")[0] in packages:
                    del sys.modules[name]
            sys.path[:] = earlier_path

    def skips(self, source: Path) -> bool:
        return source.name in getattr(self.module, "FILES_TO_SKIP", ())

    def transform(self, tree: FileContainer) -> None:
        self._call("trans", tree)

    def transform_algorithm(self, tree: FileContainer) -> None:
        """Give a GOcean algorithm to `trans_alg`, if the script has that."""
        self._call("trans_alg", tree)

    def _call(self, name: str, tree: FileContainer) -> None:
        with nullcontext() if self._is_loaded else self.loaded():
            try:
                if function := getattr(self.module, name, None):
                    function(tree, **self.keywords)
            finally:
                _flush_open_files()

    def files(self) -> list[Path]:
        """The script, and the user's own modules that it has imported so far."""
        return [self.path, *self._own_modules().values()]

    def _execute(self) -> None:
        try:
            code = compile(self.path.read_bytes(), self.path, "exec", dont_inherit=True)
        except OSError as error:
            raise PsytransError(f"{self.path}: cannot be read: {error.strerror}") from None
        except SyntaxError as error:
            line = error.lineno or 1
            quoted = f"\n{line:5} | {error.text.strip()}" if error.text else ""
            raise PsytransError(f"{self.path}:{line}: SyntaxError: {error.msg}{quoted}") from None
        except ValueError as error:
            raise PsytransError(f"{self.path}: this is not a Python script: {error}") from None
        try:
            exec(code, vars(self.module))
        except SystemExit as error:
            raise PsytransError(ended_early(error)).with_traceback(error.__traceback__) from None
        finally:
            _flush_open_files()

    def _check_protocol(self) -> None:
        if not callable(getattr(self.module, "trans", None)):
            raise PsytransError(f"{self.path}: a script must define a function trans(psyir)")
        try:
            inspect.signature(self.module.trans).bind(None, **self.keywords)
        except TypeError as error:
            raise PsytransError(
                f"{self.path}: trans() does not fit the tree and --script-kwargs: {error}"
            ) from None
        if not isinstance(getattr(self.module, "FILES_TO_SKIP", ()), list | tuple | set):
            raise PsytransError(f"{self.path}: FILES_TO_SKIP must be a list of file names")

    def _own_modules(self) -> dict[str, Path]:
        """Those beside it, and any others that are not installed."""
        found = {}
        for name in set(sys.modules) - self._earlier_modules - {_MODULE_NAME}:
            file = getattr(sys.modules.get(name), "__file__", None)
            if file and not name.startswith("psytrans."):
                path = Path(os.path.abspath(file))
                root = path.parents[: name.count(".") + 1 + (path.stem == "__init__")][-1]
                # `pip install --target` fills a folder of any name.
                if root == self._folder or not (
                    is_installed(path) or any(root.glob("*.dist-info"))
                ):
                    found[name] = path
        return found


def is_installed(path: Path) -> bool:
    """Whether a Python file is in the standard library, or in an installed package."""
    is_in_package = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_in_package or path.is_relative_to(Path(os.__file__).parent)


def ended_early(error: SystemExit) -> str:
    reason = error.code if isinstance(error.code, str) else f"exit status {error.code or 0}"
    return f"The script ended early: {reason}"


def _flush_open_files() -> None:
    """Save what a script has written to files that it leaves open; no finaliser will run."""
    kinds = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
    for file in [item for item in gc.get_objects() if type(item) in kinds]:
        with suppress(ValueError):  # It is closed.
            file.flush()
