"""`psytrans run`: one routine, through pyopencl, from a file of inputs to a file of outputs."""

import io
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import psytrans
from psytrans.cli.dump import add_dump_flags, dump_text, write_dumps
from psytrans.cli.files import write_output
from psytrans.cli.flags import (
    Parser,
    add_config_flags,
    add_device_flags,
    add_reading_flags,
    add_step_flags,
    config_from,
    project_from,
    steps_from,
)
from psytrans.cli.plan import require_unread
from psytrans.compat import using_project
from psytrans.config import config_file, using_config
from psytrans.errors import PsytransError

_EXAMPLE = """example:
  python -c "import numpy; numpy.savez('in.npz', n=100, u=numpy.ones((100, 100)))"
  psytrans run model.f90 --routine step --inputs in.npz --outputs out.npz"""


def main(arguments: list[str]) -> int:
    parser = Parser("psytrans run", description="Run a routine through pyopencl.", epilog=_EXAMPLE)
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="the Fortran")
    add("--routine", required=True, metavar="NAME")
    add("--inputs", type=Path, metavar="IN.npz", help="the arguments, under their Fortran names")
    add(
        "--outputs", type=Path, required=True, metavar="OUT.npz", help="all that the routine writes"
    )
    for add_flags in (add_step_flags, add_device_flags, add_reading_flags, add_config_flags):
        add_flags(parser)
    add_dump_flags(parser)
    options = parser.parse_args(arguments)
    if options.dump_file and not options.dump:
        parser.error("--dump-file needs --dump")
    for source in filter(None, (options.file, options.inputs, options.script, options.replay)):
        if options.outputs.resolve() == source.resolve():
            parser.error(f"the outputs would overwrite {source}")
    named = options.file, options.inputs, options.script, options.replay, options.outputs
    for path in filter(None, (*named, config_file(options.config))):
        if options.dump_file and options.dump_file.resolve() == path.resolve():
            parser.error(f"the dump would overwrite {path}")
    config = config_from(options)
    inputs = _read_inputs(options.inputs) if options.inputs else {}
    project = project_from(options, config)
    with using_config(config), using_project(project):
        tree = project.read(options.file)
        steps_from(options).apply(tree)
        routine = psytrans.load(tree, device_kind=options.device_kind)[options.routine]
        if options.dump_file:
            require_unread(options.dump_file, tuple(project.files_read))
        write_dumps([dump_text(routine, options)], options)
    outputs = dict(_flattened(vars(routine(**_nested(inputs)))))
    write_output(options.outputs, _archive(outputs))
    written = ", ".join(outputs) or "nothing"
    print(f"{routine.name}: {len(routine.kernels)} kernel(s); wrote {written}", file=sys.stderr)
    return 0


def _nested(inputs: dict[str, Any]) -> dict[str, Any]:
    """Names such as "grid%dx" become the components of structures."""
    arguments: dict[str, Any] = {}
    for name, value in inputs.items():
        *outer, last = name.lower().split("%")
        holder = arguments
        for part in outer:
            holder = holder.setdefault(part, {}) if isinstance(holder, dict) else holder
        if not isinstance(holder, dict) or last in holder:
            raise PsytransError(f"the inputs give '{name}' more than one value")
        holder[last] = value
    return arguments


def _flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}%")
        elif value is not None:
            yield prefix + name, value


def _archive(outputs: dict[str, Any]) -> bytes:
    """`savez` itself would take an array named "file" for its own parameter."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, value in outputs.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
    return content.getvalue()


def _read_inputs(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except OSError as error:
        raise PsytransError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, zipfile.BadZipFile) as error:
        raise PsytransError(f"{path}: this is not a .npz file of plain arrays: {error}") from None
