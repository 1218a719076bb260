"""Reading files under one set of options."""

import os
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from psytrans.errors import SourceError
from psytrans.fortran.attachment import attach_guarded_directives
from psytrans.fortran.faults import UseGraph, macros_may_hide_blocks
from psytrans.fortran.files import (
    PathLike,
    Preprocessed,
    check_is_text,
    is_fixed_form,
    read_text,
    run_cpp,
)
from psytrans.fortran.groups import Excerpt, split_lines
from psytrans.fortran.library import Index, Library, RankedIndex, is_built_in, is_ignored
from psytrans.fortran.preprocessor import Preprocessor
from psytrans.fortran.read_units import read_units
from psytrans.fortran.structure import Builder, NestingError, Part
from psytrans.fortran.variants import as_text, read_parts
from psytrans.psyir import FileContainer, Include, Scope
from psytrans.psyir.source import DIRECTIVE_LINE, SourceFile


class _Outline(NamedTuple):
    """A file cut into statements and blocks. It never changes, so many trees can share it."""

    file: SourceFile
    parts: list[Part]
    tail: str
    included: set[Path]

    def tree(self) -> FileContainer:
        tree = FileContainer(Path(self.file.path).name)
        tree.conventions, tree.tail = self.file, self.tail
        tree.fill(read_units(self.parts, tree))
        # An #include between units may define macros for those that follow.
        unread = [
            n.path for unit in tree.nodes for n in unit.walk(Include, Scope) if not n.was_read
        ]
        tree.specification.preset(unseen=tuple(unread))
        return tree


class Dialect(NamedTuple):
    """How one file's text is read."""

    #: None if its suffix tells.
    free_form: bool | None
    fixed_width: int
    include_dirs: list[Path]
    defines: Mapping[str, str | None]


class Project:
    """The options under which files are read. Reading one file has no effect on another.

    `defines` gives macros their text, as -D does; None stands for -U. `ignore_files` are parts
    of names, or glob patterns, that the search for modules passes over.

    A build that has other options for each file overrides `load`, `dialect` and `module_files`.
    """

    def __init__(
        self,
        include_dirs: Iterable[PathLike] = (),
        free_form: bool | None = None,
        fixed_width: int = 72,
        *,
        defines: Mapping[str, str | None] | None = None,
        preprocess: bool = False,
        ignore_files: Iterable[str] = (),
    ) -> None:
        self.include_dirs = [Path(folder) for folder in include_dirs]
        self.free_form, self.fixed_width = free_form, fixed_width
        self.defines, self.preprocess = dict(defines or {}), preprocess
        for folder in self.include_dirs:
            if not os.path.isdir(folder):
                raise SourceError(str(folder), "this include path is not a folder")
        self._ignored = list(ignore_files)
        self._index = Index(self.include_dirs, self._ignored)
        self._dependencies: dict[tuple[Path, bool | None], _Outline] = {}
        self._files_read: set[Path] = set()

    def searching(self, before: Iterable[list[Path]], after: list[Path]) -> Self:
        """This project, with more places for modules. Each list hides what later ones define."""
        project = copy(self)
        earlier = (Index(places, self._ignored) for places in before)
        project._index = RankedIndex([*earlier, self._index, Index(after, ())])
        return project

    def read(
        self, path: PathLike, free_form: bool | None = None, *, tolerant: bool = False
    ) -> FileContainer:
        """Read a file into a tree that can be edited.

        A malformed file is a SourceError. With `tolerant` it becomes one opaque statement
        instead, and `tree.conventions.fault` holds the error.
        """
        name, form = os.fspath(path), self.free_form if free_form is None else free_form
        return self._input(self._outline(self.load(name), name, form), tolerant)

    def parse(
        self, text: str, path: str = "<source>", free_form: bool | None = None
    ) -> FileContainer:
        """Read text. Its form is the one given, or the project's, or the one its suffix implies."""
        source = Preprocessed(text, (), set())
        if self.preprocess:
            source = run_cpp(path, self.include_dirs, self.defines, text)
        form = self.free_form if free_form is None else free_form
        return self._input(self._outline(source, path, form))

    def index(self) -> None:
        """Search the include paths now, so that processes forked later need not each do so."""
        _ = self._index.modules, self._index.routines

    @property
    def files_read(self) -> list[Path]:
        """Every module source and include file that has been read, for any input."""
        return sorted(self._files_read)

    def load(self, path: str) -> Preprocessed:
        """A file's text, preprocessed if that is asked for."""
        text = read_text(path)
        check_is_text(text, path)
        if self.preprocess and ("#" in text or self.defines or Path(path).suffix.isupper()):
            return run_cpp(path, self.include_dirs, self.defines)
        return Preprocessed(text, (), set())

    def dialect(self, path: str, free_form: bool | None) -> Dialect:
        defines = {} if self.preprocess else self.defines
        return Dialect(free_form, self.fixed_width, self.include_dirs, defines)

    def module_files(self, name: str) -> list[Path]:
        """The files that seem to define a module."""
        return self._index.modules.get(name, [])

    def ignores(self, path: Path) -> bool:
        return is_ignored(path, self._ignored)

    def _input(self, outline: _Outline, tolerant: bool = False) -> FileContainer:
        if outline.file.fault and not tolerant:
            raise outline.file.fault
        tree, uses = outline.tree(), UseGraph()
        uses.add(outline.parts)
        read = partial(self._dependency, outline.file, uses)
        tree.library = Library(tree, self.module_files, self._index, read)
        self._files_read |= outline.included
        return tree

    def _dependency(self, main: SourceFile, uses: UseGraph, path: Path) -> FileContainer:
        # Where a project's .F files are in free form, all of them are.
        is_alike = path.suffix == Path(main.path).suffix and not is_built_in(path)
        form = not main.fixed_form if is_alike else None
        if (path, form) not in self._dependencies:
            outline = self._outline(self.load(str(path)), str(path), form)
            self._dependencies[path, form] = outline
            if not is_built_in(path):
                self._files_read |= {path, *outline.included}
        outline = self._dependencies[path, form]
        uses.add(outline.parts)
        return outline.tree()

    def _outline(self, source: Preprocessed, path: str, free_form: bool | None) -> _Outline:
        text = source.text
        check_is_text(text, path)
        free_form, width, include_dirs, defines = self.dialect(path, free_form)
        fixed_form = is_fixed_form(path) if free_form is None else not free_form
        newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        file = SourceFile(path, fixed_form, width, newline, origins=source.origins, text=text)
        excerpt = Excerpt(file, split_lines(text))
        preprocessor = Preprocessor(include_dirs, defines)
        try:
            preprocessor.prepare(excerpt)
            parts, tail = _read_file(excerpt, preprocessor.missed_header)
            UseGraph().add(parts)
            if "#" in text and DIRECTIVE_LINE.search(text):
                attach_guarded_directives(parts)
        except SourceError as fault:
            file = replace(file, fault=fault)
            parts, tail = [as_text(Excerpt(file, split_lines(text)))], ""
        return _Outline(file, parts, tail, source.files | preprocessor.files)


def _read_file(excerpt: Excerpt, missed_header: bool) -> tuple[list[Part], str]:
    try:
        return read_parts(excerpt, Builder.within("file"))
    except NestingError:
        if not missed_header and not macros_may_hide_blocks(excerpt):
            raise
    # Blocks that do not match may do so after all, once macros are expanded.
    return read_parts(excerpt, Builder.within("file", hidden_blocks=True))
