"""The PSy layer: its Fortran is written out, and then read like any other file."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from textwrap import wrap
from typing import Any, cast

from psytrans import psyir as ir
from psytrans.config import Config
from psytrans.errors import SourceError
from psytrans.fortran import Project
from psytrans.fortran.files import PathLike
from psytrans.gocean import nodes
from psytrans.gocean.algorithm import (
    FIELD,
    Actual,
    Invoke,
    invoke_calls,
    read_invokes,
    rewrite_invokes,
)
from psytrans.gocean.aliases import CHECK_MODULE, separate_arguments
from psytrans.gocean.grid import SPACES, Grid, Region
from psytrans.gocean.halos import Halos
from psytrans.gocean.metadata import SCALARS, Argument, Kernel
from psytrans.gocean.stencils import Usage, usages_of
from psytrans.psyir import services
from psytrans.psyir.edits import accounted_for
from psytrans.psyir.symbol_table import MAX_NAME_LENGTH, numbered_names

LIBRARY = Path(__file__).with_name("dl_esm_inf.f90")
#: The names that the layer's own statements use.
_RESERVED = ("i", "j", "r2d_field", "go_wp", "field_mod", "kind_params_mod", "size", "min", "max")
_WIDTH = 100


def generate(
    path: PathLike,
    project: Project,
    config: Config,
    kernel_dirs: Iterable[PathLike] = (),
    trans_alg: Callable[[ir.FileContainer], object] | None = None,
) -> nodes.PSyLayer:
    """The PSy layer of an algorithm file. `trans_alg` may first change the algorithm."""
    trees = [folder for top in kernel_dirs for folder in _folders_under(top)]
    project = project.searching(before=[trees, [Path(path).parent]], after=[LIBRARY])
    algorithm, grid = project.read(path), Grid(config)
    if trans_alg:
        invoke_calls(algorithm)
        trans_alg(algorithm)
    with accounted_for():
        invokes = read_invokes(algorithm, grid)
        unit = algorithm.units[0].name if algorithm.units else ""  # type: ignore[attr-defined]
        name = re.sub(r"[^a-z0-9]", "_", f"psy_{unit or 'main'}".lower())[:MAX_NAME_LENGTH]
        module = _Module(name, invokes, grid, config.distributed_memory)
        tree = project.parse(module.text(), f"{name}.f90", free_form=True)
        rewrite_invokes(invokes, name, module.check_name)
        layer = module.specialise(tree).preset(algorithm=algorithm)
    if any(step.outcome == "applied" for step in algorithm.log):
        # Only the script could make this layer again.
        services.provider.edited(layer)
    return layer


def _folders_under(top: PathLike) -> Iterator[Path]:
    if not os.path.isdir(top):
        raise SourceError(os.fspath(top), "this kernel path is not a folder")
    for folder, inner, _ in os.walk(top):
        inner[:] = sorted(name for name in inner if name[0] != ".")
        yield Path(folder)


class _Module:
    """The text of the layer, and what its kernel calls are to be told once it has been read."""

    def __init__(self, name: str, invokes: list[Invoke], grid: Grid, has_halos: bool) -> None:
        self.name, self.invokes, self.grid, self.has_halos = name, invokes, grid, has_halos
        kernels = dict.fromkeys(kernel for invoke in invokes for kernel, _ in invoke.calls)
        self.usages = {kernel: usages_of(kernel) for kernel in kernels}
        codes = dict.fromkeys(kernel.code for kernel in kernels)
        self.taken = {*_RESERVED, name, *(invoke.name for invoke in invokes)}
        self.taken |= {code.scope.name.lower() for code in codes}
        self.imported = {code: _fresh(code.name, self.taken) for code in codes}
        self.kernel_calls: list[dict[str, Any]] = []
        # Scripts take every routine of the first module for an invoke, so the check has its own.
        self.check_name = _fresh(f"{name}_checks", self.taken)
        for invoke in invokes:
            separate_arguments(
                invoke, {each: self._usages(invoke, each) for each in invoke.actuals}
            )

    def _usages(self, invoke: Invoke, actual: Actual) -> list[Usage]:
        return [self.usages[kernel][argument] for kernel, argument in invoke.uses_of(actual)]

    def text(self) -> str:
        lines = [f"module {self.name}", *self._uses(), "  implicit none", "", "contains", ""]
        for invoke in self.invokes:
            lines += [*(f"  {line}".rstrip() for line in self._routine(invoke)), ""]
        text = "".join(map(_wrapped, [*lines, f"end module {self.name}"]))
        has_checks = any(invoke.distinct for invoke in self.invokes)
        return text + CHECK_MODULE.format(name=self.check_name) * has_checks

    def _uses(self) -> Iterator[str]:
        if self.invokes:
            # A configured bound may name one of the library's constants.
            is_open = any(kernel.iterates_over not in SPACES for kernel in self.usages)
            yield "  use field_mod" + ("" if is_open else ", only: r2d_field")
            yield "  use kind_params_mod, only: go_wp"
        by_module: dict[str, list[str]] = {}
        for code, local in self.imported.items():
            item = local if local == code.name else f"{local} => {code.name}"
            by_module.setdefault(code.scope.name, []).append(item)
        yield from (f"  use {name}, only: {', '.join(items)}" for name, items in by_module.items())

    def _routine(self, invoke: Invoke) -> Iterator[str]:
        taken = set(self.taken)
        names = {actual: _fresh(_stem(actual), taken) for actual in invoke.actuals}
        declared: dict[str, list[str]] = {}
        for actual, name in names.items():
            declared.setdefault(self._declared(invoke, actual), []).append(name)
        yield f"subroutine {invoke.name}({', '.join(names.values())})"
        yield from (f"  {kind} :: {', '.join(listed)}" for kind, listed in declared.items())
        yield from ("  integer :: i, j", "")
        halos = Halos(invoke.node) if self.has_halos else None
        for kernel, bound in invoke.calls:
            passed = {argument: names[actual] for argument, actual in bound.items()}
            for field, depth in halos.needed_by(passed, self.usages[kernel]) if halos else ():
                yield f"  call {field}%halo_exchange({depth})"
            yield from (f"  {line}" for line in self._nest(kernel, passed))
        yield f"end subroutine {invoke.name}"

    def _declared(self, invoke: Invoke, actual: Actual) -> str:
        if actual.kind == FIELD:
            # Exchanging a halo or moving to a device changes a field that kernels only read.
            return "type(r2d_field), intent(inout)"
        uses = invoke.uses_of(actual)
        intent = ", intent(in)"
        if isinstance(actual.node, ir.Reference) and any(self._may_be_defined(*u) for u in uses):
            intent = "" if actual.is_copied else ", intent(inout)"
        return _scalar_type(*uses[0]) + intent

    def _may_be_defined(self, kernel: Kernel, argument: Argument) -> bool:
        intents = {dummy.intent for dummy in kernel.dummies(argument)}
        is_declared = not intents.isdisjoint([ir.Intent.WRITE, ir.Intent.READWRITE])
        return is_declared or self.usages[kernel][argument].is_written

    def _nest(self, kernel: Kernel, passed: dict[Argument, str]) -> Iterator[str]:
        grid, field = self.grid, passed[kernel.space_argument]
        arguments = ["i", "j"]
        for argument in kernel.arguments:
            if argument.is_property:
                arguments.append(grid.properties[argument.space].of(passed[kernel.grid_argument]))
            else:
                name = passed[argument]
                arguments.append(grid.data(name) if argument.is_field else name)
        body = [f"call {self.imported[kernel.code]}({', '.join(arguments)})"]
        region, hole = self._region(kernel, passed)
        if hole:
            outside = "j < {} .or. j > {} .or. i < {} .or. i > {}".format(*hole)
            body = [f"if ({outside}) then", f"  {body[0]}", "end if"]
        self.kernel_calls.append(
            {"metadata": kernel, "region": region, "storage": grid.storage(field)}
        )
        yield f"do j = {region.outer_start}, {region.outer_stop}"
        yield f"  do i = {region.inner_start}, {region.inner_stop}"
        yield from (f"    {line}" for line in body)
        yield from ("  end do", "end do")

    def _region(self, kernel: Kernel, passed: dict[Argument, str]) -> tuple[Region, Region | None]:
        """The points that a kernel's loops visit, and those among them that it leaves out."""
        grid, field = self.grid, passed[kernel.space_argument]
        if kernel.space_argument.space == "go_every":
            return grid.storage(field), None
        if kernel.iterates_over == "go_internal_pts":
            return grid.region(field, "internal"), None
        if kernel.iterates_over == "go_all_pts":
            return grid.region(field, "whole"), None
        if kernel.space_key in grid.spaces:
            return grid.configured(kernel.space_key, passed[kernel.fields[0]]), None
        return grid.region(field, "whole"), grid.region(field, "internal")

    def specialise(self, tree: ir.FileContainer) -> nodes.PSyLayer:
        """Give the nodes that the text has become their classes."""
        tree.__class__ = nodes.PSyLayer
        module = tree.nodes[0]
        for routine in module.walk(ir.Routine):
            routine.__class__ = nodes.InvokeSchedule
        for loop in tree.walk(ir.Loop):
            loop.__class__ = nodes.GOLoop
            loop.preset(level="inner" if loop.ancestor(ir.Loop) else "outer")
        facts = iter(self.kernel_calls)
        for call in (call for call in tree.walk(ir.Call) if call.is_statement):
            if call.ancestor(ir.Loop):
                call.preset(role=nodes.GOKern, opencl_options={}, **next(facts))
            else:
                call.preset(role=nodes.HaloExchange, changed_part=self.grid.data_components)
        warnings = tuple(
            usage.mismatch.explain(
                f"warning: the kernel '{kernel.name}' does more than it declares"
            )
            for kernel, usages in self.usages.items()
            for usage in usages.values()
            if usage.mismatch
        )
        return cast(nodes.PSyLayer, tree.preset(warnings=warnings))


def _scalar_type(kernel: Kernel, argument: Argument) -> str:
    """The type of a kernel's dummy, in words that need none of that kernel's names."""
    datatype, category = kernel.dummies(argument)[0].datatype, SCALARS[argument.space]
    usual = "real(go_wp)" if category == "real" else category
    if not isinstance(datatype, ir.ScalarType) or str(datatype).lower() == usual:
        return usual
    # A compiler's flags may change the default kinds, so those stay unnamed.
    if isinstance(datatype.precision, ir.ScalarType.Precision):
        is_double = datatype.precision is ir.ScalarType.Precision.DOUBLE
        return "double precision" if is_double else category
    return f"{category}({datatype.kind})" if datatype.kind else usual


def _stem(actual: Actual) -> str:
    if isinstance(actual.node, ir.Reference):
        return "_".join(part.name for part in actual.node.path).replace("$", "_")
    return "field" if actual.kind == FIELD else "scalar"


def _fresh(stem: str, taken: set[str]) -> str:
    """A name that is not yet taken, and now is."""
    name = next(name for name in numbered_names(stem) if name.lower() not in taken)
    taken.add(name.lower())
    return name


def _wrapped(line: str) -> str:
    margin = re.split(r"\S", line)[0] + "    "
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return " &\n".join(wrap(line, _WIDTH - 2, subsequent_indent=margin, **options)) + "\n"
