"""Modules and external routines in other files, found by their content."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from psytrans.errors import SourceError
from psytrans.fortran.files import SUFFIXES, is_fixed_form, read_text
from psytrans.psyir import Container, FileContainer, Routine

Unit = TypeVar("Unit", Container, Routine)

_INTRINSIC_MODULES = Path(__file__).with_name("intrinsic_modules.f90")
_GAP = r"(?:[ \t]|&[ \t]*(?:![^\n]*)?\s+&?|\r?\n {5}\S)*"
_MODULE = re.compile(rf"module{_GAP}(?:\([^)]*\))?{_GAP}(\w+)")
_ROUTINES = [re.compile(rf"{word}{_GAP}(\w+)") for word in ("subroutine", "function")]


def is_built_in(path: Path) -> bool:
    """Whether a file holds declarations that come with psytrans."""
    return path.is_relative_to(Path(__file__).parents[1])


class Index:
    """The files in the include paths that seem to define each name. Reading one settles it."""

    def __init__(self, folders: Sequence[Path], ignored: Iterable[str]) -> None:
        self._folders, self._ignored = folders, list(ignored)

    @cached_property
    def modules(self) -> dict[str, list[Path]]:
        return {name: _originals(name, paths) for name, paths in self._search([_MODULE]).items()}

    @cached_property
    def routines(self) -> dict[str, list[Path]]:
        return self._search(_ROUTINES)

    def _search(self, patterns: list[re.Pattern[str]]) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self._sources:
            text, comment = read_text(path).lower(), "c*" if is_fixed_form(path) else ""
            names = set()
            for match in (match for pattern in patterns for match in pattern.finditer(text)):
                start = text.rfind("\n", 0, match.start()) + 1
                if text[start] not in comment and "!" not in text[start : match.start()]:
                    names.add(match[1])
            for name in names:
                found[name].append(path)
        return found

    @cached_property
    def _sources(self) -> list[Path]:
        found: dict[Path, Path] = {}
        for folder in self._folders:
            try:
                listed = [folder] if folder.is_file() else sorted(folder.iterdir())
            except OSError as error:
                raise SourceError(str(folder), f"cannot be read: {error.strerror}") from None
            for path in (path for path in listed if not is_ignored(path, self._ignored)):
                if path.suffix.lower() in SUFFIXES and path.is_file():
                    found.setdefault(path.resolve(), path)
        return list(found.values())


def is_ignored(path: Path, patterns: Iterable[str]) -> bool:
    return any(word in path.name or fnmatch(path.name, word) for word in patterns)


def _originals(module: str, paths: list[Path]) -> list[Path]:
    """A GOcean algorithm hides the copy that an earlier run made of it to call its PSy layer."""
    if len(paths) == 1:
        return paths
    sources = [path for path in paths if path.suffix.lower() == ".x90"]
    layer = re.compile(rf"^\s*use\s+psy_{module}\b", re.I | re.M)
    return sources or [path for path in paths if not layer.search(read_text(path))] or paths


class RankedIndex(Index):
    """Several indexes. The first that has a name hides the others' files for it."""

    def __init__(self, indexes: Sequence[Index]) -> None:
        self._indexes = indexes

    def _search(self, patterns: list[re.Pattern[str]]) -> dict[str, list[Path]]:
        found = (index._search(patterns) for index in reversed(self._indexes))
        return {name: paths for each in found for name, paths in each.items()}


class Library:
    """What one input file sees of other files.

    Each input has its own, so that other files find that input's units in its own tree, and
    nothing learnt for one input reaches the next.
    """

    def __init__(
        self,
        main: FileContainer,
        module_files: Callable[[str], list[Path]],
        index: Index,
        read: Callable[[Path], FileContainer],
    ) -> None:
        self._main, self._module_files, self._index, self._read = main, module_files, index, read
        #: The other files that have been read. They cannot be edited.
        self.trees: dict[Path, FileContainer] = {}

    def modules(self, name: str) -> list[Container]:
        """The modules of a name. There is more than one only in the #if branches of one file."""
        key = name.lower()
        if own := self._main.modules(key):
            return own
        if key in ("iso_fortran_env", "iso_c_binding"):
            return self._tree(_INTRINSIC_MODULES).modules(key)
        trees = self._trees(self._module_files(key.rpartition(":")[2]))
        found = [module for tree in trees for module in tree.modules(key)]
        for tree in trees if not found else ():
            if tree.conventions.fault:
                raise tree.conventions.fault
        return _of_one_file(name, found)

    def find_routines(self, name: str) -> list[Routine]:
        if own := self._main.externals(name):
            return own
        trees = self._trees(self._index.routines.get(name.lower(), []))
        return _of_one_file(name, [routine for tree in trees for routine in tree.externals(name)])

    def _trees(self, paths: list[Path]) -> list[FileContainer]:
        return [self._tree(path) for path in paths if not self._is_main(path)]

    def _is_main(self, path: Path) -> bool:
        own = Path(self._main.conventions.path)
        return path not in self.trees and path.resolve() == own.resolve()

    def _tree(self, path: Path) -> FileContainer:
        if path not in self.trees:
            tree = self.trees[path] = self._read(path)
            tree.library, tree.read_only = self, True
        return self.trees[path]


def _of_one_file(name: str, units: list[Unit]) -> list[Unit]:
    for other in units[1:]:
        if other.root is not units[0].root:
            raise SourceError(
                str(other.location),
                f"'{name}' is defined both here and at {units[0].location}; leave one of the two "
                "out of the include paths, or hide it with --modman-file-ignore",
            )
    return units
