"""What some statements compute, as one functional expression with shared values bound once.

    let t0 = add(a, cshift(b, 1)) in c = sum(mul(t0, t0))

It describes the user's statements, for people to read. Loops are implied: `a` is the element that
is being computed, and `a[i+1,j]` another.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis.effects import effects_of

_WIDTH = 96
_NAMES = {"minus": "neg"}


@dataclass(eq=False)
class _Term:
    head: str
    operands: tuple["_Term", ...] = ()
    #: Whether the head is the subscripts at which its one operand is taken.
    is_lookup: bool = False


def user_statements(nodes: Iterable[ir.Node]) -> list[ir.Node]:
    """The user's own statements behind some code, in order, each once."""
    found: dict[object, ir.Node] = {}
    for node in (inner for outer in nodes for inner in _originals(outer)):
        found.setdefault(node.source or node, node)
    return list(found.values())


def keep_originals(nodes: Iterable[ir.Node]) -> None:
    """Have statements remember what they say now, before their variables are replaced."""
    for statement in (inner for node in nodes for inner in node.walk(ir.Statement)):
        if statement.is_statement and _is_described(statement) and not statement.derived_from:
            statement.derived_from = (statement.copy(),)


def _is_described(node: ir.Node) -> bool:
    is_known = isinstance(node, ir.Assignment | ir.Call | ir.Choice)
    return is_known and bool(node.source) and not node.walk(ir.Loop)


def _originals(node: ir.Node) -> Iterator[ir.Node]:
    if isinstance(node, ir.Statement) and node.derived_from:
        for original in node.derived_from:
            yield from _originals(original)
    elif _is_described(node):
        yield node
    elif not node.is_simple:
        for part in node.nodes:
            if isinstance(part, ir.Schedule) or (
                isinstance(part, ir.Statement) and part.is_statement
            ):
                yield from _originals(part)
    elif isinstance(node, ir.Assignment) and isinstance(node.lhs, ir.ArrayReference):
        yield node


def functional_expression(nodes: Iterable[ir.Node], results: Iterable[str]) -> str:
    """The values that some statements give to the named variables."""
    values = _values(nodes)
    wanted = {name.lower() for name in results}
    outputs = {name: term for name, term in values.items() if name.partition("%")[0] in wanted}
    return _printed(outputs or dict(list(values.items())[-1:]))


def _values(nodes: Iterable[ir.Node]) -> dict[str, _Term]:
    builder, statements = _Builder(), user_statements(nodes)
    for at, statement in enumerate(statements):
        # A scalar is computed for the element that is set next.
        builder.point = next(filter(None, map(_point_of, statements[at:])), builder.point)
        builder.statement(statement, None)
    return {name: term for name, (term, _) in builder.values.items()}


def _point_of(statement: ir.Node) -> str:
    targets = (assignment.lhs for assignment in statement.walk(ir.Assignment))
    points = (_name_and_subscripts(node)[1] for node in targets if isinstance(node, ir.Reference))
    return next(filter(None, points), "")


def name_for(node: ir.Node, written: Iterable[str]) -> str:
    """The routine, and the first two of some variables that the user's own statements set.

    Code that writes only stand-ins for the user's arrays is named after the last that it computes.
    """
    names = list(dict.fromkeys(name.lower() for name in written))
    paths = [name.split("%") for name in _values([node])]
    targets = [path[-1] for path in paths]
    chosen = (
        [name for name in names if any(name in path for path in paths)] or targets[-1:] or names
    )
    routine = node.ancestor(ir.Routine)
    return "_".join([routine.name.lower() if routine else "", *chosen[:2]])


def source_range(node: ir.Node) -> tuple[str, tuple[int, int]]:
    """The file, and the first and last lines, of the user's text in a statement."""
    parts = [
        inner for outer in (node, *user_statements([node])) for inner in outer.walk(ir.Statement)
    ]
    texts = [text for part in parts for text in (part.source, part.closing) if text]
    texts = texts or list(filter(None, [node.origin]))
    if not texts:
        return "", (0, 0)
    own = [text for text in texts if text.file is texts[0].file]
    last = max(text.line + text.text.rstrip().count("\n") for text in own)
    return own[0].file.path, (min(text.line for text in own), last)


def description(node: ir.Node, results: list[str]) -> str:
    """A comment for fused code: a name, the lines that it came from, and what it computes."""
    _, (first, last) = source_range(node)
    heading = f"{name_for(node, results)}, fused from lines {first}-{last}:"
    return f"{heading}\n{functional_expression([node], results)}"


def _compact(nodes: Iterable[ir.Node]) -> str:
    return ",".join("".join(node.debug_string().split()).lower() for node in nodes)


def _name_and_subscripts(node: ir.Reference) -> tuple[str, str]:
    indices = [index for part in node.path for index in part.indices]
    subscripts = _compact(indices)
    name = "%".join(part.name.lower() for part in node.path)
    return name, subscripts if subscripts.strip(":,") else ""


class _Builder:
    def __init__(self) -> None:
        #: For each variable that has been set: its value, and the subscripts it was set at.
        self.values: dict[str, tuple[_Term, str]] = {}
        self._terms: dict[tuple[object, ...], _Term] = {}
        #: The subscripts of the element that is being computed.
        self.point = ""

    def term(self, head: str, *operands: _Term, is_lookup: bool = False) -> _Term:
        """Equal terms are one object, which is how sharing is found."""
        return self._terms.setdefault((head, *map(id, operands)), _Term(head, operands, is_lookup))

    def statement(self, node: ir.Node, guard: _Term | None) -> None:
        if isinstance(node, ir.Choice):
            self.point = _point_of(node) or self.point
            test = self.expression(node.condition)
            for body, holds in (
                (node.if_body, test),
                (node.else_body or (), self.term("not", test)),
            ):
                for inner in body:
                    for original in getattr(inner, "derived_from", ()) or [inner]:
                        self.statement(original, self.term("and", guard, holds) if guard else holds)
        elif isinstance(node, ir.Assignment) and isinstance(node.lhs, ir.Reference):
            self.point = _name_and_subscripts(node.lhs)[1] or self.point
            self._set(node.lhs, self.expression(node.rhs), guard)
        elif isinstance(node, ir.Call):
            value = self.expression(node)
            for write in effects_of(node).writes:
                if isinstance(write.node, ir.Reference):
                    self._set(write.node, value, guard)

    def _set(self, target: ir.Reference, value: _Term, guard: _Term | None) -> None:
        name, subscripts = _name_and_subscripts(target)
        old, old_subscripts = self.values.get(name, (self.term(name), subscripts))
        if guard is not None:
            is_merged = guard.head == "not" and old.head == "merge"
            if is_merged and old.operands[2] is guard.operands[0]:
                value = self.term("merge", old.operands[0], value, old.operands[2])
            else:
                value = self.term("merge", value, old, guard)
        elif old_subscripts not in (subscripts, "") and subscripts:
            value = self.term("update", old, self.term(f"[{subscripts}]"), value)
        self.values[name] = value, subscripts

    def expression(self, node: ir.Node) -> _Term:
        if isinstance(node, ir.Reference):
            name, subscripts = _name_and_subscripts(node)
            value, set_at = self.values.get(name, (self.term(name), self.point))
            is_same = subscripts in ("", set_at) and (subscripts == self.point or not subscripts)
            return value if is_same else self.term(f"[{subscripts}]", value, is_lookup=True)
        if isinstance(node, ir.Operation):
            return self._operation(node)
        if isinstance(node, ir.Call):
            arguments = [
                self.term(f"{a.keyword.lower()}=", self.expression(a))
                if a.keyword
                else self.expression(a)
                for a in node.arguments
            ]
            return self.term(node.routine.name.lower(), *arguments)
        return self.term(_compact([node]))

    def _operation(self, node: ir.Operation) -> _Term:
        operands, name = [self.expression(part) for part in node.nodes], node.operator.name.lower()
        if name in ("parentheses", "plus"):
            return operands[0]
        if name == "minus" and isinstance(node.nodes[0], ir.Literal):
            return self.term(f"-{operands[0].head}")
        return self.term(_NAMES.get(name, name), *operands)


def _printed(outputs: dict[str, _Term]) -> str:
    uses: Counter[_Term] = Counter()
    order: list[_Term] = []

    def count(term: _Term) -> None:
        uses[term] += 1
        if uses[term] == 1:
            for operand in term.operands:
                count(operand)
                uses[operand] += term.is_lookup  # What is looked into needs a name.
            order.append(term)

    for term in outputs.values():
        count(term)
    shared = [
        t
        for t in order
        if uses[t] > 1 and t.operands and not t.is_lookup and not t.head.endswith("=")
    ]
    taken = {term.head for term in order} | set(outputs)
    free = (
        name
        for number in range(len(order) + len(outputs) + 1)
        if (name := f"t{number}") not in taken
    )
    names = dict(zip(shared, free, strict=False))
    bindings = [
        f"{name} = {_text(term, names, len(name) + 7, True)}" for term, name in names.items()
    ]
    results = [f"{name} = {_text(term, names, len(name) + 7)}" for name, term in outputs.items()]
    line = f"let {', '.join(bindings)} in " * bool(bindings) + ", ".join(results)
    if len(line) <= _WIDTH and "\n" not in line:
        return line
    indented = ",\n    "
    return f"let {indented.join(bindings)}\nin  " * bool(bindings) + indented.join(results)


def _text(term: _Term, names: dict[_Term, str], column: int, is_definition: bool = False) -> str:
    """A term, with one operand to a line where it would pass the margin."""
    if term in names and not is_definition:
        return names[term]
    parts = [_text(operand, names, min(column + 2, _WIDTH // 2)) for operand in term.operands]
    if not parts or term.is_lookup:
        return "".join(parts) + term.head
    if term.head.endswith("="):
        return term.head + parts[0]
    flat = f"{term.head}({', '.join(parts)})"
    if column + len(flat) <= _WIDTH and "\n" not in flat:
        return flat
    margin = "\n" + " " * min(column + 2, _WIDTH // 2)
    return f"{term.head}({margin}{(',' + margin).join(parts)})"
