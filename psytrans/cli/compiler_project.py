"""The sources of a build, each read as its own compile line says."""

import subprocess
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from psytrans.cli.compiler_line import COMPILE_ONLY, DEPFILE, Unit
from psytrans.config import Config
from psytrans.errors import PsytransError
from psytrans.fortran import Project
from psytrans.fortran.files import Preprocessed, read_text, without_line_markers
from psytrans.fortran.project import Dialect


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
        self._modules = modules or {}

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

    def load(self, path: str) -> Preprocessed:
        unit = self.units.get(Path(path))
        return self.text_of(unit) if unit else super().load(path)

    def dialect(self, path: str, free_form: bool | None) -> Dialect:
        unit = self.units.get(Path(path))
        if unit is None:
            return super().dialect(path, free_form)
        form = self.free_form if unit.free_form is None else unit.free_form
        return Dialect(form, unit.fixed_width or self.fixed_width, unit.include_dirs, {})

    def module_files(self, name: str) -> list[Path]:
        known = self._modules.get(name)
        return [known] if known and not self.ignores(known) else super().module_files(name)
