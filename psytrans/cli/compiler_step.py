"""Transforming one source of a build. `psytransfc` and the CMake package both come here."""

import os
import re
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from psytrans.cli.compiler_line import Unit
from psytrans.cli.compiler_meaning import lacks_openmp, meaning_of, require_known_meaning
from psytrans.cli.compiler_project import BuildProject
from psytrans.cli.dump import write_dumps
from psytrans.cli.flags import config_from, generator_parser, steps_from
from psytrans.cli.generate import collect_rarely, start_logging
from psytrans.cli.pipeline import Pipeline
from psytrans.cli.plan import plan_outputs
from psytrans.config import Config
from psytrans.errors import Location, PsytransError
from psytrans.fortran.files import Preprocessed
from psytrans.fortran.line_map import MappedText
from psytrans.fortran.line_markers import with_line_markers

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
    content: bytes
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


def generate(unit: Unit, project: BuildProject, options: Namespace, config: Config) -> Generated:
    """Do to a unit's source what the options ask."""
    original = project.text_of(unit)
    steps = replace(steps_from(options), is_one_of_many=True)
    pipeline = Pipeline(options, config, project, steps)
    with meaning_of(unit), steps.in_force(config, project):
        result = pipeline.run(unit.source)
        is_skipped = steps.skips(unit.source)
    write_dumps([result.dump], options)
    if result.error:
        raise PsytransError(result.error)
    if is_skipped:
        project.read(unit.source, tolerant=True)  # This finds what it includes.
        needs = (*result.dependencies, *project.files_read)
        return Generated(_marked(original, unit), needs, is_changed=False)
    text = result.content.decode("utf-8", "surrogateescape")
    is_changed = _MARKER.sub("", text) != _MARKER.sub("", original.text)
    if is_changed:
        read = filter(None, map(project.units.get, result.dependencies))
        require_known_meaning(unit, {each: project.text_of(each).text for each in read}, text)
    if len(_OPENMP.findall(text)) > len(_OPENMP.findall(original.text)) and lacks_openmp(unit):
        print(f"{unit.source}: its new directives do nothing without -fopenmp", file=sys.stderr)
    return Generated(result.content, result.dependencies, is_changed)


def _marked(source: Preprocessed, unit: Unit) -> bytes:
    numbers = range(1, source.text.count("\n") + 2)
    places = source.origins or [Location(str(unit.source), number) for number in numbers]
    mapped = MappedText(source.text, tuple((place,) for place in places))
    text = with_line_markers(mapped, fixed_form=unit.plain_name.endswith(".f"))
    return text.encode("utf-8", "surrogateescape")
