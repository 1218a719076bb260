"""The user's compiler. No file is compiled twice with the same text, flags and modules."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from psytrans.fortran import Project
from psytrans.tools.kind_flags import OTHER_KINDS, flags_among, real_kinds
from psytrans.tools.verify.errors import VerifyError

_HASH_LINE = re.compile(r"^[ \t]*#", re.M)
_MAX_MESSAGE_LINES = 25


class BuildError(VerifyError):
    """The compiler or the linker turned a version down."""

    def __init__(self, action: str, output: str) -> None:
        lines = output.strip().splitlines()
        super().__init__("\n".join([f"{action} failed:", *lines[:_MAX_MESSAGE_LINES]]))
        self.output = output


class Source(NamedTuple):
    """The text to compile in place of a file."""

    path: Path
    text: str
    is_fixed_form: bool = False
    #: Lower-case names of modules. A submodule is "ancestor:name".
    defines: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()


class Compiler:
    """Runs $FC with $FFLAGS and $LDFLAGS. Each object has a folder, with its module files."""

    def __init__(self, folder: Path, project: Project, reproducible: bool) -> None:
        self._folder, self._project, self._reproducible = folder, project, reproducible
        self.command = _words("FC") or ["gfortran"]
        if os.sep in self.command[0]:
            self.command[0] = os.path.abspath(self.command[0])
        self.user_flags = _words("FFLAGS") if "FFLAGS" in os.environ else ["-O2"]
        self._built: dict[str, Path] = {}

    @cached_property
    def is_gnu(self) -> bool:
        return "GNU Fortran" in self._run(["--version"], self._folder).stdout

    @cached_property
    def gcov(self) -> str | None:
        """The one that comes with this compiler, since each version has its own format."""
        if not self.is_gnu:
            return None
        beside = (re.sub(r"gfortran(?=[^/]*$)", "gcov", word) for word in self.command)
        names = [*(name for name in beside if name not in self.command), "gcov"]
        return next(filter(None, map(shutil.which, names)), None)

    @property
    def default_real(self) -> int | None:
        """The kind of a plain REAL, if a flag changes that and no other kind; else 4, or None."""
        real, double = real_kinds(self.user_flags)
        return None if double != 8 or flags_among(OTHER_KINDS, self.user_flags) else real

    @cached_property
    def _flags(self) -> list[str]:
        lenient = ["-ffree-line-length-none", "-fallow-argument-mismatch", "-w"] * self.is_gnu
        exact = ["-ffp-contract=off"] * self._reproducible
        return [*lenient, *_anchored(self.user_flags), *exact]

    def compile(self, source: Source, modules: Iterable[Path], flags: Sequence[str]) -> Path:
        """The object file. `modules` are the objects of all that it uses, directly or not."""
        folders = [*(path.parent for path in modules), source.path.parent]
        folders += self._project.include_dirs
        suffix = ".f" if source.is_fixed_form else ".f90"
        needs_cpp = source.path.suffix.isupper() or bool(_HASH_LINE.search(source.text))
        if needs_cpp or self._project.defines or source.path.suffix == ".fpp":
            suffix = suffix.upper()
        words = [*(f"-I{folder.absolute()}" for folder in folders), *self._flags, *flags]
        words += [
            f"-U{name}" if body is None else f"-D{name}={body}"
            for name, body in self._project.defines.items()
        ]
        if source.is_fixed_form and self._project.fixed_width != 72:
            words.append(f"-ffixed-line-length-{self._project.fixed_width}")
        name = f"./{source.path.stem}{suffix}"
        words += ["-c", name, "-o", "unit.o"]
        return self._make(words, f"compiling {source.path}", "unit.o", name, source.text)

    def link(self, objects: Iterable[Path], flags: Sequence[str]) -> Path:
        words = [*map(str, objects), *self._flags, *flags, *_anchored(_words("LDFLAGS"))]
        return self._make([*words, "-o", "program"], "linking", "program")

    def _make(
        self, words: list[str], action: str, product: str, name: str = "", text: str = ""
    ) -> Path:
        key = sha256(ascii((words, text)).encode()).hexdigest()[:16]
        if key not in self._built:
            folder = self._folder / key
            folder.mkdir(exist_ok=True)
            if name:
                (folder / name).write_bytes(text.encode("utf-8", "surrogateescape"))
            done = self._run(words, folder)
            if done.returncode:
                raise BuildError(action, done.stdout)
            self._built[key] = folder / product
        return self._built[key]

    def _run(self, words: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [*self.command, *words],
                cwd=folder,
                env=os.environ | {"LC_ALL": "C"},  # The linker's messages are read.
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                check=False,
            )
        except OSError as error:
            raise VerifyError(
                f"cannot run the compiler '{self.command[0]}' ({error.strerror}); set FC"
            ) from None


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise VerifyError(f"{variable} cannot be split into words: {error}") from None


def _anchored(flags: list[str]) -> list[str]:
    """Flags whose paths hold in any folder. The user's folder of module files is only read."""
    words = []
    for flag in flags:
        flag = re.sub(r"^(-J|-module(-dir)?$)", "-I", flag)
        if flag[:2] in ("-I", "-L") and flag[2:]:
            flag = flag[:2] + os.path.abspath(flag[2:])
        elif not flag.startswith("-") and os.path.exists(flag):
            flag = os.path.abspath(flag)
        words.append(flag)
    return words
