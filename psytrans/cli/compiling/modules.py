"""Module files: which source and flags each came from, and telling a build that one has changed."""

import gzip
import json
import os
import time
import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from psytrans.cli.compiling.line import CompileLine, Unit
from psytrans.cli.files import write_output

#: Beside objects it holds their generated Fortran, and beside module files their compile lines.
WORK_FOLDER = ".psytrans"

_GZIP_MAGIC, _GZIP_TIME = b"\x1f\x8b", slice(4, 8)


class Note(NamedTuple):
    """The line that made a module file."""

    unit: Unit
    #: False if the module file, its source or a file that this includes has changed since.
    is_current: bool


def module_files(folders: Iterable[Path]) -> dict[str, Path]:
    """The first file for each module and submodule."""
    files: dict[str, Path] = {}
    for folder in folders:
        with suppress(OSError):
            for name in os.listdir(folder):
                stem, suffix = os.path.splitext(name.lower())
                if suffix in (".mod", ".smod"):
                    files.setdefault(stem.rpartition("@")[2], folder / name)
    return files


def checksums(paths: Iterable[Path]) -> dict[str, int]:
    return {str(path.absolute()): zlib.crc32(path.read_bytes()) for path in paths if path.is_file()}


def remember(unit: Unit, modules: Collection[str], sources: dict[str, int]) -> None:
    """Note the line that has just compiled these modules, and have their users compiled again."""
    line, files = unit.line, module_files([unit.module_folder])
    note = {"compiler": line.compiler, "words": line.words, "folder": str(line.folder.absolute())}
    for file in (files[name] for name in files.keys() & modules):
        _renew(file)
        own = {"sources": sources, "module": zlib.crc32(file.read_bytes())}
        write_output(_note_of(file), json.dumps(note | own))


def recall(file: Path) -> Note | None:
    try:
        note = json.loads(_note_of(file).read_bytes())
        folder = Path() if Path(note["folder"]) == Path.cwd() else Path(note["folder"])
        unit = Unit(CompileLine.parse(note["compiler"], note["words"], folder))
        now = checksums(map(Path, note["sources"])), zlib.crc32(file.read_bytes())
        is_current = now == (note["sources"], note["module"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return Note(unit, is_current) if unit.line.has("source") else None


def _note_of(file: Path) -> Path:
    return file.parent / WORK_FOLDER / f"{file.name}.json"


def named_source(file: Path, folders: list[Path]) -> Path | None:
    """gfortran's module files say which file they were made from, though not in which folder."""
    try:
        with gzip.open(file) as stream:
            name = os.fsdecode(stream.readline().partition(b" created from ")[2].rstrip(b"\n"))
    except (OSError, EOFError, zlib.error):
        return None
    paths = (folder / Path(name).name for folder in [file.parent, *folders])
    found = list(filter(Path.is_file, paths))
    return found[0] if len(set(checksums(found).values())) == 1 else None


def _renew(file: Path) -> None:
    """Builds spare a module's users if its file is unchanged, yet they may hold its routines.

    Ninja goes by the file's time. CMake's Makefiles compare its bytes, so the time that gzip
    has room for is set too.
    """
    content = bytearray(file.read_bytes())
    if content.startswith(_GZIP_MAGIC):
        later = max(int(time.time()), int.from_bytes(content[_GZIP_TIME], "little") + 1)
        content[_GZIP_TIME] = later.to_bytes(4, "little")
        write_output(file, bytes(content))
    else:
        file.touch()
