"""Keeping the directives that transformations have added true through a later change."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError
from psytrans.emit.legality import region_obstacles
from psytrans.emit.waivers import is_waived

Rewrite = TypeVar("Rewrite", bound=Callable[..., Any])


def keeping_directives(rewrite: Rewrite) -> Rewrite:
    """Make a `rewrite` refuse if a directive around or inside its targets no longer holds."""

    @wraps(rewrite)
    def checked(self: Any, *targets: ir.Node) -> Any:
        inside = [node for target in targets for node in ir.directives_in(target)]
        near = [n for n in (*targets[0].ancestors(), *inside) if isinstance(n, ir.RegionDirective)]
        sound = [directive for directive in near if _obstacle_to(directive) is None]
        root = targets[0].root
        created = rewrite(self, *targets)
        for directive in sound:
            if directive.root is root and (obstacle := _obstacle_to(directive)):
                raise ObstacleError(obstacle)
        return created

    return cast(Rewrite, checked)


def _obstacle_to(directive: ir.RegionDirective) -> Obstacle | None:
    # Its context is not looked at: an `omp do` may not have its parallel region yet.
    obstacles = region_obstacles(directive, directive.dir_body.nodes)
    return next((found for found in obstacles if not is_waived(found, directive.waiver)), None)
