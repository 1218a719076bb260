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


def check_use_cycles(parts: list[Part]) -> None:
    """Raise SourceError if a module of this file ends up using itself, under every setting."""
    modules = {
        after_keyword(part.opener).lower(): part
        for part in parts
        if isinstance(part, Block) and part.kind == "module" and part.opener
    }
    uses = {name: _uses(module) for name, module in modules.items()}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        reason = f"module '{cycle[0]}' ends up using itself: {' -> '.join(cycle)}"
        raise SourceError(uses[cycle[0]][cycle[1]].location, reason) from None


def _uses(module: Block) -> dict[str, SourceText]:
    found = {}
    for part in module.sections[0].items:
        if isinstance(part, SourceText) and part.keyword == "use":
            if name := _USED_MODULE.match(after_keyword(part)):
                found[name[1].lower()] = part
    return found


def macros_may_hide_blocks(excerpt: Excerpt) -> bool:
    """Whether a statement starts with a macro that is known to open or close a block."""
    used = set(_FIRST_WORD.findall(excerpt.text)) & excerpt.file.macros.keys()
    return any(_BLOCK_WORD.search(body) for name in used for body in excerpt.file.macro_texts(name))
