"""The options that every transformation of a loop takes."""

from dataclasses import dataclass
from typing import Any

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.transformations.base import OptionError, Transformation, TransformationError

_MOST_COPIES = 256


@dataclass(eq=False, kw_only=True)
class VerboseTrans(Transformation):
    """The base of the transformations that can leave the reason for a refusal in the code."""

    #: If true, a refusal is also written as a comment above the first target's statement.
    verbose: bool = False

    def _run(self, arguments: tuple[Any, ...], options: dict[str, Any], keep: bool) -> Any:
        try:
            return super()._run(arguments, options, keep)
        except TransformationError as refusal:
            target = arguments[0] if arguments else None
            is_wanted = keep and options.get("verbose", self.verbose)
            if is_wanted and isinstance(target, ir.Node) and refusal.code != "read-only":
                reason = refusal.obstacle.reason if refusal.obstacle else str(refusal)
                for node in target.ancestors(include_self=True):
                    if isinstance(node, ir.Statement) and node.is_statement:
                        node.append_preceding_comment(f"{self.name} cannot {self.action}: {reason}")
                        break
            raise


@dataclass(eq=False, kw_only=True)
class LoopTrans(VerboseTrans):
    """The base of the transformations whose first target is a loop."""

    #: If false, the user vouches for the statements that psytrans keeps as text.
    node_type_check: bool = True

    def overrules(self, obstacle: Obstacle) -> bool:
        nodes = (node for node in (obstacle.node, *obstacle.related) if node is not None)
        is_about_text = any(node.ancestor(ir.CodeBlock, include_self=True) for node in nodes)
        return not self.node_type_check and (is_about_text or obstacle.code == "opaque-statement")

    def require_copies(self, option: str, value: Any, minimum: int = 1) -> None:
        """Check an option that says how many times some code is written out."""
        self.require_whole_number(option, value, minimum)
        if value > _MOST_COPIES:
            raise OptionError(
                f"{self.name}: '{option}' must be at most {_MOST_COPIES}, not {value}"
            )
