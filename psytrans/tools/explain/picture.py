"""The layout of the picture of what fused with what: the user's loops, joined to what does them."""

from collections.abc import Sequence
from typing import NamedTuple

from psytrans.tools.explain.report import LoopReport
from psytrans.tools.explain.sheet import Group

#: In pixels: from one of the user's loops to the next, and from one group to the next.
ROW, GROUP_ROW = 28, 48


class Picture(NamedTuple):
    """One routine's groups. Each number in `loops` and `joins` is the height of a box's middle."""

    routine: str
    height: int
    loops: list[tuple[LoopReport, int]]
    #: Each group with its number in the file, and its height.
    groups: list[tuple[int, Group, int]]
    #: The height of a loop, that of a group which does it, and that group's number.
    joins: list[tuple[int, int, int]]


def pictures_of(groups: Sequence[Group]) -> list[Picture]:
    by_routine: dict[str, list[tuple[int, Group]]] = {}
    for number, group in enumerate(groups):
        by_routine.setdefault(group.routine, []).append((number, group))
    return [_picture(routine, own) for routine, own in by_routine.items()]


def _picture(routine: str, groups: list[tuple[int, Group]]) -> Picture:
    """Groups go down in the order of the code, each beside the loops that it is first to do."""
    heights: dict[LoopReport, int] = {}
    placed, top = [], 0
    for number, group in groups:
        new = [loop for loop in group.members if loop not in heights]
        band = max(ROW * len(new), GROUP_ROW)
        first = top + (band - ROW * (len(new) - 1)) // 2
        heights |= {loop: first + ROW * at for at, loop in enumerate(new)}
        placed.append((number, group, top + band // 2))
        top += band + 6
    joins = [(heights[loop], y, number) for number, group, y in placed for loop in group.members]
    return Picture(routine, top, list(heights.items()), placed, joins)
