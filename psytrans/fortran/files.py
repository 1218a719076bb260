"""Source files on disk, as they are or through the compiler's preprocessor."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from psytrans.errors import Location, SourceError
from psytrans.fortran.groups import split_lines

PathLike = str | os.PathLike[str]

MAX_FILE_BYTES = 64 << 20
FIXED_FORM_SUFFIXES = (".f", ".for", ".fpp", ".ftn", ".f77")
COMPILERS_SUFFIXES = (".f", ".for", ".fpp", ".ftn", ".f90", ".f95", ".f03", ".f08")
SUFFIXES = (*COMPILERS_SUFFIXES, ".f77", ".f18", ".x90")
#: flang puts the number last.
_LINE_MARKER = re.compile(r'#(?:line)? *(\d*) *"(.*)" *(\d*)')


def is_fixed_form(path: PathLike) -> bool:
    """Whether a file's suffix stands for fixed form."""
    return Path(path).suffix.lower() in FIXED_FORM_SUFFIXES


def read_text(path: PathLike) -> str:
    """A file's text. Bytes that are not UTF-8 survive, and are written back as they were."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SourceError(os.fspath(path), f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise SourceError(
            os.fspath(path), f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB"
        )
    return content.decode("utf-8", "surrogateescape")


def check_is_text(text: str, path: str) -> None:
    if "\0" in text:
        raise SourceError(path, "this is not a text file: it holds NUL bytes")
    if "\r" in text.rstrip() and "\n" not in text.rstrip():
        raise SourceError(path, "its lines end in CR alone, which compilers do not take as an end")


class Preprocessed(NamedTuple):
    """The output of cpp, the place that each line came from, and the files that cpp read."""

    text: str
    origins: tuple[Location, ...]
    files: set[Path]


def run_cpp(
    path: str,
    include_dirs: Iterable[Path],
    defines: Mapping[str, str | None],
    text: str | None = None,
) -> Preprocessed:
    """A file, or the text that stands for it, as the compiler that $FC names preprocesses it."""
    import subprocess  # Only this path needs it, and it would slow every start.

    command = [*shlex.split(os.environ.get("FC") or "gfortran"), "-E", "-cpp"]
    if text is not None or Path(path).suffix.lower() not in COMPILERS_SUFFIXES:
        command += ["-x", "f77-cpp-input" if is_fixed_form(path) else "f95-cpp-input"]
    command += [f"-I{folder}" for folder in include_dirs]
    command += [
        f"-U{name}" if body is None else f"-D{name}={body}" for name, body in defines.items()
    ]
    command.append("-" if text is not None else f"./{path}" if path[0] in "-@" else path)
    content = (text or "").encode("utf-8", "surrogateescape")
    try:
        done = subprocess.run(command, input=content, capture_output=True, check=False)
    except OSError as error:
        reason = f"cannot run '{command[0]}' to preprocess it ({error.strerror}); set FC"
        raise SourceError(path, reason) from None
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        raise SourceError(path, f"'{command[0]}' could not preprocess it:\n{complaint}")
    return without_line_markers(done.stdout.decode("utf-8", "surrogateescape"), path)


def without_line_markers(text: str, main: str, folder: Path = Path()) -> Preprocessed:
    """The output of a preprocessor that ran in `folder`, taken apart."""
    lines, origins, files, path, number = [], [], set(), main, 1
    for line in split_lines(text):
        if marker := _LINE_MARKER.match(line):
            number, name = int(marker[1] or marker[3] or 1), re.sub(r"\\(.)", r"\1", marker[2])
            path = main if name == "<stdin>" else str(folder / name)
            files.add(Path(path))
        else:
            lines.append(line)
            origins.append(Location(path, number))
            number += 1
    included = set(filter(os.path.isfile, files - {Path(main)}))
    return Preprocessed("".join(lines), tuple(origins), included)
