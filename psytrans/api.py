"""Read Fortran, write it back, and load its routines to run through OpenCL."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from psytrans.config import Config, ConfigError, current_config
from psytrans.emit import sketch, write
from psytrans.fortran import Project
from psytrans.fortran.files import PathLike
from psytrans.psyir import FileContainer, Node, ScalarType, Symbol, SymbolTable, services
from psytrans.psyir.addresses import address_of, node_at

if TYPE_CHECKING:
    from psytrans.gocean.nodes import PSyLayer
    from psytrans.opencl.model import Model

__all__ = ["load", "parse", "read", "read_gocean", "write"]


def project_for(
    include_dirs: Iterable[PathLike],
    config: Config | None = None,
    free_form: bool | None = None,
    **options: Any,
) -> Project:
    config = config or current_config()
    folders = [*include_dirs, *config.include_dirs]
    return Project(
        folders, free_form, config.fixed_line_length, ignore_files=config.ignore_files, **options
    )


def read(
    path: PathLike,
    include_dirs: Iterable[PathLike] = (),
    *,
    defines: Mapping[str, str | None] | None = None,
    preprocess: bool = False,
    free_form: bool | None = None,
    config: Config | None = None,
) -> FileContainer:
    """A Fortran file as a tree. Other modules and include files are looked for in `include_dirs`.

    `defines` gives macros their text, as -D does, with None for -U.
    """
    return project_for(
        include_dirs, config, free_form, defines=defines, preprocess=preprocess
    ).read(path)


def read_gocean(
    path: PathLike,
    kernel_dirs: Iterable[PathLike] = (),
    include_dirs: Iterable[PathLike] = (),
    *,
    distributed_memory: bool | None = None,
    defines: Mapping[str, str | None] | None = None,
    preprocess: bool = False,
    config: Config | None = None,
) -> "PSyLayer":
    """The PSy layer of a GOcean algorithm file. Its `algorithm` is that file, rewritten.

    Kernels are looked for in the trees of `kernel_dirs`, beside the file, and in `include_dirs`.
    """
    from psytrans.gocean.layer import generate  # Plain Fortran starts sooner without it.

    config = config or current_config()
    if distributed_memory is not None:
        config = replace(config, distributed_memory=distributed_memory)
    project = project_for(include_dirs, config, defines=defines, preprocess=preprocess)
    return generate(path, project, config, kernel_dirs)


def parse(
    text: str,
    include_dirs: Iterable[PathLike] = (),
    *,
    defines: Mapping[str, str | None] | None = None,
    free_form: bool = True,
    config: Config | None = None,
) -> FileContainer:
    """Fortran text as a tree."""
    return project_for(include_dirs, config, free_form, defines=defines).parse(text)


def load(
    source: PathLike | FileContainer,
    include_dirs: Iterable[PathLike] = (),
    *,
    defines: Mapping[str, str | None] | None = None,
    device: str | int | None = None,
    device_kind: str | None = None,
    reproducible: bool | None = None,
    fuse: bool | None = None,
    config: Config | None = None,
) -> "Model":
    """The routines of a file or a tree, as Python functions that run through pyopencl.

    A tree is copied, and stays as it is. `device` is a number from `psytrans devices`, "cpu",
    "gpu" or part of a name. `device_kind` picks the form of the kernels, whatever the device.
    """
    # pyopencl and NumPy take 300 ms to load, which the generator never pays.
    from psytrans.opencl.model import Model
    from psytrans.scheduling import schedule_for_device
    from psytrans.scheduling.choices import Choices

    if device_kind not in (None, "cpu", "gpu"):
        raise ConfigError(f"'device_kind' must be cpu or gpu, not {device_kind!r}")
    config = config or current_config()
    if isinstance(source, FileContainer):
        tree = source.copy()
    else:
        tree = read(source, include_dirs, defines=defines, config=config)
    return Model(
        tree,
        partial(schedule_for_device, choices=Choices(fuse=config.fuse if fuse is None else fuse)),
        config.device if device is None else str(device),
        device_kind or ("gpu" if config.device_kind == "gpu" else None),
        config.reproducible if reproducible is None else reproducible,
    )


class _Services:
    """What the methods of nodes need from the layers above them."""

    text = staticmethod(sketch)
    address = staticmethod(address_of)
    find = staticmethod(node_at)

    @cached_property
    def _analysis(self) -> Any:
        # A script that only walks the tree does not wait for it to load.
        return import_module("psytrans.analysis")

    def datatype(self, expression: Node) -> Any:
        return self._analysis.datatype_of(expression)

    def kind(self, datatype: ScalarType) -> int | None:
        numeric = self._analysis.numeric_of(datatype)
        return numeric.kind if numeric else None

    def callees(self, call: Node) -> Any:
        return self._analysis.callees_of(call)

    def accesses(self, node: Node) -> Any:
        return self._analysis.accesses_by_variable(node)

    def edited(self, owner: Any) -> None:
        table = owner.table if isinstance(owner, Symbol) else owner
        node = table.node if isinstance(table, SymbolTable) else table
        if isinstance(node, Node) and isinstance(node.root, FileContainer):
            import_module("psytrans.transformations.log").note_edit(node)


services.install(_Services())
