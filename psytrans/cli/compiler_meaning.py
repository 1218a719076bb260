"""Compilers' flags under which the same text means something else."""

import re
from pathlib import Path

from psytrans.cli.compiler_line import Unit
from psytrans.errors import SourceError

#: What each kind of flag changes, with its spellings.
_CHANGES = {
    "the kinds of types": (
        r"-fdefault-\S+|-f(real|integer)-\d\S+|-M?[ir](2|8|16)|-autodouble"
        r"|-(real|integer)[-_]size (16|64|128)|-double[-_]size 128|-s ?(real|integer|default)64"
    ),
    "which variables are saved": r"-fno-automatic|-M?save|-noauto",
    "the first values of variables": (
        r"-finit-(local-zero|real=zero|integer=0|logical=false)|-zero|-init=\S*zero\S*"
    ),
    "what D in column 1 means": r"-fd-lines-as-code|-d[-_]lines|-Mdlines",
    "what a backslash in a string means": r"-fbackslash|-assume bscc",
    "which names of a module are public": r"-fmodule-private",
}
_OPENMP = r"-([fqi]*openmp|mp|h ?omp)(=\S+)?"


def require_usual_meaning(unit: Unit, transformed: Path) -> None:
    """Refuse a change that was proved from a unit's text, if its flags give that another sense."""
    for what, spellings in _CHANGES.items():
        if flag := _find(spellings, unit):
            whose = "it" if unit.source == transformed else f"{unit.source}, which it uses,"
            raise SourceError(
                str(transformed),
                f"cannot be transformed: {whose} is compiled with {flag}, which changes {what}. "
                "Say that in the source instead, or exclude this file",
            )


def lacks_openmp(unit: Unit) -> bool:
    return not _find(_OPENMP, unit)


def _find(spellings: str, unit: Unit) -> str:
    found = re.search(rf"(?<!\S)({spellings})(?!\S)", " ".join(unit.line.words))
    return found[0] if found else ""
