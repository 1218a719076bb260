"""Putting a call's actual arguments in place of the dummies of an inlined body."""

from typing import cast

from psytrans import psyir as ir
from psytrans.analysis import effects_of, refuse, value_of
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import Bounds, has_own_bounds, index_form
from psytrans.transformations.arrays.allocation import deallocation_if_needed
from psytrans.transformations.arrays.reference_to_range import whole_section
from psytrans.transformations.calls.actuals import Actual
from psytrans.transformations.calls.array_views import (
    ArrayView,
)
from psytrans.transformations.calls.body import InlinedBody
from psytrans.transformations.calls.designators import (
    Rewrite,
    extended,
    opaque_use,
    replace_in_text,
)
from psytrans.transformations.calls.directive_text import directive_names, rename_in_directives
from psytrans.transformations.calls.optionals import leave_out, presence_test, settle
from psytrans.transformations.calls.values import length_of
from psytrans.transformations.constants import may_not_compile
from psytrans.transformations.primitives import expression, statements

_DUMMY_ONLY = ("intent", "optional", "value", "contiguous")


class ArgumentBinder:
    """Removes the dummies from a body. Most become the actuals; the rest become temporaries."""

    def __init__(self, body: InlinedBody, call: ir.Call, is_expression: bool) -> None:
        self.body, self.block, self.call = body, body.block, call
        #: Whether the body is one expression, into which even costly actuals are written.
        self.is_expression = is_expression
        self.effects = effects_of(call)
        self._named_in_directives = directive_names(body.block.walk(ir.Statement))

    def bind(self, actuals: list[Actual]) -> None:
        for actual in actuals:
            self._settle_presence(actual)
        # An array's bounds may depend on scalars, and on the arrays declared before it.
        for actual in sorted(actuals, key=lambda a: (a.dummy.is_array, a.declared_at)):
            dummy = self.body.symbols[actual.dummy]
            if actual.node is None:
                self._bind_absent(dummy)
            elif isinstance(actual.dummy, ir.RoutineSymbol):
                self._bind_procedure(dummy, actual, actual.node)
            elif actual.is_designator:
                self._bind_variable(dummy, actual, self._frozen(actual), actual.dimensions)
            elif dummy.is_array:
                self._bind_array_value(dummy, actual)
            else:
                self._bind_value(dummy, actual)

    def _uses(self, dummy: ir.Symbol) -> list[ir.Node]:
        """The nodes that name a dummy, each before those that hold it."""
        nodes = [n for n in self.block.holding(dummy.name.lower()) if dummy in n.symbols()]
        uses = [node for node in nodes if not isinstance(node, ir.Entity | ir.Routine)]
        return sorted(uses, key=lambda node: -node.depth)

    def _settle_presence(self, actual: Actual) -> None:
        dummy = self.body.symbols[actual.dummy]
        for use in self._uses(dummy) if actual.dummy.has("optional") else ():
            if (test := presence_test(use)) and test.is_descendant_of(self.block):
                if actual.presence is None:
                    settle(test, actual.node is not None)
                else:
                    test.replace_with(actual.presence.copy())
            elif isinstance(use.parent, ir.CodeBlock) and not actual.is_passed_as_it_is:
                names = map(str.lower, use.parent.get_symbol_names())
                is_call = any(isinstance(r.symbol, ir.RoutineSymbol) for r in use.parent.references)
                if "present" in names or (is_call and actual.node is None):
                    raise opaque_use(use, actual.dummy.name)

    def _bind_procedure(self, dummy: ir.Symbol, actual: Actual, name: ir.DataNode) -> None:
        self._replace(dummy, actual, lambda use: (use, name.copy()))

    def _bind_absent(self, dummy: ir.Symbol) -> None:
        """What still names it is never run, so a variable with no value can stand in."""
        left = [use for use in self._uses(dummy) if not leave_out(cast(ir.Reference, use))]
        if not left:
            self.body.drop(dummy)
            return
        if isinstance(dummy, ir.RoutineSymbol) or dummy.has("class"):
            reason = f"'{dummy.name}' is absent, and is used where no PRESENT test rules that out"
            refuse("absent-argument", left[0], reason, proven=False)
        self._make_local(dummy, is_deferred=dummy.is_array or _has_assumed_length(dummy))

    # Values

    def _bind_value(self, dummy: ir.Symbol, actual: Actual) -> None:
        value = cast(ir.DataNode, actual.node)
        declaring = [use for use in self._uses(dummy) if use.ancestor(ir.Specification)]
        if actual.is_pure and not _has_own_length(dummy):
            for use in declaring:  # Declarations see the value that it has on entry.
                use.replace_with(_operand(value))
        elif actual.is_written and any(_reads_value(use) for use in declaring):
            reason = f"a declaration depends on '{actual.dummy.name}', which the routine changes"
            refuse("changing-bounds", value, reason)
        if self._can_substitute(dummy, actual):
            self._replace(dummy, actual, lambda use: (use, _operand(value)))
            return
        self._make_local(dummy, is_deferred=_has_assumed_length(dummy))
        self.body.begin_with(statements("d = v", d=dummy, v=value))

    def _can_substitute(self, dummy: ir.Symbol, actual: Actual) -> bool:
        value, uses = cast(ir.DataNode, actual.node), self._uses(dummy)
        if not actual.is_pure or actual.is_written or not self._is_invariant(value):
            return False
        if dummy.name.lower() in self._named_in_directives or _has_own_length(dummy):
            return False
        is_read_only = actual.dummy.intent is ir.Intent.READ
        for use in uses:
            is_passed = type(use.parent) is ir.Call and not is_read_only
            if type(use) is not ir.Reference or is_passed or isinstance(use.parent, ir.CodeBlock):
                return False
        if any(may_not_compile(cast(ir.Reference, use), value) for use in uses):
            return False
        if value_of(value) is not None:
            return True
        is_index = value.datatype.category is ir.Category.INTEGER
        is_cheap = type(value) in (ir.Reference, ir.Literal) or (
            is_index and not value.walk(ir.ArrayReference)
        )
        return self.is_expression or not uses or is_cheap

    def _bind_array_value(self, dummy: ir.Symbol, actual: Actual) -> None:
        value = cast(ir.DataNode, actual.node)
        rank = value.datatype.rank or 0
        datatype = ir.ArrayType(dummy.datatype.element, [ir.Extent.DEFERRED] * rank)
        copy = self.body.new_local(actual.dummy.name, datatype)
        value = whole_section(value) if has_own_bounds(value) else value
        self.body.begin_with(statements("c = v", c=copy, v=value))
        sizes = [index_form(expression("size(c, d)", c=copy, d=d + 1)) for d in range(rank)]
        extents = sizes if actual.extents is None else [self._at_entry(e) for e in actual.extents]
        dimensions = [(Form(1), extent) for extent in extents]
        self._bind_variable(dummy, actual, ir.Reference(copy), dimensions)

    def _make_local(self, dummy: ir.Symbol, is_deferred: bool) -> None:
        added = [ir.Clause(word="allocatable")] * (is_deferred and not dummy.has("pointer"))
        if dummy.is_array:
            added.append(ir.Clause([ir.Range.create() for _ in dummy.shape], word="dimension"))
        if _has_assumed_length(dummy):
            added.append(ir.Clause([ir.Range.create()], word="len"))
        dummy.redeclare(add=added, drop=_DUMMY_ONLY)

    # Variables

    def _is_invariant(self, node: ir.DataNode) -> bool:
        own = effects_of(node)
        return not own.writes and own.conflict_with(self.effects) is None

    def _saved(self, node: ir.DataNode) -> ir.DataNode:
        """An integer expression, or a temporary for it if the body may change its value."""
        names_local = any(r.symbol.scope is self.block for r in node.walk(ir.Reference))
        is_costly = any(type(call) is ir.Call for call in node.walk(ir.Call))
        if self._is_invariant(node) and (names_local or self.is_expression or not is_costly):
            return node.copy()
        root = node.name if type(node) is ir.Reference else "index"
        temporary = self.body.new_local(f"{root}_on_entry", node.datatype)
        self.body.begin_with(statements("t = v", t=temporary, v=node))
        return ir.Reference(temporary)

    def _at_entry(self, form: Form) -> Form:
        return index_form(self._saved(form.expression())) if form.terms else form

    def _frozen(self, actual: Actual) -> ir.Reference:
        """The actual, with subscripts that select the same elements throughout the body."""
        reference = cast(ir.Reference, actual.node).copy()
        for index in [index for part in reference.path for index in part.indices]:
            for bound in index.operands if isinstance(index, ir.Range) else [index]:
                if not isinstance(bound, ir.Placeholder | ir.Literal):
                    bound.replace_with(self._saved(bound))
        return reference

    def _bind_variable(
        self, dummy: ir.Symbol, actual: Actual, variable: ir.Reference, dimensions: Bounds
    ) -> None:
        if dummy.has("allocatable") and dummy.intent is ir.Intent.WRITE:
            self.body.begin_with(deallocation_if_needed(variable))
        if not dummy.is_array or dummy.has("allocatable", "pointer"):
            self._replace(dummy, actual, lambda use: (use, extended(variable, use)))
            return
        if actual.is_designator:
            dimensions = actual.dimensions_for(variable)
        declared: list[tuple[Form, Form | ir.Extent]] = []
        for first, last in dummy.shape:
            lower = self._at_entry(index_form(first))
            if not isinstance(last, ir.Extent):
                last = self._at_entry(index_form(last) - lower + 1)
            declared.append((lower, last))
        view = ArrayView(variable, dimensions, declared, actual.dummy, actual.node)
        self._replace(dummy, actual, view.replacement)

    def _replace(self, dummy: ir.Symbol, actual: Actual, rewrite: Rewrite) -> None:
        if dummy.name.lower() in self._named_in_directives:
            self._rename_in_directives(dummy, actual, rewrite)
        for use in self._uses(dummy):
            if not use.is_descendant_of(self.block):
                continue
            if isinstance(use.parent, ir.CodeBlock):
                replace_in_text(cast(ir.Reference, use), rewrite, actual.dummy.name)
            elif isinstance(use, ir.Reference):
                old, new = rewrite(use)
                old.replace_with(new)
            else:  # The counter of a loop.
                _, counter = rewrite(ir.Reference(dummy))
                if type(counter) is not ir.Reference:
                    reason = f"'{actual.dummy.name}' is a loop counter, which must be a plain name"
                    refuse("counter-argument", actual.node, reason)
                cast(ir.Loop, use).variable = counter.symbol
        self.body.drop(dummy)

    def _rename_in_directives(self, dummy: ir.Symbol, actual: Actual, rewrite: Rewrite) -> None:
        _, whole = rewrite(ir.Reference(dummy))
        if type(whole) is not ir.Reference:
            reason = f"a directive names '{actual.dummy.name}', whose actual is not a plain name"
            refuse("user-directive", actual.node, reason)
        rename_in_directives(self.block.walk(ir.Statement), {dummy.name.lower(): whole.name})


def _operand(value: ir.DataNode) -> ir.DataNode:
    """A copy that a compiler may not regroup with what is around it."""
    copy = value.copy()
    is_integer = value.datatype.category is ir.Category.INTEGER
    return ir.parenthesise(copy) if isinstance(copy, ir.Operation) and not is_integer else copy


def _has_assumed_length(symbol: ir.Symbol) -> bool:
    return isinstance(length_of(symbol.datatype), ir.Placeholder)


def _has_own_length(symbol: ir.Symbol) -> bool:
    return symbol.datatype.category is ir.Category.CHARACTER and not _has_assumed_length(symbol)


def _reads_value(use: ir.Node) -> bool:
    return not (isinstance(use.parent, ir.IntrinsicCall) and use.parent.intrinsic.is_inquiry)
