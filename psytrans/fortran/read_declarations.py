"""Single declarations: types and attributes, COMMON, USE and IMPLICIT."""

import re
from collections.abc import Callable
from string import ascii_lowercase
from typing import Any

from psytrans import psyir as ir
from psytrans.fortran.deferral import Unparsed
from psytrans.fortran.grammar import Masks, listed, parse, rule_of
from psytrans.fortran.keywords import ATTRIBUTES, TYPES, after_keyword
from psytrans.fortran.read_expressions import ExpressionReader
from psytrans.fortran.tokens import (
    Brackets,
    Item,
    Items,
    UnparsableError,
    comparable,
    is_name,
    split,
    text_of,
    tokenise,
)
from psytrans.psyir.source import SourceText

#: These statements give an attribute to a name that may come from elsewhere.
_NOT_DECLARING = ("public", "private", "volatile", "asynchronous")
_PROCEDURES = ("external", "intrinsic", "procedure")
_TYPE_NAME = re.compile(
    r"double\s*precision|double\s*complex|integer|real|complex|logical|character|type|class", re.I
)


def generic_names(items: Items) -> list[Item]:
    """The items, with each `operator(+)` or `assignment(=)` joined into one name."""
    joined: list[Item] = []
    for item in items:
        word = joined[-1].lower() if joined and isinstance(joined[-1], str) else ""
        if isinstance(item, Brackets) and word in ("operator", "assignment", "read", "write"):
            joined[-1] = f"{word}({comparable(text_of(item))})"
        else:
            joined.append(item)
    return joined


class DeclarationReader:
    """Reads declarations into a table. The expressions in them are parsed later, on demand."""

    def __init__(self, table: ir.SymbolTable, expressions: ExpressionReader) -> None:
        self.table, self.expressions = table, expressions
        #: Steps that look names up, and so must wait until every declaration has been read.
        self.afterwards: list[Callable[[], object]] = []

    def declare(self, name: str, kind: type[ir.Symbol] = ir.DataSymbol) -> ir.Symbol:
        symbol = self.table.entries.get(name.lower()) or self.table.enter(kind(name))
        if type(symbol) in (ir.Symbol, ir.DataSymbol) and kind not in (ir.Symbol, ir.DataSymbol):
            symbol.specialise(kind)
        return symbol

    def clause(
        self, text: SourceText, word: str, items: Items | None, detail: str = ""
    ) -> ir.Clause:
        clause = ir.Clause(word=word, detail=detail)
        if not items:
            return clause

        def expand(node: ir.Clause) -> None:
            read = self.expressions
            node.fill([read.expression(items)] if word in ("=", "=>") else read.arguments(items))

        return clause.defer(Unparsed(text, expand))

    def declaration(self, text: SourceText) -> ir.Declaration:
        """A type declaration or an attribute statement."""
        keyword = text.keyword
        rest = re.sub(r"^(\*\s*\d+)", r"\1 ", after_keyword(text))
        items: Items = tokenise(rest)
        if keyword in ("public", "private"):
            items = generic_names(items)
        if keyword in TYPES:
            return self._typed(text, keyword, items)
        if not items:
            return ir.Declaration([ir.Clause(word=keyword)])
        # An attribute statement has the shape of a type declaration with that one attribute.
        head: list[Item] = [] if keyword == "dimension" else [",", keyword]
        if keyword == "intent":
            head, items = [*head, items[0]], items[1:]
        elif keyword == "parameter" and isinstance(items[0], Brackets):
            items = items[0]
        return self._typed(text, "", [*head, "::", *(items[1:] if items[:1] == ["::"] else items)])

    def type_clause(self, text: SourceText, items: Items) -> ir.Clause:
        """The type before a function's name or in an IMPLICIT statement."""
        code = text_of(items)
        name = _TYPE_NAME.match(code)
        if name is None:
            raise UnparsableError
        word = re.sub(r"^double\s*", "double ", name[0].lower())
        shape, masks = _masked([*tokenise(code[name.end() :]), "::", "name"])
        tree = parse("Type_Declaration_Stmt", f"{_spelt(word)} {shape}")
        return self._type(text, word, tree.items[0], shape, masks)

    def _type(self, text: SourceText, word: str, tree: Any, shape: str, masks: Masks) -> ir.Clause:
        selector = masks.inside(tree)
        if word == "byte":
            return self.clause(text, "integer", ["1"])
        if word == "type" and selector and _TYPE_NAME.fullmatch(text_of(selector[:1])):
            return self.type_clause(text, selector)
        if shape.startswith("*"):
            return self.clause(text, word, selector or [shape.split()[1]], "*")
        return self.clause(text, word, selector)

    def _typed(self, text: SourceText, word: str, items: Items) -> ir.Declaration:
        shape, masks = _masked(items)
        type_tree, attributes, entities = parse(
            "Type_Declaration_Stmt", f"{_spelt(word)} {shape}"
        ).items
        clauses = [self._type(text, word, type_tree, shape, masks)] if word else []
        for attribute in listed(attributes):
            rule = rule_of(attribute)
            if rule == "Intent_Attr_Spec":
                clauses.append(ir.Clause(word="intent", detail=attribute.items[1].string.lower()))
            elif rule == "Language_Binding_Spec":
                clauses.append(ir.Clause(word="bind", detail=text_of(masks.inside(attribute))))
            elif rule == "Dimension_Attr_Spec":
                clauses.append(self.clause(text, "dimension", masks.inside(attribute)))
            else:
                clauses.append(ir.Clause(word=attribute.string.lower()))
        kind = ir.RoutineSymbol if any(c.word in _PROCEDURES for c in clauses) else ir.DataSymbol
        nodes = [self._entity(text, entity, masks, kind) for entity in listed(entities)]
        return ir.Declaration([*clauses, *nodes])

    def _entity(
        self, text: SourceText, tree: Any, masks: Masks, kind: type[ir.Symbol]
    ) -> ir.Entity:
        name_tree, bounds, length, value = tree.items
        clauses = [self.clause(text, "dimension", masks.inside(bounds))] if bounds else []
        if length:
            clauses.append(self.clause(text, "len", masks.inside(length) or [str(length)]))
        if value:
            sign, *items = masks.inside(value)
            if not items:
                raise UnparsableError
            clauses.append(self.clause(text, sign, items))
        name, entity = masks.inside(name_tree), ir.Entity(clauses)
        if text.keyword not in _NOT_DECLARING or self.expressions.names.table is not self.table:
            return entity.preset(symbol=self.declare(name, kind))
        self.afterwards.append(lambda: entity.preset(symbol=self.expressions.names.variable(name)))
        return entity

    def common(self, text: SourceText) -> ir.Declaration:
        shape, masks = _masked(tokenise(after_keyword(text)))
        entities = []
        for block, members in parse("Common_Stmt", f"common {shape}").items[0]:
            for member in listed(members):
                clauses = [ir.Clause(word="common", detail=(masks.inside(block) or "").lower())]
                if rule_of(member) != "Name":
                    clauses.append(self.clause(text, "dimension", masks.inside(member.items[1])))
                entities.append(ir.Entity(clauses, symbol=self.declare(masks.inside(member))))
        if not entities:
            raise UnparsableError
        return ir.Declaration(entities)

    def use(self, text: SourceText) -> ir.Use:
        masks, shape = Masks(), []
        items = generic_names(
            tokenise(re.sub(r"(?i)^(,\s*\w+\s*::)?", r"\1 ", after_keyword(text)))
        )
        for item, after in zip(items, [*items[1:], ""], strict=False):
            if isinstance(item, Brackets):
                raise UnparsableError
            shape.append(masks.hide(item) if is_name(item) and after not in (":", "::") else item)
        nature, _, module, only, names = parse("Use_Stmt", f"use {' '.join(shape)}").items
        imports = []
        for name in listed(names):
            local = masks.inside(name)
            remote = masks.inside(name.items[2]) if rule_of(name) == "Rename" else local
            imports.append(
                ir.Import(symbol=self.declare(local, ir.Symbol), remote_name=remote.lower())
            )
        container = self.declare(masks.inside(module), ir.ContainerSymbol)
        return ir.Use(
            imports, module=container, only="ONLY" in only, nature=str(nature or "").lower()
        )

    def implicit(self, text: SourceText) -> ir.Implicit:
        items = tokenise(after_keyword(text))
        if items and str(items[0]).lower() == "none":
            return ir.Implicit(detail=text_of(items[1]).lower() if items[1:] else "")
        rules = []
        for *type_items, group in filter(None, split(items)):
            letters = ""
            for span in listed(parse("Letter_Spec_List", text_of(group))):
                first, last = span.items[0].lower(), (span.items[1] or span.items[0]).lower()
                letters += "".join(c for c in ascii_lowercase if first <= c <= last)
            rules.append(ir.ImplicitRule([self.type_clause(text, type_items)], letters=letters))
        return ir.Implicit(rules)


def _spelt(word: str) -> str:
    """The type that fparser's rule for declarations is shown."""
    return {"": "real", "enumerator": "integer", "procedure": "type"}.get(word, word)


def _masked(items: Items) -> tuple[str, Masks]:
    """The shape of a declaration, after its first keyword."""
    masks, shape = Masks(), [""]
    in_attributes = "::" in items
    value: list[Item] | None = None
    for item in items:
        if value is not None and item != ",":
            value.append(item)
            continue
        value = None
        if isinstance(item, Brackets):
            if item.opener != "(" or not item:
                raise UnparsableError
            literal = text_of(item).replace(" ", "") if shape[-1] == "intent" else None
            if literal and literal.lower() not in ("in", "out", "inout"):
                raise UnparsableError  # fparser would take whatever starts with one of them.
            mask = masks.hide(item)
            shape.append(f"(c, name={mask})" if shape[-1] == "bind" else f"({literal or mask})")
        elif item in ("=", "=>"):
            value = [item]
            shape.append(f"= {masks.hide(value)}")
        elif is_name(item) and in_attributes:
            if item.lower() not in ATTRIBUTES and item.lower() != "bind":
                raise UnparsableError
            shape.append(item.lower())
        else:
            in_attributes = in_attributes and item != "::"
            shape.append(masks.hide(item) if is_name(item) else item)
    return " ".join(shape[1:]), masks
