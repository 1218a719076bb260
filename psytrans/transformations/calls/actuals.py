"""What is known of a call's arguments before anything is edited, and whether they can be bound."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import cast

from psytrans import psyir as ir
from psytrans.analysis import Access, Mode, Obstacle, Variable, effects_of, integer_value
from psytrans.analysis.array_bounds import array_of
from psytrans.analysis.calls import returns_pointer, same_element
from psytrans.analysis.expression_effects import has_bindings, is_variable
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import Bounds, Shapes, UnknownShapeError
from psytrans.transformations.calls.array_views import subscripted_part
from psytrans.transformations.calls.body import needs_fresh_start
from psytrans.transformations.calls.values import length_of
from psytrans.transformations.primitives import expression


class Actual:
    """One dummy of a routine, and what a call gives it: None if it is absent."""

    def __init__(self, dummy: ir.Symbol, node: ir.DataNode | None, call: ir.Call) -> None:
        self.dummy, self.node, self.call = dummy, node, call
        routine = dummy.scope
        self.is_written = effects_of(routine.nodes).write_to(dummy) is not None
        places = [entity.parent for entity in dummy.declarations if isinstance(entity, ir.Entity)]
        self.declared_at = max((cast(ir.Node, place).position for place in places), default=0)
        self.is_pure = node is not None and not effects_of(node).writes
        self.is_designator = self._is_designator()
        is_array = self.is_designator and dummy.is_array and not dummy.has("allocatable", "pointer")
        is_array = is_array and cast(ir.Reference, node).components()[-1] is not None
        #: Those of the array that the actual is, or is part of.
        self.dimensions = self._dimensions(cast(ir.Reference, node)) if is_array else []
        #: Those of an array expression, if they can be told without evaluating it.
        self.extents: list[Form] | None = None
        if node is not None and self.is_pure and dummy.is_array and not self.is_designator:
            with suppress(UnknownShapeError):
                self.extents = Shapes().extents(node)

    def _is_designator(self) -> bool:
        """Whether the body can refer to the actual itself, and not to its value."""
        node = self.node
        if not isinstance(node, ir.Reference) or self.dummy.has("value"):
            return False
        indices = [index for part in node.path for index in part.indices]
        if any(not isinstance(index, ir.Range) and index.datatype.rank != 0 for index in indices):
            return False
        is_plain = isinstance(self.dummy.datatype, ir.ScalarType)
        return is_variable(node) or not (is_plain or self.is_written)

    def _dimensions(self, node: ir.Reference) -> Bounds:
        array = array_of(node, subscripted_part(node))
        # It is looked at from the call's scope, without becoming one of the call's children.
        return Shapes().bounds(array.preset(_parent=self.call)) if array.datatype.rank else []

    def dimensions_for(self, frozen: ir.Reference) -> Bounds:
        """`dimensions`, for the actual with temporaries in its subscripts."""
        return self._dimensions(frozen) if subscripted_part(frozen) else self.dimensions

    @cached_property
    def presence(self) -> ir.DataNode | None:
        """The test for whether it is present, if only the running program knows."""
        node = self.node
        if not self.dummy.has("optional") or not isinstance(node, ir.Reference):
            return None
        last, tests = node.components()[-1], []
        if type(node) is ir.Reference and node.symbol.has("optional"):
            tests.append("present(v)")
        # An unallocated or disassociated variable counts as absent.
        if last and not node.path[-1].indices and not self.dummy.has("allocatable", "pointer"):
            if last.has("allocatable"):
                tests.append("allocated(v)")
            if last.has("pointer"):
                tests.append("associated(v)")
        return expression(" .and. ".join(tests), v=node) if tests else None

    @property
    def is_passed_as_it_is(self) -> bool:
        """Whether PRESENT can be asked of the actual in place of the dummy."""
        test = self.presence
        return isinstance(test, ir.IntrinsicCall) and test.intrinsic is ir.Intrinsic.PRESENT

    def obstacles(self) -> Iterator[Obstacle]:
        node = self.node
        problem = self._problem(node) if node is not None else None
        if problem:
            code, words = problem
            yield Obstacle(code, node, f"the argument for '{self.dummy.name}' {words}")

    def _problem(self, node: ir.DataNode) -> tuple[str, str] | None:
        dummy = self.dummy
        if isinstance(dummy, ir.RoutineSymbol):
            return self._procedure_problem(node)
        if returns_pointer(node):
            return "pointer-result", "is the target of a pointer that a function returns"
        wanted, given = dummy.datatype, node.datatype
        if not dummy.is_known or wanted.rank is None or given.rank is None:
            return "unknown-type", "has a type that is not known; give its module's folder with -I"
        if dummy.has("volatile", "asynchronous"):
            return "argument-attribute", "would lose the VOLATILE or ASYNCHRONOUS attribute"
        last = node.components()[-1] if isinstance(node, ir.Reference) else None
        if wanted.rank and isinstance(last, ir.AssociateName) and last.scope.form != "associate":
            return "unknown-type", "has a type or rank that only a SELECT guard gives it"
        if dummy.has("class") != bool(last and last.has("class")) or (
            dummy.has("class") and not same_element(wanted.element, given.element)
        ):
            return self._polymorphism_problem()
        is_reset = dummy.intent is ir.Intent.WRITE and not dummy.has("allocatable", "pointer")
        if is_reset and needs_fresh_start(wanted.element):
            return "argument-attribute", "is reset on entry, as INTENT(OUT) of its type requires"
        if self.presence is not None and not self._is_seen_whole():
            return "absent-argument", "may itself be absent, and would have to be evaluated"
        is_text = wanted.category is ir.Category.CHARACTER
        if is_text and (self.is_designator or wanted.rank) and not self._has_same_length(node):
            return "argument-length", "may not have the length of the dummy"
        needs_dimensions = self.is_designator or not given.rank
        if wanted.rank and needs_dimensions and not self.dimensions:
            if not dummy.has("allocatable", "pointer"):
                return "array-shape", "is not an array whose bounds can be told"
        if self.is_designator:
            return self._variable_problem(cast(ir.Reference, node))
        if dummy.has("pointer", "allocatable", "class"):
            return "argument-attribute", "is not a variable, as the dummy's attributes need"
        if isinstance(wanted.element, ir.DataTypeSymbol):
            if has_bindings(wanted.element) or node.scope.symbol_table.resolve("assignment(=)"):
                words = "would be copied by an assignment that may be redefined"
                return "argument-attribute", words
        return None

    def _procedure_problem(self, node: ir.DataNode) -> tuple[str, str] | None:
        symbol = node.symbol if type(node) is ir.Reference else None
        if not isinstance(symbol, ir.Symbol) or not symbol.routines or self.dummy.has("pointer"):
            return "procedure-argument", "is not a routine whose interface is known"
        calls = [c for c in self.dummy.scope.walk(ir.Call) if c.routine.symbol is self.dummy]
        if any(any(call.argument_names) for call in calls):
            return "procedure-argument", "may name its own arguments differently"
        return None

    def _polymorphism_problem(self) -> tuple[str, str] | None:
        """Only the use of a data component is the same for two declared types."""
        for use in self.dummy.scope.walk(ir.Reference, declarations=True):
            if use.symbol is self.dummy:
                parts = use.components()
                if len(parts) == 1 or not isinstance(parts[1], ir.DataSymbol):
                    return "polymorphic-argument", "has another declared type than the dummy"
        return None

    def _is_seen_whole(self) -> bool:
        """Whether the actual can be bound without being evaluated on entry."""
        is_assumed = all(upper is ir.Extent.ATTRIBUTE for _, upper in self.dummy.shape)
        return self.is_designator and (is_assumed or self.dummy.has("allocatable", "pointer"))

    def _has_same_length(self, node: ir.DataNode) -> bool:
        if not self.is_designator:
            return False
        own, other = length_of(self.dummy.datatype), length_of(node.datatype)
        if isinstance(own, ir.Placeholder | ir.Range):
            return True
        variable = cast(ir.Reference, node)
        last = variable.components()[-1]
        if last is None or (variable.path[-1].indices and not last.is_array):
            return False  # A substring.
        lengths = [1 if length is None else integer_value(length) for length in (own, other)]
        return None not in lengths and lengths[0] == lengths[1]

    def _variable_problem(self, node: ir.Reference) -> tuple[str, str] | None:
        dummy, parts = self.dummy, [part for part in node.components() if part]
        is_target = any(part.has("target", "pointer") for part in parts)
        if dummy.has("pointer") and not parts[-1].has("pointer"):
            return "argument-attribute", "is not a pointer"
        if dummy.has("target") and not is_target:
            return "argument-attribute", "is not a TARGET"
        loops = [loop for loop in self.call.ancestors() if isinstance(loop, ir.Loop)]
        is_fixed = node.symbol.intent is ir.Intent.READ or node.symbol.has("protected")
        is_fixed = is_fixed and not any(part.has("pointer") for part in parts)
        if self.is_written and (is_fixed or any(loop.variable is node.symbol for loop in loops)):
            return "argument-attribute", "may not be changed here, and the routine may change it"
        is_dynamic = any(part.has("allocatable", "pointer") for part in parts)
        inquiry = Access(Variable.of(node), Mode.INQUIRE, node)
        for access in effects_of(self.call).writes if is_dynamic else ():
            holds = access.variable.holds(inquiry.variable) and access.inner is not None
            if holds and access.node is not node and access.conflicts_with(inquiry):
                return "moving-argument", "may be reallocated or reassociated during the call"
        return None
