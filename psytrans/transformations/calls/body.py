"""A callee's declarations and statements at the place of a call.

They start out as a BLOCK, in which the dummies are still locals. Once the arguments are bound,
the locals move to the caller if they can, and the BLOCK goes.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

from psytrans import psyir as ir
from psytrans.analysis import (
    Mode,
    constant_size,
    effects_of,
    refuse,
    user_calls,
    user_parallel_region,
    value_of,
)
from psytrans.analysis.expression_effects import has_bindings, is_variable
from psytrans.psyir.symbol_table import numbered_names
from psytrans.transformations.arrays.allocation import (
    deallocation,
    deallocation_if_needed,
    make_allocatable,
    takes_bounds,
)
from psytrans.transformations.arrays.variables import MAX_FIXED_ELEMENTS
from psytrans.transformations.calls.directive_text import (
    rename_in_directives,
    require_unedited_where_pinned,
)
from psytrans.transformations.calls.generics import generic_usages
from psytrans.transformations.calls.guards import guard_of
from psytrans.transformations.calls.values import length_of
from psytrans.transformations.constants import extents_differ
from psytrans.transformations.primitives import expressible

#: These directives describe a routine, and mean nothing once it is inlined.
ROUTINE_DIRECTIVE = re.compile(
    r"^.*\$(?:omp\s+declare\s+(?:target|simd)|acc\s+routine).*\n?", re.I | re.M
)


class InlinedBody:
    """`copy` is a detached copy of the routine that names only what the call's scope can see."""

    def __init__(self, routine: ir.Routine, copy: ir.Routine, statement: ir.Statement) -> None:
        self.statement, self.caller = statement, cast(ir.Routine, statement.ancestor(ir.Routine))
        self.block = ir.BlockConstruct([ir.Schedule()])
        self._prelude = 0
        _list_wildcard_imports(copy)
        mapped = self._new_symbols(copy)
        entries = copy.symbol_table.entries
        #: The block's symbol for each of the routine's own.
        self.symbols = {
            symbol: mapped[entries[name]]
            for name, symbol in routine.symbol_table.entries.items()
            if name in entries and entries[name] in mapped
        }
        self._varying = {new for old, new in self.symbols.items() if constant_size(old) is None}
        self.result = mapped[copy.return_symbol] if copy.return_symbol else None
        self.block.specification.fill(self._declarations(copy, mapped))
        self.block.specification.forget_own()
        copied = [node.copy(mapped) for node in copy.nodes]
        if copy.end_label:
            copied.append(ir.CodeBlock(kind="continue", pieces=("continue",), label=copy.end_label))
        self.block.body.fill(copied)
        nodes = self.block.walk(ir.Statement, declarations=True)
        names = {old.name.lower(): new.name for old, new in mapped.items() if old.name != new.name}
        rename_in_directives(nodes, names)
        for node in nodes:
            if node.source and ROUTINE_DIRECTIVE.search(node.source.leading):
                leading = ROUTINE_DIRECTIVE.sub("", node.source.leading)
                node.preset(source=replace(node.source, leading=leading))
        cast(ir.Node, statement.parent).addchild(self.block, statement.position)

    def _new_symbols(self, copy: ir.Routine) -> dict[ir.Symbol, ir.Symbol]:
        """A symbol for each of the copy's: the caller's if that is the same thing, or a new one."""
        here, mapped = self.statement.scope.symbol_table, {}
        taken = set(copy.symbol_table.entries)
        for symbol in list(copy.symbol_table.entries.values()):
            seen = here.resolve(symbol.name)
            has_fixed_name = _is_external(symbol) or _is_unknown(symbol) or "(" in symbol.name
            has_fixed_name |= isinstance(symbol, ir.ContainerSymbol) or symbol.has("intrinsic")
            if seen is not None and _is_same(seen, symbol):
                mapped[symbol] = seen
                continue
            name = symbol.name
            if symbol is copy.return_symbol and name.lower() == copy.name.lower():
                name = copy.name.rpartition("_inlined_")[0] + "_result"
            if not has_fixed_name:
                name = self._free_name(name, taken - {symbol.name.lower()}, copy)
                taken.add(name.lower())
            mapped[symbol] = self.block.symbol_table.enter(type(symbol)(name))
            mapped[symbol].is_unresolved = symbol.is_unresolved
        return mapped

    def _free_name(self, root: str, taken: set[str], copy: ir.Routine) -> str:
        table = self.caller.symbol_table
        names = (name for name in numbered_names(root) if name.lower() not in taken)
        return next(
            n for n in names if table.is_free(n) and (n == root or not copy.holding(n.lower()))
        )

    def _declarations(self, copy: ir.Routine, mapped: dict[Any, Any]) -> list[ir.Node]:
        """The copy's declarations, without those of the names that the caller has already."""
        holder = copy.specification.copy(mapped)
        for node in reversed(holder.walk(ir.Node)):
            is_listed = isinstance(node, ir.Import | ir.Entity) and node.nearest_scope() is None
            is_empty = isinstance(node, ir.Declaration) and not node.entities
            is_empty |= isinstance(node, ir.Use) and node.only and not node.nodes
            is_callers = is_listed and cast(ir.Entity, node).symbol.scope is not self.block
            if is_empty or is_callers or isinstance(node, ir.Implicit):
                node.detach()
            elif isinstance(node, ir.Declaration) and node.in_header:
                node.replace_with(ir.Declaration(node.pop_all_children()))
        return holder.pop_all_children()

    # While the arguments are bound

    def new_local(self, root_name: str, datatype: ir.DataType) -> ir.DataSymbol:
        element = expressible(datatype.element, self.block)
        shape = datatype.shape if isinstance(datatype, ir.ArrayType) else None
        name = self.caller.symbol_table.next_available_name(root_name)
        symbol = ir.DataSymbol(name, ir.ArrayType(element, shape) if shape else element)
        self.block.symbol_table.add(symbol)
        return symbol

    def begin_with(self, nodes: Iterable[ir.Node]) -> None:
        """Add statements that run on entry, after any that were added before."""
        new = list(nodes)
        self.block.body.children[self._prelude : self._prelude] = new
        self._prelude += len(new)

    @property
    def has_prelude(self) -> bool:
        return self._prelude > 0

    def drop(self, symbol: ir.Symbol) -> None:
        """Remove a symbol that no statement names any more."""
        for routine in symbol.routines:
            interface = cast(ir.Interface, routine.ancestor(ir.Interface))
            (interface if len(interface.body.nodes) == 1 else routine).detach()
        self.block.symbol_table.remove(symbol)

    # Afterwards

    def enclose(self, name: str) -> None:
        """Put the callee's own statements in a named BLOCK, which an EXIT can leave."""
        body = self.block.body
        nodes = body.children[self._prelude :]
        del body.children[self._prelude :]
        body.addchild(ir.BlockConstruct([ir.Schedule(nodes)], construct_name=name))

    def allocate_automatic_arrays(self) -> None:
        """An array whose bounds are not known on entry to the caller becomes allocatable.

        So does one whose arguments give it a large constant size, which would put it on the stack.
        """
        for symbol in self._variables():
            bounds = [
                bound for pair in symbol.shape for bound in pair if isinstance(bound, ir.Node)
            ]
            is_large = symbol in self._varying and (constant_size(symbol) or 0) > MAX_FIXED_ELEMENTS
            if is_large or not all(map(self._is_known_on_entry, bounds)):
                self.begin_with([make_allocatable(symbol)])

    def _variables(self) -> list[ir.Symbol]:
        """The block's variables, in the order of their declarations."""
        entities = self.block.specification.walk(ir.Entity, stop_type=ir.Scope)
        symbols = dict.fromkeys(entity.symbol for entity in entities)
        return [s for s in symbols if isinstance(s, ir.DataSymbol) and not s.is_constant]

    def _is_known_on_entry(self, bound: ir.Node) -> bool:
        """Whether the caller could evaluate an expression among its declarations, to the same."""
        if self.caller.is_program and effects_of(bound).accesses:
            return value_of(bound) is not None
        if user_calls(bound):
            return False
        divisors = [
            n.right for n in bound.walk(ir.BinaryOperation) if n.operator is ir.Operator.DIV
        ]
        if any(effects_of(divisor).accesses for divisor in divisors):
            return False
        for access in effects_of(bound).accesses:
            symbol = access.variable.symbol
            is_fixed = not symbol.has("optional", "pointer", "allocatable")
            is_given = symbol.scope is self.caller and symbol.is_argument
            if access.mode is Mode.INQUIRE:
                is_given |= symbol.scope in (self.caller, self.block)
            else:
                is_element = isinstance(access.node, ir.ArrayReference)
                is_given &= symbol.intent is ir.Intent.READ and not is_element
            if not is_fixed or not is_given or access.variable.components:
                return False
        return not any(node.kind == "entry" for node in self.caller.stray_declarations)

    def check_text(self) -> None:
        """Refuse if text that must stay as it is has changed."""
        require_unedited_where_pinned(self.block.walk(ir.Statement, declarations=True))
        clauses = self.block.specification.walk(ir.Clause)
        for length in (clause for clause in clauses if clause.word in ("character", "len")):
            for reference in length.walk(ir.Reference):
                if reference.symbol.scope is self.block and is_variable(reference):
                    reason = "this length depends on a value that is computed only after entry"
                    refuse("changing-bounds", reference, reason)

    def check_shapes(self) -> None:
        """Refuse if the actuals' sizes break a statement that was not meant to run with them."""
        for statement in self.block.walk(ir.Assignment):
            if statement.is_array_assignment and not takes_bounds(statement):
                if extents_differ(statement, {}):
                    reason = "with these arguments a compiler would find that the shapes differ"
                    refuse("array-shape", statement, reason)

    def can_dissolve(self) -> bool:
        """Whether the locals can be the caller's, which last longer and are set up only once."""
        block, table = self.block, self.caller.symbol_table
        kinds = {type(node) for node in block.specification.nodes}
        if not kinds <= {ir.Declaration, ir.Use}:
            return False
        uses = block.symbol_table.uses
        if uses and (guard_of(block, self.caller) or not all(use.only for use in uses)):
            return False
        for symbol in block.symbol_table.entries.values():
            is_module = isinstance(symbol, ir.ContainerSymbol)
            if "(" in symbol.name or (not is_module and table.resolve(symbol.name)):
                return False
        variables = self._variables()
        if variables and self._needs_own_variables():
            return False
        for symbol in variables:
            length = length_of(symbol.datatype)
            if needs_fresh_start(symbol.datatype.element) and not symbol.has("pointer"):
                return False
            if length is not None and not self._is_known_on_entry(length):
                return False
        references = block.specification.walk(ir.Reference)
        outer = {r.symbol for r in references if r.symbol.scope not in (None, block)}
        return all(table.resolve(symbol.name) is symbol for symbol in outer)

    def _needs_own_variables(self) -> bool:
        """Whether several threads, iterations or calls may be at the statement at once."""
        is_parallel = any(
            node.is_directive or isinstance(node, ir.ConcurrentLoop)
            for node in self.statement.ancestors()
        )
        is_saved = self.caller.symbol_table.has_default("save")
        return is_parallel or is_saved or user_parallel_region(self.statement) is not None

    def dissolve(self) -> list[ir.Node]:
        """Give the caller the locals. Return the statements, which are then in no tree."""
        nodes = self.block.body.pop_all_children()
        self.caller.symbol_table.take_over(self.block.symbol_table)
        return nodes

    def release_allocatables(self) -> None:
        for symbol in self._variables():
            if symbol.has("allocatable"):
                self._release(symbol)

    def _release(self, symbol: ir.Symbol) -> None:
        """Free an allocatable local, as a return did. A result is still needed after that."""
        body, freeing = self.block.body, deallocation_if_needed(symbol)
        if symbol is self.result:
            body.children[:0] = freeing
            return
        changes = [
            a.node.parent for a in effects_of(body).touching(symbol) if a.mode is Mode.RESHAPE
        ]
        listed = [node for node in changes if isinstance(node, ir.IntrinsicCall)]
        last = listed[-1] if listed else None
        if (
            last
            and last.parent is body
            and not (effects_of(body).labels or any(last.argument_names))
        ):
            if last.intrinsic is ir.Intrinsic.DEALLOCATE and last is changes[-1]:
                return
            is_in_sight = all(isinstance(n, ir.IntrinsicCall | ir.Assignment) for n in changes)
            if last.intrinsic is ir.Intrinsic.ALLOCATE and is_in_sight:
                freeing = [deallocation(symbol)]
        body.children.extend(freeing)


def needs_fresh_start(datatype: ir.DataType) -> bool:
    """Whether a variable of a type is initialised, freed or finalised with its scope."""
    if not isinstance(datatype, ir.DataTypeSymbol):
        return not isinstance(datatype, ir.ScalarType)
    definition = datatype.type_definition
    if definition is None or definition.parent_type or has_bindings(datatype):
        return True
    return any(
        part.has("allocatable", "=", "=>")
        or (not part.has("pointer") and needs_fresh_start(part.datatype.element))
        for part in definition.symbol_table.datasymbols
    )


def _is_unknown(symbol: ir.Symbol) -> bool:
    return symbol.is_unresolved and not symbol.declarations and not symbol.is_import


def _is_external(symbol: ir.Symbol) -> bool:
    is_routine = isinstance(symbol, ir.RoutineSymbol) and not symbol.is_generic
    return is_routine and not (symbol.is_import or symbol.is_argument or symbol.has("pointer"))


def _is_same(seen: ir.Symbol, symbol: ir.Symbol) -> bool:
    """Whether a name that the caller has already stands for what the callee's does."""
    if _is_unknown(symbol) or isinstance(symbol, ir.ContainerSymbol):
        return _is_unknown(seen) and _is_unknown(symbol)
    if symbol.is_import:
        # Several USE statements can merge generics, but must agree on a variable or constant.
        is_plain = isinstance(symbol, ir.DataSymbol) and symbol.is_known
        is_plain = is_plain and not any(guard_of(n, symbol.scope) for n in symbol.declarations)
        is_merged = len(symbol.declarations) > 1 and not is_plain
        return seen.identity == symbol.identity and not is_merged
    has_interface = symbol.routines or seen.routines or symbol.has("procedure", "intrinsic")
    is_typed_alike = symbol.datatype == seen.datatype or not symbol.declarations
    return _is_external(symbol) and _is_external(seen) and not has_interface and is_typed_alike


def _list_wildcard_imports(copy: ir.Routine) -> None:
    """Give each USE an ONLY, so that it hides nothing that the actual arguments name."""
    table = copy.symbol_table
    names = {*generic_usages(copy.walk(ir.Node, declarations=True)), *table.entries}
    sources = [(use, name) for name in sorted(names) for use, _ in table.wildcard_sources(name)]
    for use, name in sources:
        symbol = cast(ir.Symbol, table.resolve(name))
        is_listed = any(not guard_of(item, copy) for item in symbol.declarations)
        if not is_listed or symbol.is_generic or "(" in name:
            use.addchild(ir.Import(symbol=symbol, remote_name=name))
        symbol.unlisted_import = None
    for use in table.uses:
        if not use.only and table.find_module(use.module):
            use.only = True
