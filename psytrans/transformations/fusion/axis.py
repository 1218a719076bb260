"""One direction of a grid: the loops that run along it, and its dimension in each array."""

from dataclasses import dataclass, field

from psytrans import psyir as ir
from psytrans.analysis import Variable, effects_of
from psytrans.analysis.footprints import Footprint, footprints_of
from psytrans.analysis.linear import Atom, Form
from psytrans.analysis.symbolic import counter_of


@dataclass
class Axis:
    loops: set[ir.Loop] = field(default_factory=set)
    dimensions: dict[Variable, int] = field(default_factory=dict)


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
            for footprint in sorted(footprints_of([statement]), key=_reads_last)
            for dimension, index in enumerate(footprint.indices)
            if (stepped := stepped_by(index)) and stepped[0] in loops
        }
        return list(links)

    return statement.root.cached(("axis links", statement), find)


def _reads_last(footprint: Footprint) -> bool:
    return not footprint.access.writes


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
