"""Why something cannot be done: the place, the user's text, the reason and a way forward."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from psytrans import psyir as ir
from psytrans.errors import Location, PsytransError
from psytrans.fortran.inert import unmarked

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
    #: For those of the nodes that are calls or arguments, the cause inside the callee.
    within: tuple[tuple[ir.Node, ir.Node], ...] = ()

    def nodes(self, subject: ir.Node | None = None) -> list[ir.Node]:
        """All that it points to, in the order to show them."""
        found: list[ir.Node] = []
        for node in filter(None, (*self.related, self.node or subject)):
            found += [node, *(inner for outer, inner in self.within if outer is node)]
        return list(dict.fromkeys(found))

    def explain(self, headline: str, subject: ir.Node | None = None) -> str:
        """The whole message. `subject` gives the place if the obstacle itself has none."""
        place = (self.node and self.node.location) or (subject and subject.location)
        lines = [f"{place}: " * bool(place) + f"{headline} [{self.code}]"]
        path = place.path if place else ""
        for node in self.nodes(subject):
            lines += quote(node, path)
            path = node.location.path if node.location else path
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

    def __reduce__(self) -> tuple[object, ...]:
        """It goes to another process without its tree."""
        own = self.obstacle
        return type(self), (str(self), own and Obstacle(own.code, None, own.reason, own.advice))


class ObstacleError(Exception):
    """Carries an obstacle out of deep code, to the caller that words the refusal."""

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle.reason)
        self.obstacle = obstacle


def refuse(
    code: str,
    node: ir.Node | None,
    reason: str,
    advice: str = "",
    related: tuple[ir.Node, ...] = (),
    proven: bool = True,
) -> NoReturn:
    raise ObstacleError(Obstacle(code, node, reason, advice, related, proven))


def refuse_any(obstacles: Iterable[Obstacle]) -> None:
    """Raise the first obstacle, if there is one."""
    for obstacle in obstacles:
        raise ObstacleError(obstacle)


class QuotedLine(NamedTuple):
    """A line of a statement, and the columns of an expression in it. New code has no place."""

    place: Location | None
    text: str
    marked: tuple[int, int] | None = None


def quote(node: ir.Node, path: str) -> list[str]:
    """The lines of a node's statement, with an expression underlined."""
    lines = quoted_lines(node)
    start = lines[0].place if lines else None
    quoted = [f"  in {start.path}:"] if start and start.path != path else []
    for place, text, marked in lines:
        quoted.append(f"{place.line if place else 'new':>5} | {text}")
        if marked:
            quoted.append(f"      | {' ' * marked[0]}{'^' * (marked[1] - marked[0])}")
    return quoted


def quoted_lines(node: ir.Node) -> list[QuotedLine]:
    """The first few lines of a node's statement, or those that lead up to the node."""
    statements = (
        n for n in node.ancestors(True) if n.source or n.parent is None or n.parent.holds_statements
    )
    statement = next(statements)
    source = statement.source
    if source is None:
        return [
            QuotedLine(None, line) for line in statement.debug_string().strip().splitlines()[:1]
        ]
    first, text = source, source.text
    while first.follows:
        first = first.follows
        text = first.text + text
    lines = re.split(r"\r?\n", unmarked(text).rstrip().expandtabs())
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
    spans = {marked[0]: marked[1].span()} if marked else {}
    return [
        QuotedLine(source.file.location(first.line + at), line, spans.get(at))
        for at, line in list(enumerate(lines))[start : start + _MAX_QUOTED_LINES]
    ]
