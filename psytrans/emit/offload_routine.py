"""The edits to one offloaded routine: launches, and what keeps the host's memory current."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from typing import Protocol

from psytrans import psyir as ir
from psytrans.analysis import ObstacleError, Variable, constant_bounds, is_live_before
from psytrans.analysis.expression_effects import has_bindings, is_variable
from psytrans.emit.offload_survey import is_indivisible
from psytrans.lowering import Offload
from psytrans.lowering.callees import is_vector_subscript
from psytrans.lowering.handover import Handover, handover_in, public_number
from psytrans.lowering.places import Place
from psytrans.lowering.transfers import FLUSH, FLUSH_ALL, Residency, Touch, is_device_type
from psytrans.opencl.fortran_expressions import (
    AddedNames,
    FortranExpressions,
    is_conditional,
    raw,
    raw_if,
)
from psytrans.opencl.fortran_launch import Choice, LaunchPrinter
from psytrans.opencl.fortran_program import Program
from psytrans.psyir import Intrinsic, Operator


class Hooks(Protocol):
    """A library's way to say when it uses its arrays, which may then stay on the device."""

    def connections(self, routine: ir.Routine) -> list[str]:
        """The statements that give the library the hooks, at the start of a routine."""

    def announces(self, statement: ir.Node) -> bool:
        """Whether a statement, once it has called a hook, uses only the parts that it names."""

    def define(self) -> None:
        """Add the hooks to the file."""


def hooks_of(routine: ir.Routine) -> Hooks | None:
    """A front end's class of routine may have some."""
    return getattr(routine, "device_hooks", None)


class RoutineEdits:
    """Making one only plans. Analyses no longer hold once `apply` has run."""

    def __init__(
        self,
        routine: ir.Routine,
        offloaded: Set[ir.Routine],
        launches: Mapping[ir.Node, tuple[Offload, Program]],
        residency: Residency,
    ) -> None:
        self.routine, self.launches, self.residency = routine, launches, residency
        self.names = AddedNames(routine)
        self.before: dict[ir.Node, list[ir.Node]] = defaultdict(list)
        self.after: dict[ir.Node, list[ir.Node]] = defaultdict(list)
        self.choices: dict[ir.Node, Choice] = {}
        #: What must run before each test of a DO WHILE.
        self.tests: dict[ir.WhileLoop, list[ir.Node]] = {}
        statements = [node for node in routine.own_nodes(ir.Statement) if node.is_statement]
        self.handovers: dict[ir.Node, Handover] = {
            node: found
            for node in statements
            if (found := handover_in(node, offloaded, residency.is_open))
        }
        active = [node for node in statements if node in launches or node in self.handovers]
        self.holders = {outer for node in active for outer in node.ancestors()}
        # A pointer to such a dummy may lead to a caller's work array.
        dummies = routine.symbol_table.argument_list
        self.exposes_work = any(dummy.is_array and dummy.has("target") for dummy in dummies)
        self.locals = [s for s in routine.symbol_table.datasymbols if self._ends_with_call(s)]
        self.work_arrays = [symbol for symbol in self.locals if self._is_work_array(symbol)]
        self.hooks = hooks_of(routine)
        self._body(routine.nodes)
        fresh = [Touch("fresh", Place.of(s)) for s in self.work_arrays if not s.has("allocatable")]
        number = public_number(routine) if residency.is_open else None
        entering = FortranExpressions(self.names, routine).call(
            "enter", f"{number}_8" if number else ""
        )
        self.start = [raw(entering), *self._spelt(routine, fresh)]
        if self.hooks:
            self.start += self._spelt(routine, [Touch("keeps_arrays")])
            self.start += map(raw, self.hooks.connections(routine))
        for node in statements:
            if isinstance(node, ir.Return) or (
                isinstance(node, ir.CodeBlock) and node.kind == "return"
            ):
                self.before[node] += self._leaving(node)
        self.end = self._leaving(routine)

    def _spelt(self, near: ir.Node, touches: Iterable[Touch]) -> list[ir.Node]:
        widened = (FLUSH_ALL if t == FLUSH and self.exposes_work else t for t in touches)
        return FortranExpressions(self.names, near).touches(widened)

    # Local variables

    def _ends_with_call(self, symbol: ir.Symbol) -> bool:
        is_own = symbol.is_automatic or symbol.has("value")
        is_structure = isinstance(symbol.datatype.element, ir.DataTypeSymbol)
        if not is_own or symbol.has("pointer") or not (symbol.is_array or is_structure):
            return False
        return self.residency.may_hold(Variable.of(symbol)) or has_bindings(symbol.datatype.element)

    def _is_work_array(self, symbol: ir.Symbol) -> bool:
        """Whether it starts undefined, and only this routine's own statements can reach it."""
        routine = self.routine
        is_seen = symbol.has("target", "value", "volatile", "asynchronous")
        is_seen = is_seen or symbol.is_named_in("equivalence") or symbol is routine.return_symbol
        if is_seen or not is_device_type(symbol) or is_conditional(symbol):
            return False
        if any(symbol in node.symbols() for r in routine.routines for node in r.walk(ir.Node)):
            return False
        # Old programs rely on such arrays being static, though they lack a SAVE.
        return not constant_bounds(symbol) or not is_live_before(routine.nodes[0], symbol)

    def _leaving(self, near: ir.Node) -> list[ir.Node]:
        """The memory of local arrays is about to be used for other things."""
        touches = []
        for symbol in self.locals:
            is_dead = symbol in self.work_arrays or not constant_bounds(symbol)
            is_dead = is_dead and symbol is not self.routine.return_symbol
            action = "forget" if is_dead and not symbol.is_named_in("equivalence") else "release"
            touches.append(Touch(action, Place.of(symbol)) if is_device_type(symbol) else FLUSH)
        return self._spelt(near, touches) + self._spelt(near, [Touch("leave")])

    # Statements

    def _body(self, statements: Iterable[ir.Node]) -> None:
        for node in statements:
            is_loop = isinstance(node, ir.Loop | ir.WhileLoop)
            if node in self.launches:
                self._launch(node, *self.launches[node])
            elif node in self.handovers:
                self._hand_over(node, self.handovers[node])
            elif node.is_simple or is_indivisible(node) or (is_loop and node not in self.holders):
                self.before[node] += self._spelt(node.parent or node, self.residency.before(node))
                self._note_allocations(node)
                self._note_exchange(node)
            else:
                self._construct(node)

    def _construct(self, node: ir.Node) -> None:
        headers, bodies = _headers_and_bodies(node)
        touches = self.residency.before(node, headers) if headers else []
        statements = self._spelt(node.parent or node, touches)
        if isinstance(node, ir.WhileLoop) and statements:
            self.tests[node] = statements
        else:
            self.before[node] += statements
        for body in bodies:
            self._body(body.nodes)

    def _launch(self, node: ir.Node, offload: Offload, program: Program) -> None:
        name = self.names.variable(program.name, "external")
        first = program.kernels.index(offload.launches[0].kernel) + 1
        printer = LaunchPrinter(self.names, offload, program.target)
        self.choices[node] = printer.choice(name, first, self.residency)
        self._end_if_short_lived(node, [place.root for place in offload.buffers])

    def _hand_over(self, node: ir.Node, handover: Handover) -> None:
        speller, callee = FortranExpressions(self.names, node), handover.routine
        copied = [Touch("passes", Place.of(actual.symbol)) for actual in handover.copied_if_gaps]
        statements = self._spelt(node, self.residency.before(node, handover=handover))
        try:
            statements += map(speller.touch, [Touch("hand_over"), *copied])
        except ObstacleError:
            statements = self._spelt(node, self.residency.before(node))
        if callee.root is not node.root:
            # Whether the build has the offloaded form of it is known once it has run.
            is_known = speller.applied("knows", f"{public_number(callee)}_8")
            otherwise = self._spelt(node, [FLUSH, *self.residency.before(node)])
            statements = [raw_if(is_known, statements, otherwise)]
        self.before[node] += statements
        self._end_if_short_lived(node, [actual.symbol for actual in handover.in_place])

    def _end_if_short_lived(self, node: ir.Node, symbols: list[ir.Symbol]) -> None:
        """The arrays of a BLOCK, and the values of an ASSOCIATE, do not stay on the device."""
        if any(map(_is_short_lived, symbols)):
            self.after[node] += self._spelt(node, [FLUSH])

    def _note_exchange(self, node: ir.Node) -> None:
        if self.hooks and self.hooks.announces(node):
            speller = FortranExpressions(self.names, node)
            self.before[node] = [speller.touch(FLUSH), raw(speller.call("exchanges", ".true."))]
            self.after[node].append(raw(speller.call("exchanges", ".false.")))

    def _note_allocations(self, node: ir.Node) -> None:
        if not isinstance(node, ir.IntrinsicCall) or node.intrinsic is not Intrinsic.ALLOCATE:
            return
        options = {a.keyword.lower(): a for a in node.arguments if a.keyword}
        made = [a.symbol for a in node.arguments if isinstance(a, ir.Reference) and not a.keyword]
        touches = [Touch("fresh", Place.of(s)) for s in made if s in self.work_arrays]
        if not touches or "source" in options:
            return
        fresh = self._spelt(node, touches)
        if "stat" in options:
            # An array that was allocated already keeps its values.
            fresh = [raw_if(f"{options['stat'].debug_string().strip()} == 0", fresh)]
        self.after[node] += fresh

    # Editing

    def apply(self) -> None:
        routine = self.routine
        for loop, statements in self.tests.items():
            condition = loop.condition
            condition.replace_with(ir.Literal("true", ir.BOOLEAN_TYPE))
            leave = ir.IfBlock.create(
                ir.UnaryOperation.create(Operator.NOT, condition), [ir.Exit()]
            )
            loop.loop_body.children[0:0] = [*statements, leave]
        for node in dict.fromkeys([*self.before, *self.after, *self.choices]):
            self._surround(node)
        is_reached = not isinstance(routine.nodes[-1], ir.Return) or routine.end_label
        if routine.end_label:
            self.end.insert(0, raw("continue").preset(label=routine.end_label))
            routine.end_label = None
        routine.children = [*self.start, *routine.nodes, *(self.end if is_reached else ())]
        specification = routine.specification
        specification.children = [
            *self.names.uses(),
            *specification.nodes,
            *self.names.declarations(),
        ]

    def _surround(self, node: ir.Node) -> None:
        before, after, choice = self.before[node], self.after[node], self.choices.get(node)
        assert isinstance(node, ir.Statement)
        before = [*before, *(choice.before if choice else ())]
        if node.label and (before or after):
            # A jump to the label must run the new statements, and a DO must not end among them.
            before.insert(0, raw("continue").preset(label=node.label))
            node.label = None
        if choice is None:
            node.replace_with_all([*before, node, *after])
            return
        branch = raw_if(choice.condition, choice.on_device, choice.on_host)
        node.replace_with_all([*before, branch, *after])
        assert branch.else_body is not None
        branch.else_body.addchild(node)


def _selected(association: ir.Association) -> ir.Reference | None:
    """The variable that an associate name stands for; None if it stands for a value."""
    selector = association.selector
    if not isinstance(selector, ir.Reference) or not is_variable(selector):
        return None
    is_gathered = any(is_vector_subscript(i) for part in selector.path for i in part.indices)
    return None if is_gathered else selector


def _is_short_lived(symbol: ir.Symbol) -> bool:
    if isinstance(symbol, ir.AssociateName):
        variable = _selected(symbol.association)
        return variable is None or _is_short_lived(variable.symbol)
    return isinstance(symbol.scope, ir.BlockConstruct) and not symbol.is_import


def _headers_and_bodies(node: ir.Node) -> tuple[list[ir.Node], list[ir.Node]]:
    """What a construct evaluates by itself, with the conditions of any ELSE IF; and its bodies."""
    headers: list[ir.Node] = []
    bodies: list[ir.Node] = []
    for part in node.nodes:
        alone = part.nodes[0] if len(part.nodes) == 1 else None
        if isinstance(part, ir.Association):
            variable = _selected(part)
            if variable:
                headers += [index for each in variable.path for index in each.indices]
            else:
                headers.append(part.selector)
        elif isinstance(part, ir.DataNode):
            headers.append(part)
        elif isinstance(part, ir.Case):
            bodies.append(part.body)
        elif isinstance(alone, ir.IfBlock) and alone.continues_parent:
            more_headers, more_bodies = _headers_and_bodies(alone)
            headers, bodies = headers + more_headers, bodies + more_bodies
        else:
            bodies.append(part)
    if isinstance(node, ir.BlockConstruct):
        symbols = [
            s for s in node.symbol_table.datasymbols if not s.is_import and not s.is_constant
        ]
        headers += [bound for s in symbols for clause in s.clauses for bound in clause.operands]
    return headers, bodies
