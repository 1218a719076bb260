"""`psytrans run`: one routine, through pyopencl, from a file of inputs to a file of outputs."""

import io
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import psytrans
from psytrans.cli.files import write_output
from psytrans.cli.flags import (
    Parser,
    add_config_flags,
    add_device_flags,
    add_reading_flags,
    add_step_flags,
    config_from,
    project_from,
)
from psytrans.cli.script import Script
from psytrans.compat import using_project
from psytrans.config import using_config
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
    options = parser.parse_args(arguments)
    for source in filter(None, (options.file, options.inputs, options.script)):
        if options.outputs.resolve() == source.resolve():
            parser.error(f"the outputs would overwrite {source}")
    config = config_from(options)
    inputs = _read_inputs(options.inputs) if options.inputs else {}
    project = project_from(options, config)
    with using_config(config), using_project(project):
        tree = project.read(options.file)
        if options.script:
            script = Script(options.script, options.script_kwargs)
            with script.loaded():
                script.transform(tree)
        routine = psytrans.load(tree, device_kind=options.device_kind)[options.routine]
    result = routine(**inputs)
    archive = io.BytesIO()
    # `savez` itself would take an array named "file" for its own parameter.
    with zipfile.ZipFile(archive, "w") as outputs:
        for name, value in vars(result).items():
            if value is not None:
                with outputs.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.save(member, value, allow_pickle=False)
    write_output(options.outputs, archive.getvalue())
    written = ", ".join(vars(result)) or "nothing"
    print(f"{routine.name}: {len(routine.kernels)} kernel(s); wrote {written}", file=sys.stderr)
    return 0


def _read_inputs(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path), np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except OSError as error:
        raise PsytransError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, zipfile.BadZipFile) as error:
        raise PsytransError(f"{path}: this is not a .npz file of plain arrays: {error}") from None
