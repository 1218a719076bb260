"""Dependency files, in the part of Make's syntax that Ninja reads too."""

import glob
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from psytrans.cli.files import write_output
from psytrans.errors import PsytransError
from psytrans.fortran.files import read_text

#: Make gives these a meaning, and has no escape for them that Ninja understands.
_UNWRITABLE = re.compile(r"[\t\r\n;=|%]|\\$")


def depfile_content(rules: Mapping[Path, Iterable[Path]]) -> bytes:
    """A rule for each output, with the files that it was made from."""
    needs = {_escape(output): list(map(_escape, inputs)) for output, inputs in rules.items()}
    lines = [" \\\n  ".join([f"{output}:", *inputs]) for output, inputs in needs.items()]
    # With an empty rule of its own, a file can be deleted without stopping Make.
    lines += [f"{name}:" for name in sorted(set().union(*needs.values()))]
    return os.fsencode("".join(f"{line}\n" for line in lines))


def add_dependencies(depfile: Path, outputs: Iterable[Path | str], files: Iterable[Path]) -> None:
    """Add to the first rule of a depfile that a compiler wrote. A string is escaped already."""
    names = list(map(_escape, files))
    targets, inputs = re.split(r":(?=\s)", read_text(depfile), maxsplit=1)
    for output in outputs:
        name = output if isinstance(output, str) else _escape(output)
        # Recent gfortran names no object if its input is preprocessed.
        if not re.search(rf"(?<!\S){re.escape(name)}(?!\S)", targets):
            targets = f"{name} {targets}"
    added = "".join(f" {name} \\\n" for name in names)
    empty_rules = "".join(f"{name}:\n" for name in names)
    write_output(depfile, os.fsencode(f"{targets}:{added}{inputs}{empty_rules}"))


def _escape(path: Path) -> str:
    if found := _UNWRITABLE.search(str(path)):
        raise PsytransError(f"{path}: a depfile cannot name a path that holds {found[0]!r}")
    if others := set(glob.glob(str(path))) - {str(path)}:
        raise PsytransError(f"{path}: Make would take this for a pattern, and find {min(others)}")
    return re.sub(r"(\\*)([ #:])", r"\1\1\\\2", str(path)).replace("$", "$$")
