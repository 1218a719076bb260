"""Read Fortran, write it back, and load its routines to run through OpenCL."""

from collections.abc import Iterable
from typing import Any

from psytrans import analysis
from psytrans.emit import write
from psytrans.fortran import Project
from psytrans.fortran.project import PathLike
from psytrans.psyir import FileContainer, ScalarType, services

__all__ = ["parse", "read", "write"]


def read(
    path: PathLike, include_dirs: Iterable[PathLike] = (), *, free_form: bool | None = None
) -> FileContainer:
    """A Fortran file as a tree. Other modules are looked for in `include_dirs`."""
    return Project(include_dirs, free_form).read(path)


def parse(
    text: str, include_dirs: Iterable[PathLike] = (), *, free_form: bool = True
) -> FileContainer:
    """Fortran text as a tree."""
    return Project(include_dirs, free_form).parse(text)


class _Services:
    """What the methods of nodes need from the layers above them."""

    text = staticmethod(write)
    datatype = staticmethod(analysis.datatype_of)
    callees = staticmethod(analysis.callees_of)

    def kind(self, datatype: ScalarType) -> int | None:
        numeric = analysis.numeric_of(datatype)
        return numeric.kind if numeric else None

    def accesses(self, node: Any) -> Any:
        raise NotImplementedError


services.install(_Services())
