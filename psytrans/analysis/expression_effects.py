"""The effects of expressions and of calls."""

import re
from collections.abc import Callable
from dataclasses import replace

from psytrans import psyir as ir
from psytrans.analysis.accesses import Access, Effects, Jump, Mode, is_covered
from psytrans.analysis.aliases import GLOBALS, OUTSIDE, Variable
from psytrans.analysis.calls import (
    bind_arguments,
    resolve_call,
    returns_pointer,
    specifics_of,
    statement_functions,
)
from psytrans.analysis.labels import labels_named_by
from psytrans.fortran.tokens import TOKEN, comparable

_NUMERIC = (ir.Category.INTEGER, ir.Category.REAL, ir.Category.COMPLEX)
#: The dummies that an intrinsic sets only on some outcomes, or whose later elements it leaves.
_PARTLY_SET = ("errmsg", "cmdmsg", "exitstat", "values", "get")
_OPERATORS = {operator.spelling for operator in ir.Operator}
_DOTTED_WORD = re.compile(r"\.(?!true\.|false\.)[a-z]+\.")
_DEFINED_IO = ("read(formatted)", "read(unformatted)", "write(formatted)", "write(unformatted)")


def is_variable(node: ir.Node) -> bool:
    """Whether an expression names storage, and not a constant, a routine or a type."""
    if not isinstance(node, ir.Reference) or not isinstance(node.symbol, ir.Symbol):
        return False
    if isinstance(node.symbol, ir.RoutineSymbol):
        return node.symbol.has("pointer")
    return not isinstance(node.symbol, ir.DataTypeSymbol) and not node.symbol.is_constant


def is_whole(node: ir.Reference) -> bool:
    """Whether a reference names all of its variable."""
    return all(is_full_range(index) for part in node.path for index in part.indices)


def is_full_range(index: ir.Node) -> bool:
    if not isinstance(index, ir.Range):
        return False
    open_ended = isinstance(index.start, ir.Placeholder) and isinstance(index.stop, ir.Placeholder)
    return open_ended and ir.is_one(index.step)


def is_overloaded(node: ir.Operation | ir.Assignment) -> bool:
    """Whether an operator or an assignment may call a routine of the user's."""
    if isinstance(node, ir.Operation) and node.operator is ir.Operator.PARENTHESES:
        return False
    elements = [
        operand.datatype.element for operand in node.nodes if isinstance(operand, ir.DataNode)
    ]
    derived = [element for element in elements if isinstance(element, ir.DataTypeSymbol)]
    categories = {element.intrinsic for element in elements if isinstance(element, ir.ScalarType)}
    is_mixed = len(categories) > 1 and not categories.issubset(_NUMERIC)
    if isinstance(node, ir.Operation):
        return bool(derived) or is_mixed or not categories.issubset(_operands_of(node.operator))
    if not derived and not is_mixed:
        return False
    scope = node.nearest_scope()
    has_interface = bool(scope and scope.symbol_table.resolve("assignment(=)"))
    return has_interface or any(map(has_bindings, derived))


def _operands_of(operator: ir.Operator) -> tuple[ir.Category, ...]:
    """The types for which the language itself defines an operator."""
    if operator.is_logical:
        return (ir.Category.BOOLEAN,)
    if operator is ir.Operator.CONCAT:
        return (ir.Category.CHARACTER,)
    if operator in (ir.Operator.EQ, ir.Operator.NE):
        return (*_NUMERIC, ir.Category.CHARACTER)
    if operator.compares:
        return ir.Category.INTEGER, ir.Category.REAL, ir.Category.CHARACTER
    return _NUMERIC


def has_bindings(datatype: ir.DataType, depth: int = 6) -> bool:
    """Whether assigning or discarding a value of a type may run a bound or final routine."""
    if not isinstance(datatype, ir.DataTypeSymbol):
        return False
    block = datatype.type_definition
    if block is None or not depth:
        return True
    table, parent = block.symbol_table, block.parent_type
    texts = [n.debug_string().lower() for n in table.statements if isinstance(n, ir.CodeBlock)]
    inner = [symbol.datatype.element for symbol in table.datasymbols if not symbol.has("pointer")]
    inner += [parent.datatype] if parent else []
    is_bound = any("final" in text or "assignment" in text for text in texts)
    return is_bound or any(has_bindings(element, depth - 1) for element in inner)


class ExpressionEffects:
    """Adds the effects of evaluating expressions to `effects`."""

    def __init__(
        self, summarise: Callable[[ir.Routine], Effects | None], focus: ir.Symbol | None = None
    ) -> None:
        self.effects, self.summarise = Effects(), summarise
        #: A local variable, if no other is of interest.
        self.focus = focus

    def read(self, node: ir.Node) -> None:
        match node:
            case ir.Reference():
                self.use(node, Mode.READ)
            case ir.IntrinsicCall():
                self._intrinsic(node)
            case ir.Call():
                self._call(node)
            case ir.CodeBlock():
                self._opaque_expression(node)
            case ir.ImpliedDo():
                inner = ExpressionEffects(self.summarise)
                for value in node.values:
                    inner.read(value)
                self.read(node.bounds)
                self.effects.then(inner.effects.without_bound([node.variable]).perhaps())
            case _:
                for operand in node.nodes:
                    self.read(operand)
                if isinstance(node, ir.Operation) and is_overloaded(node):
                    self.unknown_code(node)

    def subscripts(self, node: ir.Reference) -> None:
        for part in node.path:
            for index in part.indices:
                self.read(index)

    def use(self, node: ir.Node, mode: Mode, is_exact: bool = True) -> None:
        """Evaluate a designator, and use what it names."""
        if not isinstance(node, ir.Reference):
            self.read(node)
            if mode is not Mode.READ and isinstance(node, ir.CodeBlock) and node.nodes:
                self.use(node.nodes[0], mode, is_exact=False)
            return
        self.subscripts(node)
        if not is_variable(node):
            if node.indices and isinstance(node.symbol, ir.RoutineSymbol):
                # `f(i) = x` sets whatever the function's result points to.
                self._passed_routine(node.symbol, node)
                self.unknown_code(node)
            return
        access = Access(Variable.of(node), mode, node, is_exact)
        self.effects.add(access, defines=mode is Mode.WRITE and is_exact and is_whole(node))
        if node.symbol.has("volatile", "asynchronous"):
            self.outside(node)
        if node.path[-1].indices and mode is Mode.READ and None in node.components()[1:]:
            self.unknown_code(node)  # With its type unknown, this may be a bound function.

    def outside(self, node: ir.Node) -> None:
        self.effects.add(Access(OUTSIDE, Mode.WRITE, node, is_exact=False))

    def unknown_code(self, node: ir.Node, is_pure: bool = False) -> None:
        self.effects.is_self_contained = False
        self.effects.add(Access(GLOBALS, Mode.READ, node, is_exact=False))
        if not is_pure:
            self.effects.add(Access(GLOBALS, Mode.WRITE, node, is_exact=False))
            self.outside(node)

    def may_change(self, node: ir.Node) -> None:
        """Hand a variable to code that may do anything with it."""
        self.use(node, Mode.READ, is_exact=False)
        if isinstance(node, ir.Reference) and is_variable(node):
            last = node.components()[-1]
            is_dynamic = last is None or not last.is_known or last.has("allocatable", "pointer")
            holds_more = last is not None and isinstance(last.datatype.element, ir.DataTypeSymbol)
            reshapes = (is_dynamic and not node.path[-1].indices) or holds_more
            if node.symbol.intent is not ir.Intent.READ or is_dynamic or holds_more:
                mode = Mode.RESHAPE if reshapes else Mode.WRITE
                self.effects.add(Access(Variable.of(node), mode, node, is_exact=False))
        elif isinstance(node, ir.CodeBlock):
            for mention in node.nodes:
                self.may_change(mention)

    def mentions(self, block: ir.CodeBlock, writes: bool) -> None:
        """Use every name in opaque text. A routine there may be called with any of the others."""
        calls = _may_call_by_operator(block)
        for node, after in zip(block.nodes, block.pieces[1:], strict=True):
            symbol = next(node.symbols())
            if not isinstance(symbol, ir.Symbol):
                continue
            is_applied = after.lstrip().startswith("(") and not symbol.is_array
            is_text = symbol.datatype.category is ir.Category.CHARACTER
            is_bound = "%" in after and _may_call_binding(symbol)
            if isinstance(symbol, ir.RoutineSymbol) or is_bound or (is_applied and not is_text):
                calls = calls or not isinstance(symbol, ir.DataTypeSymbol)
                self._passed_routine(symbol, node)
        if calls:
            self.unknown_code(block)
        for node in block.nodes:
            if writes or calls:
                self.may_change(node)
            else:
                self.use(node, Mode.READ, is_exact=False)

    def _opaque_expression(self, node: ir.CodeBlock) -> None:
        self.mentions(node, writes=False)
        is_pinned = node.origin is not None and node.origin.is_pinned
        if is_pinned or not node.is_primary:
            self.unknown_code(node)  # It may hold a defined operator or a macro.
        if labels := labels_named_by(node):
            self.effects.jumps.append(Jump(node, "go to", labels=labels))

    def _intrinsic(self, call: ir.IntrinsicCall) -> None:
        intrinsic = call.intrinsic
        written = intrinsic.description.writes.split()
        arguments = call.by_name
        for position, (name, argument) in enumerate(arguments.items()):
            is_listed = "..." in written and not argument.keyword
            if is_listed or (name in written and intrinsic is ir.Intrinsic.MOVE_ALLOC):
                if not is_listed:
                    self.use(argument, Mode.READ, is_exact=False)
                self.use(argument, Mode.RESHAPE, is_exact=False)
                if has_bindings(argument.datatype.element):
                    self.unknown_code(call)
            elif name in written:
                if intrinsic is ir.Intrinsic.MVBITS:
                    self.read(argument)
                self.use(argument, Mode.WRITE, is_exact=name not in _PARTLY_SET)
            elif intrinsic.is_inquiry and (position == 0 or name == "target"):
                self.use(argument, Mode.INQUIRE)
            else:
                self.read(argument)
        if "*" in written:
            self.outside(call)

    def _call(self, call: ir.Call) -> None:
        symbol = call.routine.symbol
        self.effects.is_self_contained = False
        functions = statement_functions(symbol)
        is_constructor = isinstance(symbol, ir.DataTypeSymbol) and not symbol.is_generic
        if functions or is_constructor or (self.focus and _cannot_reach(call, self.focus)):
            for argument in call.arguments:
                self.read(argument)
            for function in functions:
                inner = ExpressionEffects(self.summarise)
                inner.read(function.value)
                self._from_callee(inner.effects.without_bound(function.dummies), call, {})
            return
        if returns_pointer(call):
            self.unknown_code(call)  # Its target may be read, or passed on and changed.
        routines = resolve_call(call) or []
        bindings = [bind_arguments(call, routine) for routine in routines]
        summaries = [self.summarise(routine) for routine in routines]
        if not routines or None in bindings or None in summaries:
            self._unknown_call(call)
            return
        for argument in call.arguments:
            self.use(argument, Mode.INQUIRE)
            if isinstance(argument, ir.Reference) and not is_variable(argument):
                self._passed_routine(argument.symbol, argument)
        for routine, summary, binding in zip(routines, summaries, bindings, strict=True):
            assert summary is not None
            summary = summary.without(set(routine.symbol_table.argument_list) - set(binding or ()))
            self._from_callee(
                summary if len(routines) == 1 else summary.perhaps(), call, binding or {}
            )

    def _passed_routine(self, symbol: ir.Symbol, node: ir.Node) -> None:
        """A routine that other code may call. Only an internal one reaches more than GLOBALS."""
        if not isinstance(symbol, ir.RoutineSymbol) or not isinstance(symbol.scope, ir.Routine):
            return
        for function in statement_functions(symbol):
            self.read(function.value)
        for routine in filter(lambda r: not r.is_interface_body, specifics_of(symbol) or ()):
            summary = self.summarise(routine)
            if summary is None:
                self._host_variables(routine, node)
            else:
                own = routine.symbol_table.argument_list
                self._from_callee(summary.without(own).perhaps(), node, {})

    def _host_variables(self, routine: ir.Routine, node: ir.Node) -> None:
        """An internal routine that cannot be summarised may use anything of its host's."""
        if isinstance(routine.host, ir.Routine) and not routine.is_interface_body:
            for symbol in routine.host.symbol_table.datasymbols:
                change = Mode.RESHAPE if symbol.has("allocatable", "pointer") else Mode.WRITE
                for mode in () if symbol.is_constant else (Mode.READ, change):
                    self.effects.add(Access(Variable.of(symbol), mode, node, is_exact=False))

    def _unknown_call(self, call: ir.Call) -> None:
        """A call whose effects have to be taken from its interface, if even that is known."""
        interfaces = resolve_call(call, bodies=False) or []
        binding = bind_arguments(call, interfaces[0]) if len(interfaces) == 1 else None
        is_pure = bool(interfaces) and all(routine.is_pure for routine in interfaces)
        only_read = {
            actual
            for dummy, actual in (binding or {}).items()
            if dummy.has("value") or (dummy.intent is ir.Intent.READ and not dummy.has("pointer"))
        }
        is_bound = call.routine.member is not None
        if is_bound:
            self._passed_object(call)
        for argument in call.arguments if is_bound else call.operands:
            if argument in only_read or (is_pure and not call.is_statement):
                self.use(argument, Mode.READ, is_exact=False)
            else:
                self.may_change(argument)
            if isinstance(argument, ir.Reference) and argument is not call.routine:
                self._passed_routine(argument.symbol, argument)
        self.unknown_code(call, is_pure)
        for routine in interfaces:
            self._host_variables(routine, call)

    def _passed_object(self, call: ir.Call) -> None:
        """`call a%b%step()` hands over all of `a%b`. A DSL may know that only one part changes."""
        symbol, components = Variable.of(call.routine)
        part = getattr(call, "changed_part", ())
        variable = Variable(symbol, components[:-1] + part)
        self.subscripts(call.routine)
        for mode in (Mode.READ, Mode.WRITE if part else Mode.RESHAPE):
            self.effects.add(Access(variable, mode, call.routine, is_exact=False))

    def _from_callee(
        self, summary: Effects, call: ir.Node, binding: dict[ir.Symbol, ir.DataNode]
    ) -> None:
        """Add a callee's effects, in the caller's terms."""
        mapped, exposed = Effects(), set(summary.exposed)
        for inner in summary.accesses:
            dummy = inner.variable.symbol
            actual = binding.get(dummy)
            if actual is None:
                access, defines = Access(inner.variable, inner.mode, call, False, inner), True
            elif isinstance(actual, ir.Reference) and is_variable(actual):
                variable = Variable.of(actual).extended(inner.variable.components)
                # An element that is passed for an array gives the callee all that follows it.
                is_set = inner.writes and is_covered(inner.variable, summary.defined)
                is_exact = is_set and not dummy.is_array
                access = Access(variable, inner.mode, actual, is_exact, inner)
                defines = is_whole(actual) and _covers_actual(dummy)
            elif isinstance(actual, ir.CodeBlock):
                self.may_change(actual)
                continue
            else:
                continue
            mapped.accesses.append(access)
            if inner in exposed:
                mapped.exposed.append(access)
            if defines and inner.mode is Mode.WRITE and inner.variable in summary.defined:
                mapped.defined |= {access.variable}
        mapped.jumps = [replace(jump, node=call, defined=frozenset()) for jump in summary.jumps]
        # A function in an expression need not be called, if the value is known without it.
        is_statement = isinstance(call, ir.Statement) and call.is_statement
        self.effects.then(mapped if is_statement else mapped.perhaps())


def _cannot_reach(call: ir.Call, local: ir.Symbol) -> bool:
    """Whether a call has no way to a local variable: no name for it, and no inner routine."""
    named = [symbol for node in call.walk(ir.Node) for symbol in node.symbols()]
    if local.scope.routines or any(isinstance(symbol, ir.AssociateName) for symbol in named):
        return False
    return not any(symbol is local for symbol in named)


def _covers_actual(dummy: ir.Symbol) -> bool:
    """Whether writing all of a dummy writes all of its actual argument."""
    is_text = dummy.datatype.category is ir.Category.CHARACTER
    return not is_text and all(upper is ir.Extent.ATTRIBUTE for _, upper in dummy.shape)


def _may_call_by_operator(block: ir.CodeBlock) -> bool:
    """Whether opaque text may hold a defined operator, or defined input or output."""
    symbols = [symbol for node in block.nodes for symbol in node.symbols()]
    tokens = {comparable(token) for piece in block.pieces for token in TOKEN.findall(piece)}
    if any(map(_DOTTED_WORD.fullmatch, tokens - _OPERATORS)):
        return True
    types = [symbol.datatype.element for symbol in symbols if isinstance(symbol, ir.Symbol)]
    derived = [datatype for datatype in types if isinstance(datatype, ir.DataTypeSymbol)]
    scope = block.nearest_scope()
    generics = [*_DEFINED_IO, *(f"operator({token})" for token in tokens & _OPERATORS)]
    return any(
        datatype.find_component(name) or (scope and scope.symbol_table.resolve(name))
        for datatype in derived
        for name in generics
    )


def _may_call_binding(symbol: ir.Symbol) -> bool:
    element = symbol.datatype.element
    if not isinstance(element, ir.DataTypeSymbol):
        return not isinstance(element, ir.ScalarType)
    block = element.type_definition
    if block is None or block.parent_type:
        return True
    parts = block.symbol_table.symbols
    return any(
        isinstance(p, ir.RoutineSymbol) or isinstance(p.datatype.element, ir.DataTypeSymbol)
        for p in parts
    )
