"""All that a routine shares with its caller: arguments, a result, module variables and COMMON."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from psytrans import psyir as ir
from psytrans.analysis import Numeric, constant_size, numeric_of, resolve_call
from psytrans.analysis.calls import bodies_of, specifics_of
from psytrans.fortran.tokens import TOKEN, comparable
from psytrans.lowering.declared import common_block
from psytrans.scheduling.order import entry_points
from psytrans.scheduling.steps import callees_in_file
from psytrans.tools.verify.errors import VerifyError, needs_driver

#: The data of a structure, which has only a shape. Its components have values of their own.
STRUCTURE = np.dtype([])


class Value(NamedTuple):
    """A variable's elements and lower bounds. It has no data if it is unallocated or absent."""

    data: Any
    lowers: tuple[int, ...] = ()


Values = dict[str, Value]


@dataclass(eq=False)
class Item:
    """A variable or a component. In an array of structures, the array's dimensions come first."""

    #: Such as "grid%dx", in lower case.
    name: str
    symbol: ir.Symbol
    #: None for a structure.
    type: Numeric | None
    parent: "Item | None" = None
    parts: "list[Item]" = field(default_factory=list)

    @property
    def path(self) -> "list[Item]":
        return [*self.parent.path, self] if self.parent else [self]

    @property
    def rank(self) -> int:
        return len(self.symbol.shape)

    @property
    def is_deferred(self) -> bool:
        return self.symbol.has("allocatable", "pointer")

    @property
    def is_text(self) -> bool:
        return self.type is not None and self.type.category is ir.Category.CHARACTER

    @property
    def is_in_array(self) -> bool:
        return any(outer.rank for outer in self.path[:-1])

    @property
    def length(self) -> Any:
        """A string's declared length: an expression, or None for one character."""
        element = self.symbol.datatype.element
        return element.length if isinstance(element, ir.ScalarType) else None

    @property
    def derived_type(self) -> Any:
        """The symbol that defines a structure's type; None for anything else."""
        element = self.symbol.datatype.element
        return element.definition if isinstance(element, ir.DataTypeSymbol) else None

    def dtype(self, length: int = 1) -> np.dtype[Any]:
        """How Fortran stores it. A logical is an integer."""
        if self.type is None:
            return STRUCTURE
        if self.is_text:
            return np.dtype(f"S{max(length, 1)}")
        if self.type.kind == 10:
            return np.dtype(np.clongdouble if self.type.is_complex else np.longdouble)
        letter = "f" if self.type.is_real else "c" if self.type.is_complex else "i"
        return np.dtype(f"{letter}{self.type.size}")

    def walk(self) -> "Iterator[Item]":
        yield self
        for part in self.parts:
            yield from part.walk()

    def element(self, index: tuple[int, ...]) -> str:
        """Such as "cells(7)%x(2)"."""
        texts, rest = [], list(index)
        for item in self.path:
            own, rest = rest[: item.rank], rest[item.rank :]
            subscripts = f"({','.join(map(str, own))})" if own else ""
            texts.append(item.name.rpartition("%")[2] + subscripts)
        return "%".join(texts)


class Subject:
    """The routine under test, and its variables. Flags may give REAL and real(4) other kinds."""

    def __init__(
        self, routine: ir.Routine, transformed: ir.Node, default_real: int | None, real_4: int = 4
    ) -> None:
        if default_real is None:
            raise needs_driver("FFLAGS changes kinds, so verify cannot tell how data is stored")
        self.routine, self._transformed = routine, transformed
        self._default_real, self._real_4 = default_real, real_4
        #: It, and every routine that it may call.
        self.reached = _reached([routine])
        #: The variables and components that those name.
        self._mentioned = dict.fromkeys(_mentioned_by(self.reached))
        if None in routine.symbol_table.arguments:
            raise needs_driver(f"{routine.location}: '{routine.name}' has an alternate return")
        self.arguments = [self._item(s.name, s) for s in routine.symbol_table.argument_list]
        result = routine.return_symbol
        self.result = self._item(routine.name, result) if result else None
        #: By module, or by the name of a COMMON block.
        self.statics: dict[ir.Container | str, list[Item]] = {}
        self._add_statics()

    def widened(self) -> "Subject":
        return Subject(self.routine, self._transformed, 8, 8)

    @property
    def inputs(self) -> list[Item]:
        """In the order in which they are loaded."""
        return [*(item for items in self.statics.values() for item in items), *self.arguments]

    @property
    def own(self) -> list[Item]:
        """The arguments, and any result."""
        return [*self.arguments, self.result] if self.result else self.arguments

    @property
    def outputs(self) -> list[Item]:
        """In the order in which they are saved. Wrong code may write even an intent(in)."""
        return [*self.own, *(item for items in self.statics.values() for item in items)]

    @property
    def items(self) -> list[Item]:
        """The outputs, and all their parts."""
        return [item for root in self.outputs for item in root.walk()]

    @property
    def by_qualified_name(self) -> dict[str, Item]:
        """The module and COMMON variables and their parts, under names such as "module.gain"."""
        roots = ((home, root) for home, items in self.statics.items() for root in items)
        return {_qualified(home, item.name): item for home, root in roots for item in root.walk()}

    def uses(self, component: ir.Symbol) -> bool:
        return component in self._mentioned or component.name.lower() in self._opaque_components

    @cached_property
    def _opaque_components(self) -> set[str]:
        blocks = (block for routine in self.reached for block in routine.walk(ir.CodeBlock))
        return set(re.findall(r"% *(\w+)", " ".join(b.debug_string() for b in blocks).lower()))

    def _add_statics(self) -> None:
        homes: dict[ir.Symbol, ir.Container | str] = {}
        blocks: dict[str, list[ir.Symbol]] = {}
        for symbol in [*self._mentioned, *self._named_by_steps()]:
            if not isinstance(symbol, ir.DataSymbol) or symbol.is_constant:
                continue
            if symbol.is_modulevar:
                homes[symbol] = symbol.scope
            elif common := common_block(symbol):
                # Each routine lays a block out for itself, and may leave off its end.
                block, members = common
                blocks[block] = max(blocks.get(block, members), members, key=_bytes_in)
        homes |= {member: block for block, members in blocks.items() for member in members}
        uses = Counter(symbol.name.lower() for symbol in homes)
        uses.update(item.name for item in self.outputs)
        for symbol, home in homes.items():
            name = _qualified(home, symbol.name) if uses[symbol.name.lower()] > 1 else symbol.name
            self.statics.setdefault(home, []).append(self._item(name, symbol))

    def _named_by_steps(self) -> Iterator[ir.Symbol | None]:
        """The original's module variables that the transformed code names, and so may spoil."""
        name, file = self.routine.name.lower(), self.routine.file
        namesakes = [r for r in self._transformed.walk(ir.Routine) if r.name.lower() == name]
        for symbol in _mentioned_by(_reached(namesakes)):
            if symbol.is_modulevar and file and (module := file.find_module(symbol.scope.name)):
                yield module.symbol_table.entries.get(symbol.name.lower())

    def _numeric(self, symbol: ir.Symbol) -> Numeric | None:
        numeric = numeric_of(symbol.datatype)
        if numeric and numeric.kind == 4 and (numeric.is_real or numeric.is_complex):
            is_default = _has_default_kind(symbol.datatype)
            return numeric._replace(kind=self._default_real if is_default else self._real_4)
        return numeric

    def _item(self, name: str, symbol: ir.Symbol, parent: Item | None = None) -> Item:
        item = Item(name.lower(), symbol, self._numeric(symbol), parent)
        if fault := _fault(item):
            place = next((node.location for node in symbol.declarations), self.routine.location)
            raise needs_driver(f"{place}: verify cannot make or compare '{item.name}': {fault}")
        for component in _components(symbol.datatype.element):
            is_used = self.uses(component)
            if is_used or not component.has("allocatable", "pointer"):
                try:
                    item.parts.append(self._item(f"{name}%{component.name}", component, item))
                except VerifyError:
                    if is_used:
                        raise
        return item


def find_routine(tree: ir.FileContainer, name: str | None) -> ir.Routine:
    """The routine with a name, or "module.name"; with none, the one that no other calls."""
    path, forms = tree.conventions.path, ("subroutine", "function")
    routines = [r for r in tree.walk(ir.Routine) if not r.is_interface_body]
    outer = [r for r in routines if r.form in forms and not isinstance(r.host, ir.Routine)]
    if name is None:
        found = entry_points(outer)
        called = {callee for caller in found for callee in callees_in_file(caller)}
        found = [r for r in found if r not in called] or found
    else:
        found = [
            r for r in routines if name.lower() in (r.name.lower(), _qualified(r.host, r.name))
        ]
        if not found:
            raise VerifyError(f"{path}: there is no routine '{name}' here")
    if len(found) != 1:
        known = ", ".join(_qualified(r.host, r.name) if name else r.name for r in found)
        raise VerifyError(
            f"{path}: name the routine to call with --routine ({known or 'there is none'})"
        )
    if found[0] not in set(outer):
        raise needs_driver(f"{found[0].location}: verify cannot call '{name}' by itself")
    return found[0]


def _qualified(home: ir.Scope | str | None, name: str) -> str:
    """A name after that of its module, host or COMMON block."""
    prefix = home.name if isinstance(home, ir.Container | ir.Routine) else home or ""
    return f"{prefix}.{name}".lower()


def _reached(routines: list[ir.Routine]) -> list[ir.Routine]:
    found, seen = list(routines), set(routines)
    for caller in found:
        found += [callee for callee in dict.fromkeys(_callees(caller)) if callee not in seen]
        seen.update(found)
    return found


def _callees(routine: ir.Routine) -> Iterator[ir.Routine]:
    for call in routine.walk(ir.Call):
        is_bound = isinstance(call.routine, ir.StructureReference)
        yield from _bound_routines(call.routine) if is_bound else resolve_call(call) or []
    # A procedure that is passed on, or pointed at, is called under another name.
    for reference in routine.walk(ir.Reference):
        if isinstance(reference.symbol, ir.Symbol):
            yield from (each for each in reference.symbol.routines if not each.is_interface_body)
    # So is one behind an operator, whatever the types of the operands.
    tokens = dict.fromkeys(map(comparable, TOKEN.findall(routine.debug_string())))
    for name in ["assignment(=)", *(f"operator({t})" for t in tokens if not t[0].isalnum())]:
        if generic := routine.symbol_table.resolve(name):
            yield from (body for r in specifics_of(generic, routine) or () for body in bodies_of(r))


def _bound_routines(reference: ir.Reference) -> list[ir.Routine]:
    """A type-bound call is taken to reach any routine of the module that defines its type."""
    owner = reference.components()[-2]
    kind = owner.datatype.element if owner else None
    if isinstance(kind, ir.DataTypeSymbol) and kind.is_known:
        return list(kind.definition.scope.routines)
    return []


def _mentioned_by(routines: list[ir.Routine]) -> Iterator[ir.Symbol]:
    for routine in routines:
        for reference in routine.walk(ir.Reference, declarations=True):
            symbols = reference.components()
            yield from (symbol.definition for symbol in symbols if isinstance(symbol, ir.Symbol))
        yield from (loop.variable.definition for loop in routine.walk(ir.Loop))


def _bytes_in(members: list[ir.Symbol]) -> int:
    sized = ((numeric_of(member.datatype), constant_size(member) or 1) for member in members)
    return sum(count * (numeric.size if numeric else 1) for numeric, count in sized)


def _has_default_kind(datatype: ir.DataType) -> bool:
    """Whether a real's kind is left out, or is taken from a value as in `kind(1.0)`."""
    kind: Any = datatype.element.precision if isinstance(datatype.element, ir.ScalarType) else None
    while type(kind) is ir.Reference:
        kind = kind.symbol.initial_value
    if isinstance(kind, ir.IntrinsicCall) and kind.intrinsic is ir.Intrinsic.KIND:
        return _has_default_kind(kind.arguments[0].datatype)
    return kind is ir.Precision.UNDEFINED


def _components(datatype: object) -> list[ir.Symbol]:
    block = datatype.type_definition if isinstance(datatype, ir.DataTypeSymbol) else None
    return [*_components(block.parent_type), *block.symbol_table.datasymbols] if block else []


def _fault(item: Item) -> str:
    """Why a variable cannot pass through a file."""
    symbol, element = item.symbol, item.symbol.datatype.element
    if isinstance(symbol, ir.RoutineSymbol) or symbol.has("procedure", "external"):
        return "it is a procedure"
    if item.parent and symbol.visibility is ir.Visibility.PRIVATE:
        if symbol.scope.host is not _module_of(item.path[0].symbol):
            return "it is private to another module"
    if isinstance(element, ir.DataTypeSymbol) and element.is_known:
        if not element.is_modulevar:
            return "its type is not defined in a module"
        is_nested = any(outer.derived_type is element.definition for outer in item.path[:-1])
        return "its type holds itself" if is_nested else ""
    if item.type is None:
        return "its type, kind or rank is not known (is a folder missing from -I?)"
    is_wide = item.type.kind > (1 if item.is_text else 10)
    return f"NumPy has no {item.type}" if is_wide else ""


def _module_of(symbol: ir.Symbol) -> Any:
    return symbol.scope if symbol.is_modulevar else symbol.scope.host
