"""Which of the loops that are marked for offloading can be kernels in a Fortran program."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError
from psytrans.lowering import Offload, Planner, Target
from psytrans.lowering.algebra import walk
from psytrans.lowering.functions import Library
from psytrans.lowering.handover import handover_in, is_exchange
from psytrans.lowering.plan import Unlowered
from psytrans.lowering.transfers import Residency
from psytrans.opencl.fortran_expressions import Names
from psytrans.opencl.fortran_launch import LaunchPrinter
from psytrans.psyir.node import N

#: The user's directives that govern one loop and nothing else, and those that are not OpenMP's.
_SELF_CONTAINED = re.compile(
    r"(?!\S\$(?:omp|acc))|\S\$omp\s*(?:&|(?:end\s*)?(?:parallel\s*do|simd)"
    r"|(?:\w*private|shared|reduction|default|schedule|collapse|if|num_threads)\s*\()",
    re.I,
)


@dataclass
class Survey:
    """The loops of one routine that become kernels, and why other statements do not."""

    offloads: list[Offload] = field(default_factory=list)
    kept: dict[ir.Node, Obstacle] = field(default_factory=dict)


def own_nodes(routine: ir.Routine, kind: type[N]) -> list[N]:
    """The nodes of a routine's statements, without those of its internal procedures."""
    return [node for statement in routine.nodes for node in statement.walk(kind)]


def is_indivisible(node: ir.Node) -> bool:
    """Whether no call of the runtime may stand inside a statement."""
    is_opaque_loop = isinstance(node, ir.OpaqueConstruct) and node.is_do_statement
    is_threaded = isinstance(node, ir.Loop) and any("$omp" in d.lower() for d in node.directives)
    is_special = isinstance(node, ir.ConcurrentLoop | ir.Where | ir.Forall | ir.Include)
    return is_opaque_loop or is_threaded or is_special


def routine_obstacles(routine: ir.Routine) -> Iterator[Obstacle]:
    """Why a routine cannot call the runtime at all."""
    if routine.is_pure or routine.symbol.is_pure:
        advice = "inline it in its caller, or offload a loop that calls it"
        yield Obstacle("pure", routine, f"'{routine.name}' is pure, and a launch is not", advice)
    for node in own_nodes(routine, ir.Statement):
        if isinstance(node, ir.CodeBlock) and node.kind == "entry":
            yield Obstacle("entry", node, f"'{routine.name}' has a second way in")
        if isinstance(node, ir.Directive) and not isinstance(node, ir.OpenCLRegion):
            yield Obstacle("directive", node, f"'{routine.name}' has OpenMP or OpenACC directives")
    for node in (
        routine,
        *routine.specification.walk(ir.Statement),
        *own_nodes(routine, ir.Statement),
    ):
        for line in node.directives:
            if not _SELF_CONTAINED.match(line):
                reason = f"threads or another device may share the data, under '{line}'"
                yield Obstacle("user-directive", node, reason, "remove the directive")


def target_of(region: ir.OpenCLRegion) -> Target:
    return Target("gpu" if region.device_kind == "gpu" else "cpu", region.reproducible)


def survey(
    routine: ir.Routine, target: Target, library: Library, is_marked: Callable[[ir.Node], bool]
) -> Survey:
    found = Survey()

    def may_offload(loop: ir.Node) -> bool:
        is_own = loop.ancestor(ir.Routine) is routine and loop not in found.kept
        return is_own and is_marked(loop) and not any(map(is_indivisible, loop.ancestors()))

    while True:
        own = Planner(target, may_offload)
        own.library = library
        plan = own.plan(routine)
        steps = list(walk(plan.body))
        found.offloads = [s for s in steps if isinstance(s, Offload) and not s.serial_because]
        refused = {o.node: why for o in found.offloads if (why := _unprintable(o, routine, target))}
        if not refused:
            break
        found.kept.update(refused.items())
    inside = {node for offload in found.offloads for node in offload.node.walk(ir.Statement)}
    arrays = {
        step.node: step.obstacle
        for step in steps
        if isinstance(step, Unlowered) and _is_array_syntax(step.node) and is_marked(step.node)
    }
    kept = plan.kept_loops | arrays | found.kept
    found.kept = {node: why for node, why in kept.items() if node not in inside}
    return found


def survey_of(region: ir.OpenCLRegion) -> Survey:
    routine = region.ancestor(ir.Routine)
    assert routine is not None
    return region.root.cached(
        ("survey", region),
        lambda: survey(routine, target_of(region), Library(), lambda n: n.is_descendant_of(region)),
    )


def is_offloaded(routine: ir.Routine) -> bool:
    return bool(own_nodes(routine, ir.OpenCLRegion))


def keeps_data(code: ir.Node) -> bool:
    """Whether marking code that has no kernel would let arrays stay on the device as it runs."""
    offloaded = set(filter(is_offloaded, code.root.walk(ir.Routine)))
    statements = (node for part in code.nodes for node in part.walk(ir.Statement))
    return any(handover_in(node, offloaded) or is_exchange(node) for node in statements)


def _is_array_syntax(node: ir.Node) -> bool:
    return isinstance(node, ir.Where | ir.Forall) or getattr(node, "is_array_assignment", False)


def _unprintable(offload: Offload, routine: ir.Routine, target: Target) -> Obstacle | None:
    try:
        LaunchPrinter(Names(routine), offload, target).choice("", 1, Residency(()))
    except ObstacleError as error:
        return error.obstacle
    return None
