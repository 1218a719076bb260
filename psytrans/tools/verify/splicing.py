"""Adding verify's own statements to the text that is compiled, which comes with its tree."""

from collections.abc import Mapping

from psytrans import psyir as ir
from psytrans.fortran.groups import split_lines
from psytrans.psyir.source import SourceText


def with_harness(text: str, tree: ir.FileContainer, additions: Mapping[str, list[str]]) -> str:
    """A file without its main program, and with more routines in some modules."""
    lines = split_lines(text)
    for unit in reversed(tree.units):
        end = unit.closing
        if end and isinstance(unit, ir.Routine) and unit.is_program:
            first = unit.source.line if unit.source else _first_line(unit)
            lines[first - 1 : end.lines[-1]] = ["\n"] * (end.lines[-1] - first + 1)
        elif end and isinstance(unit, ir.Container) and unit.name.lower() in additions:
            unit.expand()
            added = ["contains"] * (unit.contains is None) + additions[unit.name.lower()]
            _insert(lines, added, end)
    return "".join(lines)


def with_rounding(text: str, tree: ir.FileContainer, rounding: str) -> str:
    """A file whose main program, if it has one, starts by rounding "up" or "down"."""
    lines = split_lines(text)
    call = f"call ieee_set_rounding_mode(ieee_{rounding})"
    for unit in reversed(tree.units):
        if isinstance(unit, ir.Routine) and unit.is_program and unit.nodes and unit.nodes[0].source:
            block = ["block", "use, intrinsic :: ieee_arithmetic", call, "end block"]
            _insert(lines, block, unit.nodes[0].source)
    return "".join(lines)


def laid_out(statements: list[str], is_fixed: bool) -> str:
    margin, joint, width = (" " * 6, "\n     &", 66) if is_fixed else ("", "&\n&", 120)
    pieces = ([line[at : at + width] for at in range(0, len(line), width)] for line in statements)
    return "".join(f"{margin}{joint.join(each)}\n" for each in pieces)


def _insert(lines: list[str], statements: list[str], before: SourceText) -> None:
    line, is_fixed = lines[before.line - 1], before.file.fixed_form
    at = line.rfind(before.text.splitlines()[0]) if before.follows else 0
    head, margin = (f"{line[:at]}\n", " " * 6 * is_fixed) if at else ("", "")
    lines[before.line - 1] = f"{head}{laid_out(statements, is_fixed)}{margin}{line[at:]}"


def _first_line(program: ir.Routine) -> int:
    nodes = program.walk(ir.Statement, declarations=True)
    return min(text.line for node in nodes for text in (node.source, node.closing) if text)
