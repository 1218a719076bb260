"""Reading files, and finding modules and external routines through include paths."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from psytrans.errors import SourceError
from psytrans.fortran.read_units import read_units
from psytrans.fortran.scanner import scan
from psytrans.fortran.structure import nest
from psytrans.psyir import Container, FileContainer, Routine
from psytrans.psyir.source import SourceFile

PathLike = str | os.PathLike[str]
Unit = TypeVar("Unit", Container, Routine)
FIXED_FORM_SUFFIXES = (".f", ".for", ".fpp", ".ftn")
SUFFIXES = (*FIXED_FORM_SUFFIXES, ".f90", ".f95", ".f03", ".f08", ".f18", ".x90")
_INTRINSIC_MODULES = Path(__file__).with_name("intrinsic_modules.f90")
_UNIT = re.compile(
    r"(?:^|;)[ \t]*(?:sub)?module[ \t]*(?:\([^)\n]*\))?[ \t]*(\w+)[ \t]*(?:[!;\r]|$)"
    r"|(?:subroutine|function)[ \t&\r\n]+(\w+)",
    re.M,
)


def read_text(path: PathLike) -> str:
    """A file's text. Bytes that are not UTF-8 survive, and are written back as they were."""
    try:
        return Path(path).read_bytes().decode("utf-8", "surrogateescape")
    except OSError as error:
        raise SourceError(os.fspath(path), f"cannot be read: {error.strerror}") from None


class Project:
    """The settings under which files are read, and the files found through include paths."""

    def __init__(
        self,
        include_dirs: Iterable[PathLike] = (),
        free_form: bool | None = None,
        fixed_width: int = 72,
    ) -> None:
        self.include_dirs = [Path(folder) for folder in include_dirs]
        self.free_form, self.fixed_width = free_form, fixed_width
        #: The files that have been read to answer questions about other files.
        self.dependencies: dict[Path, FileContainer] = {}
        for folder in self.include_dirs:
            if not folder.is_dir():
                raise SourceError(str(folder), "this include path is not a folder")

    def read(self, path: PathLike) -> FileContainer:
        """Read a file into a tree that can be edited."""
        return self.parse(read_text(path), os.fspath(path))

    def parse(
        self, text: str, path: str = "<source>", free_form: bool | None = None
    ) -> FileContainer:
        """Read text. Its form is the one given, or the project's, or the one its suffix implies."""
        if "\0" in text:
            raise SourceError(path, "this is not a text file: it holds NUL bytes")
        forms = (free_form, self.free_form, Path(path).suffix.lower() not in FIXED_FORM_SUFFIXES)
        is_free = next(form for form in forms if form is not None)
        newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        tree = FileContainer(Path(path).name)
        tree.conventions = SourceFile(path, not is_free, self.fixed_width, newline)
        tree.library = self
        statements, tree.tail = scan(text, tree.conventions)
        tree.fill(read_units(nest(statements), tree))
        return tree

    @cached_property
    def _candidates(self) -> dict[str, list[Path]]:
        """The files that seem to define each unit name. Reading one settles whether it does."""
        found = defaultdict(list)
        listed = (path for folder in self.include_dirs for path in sorted(folder.iterdir()))
        sources = (path for path in listed if path.suffix.lower() in SUFFIXES and path.is_file())
        for path in {path.resolve(): path for path in sources}.values():
            for name in {
                module or routine for module, routine in _UNIT.findall(read_text(path).lower())
            }:
                found[name].append(path)
        return found

    def _dependency(self, path: Path) -> FileContainer:
        if path not in self.dependencies:
            is_free = path.suffix.lower() not in FIXED_FORM_SUFFIXES
            self.dependencies[path] = self.parse(read_text(path), str(path), is_free)
            self.dependencies[path].read_only = True
        return self.dependencies[path]

    def find_module(self, name: str) -> Container | None:
        key = name.lower()
        paths = self._candidates.get(key.rpartition(":")[2], [])
        if key in ("iso_fortran_env", "iso_c_binding"):
            paths = [_INTRINSIC_MODULES]
        found = [module for path in paths for module in self._dependency(path).modules(key)]
        return found[0] if len(_of_one_file(name, found)) == 1 else None

    def find_routines(self, name: str) -> list[Routine]:
        trees = map(self._dependency, self._candidates.get(name.lower(), []))
        return _of_one_file(name, [routine for tree in trees for routine in tree.externals(name)])


def _of_one_file(name: str, units: list[Unit]) -> list[Unit]:
    for other in units[1:]:
        if other.root is not units[0].root:
            raise SourceError(
                str(other.location),
                f"'{name}' is defined both here and at {units[0].location}; "
                "leave one of the two out of the include paths",
            )
    return units
