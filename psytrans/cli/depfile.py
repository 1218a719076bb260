"""Dependency files, in the part of Make's syntax that Ninja reads too."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from psytrans.errors import PsytransError

#: Make gives these a meaning, and has no escape for them that Ninja understands.
_UNWRITABLE = re.compile(r"[\t\r\n;=|%]|\\$")


def depfile_content(rules: Mapping[Path, Iterable[Path]]) -> bytes:
    """A rule for each output, with the files that it was made from."""
    needs = {_escape(output): list(map(_escape, inputs)) for output, inputs in rules.items()}
    lines = [" \\\n  ".join([f"{output}:", *inputs]) for output, inputs in needs.items()]
    # With an empty rule of its own, a file can be deleted without stopping Make.
    lines += [f"{name}:" for name in sorted(set().union(*needs.values()))]
    return os.fsencode("".join(f"{line}\n" for line in lines))


def _escape(path: Path) -> str:
    if found := _UNWRITABLE.search(str(path)):
        raise PsytransError(f"{path}: a depfile cannot name a path that holds {found[0]!r}")
    return re.sub(r"(\\*)([ #:])", r"\1\1\\\2", str(path)).replace("$", "$$")
