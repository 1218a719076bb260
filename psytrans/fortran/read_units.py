"""Program units, and the specification part of any scope."""

import re
from collections.abc import Callable
from dataclasses import replace

from psytrans.errors import SourceError
from psytrans.fortran.deferral import deferred, opaque_statement, owning
from psytrans.fortran.grammar import Masks, listed, parse
from psytrans.fortran.keywords import (
    ANYWHERE,
    ATTRIBUTES,
    SPECIFICATIONS,
    TYPES,
    after_keyword,
    classify,
)
from psytrans.fortran.names import Names
from psytrans.fortran.read_declarations import DeclarationReader, generic_names
from psytrans.fortran.read_expressions import ExpressionReader
from psytrans.fortran.read_opaque import mentions, reference_to
from psytrans.fortran.read_statements import StatementReader, conditional_group
from psytrans.fortran.structure import Block, Part
from psytrans.fortran.tokens import Group, Items, UnparsableError, is_name, split, text_of, tokenise
from psytrans.psyir import (
    Clause,
    CodeBlock,
    Container,
    DataSymbol,
    DataTypeSymbol,
    Declaration,
    Entity,
    Include,
    Interface,
    Node,
    OpaqueConstruct,
    ProcedureList,
    Reference,
    Routine,
    RoutineSymbol,
    Schedule,
    Scope,
    StatementFunction,
    SymbolTable,
    TypeDefinition,
)
from psytrans.psyir.source import SourceText

_PREFIXES = ("pure", "impure", "elemental", "recursive", "non_recursive", "module")
_STATEMENT_FUNCTION = re.compile(r"([\w$]+)\s*\(([\w$,\s]*)\)\s*=(.*)")


def read_units(parts: list[Part], scope: Scope) -> list[Node]:
    """The units of a file, or the routines after a CONTAINS. Their insides are read on demand."""
    table = scope.symbol_table
    nodes: list[Node] = []
    for part in parts:
        if isinstance(part, SourceText):
            nodes.append(owning(CodeBlock(kind=part.keyword, pieces=(part.code,)), part))
        elif part.kind == "#if":
            nodes.append(conditional_group(part, lambda items: read_units(items, scope)))
        elif part.kind in ("module", "submodule"):
            nodes.append(_module(part))
        else:
            nodes.append(_routine(part, table))
    return nodes


def _after_contains(block: Block, scope: Routine | Container) -> list[Node]:
    if len(block.sections) == 1:
        return []
    scope.contains = block.sections[1].opener
    if len(block.sections) > 2 and (second := block.sections[2].opener):
        raise SourceError(second.location, "this is the unit's second CONTAINS")
    return read_units(block.sections[1].items, scope)


def _module(block: Block) -> Container:
    assert block.opener is not None
    parent, _, name = after_keyword(block.opener).replace(" ", "").rpartition(")")

    def expand(module: Container) -> None:
        module.fill(_after_contains(block, module))
        read_specification(module, block.sections[0].items)

    return deferred(Container(name, parent_name=parent[1:] or None), block, expand)


def _routine(block: Block, host: SymbolTable) -> Routine:
    opener = block.opener
    prefix: Items = []
    suffix: Items = []
    if opener is None or block.kind not in ("subroutine", "function"):
        if block.kind not in ("program", "block data", "procedure"):
            first = next(block.statements())
            raise SourceError(first.location, f"'{first.code}' is outside any routine")
        name = (after_keyword(opener) if opener else "") or block.kind.replace(" ", "_")
    else:
        try:
            items = tokenise(opener.code)
        except UnparsableError:
            raise SourceError(
                opener.location, "the brackets of this statement do not match"
            ) from None
        at = next(at for at, item in enumerate(items) if str(item).lower() == block.kind)
        prefix, name, suffix = items[:at], str(items[at + 1]), items[at + 2 :]
    symbol = host.entries.get(name.lower()) or host.enter(RoutineSymbol(name))
    if type(symbol) is DataSymbol:
        symbol.specialise(RoutineSymbol)
    words = [str(item).lower() for item in prefix]
    routine = Routine(symbol, form=block.kind, prefixes=tuple(w for w in words if w in _PREFIXES))
    result_type = [item for item, word in zip(prefix, words, strict=True) if word not in _PREFIXES]
    if suffix[:1] == ["*"]:  # As in `real function f*8 (x)`.
        result_type, suffix = [*result_type, *suffix[:2]], suffix[2:]
    _read_signature(routine, suffix)

    def expand(routine: Routine) -> None:
        routine.contained.fill(_after_contains(block, routine))
        rest = read_specification(routine, block.sections[0].items, result_type)
        reader = StatementReader(Names(routine.symbol_table), read_specification)
        routine.fill(reader.statements(rest))

    return deferred(routine, block, expand)


def _read_signature(routine: Routine, suffix: Items) -> None:
    """Enter the dummy arguments and the result."""
    table, result = routine.symbol_table, routine.name
    if suffix and isinstance(suffix[0], Group):
        masks = Masks()
        dummies = ", ".join(
            "*" if item == "*" else masks.hide(item) for item in suffix[0] if item != ","
        )
        header = parse("Subroutine_Stmt", f"subroutine s({dummies})")
        names = [masks.inside(dummy) for dummy in listed(header.items[2])]
        table.arguments = tuple(name and table.enter(DataSymbol(str(name))) for name in names)
        suffix = suffix[1:]
    for word, group in zip(suffix[::2], suffix[1::2], strict=False):
        if str(word).lower() == "result":
            result = text_of(group)
        else:
            routine.preset(binding=text_of(group))
    if routine.form == "function":
        routine.preset(return_symbol=table.enter(DataSymbol(result)))


def read_specification(scope: Scope, parts: list[Part], result_type: Items = ()) -> list[Part]:
    """Read the declarations that start a scope, and return the statements after them."""
    reader = _SpecificationReader(scope, Names(scope.symbol_table))
    count = len(parts)
    if not isinstance(scope, Container):
        count = max((at + 1 for at, part in enumerate(parts) if _declares(part)), default=0)
    header = reader.result_declaration(result_type) if result_type else []
    reader.fill([*header, *reader.declarations(parts[:count])])
    extra: list[Node] = []
    for at in range(count, len(parts)):
        part = parts[at]
        function = reader.statement_function(part) if part.keyword == "=" else None
        if function is None and part.keyword not in ("data", "namelist", "include", "#include"):
            if part.keyword in ANYWHERE:
                continue
            break
        extra += [*reader.declarations(parts[count:at]), function or reader.declaration(part)]
        count = at + 1
        reader.fill([*scope.specification.nodes, *extra])
        extra = []
    return parts[count:]


def _declares(part: Part) -> bool:
    """Whether a statement or #if group can only stand in a specification part."""
    if isinstance(part, Block) and part.kind == "#if":
        return any(_declares(item) for section in part.sections for item in section.items)
    if isinstance(part, SourceText) and part.keyword == "!$":
        part = replace(part, keyword="")
        classify(part, "body")
    return part.keyword in SPECIFICATIONS


class _SpecificationReader:
    def __init__(self, scope: Scope, names: Names) -> None:
        self.scope, self.names = scope, names
        self.expressions = ExpressionReader(names)
        self.single = DeclarationReader(scope.symbol_table, self.expressions)

    def fill(self, nodes: list[Node]) -> None:
        specification = self.scope.specification
        specification.fill(nodes)
        specification.forget_own()
        while self.single.afterwards:
            self.single.afterwards.pop(0)()
        specification.forget_own()

    def result_declaration(self, items: Items) -> list[Node]:
        routine = self.scope
        assert isinstance(routine, Routine)
        assert routine.source is not None
        try:
            clause = self.single.type_clause(routine.source, items)
        except UnparsableError:
            raise SourceError(
                routine.source.location, "this function's type is not valid"
            ) from None
        return [Declaration([clause, Entity(symbol=routine.return_symbol)], in_header=True)]

    def declarations(self, parts: list[Part]) -> list[Node]:
        return [self.declaration(part) for part in parts]

    def declaration(self, part: Part) -> Node:
        if isinstance(part, Block):
            return self._block(part)
        keyword, single = part.keyword, self.single
        read: Callable[[SourceText], Node] | None = {
            "use": single.use,
            "implicit": single.implicit,
            "common": single.common,
        }.get(keyword, single.declaration if keyword in TYPES | ATTRIBUTES else None)
        if keyword in ("include", "#include"):
            return owning(Include(path=after_keyword(part).strip("'\"<> ")), part)
        if keyword == "=" and (function := self._function_among_declarations(part)):
            return function
        if read is None:
            return opaque_statement(part, self.names)
        try:
            if part.is_pinned and keyword not in ("use", "implicit"):
                raise UnparsableError
            return owning(read(part), part)
        except UnparsableError:
            return self._opaque_declaration(part)

    def _opaque_declaration(self, text: SourceText) -> Node:
        """A declaration that fparser cannot parse. Nothing is known of the names it declares."""
        code, block = text.code, owning(CodeBlock(kind=text.keyword), text)
        start = len(code) - len(after_keyword(text))
        kind = RoutineSymbol if text.keyword in ("procedure", "generic") else DataSymbol
        # The old pointer statement, `pointer (address, pointee)`, declares names in brackets.
        level = int(text.keyword == "pointer" and code[start:].startswith("("))
        listing = re.sub(r"/[^/]*/|=>?[^,]*", ",", code[start:].rpartition("::")[2])
        declared = {
            name.lower(): self.single.declare(name, kind)
            for name in _names_at_depth(listing, level)
        }

        def node_for(name: str, before: str, after: str, depth: int) -> Node | None:
            if depth == level and name.lower() in declared and before not in ("=", "=>", "/"):
                return Entity(symbol=declared[name.lower()])
            return reference_to(self.names, name, after)

        def finish() -> None:
            pieces, nodes = mentions(code, start, node_for)
            block.preset(pieces=pieces).fill(nodes)

        self.single.afterwards.append(finish)
        return block

    def statement_function(self, text: Part) -> Node | None:
        """The statement function that an assignment at the end of the declarations is, if any."""
        match = _STATEMENT_FUNCTION.match(text.code)
        if match is None or not all(is_name(word) for word in re.findall(r"[\w$]+", match[2])):
            return None
        table, symbol = self.scope.symbol_table, self.names.find(match[1])
        if symbol is None:
            is_function = (
                not table.unknown_sources() and table.implicit_clause(match[1]) is not None
            )
        else:
            is_function = symbol.table is table and symbol.is_known and not symbol.is_import
            is_function = is_function and not symbol.is_array and not symbol.is_argument
        return self._function_among_declarations(text) if is_function else None

    def _function_among_declarations(self, text: Part) -> Node | None:
        match = _STATEMENT_FUNCTION.match(text.code)
        if match is None:
            return None

        def expand(node: StatementFunction) -> None:
            dummies = [Reference(self.names.variable(n)) for n in re.findall(r"[\w$]+", match[2])]
            try:
                node.fill([*dummies, self.expressions.expression(tokenise(match[3]))])
            except UnparsableError:
                raise SourceError(str(node.location), "the brackets here do not match") from None

        symbol = self.single.declare(match[1], RoutineSymbol)
        return deferred(StatementFunction(symbol=symbol), text, expand)

    def _block(self, block: Block) -> Node:
        if block.kind == "#if":
            return conditional_group(block, self.declarations)
        if block.kind == "type":
            return self._derived_type(block)
        if block.kind == "interface":
            return self._interface(block)
        opener = next(block.statements())
        if block.kind != "enum":
            raise SourceError(opener.location, f"'{opener.code}' comes before a declaration")
        body = Schedule(self.declarations(block.sections[0].items))
        header = opaque_statement(opener, self.names)
        return OpaqueConstruct([header, body]).preset(closing=block.closing)

    def _interface(self, block: Block) -> Node:
        assert block.opener is not None
        name = text_of(generic_names(tokenise(after_keyword(block.opener))))
        body = Schedule(self._interface_members(block.sections[0].items))
        symbol = self.single.declare(name, RoutineSymbol) if name else None
        is_abstract = block.keyword == "abstract interface"
        return owning(Interface([body], symbol=symbol, is_abstract=is_abstract), block)

    def _interface_members(self, parts: list[Part]) -> list[Node]:
        nodes = []
        for part in parts:
            if isinstance(part, Block) and part.kind == "#if":
                nodes.append(conditional_group(part, self._interface_members))
            elif isinstance(part, SourceText) and part.keyword.endswith("procedure"):
                listed_names = re.findall(r"[\w$]+", after_keyword(part))
                node = ProcedureList(is_module_procedure=part.keyword != "procedure")
                nodes.append(deferred(node, part, self._references(listed_names)))
            else:
                nodes += read_units([part], self.scope)
        return nodes

    def _references(self, names: list[str]) -> Callable[[Node], None]:
        return lambda node: node.fill([Reference(self.names.variable(name)) for name in names])

    def _derived_type(self, block: Block) -> Node:
        opener = block.opener
        assert opener is not None
        attributes, _, named = after_keyword(opener).rpartition("::")
        name, bracket, parameters = named.strip().partition("(")

        def expand(definition: TypeDefinition) -> None:
            # The expressions in a type see its host's names, not its own components.
            members = _SpecificationReader(definition, self.names)
            nodes = members.declarations(block.sections[0].items)
            for section in block.sections[1:]:
                nodes += members.bindings([*filter(None, [section.opener]), *section.items])
            members.fill(nodes)
            runs = filter(None, split(tokenise(attributes)))
            definition.fill([self._type_attribute(opener, *run) for run in runs])

        symbol = self.single.declare(name.strip(), DataTypeSymbol)
        symbol.specialise(DataTypeSymbol)
        node = TypeDefinition(symbol=symbol, parameters=bracket + parameters)
        return deferred(node, block, expand)

    def _type_attribute(self, text: SourceText, word: object, group: Items = ()) -> Clause:
        word = str(word).lower()
        if word == "bind":
            return Clause(word=word, detail=text_of(group))
        return self.single.clause(text, word, group)

    def bindings(self, parts: list[Part]) -> list[Node]:
        """The type-bound procedure part. Bindings are named, and otherwise kept as text."""
        return [
            conditional_group(part, self.bindings)
            if isinstance(part, Block)
            else self._binding(part)
            for part in parts
        ]

    def _binding(self, text: SourceText) -> Node:
        code = after_keyword(text)
        if text.keyword in ("procedure", "generic"):
            for run in code.rpartition("::")[2].split("," if text.keyword == "procedure" else "\n"):
                self.single.declare(run.partition("=>")[0].strip(), RoutineSymbol)
        is_renamed = "=>" in code

        def node_for(name: str, before: str, after: str, depth: int) -> Node | None:
            names_routine = before == "=>" or not is_renamed or (depth and before == "(")
            symbol = self.names.find(name) if names_routine and text.keyword != "generic" else None
            return Reference(symbol) if isinstance(symbol, RoutineSymbol) else None

        def expand(block: CodeBlock) -> None:
            pieces, nodes = mentions(text.code, len(text.code) - len(code), node_for)
            block.preset(pieces=pieces).fill(nodes)

        return deferred(CodeBlock(kind="binding"), text, expand)


def _names_at_depth(code: str, level: int) -> list[str]:
    found: list[str] = []

    def collect(name: str, before: str, after: str, depth: int) -> None:
        if depth == level:
            found.append(name)

    mentions(code, 0, collect)
    return found
