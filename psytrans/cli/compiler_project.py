"""The sources of a build, each read as its own compile line says."""

import subprocess
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from psytrans.cli.compiler_line import COMPILE_ONLY, DEPFILE, Unit
from psytrans.config import Config
from psytrans.errors import PsytransError
from psytrans.fortran import Project
from psytrans.fortran.files import Preprocessed, read_text, without_line_markers
from psytrans.fortran.library import Index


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


class BuildProject(Project):
    """A unit's source gets the macros of its own line. In any other file they are left open.

    `modules` says which file each module is in, where the build knows better than a search.
    """

    def __init__(
        self,
        options: Namespace,
        config: Config,
        units: Iterable[Unit],
        modules: Mapping[str, Path] | None = None,
    ) -> None:
        super().__init__(
            config.include_dirs,
            options.free_form,
            config.fixed_line_length,
            defines=dict(options.macros),
            preprocess=options.preprocess,
            ignore_files=config.ignore_files,
        )
        self.units = {unit.source: unit for unit in units}
        #: What the preprocessor warned of, by source.
        self.warnings: dict[Path, bytes] = {}
        self._texts: dict[Path, Preprocessed] = {}
        self._index = _KnownModules(modules or {}, self._index)

    def text_of(self, unit: Unit) -> Preprocessed:
        """What the compiler would go on to parse."""
        if unit.source not in self._texts:
            if unit.input == unit.source and not unit.is_preprocessed:
                return Preprocessed(read_text(unit.input), (), set())
            text = self._preprocess(unit) if unit.input == unit.source else read_text(unit.input)
            found = without_line_markers(text, str(unit.source), unit.line.folder)
            self._texts[unit.source] = found
        return self._texts[unit.source]

    def _preprocess(self, unit: Unit) -> str:
        line = unit.line.without("-o", "-P", *COMPILE_ONLY, *DEPFILE)
        done = output_of([*line.compiler, *line.words, "-E"], line.folder)
        self.warnings[unit.source] = done.stderr
        return done.stdout.decode("utf-8", "surrogateescape")

    def _load(self, path: str) -> Preprocessed:
        unit = self.units.get(Path(path))
        return self.text_of(unit) if unit else super()._load(path)

    def _outline(self, source: Preprocessed, path: str, free_form: bool | None) -> Any:
        unit = self.units.get(Path(path))
        if unit is None:
            return super()._outline(source, path, free_form)
        own = Project(unit.include_dirs, fixed_width=unit.fixed_width or self.fixed_width)
        form = self.free_form if unit.free_form is None else unit.free_form
        return own._outline(source, path, form)


class _KnownModules(Index):
    def __init__(self, known: Mapping[str, Path], others: Index) -> None:
        self._known, self._others = known, others

    @cached_property
    def modules(self) -> dict[str, list[Path]]:
        known = self._known.items()
        seen = {name: [path] for name, path in known if not self._others._ignores(path)}
        return self._others.modules | seen

    def _search(self, patterns: Any) -> dict[str, list[Path]]:
        return self._others._search(patterns)
