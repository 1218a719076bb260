"""Two files of Fortran or of OpenCL C, compared by tokens: layout and comments do not count."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

from psytrans.config import current_config
from psytrans.errors import PsytransError
from psytrans.fortran.files import SUFFIXES, check_is_text, is_fixed_form, read_text
from psytrans.psyir.source import SourceFile
from psytrans.tools.diff.c_rows import Row, c_rows
from psytrans.tools.diff.fortran_rows import fortran_rows

_LANGUAGES = dict.fromkeys((*SUFFIXES, ".h90", ".inc", ".fi"), "Fortran")
_LANGUAGES |= dict.fromkeys((".cl", ".clh", ".ocl", ".c", ".h"), "OpenCL C")

Pair = tuple[int, int]


def token_differences(first: Path, second: Path, free_form: bool | None = None) -> list[str]:
    """A hunk for each run of statements that differ; none if the files have the same tokens.

    A file whose suffix names no language is taken to be like the other.
    """
    old, new = _read((first, second), free_form)
    hunks = []
    for gone, added in unmatched([row.tokens for row in old], [row.tokens for row in new]):
        lines = [f"--- {_place(first, old, gone)}", f"+++ {_place(second, new, added)}"]
        lines += [f"- {old[at].line:5} | {old[at].text}" for at in gone]
        lines += [f"+ {new[at].line:5} | {new[at].text}" for at in added]
        hunks.append("\n".join(lines))
    return hunks


def _read(paths: tuple[Path, Path], free_form: bool | None) -> list[list[Row]]:
    texts = [read_text(path) for path in paths]
    for path, text in zip(paths, texts, strict=True):
        check_is_text(text, os.fspath(path))
    named = [path for path in paths if Path(path).suffix.lower() in _LANGUAGES]
    languages = [_LANGUAGES[Path(path).suffix.lower()] for path in named]
    if len(set(languages)) != 1:
        reason = (
            "one is {}, the other {}".format(*languages) if named else "neither suffix is known"
        )
        raise PsytransError(
            f"{paths[0]} and {paths[1]} cannot be compared: {reason}. "
            "Give two Fortran files, such as .f90, or two kernel files, such as .cl"
        )
    if languages[0] != "Fortran":
        return [c_rows(text) for text in texts]
    files = []
    for path in paths:
        is_free = not is_fixed_form(path if path in named else named[0])
        is_free = is_free if free_form is None else free_form
        files.append(SourceFile(os.fspath(path), not is_free, current_config().fixed_line_length))
    # What fixed form does not tell apart cannot be held against a free-form twin.
    keeps_blanks = not any(file.fixed_form for file in files)
    return [fortran_rows(*pair, keeps_blanks) for pair in zip(files, texts, strict=True)]


def _place(path: Path, rows: list[Row], run: range) -> str:
    if run:
        return f"{path}:{rows[run.start].line}"
    if run.start:
        return f"{path}:{rows[run.start - 1].line} (nothing after this)"
    return f"{path}:1 (nothing before this)"


def unmatched(old: Sequence[Hashable], new: Sequence[Hashable]) -> Iterator[tuple[range, range]]:
    """The runs of each sequence that the other lacks, in order.

    This is patience diff: difflib takes quadratic time on generated code, which repeats itself.
    """
    waiting = [(range(len(old)), range(len(new)))]
    while waiting:
        left, right = waiting.pop()
        while left and right and old[left[0]] == new[right[0]]:
            left, right = left[1:], right[1:]
        while left and right and old[left[-1]] == new[right[-1]]:
            left, right = left[:-1], right[:-1]
        anchors = _in_order(_candidates(_positions(old, left), _positions(new, right)))
        if anchors:
            starts = [(left.start - 1, right.start - 1), *anchors]
            stops = [*anchors, (left.stop, right.stop)]
            for start, stop in reversed(list(zip(starts, stops, strict=True))):
                gap = range(start[0] + 1, stop[0]), range(start[1] + 1, stop[1])
                waiting += [gap] if gap[0] or gap[1] else []
        elif left or right:
            yield left, right


def _positions(items: Sequence[Hashable], run: range) -> dict[Hashable, list[int]]:
    found = defaultdict(list)
    for at in run:
        found[items[at]].append(at)
    return found


def _candidates(old: dict[Hashable, list[int]], new: dict[Hashable, list[int]]) -> list[Pair]:
    """Where the items that occur once on each side stand; failing those, all that both have."""
    shared = [(old[item], new[item]) for item in old if item in new]
    unique = [(left, right) for left, right in shared if len(left) == len(right) == 1]
    return sorted(pair for sides in unique or shared for pair in zip(*sides, strict=False))


def _in_order(pairs: list[Pair]) -> list[Pair]:
    """The longest selection of sorted pairs in which the second numbers rise too."""
    ends: list[Pair] = []
    before: dict[Pair, Pair | None] = {}
    for pair in pairs:
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        before[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    chain = ends[-1:]
    while chain and (previous := before[chain[-1]]):
        chain.append(previous)
    return chain[::-1]
