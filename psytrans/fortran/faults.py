"""Judging whether a whole file is malformed."""

import re
from graphlib import CycleError, TopologicalSorter

from psytrans.errors import SourceError
from psytrans.fortran.groups import Excerpt
from psytrans.fortran.keywords import after_keyword
from psytrans.fortran.structure import Block, Part
from psytrans.psyir.source import SourceText

_USED_MODULE = re.compile(r"(?:.*::)?\s*([\w$]*)")
_FIRST_WORD = re.compile(r"^[ \t\d]*(\w+)", re.M)
_BLOCK_WORD = re.compile(r"\b(?:do|then|end\w*|subroutine|function|module|contains)\b", re.I)


class UseGraph:
    """The modules that have been read, each with the modules that it uses under every setting."""

    def __init__(self) -> None:
        self._uses: dict[str, dict[str, SourceText]] = {}

    def add(self, parts: list[Part]) -> None:
        """Add the modules of a file. Raise SourceError if one of them ends up using itself."""
        waiting = []
        for part in parts:
            if isinstance(part, Block) and part.kind in ("module", "submodule") and part.opener:
                header = after_keyword(part.opener).lower().replace(" ", "")
                parent, _, name = header.lstrip("(").rpartition(")")
                name = f"{parent.partition(':')[0]}:{name}" if parent else name
                self._uses.setdefault(name, _uses(part) | ({parent: part.opener} if parent else {}))
                waiting.append(name)
        reached = {}
        while waiting:
            if (name := waiting.pop()) in self._uses and name not in reached:
                reached[name] = self._uses[name]
                waiting += reached[name]
        try:
            TopologicalSorter({n: self._uses[n] for n in self._uses if n in reached}).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            reason = f"module '{cycle[0]}' ends up using itself: {' -> '.join(cycle)}"
            raise SourceError(self._uses[cycle[0]][cycle[1]].location, reason) from None


def _uses(module: Block) -> dict[str, SourceText]:
    found = {}
    for part in module.sections[0].items:
        if isinstance(part, SourceText) and part.keyword == "use":
            rest = after_keyword(part)
            if not re.match(r"(?i),\s*intrinsic", rest) and (name := _USED_MODULE.match(rest)):
                found[name[1].lower()] = part
    return found


def macros_may_hide_blocks(excerpt: Excerpt) -> bool:
    """Whether a statement starts with a macro that is known to open or close a block."""
    used = set(_FIRST_WORD.findall(excerpt.text)) & excerpt.file.macros.keys()
    return any(_BLOCK_WORD.search(body) for name in used for body in excerpt.file.macro_texts(name))
