"""PSyclone's classes for what psytrans does with plain functions."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

from psytrans import config
from psytrans.compat.imports import MissingNameError, lookup, public_names
from psytrans.emit import write
from psytrans.errors import SourceError
from psytrans.fortran import Project, parse_expression, parse_statements
from psytrans.fortran.files import PathLike
from psytrans.psyir import DataNode, FileContainer, Node, SymbolTable

__all__ = ["Config", "FortranReader", "FortranWriter", "TransInfo"]

_project: ContextVar[Project | None] = ContextVar("project", default=None)


@contextmanager
def using_project(project: Project) -> Iterator[None]:
    """Within the block, a FortranReader has this project's include paths and other settings."""
    token = _project.set(project)
    try:
        yield
    finally:
        _project.reset(token)


@dataclass
class FortranReader:
    """Makes PSyIR from Fortran. With no `free_form`, a file's suffix gives its form.

    The other options change nothing: comments and directives are always kept, and modules are
    read when a question needs them.
    """

    free_form: bool | None = None
    ignore_comments: bool = False
    ignore_directives: bool = False
    conditional_openmp_statements: bool = True
    last_comments_as_codeblocks: bool = False
    resolve_modules: bool | Sequence[str] = True

    def __post_init__(self) -> None:
        self.project = _project.get() or Project()

    def psyir_from_file(self, file_path: PathLike) -> FileContainer:
        """A malformed file, such as an include fragment, is reported and kept as opaque text."""
        tree = self.project.read(file_path, self.free_form, tolerant=True)
        if fault := tree.conventions.fault:
            print(f"{fault}; the whole file is kept as it is", file=sys.stderr)
        return tree

    def psyir_from_source(self, source_code: str) -> FileContainer:
        return self.project.parse(source_code, free_form=self.free_form is not False)

    def psyir_from_statement(
        self, source_code: str, symbol_table: SymbolTable | None = None
    ) -> Node:
        statements = parse_statements(source_code, symbol_table)
        if len(statements) != 1:
            raise SourceError("<statement>", f"{source_code!r} is not one statement")
        return statements[0]

    def psyir_from_expression(
        self, source_code: str, symbol_table: SymbolTable | None = None
    ) -> DataNode:
        return parse_expression(source_code, symbol_table)


class FortranWriter:
    """Call it with a node to get Fortran. The text follows the source, whatever the options."""

    def __init__(self, **layout: Any) -> None:
        pass

    def __call__(self, node: Node) -> str:
        return write(node)


class TransInfo:
    """Makes transformations by name."""

    @staticmethod
    def names() -> list[str]:
        return [name for name in public_names() if name.endswith("Trans")]

    @property
    def num_trans(self) -> int:
        return len(self.names())

    @property
    def list(self) -> str:
        """A numbered list, to print."""
        return "".join(f"{number}: {name}\n" for number, name in enumerate(self.names(), 1))

    def get_trans_name(self, name: str) -> Any:
        if (transformation := lookup(name)) is None:
            raise MissingNameError(name)
        return transformation()

    def get_trans_num(self, number: int) -> Any:
        return self.get_trans_name(dict(enumerate(self.names(), 1))[number])


@dataclass(frozen=True)
class Config(config.Config):
    """`Config.get()` gives the settings of the command that is running."""

    @classmethod
    def get(cls) -> Self:
        return cls(**vars(config.current_config()))
