"""FORALL as loops. Each statement reads all its old values before it stores any."""

from collections.abc import Iterable

from psytrans import psyir as ir
from psytrans.analysis import (
    ObstacleError,
    carried_dependences,
    directive_obstacles,
    effects_of,
    refuse,
    refuse_any,
)
from psytrans.analysis.array_bounds import index_form
from psytrans.analysis.expression_effects import is_overloaded
from psytrans.analysis.shapes import triplet
from psytrans.transformations import primitives
from psytrans.transformations.arrays.expansion import Expansion, attempt


def expand_forall(expansion: Expansion, forall: ir.Forall) -> None:
    """The loops may still hold array assignments, WHERE and FORALL."""
    refuse_any(directive_obstacles([forall]))
    changes = effects_of(forall.body)
    for index in forall.indices:
        for bound in index.bounds.operands:
            effects = effects_of(bound)
            if effects.writes or effects.conflict_with(changes) or bound.walk(ir.Call):
                expansion.extract(bound, forall)
    nests = _Nests(expansion, forall)
    if not attempt(nests.write_if_independent, forall.body.nodes):
        if forall.mask and effects_of(forall.mask).conflict_with(changes):
            nests.store_mask(forall.mask)
        for statement in forall.body.nodes:
            if not attempt(nests.write_if_independent, [statement]):
                nests.write_through_temporary(statement)
    primitives.replace_statement(forall, [])


class _Nests:
    """Writes nests over a FORALL's indices, before it."""

    def __init__(self, expansion: Expansion, forall: ir.Forall) -> None:
        self.variables, self.forall, self.mask = expansion.variables, forall, forall.mask
        # The indices are private to the FORALL, so variables of those names keep their values.
        self.counters = {
            index.variable: self.variables.new(
                f"{index.variable.name}_idx", index.variable.datatype
            )
            for index in forall.indices
        }

    def write(self, statements: Iterable[ir.Node], is_masked: bool = True) -> list[ir.Loop]:
        body = [statement.copy(self.counters) for statement in statements]
        if self.mask and is_masked:
            body = [ir.IfBlock.create(self.mask.copy(self.counters), body)]
        loops = []
        for index in self.order():
            bounds = index.bounds
            limits = bounds.start.copy(), bounds.stop.copy(), bounds.step.copy()
            loops.append(ir.Loop.create(self.counters[index.variable], *limits, body))
            body = [loops[-1]]
        self.variables.declare(body, self.forall)
        primitives.insert_before(self.forall, body)
        return loops

    def order(self) -> list[ir.IndexRange]:
        """The indices, innermost first: as they come in the first target's subscripts."""
        named = [
            node.symbol
            for assignment in self.forall.walk(ir.Assignment)[:1]
            for node in assignment.lhs.walk(ir.Reference)
        ]
        places = {symbol: at for at, symbol in reversed(list(enumerate(named)))}
        return sorted(self.forall.indices, key=lambda index: places.get(index.variable, len(named)))

    def write_if_independent(self, statements: Iterable[ir.Node]) -> None:
        for loop in self.write(statements):
            for dependence in carried_dependences(loop, ignore=self.counters.values()):
                # One statement of a FORALL never stores an element twice.
                if dependence.first.node is not dependence.second.node:
                    raise ObstacleError(dependence.obstacle("overlap", "for different indices"))

    def temporary(self, root: str, datatype: ir.DataType) -> ir.Reference:
        """The element, for the current indices, of a new array."""
        extents, subscripts = [], []
        for index in self.order():
            bounds = index.bounds
            start, stop = index_form(bounds.start), index_form(bounds.stop)
            _, step, extent = triplet(start, stop, bounds.step)
            distance = index_form(ir.Reference(index.variable)) - start
            extents.append(extent)
            if step == 1:
                subscripts.append((distance + 1).expression())
            else:
                parts = {"d": distance.expression(), "s": bounds.step}
                subscripts.append(primitives.expression("d/s + 1", **parts))
        symbol = self.variables.array(root, datatype, extents, self.forall)
        return ir.ArrayReference(symbol, subscripts)

    def store_mask(self, mask: ir.DataNode) -> None:
        element = self.temporary("tmp_mask", ir.BOOLEAN_TYPE)
        self.write([ir.Assignment.create(element.copy(), mask.copy())], is_masked=False)
        self.mask = element

    def write_through_temporary(self, statement: ir.Node) -> None:
        if (
            not isinstance(statement, ir.Assignment)
            or statement.is_pointer
            or statement.lhs.datatype.rank != 0
            or is_overloaded(statement)
        ):
            refuse("overlap", statement, "this reads what it stores for other indices")
        element = self.temporary("tmp_value", statement.rhs.datatype)
        self.write([ir.Assignment.create(element.copy(), statement.rhs.copy())])
        self.write_if_independent([ir.Assignment.create(statement.lhs.copy(), element)])
