"""The bases of the transformations that work on a run of statements."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.emit.legality import region_obstacles
from psytrans.emit.waivers import is_waived
from psytrans.transformations.base import OptionError, Transformation


@dataclass(eq=False, kw_only=True)
class RegionTrans(Transformation):
    """The base of the transformations whose target is consecutive statements.

    They may be given as a list, as a Schedule or as one node.
    """

    #: If false, the user vouches for the statements that psytrans keeps as text.
    node_type_check: bool = True

    #: Nodes that the region may not hold, unless `node_type_check` is false.
    excluded_node_types: ClassVar[tuple[type[ir.Node], ...]] = ()

    def get_node_list(self, nodes: Any) -> list[ir.Node]:
        return list(nodes) if isinstance(nodes, Iterable) else [nodes]

    def check(self, nodes: list[ir.Statement]) -> Iterator[Obstacle]:
        yield from run_obstacles(nodes)
        for node in nodes if self.excluded_node_types else ():
            for inner in node.walk(self.excluded_node_types):
                reason = f"the region may not hold a {type(inner).__name__}"
                yield Obstacle("excluded-node", inner, reason, "pass node_type_check=False")

    def overrules(self, obstacle: Obstacle) -> bool:
        return obstacle.code == "excluded-node" and not self.node_type_check

    def rewrite(self, nodes: list[ir.Statement]) -> Any:
        """Make the change."""


@dataclass(eq=False, kw_only=True)
class ParallelRegionTrans(RegionTrans):
    """The base of the transformations that put one directive around statements."""

    #: Overrule the analysis.
    force: bool = False

    action = "enclose these statements"
    foreign_options = (
        *("collapse", "enable_reductions", "privatise_arrays", "reduction_ops", "reprod"),
        *("nowait", "verbose", "device_string", "ignore_dependencies_for", "force_private"),
    )

    @property
    def waiver(self) -> ir.Waiver:
        return ir.Waiver(self.force, not self.node_type_check)

    def directive(self) -> ir.RegionDirective:
        """A new directive, with no body yet."""
        raise NotImplementedError

    def check(self, nodes: list[ir.Statement]) -> Iterator[Obstacle]:
        directive = self.directive()
        yield from super().check(nodes)
        yield from region_obstacles(directive, nodes)

    def overrules(self, obstacle: Obstacle) -> bool:
        return super().overrules(obstacle) or is_waived(obstacle, self.waiver)

    def rewrite(self, nodes: list[ir.Statement]) -> ir.RegionDirective:
        return self.directive().preset(waiver=self.waiver).enclose(nodes)


def run_obstacles(nodes: Sequence[ir.Node]) -> Iterator[Obstacle]:
    """Why some nodes are not a run of executable statements that something can be put around."""
    first, body = nodes[0], nodes[0].parent
    is_executable = isinstance(body, ir.Schedule) and not isinstance(body, ir.Specification)
    if body is None or not is_executable or isinstance(first, ir.Routine):
        yield Obstacle("not-executable", first, "this is not an executable statement")
        return
    run = body.nodes[first.position : first.position + len(nodes)]
    if len(run) != len(nodes) or any(a is not b for a, b in zip(run, nodes, strict=True)):
        yield Obstacle("not-adjacent", first, "the statements are not consecutive")
    if isinstance(body.parent, ir.LoopDirective):
        reason = f"nothing may come between '{body.parent.spelling}' and its loop"
        yield Obstacle("bad-nesting", first, reason, "give the directive, loop.parent.parent")


def variable_names(option: str, value: Any) -> tuple[str, ...]:
    """An option that lists variables, by name or by symbol."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    if value is not None and not is_list:
        raise OptionError(f"'{option}' must be a list of variables' names, not {value!r}")
    return tuple(str(getattr(item, "name", item)).lower() for item in value or ())
