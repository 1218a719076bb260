"""`psytrans cmake`: where the CMake package is, and the command that its rules run."""

import os
from argparse import REMAINDER, SUPPRESS
from collections.abc import Iterator
from pathlib import Path

import psytrans
from psytrans.cli.compiling.line import CompileLine, Unit, run, split_words
from psytrans.cli.compiling.meaning import telling_flags
from psytrans.cli.compiling.project import BuildProject, parse_options
from psytrans.cli.depfile import write_depfile
from psytrans.cli.files import write_error, write_output
from psytrans.cli.flags import Parser
from psytrans.errors import PsytransError, SourceError
from psytrans.fortran.files import read_text


def command_parser() -> Parser:
    parser = Parser(
        "psytrans cmake",
        description="Print the folder in which find_package(Psytrans) finds the CMake package.",
        epilog='example:\n  cmake -S . -B build -DPsytrans_DIR="$(psytrans cmake)"',
    )
    parser.add_argument("--step", nargs=3, type=Path, help=SUPPRESS)
    parser.add_argument("--launch", nargs=REMAINDER, help=SUPPRESS)
    return parser


def main(arguments: list[str]) -> int:
    options = command_parser().parse_args(arguments)
    if options.launch:
        return _launch(Path(options.launch[0]), options.launch[1:])
    if options.step:
        _transform(*options.step)
    else:
        print(Path(psytrans.__file__).with_name("cmake"))
    return 0


def _transform(manifest: Path, source: Path, output: Path) -> None:
    """The manifest has the flags for psytrans, and the compile line of each source in reach."""
    words = [value for key, value in _entries(manifest) if key == "option"]
    options, config = parse_options(words, "psytrans_transform")
    # If targets share a source, the first one's flags count.
    units = {unit.source: unit for unit in reversed(list(_units(manifest)))}
    if source not in units:
        raise SourceError(str(source), "cannot be read: No such file or directory")
    project = BuildProject(options, config, units[source], units.values())
    project = project.searching([sorted(units)], [])
    made = project.generate()
    write_error(project.warnings.get(source, b""))
    write_depfile(Path(f"{output}.d"), {output: [path.absolute() for path in made.dependencies]})
    if not write_output(output, made.text):
        # Ninja does not see what a file includes, unless it preprocesses that file itself.
        times = [path.stat().st_mtime_ns for path in project.files_read if path not in units]
        if max(times, default=0) > output.stat().st_mtime_ns:
            output.touch()


def _launch(folder: Path, command: list[str]) -> int:
    """Compile, unless the line has a flag that matters and that no manifest in a folder knew of.

    CMake tells no one of the flags that were given to add_definitions.
    """
    line = CompileLine.parse([], command)
    if any(path.resolve().is_relative_to(folder.resolve()) for path in line.paths("source")):
        manifests = [*folder.glob("manifest.txt"), *folder.glob("*/manifest.txt")]
        lines = (unit.line for manifest in manifests for unit in _units(manifest))
        known = {"-DCMAKE_INTDIR"}.union(*map(telling_flags, lines))
        if hidden := " ".join(sorted(telling_flags(line) - known)):
            raise PsytransError(
                f"psytrans_transform: CMake did not disclose {hidden}, which bears on what the "
                "sources mean. Give it to add_compile_options, not to add_definitions"
            )
    return int(run(command).returncode != 0)


def _entries(manifest: Path) -> list[tuple[str, str]]:
    pairs = (line.partition(" ")[::2] for line in read_text(manifest).split("\n"))
    return [(key, value) for key, value in pairs if value]


def _units(manifest: Path) -> Iterator[Unit]:
    """A target starts with its compiler and its folder. Its flags follow, then each source's."""
    groups: list[tuple[str, str, list[str]]] = []
    for key, value in _entries(manifest):
        if key in ("compiler", "in", "source"):
            groups.append((key, value, []))
        elif key != "option":
            groups[-1][2].extend(_words(key, value, manifest))
    for key, value, words in groups:
        if key == "compiler":
            compiler = value
        elif key == "in":
            folder, shared = Path(value), words
        elif os.path.isfile(value):
            # A source's own folders are searched first, but its other flags come last.
            first = [word for word in words if word.startswith("-I")]
            yield Unit(CompileLine.parse([compiler], [*first, *shared, *words, value], folder))


def _words(key: str, value: str, manifest: Path) -> list[str]:
    if key == "words" or value.startswith("SHELL:"):
        return split_words(value.removeprefix("SHELL:"), str(manifest))
    return [{"define": "-D", "folder": "-I", "word": ""}[key] + value]
