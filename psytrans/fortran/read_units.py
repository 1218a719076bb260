"""Program units."""

from psytrans import psyir as ir
from psytrans.errors import SourceError
from psytrans.fortran.deferral import conditional_group, deferred, included, owning
from psytrans.fortran.keywords import FOREIGN_PREFIXES, PREFIXES, after_keyword
from psytrans.fortran.names import Names
from psytrans.fortran.parts import INCLUDES
from psytrans.fortran.read_specification import SpecificationReader
from psytrans.fortran.read_statements import StatementReader
from psytrans.fortran.structure import Block, Part
from psytrans.fortran.tokens import Brackets, Item, Items, is_name, split, text_of, tokenise
from psytrans.psyir.source import SourceText


def read_units(parts: list[Part], scope: ir.Scope) -> list[ir.Node]:
    """The units of a file, or the routines after a CONTAINS. Their insides are read on demand."""
    return [_unit(part, scope) for part in parts]


def read_specification(scope: ir.Scope, parts: list[Part], result_type: Items = ()) -> list[Part]:
    """Read the declarations that start a scope, and return the statements after them."""
    return SpecificationReader(scope, Names(scope.symbol_table), _unit).read(parts, result_type)


def _unit(part: Part, scope: ir.Scope) -> ir.Node:
    if isinstance(part, SourceText):
        if part.keyword in INCLUDES:
            context = "file" if isinstance(scope, ir.FileContainer) else "contains"
            return included(part, context, lambda parts: read_units(parts, scope))
        kind = "#" if part.keyword == "#" else ""
        return owning(ir.CodeBlock(kind=kind, pieces=(part.code,)), part)
    if part.kind == "#if":
        return conditional_group(part, lambda parts: read_units(parts, scope))
    if part.kind in ("module", "submodule"):
        return _module(part)
    return _routine(part, scope.symbol_table)


def _after_contains(block: Block, scope: ir.Routine | ir.Container) -> list[ir.Node]:
    if len(block.sections) == 1:
        return []
    scope.contains = block.sections[1].opener
    return read_units(block.sections[1].items, scope)


def _module(block: Block) -> ir.Container:
    assert block.opener is not None
    parent, _, name = after_keyword(block.opener).replace(" ", "").rpartition(")")

    def expand(module: ir.Container) -> None:
        module.fill(_after_contains(block, module))
        read_specification(module, block.sections[0].items)

    return deferred(ir.Container(name, parent_name=parent[1:] or None), block, expand)


def _routine(block: Block, host: ir.SymbolTable) -> ir.Routine:
    opener = block.opener
    prefix: Items = []
    suffix: Items = []
    if opener is not None and block.kind in ("subroutine", "function"):
        items = tokenise(opener.code)
        at = next((at for at, item in enumerate(items[:-1]) if _word(item) == block.kind), None)
        if at is None:
            raise SourceError(opener.location, f"this {block.kind} statement cannot be read")
        prefix, name, suffix = items[:at], str(items[at + 1]), items[at + 2 :]
    else:
        name = (after_keyword(opener) if opener else "") or block.kind.replace(" ", "_")
    symbol = host.entries.get(name.lower()) or host.enter(ir.RoutineSymbol(name))
    if type(symbol) is ir.DataSymbol:
        symbol.specialise(ir.RoutineSymbol)
    prefixes, result_type = _sort_prefix(prefix)
    if suffix[:1] == ["*"]:  # As in `real function f*8 (x)`.
        result_type, suffix = [*result_type, *suffix[:2]], suffix[2:]
    routine = ir.Routine(symbol, form=block.kind, prefixes=prefixes)
    if not _read_signature(routine, suffix) and opener:
        opener.is_pinned = True

    def expand(routine: ir.Routine) -> None:
        if block.kind == "procedure":
            _enter_unlisted_dummies(routine, host)
        routine.contained.fill(_after_contains(block, routine))
        rest = read_specification(routine, block.sections[0].items, result_type)
        reader = StatementReader(Names(routine.symbol_table), read_specification)
        routine.fill(reader.statements(rest))

    return deferred(routine, block, expand)


def _enter_unlisted_dummies(routine: ir.Routine, host: ir.SymbolTable) -> None:
    """Only its interface declares the dummies of a MODULE PROCEDURE. They hide the host's names."""
    symbols = filter(None, (table.entries.get(routine.name.lower()) for table in host.chain()))
    for body in (body for symbol in symbols for body in symbol.routines if body.is_interface_body):
        for dummy in filter(None, [*body.symbol_table.arguments, body.return_symbol]):
            routine.symbol_table.enter(ir.Symbol(dummy.name)).is_unresolved = True


def _word(item: Item) -> str:
    return item.lower() if isinstance(item, str) else ""


def _sort_prefix(items: Items) -> tuple[tuple[str, ...], list[Item]]:
    """The words such as PURE that precede SUBROUTINE or FUNCTION, and the rest: a type."""
    prefixes: list[str] = []
    rest: list[Item] = []
    for item in items:
        if _word(item) in (*PREFIXES, *FOREIGN_PREFIXES):
            prefixes.append(_word(item))
        elif prefixes and prefixes[-1] in FOREIGN_PREFIXES:
            prefixes[-1] += text_of([item]).lower()
        else:
            rest.append(item)
    return tuple(prefixes), rest


def _read_signature(routine: ir.Routine, suffix: Items) -> bool:
    """Enter the dummy arguments and the result. Return whether all of it was understood."""
    table, result, is_understood = routine.symbol_table, routine.name, True
    if suffix and isinstance(suffix[0], Brackets):
        is_understood = all(len(run) == 1 for run in split(suffix[0]))
        dummies = [item for item in suffix[0] if item == "*" or is_name(item)]
        table.arguments = tuple(
            None if item == "*" else table.entries.get(_word(item)) or _enter(table, item)
            for item in dummies
        )
        suffix = suffix[1:]
    for word, group in zip(suffix[::2], suffix[1::2], strict=False):
        if _word(word) == "result" and group:
            result = text_of(group)
        elif _word(word) == "bind":
            routine.preset(binding=text_of(group))
        else:
            is_understood = False
    if routine.form == "function":
        routine.preset(return_symbol=_enter(table, result))
    return is_understood and len(suffix) % 2 == 0


def _enter(table: ir.SymbolTable, name: Item) -> ir.DataSymbol:
    symbol = ir.DataSymbol(str(name))
    table.enter(symbol)
    return symbol
