"""Module files: which source and flags each came from, and telling a build that one has changed."""

import gzip
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from psytrans.cli.compiler_line import CompileLine, Unit
from psytrans.cli.files import write_output

#: Beside objects it holds their generated Fortran, and beside module files their compile lines.
WORK_FOLDER = ".psytrans"

_GZIP_MAGIC, _GZIP_TIME = b"\x1f\x8b", slice(4, 8)


def find_modules(unit: Unit) -> tuple[dict[str, Path], list[Unit]]:
    """The source of each module that the compiler would find, and the lines that are known."""
    folders = [unit.line.folder, unit.input.parent, *unit.include_dirs]
    files: dict[str, Path] = {}
    for folder in folders:
        for file in _module_files(folder):
            files.setdefault(_name(file), file)
    sources, units = {}, []
    for name, file in files.items():
        if known := _recall(file):
            units.append(known)
        if source := known.source if known else _named_source(file, folders):
            sources[name] = source
    return sources, units


def remember_modules(unit: Unit, names: Iterable[str]) -> None:
    """Note the line that has just compiled these modules, and have their users compiled again."""
    line, wanted = unit.line, {name.lower().rpartition(":")[2] for name in names}
    note = {"compiler": line.compiler, "words": line.words, "folder": str(line.folder.absolute())}
    for file in _module_files(unit.module_folder):
        if _name(file) in wanted:
            write_output(_note_of(file), json.dumps(note).encode())
            _renew(file)


def _module_files(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from (
            folder / name for name in os.listdir(folder) if name.endswith((".mod", ".smod"))
        )


def _name(file: Path) -> str:
    return file.stem.lower().rpartition("@")[2]


def _note_of(file: Path) -> Path:
    return file.parent / WORK_FOLDER / f"{file.name}.json"


def _recall(file: Path) -> Unit | None:
    try:
        note = json.loads(_note_of(file).read_bytes())
        folder = Path() if Path(note["folder"]) == Path.cwd() else Path(note["folder"])
        line = CompileLine.parse(note["compiler"], note["words"], folder)
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return Unit(line) if len(line.values("source")) == 1 else None


def _named_source(file: Path, folders: list[Path]) -> Path | None:
    """gfortran's module files say which file they were made from, though not in which folder."""
    try:
        with gzip.open(file) as stream:
            name = os.fsdecode(stream.readline().partition(b" created from ")[2].rstrip(b"\n"))
    except (OSError, EOFError):
        return None
    paths = (folder / Path(name).name for folder in [file.parent, *folders])
    return next(filter(Path.is_file, paths), None)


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
