"""Whether the inputs reach the code that was transformed, from gcov's counts for the original."""

import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path

from psytrans import psyir as ir
from psytrans.fortran.groups import split_lines
from psytrans.psyir.log import Log
from psytrans.tools.verify.errors import NothingComparedError

#: Whether each line that has code was run.
Coverage = dict[int, bool]

_ROW = re.compile(r"^ *(-|#+|=+|\d+)\*?: *(\d+):(.*)", re.M)
_MAX_SHOWN = 8


def take_coverage(gcov: str, unit: Path, text: str) -> Coverage:
    """What the runs of an object since the last call have reached, by the lines of `text`.

    Its source is that text with verify's own statements added.
    """
    command = [gcov, "--stdout", unit.name]
    done = subprocess.run(command, cwd=unit.parent, capture_output=True, check=False)
    unit.with_suffix(".gcda").unlink(missing_ok=True)
    counts: Coverage = {}
    compiled: dict[int, str] = {}
    is_own = False
    for count, number, code in _ROW.findall(done.stdout.decode("utf-8", "surrogateescape")):
        if number == "0":  # Include files have listings of their own.
            if code.startswith("Source:"):
                path = unit.parent / code.removeprefix("Source:")
                is_own = path.parent == unit.parent
        elif is_own:
            compiled[int(number)] = code.strip()
            if count != "-":
                counts[int(number)] = counts.get(int(number), False) or count.isdecimal()
    lines = [line.strip() for line in split_lines(text)]
    blocks = SequenceMatcher(None, lines, [*compiled.values()], False).get_matching_blocks()
    pairs = ((old + at, new + at) for old, new, size in blocks for at in range(1, size + 1))
    return {old: counts[new] for old, new in pairs if new in counts}


def unreached_note(
    original: ir.FileContainer, log: Log | None, runs: Sequence[Coverage], names: set[str]
) -> list[str]:
    """Names what steps worked on and no run reached. It is an error if that is all of it.

    Only the routines with those `names` count, if there are any. With no log, all their code does.
    """
    coverage = {line: any(run.get(line) for run in runs) for run in runs for line in run}

    def ran(nodes: Iterable[ir.Node]) -> list[bool]:
        return [coverage[line] for line in _lines(nodes) if line in coverage]

    def counts(node: ir.Node) -> bool:
        routine = node.ancestor(ir.Routine, include_self=True)
        return not names or routine is None or routine.name.lower() in names

    targets = list(filter(counts, [original] if log is None else _targets(original, log)))
    bodies = (node.loop_body if isinstance(node, ir.Loop) else node for node in targets)
    reached = ran(statement for body in bodies for statement in body.walk(ir.Statement))
    assignments = dict.fromkeys(each for node in targets for each in node.walk(ir.Assignment))
    missed = {each: counts(each) and set(ran([each])) == {False} for each in assignments}
    ordered = sorted((each for each in missed if each.source), key=lambda each: _lines([each]))
    groups = [_lines(group) for is_missed, group in groupby(ordered, missed.get) if is_missed]
    spans = [f"{min(lines)}" + f"-{max(lines)}" * (len(set(lines)) > 1) for lines in groups]
    shown = ", ".join(spans[:_MAX_SHOWN] + ["..."] * (len(spans) > _MAX_SHOWN))
    if reached and not any(reached):
        place = f" (lines {shown})" * bool(shown)
        raise NothingComparedError(f"these inputs reach none of the transformed code{place}")
    return [f"Not checked, since no input reached them: lines {shown}."] * bool(shown)


def _lines(nodes: Iterable[ir.Node]) -> list[int]:
    return [line for node in nodes if node.source for line in node.source.lines]


def _targets(original: ir.FileContainer, log: Log) -> Iterator[ir.Node]:
    """The whole file stands for a target that is no statement of it."""
    statements = original.walk((ir.Routine, ir.Statement))
    by_line: dict[int, list[ir.Node]] = {}
    for statement in statements:
        for line in _lines([statement]):
            by_line.setdefault(line, []).append(statement)
    places = {t.location for step in log if step.outcome == "applied" for t in step.targets}
    for place in places:
        if place is None or place.path == original.conventions.path:
            yield from by_line.get(place.line if place else 0, [original])
