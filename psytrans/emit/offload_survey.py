"""Which of the loops that are marked for offloading can be kernels in a Fortran program."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import prod

from psytrans import psyir as ir
from psytrans.analysis import Obstacle, ObstacleError, difference, user_calls
from psytrans.lowering import Offload, Target
from psytrans.lowering.functions import DeviceCode
from psytrans.lowering.handover import handover_in
from psytrans.lowering.host_scope import HostScope
from psytrans.lowering.mpi import is_exchange
from psytrans.lowering.offloading import offload_nest
from psytrans.lowering.planner import inner_bodies
from psytrans.lowering.transfers import Residency
from psytrans.opencl.fortran_expressions import AddedNames
from psytrans.opencl.fortran_launch import LaunchPrinter

#: The user's directives that govern one loop and nothing else, and those that are not OpenMP's.
_SELF_CONTAINED = re.compile(
    r"(?!\S\$(?:omp|acc))|\S\$omp\s*(?:&|(?:end\s*)?(?:parallel\s*do|simd)"
    r"|(?:\w*private|shared|reduction|default|schedule|collapse|if|num_threads)\s*\()",
    re.I,
)
_FEW_POINTS = 16


@dataclass
class Survey:
    """The loops of one routine that become kernels, and why other statements do not."""

    offloads: list[Offload] = field(default_factory=list)
    kept: dict[ir.Node, Obstacle] = field(default_factory=dict)


def is_indivisible(node: ir.Node) -> bool:
    """Whether no call of the runtime may stand inside a statement."""
    is_opaque_loop = isinstance(node, ir.OpaqueConstruct) and node.is_do_statement
    is_threaded = isinstance(node, ir.Loop) and any("$omp" in d.lower() for d in node.directives)
    is_special = isinstance(node, ir.ConcurrentLoop | ir.Where | ir.Forall | ir.Include)
    return is_opaque_loop or is_threaded or is_special


def routine_obstacles(routine: ir.Routine) -> Iterator[Obstacle]:
    """Why a routine cannot call the runtime at all."""
    if routine.may_be_pure:
        advice = "inline it in its caller, or offload a loop that calls it"
        yield Obstacle("pure", routine, f"'{routine.name}' is pure, and a launch is not", advice)
    for node in routine.own_nodes(ir.Statement):
        if isinstance(node, ir.CodeBlock) and node.kind == "entry":
            yield Obstacle("entry", node, f"'{routine.name}' has a second way in")
        if isinstance(node, ir.Directive) and not isinstance(node, ir.OpenCLRegion):
            yield Obstacle("directive", node, f"'{routine.name}' has OpenMP or OpenACC directives")
    declarations = routine.specification.walk(ir.Statement)
    for node in (routine, *declarations, *routine.own_nodes(ir.Statement)):
        for line in node.directives:
            if not _SELF_CONTAINED.match(line):
                reason = f"threads or another device may share the data, under '{line}'"
                yield Obstacle("user-directive", node, reason, "remove the directive")


def target_of(region: ir.OpenCLRegion) -> Target:
    return Target("gpu" if region.device_kind == "gpu" else "cpu", region.reproducible)


def survey(
    routine: ir.Routine, device: DeviceCode, is_marked: Callable[[ir.Node], bool] = lambda _: True
) -> Survey:
    """Only loops are lowered, since a Fortran host keeps every other statement as it is."""
    found, host = Survey(), HostScope()

    def is_kernel(node: ir.Node) -> bool:
        if is_array_syntax(node):
            host.statement(node)
        if not isinstance(node, ir.Loop | ir.WhileLoop):
            return False
        if any(map(is_indivisible, node.ancestors())):
            return False
        offload = offload_nest(node, host, device)
        _require_work(node)
        LaunchPrinter(AddedNames(routine), offload, device.target).choice("", 1, Residency(()))
        found.offloads.append(offload)
        return True

    def visit(body: ir.Node) -> None:
        for node in body.nodes:
            try:
                if is_marked(node) and is_kernel(node):
                    continue
            except ObstacleError as error:
                found.kept[node] = error.obstacle
            for inner in inner_bodies(node):
                visit(inner)

    visit(routine)
    return found


def _require_work(nest: ir.Loop | ir.WhileLoop) -> None:
    """A few points for each point of a grid that the host steps through are not worth asking."""
    loops = nest.walk(ir.Loop)
    spans = [difference(loop.stop_expr, loop.start_expr) for loop in loops]
    around = [outer for outer in nest.ancestors() if isinstance(outer, ir.Loop)]
    if len(around) < 2 or None in spans or user_calls(nest):
        return
    if (points := prod(abs(span or 0) + 1 for span in spans)) <= _FEW_POINTS:
        reason = f"it has only {points} points, and lies deep in the host's loops"
        raise ObstacleError(Obstacle("too-small", nest, reason))


def survey_of(region: ir.OpenCLRegion) -> Survey:
    routine = region.ancestor(ir.Routine)
    assert routine is not None
    return region.root.cached(
        ("survey", region),
        lambda: survey(
            routine, DeviceCode(target_of(region)), lambda n: n.is_descendant_of(region)
        ),
    )


def is_offloaded(routine: ir.Routine) -> bool:
    directives = (directive for node in routine.nodes for directive in ir.directives_in(node))
    return any(isinstance(directive, ir.OpenCLRegion) for directive in directives)


def marked_in(file: ir.Node) -> tuple[list[ir.OpenCLRegion], list[ir.Routine]]:
    """A file's regions, and the routines that hold them."""
    regions = [node for node in ir.directives_in(file) if isinstance(node, ir.OpenCLRegion)]
    return regions, list(dict.fromkeys(filter(None, (r.ancestor(ir.Routine) for r in regions))))


def keeps_data(code: ir.Node) -> bool:
    """Whether marking code that has no kernel would let arrays stay on the device as it runs."""
    offloaded = set(marked_in(code.root)[1])
    statements = (node for part in code.nodes for node in part.walk(ir.Statement))
    return any(handover_in(node, offloaded) or is_exchange(node) for node in statements)


def is_array_syntax(node: ir.Node) -> bool:
    is_assignment = isinstance(node, ir.Assignment) and node.is_array_assignment
    return is_assignment or isinstance(node, ir.Where | ir.Forall)
