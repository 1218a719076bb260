"""What a tree or a loaded routine holds, as text that is the same on every run."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from psytrans import psyir as ir
from psytrans.emit.clauses import Lines
from psytrans.emit.finish import DirectiveError, finish
from psytrans.errors import PsytransError
from psytrans.lowering import Offload, RoutinePlan, Target
from psytrans.lowering.algebra import walk
from psytrans.psyir import views
from psytrans.psyir.log import Step, targets_in
from psytrans.tools import DUMPS
from psytrans.tools.dumps.details import Details
from psytrans.tools.dumps.kernels import kernel_lines, launches_in, marked_offloads, value_lines
from psytrans.tools.recipe import recipe
from psytrans.tools.record import record


def dump(
    subject: Any, what: str | Iterable[str] = "ir", format: str = "default", *, titled: bool = False
) -> str:
    """Some of "ir,log,values,kernels,recipe", in the format "default", "names", "debug" or "json".

    The subject is a tree, a node of one, or a loaded routine. A symbol, a kernel or any other part
    of lowered code has only an "ir". `titled` names the file above each dump.
    """
    views.require_format(format)
    kinds = list(dict.fromkeys(map(str.strip, what.split(",") if isinstance(what, str) else what)))
    if not kinds or not set(kinds).issubset(DUMPS):
        raise PsytransError(f"expected some of {','.join(DUMPS)} to dump, not {what!r}")
    if not isinstance(subject, ir.Node) and not _is_loaded(subject):
        if kinds != ["ir"] or not views.can_view(subject):
            kind = type(subject).__name__
            raise PsytransError(f"give a tree or a loaded routine to dump, not this {kind}")
        return views.view([subject], format)
    dumped = _Dumps(subject)
    if format == "json":
        entries = [f'"file": {json.dumps(dumped.path)}']
        entries += [f'"{kind}": {dumped.as_json(kind)}' for kind in kinds]
        return "{\n" + ",\n".join(entries) + "\n}\n"
    lines: list[str] = []
    for kind in kinds:
        # As a comment, so that a recipe beneath it still runs.
        lines += [f"# {f'{dumped.path}: ' * titled}{kind}"] * (titled or len(kinds) > 1)
        lines += dumped.as_text(kind, format)
    return "".join(f"{line}\n" for line in lines)


def _is_loaded(subject: Any) -> bool:
    """Importing the class to ask would load pyopencl."""
    return "plans" in getattr(subject, "__dict__", ())


class _Dumps:
    def __init__(self, subject: Any) -> None:
        #: A loaded routine has these; a tree is lowered only where it is marked.
        self.plans: list[RoutinePlan] = [] if isinstance(subject, ir.Node) else subject.plans
        self.subject = subject
        self.nodes: list[ir.Node] = [plan.routine for plan in self.plans] or [subject]
        self.root = self.nodes[0].root
        self.path = self.root.conventions.path if isinstance(self.root, ir.FileContainer) else ""

    @property
    def file(self) -> ir.FileContainer:
        if not isinstance(self.root, ir.FileContainer):
            raise PsytransError("this node is not in a file, so it has no log")
        return self.root

    @cached_property
    def offloads(self) -> list[tuple[Offload, Target]]:
        if self.plans:
            steps = walk(tuple(plan.body for plan in self.plans))
            return [(step, self.subject.target) for step in steps if isinstance(step, Offload)]
        # Names depend on all the kernels of the file, so the whole is lowered.
        found = marked_offloads(self.root)
        return [pair for pair in found if self.subject in set(pair[0].node.ancestors(True))]

    def as_text(self, kind: str, format: str) -> Iterable[str]:
        if kind == "ir":
            return views.as_text(self._ir(format), format, "    ")
        if kind == "log":
            return list(_log_lines(self.file.log, format)) or ["no steps in the log"]
        if kind == "recipe":
            return [recipe(self.file).rstrip("\n")]
        lines = kernel_lines if kind == "kernels" else value_lines
        return lines(launches_in(self.offloads), format)

    def as_json(self, kind: str) -> str:
        if kind == "ir":
            return views.as_json(self._ir("json"), as_list=True)
        data: Any
        if kind == "log":
            data = record(self.file)
        elif kind == "recipe":
            data = recipe(self.file)
        elif kind == "kernels":
            data = [each.summary for each in launches_in(self.offloads)]
        else:
            launches = launches_in(self.offloads)
            data = [{"kernel": each.launch.kernel.name, "values": each.values} for each in launches]
        return json.dumps(data, indent=1)

    def _ir(self, format: str) -> list[views.Line]:
        """The tree as it will be written, then what its loops are lowered to."""
        # Nothing is left to be parsed while the tree is being edited.
        statements = [s for node in self.nodes for s in node.walk(ir.Statement, declarations=True)]
        is_detailed = format in views.DETAILED
        addresses = {node: node.address for node in statements} if is_detailed else {}
        details = Details(self.offloads, addresses) if is_detailed else None
        lowered: list[Any] = [*self.plans] or [offload for offload, _ in self.offloads]
        lowered_lines = list(views.flatten(lowered, details, declarations=True))
        with ir.transaction(keep=False):
            directives = self._finish()
            if details:
                details.directives = directives
            lines = list(views.flatten([*self._outer_symbols(), *self.nodes], details, True))
        for line in lines:
            if isinstance(line.thing, ir.Directive) and line.thing in directives:
                # Its clauses name the private copies.
                line.fields["line"] = directives[line.thing][0]
                line.details.pop("line", None)
        return lines + lowered_lines

    def _outer_symbols(self) -> list[ir.Symbol]:
        """Those of the modules that hold a loaded routine and its callees."""
        hosts = dict.fromkeys(plan.routine.host for plan in self.plans)
        modules = [host for host in hosts if isinstance(host, ir.Container)]
        return [s for module in modules for s in views.symbols_of(module.symbol_table)]

    def _finish(self) -> dict[ir.Node, Lines]:
        """A tree that cannot be finished is shown as it stands, which may tell why."""
        if isinstance(self.subject, ir.Container | ir.Routine):
            with suppress(DirectiveError):
                return finish(self.subject)
        return {}


def _log_lines(steps: list[Step], format: str, outer: str = "") -> Iterator[str]:
    margin = "  " * outer.count(".")
    for step in steps:
        if format == "default":
            yield from step.lines()
            continue
        number = f"{outer}{step.number}"
        if format == "names":
            yield f"{margin}{number} {step.transformation}"
        else:
            yield f"{margin}{outer}{step}"
            yield from (f"{margin}    | {line}" for line in _particulars(step))
        yield from _log_lines(step.steps, format, f"{number}.")


def _particulars(step: Step) -> Iterator[str]:
    yield f"outcome: {step.outcome}"
    groups = {"target": step.targets}
    groups |= {name: list(targets_in(value)) for name, value in step.options.items()}
    for role, targets in (*groups.items(), ("created", step.created)):
        for target in targets:
            words = [target.address, str(target.location or ""), target.outline]
            yield f"{role}: {'  '.join(filter(None, words))}"
