"""The elements that a kernel is certain to reach, so that a host can check that they exist."""

from collections import defaultdict
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.analysis import Mode
from psytrans.lowering.algebra import trip_count
from psytrans.lowering.code import Expr
from psytrans.lowering.places import Place
from psytrans.lowering.plan import Buffer, Offload
from psytrans.lowering.reach import Box, Reach


class Demand(NamedTuple):
    """If each count of `trips` is positive, the kernel reaches the faces of each array's box."""

    trips: list[Expr]
    boxes: list[tuple[Place, Box]]


def demands_of(offload: Offload) -> list[Demand]:
    reach = Reach(offload.node)
    arguments = offload.main.arguments
    places = {a.place.variable: a.place for a in arguments if isinstance(a, Buffer)}
    uses: dict[tuple[ir.Loop, ...], dict[Place, list[ir.Reference]]] = defaultdict(dict)
    for access in reach.effects.accesses:
        place, node = places.get(access.variable), access.node
        if place is None or access.mode is Mode.INQUIRE or not isinstance(node, ir.Reference):
            continue
        if place.array is place.symbols[-1] and reach.is_certain(access):
            loops = tuple(loop for loop in offload.node.walk(ir.Loop) if _repeats(loop, node))
            uses[loops].setdefault(place, []).append(node)
    demands = []
    for loops, references in uses.items():
        trips = [_trips(loop, reach) for loop in loops]
        boxes = [
            (place, reach.box([node.path[-1].indices for node in nodes], place.rank))
            for place, nodes in references.items()
        ]
        if None not in trips:
            demands.append(Demand(list(filter(None, trips)), boxes))
    return demands


def _repeats(loop: ir.Loop, node: ir.Node) -> bool:
    return node.is_descendant_of(loop.loop_body)


def _trips(loop: ir.Loop, reach: Reach) -> Expr | None:
    start, stop, step = map(reach.fixed, (loop.start_expr, loop.stop_expr, loop.step_expr))
    return trip_count(start, stop, step) if start and stop and step else None
