"""Pieces of Fortran that a script writes: an expression, or a few statements."""

from psytrans.errors import SourceError
from psytrans.fortran.groups import Excerpt, split_lines
from psytrans.fortran.names import Names
from psytrans.fortran.read_expressions import ExpressionReader
from psytrans.fortran.read_statements import StatementReader
from psytrans.fortran.read_units import read_specification
from psytrans.fortran.scanner import scan
from psytrans.fortran.structure import Builder
from psytrans.fortran.tokens import UnparsableError, tokenise
from psytrans.psyir import DataNode, Node, OpaqueConstruct, SymbolTable
from psytrans.psyir.source import SourceFile


def parse_expression(code: str, table: SymbolTable | None = None) -> DataNode:
    """An orphan expression. With no table, its names are bound when it is put in a tree."""
    try:
        items = tokenise(code)
    except UnparsableError:
        items = []
    if not items:
        raise SourceError("<expression>", f"'{code}' is not an expression")
    return ExpressionReader(Names(table)).expression(items)


def parse_statements(code: str, table: SymbolTable | None = None) -> list[Node]:
    """Orphan statements, from free-form code. They are written in the style of their new place."""
    statements, _ = scan(Excerpt(SourceFile("<statement>"), split_lines(code + "\n")))
    nodes = StatementReader(Names(table), read_specification).statements(
        Builder.within("body").nest(statements)
    )
    for node in nodes:
        for inner in node.walk(Node, declarations=True):
            is_opaque_header = isinstance(inner.parent, OpaqueConstruct)
            if inner.source and not inner.source.is_pinned and not is_opaque_header:
                inner.preset(source=None, closing=None)
    return nodes
