"""A finished file, from a tree."""

from psytrans.fortran import Writer
from psytrans.psyir import Node
from psytrans.psyir.source import SourceFile

__all__ = ["write"]


def write(node: Node, *, reformat: bool = False, wrap_long_lines: bool = False) -> str:
    """Fortran for a tree, or for a part of one.

    Text that was not edited comes back byte for byte, unless `reformat` prints every statement
    from the tree. `wrap_long_lines` also breaks the user's own lines at 132 columns.
    """
    conventions = getattr(node, "conventions", SourceFile(""))
    return Writer(conventions, reformat, wrap_long_lines).write(node)
