"""Dependency files, in the part of Make's syntax that Ninja reads too."""

import glob
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from psytrans.cli.files import require_unread, write_output
from psytrans.errors import PsytransError
from psytrans.fortran.files import read_text

#: Make gives these a meaning, and has no escape for them that Ninja understands.
_UNWRITABLE = re.compile(r"[\t\r\n;=|%]|\\$")


def write_depfile(depfile: Path, rules: Mapping[Path, Collection[Path]]) -> None:
    """A rule for each output, with the files that it was made from."""
    require_unread(depfile, set().union(*rules.values()))
    needs = {escape(output): list(map(escape, inputs)) for output, inputs in rules.items()}
    lines = [" \\\n  ".join([f"{output}:", *inputs]) for output, inputs in needs.items()]
    # With an empty rule of its own, a file can be deleted without stopping Make.
    lines += [f"{name}:" for name in sorted(set().union(*needs.values()))]
    write_output(depfile, "".join(f"{line}\n" for line in lines))


def add_dependencies(depfile: Path, outputs: list[str], names: list[str]) -> None:
    """Add escaped names to the first rule of a depfile that a compiler wrote."""
    targets, inputs = re.split(r":(?=\s)", read_text(depfile), maxsplit=1)
    for name in outputs:
        # Recent gfortran names no object if its input is preprocessed.
        if not re.search(rf"(?<!\S){re.escape(name)}(?!\S)", targets):
            targets = f"{name} {targets}"
    added = "".join(f" {name} \\\n" for name in names)
    empty_rules = "".join(f"{name}:\n" for name in names)
    write_output(depfile, f"{targets}:{added}{inputs}{empty_rules}")


def escape(path: Path) -> str:
    if found := _UNWRITABLE.search(str(path)):
        raise PsytransError(f"{path}: a depfile cannot name a path that holds {found[0]!r}")
    if others := set(glob.glob(str(path))) - {str(path)}:
        raise PsytransError(f"{path}: Make would take this for a pattern, and find {min(others)}")
    return re.sub(r"(\\*)([ #:])", r"\1\1\\\2", str(path)).replace("$", "$$")
