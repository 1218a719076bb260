"""A compiler's command line: its sources, its outputs, and the flags that say what Fortran means.

The spellings are those of gfortran, flang, Intel's, NVIDIA's and Cray's compilers.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from psytrans.errors import PsytransError
from psytrans.fortran.files import COMPILERS_SUFFIXES, is_fixed_form, read_text

MODULE_FOLDER = ("-J", "-module", "-module-dir")
INCLUDE_FOLDER = ("-I", "-isystem", "-fintrinsic-modules-path")
PREPROCESS = ("-cpp", "-fpp", "-Mpreprocess", "-eZ", "-eT")
MACROS = ("-D", "-U", "-include", "-imacros")
DEPFILE = ("-MD", "-MMD", "-MP", "-MF", "-MT", "-MQ")
COMPILE_ONLY = ("-c", "-S", "-fsyntax-only")
LINK = (
    *("-l", "-L", "-Wl,", "-Xlinker", "-z", "-T"),
    *("-shared", "-static", "-pie", "-rdynamic"),
)

_NO_PREPROCESS = ("-nocpp", "-nofpp", "-dZ", "-dT")
FREE_FORM = ("-ffree-form", "-free", "-FR", "-Mfree", "-Mfreeform", "-ffree")
FIXED_FORM = ("-ffixed-form", "-fixed", "-nofree", "-FI", "-Mfixed", "-Mnofreeform", "-ffixed")
FIXED_WIDTH = re.compile(r"-(?:ffixed-line-length[-=]|extend[-_]source ?|Mextend|N ?(?=\d))(\w*)$")
#: Flags whose value may be joined to them. A few of Intel's flags merely start with -o.
_JOINED = re.compile(r"(-[IJDULlx]|-M[FTQ]|-isystem|-Wl,|-o(?!penmp|pt-|netrip))(.+)", re.S)
_TAKES_VALUE = {
    *MODULE_FOLDER,
    *INCLUDE_FOLDER,
    *MACROS,
    *("-o", "-x", "-MF", "-MT", "-MQ", "-l", "-L", "-Xlinker", "-z", "-T", "-B"),
    *("-iquote", "-idirafter", "-isysroot", "-Xflang", "-Xpreprocessor", "-dumpbase", "-dumpdir"),
}
_MAX_RESPONSE_DEPTH = 20


class Argument(NamedTuple):
    """A flag with its value. A Fortran source has the flag "source", and another file "input"."""

    flag: str
    value: str
    words: tuple[str, ...]


class CompileLine(NamedTuple):
    compiler: tuple[str, ...]
    arguments: tuple[Argument, ...]
    #: Where it is run.
    folder: Path = Path()

    @classmethod
    def parse(
        cls, compiler: Iterable[str], words: Iterable[str], folder: Path = Path()
    ) -> "CompileLine":
        return cls(tuple(compiler), tuple(_arguments(_expanded(words), folder)), folder)

    @property
    def words(self) -> list[str]:
        return [word for argument in self.arguments for word in argument.words]

    def has(self, *flags: str) -> bool:
        return any(argument.flag in flags for argument in self.arguments)

    def values(self, *flags: str) -> list[str]:
        return [argument.value for argument in self.arguments if argument.flag in flags]

    def paths(self, *flags: str) -> list[Path]:
        return [self.folder / value for value in self.values(*flags)]

    def without(self, *flags: str) -> "CompileLine":
        return self._replace(arguments=tuple(a for a in self.arguments if a.flag not in flags))

    def choice(self, yes: tuple[str, ...], no: tuple[str, ...]) -> bool | None:
        """Which of two kinds of flag comes last; None if there is neither."""
        flags = [argument.flag for argument in self.arguments if argument.flag in yes + no]
        return flags[-1] in yes if flags else None


class Unit(NamedTuple):
    """A line that names just one Fortran source, and so says how that is read."""

    line: CompileLine

    @classmethod
    def of(cls, line: CompileLine, source: Argument) -> "Unit":
        """What a line does to one of its sources, short of linking."""
        flags = line.without("source", "input", *LINK).arguments
        return cls(line._replace(arguments=(*flags, source)))

    @property
    def input(self) -> Path:
        return self.line.paths("source")[0]

    @property
    def source(self) -> Path:
        """The user's file. CMake's Ninja generator compiles a preprocessed copy of it."""
        if self.line.has("-fpreprocessed") or self.input.stem.endswith("-pp"):
            first = re.match(r'#(?:line)? *\d* *"(.*)"', read_text(self.input))
            if first and (self.line.folder / first[1]).is_file():
                return self.line.folder / first[1]
        return self.input

    @property
    def is_preprocessed(self) -> bool:
        """Whether the compiler would run its preprocessor."""
        chosen = self.line.choice(PREPROCESS, _NO_PREPROCESS)
        if chosen is None and self._language:
            return self._language.endswith("cpp-input")
        suffix = self.input.suffix
        return (suffix.isupper() or suffix == ".fpp") if chosen is None else chosen

    @property
    def free_form(self) -> bool | None:
        """None if only the suffix tells."""
        flags = self.line._replace(arguments=tuple(_with_crays_forms(self.line.arguments)))
        chosen = flags.choice(FREE_FORM, FIXED_FORM)
        return False if chosen is None and self._language.startswith("f77") else chosen

    @property
    def fixed_width(self) -> int | None:
        """The last column of fixed form, if a flag gives it."""
        pairs = (f"{a} {b}" if b.isdecimal() else a for a, b in pairwise(self.line.words))
        widths = [found[1] or "132" for found in map(FIXED_WIDTH.match, pairs) if found]
        if not widths:
            return None
        is_unlimited = not widths[-1].isdecimal() or int(widths[-1]) == 0
        return 10_000 if is_unlimited else int(widths[-1])

    @property
    def include_dirs(self) -> list[Path]:
        return [path for path in self.line.paths(*INCLUDE_FOLDER, *MODULE_FOLDER) if path.is_dir()]

    @property
    def module_folder(self) -> Path:
        """Where the compiler writes module files."""
        return [self.line.folder, *self.line.paths(*MODULE_FOLDER)][-1]

    @property
    def plain_name(self) -> str:
        """A name under which the source's text is read in the same form, and not preprocessed."""
        free_form = not is_fixed_form(self.input) if self.free_form is None else self.free_form
        return self.input.stem + (".f90" if free_form else ".f")

    @property
    def _language(self) -> str:
        words = self.line.arguments[-1].words
        return words[1] if words[0] == "-x" else ""


def _with_crays_forms(arguments: tuple[Argument, ...]) -> Iterator[Argument]:
    """`-f free` is `-ffree`."""
    previous = ""
    for argument in arguments:
        yield argument._replace(flag=f"-f{argument.flag}") if previous == "-f" else argument
        previous = argument.flag


def _expanded(words: Iterable[str], depth: int = 0) -> Iterator[str]:
    """The words, with those of each response file in its place."""
    for word in words:
        if not (word.startswith("@") and os.path.isfile(word[1:])):
            yield word
        elif depth == _MAX_RESPONSE_DEPTH:
            raise PsytransError(f"{word[1:]}: this response file ends up naming itself")
        else:
            yield from _expanded(split_words(read_text(word[1:]), word[1:]), depth + 1)


def split_words(text: str, place: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise PsytransError(f"{place}: cannot be split into words: {error}") from None


def _arguments(words: Iterator[str], folder: Path) -> Iterator[Argument]:
    language: tuple[str, ...] = ()
    for word in words:
        if word in _TAKES_VALUE and (value := next(words, None)) is not None:
            argument = Argument(word, value, (word, value))
        elif joined := _JOINED.fullmatch(word):
            argument = Argument(joined[1], joined[2], (word,))
        elif word.startswith("-") or not os.path.isfile(folder / word):
            argument = Argument(word, "", (word,))
        else:
            is_source = language or Path(word).suffix.lower() in COMPILERS_SUFFIXES
            # A source takes its -x along, so that it can be moved to another line.
            argument = Argument("source" if is_source else "input", word, (*language, word))
        if argument.flag == "-x":
            language = ("-x", argument.value) if argument.value[:3] in ("f77", "f95") else ()
        if not (argument.flag == "-x" and (language or argument.value == "none")):
            yield argument
