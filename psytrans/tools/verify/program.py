"""Whole programs: a version of the file under test, its callers, and all that those need."""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from psytrans import psyir as ir
from psytrans.api import project_for
from psytrans.emit import write
from psytrans.fortran import Project
from psytrans.fortran.files import SUFFIXES, is_fixed_form, read_text
from psytrans.fortran.library import is_built_in
from psytrans.gocean.nodes import PSyLayer
from psytrans.opencl.fortran_expressions import RUNTIME_MODULE
from psytrans.opencl.fortran_program import runtime_source
from psytrans.tools.verify.compiler import BuildError, Compiler, Source
from psytrans.tools.verify.errors import VerifyError
from psytrans.tools.verify.harness import Harness
from psytrans.tools.verify.splicing import laid_out, with_harness, with_rounding

#: Only the file under test is compiled with this flag.
COVERAGE = "--coverage"
#: As the GNU linkers and LLVM's report a missing external routine.
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )(\w+)")
_SUBMODULE = re.compile(r"^\s*submodule\s*\(\s*(\w+)", re.I | re.M)


class Version(NamedTuple):
    """The text of the file under test; or of a PSy layer, and of the algorithm that calls it."""

    text: str
    algorithm: str | None = None

    @classmethod
    def of(cls, tree: ir.FileContainer) -> "Version":
        algorithm = write(tree.algorithm) if isinstance(tree, PSyLayer) else None
        return cls(tree.cached("written", lambda: write(tree)), algorithm)


class Builder:
    """Builds versions of one file. What they need is found with -I, or beside the named files."""

    def __init__(
        self,
        path: Path,
        original: ir.FileContainer,
        project: Project,
        compiler: Compiler,
        others: Sequence[Path],
    ) -> None:
        self._path, self._original, self._project, self.compiler = path, original, project, compiler
        self._named = [other for other in others if other.resolve() != path.resolve()]
        self._beside = list(dict.fromkeys(each.parent for each in [path, *others]))
        # The generator leaves an #if open. Here, what counts is what the compiler will see.
        defines = dict(_macros(compiler.user_flags)) | project.defines
        settled = project_for((), None, project.free_form, defines=defines, preprocess=True)
        self._settled = settled.searching(before=[[path], self._named], after=self._beside)
        #: The original, with its macros expanded.
        self.tree = original if isinstance(original, PSyLayer) else self._settled.read(path)
        self._found: list[Path] = []
        self._sources: dict[Path, Source] = {}
        #: The object of the file under test, in each program.
        self.units: dict[Path, Path] = {}
        self._programs: dict[Hashable, Path] = {}
        #: It replaces any main program, and is set before the first build.
        self.harness: Harness | None = None

    def build(self, version: Version, flags: Sequence[str], rounding: str | None = None) -> Path:
        """`rounding` is "up" or "down", for a user's program. The harness needs no rebuilding."""
        key = version, tuple(flags), None if self.harness else rounding
        if key not in self._programs:
            self._programs[key] = self._build(*key)
        return self._programs[key]

    def _build(self, version: Version, flags: Sequence[str], rounding: str | None) -> Path:
        own = self._own_sources(version)
        while True:
            sources = self._with_modules([*own, *self._companions()])
            if rounding:
                sources = [self._rounding(source, rounding) for source in sources]
            objects = self._compiled(sources, flags)
            unit = objects[sources[0]]
            has_runtime = any(RUNTIME_MODULE in source.defines for source in sources)
            try:
                program = self.compiler.link(
                    objects.values(), [*flags, *["-lOpenCL"] * has_runtime]
                )
            except BuildError as error:
                # Only the linker knows every routine that is needed, however it is called.
                known = {source.path.resolve() for source in sources}
                more = self._defining(_UNDEFINED.findall(error.output), sources)
                if not (new := [path for path in more if path.resolve() not in known]):
                    raise
                self._found += new
            else:
                self.units[program] = unit
                return program

    def _own_sources(self, version: Version) -> list[Source]:
        if isinstance(self.tree, PSyLayer) and version.algorithm is not None:
            layer = self._path.with_name(self.tree.name)
            is_fixed = self.tree.algorithm.conventions.fixed_form
            texts = [(layer, version.text, False), (self._path, version.algorithm, is_fixed)]
            return [self._source(p, text, self._parse(text, p, form)) for p, text, form in texts]
        tree = self._parse(version.text, self._path, self.tree.conventions.fixed_form)
        added = _uses(tree) - _uses(self._original)
        return [self._source(self._path, version.text, self.tree, added)]

    def _companions(self) -> list[Source]:
        sources = [self._other(path) for path in [*self._named, *self._found]]
        if self.harness:
            text = laid_out(self.harness.main, False)
            uses = frozenset(re.findall(r"^use (\w+)", text.lower(), re.M))
            sources.append(Source(Path("vfy_main.f90"), text, uses=uses))
        return sources

    def _other(self, path: Path) -> Source:
        if path not in self._sources:
            form = None if path in self._named else not is_fixed_form(path)
            self._sources[path] = self._source(
                path, read_text(path), self._settled.read(path, form)
            )
        return self._sources[path]

    def _source(
        self, path: Path, text: str, settled: ir.FileContainer, added: Iterable[str] = ()
    ) -> Source:
        defines = frozenset(map(_key, _modules(settled)))
        is_fixed = settled.conventions.fixed_form
        if self.harness:
            text = with_harness(text, self._parse(text, path, is_fixed), self.harness.additions)
        return Source(path, text, is_fixed, defines, _uses(settled).union(added) - defines)

    def _rounding(self, source: Source, rounding: str) -> Source:
        tree = self._parse(source.text, source.path, source.is_fixed_form)
        return source._replace(text=with_rounding(source.text, tree, rounding))

    def _parse(self, text: str, path: Path, is_fixed: bool) -> ir.FileContainer:
        """A tree whose lines are those of the text."""
        project = self._project
        plain = Project(project.include_dirs, None, project.fixed_width, defines=project.defines)
        return plain.parse(text, str(path), not is_fixed)

    def _with_modules(self, sources: list[Source]) -> list[Source]:
        """A module that is not found is left to the compiler, which may have its own."""
        for source in sources:
            for name in sorted(source.uses):
                if any(name in known.defines for known in sources):
                    continue
                if name == RUNTIME_MODULE:
                    sources.append(_runtime())
                elif (module := self.tree.find_module(name)) and not is_built_in(_path_of(module)):
                    sources.append(self._other(_path_of(module)))
        return sources

    def _compiled(self, sources: list[Source], flags: Sequence[str]) -> dict[Source, Path]:
        needs = {s: [other for other in sources if other.defines & s.uses] for s in sources}
        objects: dict[Source, Path] = {}
        beneath: dict[Source, set[Path]] = {}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            cycle = ", ".join(str(source.path) for source in error.args[1][1:])
            raise VerifyError(f"these files use each other's modules: {cycle}") from None
        for source in order:
            beneath[source] = {path for s in needs[source] for path in (objects[s], *beneath[s])}
            # One build of the runtime serves every version.
            own_flags = [] if RUNTIME_MODULE in source.defines else list(flags)
            if source is not sources[0] and COVERAGE in own_flags:
                own_flags.remove(COVERAGE)
            compiled = partial(self.compiler.compile, source, sorted(beneath[source]))
            try:
                objects[source] = compiled(own_flags)
            except BuildError:
                if source.path not in self._sources:
                    raise
                # A serial code's other files may have `!$` lines that no one has ever compiled.
                objects[source] = compiled(serial(own_flags))
        return objects

    def _defining(self, symbols: list[str], sources: list[Source]) -> list[Path]:
        """The files with some external routines, and any submodules of the modules in use."""
        names = dict.fromkeys(symbol.removesuffix("_") for symbol in symbols)
        found = [_path_of(routine) for name in names for routine in self.tree.find_routines(name)]
        modules = {name for source in sources for name in source.defines}
        found += [path for path, parents in self._submodules.items() if parents & modules]
        return list(dict.fromkeys(found))

    @cached_property
    def _submodules(self) -> dict[Path, set[str]]:
        folders = [*self._project.include_dirs, *self._beside]
        listed = {path.resolve() for folder in folders for path in folder.iterdir()}
        files = sorted(p for p in listed if p.suffix.lower() in SUFFIXES and p.is_file())
        return {path: set(_SUBMODULE.findall(read_text(path).lower())) for path in files}


def serial(flags: Sequence[str]) -> list[str]:
    return [flag for flag in flags if flag not in ("-fopenmp", "-fopenacc")]


def _runtime() -> Source:
    path = Path(f"{RUNTIME_MODULE}.f90")
    return Source(path, runtime_source(), defines=frozenset({RUNTIME_MODULE}))


def _macros(flags: list[str]) -> Iterable[tuple[str, str | None]]:
    for flag in flags:
        name, has_value, value = flag[2:].partition("=")
        if flag[:2] in ("-D", "-U") and name:
            yield name, None if flag[1] == "U" else value if has_value else "1"


def _path_of(unit: ir.Scope) -> Path:
    assert unit.file is not None
    return Path(unit.file.conventions.path)


def _modules(tree: ir.FileContainer) -> list[ir.Container]:
    return [unit for unit in tree.units if isinstance(unit, ir.Container)]


def _key(module: ir.Container) -> str:
    return f"{(module.parent_name or '').partition(':')[0]}:{module.name}".lstrip(":").lower()


def _uses(tree: ir.FileContainer) -> frozenset[str]:
    names = [use.module.name for use in tree.walk(ir.Use, declarations=True)]
    names += [module.parent_name for module in _modules(tree) if module.parent_name]
    return frozenset(map(str.lower, names))
