"""The options that every transformation of a loop takes."""

from dataclasses import dataclass
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.transformations.base import Transformation, TransformationError


@dataclass(eq=False, kw_only=True)
class LoopTrans(Transformation):
    """The base of the transformations whose first target is a loop."""

    #: If false, the user vouches for the statements that psytrans keeps as text.
    node_type_check: bool = True
    #: If true, a refusal is also written as a comment above the loop.
    verbose: bool = False

    def overrules(self, obstacle: Obstacle) -> bool:
        nodes = (node for node in (obstacle.node, *obstacle.related) if node is not None)
        is_about_text = any(node.ancestor(ir.CodeBlock, include_self=True) for node in nodes)
        return not self.node_type_check and (is_about_text or obstacle.code == "opaque-statement")

    def _run(self, arguments: tuple[Any, ...], options: dict[str, Any], keep: bool) -> Any:
        try:
            return super()._run(arguments, options, keep)
        except TransformationError as refusal:
            loop = arguments[0] if arguments else None
            is_wanted = keep and options.get("verbose", self.verbose)
            if is_wanted and isinstance(loop, ir.Loop) and refusal.code != "read-only":
                reason = refusal.obstacle.reason if refusal.obstacle else str(refusal)
                loop.append_preceding_comment(f"{self.name} cannot {self.action}: {reason}")
            raise
