"""One direction of a grid: the loops that run along it, and its dimension in each array."""

from dataclasses import dataclass, field

from psytrans import psyir as ir
from psytrans.analysis import Access, Variable, effects_of, numeric_of, refuse
from psytrans.analysis.array_bounds import index_form
from psytrans.analysis.footprints import footprints_of
from psytrans.analysis.lasting import lasting
from psytrans.analysis.linear import Atom, Form
from psytrans.analysis.symbolic import counter_of
from psytrans.transformations.primitives import expression


@dataclass
class Axis:
    loops: set[ir.Loop] = field(default_factory=set)
    dimensions: dict[Variable, int] = field(default_factory=dict)

    def subscript(self, access: Access) -> ir.DataNode:
        """The scalar subscript that gives the row of an access."""
        at, indices = self.dimensions.get(access.variable), subscripts_of(access.node)
        if at is None or at >= len(indices) or indices[at].datatype.rank != 0:
            refuse("not-along-axis", access.node, f"{access} does not follow the loops being fused")
        return indices[at]

    def only_row(self, access: Access) -> ir.DataNode:
        """The same, for an access that is certain to reach no other row."""
        index = self.subscript(access)
        if not stays_in_row(access):
            refuse("not-along-axis", access.node, f"{access} may reach other rows")
        return index


def subscripts_of(node: ir.Node) -> list[ir.DataNode]:
    parts = node.path if isinstance(node, ir.Reference) else ()
    return [index for part in parts for index in part.indices]


def stays_in_row(access: Access) -> bool:
    """An element that is passed for an array gives the callee those that follow it."""
    if access.inner:
        return not access.inner.variable.symbol.is_array
    return access.is_exact and type(access.node.parent) is not ir.Call


def row_form(row: ir.DataNode | ir.Symbol) -> Form:
    """A row as a default integer, since MAX, MERGE and their like take only one kind at a time."""
    node = row if isinstance(row, ir.DataNode) else ir.Reference(row)
    form = index_form(node)
    kinds = {numeric_of(atom.node) for atom in form.atoms() if atom.node is not None}
    is_default = kinds <= {None, numeric_of(ir.INTEGER_TYPE)}
    return form if is_default else index_form(expression("int(row)", row=node))


def stepped_by(index: Form) -> tuple[Atom, int] | None:
    """The counter and the constant of a subscript such as `j - 1`."""
    if len(index.terms) != 1:
        return None
    ((atom, count),) = index.terms.items()
    return (atom, index.constant) if atom.kind == "counter" and count == 1 else None


def _links(statement: ir.Node) -> list[tuple[Variable, int, ir.Loop]]:
    """Which loop steps through which dimension of which array."""

    def find() -> list[tuple[Variable, int, ir.Loop]]:
        loops = {counter_of(loop): loop for loop in statement.walk(ir.Loop)}
        links = {
            (footprint.access.variable, dimension, loops[stepped[0]]): None
            for footprint in sorted(footprints_of([statement]), key=lambda f: not f.access.writes)
            for dimension, index in enumerate(footprint.indices)
            if (stepped := stepped_by(index)) and stepped[0] in loops
        }
        return list(links)

    return lasting(statement, "axis links", find)


def dimensions_along(loop: ir.Loop, statement: ir.Node) -> list[tuple[Variable, int]]:
    """The arrays that a loop of a statement steps through, with the dimension of each."""
    return [(variable, at) for variable, at, other in _links(statement) if other is loop]


def find_axis(statements: list[ir.Node], seeds: list[ir.Loop]) -> Axis:
    """Follow the direction of some loops from array to array. The stages then check this guess."""
    axis, links = Axis(set(seeds)), [link for statement in statements for link in _links(statement)]
    written = {
        access.variable for statement in statements for access in effects_of(statement).writes
    }
    blocked = {node for seed in seeds for node in (*seed.ancestors(), *seed.walk(ir.Loop))}

    def spread(chosen: list[tuple[Variable, int, ir.Loop]]) -> bool:
        size = len(axis.loops) + len(axis.dimensions)
        for variable, dimension, loop in chosen:
            if loop in axis.loops:
                axis.dimensions.setdefault(variable, dimension)
            elif axis.dimensions.get(variable) == dimension and loop not in blocked:
                axis.loops.add(loop)
                blocked.update(loop.ancestors(), loop.walk(ir.Loop))
        return len(axis.loops) + len(axis.dimensions) > size

    # Arrays that are only read may be read along any direction, so they count for less.
    binding = [link for link in links if link[0] in written]
    while spread(binding) or spread(links):
        pass
    return axis
