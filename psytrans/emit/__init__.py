"""A finished file, from a tree."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from psytrans import psyir as ir
from psytrans.fortran import Writer
from psytrans.fortran.line_map import MappedText
from psytrans.fortran.line_markers import with_line_markers
from psytrans.psyir.source import SourceFile

__all__ = ["sketch", "write", "write_mapped", "write_marked"]


def write(node: ir.Node, *, reformat: bool = False, wrap_long_lines: bool = False) -> str:
    """Fortran for a tree, or for a part of one.

    Text that was not edited comes back byte for byte, unless `reformat` prints every statement
    from the tree. `wrap_long_lines` also breaks the user's own lines at 132 columns.
    A file, module or routine has its directives checked and completed; a refusal says that
    one would change the program's meaning. A smaller part is written as it stands.
    """
    with _writer(node, reformat, wrap_long_lines) as writer:
        return writer.write(node)


def write_mapped(
    file: ir.FileContainer, *, reformat: bool = False, wrap_long_lines: bool = False
) -> MappedText:
    """What `write` gives for a file, with the user's lines that each of its lines stands for."""
    with _writer(file, reformat, wrap_long_lines) as writer:
        return writer.write_mapped(file)


def write_marked(file: ir.FileContainer, **options: bool) -> str:
    """What `write` gives for a file, with markers that lead a compiler to the user's lines."""
    return with_line_markers(write_mapped(file, **options), file.conventions.fixed_form)


@contextmanager
def _writer(node: ir.Node, reformat: bool, wrap_long_lines: bool) -> Iterator[Writer]:
    """A writer for a node, which within the block is finished for writing."""
    conventions = getattr(node, "conventions", SourceFile(""))
    is_unit = isinstance(node, ir.Container | ir.Routine)
    if not is_unit or not ir.directives_in(node):
        yield Writer(conventions, reformat, wrap_long_lines, _lines_of)
        return
    # Directives need the analyses, which take time to load.
    from psytrans.emit.finish import finish

    with ir.transaction(keep=False):
        if any(isinstance(directive, ir.OpenCLRegion) for directive in ir.directives_in(node)):
            # Lowering takes time to load, and most files do without it.
            from psytrans.emit.offload import offload_file

            offload_file(node)
        lines = finish(node)
        yield Writer(conventions, reformat, wrap_long_lines, lines.__getitem__)


def sketch(node: ir.Node) -> str:
    """Fortran for a node as it now stands, to look at. Its directives are not checked."""
    conventions = getattr(node, "conventions", SourceFile(""))
    return Writer(conventions, directive_lines=_lines_of).write(node)


def _lines_of(directive: Any) -> tuple[str, str | None]:
    from psytrans.emit.clauses import lines_of

    return lines_of(directive)
