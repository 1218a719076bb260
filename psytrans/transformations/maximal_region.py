"""The base of the transformations that apply another to the longest runs that it accepts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.emit.waits import FOLLOWED, blocks_of
from psytrans.transformations.base import Transformation, TransformationError
from psytrans.transformations.region import RegionTrans, run_obstacles


@dataclass(eq=False, kw_only=True)
class MaximalRegionTrans(RegionTrans):
    """The base of the transformations that enclose the longest runs of statements that they can.

    A subclass sets the class attributes, whose names are those that PSyclone scripts use.
    """

    _transformation: ClassVar[type[Transformation]]
    #: What a region may hold, besides loops and branches of nothing else.
    _allowed_contiguous_statements: ClassVar[tuple[type[ir.Node], ...]] = ()
    #: If there are any, a region starts and ends with a statement that holds one of these.
    _required_nodes: ClassVar[tuple[type[ir.Node], ...]] = ()

    def check(self, nodes: list[ir.Statement]) -> Iterator[Obstacle]:
        return run_obstacles(nodes)

    def rewrite(self, nodes: list[ir.Statement]) -> list[Any]:
        return list(self._cover(nodes))

    def _node_allowed(self, node: ir.Node) -> bool:
        if isinstance(node, FOLLOWED):
            return all(self._node_allowed(n) for body in blocks_of(node) for n in body.nodes)
        return isinstance(node, self._allowed_contiguous_statements)

    def _is_required(self, node: ir.Node) -> bool:
        return not self._required_nodes or bool(node.walk(self._required_nodes))

    def _satisfies_minimum_region_rules(self, region: list[ir.Node]) -> bool:
        return self._is_required(region[0]) and self._is_required(region[-1])

    def _apply_to(self, region: list[ir.Node]) -> Any:
        return self._transformation().apply(region)

    def _cover(self, statements: Sequence[ir.Node]) -> Iterator[Any]:
        for is_allowed, group in groupby(tuple(statements), self._node_allowed):
            run = list(group)
            while run:
                count, made = self._longest_prefix(run) if is_allowed else (0, None)
                if count:
                    yield made
                elif not isinstance(run[0], ir.Directive):
                    for body in blocks_of(run[0]):
                        yield from self._cover(body.nodes)
                del run[: count or 1]

    def _longest_prefix(self, run: list[ir.Node]) -> tuple[int, Any]:
        for count in range(len(run), 0, -1):
            if self._satisfies_minimum_region_rules(run[:count]):
                try:
                    return count, self._apply_to(run[:count])
                except TransformationError:
                    continue
        return 0, None
