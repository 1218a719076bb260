"""Why something cannot be done: the place, the user's text, the reason and a way forward."""

import re
from dataclasses import dataclass

from psytrans import psyir as ir
from psytrans.errors import PsytransError

_MAX_QUOTED_LINES = 4


@dataclass(frozen=True, eq=False)
class Obstacle:
    """One reason to refuse."""

    #: A short, stable name for the kind of obstacle, such as "reversed-dependence".
    code: str
    node: ir.Node | None
    reason: str
    advice: str = ""
    #: The other nodes involved, such as the first of two accesses that conflict.
    related: tuple[ir.Node, ...] = ()
    #: False if the obstacle could merely not be ruled out.
    proven: bool = True
    #: The variable concerned, for options that let a user overrule the analysis for it.
    symbol: ir.Symbol | None = None

    def explain(self, headline: str, subject: ir.Node | None = None) -> str:
        """The whole message. `subject` gives the place if the obstacle itself has none."""
        place = (self.node and self.node.location) or (subject and subject.location)
        lines = [f"{place}: " * bool(place) + f"{headline} [{self.code}]"]
        for node in dict.fromkeys(filter(None, (*self.related, self.node or subject))):
            lines += quote(node, place.path if place else "")
        reason = self.reason[:1].upper() + self.reason[1:].rstrip(".")
        lines.append(f"{reason}." if self.proven else f"Could not be ruled out: {self.reason}.")
        return "\n".join([*lines, f"Try: {self.advice.rstrip('.')}."] if self.advice else lines)


class RefusalError(PsytransError):
    """Something that psytrans will not do, because it cannot be shown to be right."""

    def __init__(self, message: str, obstacle: Obstacle | None = None) -> None:
        super().__init__(message)
        self.obstacle = obstacle

    @property
    def code(self) -> str:
        return self.obstacle.code if self.obstacle else ""


class ObstacleError(Exception):
    """Carries an obstacle out of deep code, to the caller that words the refusal."""

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle.reason)
        self.obstacle = obstacle


def quote(node: ir.Node, path: str) -> list[str]:
    """The lines of a node's statement, with an expression underlined."""
    statements = (
        n for n in node.ancestors(True) if n.source or n.parent is None or n.parent.holds_statements
    )
    statement = next(statements)
    source = statement.source
    if source is None:
        return (
            [f"  new | {statement.debug_string().strip().splitlines()[0]}"]
            if statement.debug_string().strip()
            else []
        )
    first, text = source, source.text
    while first.follows:
        first = first.follows
        text = first.text + text
    lines = text.rstrip().expandtabs().splitlines()
    marked = None
    if isinstance(node, ir.DataNode) and node is not statement:
        letters = map(re.escape, "".join(node.debug_string().split()))
        pattern = re.compile(r"(?<![\w%])" + r"\s*".join(letters) + r"(?!\w)", re.I)
        # The same text may stand twice in a statement, as in `a(i) = a(i) + 1`.
        twins = [twin for twin in statement.walk(type(node), stop_type=ir.Schedule) if twin == node]
        nth = next((at for at, twin in enumerate(twins) if twin is node), 0)
        found = [(at, match) for at, line in enumerate(lines) for match in pattern.finditer(line)]
        marked = found[min(nth, len(found) - 1)] if found else None
    start = max(0, marked[0] + 1 - _MAX_QUOTED_LINES) if marked else 0
    quoted = [f"  in {source.file.path}:"] * (source.file.path != path)
    for at, line in list(enumerate(lines))[start : start + _MAX_QUOTED_LINES]:
        quoted.append(f"{first.line + at:5} | {line}")
        if marked and marked[0] == at:
            quoted.append(f"      | {' ' * marked[1].start()}{'^' * len(marked[1][0])}")
    return quoted
