"""PSyclone's classes for what psytrans does with plain functions."""

from psytrans.emit import write
from psytrans.fortran import Project, parse_expression, parse_statements
from psytrans.fortran.project import PathLike
from psytrans.psyir import DataNode, FileContainer, Node, SymbolTable


class FortranReader:
    """Makes PSyIR from Fortran."""

    def __init__(self, free_form: bool | None = None) -> None:
        self.project = Project(free_form=free_form)

    def psyir_from_file(self, file_path: PathLike) -> FileContainer:
        return self.project.read(file_path)

    def psyir_from_source(self, source_code: str) -> FileContainer:
        return self.project.parse(source_code)

    def psyir_from_statement(
        self, source_code: str, symbol_table: SymbolTable | None = None
    ) -> Node:
        return parse_statements(source_code, symbol_table)[0]

    def psyir_from_expression(
        self, source_code: str, symbol_table: SymbolTable | None = None
    ) -> DataNode:
        return parse_expression(source_code, symbol_table)


class FortranWriter:
    """Call it with a node to get Fortran."""

    def __call__(self, node: Node) -> str:
        return write(node)
