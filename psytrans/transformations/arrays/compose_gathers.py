"""ComposeGathersTrans."""

from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.analysis import effects_of, refuse
from psytrans.analysis.array_bounds import Bounds, index_form
from psytrans.analysis.calls import same_element
from psytrans.analysis.expression_effects import is_whole
from psytrans.analysis.linear import Atom, Form
from psytrans.analysis.shapes import (
    Shapes,
    dimension_of,
    elemental_operands,
    is_elemental,
    with_subscripts,
)
from psytrans.psyir import Intrinsic, Operator
from psytrans.transformations import primitives
from psytrans.transformations.arrays.allocation import remove_unused, takes_bounds
from psytrans.transformations.arrays.blocks import binary, call, variable
from psytrans.transformations.arrays.elements import Definitions
from psytrans.transformations.arrays.expansion import Expansion, attempt
from psytrans.transformations.arrays.fuse_array_expressions import bodies_in
from psytrans.transformations.arrays.operands import GATHERS, operands_of
from psytrans.transformations.arrays.substitution import Substitution, substitutions_in
from psytrans.transformations.base import Transformation


@dataclass
class ComposeGathersTrans(Transformation):
    """Compose gathers, within statements and through temporaries. The result is array syntax.

    t = transpose(a(:, 2:))
    b = t(:, k) + reshape(reshape(c, [m, n]), [m*n])     ->     b = a(k, 2:) + c
    """

    action = "compose the gathers"

    def rewrite(self, node: ir.Schedule | ir.Container) -> list[ir.Node]:
        changed: list[ir.Node] = []
        for body in bodies_in(node):
            temporaries = []
            # Each is planned afresh, as the plan for one counts on its readers' having gone.
            kept: set[ir.Node] = set()
            while substitutions := substitutions_in(body, kept, once=True):
                last = substitutions[0]
                if attempt(_substitute, last):
                    temporaries.append(last.uses[0].symbol)
                    changed += [evaluation.root for evaluation in last.evaluations]
                else:
                    kept.add(last.definition)
            remove_unused(temporaries)
            for statement in body:
                if isinstance(statement, ir.Assignment | ir.Where) and _compose_in(statement):
                    changed.append(statement)
        return [statement for statement in dict.fromkeys(changed) if statement.parent]


def _substitute(substitution: Substitution) -> None:
    definition = substitution.definition
    value = definition.rhs
    if not same_element(definition.lhs.datatype.element, value.datatype.element):
        refuse("conversion", definition, "the assignment converts the value")
    if not value.datatype.rank:
        refuse("not-elementwise", definition, "the value is a scalar")
    for use in substitution.uses:
        _put(use, value.copy() if is_whole(use) else _as_sections(use, {use: definition}))
    primitives.replace_statement(definition, [])


def _put(old: ir.DataNode, new: ir.DataNode) -> None:
    """Replace an array by an equal one, in a way that no one can tell."""
    parent = old.parent
    # Parentheses keep the compiler from regrouping, and a whole array from passing on its bounds.
    if isinstance(new, ir.Operation) and isinstance(parent, ir.Operation):
        new = ir.parenthesise(new)
    elif isinstance(parent, ir.Assignment) and takes_bounds(parent):
        if Shapes().lower_bounds(old) != Shapes().lower_bounds(new):
            refuse("reallocation", old, "the target may take its bounds")
    old.replace_with(new)


def _compose_in(statement: ir.Statement) -> bool:
    if statement.directives or (isinstance(statement, ir.Assignment) and statement.is_pointer):
        return False
    changed = False
    for node in reversed(statement.walk(ir.IntrinsicCall, stop_type=(ir.ImpliedDo, ir.CodeBlock))):
        if node.intrinsic in GATHERS and node.is_descendant_of(statement):
            if operands_of(node) is not None and not effects_of(node).writes:
                changed |= attempt(_compose, node) or attempt(_merge, node)
    return changed


def _gathers_in(node: ir.DataNode) -> int:
    return sum(part.intrinsic in GATHERS for part in node.walk(ir.IntrinsicCall))


def _compose(node: ir.IntrinsicCall) -> None:
    if type(node.parent) is ir.Call and not is_elemental(node.parent):
        refuse("whole-array-needed", node, "a routine would be passed a variable for a value")
    if isinstance(node.parent, ir.IntrinsicCall) and node.parent.intrinsic.is_inquiry:
        refuse("whole-array-needed", node, "an inquiry could tell a variable from a value")
    simpler = _as_sections(node, {})
    if _gathers_in(simpler) >= _gathers_in(node):
        refuse("no-gain", node, "it cannot be written with fewer gathers")
    _put(node, simpler)


def _merge(node: ir.IntrinsicCall) -> None:
    """Make one RESHAPE of two, or one CSHIFT of two along the same dimension."""
    outer = node.by_name
    inner = next(iter(outer.values()))
    if not isinstance(inner, ir.IntrinsicCall) or inner.intrinsic is not node.intrinsic:
        refuse("no-gain", node, "its operand is not a gather of the same kind")
    own, is_aligned = inner.by_name, (dimension_of(node) or 0) == (dimension_of(inner) or 0)
    if node.intrinsic is Intrinsic.RESHAPE and len(own) == 2 and "pad" not in outer:
        inner.replace_with(own["source"].copy())
        attempt(_compose, node)
    elif node.intrinsic is Intrinsic.CSHIFT and is_aligned:
        shifts = outer["shift"], own["shift"]
        total = binary(Operator.ADD, *(shift.copy() for shift in shifts))
        shifts[0].replace_with(total if total.datatype.rank else index_form(total).expression())
        inner.replace_with(own["array"].copy())
        attempt(_compose, node)
    else:
        refuse("no-gain", node, "the two do not make one")


def _as_sections(node: ir.DataNode, definitions: Definitions) -> ir.DataNode:
    """An equal expression whose only gathers are sections, TRANSPOSE and SPREAD of variables.

    It is the element at a general position, with each subscript turned back into a triplet.
    """
    statement = primitives.enclosing_statement(node)
    expansion = Expansion(statement, definitions=definitions)
    bounds = [(Form(1), extent) for extent in expansion.shapes.extents(node)]
    with expansion.block(statement).nest(bounds) as (block, position):
        element = expansion.elements.at(node, position, block)
    if isinstance(element, ir.Reference) and element.symbol in expansion.variables:
        # The value of a definition, which needs no variable here.
        last = block.statements.pop()
        element = last.rhs.copy() if isinstance(last, ir.Assignment) else element
    lifter = _Lifter([next(iter((index + 1).terms)) for index in position], bounds)
    lifted = lifter.lift(element)
    is_new = any(used.symbol in expansion.variables for used in lifted.walk(ir.Reference))
    if is_new or lifted.datatype.rank != len(bounds) or block.finished():
        refuse("no-gain", node, "its subscripts are not triplets")
    return lifted


class _Lifter:
    """Turns an element, in terms of some counters, into the array of all such elements."""

    def __init__(self, counters: list[Atom], bounds: Bounds) -> None:
        self.counters, self.extents = counters, [upper for _, upper in bounds]

    def dimensions(self, node: ir.DataNode) -> list[int]:
        named = (next(iter(variable(used.symbol).terms)) for used in node.walk(ir.Reference))
        return [self.counters.index(atom) for atom in named if atom in self.counters]

    def lift(self, node: ir.DataNode, is_subscript: bool = False) -> ir.DataNode:
        dimensions = self.dimensions(node)
        if not dimensions:
            return node.copy()
        if is_elemental(node):
            lifted = node.copy()
            for operand in elemental_operands(lifted):
                operand.replace_with(self.lift(operand, is_subscript))
            return lifted
        if not isinstance(node, ir.Reference) or not node.path[-1].indices:
            refuse("no-gain", node, "this is not an element of an array")
        indices = node.path[-1].indices
        dimensions = [d for index in indices for d in dict.fromkeys(self.dimensions(index))]
        subscripts = [self._subscript(index) for index in indices]
        array: ir.DataNode = with_subscripts(node, len(node.path) - 1, subscripts)
        if array.datatype.rank != len(dimensions) or len(set(dimensions)) != len(dimensions):
            refuse("no-gain", node, "its subscripts are not independent")
        if is_subscript:
            return array
        if dimensions != sorted(dimensions):
            if len(dimensions) > 2:
                refuse("no-gain", node, "TRANSPOSE cannot put its dimensions in order")
            array = call(Intrinsic.TRANSPOSE, array)
        for at, extent in enumerate(self.extents):
            if at not in dimensions:
                array = call(Intrinsic.SPREAD, array, ir.integer(at + 1), extent.expression())
        return array

    def _subscript(self, index: ir.DataNode) -> ir.DataNode:
        dimensions = set(self.dimensions(index))
        if len(dimensions) != 1:
            return index.copy()
        at, form = dimensions.pop(), index_form(index)
        counter = self.counters[at]
        step = form.terms.get(counter, 0)
        if not step or self.dimensions((form - Form(counter) * step).expression()):
            return self.lift(index, is_subscript=True)
        start, stop = (form.substituted({counter: end}) for end in (Form(1), self.extents[at]))
        return ir.Range.create(start.expression(), stop.expression(), ir.integer(step))
