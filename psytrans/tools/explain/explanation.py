"""One file's report, and the ways to show it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from psytrans import api
from psytrans import psyir as ir
from psytrans.config import Config, current_config, using_config
from psytrans.fortran.files import PathLike
from psytrans.fortran.line_map import origins_of
from psytrans.scheduling import with_callees
from psytrans.tools.explain.images import Subject
from psytrans.tools.explain.independence import judge
from psytrans.tools.explain.opaque import opaque_in
from psytrans.tools.explain.outcomes import Kernels, Threads
from psytrans.tools.explain.report import (
    FileReport,
    LoopReport,
    Outcome,
    Parallel,
    Summary,
    as_json,
)
from psytrans.tools.explain.text import file_lines, plain, summary_lines
from psytrans.tools.record import Recording
from psytrans.tools.script import Script
from psytrans.tools.steps import Steps

if TYPE_CHECKING:
    from psytrans.tools.explain.sheet import Sheet


def explain(
    source: PathLike | ir.FileContainer,
    include_dirs: Iterable[PathLike] = (),
    *,
    defines: Mapping[str, str | None] | None = None,
    routines: Sequence[str] = (),
    config: Config | None = None,
) -> "Explanation":
    """Whether each loop of a file or a tree is parallel and offloadable, and if not, why not.

    A tree is copied, and stays as it is. `routines` limits it to those and their callees.
    """
    with using_config(config or current_config()):
        if isinstance(source, ir.FileContainer):
            return Explanation(source.copy(), routines)
        return Explanation(api.read(source, include_dirs, defines=defines), routines)


class Explanation:
    """`str` gives the text of `psytrans explain`. It takes the tree for its own."""

    def __init__(
        self, tree: ir.FileContainer, routines: Sequence[str] = (), is_one_of_many: bool = False
    ) -> None:
        self._tree, self._config = tree, current_config()
        self._limits = Steps(
            routines=[routines] if isinstance(routines, str) else routines,
            is_one_of_many=is_one_of_many,
        )
        scopes = [s for s in tree.walk((ir.Routine, ir.Container)) if not s.is_interface_body]
        if routines:
            wanted = set(with_callees(self._limits.chosen(tree)))
            scopes = [scope for scope in scopes if scope in wanted]
        chosen = [scope for scope in scopes if isinstance(scope, ir.Routine)]
        judged = judge(tree, chosen)
        self._scheduled = cache(self._schedule)
        openmp = Threads(judged, self._scheduled("openmp")).outcomes() if judged else []
        opencl = Kernels(judged, self._scheduled("opencl")).outcomes() if judged else []
        rows = zip(judged, openmp, opencl, strict=True)
        self._subjects = [(pair[0], _loop_report(*pair, *outcomes)) for pair, *outcomes in rows]
        # Code around an #if group that cuts it is in the tree once for each branch.
        self.loops = tuple(dict.fromkeys(report for _, report in self._subjects))
        self.opaque = tuple(opaque_in(scopes))
        self.report = FileReport(
            tree.conventions.path, tuple(r.name for r in chosen), self.loops, self.opaque
        )
        self.summary = Summary.of([self.report])

    def __str__(self) -> str:
        return plain([*file_lines(self.report), *summary_lines(self.summary)])

    def json(self) -> str:
        return as_json([self.report])

    def html(
        self,
        *,
        script: PathLike | None = None,
        script_kwargs: dict[str, Any] | None = None,
        replay: PathLike | None = None,
        schedule: str | None = None,
        profile: PathLike | None = None,
    ) -> str:
        """The page of `--html`. `schedule` is "fuse", "openmp" or "opencl"."""
        # Jinja2 and Pygments take time to load, and the other forms do without them.
        from psytrans.tools.explain.page import render
        from psytrans.tools.explain.profile import read_profile

        own = Script(Path(script), script_kwargs or {}) if script else None
        steps = Steps(own, Recording.read(Path(replay)) if replay else None, schedule)
        times = read_profile(profile) if profile else []
        with using_config(self._config), own.loaded() if own else nullcontext():
            return render([self.sheet(steps)], times)

    def sheet(self, steps: Steps) -> "Sheet":
        """Its part of a page. With no steps, a tree that has had none is shown under --opencl."""
        from psytrans.tools.explain.sheet import sheet_of

        if steps.script or steps.replay:
            tree = self._tree.copy()
            replace(
                steps, routines=self._limits.routines, is_one_of_many=self._limits.is_one_of_many
            ).apply(tree)
        elif schedule := steps.schedule or (None if self._tree.log else "opencl"):
            tree = self._scheduled(schedule)
        else:
            tree = self._tree
        return sheet_of(self.report, self._subjects, tree)

    def _schedule(self, schedule: str) -> ir.FileContainer:
        tree = self._tree.copy()
        replace(self._limits, schedule=schedule).apply(tree)
        return tree


def _loop_report(
    subject: Subject, parallel: Parallel, openmp: Outcome, opencl: Outcome
) -> LoopReport:
    node = subject.node
    header = node.nodes[0] if isinstance(node, ir.OpaqueConstruct) else node
    path, line = next(iter(origins_of(header)), ("", 0))
    texts = [t for part in node.walk(ir.Statement) for t in (part.source, part.closing) if t]
    ends = (text.file.location(text.lines[-1]) for text in texts)
    routine = node.ancestor(ir.Routine)
    is_current = header.source and not header.edited
    text = header.source.code if header.source and is_current else header.debug_string()
    return LoopReport(
        kind=_kind(node),
        routine=routine.name if routine else "",
        path=path,
        line=line,
        last_line=max((end.line for end in ends if end.path == path), default=line),
        text=" ".join(next(n for n in text.split("\n") if not n.lstrip().startswith("!")).split()),
        depth=len(list(subject.around())),
        parallel=parallel,
        openmp=openmp,
        opencl=opencl,
    )


def _kind(node: ir.Node) -> Literal["do", "do concurrent", "do while", "array"]:
    match node:
        case ir.ConcurrentLoop():
            return "do concurrent"
        case ir.WhileLoop():
            return "do while"
        case ir.Loop() | ir.OpaqueConstruct():
            return "do"
    return "array"
