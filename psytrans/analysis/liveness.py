"""Whether the value that a variable has at some point may still be read."""

from psytrans import psyir as ir
from psytrans.analysis.accesses import Effects, Jump, is_covered
from psytrans.analysis.aliases import Variable, is_indirect, may_overlap, stands_alone
from psytrans.analysis.effects import effects_of, effects_on
from psytrans.analysis.expression_effects import has_bindings
from psytrans.analysis.labels import end_label_of
from psytrans.analysis.uncovered_reads import uncovered_read

#: The place before the statement at a position of a list; or after a statement, with no position.
_Point = tuple[ir.Node, int | None]


def is_live_after(statement: ir.Node, symbol: ir.Symbol) -> bool:
    """Whether any element of a variable, as it is when a statement ends, may be read later."""
    return statement.root.cached(
        ("live after", statement, symbol),
        lambda: _Search(statement, symbol).finds_read((statement, None)),
    )


def is_live_before(statement: ir.Node, symbol: ir.Symbol) -> bool:
    assert statement.parent is not None
    return _Search(statement, symbol).finds_read((statement.parent, statement.position))


def _all_used_by(statement: ir.Node) -> frozenset[ir.Symbol] | None:
    """What a plain nest uses, so that a long routine is quickly passed over. None for others."""

    def find() -> frozenset[ir.Symbol] | None:
        if not isinstance(statement, ir.Loop) or ir.Call in map(type, statement.walk(ir.Call)):
            return None
        effects = effects_of(statement)
        variables = {access.variable for access in effects.accesses}
        is_plain = effects.reaches_end and not effects.jumps and all(map(stands_alone, variables))
        return frozenset(variable.symbol for variable in variables) if is_plain else None

    return statement.root.cached(("all used", statement), find)


class _Search:
    """Follows every path from a point until the variable is read or wholly written."""

    def __init__(self, start: ir.Node, symbol: ir.Symbol) -> None:
        self.symbol, self.variable = symbol, Variable.of(symbol)
        self.routine = start.ancestor(ir.Routine, include_self=True)
        self.is_alone = stands_alone(self.variable)
        self.waiting: list[_Point] = []
        #: The statements from which earlier searches reached no read, and those passed now.
        self.dead_before: set[ir.Node] = start.root.cached(("dead before", symbol), set)
        self.passed: list[ir.Node] = []
        #: Runs of statements that read some of an array, perhaps only what they have written.
        self.reading: list[tuple[ir.Node, ...]] = []

    def finds_read(self, start: _Point) -> bool:
        if self.routine is None or is_indirect(self.variable) or self.symbol.has("volatile"):
            return True
        if has_bindings(self.symbol.datatype.element):
            return True  # Its final routine may read it.
        self.waiting, seen = [start], set()
        while self.waiting:
            node, position = self.waiting.pop()
            if (id(node), position) not in seen:
                seen.add((id(node), position))
                if self._after(node) if position is None else self._from(node, position):
                    return True
        if not self.reading:
            self.dead_before.update(self.passed)
        # This is slow, so it waits until nothing else has settled the question.
        return any(uncovered_read(statements, self.symbol) for statements in self.reading)

    def _reads(self, effects: Effects) -> bool:
        exposed = {access.variable for access in effects.exposed}
        return any(may_overlap(variable, self.variable) for variable in exposed)

    def _may_matter(self, statement: ir.Node) -> bool:
        used = _all_used_by(statement) if self.is_alone else None
        return used is None or self.variable.symbol in used

    def _from(self, body: ir.Node, position: int) -> bool:
        rest, checked = body.nodes[position:], False
        for statement in rest:
            if statement in self.dead_before:
                return False
            self.passed.append(statement)
            if not self._may_matter(statement):
                continue
            effects = effects_on(self.symbol, statement)
            if not checked and self._reads(effects):
                if not self.symbol.is_array:
                    return True
                last = next(node for node in reversed(rest) if self._may_matter(node))
                self.reading.append(body.nodes[position : last.position + 1])
                checked = True
            for jump in effects.jumps:
                if not is_covered(self.variable, jump.defined) and self._jump(jump):
                    return True
            if not effects.reaches_end or is_covered(self.variable, effects.defined):
                return False
        self.waiting.append((body, None))
        return False

    def _after(self, node: ir.Node) -> bool:
        parent = node.parent
        if node is self.routine or parent is None:
            return self._outlives_routine()
        if isinstance(parent, ir.Schedule):
            self.waiting.append((parent, node.position + 1))
            return False
        self.waiting.append((parent, None))
        if isinstance(parent, ir.Loop | ir.WhileLoop):
            self.waiting.append((node, 0))
        if isinstance(parent, ir.Loop):
            return parent.variable.definition is self.variable.symbol
        repeats = isinstance(parent, ir.WhileLoop | ir.OpaqueConstruct | ir.Where | ir.Forall)
        return repeats and self._reads(effects_on(self.symbol, parent))

    def _jump(self, jump: Jump) -> bool:
        assert self.routine is not None
        if jump.kind == "return":
            return self._outlives_routine()
        if jump.target is not None:
            self.waiting.append(
                (jump.target.nodes[-1] if jump.kind == "cycle" else jump.target, None)
            )
        elif jump.labels:
            for node in self.routine.walk(ir.Statement):
                if node.label in jump.labels and node.parent is not None:
                    self.waiting.append((node.parent, node.position))
                if end_label_of(node) in jump.labels:
                    self.waiting.append((node if node is self.routine else node.nodes[-1], None))
        return jump.kind != "stop" and jump.target is None and not jump.labels

    def _outlives_routine(self) -> bool:
        assert self.routine is not None
        symbol = self.variable.symbol
        if self.routine.is_program:
            return False
        home = symbol.scope and symbol.scope.ancestor(ir.Routine, include_self=True)
        is_result = symbol is self.routine.return_symbol or symbol.is_named_in("entry")
        is_temporary = symbol.is_automatic or symbol.has("value")
        return home is not self.routine or not is_temporary or is_result
