"""The sources of a build, each read as its own compile line says, and transformed."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from psytrans.cli.compiling.line import COMPILE_ONLY, DEPFILE, Unit, output_of
from psytrans.cli.compiling.meaning import lacks_openmp, meaning_of, require_known_meaning
from psytrans.cli.compiling.modules import module_files, named_source, recall
from psytrans.cli.dump import write_dumps
from psytrans.cli.flags import config_from, generator_parser, steps_from
from psytrans.cli.pipeline import Pipeline
from psytrans.cli.plan import plan_outputs
from psytrans.cli.process import collect_rarely, start_logging
from psytrans.config import Config
from psytrans.errors import Location, PsytransError
from psytrans.fortran import Project
from psytrans.fortran.files import Preprocessed, read_text, without_line_markers
from psytrans.fortran.line_map import MappedText
from psytrans.fortran.line_markers import with_line_markers
from psytrans.fortran.project import Dialect

#: The flags that are for one file at a time, by their destinations.
_FOR_ONE_FILE = {
    "inputs": "a file",
    "output": "-o",
    "out_dir": "--out-dir",
    "depfile": "--depfile",
    "record": "--record",
    "replay": "--replay",
    "api": "-api",
}
_MARKER = re.compile(r'\A\ufeff|^# \d+ ".*\n', re.M)
_OPENMP = re.compile(r"^(?:[ \t]*!|[c*])\$omp", re.I | re.M)


class Generated(NamedTuple):
    #: It is preprocessed if the compiler would have done that, and has line markers.
    text: str
    dependencies: tuple[Path, ...]
    is_changed: bool


def parse_options(words: list[str], place: str) -> tuple[Namespace, Config]:
    """The generator's flags, which serve all the sources of a build."""
    parser = generator_parser()
    parser.prog = place
    options = parser.parse_intermixed_args(words)
    for name, flag in _FOR_ONE_FILE.items():
        if getattr(options, name):
            parser.error(f"{flag} cannot be given here, since these flags serve every source")
    options.inputs, options.output = [Path(os.devnull)], Path(os.devnull)
    options.line_markers = True
    config = config_from(options)
    plan_outputs(options, config, parser)
    collect_rarely()
    start_logging(options)
    return options, config


class BuildProject(Project):
    """A unit and what it uses. Of a file whose line is not known, the macros are left open.

    Modules are found among the `others`, or if there are none, through their module files.
    """

    def __init__(
        self, options: Namespace, config: Config, unit: Unit, others: Collection[Unit] = ()
    ) -> None:
        super().__init__(
            config.include_dirs,
            options.free_form,
            # The best guess for a file whose line is not known.
            unit.fixed_width or config.fixed_line_length,
            defines=dict(options.macros),
            preprocess=options.preprocess,
            ignore_files=config.ignore_files,
        )
        self.options, self.config, self.unit = options, config, unit
        self.units = {each.source: each for each in [*others, unit]}
        #: What the preprocessor warned of, by source.
        self.warnings: dict[Path, bytes] = {}
        self._texts: dict[Path, Preprocessed] = {}
        self._module_folders = [] if others else unit.module_dirs
        self._module_sources: dict[str, list[Path]] = {}

    def generate(self) -> Generated:
        """Do to the unit's source what the options ask."""
        unit, source = self.unit, self.unit.source
        original = self.load(str(source))
        steps = replace(steps_from(self.options), is_one_of_many=True)
        with meaning_of(unit), steps.in_force(self.config, self):
            result = Pipeline(self.options, self.config, self, steps).run(source)
            is_skipped = steps.skips(source)
        write_dumps([result.dump], self.options)
        if result.error:
            raise PsytransError(result.error)
        if is_skipped:
            self.read(source, tolerant=True)  # This finds what it includes.
            needs = (*result.dependencies, *self.files_read)
            return Generated(_marked(original, unit), needs, is_changed=False)
        text = result.text
        is_changed = _MARKER.sub("", text) != _MARKER.sub("", original.text)
        if is_changed:
            read = (path for path in result.dependencies if path in self.units)
            require_known_meaning(unit, {self.units[p]: self.load(str(p)).text for p in read}, text)
        if len(_OPENMP.findall(text)) > len(_OPENMP.findall(original.text)) and lacks_openmp(unit):
            print(f"{source}: its new directives do nothing without -fopenmp", file=sys.stderr)
        return Generated(text, result.dependencies, is_changed)

    def load(self, path: str) -> Preprocessed:
        """What the compiler would go on to parse."""
        unit = self.units.get(Path(path))
        if unit is None:
            return super().load(path)
        if unit.input == unit.source and not unit.is_preprocessed:
            return Preprocessed(read_text(unit.input), (), set())
        if unit.source not in self._texts:
            text = self._preprocess(unit) if unit.input == unit.source else read_text(unit.input)
            self._texts[unit.source] = without_line_markers(text, path, unit.line.folder)
        return self._texts[unit.source]

    def _preprocess(self, unit: Unit) -> str:
        line = unit.line.without("-o", "-P", *COMPILE_ONLY, *DEPFILE)
        done = output_of([*line.command, "-E"], line.folder)
        self.warnings[unit.source] = done.stderr
        return done.stdout.decode("utf-8", "surrogateescape")

    def dialect(self, path: str, free_form: bool | None) -> Dialect:
        unit = self.units.get(Path(path))
        if unit is None:
            return super().dialect(path, free_form)
        form = self.free_form if unit.free_form is None else unit.free_form
        width = unit.fixed_width or self.config.fixed_line_length
        return Dialect(form, width, unit.include_dirs, {})

    def module_files(self, name: str) -> list[Path]:
        if name not in self._module_sources:
            self._module_sources[name] = self._find_module(name)
        return self._module_sources[name]

    @cached_property
    def _compiled(self) -> dict[str, Path]:
        return module_files(self._module_folders)

    def _find_module(self, name: str) -> list[Path]:
        """The source of the module that the compiler would find."""
        file, source = self._compiled.get(name), None
        if file and (note := recall(file)):
            source = note.unit.source
            if not note.is_current:
                reason = f"it is out of step with {file}, so it is not read; compile it again"
                print(f"{source}: {reason}", file=sys.stderr)
                return []
            self.units.setdefault(source, note.unit)
        elif file:
            source = named_source(file, self._module_folders)
        return [source] if source and not self.ignores(source) else super().module_files(name)


def _marked(source: Preprocessed, unit: Unit) -> str:
    numbers = range(1, source.text.count("\n") + 2)
    places = source.origins or [Location(str(unit.source), number) for number in numbers]
    mapped = MappedText(source.text, tuple((place,) for place in places))
    return with_line_markers(mapped, fixed_form=unit.plain_name.endswith(".f"))
