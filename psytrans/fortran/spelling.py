"""The code of one statement or expression, on one line."""

from collections.abc import Iterable
from itertools import groupby

from psytrans import psyir as ir
from psytrans.errors import InternalError
from psytrans.fortran.arithmetic_if import as_arithmetic_if
from psytrans.fortran.forms import merged_into
from psytrans.psyir import Category, Operator, Precision
from psytrans.psyir.statements import IntrinsicName

_END_WORDS: dict[type[ir.Node], str] = {
    ir.Loop: "do",
    ir.WhileLoop: "do",
    ir.IfBlock: "if",
    ir.Where: "where",
    ir.SelectCase: "select",
    ir.Forall: "forall",
    ir.BlockConstruct: "block",
    ir.Interface: "interface",
    ir.TypeDefinition: "type",
}


def _quoted(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def _bounds(node: ir.Node) -> tuple[ir.Node, ...]:
    """The start, stop and step of a range or loop. A step of 1 shows only if the user wrote it."""
    step = node.nodes[2]
    is_implied = isinstance(step, ir.Literal) and ir.is_one(step) and not step.is_written
    return node.nodes[: 2 if is_implied else 3]


def _left_out(node: ir.Node, text: str) -> bool:
    """Whether the user wrote a statement without some optional punctuation."""
    return node.source is not None and text not in node.source.code


def _binds(node: ir.Node) -> int:
    """How tightly the outermost operator of an expression's text binds."""
    if isinstance(node, ir.Operation) and not node.has_explicit_grouping:
        return node.operator.precedence
    if isinstance(node, ir.Literal) and node.category is not Category.CHARACTER:
        if node.value[0] in "+-":
            return Operator.MINUS.precedence
    # Opaque text that has been moved into an operation may hold operators of any kind.
    if isinstance(node, ir.CodeBlock) and not node.is_primary:
        return 0
    return Operator.PARENTHESES.precedence


class Speller:
    """Spells nodes, with keywords and intrinsics in one letter case."""

    def __init__(self, upper_case: bool = False) -> None:
        self.word = str.upper if upper_case else str.lower

    def listed(self, nodes: Iterable[ir.Node], separator: str = ", ") -> str:
        texts = []
        for node in nodes:
            keyword = node.keyword if isinstance(node, ir.DataNode) else None
            texts.append(f"{keyword}={self.expression(node)}" if keyword else self.expression(node))
        return separator.join(texts)

    def name(self, node: ir.Node) -> str:
        symbol = next(node.symbols())
        return self.word(symbol.name) if isinstance(symbol, IntrinsicName) else str(symbol.name)

    def expression(self, node: ir.Node) -> str:
        match node:
            case ir.DesignatorPart():
                text = self.name(node) if isinstance(node, ir.Reference) else node.name
                text += f"({self.listed(node.indices, ',')})" if node.indices else ""
                return f"{text}%{self.expression(node.member)}" if node.member else text
            case ir.Literal():
                return self._literal(node)
            case ir.Operation():
                text = self._operation(node)
                return f"({text})" if node.has_explicit_grouping else text
            case ir.Call():
                return f"{self.expression(node.routine)}({self.listed(node.arguments)})"
            case ir.Range():
                return self.listed(_bounds(node), ":")
            case ir.Placeholder():
                return node.text
            case ir.ArrayConstructor():
                values = self.listed(node.nodes)
                return f"(/ {values} /)" if node.has_slashes else f"[{values}]"
            case ir.ImpliedDo():
                return f"({self.listed(node.values)}, {self._control(node.variable, node.bounds)})"
            case ir.ComplexLiteral():
                return f"({self.listed(node.nodes)})"
            case ir.IndexRange():
                return f"{node.variable.name}={self.expression(node.bounds)}"
            case ir.Association():
                name, selector = node.symbol.name, self.expression(node.selector)
                is_bare = node.parent is not None and _left_out(node.parent, "=>")
                is_same = name.lower() == selector.lower()
                return name if is_bare and is_same else f"{name} => {selector}"
            case ir.CodeBlock():
                names = [*map(self.name, node.nodes), ""]
                return "".join(piece + name for piece, name in zip(node.pieces, names, strict=True))
            case ir.Clause():
                return self._clause(node)
            case ir.Entity():
                return self._entity(node)
            case ir.Import():
                name = node.symbol.name
                return name if name.lower() == node.remote_name else f"{name} => {node.remote_name}"
        raise InternalError(f"{type(node).__name__} has no spelling as an expression")

    def _literal(self, node: ir.Literal) -> str:
        value, kind = node.value, node.kind
        if node.category is Category.CHARACTER:
            return _quoted(value)
        if node.category is Category.BOOLEAN:
            value = self.word(f".{value}.")
        elif node.category is Category.REAL:
            digits, _, exponent = value.lower().replace("d", "e").partition("e")
            if kind is Precision.DOUBLE:
                return f"{digits}d{exponent or 0}"
            value += "" if exponent or "." in digits else ".0"
        if isinstance(kind, Precision):
            return f"{value}_8" if kind is Precision.DOUBLE else value
        return f"{value}_{kind if isinstance(kind, int) else kind.name}"

    def _operation(self, node: ir.Operation) -> str:
        operator, operands = node.operator, node.nodes
        if operator is Operator.PARENTHESES:
            return f"({self.expression(operands[0])})"
        level, spelling = operator.precedence, self.word(operator.spelling)
        groups_left = operator is not Operator.POW and not operator.compares
        last = self._operand(operands[-1], level + (operator is not Operator.POW))
        if len(operands) == 1:
            return f"{spelling} {last}" if operator is Operator.NOT else spelling + last
        first = self._operand(operands[0], level + (not groups_left))
        return f"{first}**{last}" if operator is Operator.POW else f"{first} {spelling} {last}"

    def _operand(self, node: ir.Node, least: int) -> str:
        text = self.expression(node)
        return text if _binds(node) >= least else f"({text})"

    def _control(self, variable: ir.Symbol, bounds: ir.Node) -> str:
        return f"{variable.name} = {self.listed(_bounds(bounds))}"

    # Declarations

    def _clause(self, node: ir.Clause) -> str:
        word = self.word(node.word)
        if node.detail == "*":
            return word + self._length(node)
        inside = self.word(node.detail) if node.word == "intent" else node.detail
        inside = inside or self.listed(node.nodes, "," if node.word == "dimension" else ", ")
        return f"{word}({inside})" if inside else word

    def _length(self, clause: ir.Clause) -> str:
        text = self.listed(clause.nodes)
        return f"*{text}" if text.isdecimal() else f"*({text})"

    def _entity(self, node: ir.Entity) -> str:
        own = {clause.word: clause for clause in node.nodes if isinstance(clause, ir.Clause)}
        text = node.symbol.name
        text += f"({self.listed(own['dimension'].nodes, ',')})" if "dimension" in own else ""
        text += self._length(own["len"]) if "len" in own else ""
        values = [f" {sign} {self.listed(own[sign].nodes)}" for sign in ("=", "=>") if sign in own]
        return text + "".join(values)

    def _declaration(self, node: ir.Declaration) -> str:
        clauses, entities = node.clauses, node.entities
        if not entities:
            return self.listed(clauses)
        if [clause.word for clause in clauses] == ["parameter"]:
            return f"{self.word('parameter')} ({self.listed(entities)})"
        if any(clause.word == "common" for clause in entities[0].clauses):
            blocks = groupby(entities, lambda entity: entity.clauses[0].detail)
            listing = " ".join(f"/{name}/ {self.listed(members)}" for name, members in blocks)
            return f"{self.word('common')} {listing}"
        has_value = any(c.word in ("=", "=>") for entity in entities for c in entity.clauses)
        colons = " " if _left_out(node, "::") and len(clauses) < 2 and not has_value else " :: "
        return f"{self.listed(clauses) or self.word('dimension')}{colons}{self.listed(entities)}"

    def _use(self, node: ir.Use) -> str:
        nature = f", {node.nature} ::" if node.nature else ""
        text = f"{self.word(f'use{nature}')} {node.module.name}"
        renames = (f"{item.symbol.name} => {item.remote_name}" for item in node.imports)
        names = map(self.expression, node.imports) if node.only else renames
        listing = (self.word("only: ") if node.only else "") + ", ".join(names)
        return f"{text}, {listing}".rstrip() if listing else text

    def _implicit(self, node: ir.Implicit) -> str:
        rules = []
        for rule in node.walk(ir.ImplicitRule):
            runs = groupby(enumerate(rule.letters), lambda pair: ord(pair[1]) - pair[0])
            spans = ["".join(letter for _, letter in run) for _, run in runs]
            letters = ", ".join(f"{s[0]}-{s[-1]}" if len(s) > 1 else s for s in spans)
            rules.append(f"{self.expression(rule.type_clause)} ({self.word(letters)})")
        none = f"none ({node.detail})" if node.detail else "none"
        return f"{self.word('implicit')} {', '.join(rules) or self.word(none)}"

    def _header(self, node: ir.Routine) -> str:
        word, result = self.word, node.return_symbol
        if node.form not in ("subroutine", "function"):
            form = "module procedure" if node.form == "procedure" else node.form
            return word(form) if node.name == "block_data" else f"{word(form)} {node.name}"
        typed = [n for n in node.specification if isinstance(n, ir.Declaration) and n.in_header]
        types = [self.listed(declaration.clauses) for declaration in typed]
        prefix = [*map(word, node.prefixes), *types, word(node.form)]
        dummies = [symbol.name if symbol else "*" for symbol in node.symbol_table.arguments]
        text = f"{' '.join(prefix)} {node.name}"
        if dummies or node.binding or not _left_out(node, "("):
            text += f"({', '.join(dummies)})"
        if result is not None and result.name.lower() != node.name.lower():
            text += f" {word('result')}({result.name})"
        return f"{text} {word('bind')}({node.binding})" if node.binding else text

    # Statements

    def statement(self, node: ir.Node) -> str:
        """A simple statement, or the one that opens a unit or a construct."""
        word, listed = self.word, self.listed
        match node:
            case ir.Assignment():
                return listed(node.nodes, " => " if node.is_pointer else " = ")
            case ir.Call():
                bare = isinstance(node, ir.IntrinsicCall) and node.intrinsic.is_statement
                shown = node if node.arguments or not _left_out(node, "(") else node.routine
                return ("" if bare else word("call ")) + self.expression(shown)
            case ir.CodeBlock():
                return self.expression(node)
            case ir.IfBlock() if parts := as_arithmetic_if(node):
                return f"{word('if')} ({self.expression(parts[0])}) {', '.join(parts[1])}"
            case ir.Loop() | ir.WhileLoop():
                return self.do(node, None)
            case ir.Return():
                return word("return")
            case ir.ExitOrCycle():
                return f"{word(type(node).__name__)} {node.construct_name or ''}".rstrip()
            case ir.Declaration():
                return self._declaration(node)
            case ir.Use():
                return self._use(node)
            case ir.Implicit():
                return self._implicit(node)
            case ir.StatementFunction():
                return f"{node.symbol.name}({listed(node.nodes[:-1])}) = {listed([node.value])}"
            case ir.ProcedureList():
                head = word("module procedure" if node.is_module_procedure else "procedure")
                return f"{head} {listed(node.nodes)}"
            case ir.Include():
                return f"{word('include')} {_quoted(node.path)}"
            case ir.Routine():
                return self._header(node)
            case ir.Container():
                parent = f"{word('submodule')} ({node.parent_name})"
                return f"{parent if node.parent_name else word('module')} {node.name}"
            case ir.TypeDefinition():
                head = ", ".join([word("type"), *map(self.expression, node.nodes)])
                colons = " " if _left_out(node, "::") and not node.nodes else " :: "
                return f"{head}{colons}{node.symbol.name}{node.parameters}"
            case ir.Interface():
                head = word("abstract interface" if node.is_abstract else "interface")
                return f"{head} {node.symbol.name}" if node.symbol else head
            case ir.Case():
                values = f"({listed(node.values)})" if node.values else word("default")
                return word("case ") + values
            case ir.SelectCase():
                return f"{word('select case')} ({listed([node.selector])})"
            case ir.Forall():
                return f"{word('forall')} ({listed(node.nodes[:-1])})"
            case ir.Associate():
                return f"{word(node.form)} ({listed(node.associations)})"
            case ir.BlockConstruct():
                return word("block")
        raise InternalError(f"{type(node).__name__} has no spelling as a statement")

    def head(self, node: ir.Node) -> str:
        """An IF, WHERE or FORALL up to its closing bracket."""
        if not isinstance(node, ir.Choice):
            return self.statement(node)
        word = "if" if isinstance(node, ir.IfBlock) else "where"
        return f"{self.word(word)} ({self.expression(node.condition)})"

    def branch(self, node: ir.Choice, is_first: bool) -> str:
        """The statement that opens a branch of an IF or WHERE construct."""
        text = self.head(node) if is_first else f"{self.word('else')} {self.head(node)}"
        return f"{text} {self.word('then')}" if isinstance(node, ir.IfBlock) else text

    def ending(self, node: ir.Node) -> str:
        """The END statement of a unit or construct."""
        word = next((word for kind, word in _END_WORDS.items() if isinstance(node, kind)), "")
        match node:
            case ir.Routine():
                is_named = node.source or not node.closing
                word, name = node.form, node.name if is_named and node.name != "block_data" else ""
            case ir.Container():
                word, name = "submodule" if node.parent_name else "module", node.name
            case ir.Interface() | ir.TypeDefinition():
                name = node.symbol.name if node.symbol else ""
            case ir.Construct():
                word = node.form.split()[0] if isinstance(node, ir.Associate) else word
                name = node.construct_name or ""
        return f"{self.word(f'end {word}')} {name}".rstrip()

    def do(self, loop: ir.Loop | ir.WhileLoop, label: int | None) -> str:
        words = self.word("do"), str(label or ""), self._loop_control(loop)
        return " ".join(filter(None, words))

    def _loop_control(self, loop: ir.Loop | ir.WhileLoop) -> str:
        if isinstance(loop, ir.ConcurrentLoop):
            parts = []
            for node in (loop, *merged_into(loop)[0]):
                if isinstance(node, ir.Loop):
                    parts.append(f"{node.variable.name}={self.listed(_bounds(node), ':')}")
                else:
                    parts.append(self.expression(node.nodes[0]))
            return f"{self.word('concurrent')} ({', '.join(parts)})"
        if isinstance(loop, ir.Loop):
            return self._control(loop.variable, loop)
        condition = loop.nodes[0]
        is_endless = isinstance(condition, ir.Literal) and condition.value == "true"
        if is_endless and (loop.source is None or _left_out(loop, "(")):
            return ""
        return f"{self.word('while')} ({self.expression(condition)})"


def remember_spelling(node: ir.Construct) -> ir.Construct:
    return node.preset(spelling_as_read=Speller().statement(node))


def is_respelt(node: ir.Node) -> bool:
    spelling = node.spelling_as_read if isinstance(node, ir.Construct) else None
    return spelling is not None and spelling != Speller().statement(node)
