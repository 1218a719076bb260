"""`psytransfc`, which stands in for the compiler and transforms each source on its way there."""

import logging
import os
import shlex
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zlib import crc32

from psytrans.cli.compiling.line import (
    COMPILE_ONLY,
    MACROS,
    PREPROCESS,
    Argument,
    CompileLine,
    CompilerError,
    Unit,
    run,
    split_compiler,
    split_words,
)
from psytrans.cli.compiling.modules import WORK_FOLDER, checksums, remember
from psytrans.cli.compiling.project import BuildProject, parse_options
from psytrans.cli.compiling.runtime import RUNTIME, link_flags, runtime_folder
from psytrans.cli.depfile import add_dependencies, escape
from psytrans.cli.files import require_unread, write_error, write_output
from psytrans.cli.flags import Parser
from psytrans.config import Config
from psytrans.errors import Location, SourceError
from psytrans.fortran.line_markers import marker
from psytrans.psyir import Container

_log = logging.getLogger("psytrans")

#: These compile nothing.
_QUERIES = ("-E", "-M", "-MM", "-###", "--version", "-dumpversion", "-dumpmachine")
#: Where CMake and Meson try the compiler out. Autoconf does so with a file named conftest.
_PROBE_FOLDERS = {"CMakeFiles", "meson-private"}
#: Set for the real compiler, to catch one that leads back here.
_IS_RUNNING = "PSYTRANSFC_RUNNING"


def command_parser() -> Parser:
    return Parser(
        "psytransfc",
        usage="psytransfc COMPILER_ARGUMENT...",
        description="Stand in for the Fortran compiler, and transform each source first.\n\n"
        "  PSYTRANS_COMPILER         the real compiler (required)\n"
        "  PSYTRANS_OPTS             flags for psytrans, quoted as in a shell\n"
        "  PSYTRANSFC_EXCLUDE_FILES  names of files to leave alone, parted by commas\n\n"
        "PSyclone's three variables serve where these are not set.",
        epilog="example:\n"
        "  PSYTRANS_COMPILER=gfortran PSYTRANS_OPTS=--openmp make FC=psytransfc FFLAGS=-fopenmp",
    )


def main(arguments: list[str]) -> int:
    if arguments in (["-h"], ["--help"]):
        command_parser().parse_args(arguments)
    compiler, own_flags = split_compiler(_real_compiler())
    arguments = [*own_flags, *arguments]
    line = CompileLine.parse(compiler, arguments)
    try:
        if _is_query(line) or _is_probe(line) or _has_one_output_for_many(line):
            return _run(line.compiler, arguments)
        if not line.has("source"):
            extra = [] if line.has(*COMPILE_ONLY) else link_flags(line)
            return _run(line.compiler, [*arguments, *extra])
        return _Build.from_environment().run(line)
    except CompilerError as error:
        print(error, file=sys.stderr)
        return _as_status(error.status)


def _setting(ours: str, psyclones: str) -> list[str]:
    if ours in os.environ:
        return split_words(os.environ[ours], ours)
    return os.environ.get(psyclones, "").split()


def _real_compiler() -> list[str]:
    command = _setting("PSYTRANS_COMPILER", "PSYCLONE_COMPILER")
    if not command:
        command_parser().error("set PSYTRANS_COMPILER to the real compiler, such as gfortran")
    if _IS_RUNNING in os.environ:
        command_parser().error(f"the compiler '{command[0]}' runs psytransfc in its turn")
    # The runtime is compiled in another folder.
    return [os.path.abspath(command[0]) if os.sep in command[0] else command[0], *command[1:]]


def _is_query(line: CompileLine) -> bool:
    """To Intel's compilers, -P is what -E is to others."""
    return line.has(*_QUERIES) or (line.has("-P") and line.has("-fpp"))


def _is_probe(line: CompileLine) -> bool:
    is_autoconf = any(path.stem == "conftest" for path in line.paths("source"))
    return is_autoconf or not _PROBE_FOLDERS.isdisjoint(Path.cwd().parts)


def _has_one_output_for_many(line: CompileLine) -> bool:
    """This is a mistake, and the compiler will say so."""
    others = [path for path in line.paths("input") if path.suffix not in (".o", ".a", ".so")]
    return line.has("-o") and line.has("-c", "-S") and len(line.paths("source") + others) > 1


def _run(compiler: tuple[str, ...], words: list[str]) -> int:
    _log.info("%s", shlex.join([*compiler, *words]))
    sys.stdout.flush()
    return _as_status(run([*compiler, *words], env=os.environ | {_IS_RUNNING: "1"}).returncode)


def _as_status(code: int) -> int:
    """A shell's status for a process, which a signal may have ended."""
    return 128 - code if code < 0 else code


class _Build(NamedTuple):
    options: Namespace
    config: Config
    excluded: set[str]

    @classmethod
    def from_environment(cls) -> "_Build":
        options, config = parse_options(_setting("PSYTRANS_OPTS", "PSYCLONE_OPTS"), "PSYTRANS_OPTS")
        names = os.environ.get(
            "PSYTRANSFC_EXCLUDE_FILES", os.environ.get("PSYCLONEFC_EXCLUDE_FILES", "")
        )
        return cls(options, config, {name.strip() for name in names.split(",")})

    def run(self, line: CompileLine) -> int:
        """Compile the sources one by one, since each has its own folder to include from."""
        # The compiler's own check of this would see only the transformed copy.
        for output in line.paths("-o", "-MF"):
            require_unread(output, line.paths("source"))
        if line.has(*COMPILE_ONLY):
            for source in (argument for argument in line.arguments if argument.flag == "source"):
                if status := self._compile(Unit.of(line, source)):
                    return status
            rest = line.without("source")
            return _run(line.compiler, rest.words) if rest.has("input") else 0
        with TemporaryDirectory(prefix="psytransfc-") as objects:
            return self._compile_and_link(line, Path(objects))

    def _compile_and_link(self, line: CompileLine, objects: Path) -> int:
        arguments = list(line.arguments)
        program = [Path("a.out"), *line.paths("-o")][-1]
        for at, source in enumerate(line.arguments):
            if source.flag == "source":
                made = str(objects / f"{at}.o")
                flags = [*line.without("-o").words, "-c", "-o", made]
                if line.has("-MD", "-MMD"):
                    depfile = [f"{program}-{Path(source.value).stem}.d", *line.values("-MF")][-1]
                    flags += ["-MF", depfile, "-MQ", str(program)]
                own = CompileLine.parse(line.compiler, flags)
                if status := self._compile(Unit.of(own, source), program.parent):
                    return status
                arguments[at] = Argument("input", made, (made,))
        link = line._replace(arguments=tuple(arguments))
        return _run(line.compiler, [*link.words, *link_flags(link)])

    def _compile(self, unit: Unit, beside: Path | None = None) -> int:
        line, made = unit.line, _object_of(unit)
        project = BuildProject(self.options, self.config, unit)
        text, modules = _first_look(project)
        sources = checksums([unit.source, unit.input, *project.files_read] if modules else [])
        words, copy = line.words, None
        needs: list[Path] = []
        if unit.source.name not in self.excluded and RUNTIME not in modules:
            text, dependencies, is_changed = project.generate()
            needs += dependencies
            if is_changed:
                copy = _copy_of(unit, beside or made.parent)
                # gfortran -fpreprocessed takes the first marker for the file's name, and needs two.
                write_output(copy, marker(Location(str(unit.source), 1)) + text)
                write_error(project.warnings.get(unit.source, b""))
                words = _words_for_copy(unit, copy)
                needs.append(copy)
        if RUNTIME in text.lower() and RUNTIME not in modules:
            words = [*words, f"-I{runtime_folder(line.compiler)}"]
        # A name that a depfile cannot hold stops the build before there is an object to trust.
        names = list(map(escape, needs)) if line.has("-MD", "-MMD") else None
        if status := _run(line.compiler, words):
            if copy:
                print(f"psytransfc: {unit.source} was compiled as {copy}", file=sys.stderr)
            return status
        remember(unit, modules, sources)
        if names is not None:
            targets = [*line.values("-MT"), *map(escape, line.paths("-MQ"))] or [escape(made)]
            add_dependencies([made.with_suffix(".d"), *line.paths("-MF")][-1], targets, names)
            if modules and not line.has("-S", "-fsyntax-only") and made.is_file():
                made.touch()  # The depfile may name its own module files, which are now newer.
        return 0


def _first_look(project: BuildProject) -> tuple[str, list[str]]:
    """A source's text and the modules in it. One that is excluded need not even be readable."""
    source = project.unit.source
    with suppress(SourceError):
        text = project.load(str(source)).text
        units = project.read(source, tolerant=True).units if "module" in text.lower() else []
        return text, [each.name.lower() for each in units if isinstance(each, Container)]
    return "", []


def _object_of(unit: Unit) -> Path:
    return [Path(f"{unit.input.stem}.o"), *unit.line.paths("-o")][-1]


def _copy_of(unit: Unit, beside: Path) -> Path:
    """It keeps the source's stem, from which compilers name what they write."""
    key = crc32(ascii((os.getcwd(), unit.line.without("-o").words)).encode())
    folder = Path() if beside == Path("/dev") else beside
    return folder / WORK_FOLDER / f"{key:08x}" / unit.plain_name


def _words_for_copy(unit: Unit, copy: Path) -> list[str]:
    """The copy is not preprocessed again, and includes files from beside its original."""
    flags = unit.line.without("source", *PREPROCESS, *MACROS)
    # gfortran writes a depfile only if it is told that there is a preprocessor.
    for_depfile = ["-cpp", "-fpreprocessed"] if flags.has("-MD", "-MMD") else []
    return [f"-I{unit.input.parent}", *flags.words, *for_depfile, str(copy)]
