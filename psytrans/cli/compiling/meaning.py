"""Compilers' flags under which the same text means something else."""

import re
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn

from psytrans.cli.compiling.line import (
    FIXED_FORM,
    FIXED_WIDTH,
    FREE_FORM,
    PREPROCESS,
    CompileLine,
    Unit,
)
from psytrans.cli.compiling.runtime import RUNTIME
from psytrans.errors import SourceError
from psytrans.tools.kind_flags import OTHER_KINDS, REAL_8, USUAL_KINDS, real_kinds

#: What each kind of flag changes, with its spellings.
_CHANGES = {
    "the kinds of types": OTHER_KINDS,
    "which variables are saved": r"-fno-automatic|-M?save|-noauto",
    "the first values of variables": (
        r"-finit-(local-zero|real=zero|integer=0|logical=false)|-zero|-init=\S*zero\S*"
    ),
    "what D in column 1 means": r"-fd-lines-as-code|-d[-_]lines|-Mdlines",
    "what a backslash in a string means": r"-fbackslash|-assume bscc",
    "which names of a module are public": r"-fmodule-private",
}
_OPENMP = r"-([fqi]*openmp|mp|h ?omp)(=\S+)?"
_BRANCH = re.compile(r"^#[ \t]*if\w*", re.M)
_FOR_OPENMP = re.compile(r"^(?:[ \t]*!|[c*])\$ +(.*\S)", re.I | re.M)


def meaning_of(unit: Unit) -> AbstractContextManager[None]:
    """Within this block, the analyses give reals the kinds that the unit's flags do."""
    if _real_kinds(unit) == USUAL_KINDS:
        return nullcontext()
    from psytrans.analysis.datatypes import using_real_kinds  # It takes time to load.

    return using_real_kinds(*_real_kinds(unit))


def require_known_meaning(unit: Unit, read: Mapping[Unit, str], result: str) -> None:
    """Refuse a change to a unit if flags give the text that it was proved from another sense.

    `read` has the text of each unit that was read, and `result` is what was made of them.
    """

    def refuse(other: Unit, flag: str, effect: str) -> NoReturn:
        whose = "it" if other == unit else f"{other.source}, which it uses,"
        raise SourceError(
            str(unit.source),
            f"cannot be transformed: {whose} is compiled with {flag}, {effect}. "
            "Change the flags, or exclude this file",
        )

    copied = set(_FOR_OPENMP.findall(result)) - set(_FOR_OPENMP.findall(read[unit]))
    for other, text in read.items():
        for what, spellings in _CHANGES.items():
            if flag := _find(spellings, other):
                refuse(other, flag, f"which changes {what}")
        if branch := _BRANCH.search(text):
            refuse(other, "no -cpp", f"so the compiler ignores its {branch[0]} lines")
        if _real_kinds(other) != _real_kinds(unit):
            plain, wide = sorted([unit, other], key=_real_kinds)
            refuse(wide, _find(REAL_8, wide), f"so its reals are not those of {plain.source}")
        if lacks_openmp(other) != lacks_openmp(unit) and copied & set(_FOR_OPENMP.findall(text)):
            serial, threaded = sorted([unit, other], key=lacks_openmp, reverse=True)
            effect = f"so its !$ lines count, unlike those of {serial.source}"
            refuse(threaded, _find(_OPENMP, threaded), effect)
    if RUNTIME in result.lower() and (flag := _find(REAL_8, unit)):
        refuse(unit, flag, "and kernels are built for the usual kinds")


def _real_kinds(unit: Unit) -> tuple[int, int]:
    return real_kinds(unit.line.command)


def telling_flags(line: CompileLine) -> set[str]:
    """The flags of a line that bear on how its sources are read. Of a macro, only the name."""
    forms = FREE_FORM, FIXED_FORM, FIXED_WIDTH, *PREPROCESS
    spellings = "|".join([*_CHANGES.values(), REAL_8, _OPENMP, "-fdefault-double-8", *forms])
    macros = (flag + text.partition("=")[0] for flag in ("-D", "-U") for text in line.values(flag))
    return {*line.matching(spellings), *macros}


def lacks_openmp(unit: Unit) -> bool:
    return not _find(_OPENMP, unit)


def _find(spellings: str, unit: Unit) -> str:
    return next(iter(unit.line.matching(spellings)), "")
