"""`psytrans run`: one routine, through pyopencl, from a file of inputs to a file of outputs."""

import io
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import psytrans
from psytrans.cli.dump import add_dump_flags, dump_text, write_dumps
from psytrans.cli.files import require_unread, write_output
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
from psytrans.cli.plan import require_no_overwriting
from psytrans.tools.npz import flattened, nested, read_npz

_EXAMPLE = """example:
  python -c "import numpy; numpy.savez('in.npz', n=100, u=numpy.ones((100, 100)))"
  psytrans run model.f90 --routine step --inputs in.npz --outputs out.npz"""


def command_parser() -> Parser:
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
    return parser


def main(arguments: list[str]) -> int:
    parser = command_parser()
    options = parser.parse_args(arguments)
    parser.check_shared_flags(options)
    config = config_from(options)
    read = [options.file, options.inputs, options.script, options.replay, config.file]
    written = [options.outputs, options.dump_file]
    require_no_overwriting(parser, read, fortran=[], others=written)
    steps = steps_from(options)
    config = steps.config_from(config)
    inputs = read_npz(options.inputs) if options.inputs else {}
    project = project_from(options, config)
    with steps.in_force(config, project):
        tree = project.read(options.file)
        steps.apply(tree)
        routine = psytrans.load(tree, device_kind=options.device_kind)[options.routine]
        for path in filter(None, written):
            require_unread(path, project.files_read)
        write_dumps([dump_text(routine, options)], options)
    outputs = dict(flattened(vars(routine(**nested(inputs)))))
    write_output(options.outputs, _archive(outputs))
    names = ", ".join(outputs) or "nothing"
    print(f"{routine.name}: {len(routine.kernels)} kernel(s); wrote {names}", file=sys.stderr)
    return 0


def _archive(outputs: dict[str, Any]) -> bytes:
    """`savez` itself would take an array named "file" for its own parameter."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, value in outputs.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, value, allow_pickle=False)
    return content.getvalue()
