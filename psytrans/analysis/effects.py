"""The one effects analysis: what statements read, write and jump to, through any calls."""

import re
from collections.abc import Iterable
from dataclasses import replace

from psytrans import psyir as ir
from psytrans.analysis.accesses import Access, Effects, Jump, Mode
from psytrans.analysis.aliases import ANYTHING, STAND_INS, Variable, is_indirect
from psytrans.analysis.expression_effects import (
    ExpressionEffects,
    has_bindings,
    is_overloaded,
    is_variable,
)
from psytrans.analysis.labels import ENTRY, IO_STATEMENTS, end_label_of, jumps_to, labels_named_by
from psytrans.analysis.lasting import lasting

_NO_EFFECT = frozenset({"continue", "format", "data", "namelist", "entry", "#"})
_ONLY_READ = frozenset({"print", "go to", "arithmetic if", "stop", "error stop", "return", "pause"})
_JUMPS = {"stop": "stop", "error stop": "stop", "return": "return"}
_ALLOCATION = ("allocate", "deallocate", "nullify")
_HEADERS = frozenset({"type is", "class is", "class default", "rank", "rank default"})


def effects_of(code: ir.Node | Iterable[ir.Node]) -> Effects:
    """The effects of an expression, a statement, or statements that run in order."""
    return _effects(code, None)


def effects_on(symbol: ir.Symbol, code: ir.Node | Iterable[ir.Node]) -> Effects:
    """Effects that are complete for one variable only, and leave out a STOP in a callee.

    For a local variable, this reads no callee that is not passed it.
    """
    is_own = symbol.is_known and (symbol.is_automatic or symbol.is_argument)
    is_local = is_own and isinstance(symbol.scope, ir.Routine) and not symbol.is_import
    return _effects(code, symbol if is_local and not is_indirect(Variable.of(symbol)) else None)


def _effects(code: ir.Node | Iterable[ir.Node], focus: ir.Symbol | None) -> Effects:
    nodes = [code] if isinstance(code, ir.Node) else list(code)
    if not nodes:
        return Effects()
    analyser = _Analyser(nodes[0], (), focus)
    if len(nodes) == 1 and not isinstance(nodes[0], ir.Schedule):
        return analyser.of(nodes[0])
    return analyser.sequence(nodes[0].nodes if isinstance(code, ir.Schedule) else nodes)


def iteration_effects(loop: ir.Loop | ir.WhileLoop) -> Effects:
    """The effects of one trip through a loop's body, in which a CYCLE is no way out."""
    return _Analyser(loop, ()).iteration(loop)


def summary_of(routine: ir.Routine) -> Effects | None:
    """What a caller can see of a routine's effects; None if that cannot be told from its body."""
    return _Analyser(routine, ()).summary(routine)


class _Analyser:
    def __init__(
        self, near: ir.Node, calling: tuple[ir.Routine, ...], focus: ir.Symbol | None = None
    ) -> None:
        self.root, self.calling, self.focus = near.root, calling, focus
        scope = near.nearest_scope()
        tables = scope.symbol_table.chain() if scope else ()
        # A new token appears whenever a declaration in sight changes.
        self.key = ("effects", *(table.specification.stamp for table in tables))

    def of(self, node: ir.Node) -> Effects:
        """A node keeps its own effects across edits elsewhere, unless they depend on other code."""
        kept: list[Effects] = node.cached(self.key, list)
        if not kept:
            effects = self.root.cached(("effects", node, self.focus), lambda: self._labelled(node))
            if not effects.is_self_contained:
                return effects
            kept.append(effects)
        return kept[0]

    def expressions(self, *nodes: ir.Node) -> ExpressionEffects:
        found = ExpressionEffects(self.summary, self.focus)
        for node in nodes:
            found.read(node)
        return found

    def sequence(self, nodes: Iterable[ir.Node]) -> Effects:
        effects, parts = Effects(), {node: self.of(node) for node in nodes}
        labels = [label for part in parts.values() for label in part.labels]
        is_closed = all(_is_reached_only_from(label, parts) for label in labels)
        for part in parts.values():
            effects.then(part, is_closed)
        return _without_inner_jumps(effects)

    def _labelled(self, node: ir.Node) -> Effects:
        effects = self._node(node)
        is_entry = isinstance(node, ir.CodeBlock) and node.kind == "entry"
        label = node.label if isinstance(node, ir.Statement) else None
        end_label = end_label_of(node)
        if label or end_label:
            effects = replace(effects, is_self_contained=False)
        # From inside, a jump to the end of a loop is a CYCLE.
        if isinstance(node, ir.Loop | ir.WhileLoop) and end_label:
            end_label = None if _is_reached_only_from(end_label, [node]) else end_label
        targets = frozenset(own for own in (label, end_label) if own and jumps_to(own, node))
        if targets or is_entry:
            effects = replace(effects, labels=effects.labels | (targets or {ENTRY}))
        if end_label in targets:
            effects = replace(effects, defined=frozenset(), reaches_end=True)
        if isinstance(node, ir.Construct):
            exits = [jump for jump in effects.jumps if jump.target is node]
            return _without_inner_labels(_without_inner_jumps(effects.landing(exits)), node)
        return effects

    def _node(self, node: ir.Node) -> Effects:
        match node:
            case ir.Assignment():
                return self._assignment(node)
            case ir.Schedule():
                return self.sequence(node.nodes)
            case ir.CodeBlock() if node.is_statement or node.kind:
                return self._opaque(node)
            case ir.DataNode():
                return self.expressions(node).effects
            case ir.ExitOrCycle():
                kind = "exit" if isinstance(node, ir.Exit) else "cycle"
                jump = Jump(node, kind, node.target)
                return Effects(jumps=[jump], reaches_end=False, is_self_contained=False)
            case ir.Return():
                return Effects(jumps=[Jump(node, "return")], reaches_end=False)
            case ir.Loop() | ir.WhileLoop():
                return self._loop(node)
            case ir.Include():
                return self._anything(node)
        headers = [part for part in node.nodes if isinstance(part, ir.DataNode)]
        bodies = [part for part in node.nodes if not isinstance(part, ir.DataNode)]
        if isinstance(node, ir.Associate):
            return self._associate(node)
        if isinstance(node, ir.OpaqueConstruct):
            return Effects.either([*(self.of(part).perhaps() for part in node.nodes), Effects()])
        effects = self.expressions(*headers).effects
        effects.then(self._bodies(node, bodies))
        return effects

    def _bodies(self, node: ir.Node, bodies: list[ir.Node]) -> Effects:
        if isinstance(node, ir.IfBlock | ir.SelectCase | ir.ConditionalGroup):
            branches = [self.of(body) for body in bodies]
            return Effects.either(branches if node.is_exhaustive else [*branches, Effects()])
        if isinstance(node, ir.BlockConstruct):
            effects = self._entry(node)
            effects.then(self.sequence(bodies))
            return effects.without(_locals(node))
        effects = self.sequence(bodies)
        if isinstance(node, ir.Forall):
            effects = effects.without_bound(index.variable for index in node.indices)
        if isinstance(node, ir.Forall | ir.Where):
            # Under a mask, a write defines nothing for the reads after it.
            return replace(effects.perhaps(), exposed=effects.reads)
        return effects

    def _assignment(self, node: ir.Assignment) -> Effects:
        lhs, found = node.lhs, self.expressions()
        found.use(node.rhs, Mode.INQUIRE if node.is_pointer else Mode.READ)
        if node.is_pointer:
            found.use(lhs, Mode.RESHAPE, is_exact=False)
        elif is_overloaded(node):
            found.may_change(lhs)
            found.unknown_code(node)
        else:
            if isinstance(lhs, ir.Reference) and may_reallocate(node):
                found.effects.add(Access(Variable.of(lhs), Mode.RESHAPE, lhs, is_exact=False))
            found.use(lhs, Mode.WRITE)
        return found.effects

    def iteration(self, loop: ir.Loop | ir.WhileLoop) -> Effects:
        body = self.of(loop.loop_body)
        ends = {loop.end_label} | body.labels
        arriving = [
            jump
            for jump in body.jumps
            if (jump.kind == "cycle" and jump.target is loop)
            or (jump.labels and jump.labels <= ends)
        ]
        return body.landing(arriving)

    def _loop(self, loop: ir.Loop | ir.WhileLoop) -> Effects:
        effects, body = self.expressions(*loop.nodes[:-1]).effects, self.iteration(loop)
        if isinstance(loop, ir.ConcurrentLoop):
            body = body.without_bound([loop.variable])
        elif isinstance(loop, ir.Loop):
            effects.add(Access(Variable.of(loop.variable), Mode.WRITE, loop), defines=True)
        effects.then(body.perhaps())
        return effects

    def _associate(self, node: ir.Associate) -> Effects:
        found = self.expressions()
        for association in node.associations:
            found.use(association.selector, Mode.INQUIRE)
        body, selectors = self.of(node.body), {a.symbol: a.selector for a in node.associations}
        seen = {}
        for access in body.accesses:
            selector = selectors.get(access.variable.symbol)
            if selector is None:
                seen[access] = access
            elif isinstance(selector, ir.Reference) and is_variable(selector):
                variable = Variable.of(selector).extended(access.variable.components)
                seen[access] = Access(variable, access.mode, selector, is_exact=False)
            elif isinstance(selector, ir.CodeBlock) and access.writes:
                found.may_change(selector)
        exposed = [seen[access] for access in body.exposed if access in seen]
        found.effects.then(
            replace(body.without(selectors), accesses=list(seen.values()), exposed=exposed)
        )
        return found.effects

    def _opaque(self, block: ir.CodeBlock) -> Effects:
        kind, found = block.kind, self.expressions()
        if kind in _NO_EFFECT or kind in _HEADERS:
            return Effects()
        if kind not in {*IO_STATEMENTS, *_ONLY_READ, *_ALLOCATION, "assign"}:
            return self._anything(block)
        found.mentions(block, writes=kind not in _ONLY_READ and kind != "write")
        if kind in ("print", "write"):
            for node in _written_by_output(block):
                found.may_change(node)
        if kind in IO_STATEMENTS:
            for member in _namelist_members(block):
                for mode in (Mode.READ, Mode.WRITE) if kind == "read" else (Mode.READ,):
                    found.effects.add(Access(Variable.of(member), mode, block, is_exact=False))
        if kind in IO_STATEMENTS or _JUMPS.get(kind) == "stop":
            found.outside(block)
        effects, labels = found.effects, labels_named_by(block)
        if kind in _JUMPS or kind == "go to" or (labels and kind != "assign"):
            effects.jumps.append(Jump(block, _JUMPS.get(kind, "go to"), labels=labels))
        is_plain_go_to = kind == "go to" and not block.nodes
        effects.reaches_end = not (kind in _JUMPS or kind == "arithmetic if" or is_plain_go_to)
        return effects

    def _anything(self, node: ir.Node) -> Effects:
        effects = Effects(jumps=[Jump(node, "unknown")])
        for mode in (Mode.READ, Mode.RESHAPE):
            effects.add(Access(ANYTHING, mode, node, is_exact=False))
        return effects

    def _entry(self, scope: ir.Scope) -> Effects:
        """What happens on entering a scope: bounds are evaluated, and some arguments freed."""
        found = self.expressions()
        for symbol in scope.symbol_table.datasymbols:
            if symbol.is_import or symbol.is_constant:
                continue
            for size in sizes_declared(symbol):
                found.read(size)
            is_derived = isinstance(symbol.datatype.element, ir.DataTypeSymbol)
            is_reset = symbol.intent is ir.Intent.WRITE and (
                is_derived or symbol.has("allocatable")
            )
            if is_reset:
                found.effects.add(Access(Variable.of(symbol), Mode.RESHAPE, scope, is_exact=False))
            if (is_reset or not symbol.is_argument) and has_bindings(symbol.datatype.element):
                found.unknown_code(scope)
            if symbol.has("value"):
                found.effects.add(Access(Variable.of(symbol), Mode.READ, scope))
        return found.effects

    def summary(self, routine: ir.Routine) -> Effects | None:
        if any(routine is caller for caller in self.calling):
            return None
        inner = _Analyser(routine, (*self.calling, routine))
        return lasting(routine, "summary", lambda: inner._summarise(routine))

    def _summarise(self, routine: ir.Routine) -> Effects | None:
        effects, body = self._entry(routine), self.sequence(routine.nodes)
        effects.then(body.without(s for s in routine.symbol_table.argument_list if s.has("value")))
        if any(access.variable == ANYTHING for access in effects.accesses):
            return None
        effects = effects.landing([jump for jump in effects.jumps if jump.kind != "stop"])
        effects = effects.without(_locals(routine))
        first = {(access.variable, access.mode): access for access in effects.distinct()}
        exposed = {first[access.variable, access.mode]: None for access in effects.exposed}
        return Effects(list(first.values()), list(exposed), effects.defined, effects.jumps[:1])


def sizes_declared(symbol: ir.Symbol) -> list[ir.Node]:
    """The bounds and the length that are worked out when a variable's scope is entered."""
    clauses = (c for c in symbol.clauses if c.word in ("dimension", "character", "len"))
    return [size for clause in clauses for size in clause.nodes]


def may_reallocate(assignment: ir.Assignment) -> bool:
    """Whether an assignment may give its left-hand side new bounds or a new length."""
    lhs = assignment.lhs
    if not isinstance(lhs, ir.Reference):
        return False
    *holders, last = lhs.components()
    if any(holder and holder.datatype.category is ir.Category.COMPLEX for holder in holders):
        return False  # This is only its real or imaginary part.
    if last is not None and isinstance(last.datatype.element, ir.DataTypeSymbol):
        return True  # It may have allocatable components.
    if lhs.path[-1].indices or (last is not None and last.is_known and not last.has("allocatable")):
        return False
    if last is None or not last.is_array or has_deferred_length(last):
        return True
    return assignment.rhs.datatype.rank != 0


def has_deferred_length(symbol: ir.Symbol) -> bool:
    element = symbol.datatype.element
    return isinstance(element, ir.ScalarType) and isinstance(element.length, ir.Range)


def _locals(scope: ir.Scope) -> list[ir.Symbol]:
    """The variables that no one outside a scope can see. What a pointer reaches may be seen."""
    symbols = scope.symbol_table.entries.values()
    own = [s for s in symbols if s.is_known and s.is_automatic and not s.is_named_in("equivalence")]
    return [
        symbol for symbol in own if not symbol.has("pointer") and Variable(symbol) not in STAND_INS
    ]


def _without_inner_jumps(effects: Effects) -> Effects:
    inner = [jump for jump in effects.jumps if jump.labels and jump.labels <= effects.labels]
    if not inner:
        return effects
    return replace(effects, jumps=[jump for jump in effects.jumps if jump not in inner])


def _without_inner_labels(effects: Effects, construct: ir.Construct) -> Effects:
    """A label that only a construct's own statements jump to is no way into it."""
    if not effects.labels:
        return effects
    kept = {construct.label, *(label for jump in effects.jumps for label in jump.labels)}
    inner = {n for n in effects.labels - kept if _is_reached_only_from(n, [construct])}
    return replace(effects, labels=effects.labels - inner)


def _is_reached_only_from(label: int, statements: Iterable[ir.Node]) -> bool:
    inside = set(statements)
    sources = jumps_to(label, next(iter(inside)))
    return label != ENTRY and not any(inside.isdisjoint(s.ancestors(True)) for s in sources)


def _written_by_output(block: ir.CodeBlock) -> list[ir.Node]:
    """An internal unit, the variables of IOSTAT= and its like, and implied-DO counters."""
    written: list[ir.Node] = []
    for position, node in enumerate(block.references):
        before, after = block.pieces[position : position + 2]
        is_unit = re.search(r"(?i)^write\s*\(\s*$|\bunit\s*=\s*$", before)
        is_internal = is_unit and node.datatype.category is not ir.Category.INTEGER
        is_result = re.search(r"(?i)\b(?:iostat|iomsg|id)\s*=\s*$", before)
        if is_internal or is_result or re.match(r"\s*=(?!=)", after):
            written.append(node)
    return written


def _namelist_members(block: ir.CodeBlock) -> list[ir.Symbol]:
    named = [
        s.definition for node in block.nodes for s in node.symbols() if isinstance(s, ir.Symbol)
    ]
    members = []
    for group in (symbol for symbol in named if symbol.is_named_in("namelist")):
        assert group.table is not None
        for statement in (*group.table.statements, *group.scope.stray_declarations):
            if isinstance(statement, ir.CodeBlock) and statement.kind == "namelist":
                listed = [reference.symbol for reference in statement.references]
                pieces = zip(listed, statement.pieces, strict=False)
                if any(
                    symbol is group and before.rstrip().endswith("/") for symbol, before in pieces
                ):
                    members += listed
    return members
