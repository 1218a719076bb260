"""One file's part of the page, as plain data: its source, its output, and what joins the two."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from psytrans import psyir as ir
from psytrans.analysis import effects_of
from psytrans.analysis.functional import functional_expression, name_for, user_statements
from psytrans.emit import write_mapped
from psytrans.emit.offload import offloads_by_target
from psytrans.errors import Location
from psytrans.fortran.files import read_text
from psytrans.fortran.groups import split_lines
from psytrans.fortran.line_map import MappedText
from psytrans.lowering.code import Kernel
from psytrans.opencl.c_source import c_source
from psytrans.psyir.log import Step
from psytrans.tools.explain.images import Images, Subject, is_loop
from psytrans.tools.explain.report import FileReport, LoopReport


@dataclass(frozen=True)
class Group:
    """A kernel, a loop under a directive or a fused loop, and the user's loops that it does."""

    kind: str
    name: str
    routine: str
    expression: str
    members: tuple[LoopReport, ...]
    #: For a kernel: its first line in the user's file, and its first in the OpenCL C.
    line: int = 0
    c_line: int = 0


@dataclass(frozen=True)
class Entry:
    """A step of the log, with the user's lines that it was given."""

    step: str
    outcome: str
    lines: tuple[int, ...]
    inner: tuple["Entry", ...]


@dataclass(frozen=True)
class Sheet:
    report: FileReport
    source: str = ""
    fixed_form: bool = False
    fortran: MappedText = MappedText("", ())  # noqa: RUF009
    opencl: MappedText = MappedText("", ())  # noqa: RUF009
    groups: tuple[Group, ...] = ()
    log: tuple[Entry, ...] = ()


def sheet_of(
    report: FileReport, subjects: Sequence[tuple[Subject, LoopReport]], tree: ir.FileContainer
) -> Sheet:
    """`subjects` are in the tree as it was written, and `tree` is a transformed copy."""
    file, members = tree.conventions, _Members(subjects, tree)
    groups: list[Group] = []
    text, origins = "", list[tuple[Location, ...]]()
    offloaded = offloads_by_target(tree)
    for target, offloads in offloaded.items():
        program = c_source([n.kernel for offload in offloads for n in offload.launches], target)
        first = len(origins)
        text, origins = text + program, origins + [()] * program.count("\n")
        for offload in offloads:
            own = members.of(offload.node)
            places = [Location(loop.path, loop.line) for loop in own]
            places += filter(None, (each.location for each in user_statements([offload.node])))
            for kernel in (launch.kernel for launch in offload.launches):
                start, stop = (first + line for line in _span(kernel, program))
                origins[start:stop] = [tuple(dict.fromkeys(places))] * (stop - start)
                group = _group("kernel", offload.node, own)
                groups.append(
                    replace(
                        group,
                        name=kernel.name,
                        expression=kernel.expression,
                        line=kernel.lines[0],
                        c_line=start + 1,
                    )
                )
    kernels = {offload.node for offloads in offloaded.values() for offload in offloads}
    groups += _host_groups(tree, members, kernels)
    return Sheet(
        report,
        # Places refer to the file before --preprocess.
        source=read_text(file.path) if file.origins else file.text,
        fixed_form=file.fixed_form,
        fortran=write_mapped(tree),
        opencl=MappedText(text, tuple(origins)),
        groups=tuple(groups),
        log=tuple(_entry(step, file.path) for step in tree.log),
    )


def _span(kernel: Kernel, program: str) -> tuple[int, int]:
    """The range of lines, from 0, of a kernel and the comment above it."""
    pattern = rf"^(?://.*\n)*(?:__attribute__.*\n)*kernel void {kernel.name}\((?s:.*?)^}}\n"
    found = re.search(pattern, program, re.M)
    assert found is not None
    return len(split_lines(program[: found.start()])), len(split_lines(program[: found.end()]))


class _Members:
    """Which of the user's loops and array statements have ended up in each part of a tree."""

    def __init__(self, subjects: Sequence[tuple[Subject, LoopReport]], tree: ir.Node) -> None:
        images = Images(tree)
        self._inside: dict[ir.Node, dict[ir.Node, tuple[Subject, LoopReport]]] = {}
        for subject, report in subjects:
            for image in images.of(subject.node):
                for outer in filter(is_loop, image.ancestors(include_self=True)):
                    self._inside.setdefault(outer, {})[subject.node] = subject, report

    def of(self, loop: ir.Node) -> tuple[LoopReport, ...]:
        """The outermost ones in a loop."""
        found = self._inside.get(loop, {})
        tops = (
            r for s, r in found.values() if not any(outer.node in found for outer in s.around())
        )
        return tuple(dict.fromkeys(tops))


def _host_groups(node: ir.Node, members: _Members, kernels: set[ir.Statement]) -> Iterator[Group]:
    if node in kernels or node.is_simple:
        return
    own = members.of(node)
    directive = node.parent.parent if node.parent else None
    if own and isinstance(directive, ir.LoopDirective):
        yield _group(f"!${directive.spelling}", node, own)
    elif len(own) > 1 and kernels.isdisjoint(node.walk(ir.Loop)):
        yield _group("fused loop", node, own)
    else:
        for part in node.parts(False):
            yield from _host_groups(part, members, kernels)


def _group(kind: str, node: ir.Node, members: tuple[LoopReport, ...]) -> Group:
    symbols = dict.fromkeys(access.variable.symbol for access in effects_of(node).writes)
    results = [s.name for s in symbols if s.is_array or not s.is_automatic]
    routine = node.ancestor(ir.Routine)
    expression = "" if kind == "kernel" else functional_expression([node], results)
    return Group(
        kind, name_for(node, results), routine.name if routine else "", expression, members
    )


def _entry(step: Step, path: str) -> Entry:
    places = filter(None, (target.location for target in step.targets))
    lines = dict.fromkeys(place.line for place in places if place.path == path)
    inner = tuple(_entry(each, path) for each in step.steps)
    return Entry(str(step), step.outcome, tuple(lines), inner)
