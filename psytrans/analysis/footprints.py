"""Which elements each access touches, in terms of the loops around it. Calls are followed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from psytrans import psyir as ir
from psytrans.analysis.accesses import Access, Effects, Mode
from psytrans.analysis.aliases import ANYTHING, GLOBALS, Variable, is_indirect
from psytrans.analysis.calls import bind_arguments, resolve_call
from psytrans.analysis.datatypes import numeric_of
from psytrans.analysis.effects import effects_of, iteration_effects
from psytrans.analysis.expression_effects import is_variable
from psytrans.analysis.labels import end_label_of
from psytrans.analysis.linear import Form
from psytrans.analysis.subscripts import NOWHERE, Subscripts
from psytrans.analysis.symbolic import Condition, LoopCounter, State, belongs_to, counter_of

#: Past this many statements of callees, a call is taken to touch all of what it is passed.
MAX_FOLLOWED_STATEMENTS = 3000


@dataclass(frozen=True, eq=False)
class Footprint:
    """The elements of one access."""

    access: Access
    #: A subscript for each dimension of each part of the variable, as far as ranks are known.
    indices: tuple[Form, ...]
    #: The loops around it, outermost first, and what holds whenever it happens.
    loops: tuple[LoopCounter, ...]
    conditions: tuple[Condition, ...]
    #: Whether every such element is certain to be touched.
    is_exact: bool
    #: Its place in the order of the text.
    order: int


def footprints_of(statements: Iterable[ir.Node]) -> list[Footprint]:
    """The footprints of statements that run in order. Values from before them are atoms."""
    nodes = list(statements)
    if not nodes:
        return []

    def find() -> list[Footprint]:
        written = [access for access in effects_of(nodes).distinct() if access.writes]
        walker = _Walker(written)
        walker.sequence(nodes, State(written=tuple(written)))
        return walker.found

    return nodes[0].root.cached(("footprints", *map(id, nodes)), find)


class _Walker(Subscripts):
    def __init__(self, outer_writes: list[Access]) -> None:
        super().__init__(outer_writes)
        self.found: list[Footprint] = []
        self.budget = MAX_FOLLOWED_STATEMENTS

    def sequence(self, nodes: Iterable[ir.Node], state: State) -> None:
        for node in nodes:
            effects = effects_of(node)
            if effects.labels:
                # A jump back makes a loop that has no counter.
                self._forget_at_label(state)
            self.statement(node, effects, state)
            if end_label_of(node) in effects.labels:
                self._forget_at_label(state)
            if effects.jumps:
                state.is_exact = False

    def _forget_at_label(self, state: State) -> None:
        """Only the counters of the loops around a label are the same on every way to it."""
        counters = {v: state.values[v] for v in state.counted if v in state.values}
        self.forget(state.written, state)
        state.values |= counters
        state.is_exact = False

    def statement(self, node: ir.Node, effects: Effects, state: State) -> None:
        self.budget -= state.call is not None
        if isinstance(node, ir.Loop | ir.WhileLoop):
            self._loop(node, effects, state)
        elif isinstance(node, ir.IfBlock):
            self._if(node, state)
        elif isinstance(node, ir.Assignment | ir.Call):
            self.record(node, effects, state)
            assigned = self._integer_assigned(node, state)
            self.forget(effects.accesses, state)
            state.values |= assigned
        elif isinstance(node, ir.Schedule):
            self.sequence(node.nodes, state)
        elif isinstance(node, ir.BlockConstruct) and not node.specification.nodes:
            self.sequence(node.body.nodes, state.under())
            self.forget(effects.accesses, state)
        elif node.is_directive:
            self.sequence([part for part in node.nodes if isinstance(part, ir.Schedule)], state)
        elif isinstance(node, ir.SelectCase | ir.Case | ir.ConditionalGroup):
            for part in node.nodes:
                if isinstance(part, ir.DataNode):
                    self.record(part, effects_of(part), state)
                else:
                    self.sequence([part], replace(state.under(), is_exact=False))
            self.forget(effects.accesses, state)
        else:
            self._other(node, effects, state)

    def _integer_assigned(self, node: ir.Node, state: State) -> dict[Variable, Form]:
        """The integer scalar that a statement sets, with its value, if no conversion is made."""
        if not isinstance(node, ir.Assignment) or node.is_pointer:
            return {}
        lhs = node.lhs
        if type(lhs) is not ir.Reference or lhs.datatype.rank != 0:
            return {}
        numeric, variable = numeric_of(lhs), Variable.of(lhs)
        if not numeric or not numeric.is_integer or is_indirect(variable):
            return {}
        return {variable: self.form(node.rhs, state)} if numeric_of(node.rhs) == numeric else {}

    def _other(self, node: ir.Node, effects: Effects, state: State) -> None:
        """A statement whose subscripts are taken as they stand, with all it writes unknown."""
        inner = replace(state.under(), is_exact=False)
        inner.loops += (LoopCounter(self.new_counter(), 0),)
        self.forget(effects.accesses, inner)
        private = [s for n in node.walk((ir.IndexRange, ir.Loop)) for s in n.symbols()]
        private += [s for scope in node.walk(ir.Scope) for s in scope.symbol_table.datasymbols]
        inner.values |= {Variable.of(symbol): self.unknown(inner) for symbol in private}
        for access in effects.accesses:
            self._add(access, inner)
        self.forget(effects.accesses, state)

    def _loop(self, loop: ir.Loop | ir.WhileLoop, effects: Effects, state: State) -> None:
        atom = counter_of(loop) if state.call is None else self.new_counter()
        body = iteration_effects(loop)
        if isinstance(loop, ir.Loop):
            for bound in loop.nodes[:3]:
                self.record(bound, effects_of(bound), state)
            for access in effects.accesses:
                if access.node is loop:
                    self._add(access, state)
            start, stop, step = (
                self.form(b, state) for b in (loop.start_expr, loop.stop_expr, loop.step_expr)
            )
            counter, conditions = self.span(start, stop, step, atom, state)
        else:
            counter, conditions = LoopCounter(atom, 1), []
        inner = state.under(*conditions)
        inner.loops += (counter,)
        leaves_early = bool(body.jumps) or isinstance(loop, ir.WhileLoop)
        inner.is_exact &= not leaves_early
        self.forget(effects.accesses if isinstance(loop, ir.WhileLoop) else body.accesses, inner)
        if isinstance(loop, ir.Loop):
            inner.values[Variable.of(loop.variable)] = Form(atom)
            inner.counted += (Variable.of(loop.variable),)
        else:
            self.record(loop.condition, effects_of(loop.condition), inner)
        self.sequence(loop.loop_body.nodes, inner)
        self.forget(effects.accesses, state)

    def _if(self, node: ir.IfBlock, state: State) -> None:
        tested = effects_of(node.condition)
        self.record(node.condition, tested, state)
        condition = self.condition(node.condition, state)
        self.forget(tested.accesses, state)
        branches, written = [state.under(condition), state.under(condition.negated())], []
        for branch, body in zip(branches, (node.if_body, node.else_body or ()), strict=True):
            first = len(self.found)
            self.sequence(body, branch)
            sure = (f for f in self.found[first:] if f.is_exact and f.access.mode is Mode.WRITE)
            always = (f for f in sure if f.conditions == branch.conditions)
            written.append({(f.access.variable, f.indices): f for f in always})
        # An element that both branches write is written whatever the condition.
        for key in (key for key in written[0] if key in written[1]):
            self.found.append(
                replace(written[0][key], conditions=state.conditions, order=len(self.found))
            )
        for variable in branches[0].values | branches[1].values:
            one, other = (branch.values.get(variable) for branch in branches)
            state.values[variable] = one if one and one == other else self.unknown(state)

    def record(self, node: ir.Node, effects: Effects, state: State) -> None:
        """Add the accesses of a simple statement or an expression."""
        if effects.is_self_contained and not node.walk(ir.ImpliedDo):
            for access in effects.accesses:
                self._add(access, state)
            return
        inner = state.under()
        # A function may change a subscript, and an implied DO runs through many.
        self.forget(
            (access for access in effects.accesses if access.inner or not access.is_exact), inner
        )
        for implied in node.walk(ir.ImpliedDo):
            inner.loops += (LoopCounter(self.new_counter(), 0),)
            inner.values[Variable.of(implied.variable)] = self.unknown(inner)
        followed: set[ir.Node] = set()
        for call in reversed(node.walk(ir.Call)):
            entry = state if call.is_statement else replace(inner, is_exact=False)
            if not isinstance(call, ir.IntrinsicCall) and self._follow(call, effects, entry):
                followed |= {call, *call.arguments}
        # A summary does not say whether the callee's write comes before all of its reads.
        for access in sorted(effects.accesses, key=lambda access: access.writes):
            if access.inner and access.node in followed:
                continue
            if isinstance(node, ir.Call) and access.node.parent is node and node.is_statement:
                self._add(access, state)
            else:
                # A function need not be called if the value is known without it.
                self._add(access, replace(inner, is_exact=False) if access.inner else inner)

    def _add(self, access: Access, state: State) -> None:
        node, variable, conditions = access.node, access.variable, list(state.conditions)
        is_exact = access.is_exact and state.is_exact
        if is_exact and access.inner and isinstance(node, ir.DataNode):
            # A dummy may be shorter than the string that is passed for it.
            is_exact = node.datatype.category is not ir.Category.CHARACTER
        indices: tuple[Form, ...] = ()
        if isinstance(node, ir.Reference) and _names_its_elements(access):
            indices = self.indices(node, state, conditions)
        if state.call is not None:
            view = state.views.get(variable.symbol)
            if view is None and belongs_to(variable.symbol, self.calling):
                return
            if view is not None:
                if view.variable.symbol is NOWHERE.symbol:
                    return
                has_all = len(indices) >= len(view.bounds)
                indices, is_exact = view.locate(indices if has_all else ()), is_exact and has_all
                variable = view.variable.extended(variable.components)
            access = Access(variable, access.mode, state.call, access.is_exact, access)
        self.found.append(
            Footprint(access, indices, state.loops, tuple(conditions), is_exact, len(self.found))
        )

    def _follow(self, call: ir.Call, effects: Effects, state: State) -> bool:
        """Add the footprints of a callee's body, if they can say more than its summary does."""
        own = [a for a in effects.accesses if a.inner and (a.node is call or a.node.parent is call)]
        routines = resolve_call(call) if own else None
        if self.budget < 0 or not routines or len(routines) > 1 or routines[0].is_elemental:
            return False
        routine = routines[0]
        binding = bind_arguments(call, routine)
        used = (access.inner.variable.path[-1] for access in own if access.inner)
        is_useful = any(symbol and symbol.is_array for symbol in used)
        # A driver that reaches unknown routines is long to follow, and may touch anything anyway.
        is_useful &= not any(a.variable in (GLOBALS, ANYTHING) for a in own)
        if binding is None or not is_useful or any(routine is caller for caller in self.calling):
            return False
        written = tuple(access for access in effects_of(routine.nodes).distinct() if access.writes)
        inner = State(
            {}, state.loops, state.conditions, state.is_exact, state.call or call, {}, written
        )
        # Outer variables keep their values, and an internal procedure sees its host's dummies.
        inner.values, inner.views = dict(state.values), dict(state.views)
        for loop in call.ancestors():
            if isinstance(loop, ir.ConcurrentLoop):  # Its index only hides the outer variable.
                inner.values[Variable.of(loop.variable)] = self.unknown(state)
        for dummy, actual in binding.items():
            if not dummy.is_array and actual.datatype.rank == 0:
                inner.values[Variable(dummy)] = self.form(actual, state)
        views = {}
        for dummy, actual in binding.items():
            if isinstance(actual, ir.Reference) and is_variable(actual):
                views[dummy] = self.view(dummy, actual, state, inner)
        if None in views.values():
            return False
        self.calling.append(routine)
        inner.views |= {
            dummy: view for dummy, view in views.items() if view and not dummy.has("value")
        }
        body = set(routine.nodes)
        for access in own:
            # What the callee reads on entry, for bounds and VALUE arguments, is in no statement.
            if access.inner and body.isdisjoint(access.inner.node.ancestors(include_self=True)):
                self._add(access, state)
        self.sequence(routine.nodes, inner)
        self.calling.pop()
        return True


def _names_its_elements(access: Access) -> bool:
    """Whether the subscripts of an access's reference bound what it touches."""
    node = access.node
    if access.mode in (Mode.RESHAPE, Mode.INQUIRE) or isinstance(node.parent, ir.CodeBlock):
        return False
    if isinstance(node.parent, ir.Call) and not isinstance(node.parent, ir.IntrinsicCall):
        if access.is_exact and access.inner is None:
            return True  # A statement function or a constructor takes only the value.
        # An element that is passed for an array gives the callee all that follows it.
        takes_scalar = access.inner is not None and not access.inner.variable.symbol.is_array
        return takes_scalar or bool(
            isinstance(node, ir.Reference) and node.path[-1].indices and node.datatype.rank
        )
    return True
