"""-api gocean: its flags, the tree that it gives a command, and its other outputs."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from psytrans.cli.files import STANDARD_OUTPUT, output_path
from psytrans.config import Config
from psytrans.emit import write
from psytrans.fortran import Project
from psytrans.psyir import FileContainer
from psytrans.tools.script import Script

if TYPE_CHECKING:
    from psytrans.gocean.nodes import PSyLayer

#: The flags that mean nothing without -api, by their destinations.
_DEPENDENT = {"kernel_dirs": "-d", "algorithm_output": "-oalg", "kernel_output_dir": "-okern"}


def add_gocean_flags(parser: ArgumentParser, outputs: bool = False) -> None:
    """The flags that `read_input` uses; with `outputs`, those of `extra_outputs` too."""
    add = parser.add_argument_group("GOcean").add_argument
    add("-api", "--psykal-dsl", dest="api", type=_api, help="gocean: the input has invokes")
    add(
        "-d",
        "--directory",
        action="append",
        default=[],
        dest="kernel_dirs",
        type=Path,
        metavar="DIR",
        help="a tree of folders to search for kernels",
    )
    switch: dict[str, Any] = {"dest": "distributed_memory", "action": "store_const"}
    add("-dm", "--dist_mem", **switch, const=True, help="exchange halos (the default)")
    add("-nodm", "--no_dist_mem", **switch, const=False, help="exchange no halos")
    if outputs:
        file: dict[str, Any] = {"type": output_path, "metavar": "FILE"}
        add("-oalg", dest="algorithm_output", **file, help="the algorithm, calling the PSy layer")
        add("-opsy", dest="output", **file, help="the PSy layer; the same as -o")
        add(
            "-okern",
            dest="kernel_output_dir",
            type=Path,
            metavar="DIR",
            help="a folder for a copy of the OpenCL kernels",
        )


def _api(text: str) -> str:
    if text.lower() not in ("gocean", "gocean1.0"):
        raise ArgumentTypeError(f"psytrans has the API gocean, and not {text!r}")
    return "gocean"


def gocean_misuse(options: Namespace) -> str | None:
    """Why the flags do not go together, if they do not."""
    if not options.api:
        given = (flag for name, flag in _DEPENDENT.items() if getattr(options, name))
        return next((f"{flag} needs -api gocean" for flag in given), None)
    if options.out_dir:
        return "-api gocean takes one algorithm file at a time, with -oalg and -opsy"
    return None


def read_input(
    source: Path, options: Namespace, config: Config, project: Project, script: Script | None = None
) -> FileContainer:
    """The tree to transform: the file's own, or with -api gocean its PSy layer."""
    if not options.api:
        return project.read(source)
    from psytrans.gocean.layer import generate  # Plain runs start sooner without it.

    trans_alg = script.transform_algorithm if script else None
    layer = generate(source, project, config, options.kernel_dirs, trans_alg)
    for warning in layer.warnings:
        print(warning, file=sys.stderr)
    return layer


def extra_outputs(tree: FileContainer, options: Namespace) -> list[tuple[Path, str]]:
    """What is written after the tree itself: nothing, unless it is a PSy layer."""
    if not options.api:
        return []
    algorithm = cast("PSyLayer", tree).algorithm
    text = write(algorithm, reformat=options.reformat, wrap_long_lines=options.limit != "off")
    outputs = [(options.algorithm_output or STANDARD_OUTPUT, text)]
    if options.kernel_output_dir and (kernels := _opencl_source(tree)):
        outputs.append((options.kernel_output_dir / Path(tree.name).with_suffix(".cl"), kernels))
    return outputs


def _opencl_source(tree: FileContainer) -> str:
    from psytrans.emit.offload import offloads_by_target
    from psytrans.opencl.c_source import c_source

    return "".join(
        c_source([launch.kernel for each in offloads for launch in each.launches], target)
        for target, offloads in offloads_by_target(tree).items()
    )
