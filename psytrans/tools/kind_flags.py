"""Compilers' flags that change the kinds of types."""

import re
from collections.abc import Sequence

USUAL_KINDS = 4, 8
#: The spellings of the flag that widens REAL, and of those that change kinds in other ways.
REAL_8 = r"-fdefault-real-8|-M?r8|-real[-_]size 64|-autodouble"
OTHER_KINDS = (
    r"-fdefault-(integer-8|real-1\d)|-f(real|integer)-\d\S+|-M?(i2|i8|r16)"
    r"|-integer[-_]size (16|64)|-(real|double)[-_]size 128|-s ?(real|integer|default)64"
)


def flags_among(spellings: str, words: Sequence[str]) -> list[str]:
    """The flags that a pattern matches. One may be two words."""
    return [found[0] for found in re.finditer(rf"(?<!\S)({spellings})(?!\S)", " ".join(words))]


def real_kinds(words: Sequence[str]) -> tuple[int, int]:
    """The kinds of REAL and DOUBLE PRECISION. gfortran and flang widen both, unless told not to."""
    if "-fdefault-real-8" in words and "-fdefault-double-8" not in words:
        return 8, 16
    return (8, 8) if flags_among(REAL_8, words) else USUAL_KINDS
