"""Expanding statements: what has to be computed first, and then the loops themselves."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVarTuple

from psytrans import psyir as ir
from psytrans.analysis import ObstacleError, Variable, effects_of, may_overlap, refuse
from psytrans.analysis.calls import same_element
from psytrans.analysis.expression_effects import is_overloaded
from psytrans.analysis.linear import Form
from psytrans.analysis.shapes import Shapes, array_part, dimension_of, is_elemental
from psytrans.errors import GenerationError, SymbolError
from psytrans.transformations import primitives
from psytrans.transformations.arrays import reductions
from psytrans.transformations.arrays.blocks import Block, Position, offset_of
from psytrans.transformations.arrays.edges import split_nest
from psytrans.transformations.arrays.elements import Definitions, Elements
from psytrans.transformations.arrays.operands import (
    LOCATIONS,
    Use,
    is_reduction,
    is_stored_first,
    needs_own_nest,
    operands_of,
    require_rank,
)
from psytrans.transformations.arrays.overlaps import accesses_of, overtaken_access
from psytrans.transformations.arrays.reallocation import (
    is_reallocated,
    keeps_its_shape,
    reallocation,
)
from psytrans.transformations.arrays.variables import Variables

_Arguments = TypeVarTuple("_Arguments")


def attempt(change: Callable[[*_Arguments], object], *arguments: *_Arguments) -> bool:
    """Make a change if it can be made, and otherwise leave the tree as it is."""
    try:
        with ir.transaction():
            change(*arguments)
    except (ObstacleError, GenerationError, SymbolError):
        return False
    return True


def created_by(
    change: Callable[[], object], statement: ir.Node, fused: Iterable[ir.Node] = ()
) -> list[ir.Node]:
    """Change a statement, and return the new ones that stand around it or in its place.

    They are derived from it, as it was, and from any others that are fused into it.
    """
    body = statement.parent
    assert body is not None
    before = set(body.nodes)
    is_replaced = statement.is_simple or isinstance(statement, ir.Where | ir.Forall)
    original = statement.copy() if is_replaced else statement
    change()
    created = [node for node in body.nodes if node not in before]
    primitives.note_origin(created, [*fused, original])
    return created


class Expansion:
    """Turns the array syntax of statements in one scope into loops, or raises ObstacleError."""

    def __init__(
        self,
        near: ir.Node,
        split_edges: bool = False,
        definitions: Definitions | None = None,
        shapes: Shapes | None = None,
    ) -> None:
        self.shapes, self.split_edges = shapes or Shapes(), split_edges
        self.variables = Variables(near, self.shapes)
        self.elements = Elements(self.shapes, definitions or {})

    # Writing

    def block(self, statement: ir.Node) -> Block:
        around = [node.variable for node in statement.ancestors() if isinstance(node, ir.Loop)]
        return Block(self.variables, around)

    def replace(self, statement: ir.Statement, block: Block) -> None:
        nodes = block.finished()
        self.variables.declare(nodes, statement)
        primitives.replace_statement(statement, nodes)

    def nest(
        self, statement: ir.Statement, over: ir.DataNode, body: Callable[[Block, Position], None]
    ) -> None:
        """Replace a statement by loops through the elements of an array."""
        block, bounds = self.block(statement), self.elements.loop_bounds(over)
        if self.split_edges and not isinstance(statement, ir.Call):
            split_nest(block, bounds, body)
        else:
            with block.nest(bounds) as (inner, position):
                body(inner, position)
        self.replace(statement, block)

    def store(self, assignment: ir.Assignment, block: Block, position: Position) -> None:
        value = self.elements.at(assignment.rhs, position, block)
        block.assign(self.elements.at(assignment.lhs, position, block), value)

    # Computing parts first

    def extract(self, node: ir.DataNode, statement: ir.Statement) -> ir.Assignment:
        """Move an expression into a new assignment before its statement. Nothing is expanded."""
        datatype, rank = node.datatype, node.datatype.rank
        if isinstance(node.parent, ir.Range) and node.datatype.category is None:
            datatype, rank = ir.INTEGER_TYPE, 0
        root = f"{node.routine.name.lower()}_value" if isinstance(node, ir.Call) else "tmp_value"
        if not rank:
            symbol = self.variables.new(root, datatype)
            self.variables.declare([ir.Reference(symbol)], statement)
        elif operands_of(node) is None:
            symbol = self.variables.allocatable(root, datatype, rank, statement)
        else:
            symbol = self.variables.array(root, datatype, self.shapes.extents(node), statement)
        node.replace_with(ir.Reference(symbol))
        assignment = ir.Assignment.create(ir.Reference(symbol), node)
        primitives.insert_before(statement, [assignment])
        return assignment

    def compute_first(self, node: ir.DataNode, statement: ir.Statement) -> None:
        """Extract a settled array expression or a scalar, and expand what can be expanded."""
        is_opaque = not node.datatype.rank or operands_of(node) is None
        assignment = self.extract(node, statement)
        if is_opaque:
            self.within(assignment)
        else:
            self._fill(assignment)

    def settle(
        self, node: ir.DataNode, statement: ir.Statement, written: Iterable[ir.Reference] = ()
    ) -> None:
        """Leave operands that can be evaluated any number of times, an element at a time."""
        written = list(written)
        for operand, use in operands_of(node) or ():
            if isinstance(operand, ir.Range):
                for bound in operand.operands:
                    self._settle_scalar(bound, statement, written)
            elif use is not Use.SHAPE:
                self.settle_operand(operand, statement, written, use)
            elif isinstance(operand, ir.ArrayConstructor):
                self.settle(operand, statement, written)

    def settle_operand(
        self,
        node: ir.DataNode,
        statement: ir.Statement,
        written: list[ir.Reference],
        use: Use = Use.ALIGNED,
    ) -> None:
        require_rank(node)
        if not node.datatype.rank:
            self._settle_scalar(node, statement, written)
            return
        if isinstance(statement, ir.Where) and is_elemental(node) and operands_of(node) is None:
            refuse("unsupported-form", node, "it could only be computed whole, ignoring the mask")
        self.settle(node, statement, written)
        if is_stored_first(node, use):
            self.compute_first(node, statement)

    def _settle_scalar(
        self, node: ir.DataNode, statement: ir.Statement, written: list[ir.Reference]
    ) -> None:
        if isinstance(node, ir.Literal | ir.Placeholder):
            return
        if type(node) is ir.Reference and node.symbol.has("optional"):
            return  # It may be absent. If the statement changes it, that counts as an overlap.
        effects = effects_of(node)
        is_changed = any(a.reads for t in written for a in effects.touching(Variable.of(t)))
        if is_changed or effects.writes or (effects.accesses and _is_laborious(node)):
            self.compute_first(node, statement)

    # Assignments

    def assignment(self, statement: ir.Assignment) -> None:
        """Expand an assignment to an array."""
        target = target_of(statement)
        if statement.rhs.datatype.rank and operands_of(statement.rhs) is None:
            reason = "this value has to be computed whole, so a loop would only copy it again"
            refuse("not-elementwise", statement.rhs, reason)
        self.settle_target(target, statement, [target])
        if statement.rhs.datatype.rank:
            self.settle(statement.rhs, statement, [target])
        else:
            self._settle_scalar(statement.rhs, statement, [target])
        if is_reallocated(statement) and not keeps_its_shape(statement, self.elements):
            self._reallocate(statement, target)
        if overtaken_access(statement, [target], [statement.rhs], self.elements):
            self._through_temporary(statement)
        self._fill(statement)

    def settle_target(
        self, target: ir.Reference, statement: ir.Statement, written: list[ir.Reference]
    ) -> None:
        self.settle(target, statement, written)
        for index in target.path[array_part(target)].indices:
            if index.datatype.rank and not isinstance(index, ir.Range):
                if self.mentions(index, written):
                    self.compute_first(index, statement)

    def mentions(self, node: ir.DataNode, targets: list[ir.Reference]) -> bool:
        accesses = [access for access, _ in accesses_of([node], self.elements)]
        return any(may_overlap(a.variable, Variable.of(t)) for a in accesses for t in targets)

    def _through_temporary(self, statement: ir.Assignment) -> None:
        if not statement.rhs.datatype.rank:
            refuse("overlap", statement.rhs, "the assignment may change this optional argument")
        self.compute_first(statement.rhs, statement)

    def _reallocate(self, statement: ir.Assignment, target: ir.Reference) -> None:
        value = statement.rhs
        is_whole = isinstance(value, ir.Reference) and not value.path[-1].indices
        if self.mentions(value, [target]):
            if is_whole:
                refuse("overlap", value, "this may be the very array that is to be reallocated")
            self.compute_first(value, statement)
            # The temporary's extents were worked out from bounds that are about to change.
            assert isinstance(statement.rhs, ir.Reference)
            del self.shapes.allocated[statement.rhs.symbol]
        primitives.insert_before(statement, reallocation(statement, self.shapes))

    def _fill(self, statement: ir.Assignment) -> None:
        """Write the loops of an assignment that is settled, and in which nothing overlaps."""
        target, value, block = statement.lhs, statement.rhs, self.block(statement)
        if isinstance(value, ir.ArrayConstructor):
            self._item_by_item(value, target, block)
        elif not isinstance(value, ir.IntrinsicCall) or not needs_own_nest(value):
            self.nest(statement, target, partial(self.store, statement))
            return
        elif value.intrinsic in LOCATIONS and dimension_of(value) is None:
            reductions.locate(self.elements, value, target, block)
        elif same_element(target.datatype.element, value.datatype.element) and _is_direct(target):
            extents = self.shapes.extents(value)
            new_array = partial(self.variables.array, extents=extents, statement=statement)
            reductions.reduce_by_columns(self.elements, value, target, block, new_array)
        else:
            self.compute_first(value, statement)
            self._fill(statement)
            return
        self.replace(statement, block)

    def _item_by_item(self, value: ir.DataNode, target: ir.DataNode, block: Block) -> None:
        from_item = Form(0)
        for item in value.operands:
            with block.nest(self.elements.loop_bounds(item)) as (inner, position):
                offset = from_item + offset_of(position, self.shapes.extents(item))
                element = self.elements.at(item, position, inner)
                inner.assign(self.elements.at(target, [offset], inner), element)
            from_item += self.shapes.length((item,))

    # Array operations within other statements

    def reduction(self, node: ir.IntrinsicCall) -> None:
        """Expand a reduction, wherever it stands."""
        statement = primitives.evaluation_point(node)
        if operands_of(node) is None:
            reason = "its type or DIM is not known, or one of its arguments may be absent"
            refuse("unsupported-form", node, reason)
        if node.datatype.rank:
            self._array_operand(node, statement)
            return
        if not (isinstance(statement, ir.Assignment) and self._accumulates(statement, node)):
            statement = self.extract(node, statement)
        self.settle(node, statement)
        block, target = self.block(statement), statement.lhs
        reductions.reduced(self.elements, node, [], block, lambda _: target.copy())
        self.replace(statement, block)

    def _accumulates(self, statement: ir.Assignment, node: ir.DataNode) -> bool:
        """Whether a reduction can be computed in the variable that it is assigned to."""
        target = statement.lhs
        if statement.rhs is not node or type(target) is not ir.Reference or not _is_direct(target):
            return False
        if target.symbol.has("allocatable", "pointer") or effects_of(node).writes:
            return False
        is_alike = bool(same_element(target.datatype, node.datatype))
        return target.symbol in self.variables or (is_alike and not self.mentions(node, [target]))

    def _array_operand(self, node: ir.DataNode, statement: ir.Statement) -> None:
        if isinstance(statement, ir.Assignment) and statement.rhs is node:
            self.assignment(statement)
            return
        if not isinstance(statement, ir.Assignment | ir.Call) or _may_jump(statement):
            # A temporary has to be freed after the statement, so that must be a simple one.
            outer = [n for n in node.ancestors() if n.is_descendant_of(statement)]
            scalars = (n for n in outer if isinstance(n, ir.DataNode) and n.datatype.rank == 0)
            whole = next(scalars, None)
            if whole is None:
                refuse("no-evaluation-point", node, "a temporary could not be freed after this")
            statement = self.extract(whole, statement)
        self.settle(node, statement)
        self.compute_first(node, statement)

    def within(self, statement: ir.Node) -> None:
        """Expand as many as possible of a statement's reductions and array arguments."""
        waiting = [part for part in statement.nodes if isinstance(part, ir.DataNode)][::-1]
        while waiting:
            node = waiting.pop()
            if isinstance(node, ir.CodeBlock | ir.ImpliedDo) or not node.nodes:
                continue
            if isinstance(node, ir.IntrinsicCall) and node.intrinsic.is_inquiry:
                continue
            if not (_is_worth_expanding(node) and attempt(self._part, node)):
                waiting += node.operands[::-1]

    def _part(self, node: ir.DataNode) -> None:
        if isinstance(node, ir.IntrinsicCall) and is_reduction(node):
            self.reduction(node)
        else:
            self._array_operand(node, primitives.evaluation_point(node))

    def elemental_call(self, call: ir.Call) -> None:
        """Expand the call of an elemental subroutine on arrays."""
        if operands_of(call) is None:
            refuse("unsupported-form", call, "one of its arguments may be absent")
        writes, inputs = effects_of(call).writes, effects_of(call.arguments)
        changed = {access.node for access in writes}
        written = [a for a in call.arguments if a in changed and isinstance(a, ir.Reference)]
        if not all(target.datatype.rank for target in written):
            refuse("side-effect", call, "it may change a scalar argument")
        if any(access.node is call and inputs.touching(access.variable) for access in writes):
            refuse("side-effect", call, "it may change what its own arguments are made from")
        for argument in call.arguments:
            if argument in changed:
                assert isinstance(argument, ir.Reference)
                self.settle_target(argument, call, written)
            else:
                self.settle_operand(argument, call, written)
        if access := overtaken_access(call, written, [call], self.elements):
            refuse("overlap", access.node, "the call may change this at another position first")
        over = next(argument for argument in (*written, *call.arguments) if argument.datatype.rank)
        self.nest(call, over, lambda block, at: block.add(self.elements.applied(call, at, block)))


def target_of(statement: ir.Assignment) -> ir.Reference:
    """The array that an assignment stores in, if it can be stored an element at a time."""
    target = statement.lhs
    require_rank(target)
    if statement.is_pointer or not target.datatype.rank or not isinstance(target, ir.Reference):
        refuse("not-array-assignment", statement, "this does not assign to an array")
    require_rank(statement.rhs)
    if is_overloaded(statement):
        refuse("defined-assignment", statement, "this assignment may call a routine of its own")
    may_be_text = statement.rhs.datatype.category in (None, ir.Category.CHARACTER)
    if target.datatype.category is None and may_be_text:
        last = target.components()[-1]
        if len(target.path[-1].indices) == 1 and not (last and last.is_known):
            reason = "it is not known whether this is a section or a substring"
            refuse("unknown-rank", target, reason, "give the folders of its modules with -I")
    return target


def _is_direct(target: ir.DataNode) -> bool:
    return isinstance(target, ir.Reference) and not target.symbol.has("volatile", "asynchronous")


def _may_jump(statement: ir.Statement) -> bool:
    return any(jump.kind != "stop" for jump in effects_of(statement).jumps)


def _is_laborious(node: ir.DataNode) -> bool:
    """Whether a scalar takes more than a few operations, so that a loop should not repeat it."""
    for part in node.walk((ir.Call, ir.CodeBlock)):
        if not isinstance(part, ir.IntrinsicCall):
            return True
        if not (part.intrinsic.is_elemental or part.intrinsic.is_inquiry):
            return True
    return False


def _is_worth_expanding(node: ir.DataNode) -> bool:
    is_argument = type(node.parent) is ir.Call and not isinstance(node, ir.Reference)
    if not is_reduction(node) and not (is_argument and node.datatype.rank):
        return False
    return operands_of(node) is not None and bool(effects_of(node).accesses)
