"""Executable statements and constructs."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from psytrans import psyir as ir
from psytrans.fortran.arithmetic_if import as_branches
from psytrans.fortran.deferral import (
    conditional_group,
    deferred,
    included,
    opaque_construct,
    opaque_statement,
    owning,
)
from psytrans.fortran.grammar import Masks, parse
from psytrans.fortran.keywords import after_keyword, outline
from psytrans.fortran.names import Names
from psytrans.fortran.parts import INCLUDES, included_name, may_hold_declarations
from psytrans.fortran.read_expressions import ExpressionReader
from psytrans.fortran.read_opaque import opaque
from psytrans.fortran.spelling import remember_spelling
from psytrans.fortran.structure import Block, Part, Section
from psytrans.fortran.tokens import Brackets, Items, UnparsableError, is_name, split, tokenise
from psytrans.psyir.source import SourceText
from psytrans.psyir.statements import INTRINSIC_NAMES, IntrinsicName

#: Each ELSE IF nests one level deeper. A longer chain is kept as an opaque construct.
MAX_ELSE_IFS = 1000
_CALLED = re.compile(r"[a-z][\w$]*@?(?:%[a-z][\w$]*@?)*")
#: What a statement's outline hides: square brackets, characters that no name has, and words with
#: only a blank between them.
_DOUBTFUL = re.compile(r"[\[@\x80-\U0010ffff]|^[^(]*[\w$]\s+[\w$]")

#: Reads the declarations that start a scope, and returns the statements after them.
ReadSpecification = Callable[[ir.Scope, list[Part]], list[Part]]


class StatementReader:
    """Reads the executable statements of one scope."""

    def __init__(self, names: Names, read_specification: ReadSpecification) -> None:
        self.names, self.read_specification = names, read_specification
        self.expressions = ExpressionReader(names)

    def statements(self, parts: list[Part]) -> list[ir.Node]:
        return [self.block(p) if isinstance(p, Block) else self.statement(p) for p in parts]

    def statement(self, text: SourceText) -> ir.Node:
        if text.keyword in INCLUDES:
            return self._include(text)
        keyword = "" if text.is_pinned or text.macros else text.keyword
        if keyword in ("=", "=>"):
            return deferred(ir.Assignment(is_pointer=keyword == "=>"), text, self._fill_assignment)
        rest = after_keyword(text)
        if keyword == "call" and (name := re.match(r"[\w$]+", rest)):
            may_be = name[0].lower() in INTRINSIC_NAMES and "%" not in rest.partition("(")[0]
            is_intrinsic = may_be and isinstance(self.names.subroutine(name[0]), IntrinsicName)
            return self._call(ir.IntrinsicCall() if is_intrinsic else ir.Call(), text)
        if keyword in ("allocate", "deallocate", "nullify") and "::" not in rest:
            return self._allocation(text)
        if keyword in ("exit", "cycle"):
            return owning(
                (ir.Exit if keyword == "exit" else ir.Cycle)(construct_name=rest or None), text
            )
        if keyword == "arithmetic if":
            return self._arithmetic_if(text)
        if keyword == "return" and not rest:
            return owning(ir.Return(), text)
        return opaque_statement(text, self.names)

    def _arithmetic_if(self, text: SourceText) -> ir.Node:
        code, _, labels = after_keyword(text).rpartition(")")
        with suppress(UnparsableError):
            value = self.expressions.expression(tokenise(code[1:]))
            if branches := as_branches(value, *labels.replace(" ", "").split(",")):
                return remember_spelling(owning(branches, text))
        return opaque_statement(text, self.names)

    def _include(self, text: SourceText) -> ir.Node:
        if may_hold_declarations(
            text
        ):  # Its declarations have not been read, so neither is the rest.
            return owning(ir.Include(path=included_name(text)), text)
        return included(text, "body", self.statements)

    def _fill_assignment(self, node: ir.Assignment) -> None:
        text = node.source
        assert text is not None
        try:
            left, right = split(tokenise(text.code), text.keyword)
            node.fill([self.expressions.variable(left), self.expressions.expression(right)])
        except (UnparsableError, ValueError):
            sides = text.code.split(text.keyword, 1)
            node.fill([opaque(side.strip(), self.names) for side in sides])

    def _call(self, node: ir.Call, text: SourceText) -> ir.Node:
        rest = after_keyword(text)
        flat = outline(text, rest)
        if _CALLED.fullmatch(flat) and "@%" not in flat and not _DOUBTFUL.search(rest):
            return deferred(node, text, lambda call: call.fill(self._call_children(rest)))
        try:  # This one needs a look now, as it may have to stay opaque.
            node.fill(self._call_children(rest))
        except UnparsableError:
            return opaque_statement(text, self.names)
        return owning(node, text)

    def _call_children(self, code: str) -> list[ir.DataNode]:
        return self.expressions.call(tokenise(code))

    def _allocation(self, text: SourceText) -> ir.Node:
        try:
            group = self._group(text)
        except UnparsableError:
            return opaque_statement(text, self.names)

        def expand(node: ir.IntrinsicCall) -> None:
            read = self.expressions
            nodes = [
                read.arguments(run)[0] if "=" in run else read.variable(run) for run in split(group)
            ]
            node.fill([ir.Reference(INTRINSIC_NAMES[text.keyword]), *nodes])

        return deferred(ir.IntrinsicCall(), text, expand)

    def _group(self, text: SourceText | None) -> Brackets:
        """The bracketed list that follows a statement's keyword."""
        items = tokenise(after_keyword(text)) if text and not text.is_pinned else []
        if not items or not isinstance(items[0], Brackets) or not items[0]:
            raise UnparsableError
        return items[0]

    def _body(self, section: Section) -> ir.Schedule:
        return ir.Schedule(self.statements(section.items))

    def block(self, block: Block) -> ir.Node:
        if block.kind == "#if":
            return conditional_group(block, self.statements)
        read: Callable[[Block], ir.Node] | None = {
            "do": self._loop,
            "if": self._choice,
            "where": self._choice,
            "forall": self._forall,
            "select": self._select_case if block.keyword == "select case" else self._associate,
            "associate": self._associate,
            "block": self._block_construct,
        }.get(block.kind)
        if read:
            with suppress(UnparsableError):
                return owning(read(block), block)
        return opaque_construct(block, self.names, self.statements)

    def _loop(self, block: Block) -> ir.Node:
        opener = block.opener
        if opener is None or opener.is_pinned:
            raise UnparsableError
        expressions = self.expressions.of(opener)
        items = tokenise(re.sub(r"^\d*\s*,?", "", after_keyword(opener)))
        word = items[0].lower() if len(items) == 2 and isinstance(items[0], str) else None
        if word == "concurrent" and isinstance(items[1], Brackets):
            return self._concurrent(block, *self._indices(items[1], opener))
        if not items:
            return ir.WhileLoop(
                [ir.Literal("true", ir.BOOLEAN_TYPE), self._body(block.sections[0])]
            )
        if word == "while" and isinstance(items[1], Brackets):
            condition = expressions.expression(items[1])
            return ir.WhileLoop([condition, self._body(block.sections[0])])
        variable, start, stop, *step = expressions.loop_control(items)
        bounds = [start, stop, *(step or [ir.integer(1)])]
        return ir.Loop([*bounds, self._body(block.sections[0])], variable=variable)

    def _indices(
        self, group: Items, header: SourceText | None
    ) -> tuple[list[tuple[Any, ir.Range]], ir.DataNode | None]:
        """The indices and mask in the header of a FORALL or DO CONCURRENT."""
        if header and header.macros:
            raise UnparsableError
        runs = split(group)
        mask = runs.pop() if runs and "=" not in runs[-1] else None
        indices = []
        for run in runs:
            masks = Masks()
            bounds = " : ".join(masks.hide(bound) for bound in split(run[2:], ":") if bound)
            if len(run) < 3 or not is_name(run[0]) or run[1] != "=":
                raise UnparsableError
            triplet = parse("Forall_Triplet_Spec", f"i = {bounds}").items[1:]
            nodes = [self.expressions.expression(masks.inside(part)) for part in triplet if part]
            indices.append((self.names.variable(str(run[0])), ir.Range.create(*nodes)))
        if not indices:
            raise UnparsableError
        return indices, self.expressions.expression(mask) if mask else None

    def _concurrent(
        self, block: Block, indices: list[tuple[Any, ir.Range]], mask: ir.DataNode | None
    ) -> ir.Node:
        body = self._body(block.sections[0])
        if mask is not None:
            body = ir.Schedule([ir.IfBlock([mask, body], continues_parent=True)])
        for variable, bounds in reversed(indices):
            limits = [bound.copy() for bound in bounds.nodes]
            loop = ir.ConcurrentLoop([*limits, body], variable=variable)
            if variable is not indices[0][0]:
                body = ir.Schedule([loop.preset(continues_parent=True)])
        return remember_spelling(loop)

    def _forall(self, block: Block) -> ir.Node:
        indices, mask = self._indices(self._group(block.opener), block.opener)
        ranges = [ir.IndexRange([bounds], variable=variable) for variable, bounds in indices]
        return ir.Forall([*ranges, *filter(None, [mask]), self._body(block.sections[0])])

    def _choice(self, block: Block) -> ir.Node:
        kind: type[ir.Choice] = ir.IfBlock if block.kind == "if" else ir.Where
        if len(block.sections) > MAX_ELSE_IFS:
            raise UnparsableError
        rest: list[ir.Node] = []
        for section in reversed(block.sections):
            opener = section.opener
            assert opener is not None
            if not after_keyword(opener).startswith("("):
                if rest or section is block.sections[0] or opener.keyword == "else if":
                    raise UnparsableError
                rest = [self._body(section).preset(source=opener)]
                continue
            try:
                condition = self.expressions.of(opener).expression(self._group(opener))
            except UnparsableError:
                condition = opaque(
                    re.sub(r"(?i)then\W*\w*$", "", after_keyword(opener)), self.names
                )
            choice = kind([condition, self._body(section), *rest])
            if section is not block.sections[0]:
                rest = [ir.Schedule([owning(choice, opener).preset(continues_parent=True)])]
        return choice

    def _select_case(self, block: Block) -> ir.Node:
        first, *sections = block.sections
        selector = self.expressions.of(first.opener).expression(self._group(first.opener))
        if first.items:
            raise UnparsableError
        openers = [section.opener for section in sections if section.opener]
        groups = [() if text.keyword == "case default" else self._group(text) for text in openers]
        cases = [
            owning(
                ir.Case([*self.expressions.of(opener).arguments(group), self._body(section)]),
                opener,
            )
            for section, opener, group in zip(sections, openers, groups, strict=True)
        ]
        return ir.SelectCase([selector, *cases])

    def _associate(self, block: Block) -> ir.Node:
        pairs: list[tuple[str, Items]] = []
        for run in split(self._group(block.opener)):
            is_named = len(run) > 2 and run[1] == "=>"
            if not (is_named or len(run) == 1) or not is_name(run[0]):
                raise UnparsableError
            pairs.append((str(run[0]), run[2:] if is_named else run))

        def expand(node: ir.Associate) -> None:
            table = node.symbol_table
            expressions = self.expressions.of(block.opener)
            associations = [
                ir.Association([expressions.expression(selector)], symbol=ir.AssociateName(name))
                for name, selector in pairs
            ]
            body = ir.Schedule()
            node.fill([*associations, body])
            for association in associations:
                table.enter(association.symbol)
            inner = StatementReader(Names(table), self.read_specification)
            guards = [inner.block(Block("guard", [section])) for section in block.sections[1:]]
            body.fill([*inner.statements(block.sections[0].items), *guards])

        return deferred(ir.Associate(form=block.keyword), block, expand)

    def _block_construct(self, block: Block) -> ir.Node:
        def expand(node: ir.BlockConstruct) -> None:
            rest = self.read_specification(node, block.sections[0].items)
            inner = StatementReader(Names(node.symbol_table), self.read_specification)
            node.fill([ir.Schedule(inner.statements(rest))])

        return deferred(ir.BlockConstruct(), block, expand)
