"""A compiler's command line: its sources, its outputs, and the flags that say what Fortran means.

The spellings are those of gfortran, flang, Intel's, NVIDIA's and Cray's compilers.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from psytrans.errors import PsytransError
from psytrans.fortran.files import COMPILERS_SUFFIXES, is_fixed_form, read_text
from psytrans.tools.kind_flags import flags_among

_MODULE_FOLDER = ("-J", "-module", "-module-dir")
#: In the order in which they are searched, wherever they stand on the line.
_SEARCHED = ("-module", "-I", "-J", "-module-dir", "-fintrinsic-modules-path")
PREPROCESS = ("-cpp", "-fpp", "-Mpreprocess", "-eZ", "-eT")
MACROS = ("-D", "-U", "-include", "-imacros")
DEPFILE = ("-MD", "-MMD", "-MP", "-MF", "-MT", "-MQ")
COMPILE_ONLY = ("-c", "-S", "-fsyntax-only")
_LINK = (
    *("-l", "-L", "-Wl,", "-Xlinker", "-z", "-T"),
    *("-shared", "-static", "-pie", "-rdynamic"),
)

_NO_PREPROCESS = ("-nocpp", "-nofpp", "-dZ", "-dT")
FREE_FORM = r"-ffree-form|-free|-FR|-Mfree(form)?|-f ?free"
FIXED_FORM = r"-ffixed-form|-fixed|-nofree|-FI|-Mfixed|-Mnofreeform|-f ?fixed"
FIXED_WIDTH = r"-ffixed-line-length[-=]\w+|-extend[-_]source( \d+)?|-Mextend|-N ?\d+|-(72|80|132)"
#: Flags whose value may be joined to them. A few of Intel's flags merely start with -o.
_JOINED = re.compile(r"(-[IJDULlx]|-M[FTQ]|-isystem|-Wl,|-o(?!penmp|pt-|netrip))(.+)", re.S)
_TAKES_VALUE = {
    *_SEARCHED,
    *MACROS,
    *("-o", "-x", "-MF", "-MT", "-MQ", "-l", "-L", "-Xlinker", "-z", "-T", "-B"),
    *("-isystem", "-iquote", "-idirafter", "-isysroot"),
    *("-Xflang", "-Xpreprocessor", "-dumpbase", "-dumpdir"),
}
_MAX_RESPONSE_DEPTH = 20


class CompilerError(PsytransError):
    """The compiler failed. The message is its own."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def run(command: Sequence[str], **options: Any) -> subprocess.CompletedProcess[bytes]:
    try:
        # Make's job server, which link-time optimisation uses, is a pair of open files.
        return subprocess.run(command, check=False, close_fds=False, **options)
    except OSError as error:
        raise CompilerError(f"cannot run '{command[0]}': {error.strerror}", 127) from None


def output_of(command: Sequence[str], folder: Path) -> subprocess.CompletedProcess[bytes]:
    """Run a command that must succeed, and keep what it prints."""
    done = run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise CompilerError(done.stderr.decode(errors="replace").rstrip(), done.returncode)
    return done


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
        return cls(tuple(compiler), tuple(_arguments(_expanded(words, folder), folder)), folder)

    @property
    def words(self) -> list[str]:
        return [word for argument in self.arguments for word in argument.words]

    @property
    def command(self) -> list[str]:
        return [*self.compiler, *self.words]

    def matching(self, spellings: str) -> list[str]:
        """The flags that a pattern matches, also among the compiler's own arguments."""
        return flags_among(spellings, self.command)

    def has(self, *flags: str) -> bool:
        return any(argument.flag in flags for argument in self.arguments)

    def values(self, *flags: str) -> list[str]:
        return [argument.value for argument in self.arguments if argument.flag in flags]

    def paths(self, *flags: str) -> list[Path]:
        return [self.folder / value for value in self.values(*flags)]

    def without(self, *flags: str) -> "CompileLine":
        return self._replace(arguments=tuple(a for a in self.arguments if a.flag not in flags))


class Unit(NamedTuple):
    """A line that names just one Fortran source, and so says how that is read."""

    line: CompileLine

    @classmethod
    def of(cls, line: CompileLine, source: Argument) -> "Unit":
        """What a line does to one of its sources, short of linking."""
        flags = line.without("source", "input", *_LINK).arguments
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
        if chosen := self.line.matching("|".join(PREPROCESS + _NO_PREPROCESS)):
            return chosen[-1] in PREPROCESS
        if self._language:
            return self._language.endswith("cpp-input")
        return self.input.suffix.isupper() or self.input.suffix == ".fpp"

    @property
    def free_form(self) -> bool | None:
        """None if only the suffix tells."""
        if chosen := self.line.matching(f"{FREE_FORM}|{FIXED_FORM}"):
            return bool(re.fullmatch(FREE_FORM, chosen[-1]))
        return False if self._language.startswith("f77") else None

    @property
    def fixed_width(self) -> int | None:
        """The last column of fixed form, if a flag gives it."""
        flags = self.line.matching(FIXED_WIDTH)
        if not flags:
            return None
        digits = re.sub(r"\D", "", flags[-1].replace("none", "0"))
        return int(digits or 132) or 10_000

    @property
    def include_dirs(self) -> list[Path]:
        return [path for flag in _SEARCHED for path in self.line.paths(flag) if path.is_dir()]

    @property
    def module_dirs(self) -> list[Path]:
        """Where the compiler looks for module files."""
        return [self.line.folder, self.input.parent, *self.include_dirs]

    @property
    def module_folder(self) -> Path:
        """Where the compiler writes module files."""
        return [self.line.folder, *self.line.paths(*_MODULE_FOLDER)][-1]

    @property
    def plain_name(self) -> str:
        """A name under which the source's text is read in the same form, and not preprocessed."""
        free_form = not is_fixed_form(self.input) if self.free_form is None else self.free_form
        return self.input.stem + (".f90" if free_form else ".f")

    @property
    def _language(self) -> str:
        words = self.line.arguments[-1].words
        return words[1] if words[0] == "-x" else ""


def split_compiler(command: list[str]) -> tuple[list[str], list[str]]:
    """A compiler's command, and those of its flags that psytransfc must follow or take away."""
    followed = {*_SEARCHED, *MACROS, *DEPFILE, *PREPROCESS, *_NO_PREPROCESS, "-x"}
    kept: list[str] = []
    flags: list[str] = []
    for argument in _flags(iter(command)):
        (flags if argument.flag in followed else kept).extend(argument.words)
    return kept, flags


def _expanded(words: Iterable[str], folder: Path, depth: int = 0) -> Iterator[str]:
    """The words, with those of each response file in its place."""
    for word in words:
        if not (word.startswith("@") and os.path.isfile(path := folder / word[1:])):
            yield word
        elif depth == _MAX_RESPONSE_DEPTH:
            raise PsytransError(f"{path}: this response file ends up naming itself")
        else:
            yield from _expanded(split_words(read_text(path), str(path)), folder, depth + 1)


def split_words(text: str, place: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise PsytransError(f"{place}: cannot be split into words: {error}") from None


def _flags(words: Iterator[str]) -> Iterator[Argument]:
    for given in words:
        word = re.sub("^--output(=|$)", "-o", given)
        if word in _TAKES_VALUE and (value := next(words, None)) is not None:
            yield Argument(word, value, (word, value))
        elif joined := _JOINED.fullmatch(word):
            yield Argument(joined[1], joined[2], (word,))
        else:
            yield Argument(word, "", (word,))


def _arguments(words: Iterator[str], folder: Path) -> Iterator[Argument]:
    language: tuple[str, ...] = ()
    for argument in _flags(words):
        word = argument.flag
        if word == "-x":
            language = ("-x", argument.value) if argument.value[:3] in ("f77", "f95") else ()
            if not language and argument.value != "none":
                yield argument
        elif word.startswith("-") or not os.path.isfile(folder / word):
            yield argument
        else:
            is_source = language or Path(word).suffix.lower() in COMPILERS_SUFFIXES
            # A source takes its -x along, so that it can be moved to another line.
            yield Argument("source" if is_source else "input", word, (*language, word))
