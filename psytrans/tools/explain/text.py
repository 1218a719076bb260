"""The report in words. A line is a list of pieces, each with the style that a terminal gives it."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from psytrans.tools.explain.report import (
    FileReport,
    LoopReport,
    Outcome,
    Place,
    Reason,
    Summary,
)

Line = list[tuple[str, str]]

MOST_REASONS = 3
PARALLEL = {
    "yes": "parallel",
    "if-disjoint": "parallel unless arrays overlap",
    "unproven": "not shown to be parallel",
    "no": "not parallel",
}
EFFECTS = {
    "anything": "not understood, so it may do anything",
    "declaration": "not understood, so it may declare anything",
    "expression": "an expression that may use every name in it",
    "input-output": "input or output",
    "jump": "a jump or a stop",
    "storage": "may change every name in it",
}
_OPENMP = {
    "yes": "shared among threads",
    "inside": "inside a shared loop",
    "holds": "in order, around shared loops",
    "no": "one thread",
}
_OPENCL = {
    "yes": "offloaded as",
    "inside": "inside",
    "holds": "on the host, around kernels",
    "no": "stays on the host",
}
_STYLES = {"yes": "green", "if-disjoint": "green", "unproven": "yellow", "no": "red"}


def openmp_words(outcome: Outcome) -> str:
    return _OPENMP[outcome.verdict]


def opencl_words(outcome: Outcome) -> str:
    return f"{_OPENCL[outcome.verdict]} {', '.join(outcome.kernels)}".rstrip()


def clauses(loop: LoopReport) -> str:
    """What a parallel loop needs, such as "private: i, t; reduction: total (+)"."""
    parallel = loop.parallel
    if not parallel.is_independent and "yes" in (loop.openmp.verdict, loop.opencl.verdict):
        return "the schedule rewrites it first, which removes what follows"
    listed = {
        "private": parallel.private,
        "last value kept": parallel.last_values,
        "reduction": [f"{r.variable} ({r.operator})".lstrip() for r in parallel.reductions],
        "must not overlap": [" and ".join(pair) for pair in parallel.disjoint],
    }
    return "; ".join(f"{label}: {', '.join(names)}" for label, names in listed.items() if names)


def labelled_reasons(loop: LoopReport) -> list[tuple[str, Reason]]:
    """Every reason, after the words that say what it prevents and how sure it is."""
    found = [("Proven" if r.proven else "Not ruled out", r) for r in loop.parallel.reasons]
    for name, reason in (("OpenMP", loop.openmp.reason), ("OpenCL", loop.opencl.reason)):
        if reason:
            found.append(
                (f"No {name}{'' if reason.proven else ', as this is not ruled out'}", reason)
            )
    return found


def file_lines(file: FileReport) -> Iterator[Line]:
    for routine, loops in groupby(file.loops, key=lambda loop: loop.routine):
        yield [(f"{file.path}: {routine}", "bold underline")]
        for loop in loops:
            yield from _loop_lines(loop)
        yield []
    if file.opaque:
        yield [(f"{file.path}: opaque statements", "bold underline")]
        for each in file.opaque:
            notes = [EFFECTS[each.effect], "in a loop" * each.in_loop, each.advice]
            note = "; ".join(filter(None, notes))
            yield [(f"  {each.path}:{each.line}: ", "dim"), (each.text, ""), (f"  [{note}]", "dim")]
        yield []


def _loop_lines(loop: LoopReport) -> Iterator[Line]:
    margin = "  " * (loop.depth + 1)
    yield [(f"{margin}{loop.path}:{loop.line}: ", "dim"), (loop.text, "bold")]
    margin += "    "
    yield [
        (margin + PARALLEL[loop.parallel.verdict], _STYLES[loop.parallel.verdict]),
        (" | OpenMP: ", "dim"),
        (openmp_words(loop.openmp), _STYLES.get(loop.openmp.verdict, "")),
        (" | OpenCL: ", "dim"),
        (opencl_words(loop.opencl), _STYLES.get(loop.opencl.verdict, "")),
    ]
    if needs := clauses(loop):
        yield [(margin + needs, "")]
    reasons = labelled_reasons(loop)
    for label, reason in reasons[:MOST_REASONS]:
        style = "red" if reason.proven else "yellow"
        yield [(f"{margin}{label}: ", style), (reason.text, ""), (f" [{reason.code}]", "dim")]
        for place in reason.places:
            yield from _quoted(place, loop.path, margin, style)
        if reason.advice:
            yield [(f"{margin}  Try: ", "cyan"), (reason.advice, "")]
    if left := len(reasons[MOST_REASONS:]):
        yield [(f"{margin}and {left} more, which --json and --html list", "dim")]


def _quoted(place: Place, path: str, margin: str, style: str) -> Iterator[Line]:
    label = f"{place.line:5}" if place.path == path else f"  {place.path}:{place.line}"
    text = place.text.strip()
    yield [(f"{margin}{label} | ", "dim"), (text, "")]
    if place.columns:
        start, stop = place.columns
        gap = " " * (start - place.text.index(text))
        yield [(f"{margin}{' ' * len(label)} | {gap}", "dim"), ("^" * (stop - start), style)]


def summary_rows(summary: Summary) -> list[tuple[str, str]]:
    def listed(counts: dict[str, int], words: dict[str, str]) -> str:
        return ", ".join(f"{n} {words.get(key, key)}" for key, n in counts.items() if n)

    found = [
        _counted(summary.loops, "loop"),
        _counted(summary.array_statements, "array statement"),
        _counted(summary.opaque, "opaque statement"),
    ]
    files = _counted(summary.files, "file")
    files += f", of which {summary.failed_files} failed" * bool(summary.failed_files)
    kernels = _OPENCL | {"yes": "offloaded", "inside": "inside a kernel", "no": "on the host"}
    rows = {
        "Found": f"{', '.join(found)} in {files}",
        "As written": listed(summary.parallel, PARALLEL),
        "--openmp": listed(
            summary.openmp, _OPENMP | {"holds": "around shared loops", "no": "on one thread"}
        ),
        "--opencl": listed(summary.opencl, kernels | {"holds": "around kernels"}),
        "Kept on the host by": listed(summary.obstacles, {}),
    }
    return [(label, text) for label, text in rows.items() if text]


def summary_lines(summary: Summary) -> Iterator[Line]:
    for label, text in summary_rows(summary):
        yield [(f"{label}: ", "bold"), (text, "")]


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def plain(lines: Iterable[Line]) -> str:
    return "".join("".join(text for text, _ in line) + "\n" for line in lines)
