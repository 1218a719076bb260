"""Expressions: from tokens, through fparser, to PSyIR."""

import re
from typing import Any

from psytrans import psyir as ir
from psytrans.fortran.grammar import Masks, listed, parse, rule_of
from psytrans.fortran.names import Names
from psytrans.fortran.read_opaque import opaque
from psytrans.fortran.tokens import (
    OLD_OPERATORS,
    Brackets,
    Item,
    Items,
    UnparsableError,
    is_name,
    split,
    text_of,
)
from psytrans.psyir.source import WORD, SourceText
from psytrans.psyir.statements import IntrinsicName

#: An expression with more operators than this at one level of brackets stays opaque.
MAX_OPERATORS = 5000
#: fparser takes quadratic time over a chain of operators, so one of more operands is cut up.
_MAX_CHAIN = 12
#: It never gets more operands and operators than this, whatever they are.
_MAX_SHAPE = 60
#: A longer number stays opaque. Python refuses to convert a few thousand digits.
_MAX_DIGITS = 1000

_BINARY = {operator.spelling: operator for operator in ir.Operator if operator.arity == 2}
_UNARY = {operator.spelling: operator for operator in ir.Operator if operator.arity == 1}
_SEPARATORS = {word: word for word in (*_BINARY, *_UNARY, ":", "::")} | OLD_OPERATORS
_OPERATOR = re.compile(r"\.[a-z]+\.|[-+*/=<>]+", re.I)
_NUMBER = re.compile(r"([\d.]+)(?:([edq])([+-]?\d+))?(?:_(\w+))?", re.I)
_KIND_OF_EXPONENT: dict[str, Any] = {"d": ir.Precision.DOUBLE, "q": 16}
_LOGICAL = re.compile(r"\.(true|false)\.(?:_(\w+))?", re.I)


class ExpressionReader:
    """Reads the expressions of one scope. What cannot be parsed becomes a CodeBlock."""

    def __init__(self, names: Names) -> None:
        self.names = names

    def of(self, text: SourceText | None) -> "ExpressionReader":
        """The reader for one statement's expressions."""
        return _MacroReader(self.names) if text and text.macros else self

    def expression(self, items: Items) -> ir.DataNode:
        """An expression, or a range."""
        try:
            return self._atom(items[0]) if len(items) == 1 else self._operations(items)
        except UnparsableError:
            return self._opaque(items)

    def variable(self, items: Items) -> ir.DataNode:
        """What an assignment or an ALLOCATE defines. It is never a function reference."""
        try:
            return self._designator(items, is_variable=True)
        except UnparsableError:
            return self._opaque(items)

    def _opaque(self, items: Items) -> ir.DataNode:
        has_operator = any(isinstance(i, str) and _OPERATOR.fullmatch(i) for i in items)
        return opaque(text_of(items), self.names).preset(is_primary=not has_operator)

    def arguments(self, group: Items) -> list[ir.DataNode]:
        """Subscripts, bounds or actual arguments."""
        nodes = []
        for run in split(group):
            if len(run) > 2 and run[1] == "=" and is_name(run[0]):
                nodes.append(self.expression(run[2:]).preset(keyword=run[0]))
            else:
                nodes.append(self.expression(run))
        return nodes

    def call(self, items: Items) -> list[ir.DataNode]:
        """The children of a CALL statement."""
        parts = self.parts(items)
        (name, subscripts), (last, arguments) = parts[0], parts[-1]
        if len(parts) == 1:
            routine = ir.Reference(self.names.subroutine(name))
        else:
            routine = self._reference(name, subscripts, [*parts[1:-1], (last, None)])
        return [routine, *self.arguments(arguments or ())]

    def _operations(self, items: Items) -> ir.DataNode:
        if len(items) > 2 and items[-1] == "*" and items[-2] == ":":
            return ir.Range.create(self.expression(items[:-2]), ir.Placeholder(text="*"))
        masks, shape = Masks(), []
        operand: list[Item] = []
        for item in items:
            separator = None
            if isinstance(item, str):
                separator = _SEPARATORS.get(item.lower())
                if item[0] == "." == item[-1] and not separator and not _LOGICAL.match(item):
                    raise UnparsableError  # A defined operator, which calls a function.
            if separator is None:
                if not operand:
                    shape.append(masks.hide(operand))
                operand.append(item)
            else:
                shape.append(separator)
                operand = []
        if len(shape) == 1 and masks:
            return self._designator(items)
        if len(masks) > MAX_OPERATORS:
            raise UnparsableError
        if len(masks) <= _MAX_CHAIN:
            return self._whole(shape, masks)
        if ":" in shape and shape.count(":") < 3:
            bounds = [self.expression(run) if run else None for run in split(items, ":")]
            return ir.Range.create(*bounds)
        return self._long_chain(shape, masks)

    def _whole(self, shape: list[str], masks: Masks) -> ir.DataNode:
        if len(shape) > _MAX_SHAPE:
            raise UnparsableError
        return self._convert(parse("Section_Subscript", " ".join(shape)), masks)

    def _long_chain(self, shape: list[str], masks: Masks) -> ir.DataNode:
        """Parse one operator of the loosest kind at a time, each result starting the next."""
        after_operand = (at + 1 for at, word in enumerate(shape[:-1]) if word[0] == "x")
        binary = [at for at in after_operand if shape[at] in _BINARY]
        loosest = min((_BINARY[shape[at]].precedence for at in binary), default=0)
        cuts = [at for at in binary if _BINARY[shape[at]].precedence == loosest]
        leading = _UNARY.get(shape[0])
        if not cuts or loosest == ir.Operator.POW.precedence:
            return self._whole(shape, masks)
        if leading and leading.precedence < loosest:
            return ir.UnaryOperation([self._run(shape[1:], masks)], operator=leading)
        node = self._run(shape[: cuts[0]], masks)
        for start, stop in zip(cuts, [*cuts[1:], len(shape)], strict=True):
            pair = Masks([node, self._run(shape[start + 1 : stop], masks)])
            if shape[start + 1] in _UNARY and _UNARY[shape[start + 1]].precedence <= loosest:
                raise UnparsableError
            node = self._convert(parse("Expr", f"x0 {shape[start]} x1"), pair)
        return node

    def _run(self, shape: list[str], masks: Masks) -> ir.DataNode:
        items = [item for w in shape for item in (masks[int(w[1:])] if w[0] == "x" else [w])]
        return self._atom(items[0]) if len(items) == 1 else self._operations(items)

    def _convert(self, tree: Any, masks: Masks) -> ir.DataNode:
        rule = rule_of(tree)
        if rule == "Name":
            operand = masks[int(tree.string[1:])]
            return operand if isinstance(operand, ir.DataNode) else self.expression(operand)
        parts = tree.items
        if rule == "Subscript_Triplet":
            return ir.Range.create(*[part and self._convert(part, masks) for part in parts])
        if len(parts) == 2:
            if parts[0].lower() not in _UNARY:  # fparser takes `.or. x` for a defined operator.
                raise UnparsableError
            return ir.UnaryOperation(
                [self._convert(parts[1], masks)], operator=_UNARY[parts[0].lower()]
            )
        if parts[1].lower() not in _BINARY:
            raise UnparsableError
        operands = [self._convert(parts[0], masks), self._convert(parts[2], masks)]
        return ir.BinaryOperation(operands, operator=_BINARY[parts[1].lower()])

    def _atom(self, item: Item) -> ir.DataNode:
        if isinstance(item, Brackets):
            return self._bracketed(item)
        if is_name(item):
            return ir.Reference(self.names.variable(item))
        if item[0] in "'\"" and len(item) > 1:
            return ir.Literal(
                item[1:-1].replace(item[0] * 2, item[0]), ir.ScalarType(ir.Category.CHARACTER)
            )
        if number := _NUMBER.fullmatch(item) if item.strip(".") else None:
            if len(item) > _MAX_DIGITS:
                raise UnparsableError
            digits, letter, exponent, suffix = number.groups()
            category = ir.Category.REAL if letter or "." in digits else ir.Category.INTEGER
            kind = _KIND_OF_EXPONENT.get((letter or "e").lower(), self._kind(suffix))
            value = f"{digits}e{exponent}" if letter else digits
            literal = ir.Literal(value, ir.ScalarType(category, kind))
            return literal.preset(is_written=True) if item == "1" else literal
        if logical := _LOGICAL.fullmatch(item):
            return ir.Literal(
                logical[1].lower(), ir.ScalarType(ir.Category.BOOLEAN, self._kind(logical[2]))
            )
        if item in ("*", ".."):
            return ir.Placeholder(text=item)
        if item == ":":
            return ir.Range.create()
        raise UnparsableError

    def _kind(self, suffix: str | None) -> Any:
        if suffix is None:
            return ir.Precision.UNDEFINED
        return int(suffix) if suffix.isdecimal() else self.names.variable(suffix)

    def _bracketed(self, group: Brackets) -> ir.DataNode:
        is_old_constructor = len(group) > 2 and group[0] == group[-1] == "/"
        if group.opener == "[" or is_old_constructor:
            values = group[1:-1] if is_old_constructor else group
            if "::" in values:
                raise UnparsableError
            node = ir.ArrayConstructor([self.expression(run) for run in split(values)])
            return node if group.opener == "[" else node.preset(has_slashes=True)
        runs = split(group)
        if "=" in group:
            control = next(at for at, run in enumerate(runs) if "=" in run)
            commas = [at for at, item in enumerate(group) if item == ","]
            if not control:
                raise UnparsableError
            variable, *bounds = self.loop_control(group[commas[control - 1] + 1 :])
            nodes = [ir.Range.create(*bounds), *map(self.expression, runs[:control])]
            return ir.ImpliedDo(nodes, variable=variable)
        if len(runs) == 2:
            return ir.ComplexLiteral([self.expression(run) for run in runs])
        if len(runs) != 1:
            raise UnparsableError
        inner = self.expression(group)
        if isinstance(inner, ir.Operation) and not inner.has_explicit_grouping:
            return inner.preset(has_explicit_grouping=True)
        return ir.UnaryOperation([inner], operator=ir.Operator.PARENTHESES)

    def loop_control(self, items: Items) -> list[Any]:
        """The variable and the two or three bounds of `i = start, stop, step`."""
        if len(items) < 3 or not is_name(items[0]) or items[1] != "=":
            raise UnparsableError
        if items[0] in self.names.macros:
            raise UnparsableError
        masks = Masks()
        shape = ", ".join(masks.hide(run) for run in split(items[2:]) if run)
        _, bounds = parse("Loop_Control", f"i = {shape}").items[1]
        variable = self.names.variable(str(items[0]))
        return [variable, *(self.expression(masks.inside(bound)) for bound in bounds)]

    def parts(self, items: Items) -> list[tuple[str, Brackets | None]]:
        """The names of `a(i)%b%c(j)`, each with its bracketed list."""
        masks, shape = Masks(), []
        for item in items:
            if isinstance(item, Brackets) and item.opener == "(":
                shape.append(f"({masks.hide(item)})")
            elif is_name(item) or item == "%":
                shape.append("%" if item == "%" else masks.hide(item))
            else:
                raise UnparsableError
        tree = parse("Designator", " ".join(shape))
        parts = []
        for part in tree.items if rule_of(tree) == "Data_Ref" else listed(tree):
            if rule_of(part) not in ("Name", "Part_Ref"):
                raise UnparsableError
            group = masks.inside(part.items[1]) if rule_of(part) == "Part_Ref" else None
            parts.append((masks.inside(part), group))
        return parts

    def _reference(
        self, name: str, subscripts: Brackets | None, members: list[tuple[str, Brackets | None]]
    ) -> ir.Reference:
        if any(group == [] for group in (subscripts, *(group for _, group in members))):
            raise UnparsableError
        rest = [(member, self.arguments(group or ())) for member, group in members]
        return ir.designator(self.names.variable(name), self.arguments(subscripts or ()), rest)

    def _designator(self, items: Items, is_variable: bool = False) -> ir.DataNode:
        parts = self.parts(items)
        (name, subscripts), (_, arguments) = parts[0], parts[-1]
        if arguments is None or is_variable or ":" in arguments or "::" in arguments:
            return self._reference(name, subscripts, parts[1:])
        if len(parts) == 1:
            symbol = self.names.find(name)
            if symbol and arguments and self.names.is_array(symbol):
                return ir.ArrayReference(symbol, self.arguments(arguments))
            function = self.names.function(name)
            kind = ir.IntrinsicCall if isinstance(function, IntrinsicName) else ir.Call
            return kind([ir.Reference(function), *self.arguments(arguments)])
        if not self._is_binding(parts):
            return self._reference(name, subscripts, parts[1:])
        return ir.Call(self.call(items))

    def _is_binding(self, parts: list[tuple[str, Brackets | None]]) -> bool:
        """Whether the last part of a designator is a procedure, so that its list is arguments."""
        arguments = parts[-1][1]
        if not arguments or "=" in arguments:
            return True
        component = self.names.find(parts[0][0])
        for name, _ in parts[1:]:
            component = component and component.component(name)
        return isinstance(component, ir.RoutineSymbol)


class _MacroReader(ExpressionReader):
    """A macro may expand to operators or commas, so the whole expression around it is opaque."""

    def expression(self, items: Items) -> ir.DataNode:
        code = text_of(items)
        if self.names.macros.isdisjoint(WORD.findall(code)):
            return ExpressionReader(self.names).expression(items)
        return opaque(code, self.names)
