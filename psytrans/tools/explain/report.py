"""What is found out about a file, as plain data. The fields' names are the keys of the JSON."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from psytrans import psyir as ir
from psytrans.analysis import Obstacle
from psytrans.analysis.obstacles import quoted_lines

#: It rises when a key is removed or changes its meaning.
JSON_VERSION = 1


@dataclass(frozen=True)
class Place:
    """A line of source, and the columns in it of the access that is meant."""

    path: str
    line: int
    text: str
    columns: tuple[int, int] | None = None


@dataclass(frozen=True)
class Reason:
    """An obstacle, in a form that outlives its tree."""

    code: str
    text: str
    #: False if it could merely not be ruled out.
    proven: bool
    advice: str
    places: tuple[Place, ...]

    @classmethod
    def of(cls, obstacle: Obstacle, subject: ir.Node) -> "Reason":
        places = tuple(dict.fromkeys(filter(None, map(_place, obstacle.nodes(subject)))))
        return cls(obstacle.code, obstacle.reason, obstacle.proven, obstacle.advice, places)


def _place(node: ir.Node) -> Place | None:
    """Generated code is shown as the user's statement that it was derived from."""
    statement = next((s for s in node.ancestors(True) if getattr(s, "derived_from", ())), None)
    if isinstance(statement, ir.Statement) and not statement.source:
        node = statement.derived_from[-1]
    lines = quoted_lines(node)
    shown = next((line for line in lines if line.marked), lines[0] if lines else None)
    return Place(*shown.place, shown.text, shown.marked) if shown and shown.place else None


@dataclass(frozen=True)
class Reduced:
    variable: str
    operator: str


@dataclass(frozen=True)
class Parallel:
    """Whether a loop's iterations, as they are written, are independent."""

    verdict: Literal["yes", "if-disjoint", "unproven", "no"]
    private: tuple[str, ...] = ()
    #: The private variables, and perhaps the counter, whose last values are read afterwards.
    last_values: tuple[str, ...] = ()
    reductions: tuple[Reduced, ...] = ()
    #: The pairs of arrays that must not overlap.
    disjoint: tuple[tuple[str, str], ...] = ()
    reasons: tuple[Reason, ...] = ()

    @property
    def is_independent(self) -> bool:
        return self.verdict in ("yes", "if-disjoint")


@dataclass(frozen=True)
class Outcome:
    """What an automatic schedule does with a loop."""

    #: Its iterations are shared out; it runs inside something that is; or only loops in it are.
    verdict: Literal["yes", "inside", "holds", "no"]
    kernels: tuple[str, ...] = ()
    #: Why not, if the loop's own dependences are not the cause.
    reason: Reason | None = None


@dataclass(frozen=True)
class LoopReport:
    """A loop or an array statement."""

    kind: Literal["do", "do concurrent", "do while", "array"]
    routine: str
    path: str
    line: int
    last_line: int
    text: str
    #: How many loops are around it.
    depth: int
    parallel: Parallel
    openmp: Outcome
    opencl: Outcome


@dataclass(frozen=True)
class Opaque:
    """A statement or expression that is kept as text."""

    routine: str
    path: str
    line: int
    text: str
    effect: Literal["anything", "declaration", "expression", "input-output", "jump", "storage"]
    in_loop: bool
    advice: str


@dataclass(frozen=True)
class FileReport:
    path: str
    #: The routines that were looked at.
    routines: tuple[str, ...] = ()
    loops: tuple[LoopReport, ...] = ()
    opaque: tuple[Opaque, ...] = ()
    #: Why the file could not be explained, if it could not.
    error: str = ""


@dataclass(frozen=True)
class Summary:
    files: int
    failed_files: int
    loops: int
    array_statements: int
    #: How many loops and array statements have each verdict.
    parallel: dict[str, int]
    openmp: dict[str, int]
    opencl: dict[str, int]
    opaque: int
    #: For each code, commonest first, how many of those that stay on the host it is first to stop.
    obstacles: dict[str, int]

    @classmethod
    def of(cls, files: Sequence[FileReport]) -> "Summary":
        loops = [loop for file in files for loop in file.loops]
        arrays = sum(loop.kind == "array" for loop in loops)
        stopped = [loop for loop in loops if loop.opencl.verdict == "no"]
        firsts = (loop.opencl.reason or next(iter(loop.parallel.reasons), None) for loop in stopped)
        outcomes = ("yes", "inside", "holds", "no")
        return cls(
            files=len(files),
            failed_files=sum(bool(file.error) for file in files),
            loops=len(loops) - arrays,
            array_statements=arrays,
            parallel=_counts(("yes", "if-disjoint", "unproven", "no"), (n.parallel for n in loops)),
            openmp=_counts(outcomes, (loop.openmp for loop in loops)),
            opencl=_counts(outcomes, (loop.opencl for loop in loops)),
            opaque=sum(len(file.opaque) for file in files),
            obstacles=dict(Counter(reason.code for reason in firsts if reason).most_common()),
        )


def _counts(verdicts: Sequence[str], found: Iterable[Parallel | Outcome]) -> dict[str, int]:
    counts = Counter[str](each.verdict for each in found)
    return {verdict: counts[verdict] for verdict in verdicts}


def as_json(files: Sequence[FileReport]) -> str:
    content = {
        "version": JSON_VERSION,
        "files": [asdict(file) for file in files],
        "summary": asdict(Summary.of(files)),
    }
    return as_unicode(json.dumps(content, indent=2, ensure_ascii=False)) + "\n"


def as_unicode(text: str) -> str:
    """Text in which each byte that is not UTF-8 has become U+FFFD."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
