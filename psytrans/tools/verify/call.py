"""`psytrans.verify`: the whole check as one call, for a test suite."""

import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike as AnyPath
from pathlib import Path
from typing import Any

from psytrans import psyir as ir
from psytrans.api import project_for
from psytrans.compat import using_project
from psytrans.config import Config, current_config, using_config
from psytrans.fortran.files import PathLike
from psytrans.gocean.layer import generate
from psytrans.tools.npz import read_npz
from psytrans.tools.record import Recording
from psytrans.tools.script import Script
from psytrans.tools.steps import Steps
from psytrans.tools.verify.bench import Setup
from psytrans.tools.verify.check import Check
from psytrans.tools.verify.differences import Tolerance
from psytrans.tools.verify.errors import VerifyError
from psytrans.tools.verify.experiments import Driver
from psytrans.tools.verify.inputs import Inputs
from psytrans.tools.verify.report import MismatchError, Report

Paths = PathLike | Iterable[PathLike]


def verify(path: PathLike, routine: str | None = None, **options: Any) -> Report:
    """Run a file before and after transforming it, and raise MismatchError if the two differ.

    `options` are the keywords of `prepared`. If no comparison can be made, it is a VerifyError.
    """
    __tracebackhide__ = True  # pytest then shows the report, and not this function.
    with prepared(path, routine, **options) as check:
        report = check.run()
    if not report.agrees:
        raise MismatchError(report)
    return report


@contextmanager
def prepared(
    path: PathLike,
    routine: str | Sequence[str] | None = None,
    *,
    script: PathLike | Callable[..., object] | None = None,
    script_kwargs: Mapping[str, Any] | None = None,
    replay: PathLike | None = None,
    schedule: str | None = None,
    host: str = "fortran",
    inputs: PathLike | Mapping[str, Any] | None = None,
    size: int | Mapping[str, Any] | None = None,
    values: Mapping[str, Any] | None = None,
    seed: int | None = None,
    driver: Paths = (),
    driver_args: str | Sequence[str] = (),
    stdin: PathLike | None = None,
    data: Paths = (),
    ignore: str | Sequence[str] = (),
    rtol: float | None = None,
    atol: float | None = None,
    include_dirs: Paths = (),
    sources: Paths = (),
    api: str | None = None,
    kernel_dirs: Paths = (),
    distributed_memory: bool | None = None,
    defines: Mapping[str, str | None] | None = None,
    preprocess: bool = False,
    free_form: bool | None = None,
    device_kind: str | None = None,
    reproducible: bool | None = None,
    fuse: bool | None = None,
    config: Config | None = None,
    time_limit: float | None = None,
    bisect: bool = True,
    keep: PathLike | None = None,
) -> Iterator[Check]:
    """A check, with its settings in force.

    `script` is a script's file or a function of the tree, and `schedule` is "fuse", "openmp" or
    "opencl". The rest follow the flags of `psytrans verify`: `values` is --set, and `sources` is
    --with.
    """
    if api not in (None, "gocean"):
        raise VerifyError(f"psytrans has the API gocean, and not {api!r}")
    if device_kind not in (None, "cpu", "gpu"):
        raise VerifyError(f"'device_kind' must be cpu or gpu, not {device_kind!r}")
    config = config or current_config()
    settings: dict[str, Any] = {
        "device_kind": device_kind,
        "reproducible": reproducible,
        "fuse": fuse,
        "distributed_memory": distributed_memory,
    }
    config = replace(config, **{k: value for k, value in settings.items() if value is not None})
    config = replace(config, include_dirs=(*_paths(include_dirs), *config.include_dirs))
    project = project_for((), config, free_form, defines=defines, preprocess=preprocess)
    keywords = dict(script_kwargs or {})
    steps = Steps(
        None if script is None or callable(script) else Script(Path(script), keywords),
        Recording.read(Path(replay)) if replay else None,
        schedule,
        [routine] if isinstance(routine, str) else routine or [],
    )
    config = steps.config_from(config)

    words = shlex.split(driver_args) if isinstance(driver_args, str) else map(str, driver_args)
    sizes = dict(size) if isinstance(size, Mapping) else {"*": size}
    usual_size = sizes.pop("*", None)
    chosen = _choose(
        Inputs(
            read_npz(Path(inputs)) if isinstance(inputs, str | AnyPath) else inputs or {},
            sizes,
            usual_size,
            values or {},
            seed,
        ),
        Driver(_paths(driver), tuple(words), Path(stdin) if stdin else None, _paths(data)),
    )

    def layer(script: Script | None) -> ir.FileContainer:
        trans_alg = script.transform_algorithm if script else None
        tree = generate(path, project, config, _paths(kernel_dirs), trans_alg)
        for warning in tree.warnings:
            print(warning, file=sys.stderr)
        return tree

    setup = Setup(
        Path(path),
        project,
        host,
        Tolerance(rtol, atol, config.reproducible),
        [ignore] if isinstance(ignore, str) else ignore,
        _paths(sources),
        time_limit,
        Path(keep) if keep else None,
    )
    transform = partial(script, **keywords) if callable(script) else None
    check = Check(setup, steps, chosen, transform, bisect, layer if api else None)
    with using_config(config), using_project(project):
        yield check


def _choose(inputs: Inputs, driver: Driver) -> Inputs | Driver | None:
    """Whichever of the two the user has said anything about."""
    has_inputs = bool(inputs.given) or replace(inputs, given={}) != Inputs()
    has_driver = any(vars(driver).values())
    if has_inputs and has_driver:
        raise VerifyError(
            "a driver makes its own inputs: leave out --inputs, --size, --set, --seed"
        )
    return inputs if has_inputs else driver if has_driver else None


def _paths(paths: Paths) -> tuple[Path, ...]:
    return (Path(paths),) if isinstance(paths, str | AnyPath) else tuple(map(Path, paths))
