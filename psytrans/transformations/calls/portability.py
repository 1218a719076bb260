"""What ties a routine to the one place where it is written."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, effects_of
from psytrans.psyir.unknown_sources import is_standard_source
from psytrans.transformations.calls.values import length_of

_SAVES = re.compile(r"\b(?:save|data|static)\b|/.*/|::.*=", re.I)
_DEFINES = re.compile(r"#\s*(?:define|undef)\s+(\w+)")


def obstacles_to_copying(routine: ir.Routine) -> Iterator[Obstacle]:
    """Why a second copy of a routine would not behave as the first does."""
    for node in routine.walk((ir.CodeBlock, ir.Include), declarations=True):
        if isinstance(node, ir.Include) and not (node.was_read or is_standard_source(node.path)):
            reason = f"'{node.path}' was not found, and may declare saved variables"
            advice = "give the folder that holds it with -I"
            yield Obstacle("unread-include", node, reason, advice, proven=False)
        elif isinstance(node, ir.CodeBlock) and node.kind == "entry":
            yield Obstacle("entry", node, f"'{routine.name}' has another entry point")
        elif isinstance(node, ir.CodeBlock) and _may_save(node):
            reason = "this statement keeps a variable between calls, and a copy would have its own"
            yield Obstacle("split-state", node, reason, proven=False)
    for scope in routine.walk((ir.Routine, ir.BlockConstruct), stop_type=ir.Interface):
        for symbol in list(scope.symbol_table.entries.values()):
            is_shared = symbol.has("common") and not symbol.is_named_in("data")
            is_variable = isinstance(symbol, ir.DataSymbol) or symbol.has("pointer")
            if is_variable and symbol.is_static and not is_shared and _may_change(symbol, routine):
                place = next(iter(symbol.declarations), scope)
                reason = f"'{symbol.name}' keeps its value between calls; a copy would have its own"
                advice = "make it a public module variable, or pass it as an argument"
                yield Obstacle("split-state", place, reason, advice)


def _may_change(symbol: ir.Symbol, routine: ir.Routine) -> bool:
    """An initialised local that nothing writes is a constant, and copies of it stay alike."""
    is_reachable = symbol.has("target", "pointer", "volatile", "asynchronous", "common")
    if is_reachable or symbol.is_named_in("equivalence") or isinstance(symbol.scope, ir.Construct):
        return True
    bodies = routine.walk(ir.Routine)
    return any(effects_of(body.nodes).write_to(symbol) for body in bodies)


def _may_save(block: ir.CodeBlock) -> bool:
    """Whether a statement that is not understood may give a variable the SAVE attribute."""
    code = "x".join(block.pieces)
    if block.kind == "save":
        return bool(re.sub(r"/[^/]*/|[\s,:]", "", code)[len("save") :])
    declares = any(isinstance(node, ir.Entity) for node in block.nodes)
    declares |= block.kind in ("", "!$") and block.ancestor(ir.Specification) is not None
    return block.is_statement and declares and bool(_SAVES.search(code))


def obstacles_to_moving(routine: ir.Routine, destination: ir.Scope) -> Iterator[Obstacle]:
    """Why a routine's text could not be compiled in another module."""
    nodes = routine.walk(ir.Node, declarations=True)
    groups = [node for node in routine.ancestors() if isinstance(node, ir.ConditionalGroup)]
    guards = [branch for group in groups for branch in group.branches]
    file = cast(ir.FileContainer, destination.file)
    yield from _preprocessor_obstacles(routine, [*nodes, *guards], file)
    length = length_of(routine.return_symbol.datatype) if routine.return_symbol else None
    if isinstance(length, ir.Placeholder) and length.text == "*":
        reason = "only an external function can take its length from the caller"
        yield Obstacle("assumed-length", routine, reason)
    module = routine.host
    if module and all(table.node is not module for table in destination.symbol_table.chain()):
        yield from _private_components(nodes, module)
        yield from _protected_definitions(routine, module)
        yield from _compared_procedures(routine, module)


def _preprocessor_obstacles(
    routine: ir.Routine, nodes: list[ir.Node], file: ir.FileContainer
) -> Iterator[Obstacle]:
    home = cast(ir.FileContainer, routine.file)
    macros = {
        name for each in (home, file) for name, texts in each.conventions.macros.items() if texts
    }
    advice = "preprocess the sources first, with --preprocess"
    unread = {*home.specification.unseen} ^ {*file.specification.unseen}
    for path in sorted(path for path in unread if not is_standard_source(path)):
        reason = f"'{path}' was not found, and its macros apply in only one of the two files"
        yield Obstacle("unread-include", routine, reason, "give its folder with -I", proven=False)
    for node in nodes:
        for source in filter(None, (node.source, node.closing)):
            used = macros and macros.intersection(re.findall(r"\w+", source.code))
            if _DEFINES.match(source.code):
                yield Obstacle("macro", node, "a copy would define this macro again", advice)
            elif used and (name := _redefined(used, home, file)):
                reason = f"the macro '{name}' has another meaning at the place of the copy"
                yield Obstacle("macro", node, reason, advice, proven=False)
            elif source.keyword.startswith("#") and home is not file:
                if not isinstance(node, ir.Include) and not _is_preprocessed(file):
                    reason = f"this line needs the preprocessor, which '{file.name}' does not get"
                    yield Obstacle("macro", node, reason, f"rename it to end in .F90, or {advice}")
            elif source.is_pinned and not source.file.has_form_of(file.conventions):
                reason = "these lines cannot be carried between fixed and free source form"
                yield Obstacle("source-form", node, reason)


def _is_preprocessed(file: ir.FileContainer) -> bool:
    suffix = Path(file.name).suffix
    if suffix != suffix.lower() or suffix in ("", ".fpp") or file.conventions.macros:
        return True
    return bool(file.walk(ir.ConditionalGroup, declarations=True))


def _redefined(names: set[str], home: ir.FileContainer, file: ir.FileContainer) -> str | None:
    """One of the macros that may differ between the routine and the place of its copy."""
    for name in sorted(names):
        texts = [each.conventions.macro_texts(name) for each in (home, file)]
        if texts[0] != texts[1] or name in _defined_late(home) | _defined_late(file):
            return name
    return None


def _defined_late(file: ir.FileContainer) -> set[str]:
    """The macros that change after a file's first unit has begun. Others hold throughout."""

    def find() -> set[str]:
        first = file.units[0]
        nodes = file.walk((ir.CodeBlock, ir.Scope), declarations=True)
        later = nodes[next(at for at, node in enumerate(nodes) if node is first) :]
        return {m[1] for node in later if node.source and (m := _DEFINES.match(node.source.code))}

    return file.outlined("late macros", find)


def _private_components(nodes: list[ir.Node], module: ir.Scope) -> Iterator[Obstacle]:
    """A type's private components and bindings can be named only in its own module."""
    definitions = [n for n in module.symbol_table.statements if isinstance(n, ir.TypeDefinition)]
    private = {d.symbol: _private_parts(d) for d in definitions}
    hidden = {symbol for symbols in private.values() for symbol in symbols}
    names = {symbol.name.lower() for symbol in hidden}
    for node in nodes if hidden else ():
        found: set[str] = set()
        if isinstance(node, ir.StructureReference):
            for part, symbol in zip(node.path[1:], node.components()[1:], strict=True):
                found |= names & {part.name.lower()} if symbol in (None, *hidden) else set()
        elif isinstance(node, ir.CodeBlock):
            found = names.intersection(re.findall(r"%\s*(\w+)", " ".join(node.pieces).lower()))
        # A structure constructor, or I/O of a whole object, reaches every component.
        if type(node) is ir.Reference and _reaches_all_components(node):
            parts = private.get(cast(ir.Symbol, node.datatype.element), ())
            found = {part.name for part in parts if isinstance(part, ir.DataSymbol)}
        if found:
            name = cast(ir.Container, module).name
            reason = f"'{min(found)}' is a private part of a type in module '{name}'"
            yield Obstacle("private-component", node, reason, "make it public")


def _private_parts(definition: ir.TypeDefinition) -> list[ir.Symbol]:
    table = definition.symbol_table
    bindings = [
        " ".join(node.pieces).lower() + " ".join(node.get_symbol_names()).lower()
        for node in definition.specification.walk(ir.CodeBlock)
        if node.kind == "binding"
    ]

    def is_private(symbol: ir.Symbol) -> bool:
        if symbol.declarations:
            return symbol.visibility is ir.Visibility.PRIVATE
        name = re.compile(rf"\b{re.escape(symbol.name.lower())}(?!\w)")
        own = filter(name.search, bindings)
        marked = {word for text in own for word in re.findall(r"\b(?:public|private)\b", text)}
        return "private" in marked or (not marked and "private" in map(str.strip, bindings))

    return list(filter(is_private, table.entries.values()))


def _reaches_all_components(reference: ir.Reference) -> bool:
    parent = reference.parent
    if isinstance(parent, ir.CodeBlock):
        is_whole = not parent.pieces[reference.position + 1].lstrip().startswith("%")
        return is_whole and parent.kind in ("read", "write", "print")
    is_called = isinstance(parent, ir.Call) and parent.routine is reference
    return is_called and isinstance(reference.symbol, ir.DataTypeSymbol)


def _compared_procedures(routine: ir.Routine, module: ir.Scope) -> Iterator[Obstacle]:
    """ASSOCIATED tells a routine from its copy."""
    for node in routine.walk(ir.Reference):
        symbol = node.symbol
        if symbol.scope is module and symbol.routines and not symbol.is_import:
            is_copied = symbol is routine.symbol or symbol.visibility is ir.Visibility.PRIVATE
            if is_copied and isinstance(node.parent, ir.Assignment | ir.IntrinsicCall):
                reason = f"a pointer to a copy of '{symbol.name}' would not be one to the original"
                yield Obstacle("procedure-pointer", node, reason, f"make '{symbol.name}' public")


def _protected_definitions(routine: ir.Routine, module: ir.Scope) -> Iterator[Obstacle]:
    nodes = routine.walk(ir.Node, declarations=True)
    named = {symbol for node in nodes for symbol in node.symbols() if symbol.scope is module}
    protected = {symbol for symbol in named if not symbol.is_import and symbol.has("protected")}
    for body in routine.walk(ir.Routine) if protected else ():
        for access in effects_of(body.nodes).writes:
            symbol = access.variable.symbol
            # A routine that it calls may still change the variable, unless that is passed to it.
            if symbol in protected and not isinstance(access.node, ir.Call):
                reason = f"'{symbol.name}' is PROTECTED, so only its own module may change it"
                yield Obstacle("protected", access.node, reason)
