"""Which input goes to which output. Clashes are found here, before anything is written."""

import os
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from psytrans.cli.files import STANDARD_OUTPUT, identity, is_stream
from psytrans.cli.flags import Parser, schedule_from
from psytrans.config import Config
from psytrans.errors import SourceError
from psytrans.fortran.files import SUFFIXES


def plan_outputs(options: Namespace, config: Config, parser: Parser) -> dict[Path, Path]:
    """The source of each output, in a fixed order."""
    parser.check_shared_flags(options)
    if not options.inputs:
        parser.error("name a Fortran file to transform, or try --help")
    if options.routines and not schedule_from(options):
        parser.error("--routine needs --fuse, --openmp or --opencl")
    if options.out_dir and (options.record or options.replay):
        parser.error("--record and --replay are for one input at a time")
    if options.out_dir:
        plan = _plan_folder(options.inputs, options.out_dir, parser)
        _require_unsearched(options.out_dir, plan, config, parser)
    elif len(options.inputs) > 1 or os.path.isdir(options.inputs[0]):
        parser.error("a folder or several files need --out-dir")
    elif options.depfile and not options.output:
        parser.error("--depfile needs -o or --out-dir")
    else:
        plan = {options.output or STANDARD_OUTPUT: options.inputs[0]}
    require_no_overwriting(
        parser,
        read=[*plan.values(), options.script, options.replay, config.file],
        fortran=[*plan, options.algorithm_output],
        others=[options.depfile, options.log_file, options.dump_file, options.record],
    )
    return plan


def _plan_folder(inputs: list[Path], out_dir: Path, parser: Parser) -> dict[Path, Path]:
    plan: dict[Path, Path] = {}
    for name, source in sorted(pair for path in inputs for pair in named_sources(path, out_dir)):
        other = plan.setdefault(out_dir / name, source)
        if identity(other) != identity(source):
            parser.error(f"{other} and {source} would both be written to {out_dir / name}")
    return plan


def named_sources(path: Path, out_dir: Path) -> list[tuple[Path, Path]]:
    """Each source that an input stands for, after its name within the output folder."""
    if not os.path.isdir(path):
        return [(Path(path.name), path)]
    found = [(source.relative_to(path), source) for source in _sources_under(path, out_dir)]
    if not found:
        raise SourceError(str(path), "this folder holds no Fortran files")
    return found


def _sources_under(top: Path, out_dir: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise SourceError(error.filename, f"cannot be read: {error.strerror}")

    skipped = identity(out_dir)
    for folder, inner, names in os.walk(top, onerror=fail):
        inner[:] = [n for n in inner if n[0] != "." and identity(Path(folder, n)) != skipped]
        paths = (Path(folder, name) for name in names if name[0] != ".")
        yield from (path for path in paths if path.suffix.lower() in SUFFIXES)


def _require_unsearched(
    out_dir: Path, plan: dict[Path, Path], config: Config, parser: Parser
) -> None:
    folders = {identity(output.parent) for output in plan}
    for folder in config.include_dirs:
        if identity(folder) in folders:
            parser.error(
                f"--out-dir {out_dir} writes into the include path {folder}, so one file's "
                "result could change another's"
            )


def require_no_overwriting(
    parser: Parser, read: list[Path | None], fortran: list[Path | None], others: list[Path | None]
) -> None:
    """`fortran` and `others` are the files that will be written."""
    uses = {identity(path): "an input" for path in read if path}
    for path in (path for path in fortran + others if path and not is_stream(path)):
        if identity(path) in uses:
            parser.error(f"writing {path} would overwrite {uses[identity(path)]}")
        uses[identity(path)] = "another output"
    # A flag whose own file is forgotten takes the next word, which may well be a source.
    for path in filter(None, others):
        if Path(os.path.realpath(path)).suffix.lower() in (*SUFFIXES, ".h", ".inc"):
            parser.error(f"writing {path} would overwrite Fortran with something else")
