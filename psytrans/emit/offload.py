"""Turns marked regions into calls of the Fortran runtime. All is planned before any is edited."""

from psytrans import psyir as ir
from psytrans.analysis import RefusalError, Variable
from psytrans.emit.offload_routine import RoutineEdits
from psytrans.emit.offload_survey import marked_in, routine_obstacles, survey, target_of
from psytrans.lowering import Offload, Target
from psytrans.lowering.functions import DeviceCode
from psytrans.lowering.handover import handover_in
from psytrans.lowering.transfers import Residency, can_be_open
from psytrans.opencl.fortran_program import Program


def offload_file(file: ir.Node) -> None:
    """This edits the tree, so call it in a transaction, and undo."""
    regions, routines = marked_in(file)
    for routine in routines:
        for obstacle in routine_obstacles(routine):
            raise RefusalError(
                obstacle.explain("this can no longer be offloaded", routine), obstacle
            )
    scopes = file.units if isinstance(file, ir.FileContainer) else []
    units = [unit.name for unit in scopes if isinstance(unit, ir.Routine | ir.Container)]
    launches: dict[ir.Node, tuple[Offload, Program]] = {}
    for target, offloads in offloads_by_target(file).items():
        kernels = [launch.kernel for offload in offloads for launch in offload.launches]
        program = Program(kernels, target, units)
        launches |= {offload.node: (offload, program) for offload in offloads}
    variables = {place.variable for offload, _ in launches.values() for place in offload.buffers}
    is_open = can_be_open(routines, variables)
    residency = Residency(variables | _handed_over(routines, is_open), is_open)
    planned = [RoutineEdits(routine, set(routines), launches, residency) for routine in routines]
    for edits in planned:
        edits.apply()
    for hooks in dict.fromkeys(edits.hooks for edits in planned if edits.hooks):
        hooks.define()
    for region in reversed(regions):
        region.replace_with_all(region.dir_body.pop_all_children())
    if isinstance(file, ir.FileContainer):
        for program in dict.fromkeys(program for _, program in launches.values()):
            file.addchild(program.subroutine())


def offloads_by_target(file: ir.Node) -> dict[Target, list[Offload]]:
    regions, routines = marked_in(file)
    return {
        target: _offloads(routines, target) for target in dict.fromkeys(map(target_of, regions))
    }


def _offloads(routines: list[ir.Routine], target: Target) -> list[Offload]:
    def is_marked(node: ir.Node) -> bool:
        region = node.ancestor(ir.OpenCLRegion)
        return region is not None and target_of(region) == target

    device = DeviceCode(target)
    return [o for routine in routines for o in survey(routine, device, is_marked).offloads]


def _handed_over(routines: list[ir.Routine], other_files: bool) -> set[Variable]:
    """The arrays that offloaded routines are passed, and those that they pass to each other."""
    variables: set[Variable] = set()
    offloaded = set(routines)
    for routine in routines:
        dummies = routine.symbol_table.argument_list
        variables |= {Variable.of(dummy) for dummy in dummies if dummy.is_array}
        for statement in routine.own_nodes(ir.Statement):
            if handover := handover_in(statement, offloaded, other_files):
                variables |= set(map(Variable.of, handover.in_place))
    return variables
