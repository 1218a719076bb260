"""The specification part of any scope."""

import re
from collections.abc import Callable
from contextlib import suppress

from psytrans import psyir as ir
from psytrans.errors import SourceError
from psytrans.fortran.deferral import (
    conditional_group,
    deferred,
    included,
    opaque_construct,
    opaque_statement,
    owning,
)
from psytrans.fortran.doubts import mark_doubtful
from psytrans.fortran.keywords import ANYWHERE, ATTRIBUTES, TYPES, after_keyword, is_executable
from psytrans.fortran.names import Names
from psytrans.fortran.parts import (
    INCLUDES,
    STATEMENT_FUNCTION,
    declares,
    included_name,
    leaves,
    may_hold_declarations,
    without_sentinel,
)
from psytrans.fortran.read_declarations import DeclarationReader, generic_names
from psytrans.fortran.read_expressions import ExpressionReader
from psytrans.fortran.read_opaque import mentions, names_at_depth, opaque, reference_to
from psytrans.fortran.structure import Block, Part, first_statement, ungrouped
from psytrans.fortran.tokens import Items, UnparsableError, split, text_of, tokenise
from psytrans.psyir.source import WORD, SourceText
from psytrans.psyir.unknown_sources import MacroText

_DECLARING = TYPES | ATTRIBUTES
_EXTENDS = re.compile(r"extends\s*\(\s*(\w+)", re.I)
_BRACKETS = re.compile(r"\([^()]*\)")


class SpecificationReader:
    """Reads the declarations of one scope. `read_unit` reads the bodies in interface blocks."""

    def __init__(
        self, scope: ir.Scope, names: Names, read_unit: Callable[[Part, ir.Scope], ir.Node]
    ):
        self.scope, self.names, self.read_unit = scope, names, read_unit
        self.expressions = ExpressionReader(names)
        self.single = DeclarationReader(scope.symbol_table, self.expressions)
        #: The include files and statements whose declarations, if they have any, are not seen.
        self.unseen: list[str] = []

    def read(self, parts: list[Part], result_type: Items = ()) -> list[Part]:
        """Fill the specification from the first of the parts, and return the others."""
        count = len(parts)
        while count and not isinstance(self.scope, ir.Container) and not declares(parts[count - 1]):
            count -= 1
        nodes = [*self._header(result_type), *self.declarations(parts[:count])]
        self._note_unseen(parts[count:])
        self._fill(nodes)
        # Only the declarations tell a statement function from an assignment to an array.
        end = count
        for at in range(count, len(parts)):
            inner = leaves(parts[at])
            if not all(map(self._may_be_declaration, inner)):
                break
            if any(leaf.keyword in ("=", "data", "namelist") for leaf in inner):
                end = at + 1
        if end > count:
            self._fill([*nodes, *self.declarations(parts[count:end])])
        mark_doubtful(self.scope)
        if isinstance(self.scope, ir.Container) or self.scope.routines:
            # DATA and its like may bring in implicit names, which other scopes must find.
            for node in self.scope.symbol_table.statements:
                if isinstance(node, ir.CodeBlock) and node.kind in (
                    "data",
                    "equivalence",
                    "namelist",
                ):
                    node.expand()
        return parts[end:]

    def _fill(self, nodes: list[ir.Node]) -> None:
        specification = self.scope.specification
        specification.preset(unseen=tuple(dict.fromkeys(self.unseen))).fill(nodes)
        specification.forget_own()
        for step in self.single.afterwards:
            step()
        self.single.afterwards.clear()
        specification.forget_own()

    def _note_unseen(self, executable: list[Part]) -> None:
        """An include file just after the declarations may hold more of them."""
        for part in executable:
            if may_hold_declarations(part):
                self._hide_behind(next(filter(may_hold_declarations, ungrouped(part))))
            elif not all(leaf.keyword in (*ANYWHERE, "!$", "") for leaf in leaves(part)):
                if not STATEMENT_FUNCTION.match(part.code):
                    return

    def _hide_behind(self, part: Part) -> None:
        text = first_statement(part)
        is_include = text.keyword in INCLUDES
        self.unseen.append(included_name(text) if is_include else MacroText(text.location))

    def _may_be_declaration(self, part: Part) -> bool:
        if part.keyword != "=":
            return part.keyword in ANYWHERE and part.keyword not in INCLUDES
        match = STATEMENT_FUNCTION.match(part.code)
        if match is None or match[1] in self.names.macros:
            return False
        table = self.scope.symbol_table
        symbol = table.resolve(match[1])
        if symbol is None:
            return self.names.is_implicit(match[1])
        is_own = symbol.table is table and symbol.is_known and not symbol.is_import
        return is_own and not (symbol.is_array or symbol.is_argument or table.may_hide(match[1]))

    def _header(self, result_type: Items) -> list[ir.Node]:
        """The declaration that a FUNCTION statement makes of its result."""
        routine, text = self.scope, self.scope.source
        if not isinstance(routine, ir.Routine) or text is None:
            return []
        nodes: list[ir.Node] = []
        try:
            if result_type and (text.macros or routine.return_symbol is None):
                raise UnparsableError
            if result_type:
                clause = self.single.type_clause(text, result_type)
                nodes = [
                    ir.Declaration(
                        [clause, ir.Entity(symbol=routine.return_symbol)], in_header=True
                    )
                ]
        except UnparsableError:
            text.is_pinned = True
            if routine.return_symbol:
                routine.return_symbol.is_unresolved = True
        # Any variable may then be a dummy argument.
        if any(dummy.name in text.macros for dummy in routine.symbol_table.argument_list):
            self._hide_behind(text)
        return nodes

    def declarations(self, parts: list[Part]) -> list[ir.Node]:
        return [self._block(p) if isinstance(p, Block) else self._statement(p) for p in parts]

    def _statement(self, own: SourceText) -> ir.Node:
        text = (without_sentinel(own) if own.keyword == "!$" else None) or own
        keyword = text.keyword
        if keyword in INCLUDES:
            include = included(text, "body", self.declarations).preset(source=own)
            if not include.was_read:
                self._hide_behind(text)
            return include
        if keyword == "=" and (match := STATEMENT_FUNCTION.match(text.code)) and text is own:
            return self._statement_function(text, match)
        if (
            keyword in ("", "!$", "#text")
            or is_executable(keyword)
            or self._macro_may_declare(text)
        ):
            self._hide_behind(text)
        readers: dict[str, Callable[[SourceText], ir.Node]] = {
            "use": self.single.use,
            "implicit": self.single.implicit,
            "common": self.single.common,
        }
        read = readers.get(keyword, self.single.declaration if keyword in _DECLARING else None)
        if read is None:
            if text is not own and keyword not in ("data", "format"):
                self._hide_behind(text)
            return opaque_statement(own, self.names)
        try:
            if text.macros or (text.is_pinned and keyword != "use"):
                raise UnparsableError
            return owning(read(text), own)
        except UnparsableError:
            if keyword in ("use", "implicit"):
                self._hide_behind(text)
                return opaque_statement(own, self.names)
            return self._opaque_declaration(text).preset(source=own)

    def _macro_may_declare(self, text: SourceText) -> bool:
        """Whether a macro stands where it could name variables, and not only a bound or value."""
        if not text.macros or text.keyword in ("#", "format"):
            return False
        code = re.sub(r"/[^/]*/", "", text.code) if text.keyword == "data" else text.code
        count = int(text.keyword in _DECLARING - {"parameter"})
        while count:
            code, count = _BRACKETS.subn("", code)
        listing = re.sub(r"=[^,]*", "", code.rpartition("::")[2])
        return not self.names.macros.isdisjoint(WORD.findall(listing))

    def _opaque_declaration(self, text: SourceText) -> ir.Node:
        """A declaration that fparser cannot parse. Nothing is known of the names it declares."""
        code, block = text.code, owning(ir.CodeBlock(kind=text.keyword), text)
        start = len(code) - len(after_keyword(text))
        kind = ir.RoutineSymbol if text.keyword == "procedure" else ir.DataSymbol
        # The Cray `pointer (address, pointee)` and PARAMETER declare names in brackets.
        level = int(text.keyword in ("pointer", "parameter") and code[start:].startswith("("))
        listing = code[start:].rpartition("::")[2]
        declared = {
            name.lower(): self.single.declare(name, kind)
            for name in names_at_depth(listing, level)
            if name not in self.names.macros
        }
        is_waiting = set(declared)

        def node_for(name: str, before: str, after: str, depth: int) -> ir.Node | None:
            if depth == level and name.lower() in is_waiting and before not in ("=", "=>"):
                is_waiting.remove(name.lower())
                return ir.Entity(symbol=declared[name.lower()])
            return reference_to(self.names, name, after)

        def finish() -> None:
            pieces, nodes = mentions(code, start, node_for, keywords=not level)
            block.preset(pieces=pieces).fill(nodes)

        self.single.afterwards.append(finish)
        return block

    def _statement_function(self, text: SourceText, match: re.Match[str]) -> ir.Node:
        def expand(node: ir.StatementFunction) -> None:
            dummies = [ir.Reference(self.names.variable(name)) for name in WORD.findall(match[2])]
            try:
                value = self.expressions.of(text).expression(tokenise(match[3]))
            except UnparsableError:
                value = opaque(match[3].strip(), self.names)
            node.fill([*dummies, value])

        symbol = self.single.declare(match[1], ir.RoutineSymbol)
        return deferred(ir.StatementFunction(symbol=symbol), text, expand)

    # Blocks

    def _block(self, block: Block) -> ir.Node:
        if block.kind == "#if":
            return conditional_group(block, self.declarations)
        if block.kind == "type":
            return self._derived_type(block)
        if block.kind == "interface":
            return self._interface(block)
        if block.kind != "enum":
            self._hide_behind(block)
        return opaque_construct(block, self.names, self.declarations)

    def _interface(self, block: Block) -> ir.Node:
        assert block.opener is not None
        name = after_keyword(block.opener)
        with suppress(UnparsableError):
            name = text_of(generic_names(tokenise(name)))
        body = ir.Schedule(self._interface_members(block.sections[0].items))
        symbol = self.single.declare(name, ir.RoutineSymbol) if name else None
        is_abstract = block.keyword == "abstract interface"
        return owning(ir.Interface([body], symbol=symbol, is_abstract=is_abstract), block)

    def _interface_members(self, parts: list[Part]) -> list[ir.Node]:
        return [self._interface_member(part) for part in parts]

    def _interface_member(self, part: Part) -> ir.Node:
        if isinstance(part, Block):
            if part.kind == "#if":
                return conditional_group(part, self._interface_members)
        elif part.keyword in INCLUDES:
            include = included(part, "interface", self._interface_members)
            # Unlike an empty include, an opaque statement shows that specifics may be missing.
            return include if include.was_read else opaque_statement(part, self.names)
        elif part.keyword.endswith("procedure") and not part.macros:
            listed = WORD.findall(after_keyword(part))

            def expand(node: ir.Node) -> None:
                node.fill([ir.Reference(self.names.variable(name)) for name in listed])

            is_module_procedure = part.keyword != "procedure"
            return deferred(ir.ProcedureList(is_module_procedure=is_module_procedure), part, expand)
        return self.read_unit(part, self.scope)

    def _derived_type(self, block: Block) -> ir.Node:
        opener = block.opener
        assert opener is not None
        attributes, _, named = after_keyword(opener).rpartition("::")
        name, bracket, parameters = named.strip().partition("(")

        def expand(definition: ir.TypeDefinition) -> None:
            # The expressions in a type see its host's names, not its own components.
            members = SpecificationReader(definition, self.names, self.read_unit)
            nodes = members.declarations(block.sections[0].items)
            for section in block.sections[1:]:
                nodes += members._bindings([*filter(None, [section.opener]), *section.items])
            members._fill(nodes)
            mark_doubtful(definition)
            try:
                runs = filter(None, split(tokenise(attributes)))
            except UnparsableError:
                opener.is_pinned = True
            else:
                definition.fill([self._type_attribute(opener, run) for run in runs])
            if parent := _EXTENDS.search(attributes):
                self._require_earlier(parent[1], definition, opener)

        symbol = self.single.declare(name.strip(), ir.DataTypeSymbol)
        symbol.specialise(ir.DataTypeSymbol)
        node = ir.TypeDefinition(symbol=symbol, parameters=bracket + parameters)
        return deferred(node, block, expand)

    def _require_earlier(self, name: str, child: ir.TypeDefinition, text: SourceText) -> None:
        """A parent type comes first, so no chain of parents is endless."""
        table = self.scope.symbol_table
        parent = table.entries.get(name.lower())
        nodes = parent.declarations if parent else ()
        definitions = {node for node in nodes if isinstance(node, ir.TypeDefinition)}
        if definitions and parent and not parent.is_import:
            first = next((n for n in table.statements if n is child or n in definitions), None)
            if first is child:
                raise SourceError(text.location, f"the parent type '{name}' is not defined yet")

    def _type_attribute(self, text: SourceText, run: Items) -> ir.Clause:
        word, group = text_of(run[:1]).lower(), run[1] if len(run) > 1 else ()
        if word == "bind":
            return ir.Clause(word=word, detail=text_of(group))
        return self.single.clause(text, word, group)

    def _bindings(self, parts: list[Part]) -> list[ir.Node]:
        """The type-bound procedure part. Bindings are named, and otherwise kept as text."""
        return [
            conditional_group(part, self._bindings)
            if isinstance(part, Block)
            else self._binding(part)
            for part in parts
        ]

    def _binding(self, text: SourceText) -> ir.Node:
        code = after_keyword(text)
        if text.keyword in ("procedure", "generic"):
            listing = re.sub(r"^\(\w*\)", "", code.rpartition("::")[2])
            for run in listing.split(",") if text.keyword == "procedure" else [listing]:
                if name := run.partition("=>")[0].strip():
                    self.single.declare(name, ir.RoutineSymbol)

        def node_for(name: str, before: str, after: str, depth: int) -> ir.Node | None:
            is_target = before == "=>" or (after != "=>" and not depth) or (depth and before == "(")
            symbol = self.names.find(name) if is_target and text.keyword != "generic" else None
            return ir.Reference(symbol) if isinstance(symbol, ir.RoutineSymbol) else None

        def expand(block: ir.CodeBlock) -> None:
            pieces, nodes = mentions(text.code, len(text.code) - len(code), node_for)
            block.preset(pieces=pieces).fill(nodes)

        return deferred(ir.CodeBlock(kind="binding"), text, expand)
