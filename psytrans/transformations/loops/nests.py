"""What reordering the loops of a nest requires, and how their counters end."""

from collections.abc import Callable, Iterator, Sequence

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, early_exits
from psytrans.analysis.dependences import Instances
from psytrans.transformations.loops.iterations import Iterations
from psytrans.transformations.loops.legality import (
    loop_obstacles,
    order_free,
    perfect_nest,
    reversed_dependences,
    set_last_by,
)
from psytrans.transformations.loops.surroundings import assign, if_it_runs


def shape_obstacles(outer: ir.Loop, depth: int) -> Iterator[Obstacle]:
    """Why some loops are not a perfect nest in which every iteration runs."""
    nest = perfect_nest(outer)[:depth]
    if len(nest) < depth:
        reason = "this loop's body is not one loop and nothing else"
        advice = "separate the other statements with HoistTrans or LoopFissionTrans"
        yield Obstacle("imperfect-nest", nest[-1], reason, advice)
    for loop in nest:
        yield from loop_obstacles(loop)
        yield from early_exits(loop)


def reordering_obstacles(
    nest: Sequence[ir.Loop], when: Callable[[Instances], str], consequence: str, is_box: bool = True
) -> Iterator[Obstacle]:
    """The dependences that a new order reverses. In a box, the last iteration stays the last."""
    body, parts = [nest[-1].loop_body], [nest[-1]]
    ignore = [*(loop.variable for loop in nest), *order_free(parts, nest[0])]
    ignore += set_last_by(parts) if is_box else []
    return reversed_dependences([nest[0]], body, body, when, ignore, consequence)


def final_values(nest: Sequence[Iterations], live: Sequence[bool]) -> list[ir.Node]:
    """Statements that leave the live counters of a rectangular nest as it would."""
    if not any(live):
        return []
    inner = final_values(nest[1:], live[1:])
    own: list[ir.Node] = [assign(nest[0].counter, nest[0].final())] if live[0] else []
    return own + (if_it_runs(nest[0], inner) if inner else [])
