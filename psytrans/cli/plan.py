"""Which input goes to which output. Clashes are found here, before anything is written."""

import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from psytrans.cli.files import STANDARD_OUTPUT
from psytrans.cli.flags import Parser, schedule_from
from psytrans.config import Config, config_file
from psytrans.errors import PsytransError, SourceError
from psytrans.fortran.files import SUFFIXES


class UsageError(Exception):
    """Flags that do not go together."""


def plan_outputs(options: Namespace, config: Config, parser: Parser) -> dict[Path, Path]:
    """The source of each output, in a fixed order."""
    parser.check_shared_flags(options)
    try:
        return _plan(options, config)
    except UsageError as error:
        parser.error(str(error))


def _plan(options: Namespace, config: Config) -> dict[Path, Path]:
    if not options.inputs:
        raise UsageError("name a Fortran file to transform, or try --help")
    if options.routines and not schedule_from(options):
        raise UsageError("--routine needs --fuse, --openmp or --opencl")
    if options.out_dir and (options.record or options.replay):
        raise UsageError("--record and --replay are for one input at a time")
    if options.out_dir:
        plan = _plan_folder(options.inputs, options.out_dir)
        _require_unsearched(options.out_dir, plan, config)
    elif len(options.inputs) > 1 or os.path.isdir(options.inputs[0]):
        raise UsageError("a folder or several files need --out-dir")
    elif options.depfile and not options.output:
        raise UsageError("--depfile needs -o or --out-dir")
    else:
        plan = {options.output or STANDARD_OUTPUT: options.inputs[0]}
    reports = [options.depfile, options.log_file, options.dump_file, options.record]
    require_no_overwriting(
        read=[*plan.values(), options.script, options.replay, config_file(options.config)],
        written=[*plan, options.algorithm_output, *reports],
    )
    require_not_fortran(reports)
    return plan


def _plan_folder(inputs: list[Path], out_dir: Path) -> dict[Path, Path]:
    plan: dict[Path, Path] = {}
    for name, source in sorted(pair for path in inputs for pair in named_sources(path, out_dir)):
        other = plan.setdefault(out_dir / name, source)
        if _real(other) != _real(source):
            raise UsageError(f"{other} and {source} would both be written to {out_dir / name}")
    return plan


def named_sources(path: Path, out_dir: Path) -> list[tuple[Path, Path]]:
    """Each source that an input stands for, after its name within the output folder."""
    if not os.path.isdir(path):
        return [(Path(path.name), path)]
    found = [(source.relative_to(path), source) for source in _sources_under(path, _real(out_dir))]
    if not found:
        raise SourceError(str(path), "this folder holds no Fortran files")
    return found


def _sources_under(top: Path, out_dir: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise SourceError(error.filename, f"cannot be read: {error.strerror}")

    for folder, inner, names in os.walk(top, onerror=fail):
        inner[:] = [name for name in inner if name[0] != "." and _real(folder, name) != out_dir]
        paths = (Path(folder, name) for name in names if name[0] != ".")
        yield from (path for path in paths if path.suffix.lower() in SUFFIXES)


def _require_unsearched(out_dir: Path, plan: dict[Path, Path], config: Config) -> None:
    folders = {_real(output.parent) for output in plan}
    for folder in config.include_dirs:
        if _real(folder) in folders:
            raise UsageError(
                f"--out-dir {out_dir} writes into the include path {folder}, so one file's "
                "result could change another's"
            )


def require_no_overwriting(read: list[Path | None], written: list[Path | None]) -> None:
    uses = {_identity(path): "an input" for path in read if path}
    for path in filter(None, written):
        if os.path.exists(path) and not os.path.isfile(path):
            continue  # Such as /dev/null.
        if _identity(path) in uses:
            raise UsageError(f"writing {path} would overwrite {uses[_identity(path)]}")
        uses[_identity(path)] = "another output"


def require_not_fortran(reports: list[Path | None]) -> None:
    """A flag whose own file is forgotten takes the next word, which may well be a source."""
    for path in filter(None, reports):
        if _real(path).suffix.lower() in (*SUFFIXES, ".h", ".inc"):
            raise UsageError(f"writing {path} would overwrite Fortran with something else")


def require_unread(output: Path, dependencies: tuple[Path, ...]) -> None:
    """Which modules and include files a run reads is known only once it has read them."""
    if _identity(output) in map(_identity, dependencies):
        raise PsytransError(f"writing {output} would overwrite a file that this run reads")


def _identity(path: Path) -> object:
    """The same for every name of a file: links, and other cases where a disk ignores case."""
    try:
        status = path.stat()
    except OSError:
        return _real(path)
    return status.st_dev, status.st_ino


def _real(*parts: Path | str) -> Path:
    return Path(os.path.realpath(Path(*parts)))
